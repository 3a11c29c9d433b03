"""The finite-basis KAN."""

import math
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, PyTree

from .._common.checks import Integer, Key, Number, Table, checked
from .._common.jets import Jet, Partials, multiply, stretch
from ._barrier import barrier, sum_over
from ._frame import Frame
from ._kan import AbstractKAN, Activations, layer_shapes, new_layers
from ._layer import Layer, Which, member
from ._model import Sizes, as_widths, frames, one_each
from ._routing import route
from ._subdomains import Subdomain, subdomains_of
from ._windows import CONTINUITY, Windows


class FBKAN(AbstractKAN):
    """Small KANs on overlapping subdomains, blended by a partition of unity (the FBKAN paper's equation 11).

    Args:
        widths: Each local KAN's number of inputs, of neurons in each hidden layer, and of outputs.
        bounds: One (low, high) for each input.
        subdomains: The number of subdomains along each axis: one for all axes, or one for each.
        overlap: A subdomain's width over the distance between centres. It must exceed 1.
        grid: The number of cells in each spline: one for all layers, or one for each.
        degree: The splines' degree: one for all layers, or one for each.
        dtype: float32 or float64. By default, JAX's.
        key: Draws the initial weights.
    """

    inputs: Frame
    outputs: Frame
    windows: Windows
    subdomains: Subdomain
    layers: tuple[Layer, ...]
    bounded: ClassVar[bool] = True

    @checked
    def __init__(
        self,
        widths: Sizes,
        *,
        bounds: Table,
        subdomains: Integer | Sizes = 2,
        overlap: Number = 1.9,
        grid: Integer | Sizes = 5,
        degree: Integer | Sizes = 3,
        dtype: Any = None,
        key: Key,
    ) -> None:
        widths = as_widths(widths)
        shapes, counts = (
            layer_shapes(widths, grid, degree),
            one_each(subdomains, widths[0], "subdomains", "axes"),
        )
        self.inputs, self.outputs = frames(widths[0], widths[-1], bounds, dtype)
        dtype = self.inputs.radius.dtype
        _require_room(counts, shapes)
        self.windows = Windows(counts, float(overlap), dtype)
        self.subdomains = subdomains_of(counts, float(overlap), dtype)
        self.layers = new_layers(key, shapes, dtype, math.prod(counts))

    @property
    def stack(self) -> tuple[Layer, ...]:
        return self.layers

    @property
    def continuity(self) -> float:
        return min(min(self.degree) - 1, CONTINUITY if max(self.windows.counts) > 1 else math.inf)

    @property
    def footprint(self) -> int:
        return math.prod(self.windows.depths) * max(layer.footprint for layer in self.layers)

    @property
    def subdomain_bounds(self) -> Float[np.ndarray, "subdomains inputs 2"]:
        """The (low, high) that each subdomain's grids span, in the user's units."""
        centre, radius = np.asarray(self.subdomains.centre, float), np.asarray(self.subdomains.radius, float)
        return np.stack([self.inputs.from_unit(centre + side * radius) for side in (-1, 1)], axis=-1)

    def unit_plan(self, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        def plan_tile(which: Which, z: Array) -> Jet:
            return self.layers[0].plan(which, barrier(member(self.subdomains, which).localise(z)), partials)

        subdomains, windows = self.windows.cover(z, partials)
        tiles = route(subdomains, math.prod(self.windows.counts))
        return subdomains, windows, tiles, eqx.filter_vmap(plan_tile)(tiles.owners, tiles.deal(z))

    def unit_jet(self, plan: PyTree, partials: Partials) -> Jet:
        windows = {name: values[None] for name, values in plan[1].items()}
        blended = multiply(windows, self._local_jets(plan, partials)[-1], partials)
        return {name: sum_over(values, 1) for name, values in blended.items()}

    def activations(self, z: Float[Array, "inputs points"]) -> Activations:
        subdomains, windows, *_ = plan = self.unit_plan(z, ((),))
        return Activations(subdomains, windows[()], [jet[()] for jet in self._local_jets(plan, ((),))[:-1]])

    def _local_jets(self, plan: PyTree, partials: Partials) -> list[Jet]:
        """Each layer's jet in each subdomain that covers each point, of shape (neurons, depth, points)."""

        def evaluate_tile(which: Which, plan: Jet) -> list[Jet]:
            slopes = 1 / member(self.subdomains, which).radius
            return [stretch(jet, slopes) for jet in self.jets(which, plan, partials)]

        *_, tiles, plans = plan
        return jax.tree.map(tiles.collect, eqx.filter_vmap(evaluate_tile)(tiles.owners, plans))


def _require_room(counts: tuple[int, ...], shapes: list[tuple[int, ...]]) -> None:
    """Refuse a model that no machine could train, as a count for each of many axes easily asks for."""
    subdomains = math.prod(counts)
    parameters = subdomains * sum(inputs * outputs * (cells + k + 2) for inputs, outputs, cells, k in shapes)
    if parameters > 2**28:
        raise ValueError(
            f"{subdomains:,} subdomains, {counts} along the axes, would hold {parameters:,} parameters. "
            "Give `subdomains` a count for each axis, with 1 on the axes that need no splitting."
        )
