"""Solving on a full grid: by preconditioned GMRES and, where that is slow, by a sparse factorisation."""

import time
from functools import reduce

import numpy as np

from .._result import Status
from .._stepper import Ending
from ._grid import Grid
from ._kronecker import kronecker_inverse
from ._lift import lift_of
from ._line import Line
from ._linear import MOST_BYTES, Singular, Solver, require_bytes, solve_sparse
from ._outcome import Limits
from ._statement import Statement

_TARGET = 1e-13
_RESTART, _MOST_CYCLES = 40, 50
_ITERATION_OPERATIONS = 2e4
"""What an iteration costs for each unknown, in the operations of a factorisation."""


class Iterate:
    """The unknown part of a field, and its residual."""

    def __init__(self, grid: Grid, free: np.ndarray, load: np.ndarray) -> None:
        self._grid, self._free, self._load = grid, free, load
        self.field, self.rest = np.zeros(grid.shape), load
        signs = np.random.default_rng(0).choice([-1.0, 1.0], grid.shape)
        self._size = np.linalg.norm(self._times(signs)) / signs.size**0.5

    @property
    def misfit(self) -> float:
        return float(np.linalg.norm(self.rest))

    @property
    def round_off(self) -> float:
        return float(4e-16 * self._size * np.linalg.norm(self.field))

    def correct(self, solve: Solver) -> None:
        """Take a correction, if it helps."""
        field = self.field + solve(self.rest)
        if np.linalg.norm(rest := self._load - self._times(field)) < self.misfit:
            self.field, self.rest = field, rest

    def gmres(self, precondition: Solver, goal: float) -> Solver:
        """One cycle of it, preconditioned from the right."""
        from scipy.sparse.linalg import LinearOperator, gmres

        def product(vector: np.ndarray) -> np.ndarray:
            return self._times(precondition(vector.reshape(self._grid.shape))).ravel()

        def cycle(rest: np.ndarray) -> np.ndarray:
            operator = LinearOperator((rest.size,) * 2, product, dtype=float)  # pyright: ignore
            solution = gmres(operator, rest.ravel(), rtol=0, atol=goal, restart=_RESTART, maxiter=1)[0]
            return precondition(solution.reshape(rest.shape))

        return cycle

    def _times(self, field: np.ndarray) -> np.ndarray:
        return self._grid(field) * self._free


def solve_full(statement: Statement, lines: list[Line], limits: Limits) -> tuple[np.ndarray, float, Ending]:
    """The solution, its relative residual, and how it came about."""
    grid = Grid(statement, lines)
    lift, masks = lift_of(statement, lines, _TARGET)
    free = np.stack([reduce(np.multiply.outer, (m[:, i] for m in masks)) for i in range(statement.outputs)])
    start, load = lift.full(statement.outputs) / grid.units, grid.load * free
    scale = np.linalg.norm(load)
    if len(lift.owners):
        load, scale = load - grid(start) * free, np.linalg.norm(load - grid(start * ~free) * free)
    iterate, ending = Iterate(grid, free, load), None
    try:
        method = (
            _improve(iterate, grid, masks, free, _TARGET * float(scale), limits.deadline)
            if free.any()
            else ""
        )
    except KeyboardInterrupt:
        method, ending = "", Ending(Status.INTERRUPTED, "Interrupted")
    residual = float(iterate.misfit / (scale or 1))
    if residual <= min(limits.tolerance, 1e-9) or iterate.misfit <= min(30 * iterate.round_off, 1e-6 * scale):
        ending = Ending(Status.CONVERGED, f"Converged by {method or 'the conditions alone'}")
    elif time.perf_counter() > limits.deadline:
        ending = Ending(Status.OUT_OF_TIME, "Reached the time limit")
    ending = ending or Ending(
        Status.STALLED, f"Did not converge by {method}, so the problem may be ill-conditioned or singular"
    )
    message = f"{ending.message}: the relative residual is {residual:.1e}."
    return (start + iterate.field) * grid.units, residual, ending._replace(message=message)


def _improve(
    iterate: Iterate, grid: Grid, masks: list[np.ndarray], free: np.ndarray, goal: float, deadline: float
) -> str:
    """Iterate for about as long as a factorisation would take, and then factorise. Returns the method."""
    (needed, operations), inverse = grid.direct_cost, None
    try:
        inverse = kronecker_inverse(grid, masks)
    except Singular:
        what = "The problem is singular or couples its outputs too strongly to iterate, and a factorisation"
        require_bytes(needed, what, "Try it on a coarser grid.")
    if inverse:
        for _ in range(2):
            if iterate.misfit > max(goal, iterate.round_off):
                iterate.correct(inverse)
        affordable = operations / (_ITERATION_OPERATIONS * _RESTART * free.size)
        for cycle in range(
            1 + (_MOST_CYCLES if needed > MOST_BYTES else int(min(affordable, _MOST_CYCLES)) + 1)
        ):
            before, least = iterate.misfit, max(goal, iterate.round_off)
            if before <= 10 * least or time.perf_counter() > deadline:
                return "GMRES with fast diagonalisation" if cycle else "fast diagonalisation"
            iterate.correct(iterate.gmres(inverse, least))
            if iterate.misfit > 0.9 * before:
                break
        if needed > MOST_BYTES or iterate.misfit <= 30 * max(goal, iterate.round_off):
            return "GMRES with fast diagonalisation"
    index = np.flatnonzero(free)
    solve = solve_sparse(grid.matrix()[index][:, index])

    def direct(rest: np.ndarray) -> np.ndarray:
        return np.bincount(index, solve(rest[free]), free.size).reshape(free.shape)

    for _ in range(3):
        iterate.correct(direct)
    return "a sparse factorisation"
