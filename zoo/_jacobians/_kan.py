"""The Jacobian of a KAN, and of an FBKAN subdomain by subdomain."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ..._common.jets import Jet, closure, compose, identity, order_of, total
from ..._common.numerics import einsum
from ..._common.stencil import Lattice, Stencil
from .._barrier import barrier, sum_over
from .._edges import features
from .._fbkan import FBKAN
from .._kan import KAN
from .._layer import Layer, member
from ._layout import AbstractJacobian, Gradients, Points, columns, on_cube
from ._nested import AbstractOfBlend


class OfKAN(AbstractJacobian):
    stencil: Stencil = eqx.field(static=True)

    def gradients(self, model: KAN, first: Int[Array, ""], x: Points, weights: Jet) -> Gradients:
        return _network_gradients(model.layers, *on_cube(model, x, weights))[None]


class OfFBKAN(AbstractOfBlend):
    stencil: Stencil = eqx.field(static=True)
    lattice: Lattice = eqx.field(static=True)

    def local_gradients(
        self, model: FBKAN, which: Array, z: Array, weights: Jet
    ) -> Float[Array, "size points"]:
        return _network_gradients(member(model.layers, which), z, weights)


def _network_gradients(layers: tuple[Layer, ...], z: Array, weights: Jet) -> Float[Array, "size points"]:
    """An edge is linear in its weights, so its gradient is its features times the cotangent of its value."""
    partials = closure(weights)
    order = order_of(partials)

    def network(taps: list[list[Array]]) -> tuple[Jet, list[list[Array]]]:
        jet, seen = identity(z, partials), []
        for layer, tap in zip(layers, taps, strict=True):
            seen.append(features(layer.knots, jet[()], order))
            edges = [
                barrier(einsum("oij,ijn->oin", layer.matrix, f) + t)
                for f, t in zip(seen[-1], tap, strict=True)
            ]
            edges = compose(edges, {name: values[None] for name, values in jet.items()}, partials)
            jet = {name: sum_over(values, 1) for name, values in edges.items()}
        return {name: jet.get(name, 0 * jet[()]) for name in weights}, seen

    taps = [[jnp.zeros((*layer.base_weights.shape, z.shape[1]), z.dtype)] * (order + 1) for layer in layers]
    _, pull, seen = jax.vjp(network, taps, has_aux=True)
    parts = []
    for layer, cotangents, values in zip(layers, pull(weights)[0], seen, strict=True):
        pairs = list(zip(cotangents, values, strict=True))
        parts += [
            total(c[:, :, None] * f[None, :, :-1] for c, f in pairs) * layer.spline_weights[..., None, None],
            total(c * einsum("oij,ijn->oin", layer.coefficients, f[:, :-1]) for c, f in pairs),
            total(c * f[None, :, -1] for c, f in pairs),
        ]
    return columns(parts)
