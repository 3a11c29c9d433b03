"""Polynomials on a triangle or a tetrahedron, held by their values on an even lattice."""

import math
from functools import cache, reduce
from itertools import combinations_with_replacement

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from .._common.jets import Jet, Partials, compose, multiply, order_of
from ._basis import horner


@cache
def lattice(corners: int, degree: int) -> Int[np.ndarray, "spots degree"]:
    """Each spot of the lattice, as the `degree` corners whose mean it is."""
    return np.array(list(combinations_with_replacement(range(corners), degree)))


def shape_functions(
    degree: int,
    barycentric: Float[Array, "corners points"],
    slopes: Float[Array, "corners axes #points"],
    partials: Partials,
) -> Jet:
    """The polynomials that are 1 on one spot and 0 on the others, each partial of shape (spots, points)."""

    def factor(corner: int) -> Jet:
        counts = (lattice(len(barycentric), degree) == corner).sum(1)
        powers = list(_falling(degree)[counts].T[..., None].astype(barycentric.dtype))
        outer = horner(powers, barycentric[corner][None], jnp.ones((), slopes.dtype), order_of(partials))
        return compose(outer, {n: slopes[corner, n[0]][None] for n in partials if len(n) == 1}, partials)

    return reduce(lambda left, right: multiply(left, right, partials), map(factor, range(len(barycentric))))


@cache
def _falling(degree: int) -> Float[np.ndarray, "counts powers"]:
    """The powers of λ in the binomial coefficient (degree λ choose count)."""
    table = np.zeros((degree + 1, degree + 1))
    for count in range(degree + 1):
        roots = np.arange(count) / degree
        table[count, : count + 1] = np.polynomial.polynomial.polyfromroots(roots) * degree**count
    return table / [[math.factorial(count)] for count in range(degree + 1)]
