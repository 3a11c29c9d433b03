"""Banded and sparse linear algebra, from LAPACK and SuperLU."""

import math
from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import as_strided
from scipy import linalg, sparse

Bands = Float[np.ndarray, "_ _ _"]
"""For each of several matrices, each row's entries, centred on the diagonal."""
Solver = Callable[[np.ndarray], np.ndarray]

MOST_BYTES = 4 * 2**30
MOST_GROWTH = 1e13
"""A matrix whose inverse amplifies round-off by more than this is singular."""


class Singular(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "The problem is singular: its solution is not unique, does not exist, or is too ill-conditioned "
            "for float64. Check that the "
            "conditions hold every part in place, and that no coefficient vanishes or causes a resonance."
        )


def require_bytes(needed: float, what: str, remedy: str) -> None:
    if needed > MOST_BYTES:
        raise ValueError(f"{what} would take {needed / 2**30:,.3g} GiB, over {MOST_BYTES >> 30}. {remedy}")


def balance(
    tests: np.ndarray, trials: np.ndarray, sizes: np.ndarray, outputs: int
) -> tuple[np.ndarray, np.ndarray]:
    """Factors for each equation and each output that bring a system's blocks near 1, whatever their units.

    They are the least-squares solution in the logarithms, as Curtis and Reid scale a matrix.
    """
    blocks = np.zeros((outputs, outputs))
    np.add.at(blocks, (tests, trials), sizes)
    rows, columns = np.nonzero(blocks)
    logs = np.linalg.lstsq(
        np.c_[np.eye(outputs)[rows], np.eye(outputs)[columns]], -np.log2(blocks[rows, columns])
    )[0]
    return 2.0 ** logs[:outputs].round(), 2.0 ** logs[outputs:].round()


def windows(rows: np.ndarray, width: int) -> np.ndarray:
    """Each row's neighbours, on a new last axis, with zeros beyond the ends."""
    padded = np.zeros((len(rows) + width - 1, *rows.shape[1:]), rows.dtype)
    padded[width // 2 :][: len(rows)] = rows
    return np.ndarray((*rows.shape, width), rows.dtype, padded, strides=(*padded.strides, padded.strides[0]))


def multiply(bands: Bands, columns: Float[np.ndarray, "rows modes"]) -> Float[np.ndarray, "rows _ modes"]:
    """Each matrix times the columns."""
    return bands.swapaxes(0, 1) @ windows(columns, bands.shape[2]).swapaxes(1, 2)


def as_sparse(bands: np.ndarray) -> sparse.csr_array:
    """The matrix of a tensor grid, from its entries of shape (rows, width, rows, width, ...)."""
    sizes, widths, index = bands.shape[::2], bands.shape[1::2], np.nonzero(bands)
    columns = [row + place - w // 2 for row, place, w in zip(index[::2], index[1::2], widths, strict=True)]
    places = np.ravel_multi_index(index[::2], sizes), np.ravel_multi_index(columns, sizes)
    return sparse.csr_array((bands[index], places), (math.prod(sizes),) * 2)


def as_dense(band: Float[np.ndarray, "rows width"]) -> Float[np.ndarray, "rows rows"]:
    size, width = band.shape
    dense = np.zeros((size, size + width))
    dense[np.arange(size)[:, None], np.arange(size)[:, None] + np.arange(width)] = band
    return dense[:, width // 2 :][:, :size]


def solve_banded(blocks: Float[np.ndarray, "rows size width size"]) -> Solver:
    """Factorise a matrix whose entries are square blocks in a band."""
    rows, size, width, _ = blocks.shape
    reach = (width // 2 + 1) * size - 1
    # Row by row, this is LAPACK's layout of the transpose, with room for pivoting.
    packed = np.zeros((rows * size, stride := 3 * reach + 1))
    strides = np.multiply(packed.itemsize, [size * stride, stride - 1, size, 1]).tolist()
    as_strided(packed.ravel()[reach + size - 1 :], blocks.shape, strides)[...] = blocks
    factor, pivots, failed = linalg.lapack.dgbtrf(packed.T, reach, reach, overwrite_ab=True)  # pyright: ignore
    if failed:
        raise Singular

    def solve(loads: np.ndarray) -> np.ndarray:
        columns = loads.reshape(rows * size, -1)
        return linalg.lapack.dgbtrs(factor, reach, reach, columns, pivots, 1)[0].reshape(loads.shape)  # pyright: ignore

    return solve


def solve_sparse(matrix: sparse.sparray) -> Solver:
    """Factorise a matrix whose pattern is symmetric."""
    from scipy.sparse.linalg import splu

    columns = sparse.csc_array(matrix)
    try:
        factor = splu(columns, "MMD_AT_PLUS_A", diag_pivot_thresh=1e-3, options={"SymmetricMode": True})
    except RuntimeError as error:
        raise Singular from error
    return regular(factor.solve, abs(columns).sum(1))


def regular(solve: Solver, row_sums: np.ndarray) -> Solver:
    """The solver, if an estimate of Skeel's condition number shows that its matrix is not singular."""
    if (
        not np.abs(solve(row_sums * np.random.default_rng(0).uniform(1, 2, row_sums.shape))).max()
        < MOST_GROWTH
    ):
        raise Singular
    return solve


def eigenbasis(
    stiffness: Float[np.ndarray, "rows width"], mass: Float[np.ndarray, "rows width"], free: np.ndarray
) -> Float[np.ndarray, "rows _"]:
    """Combinations of the free functions in which `mass` is the identity and `stiffness` is diagonal."""
    first, second = (as_dense(band)[np.ix_(free, free)] for band in (stiffness, mass))
    vectors = np.zeros((len(free), len(first)))
    vectors[free] = linalg.eigh(first + first.T, second, check_finite=False)[1]
    return vectors
