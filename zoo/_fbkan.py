"""The finite-basis KAN."""

import math
from typing import Any

from jaxtyping import Array, Float, PyTree

from .._common.checks import Integer, Key, Number, Table, checked
from .._common.jets import Jet, Partials
from ._blend import AbstractBlend, decompose
from ._frame import Frame
from ._global_edges import AbstractEdges
from ._kan import AbstractKAN, Activations, layer_shapes, new_layers
from ._layer import Layer, Which
from ._model import Sizes, as_widths, frames
from ._subdomains import Subdomain
from ._windows import Windows


class FBKAN(AbstractKAN, AbstractBlend):
    """Small KANs on overlapping subdomains, blended by a partition of unity (the FBKAN paper's equation 11).

    Args:
        widths: Each local KAN's number of inputs, of neurons in each hidden layer, and of outputs.
        bounds: One (low, high) for each input.
        subdomains: The number of subdomains along each axis: one for all axes, or one for each.
        centres: For each axis, its subdomains' centres, or `None` for even ones. The bounds are centres too.
        overlap: A subdomain's width over the distance between centres. It must exceed 1.
        grid: The number of cells in each spline: one for all layers, or one for each.
        degree: The splines' degree: one for all layers, or one for each.
        basis: `Chebyshev()` or `Radial()`, in place of B-splines. `degree` is then not used.
        dtype: float32 or float64. By default, JAX's.
        key: Draws the initial weights.
    """

    inputs: Frame
    outputs: Frame
    windows: Windows
    subdomains: Subdomain
    layers: tuple[Layer, ...]

    @checked
    def __init__(
        self,
        widths: Sizes,
        *,
        bounds: Table,
        subdomains: Integer | Sizes = 2,
        centres: Any = None,
        overlap: Number = 1.9,
        grid: Integer | Sizes = 5,
        degree: Integer | Sizes = 3,
        basis: AbstractEdges | None = None,
        dtype: Any = None,
        key: Key,
    ) -> None:
        widths = as_widths(widths)
        shapes = layer_shapes(widths, grid, degree, basis)
        self.inputs, self.outputs = frames(widths[0], widths[-1], bounds, dtype)
        dtype, size = self.inputs.radius.dtype, sum(i * o * (cells + k + 2) for i, o, cells, k in shapes)
        self.windows, self.subdomains = decompose(bounds, subdomains, centres, float(overlap), size, dtype)
        self.layers = new_layers(key, shapes, basis, dtype, math.prod(self.windows.counts))

    @property
    def stack(self) -> tuple[Layer, ...]:
        return self.layers

    @property
    def continuity(self) -> float:
        return min(min(self.degree) - 1, self.window_continuity)

    @property
    def footprint(self) -> int:
        return math.prod(self.windows.depths) * max(layer.footprint for layer in self.layers)

    def local_plan(self, which: Which, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        return self.layers[0].plan(which, z, partials)

    def local_jets(self, which: Which, plan: PyTree, partials: Partials) -> list[Jet]:
        return self.jets(which, plan, partials)

    def activations(self, z: Float[Array, "inputs points"]) -> Activations:
        subdomains, windows, *_ = plan = self.unit_plan(z, ((),))
        return Activations(subdomains, windows[()], [jet[()] for jet in self.covering_jets(plan, ((),))[:-1]])
