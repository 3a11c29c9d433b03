# pyright: reportMissingImports=false
"""An FBKAN made of jaxKAN's networks, stacked by `vmap` and trained inside `lax.scan`."""

import math
import time
from copy import deepcopy
from functools import partial
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxkan.models.KAN import KAN
from jaxtyping import Array

from ..._common.field import AbstractField, Plan
from ..._common.jets import Jet, Partial, Partials, total
from ..._common.numerics import ZERO, Origin
from ...problems import Problem
from ...zoo._barrier import barrier
from ...zoo._parts import replace
from ._jobs import Network
from ._shapes import Shape
from ._timing import Timing, timing


class SetUp(NamedTuple):
    layer: str
    without_ynn: bool
    """XLA's YNNPACK kernels slow some of jaxKAN's layers down, so it is timed with them off too."""

    @property
    def options(self) -> dict[str, Any] | None:
        return {"xla_cpu_experimental_ynn_fusion_type": ""} if self.without_ynn else None

    def __str__(self) -> str:
        return f"{self.layer} layers" + ", YNNPACK off" * self.without_ynn


def set_ups() -> list[SetUp]:
    switches = (False, True) if jax.default_backend() == "cpu" else (False,)
    return [SetUp(layer, switch) for layer in ("base", "spline") for switch in switches]


class Stack(AbstractField):
    """Derivatives come from nested `jvp` on the whole batch, which beat reverse mode and `vmap` over axes.

    The windows get kanzoo's fusion barriers, without which jaxKAN's step is a third slower.
    """

    params: Any
    rest: Any
    centres: np.ndarray
    radius: np.ndarray
    graph: Any = eqx.field(static=True)
    in_size: ClassVar[int] = 2
    out_size: ClassVar[int] = 1
    continuity: ClassVar[float] = math.inf

    def batched(self, x: Array) -> Array:
        z = barrier((x[None] - self.centres[:, None]) / self.radius[None, None])
        windows = jnp.where(jnp.abs(z) < 1, (1 + jnp.cos(jnp.pi * z)) ** 2, 0).prod(-1)
        values = jax.vmap(lambda *part: nnx.merge(self.graph, *part[:2])(part[2]))(self.params, self.rest, z)
        return (barrier(windows / windows.sum(0, keepdims=True)) * barrier(values[..., 0])).sum(
            0, keepdims=True
        )

    def plan(self, x: Array, partials: Partials, x0: Origin = ZERO) -> Plan:
        return Plan(partials, x + x0.sum(0)[None])

    def evaluate(self, plan: Plan, u0: Origin = ZERO) -> Jet:
        def chain(name: Partial, x: Array) -> Jet:
            if not name:
                return {(): self.batched(x) - u0.sum(0)[:, None]}
            direction = jnp.zeros_like(x).at[:, name[-1]].set(1)
            lower, higher = jax.jvp(partial(chain, name[:-1]), (x,), (direction,))
            return lower | {name: higher[name[:-1]]}

        jet: Jet = {}
        for name in sorted(plan.partials, key=len, reverse=True):
            jet = jet if name in jet else jet | chain(name, plan.data)
        return jet


def _stack(bounds: Any, widths: Any, grid: int, count: int, degree: int, layer: str) -> Stack:
    """The networks start as copies of one, which costs a step nothing and saves a minute of building."""
    graph, *parts = nnx.split(KAN(list(widths), layer, {"k": degree, "G": grid}, 0), nnx.Param, ...)
    params, rest = jax.tree.map(lambda leaf: jnp.stack([leaf] * count ** len(bounds)), parts)
    low, high = np.array(bounds).T
    centres = np.stack(np.meshgrid(*np.linspace(low, high, count).T), axis=-1).reshape(-1, len(bounds))
    return Stack(params, rest, centres, 1.9 * (high - low) / (2 * (count - 1)), graph)


def _kan(shape: Shape, layer: str) -> Any:
    return KAN(list(shape.widths), layer, {"k": 3, "G": shape.grid}, 0)


def _split(shape: Shape, layer: str) -> tuple[Any, Any]:
    """The parameters, and the function of them and a batch. One subdomain is a plain KAN."""
    if shape.subdomains > 1:
        stack = _stack([(-1, 1)] * shape.widths[0], shape.widths, shape.grid, shape.subdomains, 3, layer)
        return stack.params, lambda params, xs: replace(stack, params=params).batched(xs).T
    graph, params, rest = nnx.split(_kan(shape, layer), nnx.Param, ...)
    return params, lambda params, xs: nnx.merge(graph, params, rest)(xs)


def network(shape: Shape, set_up: SetUp) -> Network:
    params, apply = _split(shape, set_up.layer)
    leaves, structure = jax.tree.flatten(params)

    def batched(leaves: list[Array], xs: Array) -> Array:
        return apply(structure.unflatten(leaves), xs)

    def laplacian(leaves: list[Array], xs: Array) -> Array:
        def second(along: Array) -> Array:
            return jax.jvp(lambda xs: jax.jvp(partial(batched, leaves), (xs,), (along,))[1], (xs,), (along,))[
                1
            ]

        return total(second(jnp.zeros_like(xs).at[:, axis].set(1)) for axis in range(xs.shape[1]))

    return Network(leaves, batched, laplacian, set_up.options)


def extender(shape: Shape, xs: np.ndarray, layer: str = "spline") -> Any:
    model = _kan(shape, layer)

    def extend() -> Any:
        (copy := deepcopy(model)).update_grids(jnp.asarray(xs), 2 * shape.grid)
        return nnx.state(copy)

    return extend


def predictor(shape: Shape, xs: np.ndarray) -> Any:
    own = network(shape, SetUp("spline", False))
    return partial(jax.jit(own.batched), own.params, xs)


def time_steps(
    problem: Problem, count: int, degree: int, rate: float, set_up: SetUp, *, blocks: int, every: int
) -> tuple[Timing, float]:
    """The time per Adam step, and from building the model to the end of the first step."""
    began = time.perf_counter()
    stack, optimiser = _stack(problem.bounds, [2, 10, 1], 5, count, degree, set_up.layer), optax.adam(rate)

    def loss(params: Any, key: Array) -> Array:
        model = eqx.tree_at(lambda stack: stack.params, stack, params)
        return total(problem.losses(model, problem.sample(key)).values())

    def step(carry: tuple[Any, Any], key: Array) -> tuple[tuple[Any, Any], Array]:
        params, state = carry
        value, grad = jax.value_and_grad(loss)(params, key)
        updates, state = optimiser.update(grad, state)
        return (optax.apply_updates(params, updates), state), value

    block = jax.jit(partial(jax.lax.scan, step), compiler_options=set_up.options)
    carry, stamps, losses = (stack.params, optimiser.init(stack.params)), [], []
    for keys in jax.random.split(jax.random.key(0), (blocks, every)):
        carry, values = block(carry, keys)
        losses.append(float(values.mean()))
        stamps.append(time.perf_counter())
    if not losses[-1] < losses[0]:
        raise RuntimeError(f"jaxKAN's loss did not fall, so its timing means nothing: {losses}")
    speed = timing(stamps, every)
    return speed, stamps[0] - began - (every - 1) * speed.median
