"""Grid extension for INNs. It runs on the host in float64, whatever the model's dtype."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ._axis import Axis
from ._inn import INN, Frozen
from ._parts import Carrier
from ._values import Values, require_room


def refine(model: INN, segments: tuple[int, ...]) -> tuple[INN, dict[str, Carrier]]:
    """The model on new nodes that are graded as the old ones were, and how to carry statistics to it."""
    axes, full = new_axes(model, segments), not model.values.factors
    fits = [_projection(old, new) for old, new in zip(model.axes, axes, strict=True)]
    means = [interpolation(old.size, new.size) for old, new in zip(model.axes, axes, strict=True)]

    def move(values: Values) -> Values:
        factors = tuple(_apply([fit], 0, factor) for fit, factor in zip(fits, values.factors, strict=False))
        return Values(
            factors, _apply(fits, 1, values.tensor) if values.tensor is not None and full else values.tensor
        )

    finer = [new.segments / old.segments for old, new in zip(model.axes, axes, strict=True)]
    carriers = {".values.tensor": Carrier(partial(_apply, means, 1), max(finer))} if full else {}
    for index, (old, new) in enumerate(zip(model.axes, axes, strict=True)):
        by_segment = interpolation(old.segments, new.segments)
        carriers[f".values.factors[{index}]"] = Carrier(partial(_apply, [means[index]], 0), finer[index])
        carriers[f".axes[{index}].stretches"] = Carrier(partial(_apply, [by_segment], 0), finer[index])
    frozen = model.frozen and Frozen(move(model.frozen.values))
    return model.reshaped(axes=axes, values=move(model.values), frozen=frozen), carriers


def new_axes(model: INN, segments: tuple[int, ...]) -> tuple[Axis, ...]:
    """The model's axes with that many segments, or an error if its bases or memory cannot take them."""
    pairs = list(zip(model.axes, segments, strict=True))
    if not model.values.factors:
        require_room(model.out_size, tuple(axis.basis.size(count) for axis, count in pairs))
    return tuple(_subdivide(axis, count) for axis, count in pairs)


def _subdivide(axis: Axis, segments: int) -> Axis:
    if segments == axis.segments:
        return axis
    old = np.asarray(axis.positions(), float)
    positions = interpolation(len(old), segments + 1) @ old
    return Axis(axis.basis, positions, axis.stretches is not None, axis.nodes.positions.dtype)


def _projection(old: Axis, new: Axis) -> Float[np.ndarray, "new old"]:
    """The L2 projection from one basis to another, by Gauss points between the nodes of both."""
    if new is old:
        return np.eye(old.size)
    ends = np.union1d(np.asarray(old.positions(), float), np.asarray(new.positions(), float))
    points, weights = np.polynomial.legendre.leggauss(old.basis.degree + 1)
    z = (ends[:-1, None] + np.outer(np.diff(ends), (points + 1) / 2)).ravel()
    roots = np.sqrt(np.outer(np.diff(ends), weights)).reshape(-1, 1)
    q, r = np.linalg.qr(roots * design(new, z))
    return np.linalg.solve(r, q.T @ (roots * design(old, z)))


def design(axis: Axis, z: np.ndarray) -> Float[np.ndarray, "points size"]:
    """Every basis function at `z`, from the axis' own evaluator run in float64."""
    positions = np.asarray(axis.positions(), float)
    with jax.enable_x64():
        first, (values,) = jax.tree.map(
            np.asarray, _active(Axis(axis.basis, positions, False, positions.dtype), z)
        )
    matrix = np.zeros((len(z), axis.size))
    np.put_along_axis(matrix, first[:, None] + np.arange(len(values)), values.T, axis=1)
    return matrix


_active = jax.jit(lambda axis, z: axis.active(z, 0))


def interpolation(old: int, new: int) -> Float[np.ndarray, "new old"]:
    """Linear interpolation between two evenly numbered sets of points. No weight is negative."""
    return np.maximum(0, 1 - np.abs(np.linspace(0, old - 1, new)[:, None] - np.arange(old)))


def _apply(matrices: list[np.ndarray], start: int, values: Array) -> Array:
    """Multiply consecutive axes of `values`, from `start` on, each by its matrix."""
    result = np.asarray(values, float)
    for axis, matrix in enumerate(matrices, start):
        result = np.moveaxis(np.tensordot(matrix, result, (1, axis)), 0, axis)
    return jnp.asarray(result.astype(values.dtype))
