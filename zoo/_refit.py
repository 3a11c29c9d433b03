"""Moving splines to new knots. It runs on the host in float64, whatever the model's dtype."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ._edges import look_up
from ._knots import Knots
from ._parts import replace

_MARGIN = 0.05
"""The share of its activations' span that a new hidden grid adds at each end."""
_NARROWEST = 0.5
"""The least span of a hidden grid, so that a neuron that is constant now has room to move later."""
_BEYOND = 1e-3
"""The weight of the fit beyond the new range. It keeps the end coefficients tame."""


def follow(knots: Knots, cells: int, least: np.ndarray, greatest: np.ndarray) -> Knots:
    """Knots with `cells` cells that cover the given activations, as far as keeping the splines allows."""
    low, high = np.asarray(knots.low, float), np.asarray(knots.high, float)
    old_width = (high - low) / knots.cells
    middle = (least.reshape(low.shape) + greatest.reshape(low.shape)) / 2
    span = np.maximum((1 + 2 * _MARGIN) * (greatest - least).reshape(low.shape), _NARROWEST)
    width = span / cells
    shift = (middle - span / 2 - low) / width
    if cells >= knots.cells:
        # Split each old cell as finely as covers the span with a cell to spare, and keep the old knots.
        splits = np.floor((cells - 1) * old_width / span)
        width = old_width / np.maximum(splits, 1)
        shift = np.round((middle - width * cells / 2 - low) / width)
        # If even the old width cannot cover it, keep all the old cells, and add the rest where needed.
        shift = np.where(splits < 1, np.clip(shift, knots.cells - cells, 0), shift)
    ends = [jnp.asarray((low + width * (shift + n)).astype(knots.low.dtype)) for n in (0, cells)]
    return replace(knots, low=ends[0], high=ends[1], cells=cells)


def refit(coefficients: Array, old: Knots, new: Knots) -> Array:
    """The splines on the new knots that are nearest to the old ones, which is exact where the knots nest.

    The least-squares fit covers `degree` more cells at each end, whose extra coefficients are then dropped.
    """
    degree, cells = new.degree, new.cells + 2 * new.degree
    per_cell = (degree + 1) * -(-old.cells // new.cells)
    places = (np.arange(cells * per_cell) + 0.5) / per_cell - degree
    weights = np.where((places > 0) & (places < new.cells), 1, _BEYOND)
    with jax.enable_x64():
        widened = Knots(jnp.array([-1.0 * degree]), jnp.array([1.0 * cells - degree]), cells, degree, False)
        design = np.asarray(_design(widened, jnp.asarray(places)))
        coefficients64, old64 = jax.tree.map(lambda leaf: np.asarray(leaf, float), (coefficients, old))
        values = np.asarray(_sample(coefficients64, old64, jnp.asarray(new.places(places))))
    solve = np.linalg.pinv(design.T * weights[:, None], rtol=1e-15) * weights
    return jnp.asarray((values @ solve[degree:-degree].T).astype(coefficients.dtype))


def interpolate(values: Array, old: Knots, new: Knots) -> Array:
    """Carry a number per coefficient to new knots as a weighted mean of neighbours, which keeps its sign."""
    first, second = np.split(old.places(np.arange(2) - (old.degree - 1) / 2), 2, axis=-1)
    centres = new.places(np.arange(new.size) - (new.degree - 1) / 2)
    position = np.clip((centres - first) / (second - first), 0, old.size - 1)[..., None, :, :]
    below = np.minimum(position.astype(int), old.size - 2)
    left, right = (np.take_along_axis(np.asarray(values), below + step, axis=-1) for step in (0, 1))
    share = position - below
    return jnp.asarray(((1 - share) * left + share * right).astype(values.dtype))


@eqx.filter_jit
def _design(knots: Knots, x: Float[Array, " places"]) -> Float[Array, "size places"]:
    return knots.dense(x[None], 0, knots.size)[0][0]


@eqx.filter_jit
def _sample(coefficients: Array, knots: Knots, x: Array) -> Array:
    """Each edge's spline at its input's row of `x`. A stack of networks is taken one at a time."""
    if x.ndim == 3:
        return jax.lax.map(lambda network: _sample(*network), (coefficients, knots, x))
    no_base = jnp.zeros(coefficients.shape[:2])
    return look_up(knots.pieces(coefficients)[None], jnp.int32(0), no_base, knots, x, 0)[0]
