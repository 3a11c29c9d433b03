"""Galerkin's method, from an INN and a problem to an INN."""

import dataclasses
import logging
import math
import time
from functools import cache
from typing import Any

import jax
import numpy as np
from threadpoolctl import ThreadpoolController

from ..._common.checks import Integer, Number, at_least, checked
from ...problems import Box, Mesh, Problem
from ...zoo import CP, INN, Full, MeshINN, count_parameters
from ...zoo._frame import Frame
from ...zoo._parts import replace
from ...zoo._values import Values
from .._errors import relative_error
from .._newton._precision import in_float64, widened
from .._result import Status
from .._stepper import Ending
from ._full import solve_full
from ._growth import solve_separated
from ._line import Line
from ._modes import Modes
from ._outcome import Limits, Solved
from ._statement import Statement, statement_of
from ._unstructured import solve_unstructured

_libraries = cache(ThreadpoolController)


@checked
def solve(
    model: Any,
    problem: Problem,
    *,
    tolerance: Number = 1e-5,
    max_modes: Integer = 100,
    quadrature: Integer | None = None,
    time_limit: Number | None = None,
) -> Solved:
    """Solve a linear problem in weak form by Galerkin's method, with Dirichlet data imposed exactly.

    Args:
        model: An `INN` with a `Full` or `CP` core, or a `MeshINN`. It supplies the nodes and the bases; its
            values and its number of modes are replaced.
        problem: `Weak` terms, with `Dirichlet` and `Initial` conditions.
        tolerance: For CP, the relative L2 change below which more modes are not worth adding. Sources,
            coefficients and boundary data are separated to a hundredth of it.
        max_modes: For CP, the most modes for each output, besides those that carry boundary data.
        quadrature: On a grid, the Gauss points on each segment. By default the basis' degree plus 2.
        time_limit: On a grid, the seconds after which no further sweep or cycle starts.
    """
    if not 0 < tolerance < 1 or not (math.inf if time_limit is None else time_limit) > 0:
        raise ValueError(
            f"`tolerance` is in (0, 1) and `time_limit` positive, not {tolerance} and {time_limit}."
        )
    deadline = time.perf_counter() + float(time_limit or math.inf)
    limits = Limits(float(tolerance), at_least(1, max_modes, "`max_modes`"), deadline)
    if isinstance(model, MeshINN):
        solved = _on_mesh(model, problem)
    elif isinstance(model, INN) and isinstance(model.core, CP | Full):
        points = None if quadrature is None else at_least(1, quadrature, "`quadrature`")
        # On small matrices NumPy's and SciPy's threads only wait for each other.
        with _libraries().limit(limits=1 if count_parameters(model) < 10**5 else None):
            solved = _on_grid(model, problem, limits, points)
    else:
        raise TypeError(
            "`solve` takes an INN with a `Full` or `CP` core, or a `MeshINN`. `fit` takes any model."
        )
    if solved.status != Status.CONVERGED:
        logging.getLogger("kanzoo").warning(solved.message)
    if problem.reference is None:
        return solved
    return dataclasses.replace(solved, error=relative_error(solved.model, problem))


@in_float64
def _on_grid(model: INN, problem: Problem, limits: Limits, quadrature: int | None) -> Solved:
    if not isinstance(problem.domain, Box):
        raise ValueError("An INN's grid needs a `Box` as the domain. Use a `MeshINN` on a `Mesh`, or `fit`.")
    if model.adapts:
        raise ValueError("`solve` needs fixed nodes and bases, but this INN trains its own.")
    _require_same(
        np.array(model.bounds), np.array(problem.bounds), np.ptp(problem.bounds, axis=1)[:, None], "bounds"
    )
    statement = statement_of(problem, model.out_size)
    _require_smooth(statement, [axis.basis.continuity for axis in model.axes])
    lines = [Line(*pair, quadrature) for pair in zip(widened(model.axes), problem.bounds, strict=True)]
    if isinstance(model.core, Full):
        tensor, residual, ending = solve_full(statement, lines, limits)
        units = _units(np.abs(tensor).reshape(len(tensor), -1).max(1))
        values = Values((), _stored((tensor.T / units).T, model))
    else:
        modes, residual, ending = (solve_separated if len(lines) > 1 else _on_a_line)(
            statement, lines, limits
        )
        factors, units = _factors(modes, model.out_size)
        values = Values(tuple(_stored(factor, model) for factor in factors), None)
    model = replace(model, values=values, frozen=None, outputs=_frame(units, model))
    return Solved(model, ending.status, residual, ending.message)


def _on_a_line(statement: Statement, lines: list[Line], limits: Limits) -> tuple[Modes, float, Ending]:
    """With one input, one mode is the full grid."""
    tensor, residual, ending = solve_full(statement, lines, limits)
    return Modes([tensor.T], np.arange(len(tensor))), residual, ending


@in_float64
def _on_mesh(model: MeshINN, problem: Problem) -> Solved:
    if not isinstance(mesh := problem.domain, Mesh):
        raise ValueError("A `MeshINN` needs its own `Mesh` as the problem's domain.")
    _require_same(model.nodes, mesh.nodes, np.ptp(mesh.nodes, axis=0), "nodes")
    _require_same(np.asarray(model.elements.cells), np.asarray(mesh.cells), 1, "elements")
    statement = statement_of(problem, model.out_size)
    _require_smooth(statement, None)
    values, offsets, residual = solve_unstructured(statement, mesh, model)
    units = _units(np.abs(values).max(0))
    elements = replace(model.elements, offsets=_stored(offsets / units, model))
    model = replace(
        model, values=_stored(values / units, model), elements=elements, outputs=_frame(units, model)
    )
    status, verb = (
        (Status.CONVERGED, "Converged") if residual < 1e-6 else (Status.STALLED, "Did not converge")
    )
    return Solved(
        model, status, residual, f"{verb} by a sparse factorisation: the relative residual is {residual:.1e}."
    )


def _require_same(ours: np.ndarray, theirs: np.ndarray, size: Any, what: str) -> None:
    if ours.shape != theirs.shape or np.any(np.abs(ours - theirs) > 1e-5 * size):
        raise ValueError(
            f"The model's {what} are not the domain's. Build the model from the problem's domain."
        )


def _require_smooth(statement: Statement, continuities: list[float] | None) -> None:
    """A derivative of order m can be integrated only if the one before it is continuous."""
    for part in statement.integrals:
        for name in {slot.partial for entry in part.form.entries for slot in entry if slot}:
            rough = any(name.count(axis) > c + 1 for axis, c in enumerate(continuities or ()))
            if rough or (continuities is None and len(name) > 1):
                along = tuple(statement.box.names[axis] for axis in name)
                raise ValueError(
                    f"The term {part.name!r} differentiates along {along}, for which the basis is not smooth "
                    "enough. Integrate by parts, or on a grid use `BSplines` of a higher degree."
                )


def _factors(modes: Modes, outputs: int) -> tuple[list[np.ndarray], np.ndarray]:
    """An INN's factors, each mode spread evenly over the axes, and the outputs' units."""
    peaks = np.array([np.abs(factor).max(0) for factor in modes.factors])
    kept = np.flatnonzero(peaks.all(0))
    modes, peaks = modes.select(kept), peaks[:, kept]
    owned = modes.owners == np.arange(outputs)[:, None]
    units = _units(np.max(owned * peaks.prod(0), axis=1, initial=0))
    slots, sizes = (
        (np.cumsum(owned, 1) - 1)[owned.argmax(0), np.arange(len(modes.owners))],
        peaks.prod(0) / units[modes.owners],
    )
    # Spare slots have a zero in one factor only, so that training can still use them.
    factors = [
        np.full((len(f), outputs, slots.max(initial=0) + 1), float(axis > 0))
        for axis, f in enumerate(modes.factors)
    ]
    for factor, columns, peak in zip(factors, modes.factors, peaks, strict=True):
        factor[:, modes.owners, slots] = columns / peak * sizes ** (1 / len(factors))
    return factors, units


def _units(sizes: np.ndarray) -> np.ndarray:
    """A power of two near each output's size, so that the values are of order one for further training."""
    return 2.0 ** np.round(np.log2(np.where(sizes > 1e-30, sizes, 1)))


def _frame(units: np.ndarray, model: INN | MeshINN) -> Frame:
    return Frame(np.stack([-units, units], axis=1), model.dtype)


def _stored(values: np.ndarray, model: INN | MeshINN) -> jax.Array:
    return jax.device_put(values.astype(model.dtype))
