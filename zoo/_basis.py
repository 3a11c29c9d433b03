"""The evaluator of piecewise polynomials that all bases of one variable share."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int


def horner(powers: Sequence[Array | np.ndarray], t: Array, slope: Array, order: int) -> list[Array]:
    """The polynomial Σ powers[p] tᵖ and its derivatives in x up to `order`, where `slope` is dt/dx."""
    values = []
    for r in range(order + 1):
        terms = [math.perm(p, r) * powers[p] for p in range(r, len(powers))] or [0 * powers[0]]
        value = terms[-1] + jnp.zeros_like(t)
        for term in terms[-2::-1]:
            value = value * t + term
        values.append(value * slope**r)
    return values


def spread(
    active: Sequence[Float[Array, "axes points"]], first: Int[Array, "axes points"], size: int
) -> Float[Array, "axes size points"]:
    """Place each point's active basis functions, the first of which is number `first`, among zeros."""
    slot = jnp.arange(size, dtype=first.dtype)[None, :, None] - first[:, None]
    dense = jnp.zeros(slot.shape, active[0].dtype)
    for index, values in enumerate(active):
        dense = jnp.where(slot == index, values[:, None], dense)
    return dense
