"""Galerkin's equations for a CP core, solved for all modes at once, one axis after another."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from ._line import Line
from ._linear import (
    MOST_GROWTH,
    Singular,
    as_dense,
    balance,
    eigenbasis,
    multiply,
    require_bytes,
    solve_banded,
    windows,
)
from ._modes import Modes, Operator, join, no_modes
from ._pieces import pieces_of
from ._statement import Statement

_LARGEST_EIGENBASIS = 1024
_NARROW = 32
"""A band of up to this many entries is solved too quickly for an eigenbasis to pay."""


class Diagonal(NamedTuple):
    """A basis in which all of an axis' matrices are diagonal, so that its functions decouple."""

    vectors: np.ndarray
    values: np.ndarray
    """Of shape (vectors, terms)."""

    def solve(self, couplings: np.ndarray, loads: np.ndarray) -> np.ndarray:
        blocks = np.tensordot(self.values, couplings, 1)
        try:
            return self.vectors @ np.linalg.solve(blocks, (self.vectors.T @ loads)[..., None])[..., 0]
        except np.linalg.LinAlgError as error:
            raise Singular from error


class System:
    """The operator and the load as sums of products, and which functions of each axis are free."""

    def __init__(
        self, statement: Statement, lines: list[Line], free: list[np.ndarray], tolerance: float
    ) -> None:
        terms, entries, self.load = [], [], no_modes([line.size for line in lines])
        for piece, rules in pieces_of(statement, lines):
            for entry, factors in piece.separated([rule.weights for rule in rules], tolerance):
                (test, trial), count = entry, factors[0].shape[1]
                parts = list(enumerate(zip(rules, factors, strict=True)))
                entries.append(entry)
                if trial is None:
                    loads = [r.basis(test.partial.count(a)) @ (r.weights[:, None] * f) for a, (r, f) in parts]
                    self.load = join(self.load, Modes(loads, np.full(count, test.output)))
                else:
                    bands = [r.bands(test.partial.count(a), trial.partial.count(a), f) for a, (r, f) in parts]
                    terms.append([np.full(count, test.output), np.full(count, trial.output), *bands])
        statement.require_determined(entries)
        tests, trials, *bands = map(np.concatenate, zip(*terms, strict=True))
        sizes = np.prod([np.abs(part).max((1, 2)) for part in bands], axis=0)
        rows = balance(tests, trials, sizes, statement.outputs)[0]
        bands[0], self.load.factors[0] = (
            bands[0] * rows[tests, None, None],
            self.load.factors[0] * rows[self.load.owners],
        )
        self.operator, self.free = Operator(bands, tests, trials), free
        self.masses = [line.mass for line in lines]
        self._diagonals: dict[int, Diagonal | None] = {}

    def remainder(self, load: Modes, modes: Modes) -> Modes:
        return join(load, self.operator(modes).negated)

    def require_regular(self, modes: Modes, load: Modes) -> None:
        absolute = self.operator._replace(bands=[np.abs(bands) for bands in self.operator.bands])
        rough = absolute(Modes([np.abs(factor) for factor in modes.factors], modes.owners))
        if not rough.sizes.max() <= MOST_GROWTH * load.sizes.sum():
            raise Singular

    def solve(self, axis: int, owners: np.ndarray, couplings: np.ndarray, loads: np.ndarray) -> np.ndarray:
        """One axis' factor U, from Σ A U Hᵀ = loads, with a matrix A and a coupling H for each term."""
        modes, flat = len(owners), couplings.reshape(len(couplings), -1)
        bands, free = self.operator.bands[axis], self.free[axis][:, owners]
        _, rows, width = bands.shape
        if axis not in self._diagonals and modes * width > _NARROW:
            self._diagonals[axis] = self._diagonal(axis)
        if diagonal := self._diagonals.get(axis):
            return diagonal.solve(couplings, loads)
        require_bytes(24 * rows * width * modes**2, f"An axis with {modes} modes", "Lower `max_modes`.")
        blocks = (bands.reshape(len(bands), -1).T @ flat).reshape(rows, width, modes, modes).swapaxes(1, 2)
        size = np.abs(blocks[rows // 2]).max() or 1
        fixed, mode = np.nonzero(~free)
        blocks[fixed, mode] = 0
        blocks[fixed, mode, width // 2, mode] = size
        return solve_banded(blocks)(loads * free) * free

    def _diagonal(self, axis: int) -> Diagonal | None:
        bands, free = self.operator.bands[axis], self.free[axis]
        if (
            len(free) > _LARGEST_EIGENBASIS
            or len(bands) > 64
            or np.any(free != free[:, :1])
            or not free.any()
        ):
            return None
        bands = bands * free[:, :1] * windows(free[:, 0], bands.shape[2])
        sizes = np.abs(bands).max((1, 2), keepdims=True) + 1e-300
        mix = np.tensordot(np.random.default_rng(0).uniform(1, 2, len(bands)), bands / sizes, 1)
        if not np.allclose(dense := as_dense(mix), dense.T, rtol=0, atol=1e-12):
            return None
        vectors = eigenbasis(mix, self.masses[axis][0], free[:, 0])
        matrices = vectors.T @ multiply(bands, vectors).swapaxes(0, 1)
        values = np.diagonal(matrices, axis1=1, axis2=2)
        others = np.abs(matrices - values[..., None] * np.eye(values.shape[1])).max((1, 2))
        return Diagonal(vectors, values.T) if np.all(others <= 1e-12 * np.abs(values).max(1)) else None


class Sweeps:
    """Alternating solves for some modes, which remember each axis' part in the others' equations."""

    def __init__(self, system: System, load: Modes, modes: Modes, ridge: float) -> None:
        self._system, self._load, self.modes = system, load, Modes(list(modes.factors), modes.owners)
        operator, owners = system.operator, modes.owners
        links = (operator.tests[:, None] == owners)[:, :, None] & (operator.trials[:, None] == owners)[
            :, None
        ]
        # The ridge keeps the equations regular when there are more modes than the solution has.
        self._links = links * (1 + ridge * np.eye(len(owners))), load.owners[:, None] == owners
        self._seen = [self._keep(axis, factor) for axis, factor in enumerate(modes.factors)]

    def sweep(self) -> Modes:
        factor = self.modes.factors[-1]
        for axis in range(len(self._seen)):
            others = [self._links, *self._seen[:axis], *self._seen[axis + 1 :]]
            couplings, shares = (reduce(np.multiply, parts) for parts in zip(*others, strict=True))
            factor = self._system.solve(axis, self.modes.owners, couplings, self._load.factors[axis] @ shares)
            self._seen[axis] = self._keep(axis, factor)
        return Modes([*self.modes.factors[:-1], factor], self.modes.owners)

    def _keep(self, axis: int, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Store a factor with unit columns, or the old one for a mode that vanished, and project onto it."""
        sizes = np.sqrt(np.einsum("jm,jm->m", factor, factor))
        factor = np.divide(factor, sizes, out=self.modes.factors[axis].copy(), where=sizes > 0)
        self.modes.factors[axis] = factor
        couplings = factor.T @ multiply(self._system.operator.bands[axis], factor).swapaxes(0, 1)
        return couplings, self._load.factors[axis].T @ factor
