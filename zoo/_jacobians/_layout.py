"""What a Jacobian provides, and the one that serves any model."""

import abc
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

from ..._common.field import as_field
from ..._common.jets import Jet, stretch, total
from ..._common.numerics import ZERO
from ..._common.stencil import Stencil
from .._barrier import barrier
from .._parts import partition

Points = Float[Array, "points inputs"]
Gradients = Float[Array, "depth size points"]


class AbstractJacobian(eqx.Module):
    """How to differentiate rows `Σ weights[name] · jet[name]` of one model in its parameters."""

    stencil: eqx.AbstractVar[Stencil]

    def blocks(self, params: PyTree) -> Float[Array, "count size"]:
        """The parameters, laid out as the stencil counts them."""
        return jnp.concatenate([leaf.reshape(self.stencil.count, -1) for leaf in jax.tree.leaves(params)], 1)

    def first(self, model: Any, x: Points, weights: Jet) -> Int[Array, " points"]:
        """Each row's first block."""
        return jnp.zeros(len(x), jnp.int32)

    @abc.abstractmethod
    def gradients(self, model: Any, first: Int[Array, ""], x: Points, weights: Jet) -> Gradients:
        """The gradients of the rows whose first block is `first`. Those of other rows need only be finite."""


class Pointwise(AbstractJacobian):
    """Any model, by reverse mode at one point at a time."""

    stencil: Stencil = eqx.field(static=True)

    def gradients(self, model: Any, first: Int[Array, ""], x: Points, weights: Jet) -> Gradients:
        return columns(pointwise(*partition(model), x, weights))[None]


def on_cube(model: Any, x: Points, weights: Jet) -> tuple[Array, Jet]:
    """The points on the model's cube, and the weights that make the same rows from its jet there."""
    z, slopes = model.to_unit(x, ZERO)
    scaled = {name: values * model.outputs.radius[:, None] for name, values in weights.items()}
    return barrier(z), stretch(scaled, slopes[:, None])


def columns(gradients: PyTree) -> Float[Array, "size points"]:
    """Gradients in the shape of the parameters, with the points on a last axis, as one matrix."""
    return jnp.concatenate([barrier(leaf).reshape(-1, leaf.shape[-1]) for leaf in jax.tree.leaves(gradients)])


def pointwise(params: PyTree, rest: PyTree, x: Points, weights: Jet) -> PyTree:
    def row(params: PyTree, x: Array, weights: Jet) -> Array:
        field = as_field(eqx.combine(params, rest), len(x))
        jet = field.evaluate(field.plan(x[None], tuple(weights)))
        return total(jnp.sum(weights[name] * values[:, 0]) for name, values in jet.items())

    return jax.vmap(jax.grad(row), (None, 0, 1), -1)(params, x, weights)
