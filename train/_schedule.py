"""Grid extension as a transition of the training state."""

import dataclasses
from collections.abc import Mapping
from operator import index
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PyTree

from .._common.checks import Integer, Number, checked
from .._common.numerics import relative_distance
from ..problems import Problem
from ..zoo import partition, predict
from ..zoo._activations import probes
from ..zoo._extension import regrid, require_grid
from ..zoo._model import Sizes
from ..zoo._parts import Carrier
from ._result import Extension
from ._step import State, Task, initial_state


class GridSchedule:
    """When `fit` extends the grid, as in `GridSchedule({600: 10, 1200: 25}, rate_scale=0.8)`.

    Args:
        grids: The grid that each step starts to use: one size for all layers, or one for each.
        rate_scale: Multiplies the learning rate at each extension.
    """

    @checked
    def __init__(self, grids: Mapping[Any, Integer | Sizes], *, rate_scale: Number = 1.0) -> None:
        if not 0 < rate_scale < np.inf:
            raise ValueError(f"`rate_scale` must be positive and finite, but is {rate_scale}.")
        self.grids, self.rate_scale = {index(step): grid for step, grid in grids.items()}, float(rate_scale)

    def check(self, model: Any, steps: int) -> None:
        """Refuse before training what would fail, or be skipped, in the middle of it."""
        for step, grid in self.grids.items():
            require_grid(model, grid)
            if not 0 < step < steps:
                raise ValueError(f"An extension at step {step} is outside the run, steps 1 to {steps - 1}.")

    def extend(self, state: State, task: Task, problem: Problem) -> tuple[State, Extension]:
        step, before = int(state.step), state.model
        points = np.concatenate([term.extent for term in problem.terms.values()])
        model, carriers = regrid(before, self.grids[step], points)
        params, rest = partition(model)
        optimiser = _carry(
            state.optimiser, initial_state(task, params), type(model), carriers, problem.order(model)
        )
        xs = probes(model, 8192)
        change = relative_distance(predict(model, xs), predict(before, xs))
        rate = state.rate * self.rate_scale
        state = dataclasses.replace(
            state, params=params, rest=rest, sound=params, optimiser=optimiser, rate=rate
        )
        return state, Extension(step, model.grid, change)


def _same_shape(first: Any, second: Any) -> bool:
    return np.shape(first) == np.shape(second)


def _carry(old: PyTree, fresh: PyTree, kind: type, carriers: dict[str, Carrier], order: int) -> PyTree:
    """Move Adam's moments to the new grid, restart other state per parameter, and keep schedules' counts.

    With derivatives of some order in the loss, its curvature in a coefficient grows as refinement to the
    power 2 order - 1. The root of the second moment must grow as much, or Adam's next steps are unstable.
    """

    def per_parameter(part: Any) -> bool:
        holds_model = hasattr(part, "_fields") and any(isinstance(field, kind) for field in part)
        return holds_model or isinstance(part, kind | optax.ScaleByAdamState)

    def move(before: PyTree, after: PyTree, power: int) -> PyTree:
        def one(path: Any, leaf: Array) -> Array:
            if (carrier := carriers.get(jax.tree_util.keystr(path))) is None:
                return leaf
            grown = np.asarray(carrier.move(leaf)) * np.maximum(carrier.refinement, 1) ** power
            return jnp.asarray(grown.clip(max=np.finfo(leaf.dtype).max / 2).astype(leaf.dtype))

        return jax.tree.unflatten(
            jax.tree.structure(after), [one(*x) for x in jax.tree.leaves_with_path(before)]
        )

    def carry(before: Any, after: Any) -> Any:
        if isinstance(before, optax.ScaleByAdamState) and isinstance(before.mu, kind):
            mu, nu = move(before.mu, after.mu, 0), move(before.nu, after.nu, max(4 * order - 2, 0))
            return before._replace(mu=mu, nu=nu)
        if isinstance(before, optax.MultiStepsState):
            inner = _carry(before.inner_opt_state, after.inner_opt_state, kind, carriers, order)
            return after._replace(gradient_step=before.gradient_step, inner_opt_state=inner)
        return after if per_parameter(before) or not _same_shape(before, after) else before

    return jax.tree.map(carry, old, fresh, is_leaf=per_parameter)
