"""Galerkin's equations on a full tensor grid, applied and assembled one axis at a time."""

import math
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ._forms import Slot
from ._line import Line, Rule
from ._linear import as_dense, as_sparse, balance, require_bytes
from ._modes import along
from ._pieces import pieces_of
from ._statement import Statement


class Term:
    """One coefficient's part of the operator. Its table has length 1 on axes where it is constant."""

    def __init__(self, test: Slot, trial: Slot, table: np.ndarray, rules: list[Rule]) -> None:
        self.test, self.trial, self.table, self.rules = test.output, trial.output, table, rules
        self.orders = [(test.partial.count(axis), trial.partial.count(axis)) for axis in range(len(rules))]
        self.varies = [axis for axis, size in enumerate(table.shape) if size > 1]

    @property
    def size(self) -> float:
        """About that of its largest entry."""
        pairs = (rule.pairs(*orders) for rule, orders in zip(self.rules, self.orders, strict=True))
        return float(np.abs(self.table).max() * math.prod(np.abs(part.sum(1)).max() for part in pairs))

    @cached_property
    def profiles(self) -> tuple[float, list[np.ndarray]]:
        """A number and a function of each axis whose product is the coefficient, or else resembles it."""
        weights = [
            r.weights / r.weights.sum() if a in self.varies else np.ones(1) for a, r in enumerate(self.rules)
        ]
        means = [self.table] * len(weights)
        for axis, weight in enumerate(weights):
            means = [
                m if a == axis or len(weight) == 1 else along(weight[None], m, axis)
                for a, m in enumerate(means)
            ]
        mean, ones = float(means[0].ravel() @ weights[0]), [np.ones(len(rule.x)) for rule in self.rules]
        if len(self.varies) == 1:
            return 1.0, [one * means[a].ravel() if a in self.varies else one for a, one in enumerate(ones)]
        if abs(mean) < 1e-6 * np.abs(self.table).max():
            return mean, ones
        return mean, [one * m.ravel() / mean for one, m in zip(ones, means, strict=True)]

    @cached_property
    def bands(self) -> list[np.ndarray]:
        """Each axis' matrix, with its profile as the coefficient."""
        parts = zip(self.rules, self.orders, self.profiles[1], strict=True)
        return [rule.bands(*orders, profile[:, None])[0] for rule, orders, profile in parts]

    @cached_property
    def _steps(self) -> tuple[list[Any], list[tuple[int, Any]], Any]:
        tabled = self.varies if len(self.varies) > 1 else []
        inward = [(as_dense if len(band) <= 256 else as_sparse)(band) for band in self.bands]
        outward = []
        for axis in tabled:
            rule, (test, trial) = self.rules[axis], self.orders[axis]
            inward[axis] = rule.basis(trial).T
            outward.append((axis, rule.basis(test) @ sparse.diags_array(rule.weights)))
        return inward, outward, self.table if tabled else self.profiles[0]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        inward, outward, coefficient = self._steps
        for axis, matrix in enumerate(inward):
            values = along(matrix, values, axis)
        values = values * coefficient
        for axis, matrix in outward:
            values = along(matrix, values, axis)
        return values

    def entries(self) -> np.ndarray:
        """The matrix, of shape (rows, width, rows, width, ...)."""
        pairs = [rule.pairs(*orders) for rule, orders in zip(self.rules, self.orders, strict=True)]
        return _integrate(self.table, pairs).reshape([n for band in self.bands for n in band.shape])


class Grid:
    """The operator and the load. Fields have the shape (outputs, *functions)."""

    def __init__(self, statement: Statement, lines: list[Line]) -> None:
        self.lines, self.shape = lines, (statement.outputs, *(line.size for line in lines))
        pieces, entries = list(pieces_of(statement, lines)), []
        tabled = sum(
            (len(p.group.entries) + 1) * math.prod(len(p.points[a]) for a in p.group.axes) for p, _ in pieces
        )
        require_bytes(
            8.0 * (tabled + 50 * math.prod(self.shape)),
            f"A grid of shape {self.shape[1:]}, with its coefficients at the Gauss points,",
            "Use fewer segments, or `core=CP()`.",
        )
        self.terms: list[Term] = []
        self.load = np.zeros(self.shape)
        for piece, rules in pieces:
            for entry, table in zip(piece.group.entries, piece.tables(), strict=True):
                (test, trial), used = entry, table.any()
                entries += [entry] * bool(used)
                if used and trial:
                    self.terms.append(Term(test, trial, table, rules))
                elif used:
                    tests = [r.basis(test.partial.count(a)) * r.weights[None] for a, r in enumerate(rules)]
                    self.load[test.output] += _integrate(table, tests)
        statement.require_determined(entries)
        self.units = np.ones([statement.outputs, *[1] * len(lines)])
        """What the outputs of its fields are multiples of."""
        if statement.outputs > 1:
            self._balance()

    def _balance(self) -> None:
        tests, trials, sizes = map(
            np.array, zip(*((t.test, t.trial, t.size) for t in self.terms), strict=True)
        )
        rows, columns = balance(tests, trials, sizes, self.shape[0])
        self.load, self.units = self.load * rows.reshape(self.units.shape), columns.reshape(self.units.shape)
        for term in self.terms:
            term.table = term.table * rows[term.test] * columns[term.trial]

    def __call__(self, field: np.ndarray) -> np.ndarray:
        result = np.zeros(self.shape)
        for term in self.terms:
            result[term.test] += term(field[term.trial])
        return result

    @property
    def direct_cost(self) -> tuple[float, float]:
        """Roughly the bytes and the operations of a sparse factorisation, by nested dissection."""
        widths = [len(line.mass[0, 0]) for line in self.lines]
        longest, unknowns = int(np.argmax(self.shape[1:])), math.prod(self.shape)
        front = unknowns / self.shape[1 + longest] * widths[longest] / 2
        entries = unknowns * self.shape[0] * math.prod(widths)
        return 70.0 * entries + 300.0 * front**2, 10.0 * front**3 + 500.0 * entries

    def matrix(self) -> sparse.csr_array:
        blocks: dict[tuple[int, int], Any] = defaultdict(int)
        for term in self.terms:
            blocks[term.test, term.trial] += term.entries()
        outputs = range(self.shape[0])
        rows = [[as_sparse(blocks[i, j]) if (i, j) in blocks else None for j in outputs] for i in outputs]
        return sparse.csr_array(sparse.block_array(rows))


def _integrate(table: np.ndarray, matrices: list[Any]) -> np.ndarray:
    """Multiply each axis of a table by a matrix over its Gauss points. The axes that vary go first."""
    for axis in np.argsort(table.shape)[::-1].tolist():
        table = along(
            matrices[axis] if table.shape[axis] > 1 else matrices[axis].sum(1).reshape(-1, 1), table, axis
        )
    return table
