"""How much each of a KAN's edges and inputs matters."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.checks import Table, as_table, checked
from .._common.numerics import locate, scattered
from ._kan import KAN
from ._layer import Layer

_MOST_POINTS = 4096


@checked
def edge_importance(model: KAN, xs: Table = None) -> list[Float[np.ndarray, "_ _"]]:
    """For each layer, each edge's share in the outputs' variation, of shape (outputs, inputs).

    A neuron hands its share down to its edges in proportion to their standard deviations, so each layer's add
    up to one. Those are taken at up to 4,096 of the points `xs`, or by default over the bounds.
    """
    pairs = zip(model.layers, neuron_values(model, xs), strict=True)
    spreads = [edge_values(layer, values).std(-1) for layer, values in pairs]
    shares, above = [], np.full(model.out_size, 1 / model.out_size)
    for spread in reversed(spreads):
        sums = spread.sum(1, keepdims=True)
        shares.insert(0, above[:, None] * spread / np.where(sums > 0, sums, 1))
        above = shares[0].sum(0)
    return shares


@checked
def input_importance(model: KAN, xs: Table = None) -> Float[np.ndarray, " inputs"]:
    """The sum of `edge_importance` over each input's edges."""
    return edge_importance(model, xs)[0].sum(0)


def neuron_values(model: KAN, xs: Table) -> list[Float[np.ndarray, "_ points"]]:
    """What each layer is fed."""
    if xs is None:
        xs = model.inputs.from_unit(2 * scattered(_MOST_POINTS, model.in_size) - 1)
    xs = as_table(xs, "xs", model.in_size)
    x = xs[:: -(-len(xs) // _MOST_POINTS)] - locate(model.inputs.origin)
    values = [np.asarray(model.to_unit(jnp.asarray(x), model.inputs.origin)[0])]
    for layer in model.layers[:-1]:
        values.append(edge_values(layer, values[-1]).sum(1))
    return values


def edge_values(
    layer: Layer, x: Float[np.ndarray, "inputs points"]
) -> Float[np.ndarray, "outputs inputs points"]:
    return np.asarray(_edge_values(layer, jnp.asarray(x, layer.coefficients.dtype)))


@eqx.filter_jit
def _edge_values(layer: Layer, x: Array) -> Array:
    return layer.edges(x)
