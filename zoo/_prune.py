"""Removing a KAN's idle neurons."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from .._common.checks import Number, Table, checked
from ._edges import features
from ._importance import edge_importance, edge_values, neuron_values
from ._kan import KAN
from ._layer import Layer
from ._parts import replace

_RIDGE = 1e-6


@checked
def prune(model: KAN, xs: Table = None, *, threshold: Number = 0.02) -> KAN:
    """Return a KAN without the hidden neurons that matter least. The remaining edges take over what they can.

    Args:
        model: A KAN, best trained with a `Sparsity` term.
        xs: The points at which it should stay the same. By default, points all over its bounds.
        threshold: The least sum of `edge_importance` that keeps a neuron. Each layer keeps one at least.
    """
    if not 0 <= threshold < 1:
        raise ValueError(f"`threshold` is a share from 0 up to 1, but is {threshold}.")
    shares = [share.sum(0) for share in edge_importance(model, xs)[1:]]
    hidden = [np.flatnonzero(share >= min(threshold, share.max())) for share in shares]
    kept = [np.arange(model.in_size), *hidden, np.arange(model.out_size)]
    parts = zip(model.layers, neuron_values(model, xs), kept, kept[1:], strict=False)
    return replace(model, layers=tuple(_narrowed(*part) for part in parts))


def _narrowed(
    layer: Layer, x: Float[np.ndarray, "inputs points"], inputs: np.ndarray, outputs: np.ndarray
) -> Layer:
    lost = np.delete(edge_values(layer, x)[outputs], inputs, axis=1).sum(1)
    knots, index = jax.tree.map(lambda leaf: leaf[inputs], layer.knots), np.ix_(outputs, inputs)
    coefficients, weights = (
        np.asarray(part, float)[index] for part in (layer.coefficients, layer.spline_weights)
    )
    if lost.any():
        # Even an idle neuron adds a constant, which the other edges' splines must now supply.
        splines = np.asarray(features(knots, jnp.asarray(x[inputs]), 0)[0], float)[:, :-1]
        for own, scales, values in zip(coefficients, weights, lost, strict=True):
            rows = (splines * scales[:, None, None]).reshape(own.size, -1)
            gram, level = (
                rows @ rows.T,
                np.repeat(scales, own.shape[1]) * values.mean() / (scales @ scales or 1),
            )
            ridge = _RIDGE * (gram.max() or 1) * np.eye(len(gram))
            own += (level + np.linalg.solve(gram + ridge, rows @ (values - level @ rows))).reshape(own.shape)
    return replace(
        layer,
        knots=knots,
        coefficients=jnp.asarray(coefficients.astype(layer.coefficients.dtype)),
        spline_weights=layer.spline_weights[index],
        base_weights=layer.base_weights[index],
    )
