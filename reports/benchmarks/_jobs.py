"""What users do with a network, for any JAX library."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from ...problems import regression
from ...zoo import AbstractModel, partition, predict
from ._timing import Cost, cost, time_fit

ADAM = optax.adam(1e-3)


class Network(NamedTuple):
    """Its parameters are a flat list, which is the cheapest to pass to a compiled function."""

    params: list[Array]
    batched: Callable[[list[Array], Array], Array]
    laplacian: Callable[[list[Array], Array], Array]
    options: dict[str, Any] | None = None
    """For the compiler."""


def network_of(model: AbstractModel) -> Network:
    """Through `jax.vmap` and `jax.hessian` on one point, as a user would write it."""
    params, rest = partition(model)
    leaves, structure = jax.tree.flatten(params)

    def one(leaves: list[Array], x: Array) -> Array:
        return eqx.combine(structure.unflatten(leaves), rest)(x)

    def laplacian(leaves: list[Array], x: Array) -> Array:
        return jnp.trace(jax.hessian(one, 1)(leaves, x), axis1=1, axis2=2)

    return Network(leaves, jax.vmap(one, (None, 0)), jax.vmap(laplacian, (None, 0)))


def time_job(job: str, network: Network, xs: np.ndarray, ys: np.ndarray) -> Cost:
    jit, data = partial(jax.jit, compiler_options=network.options), jax.device_put((xs, ys))
    read = network.laplacian if job == "hessian" else network.batched
    gradient = jax.value_and_grad(lambda params, xs, ys: jnp.mean((read(params, xs) - ys) ** 2))

    def steps(params: list[Array], xs: Array, ys: Array) -> Any:
        def step(carry: Any, _: None) -> Any:
            value, grad = gradient(carry[0], xs, ys)
            updates, state = ADAM.update(grad, carry[1])
            return (optax.apply_updates(carry[0], updates), state), value

        return jax.lax.scan(step, (params, ADAM.init(params)), length=4)

    if job == "predict":
        forward = jit(network.batched)
        return cost(lambda: np.asarray(forward(network.params, xs)))
    if job == "vmap":
        return cost(partial(jit(network.batched), network.params, data[0]))
    spent = cost(partial(jit(steps if job == "Adam" else gradient), network.params, *data))
    return spent._replace(seconds=spent.seconds / 4) if job == "Adam" else spent


def time_model(job: str, model: AbstractModel, xs: np.ndarray, ys: np.ndarray) -> Cost:
    """Through kanzoo's own interface, where it has one for the job."""
    if job == "predict":
        return cost(partial(predict, model, xs))
    if job != "Adam":
        return time_job(job, network_of(model), xs, ys)
    run = partial(time_fit, model, regression(xs, ys), ADAM)
    trial: list[Any] = []
    first = cost(lambda: trial.append(run(blocks=2, every=1)[0]), seconds=0).first
    every = int(np.clip(0.05 / trial[0].fastest, 4, 200))
    return Cost(run(blocks=5, every=every)[0].fastest, first)
