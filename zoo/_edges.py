"""Two ways to evaluate a KAN's edge functions, φ = w_b silu + w_s spline, with their derivatives."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from .._common.jets import derivatives
from .._common.numerics import take
from ._barrier import barrier
from ._basis import horner
from ._global_edges import Series
from ._knots import Knots


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def features(knots: Knots | Series, x: Float[Array, "inputs points"], order: int) -> list[Array]:
    """The B-splines and then silu, of which an edge is a weighted sum: (inputs, size + 1, points) each."""
    last = (np.arange(knots.size + 1) == knots.size)[None, :, None]
    splines, bases = knots.dense(x, order, knots.size + 1), derivatives(jax.nn.silu, x, order)
    return [barrier(jnp.where(last, base[:, None], s)) for base, s in zip(bases, splines, strict=True)]


@features.defjvp
def _features_jvp(order: int, primals: tuple, tangents: tuple) -> tuple[list[Array], list[Array]]:
    """Differentiate by evaluating one more derivative. Knots get no gradient."""
    values = features(*primals, order + 1)
    return values[:-1], [value * tangents[1][:, None] for value in values[1:]]


def look_up(
    pieces: Float[Array, "networks outputs inputs cells powers"],
    which: Int[Array, ""],
    base_weights: Float[Array, "outputs inputs"],
    knots: Knots,
    x: Float[Array, "inputs points"],
    order: int,
) -> list[Array]:
    """Each edge of network `which`, from its polynomial on each point's cell: (outputs, inputs, points) each.

    The gradient is a scatter, which is fastest with one flat index and rows that fill a vector register.
    """
    _, outputs, inputs, cells, powers = pieces.shape
    table = jnp.pad(pieces.reshape(-1, powers), ((0, 0), (0, -powers % 4)))
    edge = which * outputs * inputs + np.arange(outputs * inputs, dtype=np.int32).reshape(outputs, inputs, 1)
    cell, t, slope = knots.locate(x)
    rows = barrier(take(table, edge * cells + (cell + knots.reach)[None]).swapaxes(-1, -2), forward=False)
    splines = horner(jnp.unstack(rows, axis=-2)[:powers], barrier(t)[None], slope[None], order)
    weights = barrier(jnp.broadcast_to(base_weights[..., None], splines[0].shape), forward=False)
    bases = derivatives(jax.nn.silu, x, order)
    return [barrier(s + weights * base[None], forward=False) for base, s in zip(bases, splines, strict=True)]
