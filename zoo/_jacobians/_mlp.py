"""An MLP's Jacobian, by one backward pass that keeps the points apart."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from ..._common.jets import Jet, closure, total
from ..._common.numerics import einsum
from ..._common.stencil import Stencil
from .._barrier import barrier
from .._mlp import MLP, activate
from ._layout import AbstractJacobian, Gradients, Points, columns, on_cube


class OfMLP(AbstractJacobian):
    stencil: Stencil = eqx.field(static=True)

    def gradients(self, model: MLP, first: Int[Array, ""], x: Points, weights: Jet) -> Gradients:
        z, weights = on_cube(model, x, weights)
        partials = closure(weights)
        start = model.unit_plan(z, partials)
        inputs, pulls = [{name: jnp.broadcast_to(v, start[()].shape) for name, v in start.items()}], []
        for layer in model.layers[:-1]:
            jet, pull = jax.vjp(lambda jet: activate(model.activation, jet, partials), layer(inputs[-1]))
            inputs, pulls = [*inputs, jax.tree.map(barrier, jet)], [*pulls, pull]
        parts = []
        for layer, jet in zip(model.layers[::-1], inputs[::-1], strict=True):
            weights = {
                name: barrier(weights.get(name, jnp.zeros((len(layer.biases), len(x))))) for name in partials
            }
            parts = [total(weights[n][:, None] * jet[n][None] for n in jet), weights[()], *parts]
            if pulls:
                (weights,) = pulls.pop()({n: einsum("oi,on->in", layer.weights, weights[n]) for n in jet})
        return columns(parts)[None]
