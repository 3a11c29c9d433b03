"""Carrying an optax optimiser's state to a new grid."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PyTree

from ..zoo._parts import Carrier


def _same_shape(first: Any, second: Any) -> bool:
    return np.shape(first) == np.shape(second)


def carry(old: PyTree, fresh: PyTree, kind: type, carriers: dict[str, Carrier], order: int) -> PyTree:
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

    def one_part(before: Any, after: Any) -> Any:
        if isinstance(before, optax.ScaleByAdamState) and isinstance(before.mu, kind):
            mu, nu = move(before.mu, after.mu, 0), move(before.nu, after.nu, max(4 * order - 2, 0))
            return before._replace(mu=mu, nu=nu)
        if isinstance(before, optax.MultiStepsState):
            inner = carry(before.inner_opt_state, after.inner_opt_state, kind, carriers, order)
            return after._replace(gradient_step=before.gradient_step, inner_opt_state=inner)
        return after if per_parameter(before) or not _same_shape(before, after) else before

    return jax.tree.map(one_part, old, fresh, is_leaf=per_parameter)
