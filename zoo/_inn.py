"""The interpolating neural network."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from .._common.checks import Integer, Key, Table, as_bounds, at_least, checked
from .._common.jets import Jet, Partials, total
from ._axis import Axis
from ._cores import CP, AbstractCore
from ._factors import banks_at
from ._frame import Frame
from ._model import AbstractModel, Sizes, frames
from ._nodes import unit_nodes
from ._parts import AbstractGeometry, replace
from ._patch import Patch
from ._shapes import AbstractBasis, Linear
from ._values import Values


class Frozen(AbstractGeometry):
    """Modes that are not trained."""

    values: Values


class Mark(AbstractGeometry):
    """The size of an INN's values as they were drawn, by which it knows that it is untrained."""

    size: Float[Array, ""]


@eqx.filter_jit
def mark(values: Values) -> Mark:
    return Mark(total(jnp.abs(leaf).mean() for leaf in jax.tree.leaves(values)))


class INN(AbstractModel):
    """Trainable values on a grid of nodes, interpolated along each axis (Park et al., 2025).

    Args:
        in_size: The number of inputs.
        out_size: The number of outputs. They share the grid and nothing else.
        bounds: One (low, high) for each input.
        segments: The number of equal segments: one for all axes, or one for each. By default 10.
        modes: The number of modes, by default 10. Tucker also takes one for each axis, and defaults to 5.
        basis: `Patch()`, `Linear()` or `BSplines()`: one for all axes, or one for each. By default `Patch()`,
            or `Linear()` on an axis with one segment, or with one over ten times as long as the next.
        core: `CP()`, which is the default, `Tucker()` or `Full()`.
        nodes: For each axis, its nodes, or `None` for equal segments. The bounds are always nodes.
        trainable_nodes: Whether training moves the inner nodes. They cannot cross.
        initial_range: A (low, high) from which to draw the nodal values uniformly, as the paper does.
        dtype: float32 or float64. By default, JAX's.
        key: Draws the initial values.
    """

    inputs: Frame
    outputs: Frame
    axes: tuple[Axis, ...]
    core: AbstractCore
    values: Values
    frozen: Frozen | None
    mark: Mark
    bounded: ClassVar[bool] = True

    @checked
    def __init__(
        self,
        in_size: Integer,
        out_size: Integer,
        *,
        bounds: Table,
        segments: Integer | Sizes | None = None,
        modes: Integer | Sizes | None = None,
        basis: AbstractBasis | Sequence[AbstractBasis] | None = None,
        core: AbstractCore | None = None,
        nodes: Any = None,
        trainable_nodes: bool = False,
        initial_range: Table = None,
        dtype: Any = None,
        key: Key,
    ) -> None:
        in_size, out_size = at_least(1, in_size, "`in_size`"), at_least(1, out_size, "`out_size`")
        self.inputs, self.outputs = frames(in_size, out_size, bounds, dtype)
        dtype = self.inputs.radius.dtype
        bases = list(basis) if isinstance(basis, Sequence) else [basis] * in_size
        if len(bases) != in_size:
            raise ValueError(
                f"`basis` takes one basis, or one for each of {in_size} axes, but has {len(bases)}."
            )
        positions = unit_nodes(np.asarray(bounds, float).reshape(-1, 2), segments, nodes)
        pairs = [(basis or _default_basis(z), z) for basis, z in zip(bases, positions, strict=True)]
        span = (
            None if initial_range is None else as_bounds(initial_range, ["`initial_range`"])[0].astype(dtype)
        )
        self.core, self.frozen = core or CP(), None
        sizes = [basis.size(len(nodes) - 1) for basis, nodes in pairs]
        self.values = self.core.new(
            sizes, out_size, modes, None if span is None else jnp.asarray(span), dtype, key
        )
        self.mark = mark(self.values)
        alike = {(id(basis), nodes.tobytes()): (basis, nodes) for basis, nodes in pairs}
        built = {name: Axis(*pair, trainable_nodes, dtype) for name, pair in alike.items()}
        self.axes = tuple(built[id(basis), nodes.tobytes()] for basis, nodes in pairs)

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of segments on each axis."""
        return tuple(axis.segments for axis in self.axes)

    @property
    def nodes(self) -> list[np.ndarray]:
        """Each axis' nodes, in the user's units."""
        unit = [np.asarray(axis.positions(), float) for axis in self.axes]
        return [low + (high - low) * (z + 1) / 2 for z, (low, high) in zip(unit, self.bounds, strict=True)]

    @property
    def grading(self) -> dict[int, np.ndarray]:
        return {
            i: np.asarray(axis.positions(), float)
            for i, axis in enumerate(self.axes)
            if not axis.nodes.uniform
        }

    @property
    def all_values(self) -> Values:
        """The frozen modes, followed by the trainable ones."""
        return self.values if self.frozen is None else self.frozen.values.join(self.values)

    @property
    def continuity(self) -> float:
        return min(axis.basis.continuity for axis in self.axes)

    @property
    def highest_order(self) -> float:
        return min(axis.basis.highest_order for axis in self.axes)

    @property
    def footprint(self) -> int:
        modes = np.add(self.values.modes, self.frozen.values.modes if self.frozen else 0).tolist()
        if not modes:
            return self.out_size * math.prod(axis.basis.degree + 2 for axis in self.axes)
        return self.out_size * (
            len(modes) * max(modes) + (self.values.tensor is not None) * math.prod(modes[1:])
        )

    @property
    def is_untrained(self) -> bool:
        return math.isclose(mark(self.all_values).size, self.mark.size, rel_tol=1e-6)

    def reshaped(self, **changes: Any) -> "INN":
        """The same function on other nodes or modes, which is still untrained if this one is."""
        model = replace(self, **changes)
        return replace(model, mark=mark(model.all_values)) if self.is_untrained else model

    def unit_plan(self, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        return z if self.adapts else banks_at(self.axes, z, _deepest(partials))

    def unit_jet(self, plan: PyTree, partials: Partials) -> Jet:
        banks = banks_at(self.axes, plan, _deepest(partials)) if self.adapts else plan
        return self.core.jet(self.all_values, banks, partials)

    @property
    def adapts(self) -> bool:
        """Whether training changes a basis, which can then be no part of a plan."""
        return any(axis.nodes.table is None for axis in self.axes)


def _default_basis(nodes: np.ndarray) -> AbstractBasis:
    """Patches overshoot wildly where one segment dwarfs the next, as at the quantiles of a skewed column."""
    steepest = np.abs(np.diff(np.log(np.diff(nodes)))).max(initial=0)
    return Patch() if steepest <= math.log(10) and len(nodes) > 2 else Linear()


def _deepest(partials: Partials) -> int:
    """The most differentiations along any one axis."""
    return max((name.count(axis) for name in partials for axis in name), default=0)
