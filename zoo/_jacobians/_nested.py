"""The Jacobians of models that hold others, from those of the models inside."""

import abc
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..._common.jets import Jet, closure, multiply, stretch
from ..._common.numerics import ZERO
from ..._common.stencil import Lattice, Stencil
from .._barrier import barrier
from .._blend import AbstractBlend
from .._finite_basis import FiniteBasis
from .._layer import member
from .._wrappers import AbstractWrapper
from ._layout import AbstractJacobian, Gradients, Points, on_cube


class AbstractOfBlend(AbstractJacobian):
    """A block for each subdomain."""

    lattice: eqx.AbstractVar[Lattice]

    @abc.abstractmethod
    def local_gradients(
        self, model: Any, which: Array, z: Array, weights: Jet
    ) -> Float[Array, "size points"]:
        """Those of one local network, on its own cube."""

    def blocks(self, params: Any) -> Float[Array, "count size"]:
        return super().blocks(params)[self.lattice.cells]

    def first(self, model: AbstractBlend, x: Points, weights: Jet) -> Int[Array, " points"]:
        return jnp.asarray(self.lattice.blocks)[model.windows.cover(model.to_unit(x, ZERO)[0], ((),))[0][0]]

    def gradients(self, model: AbstractBlend, first: Int[Array, ""], x: Points, weights: Jet) -> Gradients:
        z, weights = on_cube(model, x, weights)
        partials = closure(weights)

        def local(which: Array, window: Jet) -> Array:
            subdomain, window = member(model.subdomains, which), {n: w[None] for n, w in window.items()}

            def blend(jet: Jet) -> Jet:
                return multiply(window, stretch(jet, 1 / subdomain.radius), tuple(weights))

            like = dict.fromkeys(partials, next(iter(weights.values())))
            (pulled,) = jax.linear_transpose(blend, like)(weights)
            return self.local_gradients(model, which, barrier(subdomain.localise(z)), pulled)

        subdomains = jnp.asarray(self.lattice.cells)[first + np.array(self.stencil.offsets, np.int32)]
        return jax.vmap(local)(subdomains, model.windows.cover(z, partials)[1])


class OfFiniteBasis(AbstractOfBlend):
    stencil: Stencil = eqx.field(static=True)
    lattice: Lattice = eqx.field(static=True)
    local: AbstractJacobian
    """A layout of one block."""

    def local_gradients(
        self, model: FiniteBasis, which: Array, z: Array, weights: Jet
    ) -> Float[Array, "size points"]:
        return self.local.gradients(member(model.networks, which), jnp.int32(0), z.T, weights)[0]


class OfWrapper(AbstractJacobian):
    """The inner model's, for the rows that the chain rule makes of the wrapper's."""

    stencil: Stencil = eqx.field(static=True)
    inner: AbstractJacobian

    def blocks(self, params: AbstractWrapper) -> Float[Array, "count size"]:
        return self.inner.blocks(params.inner)

    def first(self, model: AbstractWrapper, x: Points, weights: Jet) -> Int[Array, " points"]:
        return self.inner.first(model.inner, *_inner_rows(model, x, weights))

    def gradients(self, model: AbstractWrapper, first: Int[Array, ""], x: Points, weights: Jet) -> Gradients:
        return self.inner.gradients(model.inner, first, *_inner_rows(model, x, weights))


def _inner_rows(model: AbstractWrapper, x: Points, weights: Jet) -> tuple[Array, Jet]:
    """If the transform is linear in the inner model, the compiler drops that model's evaluation."""
    z, weights = on_cube(model, x, weights)
    plan = model.unit_plan(z, closure(weights))[1]
    _, pull = jax.vjp(lambda jet: model.outer_jet(z, jet, tuple(weights)), model.inner.evaluate(plan))
    return jax.vmap(model.embed)(z.T), pull(weights)[0]
