"""The spline KAN, and what it shares with the FBKAN."""

import abc
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from .._common.checks import Integer, Key, Table, checked
from .._common.jets import Jet, Partials
from ._frame import Frame
from ._global_edges import AbstractEdges, Series
from ._knots import Knots
from ._layer import Layer, Which
from ._model import AbstractModel, Sizes, as_widths, frames, one_each


class Activations(NamedTuple):
    """What the networks that cover each point feed to their hidden layers."""

    networks: Int[Array, "depth points"]
    windows: Float[Array, "depth points"]
    values: list[Float[Array, "_ depth points"]]


class AbstractKAN(AbstractModel):
    """One or many spline KANs of the same shape."""

    layers: eqx.AbstractVar[tuple[Layer, ...]]
    stack: eqx.AbstractVar[tuple[Layer, ...]]
    """The layers, with a leading axis that runs over the networks."""

    @abc.abstractmethod
    def activations(self, z: Float[Array, "inputs points"]) -> Activations: ...

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of cells in each layer."""
        return tuple(layer.knots.cells for layer in self.layers)

    @property
    def degree(self) -> tuple[float, ...]:
        """The degree of each layer's splines. It is infinite for other bases, which are smooth."""
        return tuple(layer.knots.degree for layer in self.layers)

    @property
    def is_untrained(self) -> bool:
        return all(np.all(np.asarray(layer.spline_weights) == 1) for layer in self.layers)

    def jets(self, which: Which, plan: Jet, partials: Partials) -> list[Jet]:
        """The jet of network `which` after each of its layers."""
        first, *later = self.stack
        start = first.begin(which, plan, partials)
        return list(accumulate(later, lambda jet, layer: layer.carry(which, jet, partials), initial=start))


class KAN(AbstractKAN):
    """A Kolmogorov-Arnold network whose edges are B-splines plus a multiple of silu.

    Args:
        widths: The number of inputs, of neurons in each hidden layer, and of outputs.
        bounds: One (low, high) for each input.
        grid: The number of cells in each spline: one for all layers, or one for each.
        degree: The splines' degree: one for all layers, or one for each.
        basis: `Chebyshev()` or `Radial()`, in place of B-splines. `degree` is then not used.
        dtype: float32 or float64. By default, JAX's.
        key: Draws the initial weights.
    """

    inputs: Frame
    outputs: Frame
    layers: tuple[Layer, ...]
    bounded: ClassVar[bool] = True

    @checked
    def __init__(
        self,
        widths: Sizes,
        *,
        bounds: Table,
        grid: Integer | Sizes = 5,
        degree: Integer | Sizes = 3,
        basis: AbstractEdges | None = None,
        dtype: Any = None,
        key: Key,
    ) -> None:
        widths = as_widths(widths)
        self.inputs, self.outputs = frames(widths[0], widths[-1], bounds, dtype)
        self.layers = new_layers(
            key, layer_shapes(widths, grid, degree, basis), basis, self.inputs.radius.dtype, None
        )

    @property
    def stack(self) -> tuple[Layer, ...]:
        return jax.tree.map(lambda leaf: leaf[None], self.layers)

    @property
    def continuity(self) -> float:
        return min(self.degree) - 1

    @property
    def footprint(self) -> int:
        return max(layer.footprint for layer in self.layers)

    def unit_plan(self, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        return self.stack[0].plan(jnp.int32(0), z, partials)

    def unit_jet(self, plan: PyTree, partials: Partials) -> Jet:
        return self.jets(jnp.int32(0), plan, partials)[-1]

    def activations(self, z: Float[Array, "inputs points"]) -> Activations:
        jets = self.jets(jnp.int32(0), self.unit_plan(z, ((),)), ((),))
        networks = jnp.zeros_like(z[:1], jnp.int32)
        return Activations(networks, jnp.ones_like(z[:1]), [jet[()][:, None] for jet in jets[:-1]])


def layer_shapes(
    widths: list[int], grid: Integer | Sizes, degree: Integer | Sizes, basis: AbstractEdges | None
) -> list[tuple[int, ...]]:
    """The inputs, outputs, cells and degree of each layer."""
    count = len(widths) - 1
    grids, degrees = one_each(grid, count, "grid", "layers"), one_each(degree, count, "degree", "layers")
    return list(
        zip(widths[:-1], widths[1:], grids, degrees if basis is None else [basis.extra] * count, strict=True)
    )


@eqx.filter_jit
def new_layers(
    key: Key, shapes: list[tuple[int, ...]], basis: AbstractEdges | None, dtype: np.dtype, count: int | None
) -> tuple[Layer, ...]:
    """The layers of one network, or of a stack of `count`. One draw compiles faster than many."""
    sizes = [inputs * outputs * (cells + degree + 1) for inputs, outputs, cells, degree in shapes]

    def network(noise: Array) -> tuple[Layer, ...]:
        layers = []
        for (inputs, outputs, cells, degree), part in zip(
            shapes, jnp.split(noise, np.cumsum(sizes[:-1])), strict=True
        ):
            high = jnp.ones(inputs, dtype)
            knots = (
                Series(basis, cells, bool(layers))
                if basis
                else Knots(-high, high, cells, degree, bool(layers))
            )
            layers.append(Layer(knots, part.reshape(outputs, inputs, -1)))
        return tuple(layers)

    noise = jax.random.uniform(key, (count or 1, sum(sizes)), dtype, -(3**0.5), 3**0.5)
    return network(noise[0]) if count is None else eqx.filter_vmap(network)(noise)
