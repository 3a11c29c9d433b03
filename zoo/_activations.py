"""Where a KAN's hidden activations lie, against their grids."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.checks import Table, as_table, checked
from .._common.numerics import Origin, scattered
from ._kan import AbstractKAN
from ._knots import Knots
from ._model import AbstractModel
from ._predict import map_chunks


@checked
def share_outside(model: AbstractKAN, xs: Table) -> Float[np.ndarray, " hidden_layers"]:
    """For each hidden layer, the share of its activations at the points `xs` that lie outside their grid.

    In an FBKAN each subdomain counts by its window.
    """
    xs = as_table(xs, "xs", model.in_size)
    chunks = map_chunks(_outside, model, xs)
    sums = [np.asarray(shares)[:, : rows.stop - rows.start].sum(1) for rows, shares in chunks]
    return np.sum(sums, axis=0) / len(xs)


def activation_ranges(model: AbstractKAN, xs: np.ndarray | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """The least and greatest value of each hidden neuron of each network, over the bounds and `xs`."""
    networks = len(model.stack[0].base_weights)
    tables = [probes(model, min(4096 * networks, 2**18)), *([] if xs is None else [xs])]
    ranges = [(np.array(math.inf), np.array(-math.inf))] * (len(model.layers) - 1)
    for table in tables:
        for _, chunk in map_chunks(_ranges, model, table):
            ranges = [
                (np.minimum(a, c), np.maximum(b, d)) for (a, b), (c, d) in zip(ranges, chunk, strict=True)
            ]
    return ranges


def probes(model: AbstractModel, count: int) -> Float[np.ndarray, "count inputs"]:
    """Points spread evenly through a model's bounds, with some on its faces and corners."""
    count = min(count, max(4096, 2**22 // model.in_size))
    return model.inputs.from_unit(np.clip(1.1 * (2 * scattered(count, model.in_size) - 1), -1, 1))


@eqx.filter_jit
def _ranges(model: AbstractKAN, x: Array, x0: Origin) -> list[tuple[Array, Array]]:
    networks, _, layers = model.activations(model.to_unit(x, x0)[0])
    count = len(model.stack[0].base_weights)
    owners, tables = networks.ravel(), [values.reshape(len(values), -1).T for values in layers]
    return [(jax.ops.segment_min(t, owners, count), jax.ops.segment_max(t, owners, count)) for t in tables]


@eqx.filter_jit
def _outside(model: AbstractKAN, x: Array, x0: Origin) -> Float[Array, "hidden_layers points"]:
    networks, windows, layers = model.activations(model.to_unit(x, x0)[0])
    shares = []
    for values, layer in zip(layers, model.stack[1:], strict=True):
        if not isinstance(layer.knots, Knots):
            raise TypeError("Only B-splines have a grid that activations can leave.")
        outside = (values < layer.knots.low.T[:, networks]) | (values > layer.knots.high.T[:, networks])
        shares.append((outside.mean(0) * windows).sum(0))
    return jnp.array(shares).reshape(len(layers), len(x))
