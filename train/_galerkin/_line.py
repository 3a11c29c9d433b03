"""One axis of a tensor grid: quadrature, the basis there, and the matrices of one dimension."""

import math
from functools import cache, cached_property
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.polynomial import legendre, polynomial
from scipy import sparse

from ...zoo._axis import Axis
from ._linear import Bands, solve_banded

_gauss = cache(legendre.leggauss)


class Rule:
    """Points on some of an axis' segments, at the same places `t` in [-1, 1] on each, with weights."""

    def __init__(self, line: "Line", segments: np.ndarray, t: np.ndarray, weights: np.ndarray | None) -> None:
        self._table, self._t, self.size = line.table[segments], t, line.size
        self._halves = np.diff(line.nodes)[segments, None] / 2
        self._first = np.repeat(line.first[segments], len(t)).astype(np.int32)
        self.x = (
            line.nodes[segments, None] * (1 - t) / 2 + line.nodes[segments + 1, None] * (1 + t) / 2
        ).ravel()
        self.weights = np.ones(len(self.x)) if weights is None else (self._halves * weights).ravel()
        self._known: dict[Any, Any] = {}

    def basis(self, order: int) -> sparse.csc_array:
        """A derivative of each function at each point, of shape (functions, points)."""
        if order not in self._known:
            values = self._active(order)
            self._known[order] = _columns(values, self._first, np.arange(values.shape[1]), self.size)
        return self._known[order]

    def pairs(self, test: int, trial: int) -> sparse.csc_array:
        """What turns a coefficient at the points into the flattened `Bands` of its integrals."""
        if (test, trial) not in self._known:
            left, right = self._active(test) * self.weights[:, None], self._active(trial)
            index = np.arange(count := left.shape[1])
            places = (2 * count - 1) * index[:, None] + index - index[:, None] + count - 1
            products, width = left[:, :, None] * right[:, None], 2 * count - 1
            self._known[test, trial] = _columns(
                products, width * self._first, places.ravel(), width * self.size
            )
        return self._known[test, trial]

    def bands(self, test: int, trial: int, coefficients: Float[np.ndarray, "points terms"]) -> Bands:
        return (self.pairs(test, trial) @ coefficients).T.reshape(coefficients.shape[1], self.size, -1)

    def _active(self, order: int) -> Float[np.ndarray, "points active"]:
        powers = polynomial.polyder(self._table, order, axis=1)
        values = (
            polynomial.polyvander(self._t, powers.shape[1] - 1) @ powers / self._halves[..., None] ** order
        )
        return values.reshape(len(self.x), -1)


class Line:
    """An axis in float64 and in the user's units, with `count` Gauss points on each segment."""

    def __init__(self, axis: Axis, bounds: tuple[float, float], count: int | None) -> None:
        z = np.asarray(axis.nodes.positions)
        self.nodes, self.table = (
            bounds[0] * (1 - z) / 2 + bounds[1] * (1 + z) / 2,
            np.asarray(axis.nodes.table),
        )
        self.size, segments = axis.size, np.arange(axis.segments)
        self.first = np.asarray(axis.basis.first(segments, axis.segments))
        self.inside = Rule(self, segments, *_gauss(count or axis.basis.degree + 2))
        self.ends = [Rule(self, segments[[-side]], np.array([2.0 * side - 1]), None) for side in (0, 1)]

    @cached_property
    def mass(self) -> Bands:
        return self.inside.bands(0, 0, np.ones((len(self.inside.x), 1)))

    @property
    def samples(self) -> np.ndarray:
        """The points at which `project` takes a function: the Gauss points, between the two ends."""
        return np.r_[self.nodes[0], self.inside.x, self.nodes[-1]]

    @property
    def sample_weights(self) -> np.ndarray:
        return np.pad(self.inside.weights, 1, "edge")

    def project(self, values: Float[np.ndarray, "samples modes"]) -> Float[np.ndarray, "functions modes"]:
        """The nearest functions in L2 that are exact at both ends, so that faces agree where they meet."""
        rows, loads = (
            self.mass[0].copy(),
            self.inside.basis(0) @ (self.inside.weights[:, None] * values[1:-1]),
        )
        rows[[0, -1]], loads[[0, -1]] = np.arange(rows.shape[1]) == rows.shape[1] // 2, values[[0, -1]]
        return solve_banded(rows[:, None, :, None])(loads)


def _columns(values: np.ndarray, first: np.ndarray, places: np.ndarray, rows: int) -> sparse.csc_array:
    """A column for each point, which holds its `values` in the rows `first + places`."""
    starts = np.arange(len(values) + 1, dtype=np.int32) * math.prod(values.shape[1:])
    index = first[:, None] + places.astype(np.int32)
    return sparse.csc_array((values.ravel(), index.ravel(), starts), (rows, len(values)))
