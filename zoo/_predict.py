"""Evaluation on any number of points, a chunk at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import jax
import jax.core
import numpy as np
from jaxtyping import Array, Float

from .._common.checks import Table, as_table, checked
from .._common.field import as_field
from .._common.numerics import ZERO, Origin, locate
from ._model import AbstractModel

_LENGTHS = (64, 256, 1024, 4096, 16384)
_CHUNK_FLOATS = 2**20
"""What a chunk's largest array should hold, so that it stays in the cache."""
_CALL_FLOATS = 2**15
"""A call costs about as much as working out this many."""


@checked
def predict(model: Callable[..., Any], xs: Table) -> Float[np.ndarray | Array, "points outputs"]:
    """Evaluate a model at each row of `xs`, compiled and in bounded memory.

    Returns:
        A NumPy array of shape (points, outputs) in the model's dtype, or in float64 if its outputs lie too
        far from zero for float32. Under `jit` or `grad`, a JAX array from one pass over all the points.
    """
    leaves = jax.tree.leaves((model, xs if eqx.is_array(xs) else None))
    if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
        return model.jet(xs, [()])[0] if isinstance(model, AbstractModel) else jax.vmap(model)(xs)
    ours = isinstance(model, AbstractModel)
    xs, level = (
        as_table(xs, "xs", model.in_size if ours else None),
        locate(model.outputs.origin if ours else ZERO),
    )
    values = None
    for rows, chunk in map_chunks(_own_values if ours else _values, model, xs):
        chunk = np.asarray(chunk).T
        if values is None:
            values = np.empty((len(xs), chunk.shape[1]), float if level.any() else chunk.dtype)
        values[rows] = chunk[: rows.stop - rows.start]
    assert values is not None
    return np.add(values, level, out=values) if level.any() else values


def map_chunks(function: Callable[..., Any], model: Any, xs: np.ndarray) -> Iterator[tuple[slice, Any]]:
    """Yield the rows of each chunk and `function(model, x, x0)`, where `x0 + x` are its points.

    A short chunk is filled up with its last point to one of a few lengths, so that few need compiling.
    """
    ours = isinstance(model, AbstractModel)
    x0 = model.inputs.origin if ours else ZERO
    origin = locate(x0)
    length = _length(len(xs), model)
    for start in range(0, len(xs), length):
        x = xs[start : start + length]
        count, x = len(x), x - origin if origin.any() else x
        if count < length:
            x = np.concatenate([x, x[-1:].repeat(length - count, 0)])
        yield slice(start, start + count), function(model, x, x0)


def _length(rows: int, model: Any) -> int:
    """The one that costs least in padding and in calls, among those that fit the cache."""
    if rows <= _LENGTHS[1]:
        return _LENGTHS[rows > _LENGTHS[0]]
    floats = model.footprint if isinstance(model, AbstractModel) else 256
    lengths = [_LENGTHS[1], *(length for length in _LENGTHS[2:] if length * floats <= _CHUNK_FLOATS)]
    return min(lengths, key=lambda length: -(-rows // length) * (length * floats + _CALL_FLOATS))


@eqx.filter_jit
def _values(model: Any, x: Array, x0: Origin) -> Float[Array, "outputs points"]:
    field = as_field(model, x.shape[1])
    return field.evaluate(field.plan(x, ((),), x0))[()]


@jax.jit
def _own_values(model: AbstractModel, x: Array, x0: Origin) -> Float[Array, "outputs points"]:
    return model.evaluate(model.plan(x, ((),), x0), model.outputs.origin)[()]
