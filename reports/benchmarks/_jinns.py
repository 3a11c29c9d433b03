# pyright: reportMissingImports=false, reportAttributeAccessIssue=false, reportArgumentType=false
"""jinns' natural gradient on a sine MLP, for any of our problems on a box in two dimensions."""

import time
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jinns
import jinns.validation
import numpy as np
import optax
from jax.experimental import io_callback
from jaxtyping import Array

from ..._common.field import Autodiff
from ..._common.numerics import relative_distance
from ...problems import InitialRate, Problem


class SetUp(NamedTuple):
    frequency: float
    """Multiplies the inputs, after they are mapped to [-1, 1]."""
    points: int
    face_points: int
    pde_weight: float
    rate_weight: float
    gram_reg: float


def _residual(term: Any, x: Array, u: Any, params: Any) -> Array:
    """One of our terms at one point, with forward-mode derivatives of jinns' network."""
    field = Autodiff(lambda x: u(x, params), 2)
    return term.at(lambda name: field.evaluate(field.plan(x[None], (name,)))[name][:, 0], 1, x, None)


def _network(low: np.ndarray, high: np.ndarray, frequency: float, key: Array) -> tuple[Any, Any]:
    return jinns.nn.PINN_MLP.create(
        key=key,
        eq_type="PDEStatio",
        eqx_list=(
            (eqx.nn.Linear, 2, 32),
            (jnp.sin,),
            (eqx.nn.Linear, 32, 32),
            (jnp.sin,),
            (eqx.nn.Linear, 32, 1),
        ),
        input_transform=lambda x, _: frequency * (2 * x - low - high) / (high - low),
    )


def train(problem: Problem, set_up: SetUp, seconds: float, seed: int) -> list[tuple[float, float]]:
    """Train until `seconds` have passed, compilation included, and give the time and error of each step."""
    pde, *conditions = problem.parts
    sides = [(term, 2 * axis + side) for term in conditions for axis, side in term.collocation.region.faces]
    # jinns takes one weight for all its conditions, so each side's share goes into its residual.
    shares = [
        set_up.rate_weight if isinstance(term, InitialRate) else 1 / len(term.collocation.region.faces)
        for term, _ in sides
    ]
    low, high = np.array(problem.bounds).T
    began, seen = time.perf_counter(), []

    class Equation(jinns.loss.PDEStatio):
        def equation(self, x: Array, u: Any, params: Any) -> Array:
            return _residual(pde, x, u, params)

    class Conditions(jinns.loss.BoundaryConditionAbstract):
        def equation_u(self, inputs: Array, u: Any, params: Any) -> tuple[Array, ...]:
            residuals = jnp.concatenate([_residual(term, inputs[:, face], u, params) for term, face in sides])
            return (residuals * np.sqrt(shares),)

        def equation_f(self, inputs: Array, params: Any, gridify: bool = False) -> tuple[Array, ...]:
            return (jnp.zeros(len(sides)),)

    def look(params: Any) -> np.bool_:
        seen.append((time.perf_counter() - began, params))
        return np.bool_(seen[-1][0] > seconds)

    class Clock(jinns.validation.AbstractValidationModule):
        call_every: int = eqx.field(kw_only=True, default=1)

        def __call__(self, params: Any) -> tuple[Any, ...]:
            return self, io_callback(look, jax.ShapeDtypeStruct((), bool), params), jnp.zeros(()), False

    model_key, data_key = jax.random.split(jax.random.PRNGKey(seed))
    u, weights = _network(low, high, set_up.frequency, model_key)
    params = jinns.parameters.Params(nn_params=weights, eq_params={})
    data = jinns.data.CubicMeshPDEStatio(
        key=data_key,
        n=set_up.points,
        nb=4 * set_up.face_points,
        dim=2,
        method="sobol",
        min_pts=tuple(low),
        max_pts=tuple(high),
    )
    loss = jinns.loss.LossPDEStatio(
        u=u,
        dynamic_loss=Equation(),
        boundary_condition=Conditions(),
        loss_weights=jinns.loss.LossWeightsPDEStatio(
            dyn_loss=set_up.pde_weight, boundary_loss=float(len(sides))
        ),
        params=params,
    )
    search = optax.scale_by_backtracking_linesearch(max_backtracking_steps=15)
    optimiser = jinns.optimizers.vanilla_ngd(gram_reg=set_up.gram_reg, linesearch=search)
    jinns.solve(
        n_iter=10**6,
        init_params=params,
        data=data,
        loss=loss,
        optimizer=optimiser,
        validation=Clock(),
        verbose=False,
    )
    test, values = problem.test_data(), jax.jit(jax.vmap(u, (0, None)))
    return [(at, relative_distance(values(test.xs, params), test.ys)) for at, params in seen]
