"""Fast diagonalisation: the inverse of a sum of Kronecker products, and a preconditioner for the rest."""

import math

import numpy as np
from scipy import linalg

from ._grid import Grid, Term
from ._linear import Singular, Solver, eigenbasis, multiply, regular, solve_banded, windows
from ._modes import along


def kronecker_inverse(grid: Grid, free: list[np.ndarray]) -> Solver:
    """An approximate inverse, output by output. It is exact for the likes of Poisson, Helmholtz and heat."""
    solvers = [
        _inverse(
            [term for term in grid.terms if term.test == term.trial == output], [f[:, output] for f in free]
        )
        for output in range(grid.shape[0])
    ]
    return lambda field: np.stack([solve(part) for solve, part in zip(solvers, field, strict=True)])


def _inverse(terms: list[Term], free: list[np.ndarray]) -> Solver:
    """All axes but one are diagonalised. That one, which is time if there is any, is solved as it is."""
    if not terms or not all(mask.any() for mask in free):
        raise Singular
    odd = [any(sum(term.orders[axis]) % 2 for term in terms) for axis in range(len(free))]
    last = max(range(len(free)), key=lambda axis: (len(free[axis]) > 2048, odd[axis], len(free[axis]), axis))
    bands = [np.stack([term.bands[axis] for term in terms]) for axis in range(len(free))]
    scales = np.array([[term.profiles[0] for term in terms]])
    traces = [part[:, :, part.shape[2] // 2].sum(1) for part in bands]
    bases, weights = {}, scales
    for axis in (axis for axis in range(len(free)) if axis != last):
        mix = np.tensordot(math.prod([scales[0], *traces[:axis], *traces[axis + 1 :]]), bands[axis], 1)
        bases[axis] = vectors = eigenbasis(mix / (np.abs(mix).max() or 1), _mass(terms, axis), free[axis])
        weights = linalg.khatri_rao(weights, np.einsum("jv,jrv->vr", vectors, multiply(bands[axis], vectors)))
    mask, width = free[last], bands[last].shape[2]
    own = (bands[last] * windows(mask, width))[:, mask].reshape(len(terms), -1)
    solve = solve_banded((weights @ own).reshape(-1, 1, width, 1))
    row_sums = (np.abs(weights).max(0) @ np.abs(own)).reshape(-1, width).sum(1)
    regular(solve, np.tile(row_sums, len(weights)))

    def apply(field: np.ndarray) -> np.ndarray:
        for axis, vectors in bases.items():
            field = along(vectors.T, field, axis)
        moved = np.moveaxis(field, last, -1)
        solved = np.zeros(moved.shape)
        solved[..., mask] = solve(moved[..., mask])
        field = np.moveaxis(solved, -1, last)
        for axis, vectors in bases.items():
            field = along(vectors, field, axis)
        return field

    return apply


def _mass(terms: list[Term], axis: int) -> np.ndarray:
    """A mass matrix that is weighted as the terms without derivatives along this axis are."""
    rule = max((term.rules[axis] for term in terms), key=lambda rule: len(rule.x))
    profiles = [
        np.abs(t.profiles[1][axis]) for t in terms if t.orders[axis] == (0, 0) and t.rules[axis] is rule
    ]
    density = sum((profile / (profile.max() or 1) for profile in profiles), np.full(len(rule.x), 1e-9))
    return rule.bands(0, 0, density[:, None])[0]
