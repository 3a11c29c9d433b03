"""An INN's Jacobians: of a full grid, and of a decomposition output by output or axis by axis."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

from ..._common.jets import Jet, order_of, product, total
from ..._common.numerics import ZERO
from ..._common.stencil import Lattice, Stencil
from .._cores import Full
from .._inn import INN, Frozen
from .._parts import partition, replace
from .._values import Values
from ._layout import AbstractJacobian, Gradients, Points, columns, on_cube, pointwise


class OfGrid(AbstractJacobian):
    """A block for each node of a full grid, holding its outputs."""

    stencil: Stencil = eqx.field(static=True)
    lattice: Lattice = eqx.field(static=True)

    def blocks(self, params: INN) -> Float[Array, "count size"]:
        assert params.values.tensor is not None
        return params.values.tensor.reshape(self.stencil.size, -1).T[self.lattice.cells]

    def first(self, model: INN, x: Points, weights: Jet) -> Int[Array, " points"]:
        z = model.to_unit(x, ZERO)[0]
        firsts = [axis.active(z[index], 0).first for index, axis in enumerate(model.axes)]
        return jnp.asarray(self.lattice.blocks).reshape(self.lattice.counts)[*firsts]

    def gradients(self, model: INN, first: Int[Array, ""], x: Points, weights: Jet) -> Gradients:
        z, weights = on_cube(model, x, weights)
        bases = [axis.active(z[index], order_of(weights)).values for index, axis in enumerate(model.axes)]

        def along(axis: int, order: int) -> Array:
            return jnp.expand_dims(bases[axis][order], [a for a in range(len(bases) + 1) if a != axis])

        lead = tuple(range(len(bases)))
        rows = total(
            product([*(along(a, n.count(a)) for a in lead), jnp.expand_dims(w, lead)])
            for n, w in weights.items()
        )
        return rows.reshape(-1, *rows.shape[-2:])


class OfOutput(AbstractJacobian):
    """A block for each output of a CP or Tucker INN, for rows that each read one output."""

    stencil: Stencil = eqx.field(static=True)

    def blocks(self, params: INN) -> Float[Array, "count size"]:
        return super().blocks(([f.swapaxes(0, 1) for f in params.values.factors], params.values.tensor))

    def first(self, model: INN, x: Points, weights: Jet) -> Int[Array, " points"]:
        return _output_read(weights)

    def gradients(self, model: INN, first: Int[Array, ""], x: Points, weights: Jet) -> Gradients:
        alone, weights = _one_output(model, first, weights)
        return columns(pointwise(*partition(alone), x, weights))[None]


class OfCore(OfOutput):
    """The same, in the Tucker cores alone."""

    def blocks(self, params: INN) -> Float[Array, "count size"]:
        return AbstractJacobian.blocks(self, params.values.tensor)

    def gradients(self, model: INN, first: Int[Array, ""], x: Points, weights: Jet) -> Gradients:
        return super().gradients(model, first, x, weights)[:, -self.stencil.size :]


class OfFactor(AbstractJacobian):
    """The same, in one axis' factor alone: a block of modes for each output and basis function."""

    stencil: Stencil = eqx.field(static=True)
    axis: int = eqx.field(static=True)

    def blocks(self, params: INN) -> Float[Array, "count size"]:
        return super().blocks(params.values.factors[self.axis].swapaxes(0, 1))

    def first(self, model: INN, x: Points, weights: Jet) -> Int[Array, " points"]:
        axis = model.axes[self.axis]
        return _output_read(weights) * axis.size + axis.active(model.to_unit(x, ZERO)[0][self.axis], 0).first

    def gradients(self, model: INN, first: Int[Array, ""], x: Points, weights: Jet) -> Gradients:
        output, start = jnp.divmod(first, model.axes[self.axis].size)
        alone, weights = _one_output(model, output, weights)
        factor = pointwise(*partition(alone), x, weights).values.factors[self.axis]
        return jax.lax.dynamic_slice_in_dim(factor[:, 0], start, len(self.stencil.offsets))


def factors_of(model: INN) -> list[AbstractJacobian]:
    """The groups of parameters in each of which a CP or Tucker INN is linear."""
    layouts: list[AbstractJacobian] = [
        OfFactor(Stencil(model.out_size * axis.size, modes, tuple(range(axis.active_count))), index)
        for index, (axis, modes) in enumerate(zip(model.axes, model.values.modes, strict=True))
    ]
    core = model.values.tensor
    return layouts if core is None else [*layouts, OfCore(Stencil(len(core), core[0].size))]


def is_separated(model: Any) -> bool:
    return isinstance(model, INN) and not isinstance(model.core, Full) and not model.adapts


def _output_read(weights: Jet) -> Int[Array, " points"]:
    return jnp.abs(weights[()]).argmax(0).astype(jnp.int32)


def _one_output(model: INN, index: Array, weights: Jet) -> tuple[INN, Jet]:
    def pick(part: PyTree, axis: int) -> PyTree:
        return jax.tree.map(lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, index, 1, axis % leaf.ndim), part)

    def narrow(values: Values) -> Values:
        return Values(pick(values.factors, 1), pick(values.tensor, 0))

    frozen = model.frozen and Frozen(narrow(model.frozen.values))
    alone = replace(model, outputs=pick(model.outputs, -1), values=narrow(model.values), frozen=frozen)
    return alone, pick(weights, 0)
