"""The arrays of spline coefficients in a model."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from ._inn import INN
from ._kan import AbstractKAN


class Splines(NamedTuple):
    of: Callable[[Any], Any]
    """Picks the array from the model, or from any tree of its structure."""
    axis: int
    """The axis that runs along each spline."""
    order: int
    """That of the differences which measure its roughness."""


def splines_of(model: Any) -> list[Splines]:
    """Those of a KAN, an FBKAN or an INN. Other models have none."""
    if isinstance(model, AbstractKAN):
        return [Splines(lambda m, i=i: m.layers[i].coefficients, -1, 2) for i in range(len(model.layers))]
    if not isinstance(model, INN):
        return []
    # Only neighbours that share a point have a place in a Gram matrix.
    orders = [2 if model.adapts or axis.active_count > 2 else 1 for axis in model.axes]
    if jax.tree.leaves(model.values.factors):
        return [Splines(lambda m, i=i: m.values.factors[i], 0, order) for i, order in enumerate(orders)]
    return [Splines(lambda m: m.values.tensor, i + 1, order) for i, order in enumerate(orders)]
