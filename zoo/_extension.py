"""Grid extension."""

from functools import partial
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import numpy as np

from .._common.checks import Integer, Table, as_table, checked
from ._activations import activation_ranges
from ._inn import INN
from ._kan import AbstractKAN
from ._model import Sizes, one_each
from ._parts import Carrier, replace
from ._refine import new_axes, refine
from ._refit import follow, interpolate, refit

_M = TypeVar("_M")


class Regridded(NamedTuple):
    model: Any
    carriers: dict[str, Carrier]
    """One for each parameter array that was replaced, by its path."""


@checked
def extend_grid(model: _M, grid: Integer | Sizes, *, points: Table = None) -> _M:
    """Return a model that computes the same function on a finer grid.

    A KAN's hidden grids move to where the activations are, and an INN's nodes keep their grading. Within the
    bounds, B-splines are kept to round-off if `grid` is a multiple of the old one. All else is fitted by
    least squares.

    Args:
        model: A model with splines.
        grid: The new number of cells: one for all, or one for each layer of a KAN or axis of an INN.
        points: Points whose activations a KAN's hidden grids must cover, besides a sample of the bounds.
    """
    return regrid(model, grid, points).model


def require_grid(model: Any, grid: Integer | Sizes) -> None:
    """Refuse a grid that the model cannot have, without the cost of moving to it."""
    cells = _as_grid(model, grid)
    if isinstance(model, INN):
        new_axes(model, cells)


def _as_grid(model: Any, grid: Integer | Sizes) -> tuple[int, ...]:
    if isinstance(model, INN):
        return one_each(grid, model.in_size, "grid", "axes")
    if not isinstance(model, AbstractKAN):
        raise TypeError(f"A model of type {type(model).__name__} has no grid to extend.")
    return one_each(grid, len(model.layers), "grid", "layers")


def regrid(model: Any, grid: Integer | Sizes, points: Table) -> Regridded:
    cells = _as_grid(model, grid)
    return Regridded(*refine(model, cells)) if isinstance(model, INN) else _regrid_kan(model, cells, points)


def _regrid_kan(model: AbstractKAN, cells: tuple[int, ...], points: Table) -> Regridded:
    ranges = activation_ranges(model, None if points is None else as_table(points, "points", model.in_size))
    if not all(np.isfinite(ends).all() for ends in ranges):
        raise ValueError("The model's activations are not finite, so its grids cannot be refitted.")
    layers, carriers = [], {}
    for index, (layer, count) in enumerate(zip(model.layers, cells, strict=True)):
        old = layer.knots
        new = follow(old, count, *ranges[index - 1]) if index else replace(old, cells=count)
        same = eqx.tree_equal(old, new)
        layers.append(
            layer if same else replace(layer, knots=new, coefficients=refit(layer.coefficients, old, new))
        )
        finer = (np.diff(old.places(np.arange(2))) / np.diff(new.places(np.arange(2))))[..., None, :, :]
        carriers[f".layers[{index}].coefficients"] = Carrier(partial(interpolate, old=old, new=new), finer)
    return Regridded(replace(model, layers=tuple(layers)), carriers)
