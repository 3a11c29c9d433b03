"""Sums of products of one-dimensional vectors and matrices, which never form the full grid."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int
from scipy import linalg

from ._linear import Bands, multiply


class Modes(NamedTuple):
    """A CP tensor with several outputs. Each mode belongs to one of them."""

    factors: list[np.ndarray]
    """For each axis, of shape (entries, modes)."""
    owners: Int[np.ndarray, " modes"]

    @property
    def negated(self) -> "Modes":
        return Modes([-self.factors[0], *self.factors[1:]], self.owners)

    def select(self, index: np.ndarray | slice) -> "Modes":
        return Modes([factor[:, index] for factor in self.factors], self.owners[index])

    def masked(self, free: list[np.ndarray]) -> "Modes":
        """With zeros wherever `free[axis][entry, output]` is false."""
        return Modes(
            [f * mask[:, self.owners] for f, mask in zip(self.factors, free, strict=True)], self.owners
        )

    def centred(self, masses: Sequence[Bands]) -> "Modes":
        """Each output less its mean."""
        weights = [mass[0].sum(1) / mass.sum() for mass in masses]
        means = math.prod(w @ f for w, f in zip(weights, self.factors, strict=True))
        levels = np.bincount(self.owners, means)
        ones = [np.ones((len(factor), len(levels))) for factor in self.factors]
        return join(self, Modes([-levels * ones[0], *ones[1:]], np.arange(len(levels))))

    @property
    def sizes(self) -> np.ndarray:
        """Each mode's Euclidean norm."""
        return np.prod([np.linalg.norm(factor, axis=0) for factor in self.factors], axis=0)

    def full(self, outputs: int) -> np.ndarray:
        """The whole tensor, with the outputs first."""
        shape = (outputs, *map(len, self.factors))
        if not len(self.owners):
            return np.zeros(shape)
        owned = (np.arange(outputs)[:, None] == self.owners).astype(float)
        return (reduce(linalg.khatri_rao, self.factors[:-1], owned) @ self.factors[-1].T).reshape(shape)

    def norm(self, masses: Sequence[Bands] | None = None) -> float:
        """The Euclidean norm, to 1e-8 of the modes' own, or else that of the masses, to round-off."""
        weighted = self.factors if masses is None else [*map(_times, masses, self.factors)]
        square = 0.0
        for start in range(0, len(self.owners), 256):
            block = self.select(np.s_[start : start + 256])
            grams = math.prod(f.T @ w for f, w in zip(block.factors, weighted, strict=True))
            square += float(np.sum(grams * (block.owners[:, None] == self.owners)))
        parts = math.prod(np.sum(f * w, axis=0) for f, w in zip(self.factors, weighted, strict=True))
        if masses is None or square >= 1e-12 * np.sum(parts):
            return max(square, 0) ** 0.5
        rows: Any = (np.unique(self.owners)[:, None] == self.owners).astype(float)
        for mass, factor in zip(masses, self.factors, strict=True):
            basis, coordinates = np.linalg.qr(factor)
            root = np.linalg.cholesky(basis.T @ _times(mass, basis)).T
            rows = np.linalg.qr(linalg.khatri_rao(rows, root @ coordinates), "r")
        return float(np.linalg.norm(rows.sum(1)))


class Operator(NamedTuple):
    """A sum of Kronecker products, each from one output to one."""

    bands: list[Bands]
    tests: Int[np.ndarray, " terms"]
    trials: Int[np.ndarray, " terms"]

    def __call__(self, modes: Modes) -> Modes:
        terms, members = np.nonzero(self.trials[:, None] == modes.owners)
        factors = [multiply(*pair)[:, terms, members] for pair in zip(self.bands, modes.factors, strict=True)]
        return Modes(factors, self.tests[terms])


def no_modes(sizes: Sequence[int]) -> Modes:
    return Modes([np.zeros((size, 0)) for size in sizes], np.zeros(0, int))


def join(*parts: Modes) -> Modes:
    """The sum."""
    factors = [np.concatenate(columns, 1) for columns in zip(*(part.factors for part in parts), strict=True)]
    return Modes(factors, np.concatenate([part.owners for part in parts]))


def along(matrix: Any, tensor: np.ndarray, axis: int) -> np.ndarray:
    """Multiply one axis of a tensor by a dense or sparse matrix."""
    moved = tensor.swapaxes(0, axis)
    return (matrix @ moved.reshape(len(moved), -1)).reshape(-1, *moved.shape[1:]).swapaxes(0, axis)


def _times(mass: Bands, factor: np.ndarray) -> np.ndarray:
    return multiply(mass, factor)[:, 0]
