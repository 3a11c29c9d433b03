"""Turning an ordinary function on a tensor grid into a short sum of products, from few of its values.

A small grid is tabulated. On a large one, lines along each axis give a basis for that axis, and the values
where those bases are best determined give the function's coordinates in them (a Tucker cross approximation).
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg

from ._modes import along

Function = Callable[[list[np.ndarray]], np.ndarray]
"""From an index for each axis, which broadcast together, to the values there."""

_MOST_VALUES = 2**22
_MOST_MODES = 4096
_FIRST_LINES, _MOST_LINES = 32, 4096


def compress(
    function: Function, weights: list[np.ndarray], tolerance: float, name: str, floor: float = 0
) -> list[np.ndarray]:
    """Factors of shape (points, modes) whose products add up to the function.

    Args:
        function: The function.
        weights: Each axis' quadrature weights. An axis along which nothing varies has a single one.
        tolerance: The error allowed, relative to the function's root mean square.
        name: The term that it belongs to.
        floor: An error that is allowed in any case.
    """
    roots = [np.sqrt(w / w.sum()) for w in weights]
    if math.prod(map(len, roots)) <= _MOST_VALUES:
        bases, chosen = [None] * len(roots), [np.arange(len(root)) for root in roots]
    else:
        bases = _bases(function, roots, tolerance / 10, floor)
        chosen = [linalg.qr(basis.T, mode="r", pivoting=True)[-1][: basis.shape[1]] for basis in bases]
    if not (size := math.prod(map(len, chosen))):
        return [np.zeros((len(root), 0)) for root in roots]
    if size > 4 * _MOST_VALUES:
        raise ValueError(_too_rich(name, tolerance))
    core = np.broadcast_to(function(list(np.ix_(*chosen))), list(map(len, chosen)))
    for axis, (basis, index, root) in enumerate(zip(bases, chosen, roots, strict=True)):
        core = core * np.expand_dims(root[index], [a for a in range(len(roots)) if a != axis])
        core = core if basis is None else along(np.linalg.inv(basis[index]), core, axis)
    constants = [root if basis is None else root @ basis for basis, root in zip(bases, roots, strict=True)]
    factors = _modes(core, constants, max(tolerance * float(np.linalg.norm(core)), floor))
    if factors[0].shape[1] > _MOST_MODES:
        raise ValueError(_too_rich(name, tolerance))
    return [(f if b is None else b @ f) / r[:, None] for f, b, r in zip(factors, bases, roots, strict=True)]


def _too_rich(name: str, tolerance: float) -> str:
    return (
        f"A function in the term {name!r} is no short sum of products of one coordinate, to within "
        f"{tolerance:.0e}. Raise the `tolerance`, split the term into simpler ones, or use `core=Full()`."
    )


def _bases(function: Function, roots: list[np.ndarray], tolerance: float, floor: float) -> list[np.ndarray]:
    """For each axis, an orthonormal basis that spans the weighted function along it.

    Lines pass through walkers. Each walker then moves to where its line varies, which leads it to any peak
    whose tail it has touched. Half of them start afresh in each round, until new lines add nothing.
    """
    random, count = np.random.default_rng(0), _FIRST_LINES
    bases, strengths = [np.zeros((len(root), 0)) for root in roots], [np.zeros(0)] * len(roots)
    walkers, quiet, flat = np.zeros((len(roots), 0), int), 0, not floor
    while quiet < 2:
        kept, grown = walkers[:, -(count // 2) :], False
        walkers = np.c_[kept, [random.integers(len(root), size=count - kept.shape[1]) for root in roots]]
        for axis, root in enumerate(roots):
            index = [
                np.arange(len(root))[:, None] if a == axis else row[None] for a, row in enumerate(walkers)
            ]
            lines = np.broadcast_to(function(index), (len(root), count))
            chances = np.cumsum(np.sqrt(np.abs(lines - np.median(lines[::7], axis=0))) + 1e-300, axis=0)
            walkers[axis] = (chances < chances[-1] * random.random(count)).sum(0)
            flat = flat and not np.ptp(lines, axis=0).any()
            lines, basis = lines * root[:, None], bases[axis]
            least = max(tolerance * max(np.linalg.norm(lines, axis=0).max(), *strengths[axis][:1], 0), floor)
            if np.linalg.norm(lines - basis @ (basis.T @ lines), axis=0).max() > 2 * least:
                left, values, _ = np.linalg.svd(np.c_[basis * strengths[axis], lines], full_matrices=False)
                bases[axis], strengths[axis] = left[:, values > least], values[values > least]
                grown = grown or bases[axis].shape[1] > basis.shape[1]
        # A function that looks constant may hide a small feature, unless it is the remainder of a fit.
        flat = flat and count < _MOST_LINES
        quiet = 0 if grown or flat else quiet + 1
        # Each direction must be met by several lines before it is safe to say that there are no more.
        count = min(max(count * (4 if flat else 1), 6 * max(basis.shape[1] for basis in bases)), _MOST_LINES)
    return bases


def _modes(core: np.ndarray, constants: list[np.ndarray], error: float) -> list[np.ndarray]:
    """Orthogonal products that add up to a tensor, less the smallest, as far as the error allows."""
    order = np.argsort(core.shape, stable=True)
    products = [*_products(core.transpose(order), [constants[axis] for axis in order], error / 10)]
    if not products:
        return [np.zeros((size, 0)) for size in core.shape]
    factors = [np.stack(vectors, axis=1) for vectors in zip(*products, strict=True)]
    squares = np.sum(factors[-1] ** 2, axis=0)
    kept = np.argsort(squares)[np.cumsum(np.sort(squares)) > error**2][::-1]
    return [factors[place][:, kept] for place in np.argsort(order)]


def _products(core: np.ndarray, constants: list[np.ndarray], least: float) -> Iterator[list[np.ndarray]]:
    if core.ndim == 1:
        yield [core]
        return
    left, values, _ = np.linalg.svd(matrix := core.reshape(len(core), -1), full_matrices=False)
    left = left[:, values > least]
    overlap = constants[0] @ left
    if core.ndim > 2 and len(overlap) > 1 and overlap @ overlap > 1 - 1e-12:
        # With the constant as one vector, a sum of d functions of one input takes d products, and not 2ᵈ.
        left = left @ np.linalg.qr(np.c_[overlap, np.eye(len(overlap))])[0]
    for vector, rest in zip(left.T, left.T @ matrix, strict=True):
        yield from ([vector, *tail] for tail in _products(rest.reshape(core.shape[1:]), constants[1:], least))
