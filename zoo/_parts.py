"""The split of a model into trainable parameters and geometry, and rebuilding its parts."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

_M = TypeVar("_M")


class AbstractGeometry(eqx.Module):
    """A part whose arrays no optimiser may touch: bounds, knots, windows."""


class Carrier(NamedTuple):
    """How a statistic of a parameter array, such as a moment, follows that array to a new grid."""

    move: Callable[[Array], Array]
    """A weighted mean of neighbours, which keeps signs."""
    refinement: np.ndarray | float
    """The old cells' width over the new ones', in a shape that broadcasts with the array."""


def partition(model: PyTree) -> tuple[PyTree, PyTree]:
    """Split a model into its trainable leaves and the rest. `equinox.combine` joins them again."""
    return eqx.partition(model, jax.tree.map(eqx.is_inexact_array, model, is_leaf=_is_geometry))


def fixed_geometry(model: _M) -> _M:
    """The model with no gradient in its geometry, for a loop that differentiates in every array."""

    def fix(leaf: Any) -> Any:
        return jax.lax.stop_gradient(leaf) if isinstance(leaf, jax.core.Tracer) else leaf

    return jax.tree.map(lambda p: jax.tree.map(fix, p) if _is_geometry(p) else p, model, is_leaf=_is_geometry)


def _is_geometry(part: Any) -> bool:
    return isinstance(part, AbstractGeometry)


def count_parameters(model: PyTree) -> int:
    """The number of trainable values in a model."""
    return sum(leaf.size for leaf in jax.tree.leaves(partition(model)[0]))


def fields_of(part: Any) -> dict[str, Any]:
    return {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}


def assemble(kind: type[_M], fields: dict[str, Any]) -> _M:
    """Make a module from its fields, without running its constructor."""
    part = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(part, name, value)
    return part


def replace(part: _M, **changes: Any) -> _M:
    """A copy with some fields changed. Unlike `equinox.tree_at`, it reaches static fields."""
    return assemble(type(part), fields_of(part) | changes)


def as_dtype(dtype: Any) -> np.dtype:
    """The dtype asked for, or JAX's default for `None`."""
    dtype = np.dtype(jnp.result_type(float) if dtype is None else dtype)
    if dtype.name not in ("float32", "float64"):
        raise ValueError(f"Models are float32 or float64, not {dtype}.")
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise ValueError('A float64 model needs `jax.config.update("jax_enable_x64", True)` first.')
    return dtype
