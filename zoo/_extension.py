"""Grid extension."""

from functools import partial
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from .._common.checks import Integer, Table, as_table, checked
from ._activations import activation_ranges
from ._finite_basis import FiniteBasis, stacked
from ._global_edges import Series
from ._inn import INN
from ._kan import AbstractKAN
from ._model import AbstractModel, Sizes, one_each
from ._parts import Carrier, replace
from ._refine import interpolation, new_axes, refine
from ._refit import follow, interpolate, refit

_M = TypeVar("_M")


class Regridded(NamedTuple):
    model: Any
    carriers: dict[str, Carrier]
    """One for each parameter array that was replaced, by its path."""
    grid: tuple[int, ...]


@checked
def extend_grid(model: _M, grid: Integer | Sizes, *, points: Table = None) -> _M:
    """Return a model that computes the same function on a finer grid.

    A KAN's hidden grids move to where the activations are, and an INN's nodes keep their grading. Within the
    bounds, B-splines are kept to round-off if `grid` is a multiple of the old one. All else is fitted by
    least squares.

    Args:
        model: A model with splines, or one that holds such models, each of which is extended.
        grid: The new number of cells: one for all, or one for each layer of a KAN or axis of an INN.
        points: Points whose activations a KAN's hidden grids must cover, besides a sample of the bounds.
    """
    return regrid(model, grid, points).model


def require_grid(model: Any, grid: Integer | Sizes) -> None:
    """Refuse a grid that the model cannot have, without the cost of moving to it."""
    for part in _gridded(model).values():
        if isinstance(part, FiniteBasis):
            require_grid(part.members[0], grid)
        elif (cells := _as_grid(part, grid)) and isinstance(part, INN):
            new_axes(part, cells)


def regrid(model: Any, grid: Integer | Sizes, points: Table) -> Regridded:
    """`points` are in the model's own coordinates, which those inside it need not share."""
    done = {path: _regrid(part, grid, None if path else points) for path, part in _gridded(model).items()}

    def swap(path: Any, part: Any) -> Any:
        return done[name].model if (name := jax.tree_util.keystr(path)) in done else part

    carriers = {
        path + name: carrier for path, part in done.items() for name, carrier in part.carriers.items()
    }
    return Regridded(
        jax.tree.map_with_path(swap, model, is_leaf=_has_grid), carriers, next(iter(done.values())).grid
    )


def _has_grid(part: Any) -> bool:
    if isinstance(part, FiniteBasis):
        return any(map(_has_grid, jax.tree.leaves(part.networks, _has_grid)))
    return isinstance(part, INN | AbstractKAN)


def _gridded(model: Any) -> dict[str, AbstractModel]:
    leaves = jax.tree.leaves_with_path(model, _has_grid)
    if not (parts := {jax.tree_util.keystr(path): part for path, part in leaves if _has_grid(part)}):
        raise TypeError(f"A model of type {type(model).__name__} has no grid to extend.")
    return parts


def _as_grid(model: Any, grid: Integer | Sizes) -> tuple[int, ...]:
    if isinstance(model, INN):
        return one_each(grid, model.in_size, "grid", "axes")
    return one_each(grid, len(model.layers), "grid", "layers")


def _regrid(model: Any, grid: Integer | Sizes, points: Table) -> Regridded:
    if isinstance(model, FiniteBasis):
        return _regrid_each(model, grid)
    cells = _as_grid(model, grid)
    if isinstance(model, INN):
        return Regridded(*refine(model, cells), cells)
    return (
        _regrid_series(model, cells)
        if isinstance(model.layers[0].knots, Series)
        else _regrid_kan(model, cells, points)
    )


def _regrid_each(model: FiniteBasis, grid: Integer | Sizes) -> Regridded:
    parts = [regrid(network, grid, None) for network in model.members]

    def carrier(name: str) -> Carrier:
        own = [part.carriers[name] for part in parts]
        refinement = float(max(np.max(c.refinement) for c in own))
        return Carrier(
            lambda values: stacked([c.move(v) for c, v in zip(own, values, strict=True)]), refinement
        )

    carriers = {f".networks{name}": carrier(name) for name in parts[0].carriers}
    return Regridded(
        replace(model, networks=stacked([part.model for part in parts])), carriers, parts[0].grid
    )


def _regrid_series(model: Any, cells: tuple[int, ...]) -> Regridded:
    def times(matrix: np.ndarray, values: Any) -> Any:
        return jnp.asarray((np.asarray(values, float) @ matrix.T).astype(values.dtype))

    layers, carriers = [], {}
    for index, (layer, count) in enumerate(zip(model.layers, cells, strict=True)):
        coefficients = times(layer.knots.projection(count), layer.coefficients)
        layers.append(replace(layer, knots=replace(layer.knots, cells=count), coefficients=coefficients))
        mean = partial(times, interpolation(layer.knots.size, coefficients.shape[-1]))
        carriers[f".layers[{index}].coefficients"] = Carrier(mean, count / layer.knots.cells)
    return Regridded(replace(model, layers=tuple(layers)), carriers, cells)


def _regrid_kan(model: AbstractKAN, cells: tuple[int, ...], points: Table) -> Regridded:
    ranges = activation_ranges(model, None if points is None else as_table(points, "points", model.in_size))
    if not all(np.isfinite(ends).all() for ends in ranges):
        raise ValueError("The model's activations are not finite, so its grids cannot be refitted.")
    layers, carriers = [], {}
    for index, (layer, count) in enumerate(zip(model.layers, cells, strict=True)):
        old: Any = layer.knots
        new = follow(old, count, *ranges[index - 1]) if index else replace(old, cells=count)
        same = eqx.tree_equal(old, new)
        layers.append(
            layer if same else replace(layer, knots=new, coefficients=refit(layer.coefficients, old, new))
        )
        finer = (np.diff(old.places(np.arange(2))) / np.diff(new.places(np.arange(2))))[..., None, :, :]
        carriers[f".layers[{index}].coefficients"] = Carrier(partial(interpolate, old=old, new=new), finer)
    return Regridded(replace(model, layers=tuple(layers)), carriers, cells)
