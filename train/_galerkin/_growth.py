"""Growing a CP solution's rank until more modes no longer change it."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._result import Status
from .._stepper import Ending
from ._lift import lift_of
from ._line import Line
from ._modes import Modes, join, no_modes
from ._outcome import Limits
from ._separated import Sweeps, System
from ._statement import Statement

_MOST_SWEEPS = 24
_RUNAWAY = 100
_SETTLED = 0.15
"""A stage's sweeps end when one changes the field by less than this share of what its first ones did."""


class Stage(NamedTuple):
    modes: Modes
    change: float
    """The relative L2 distance from the stage before, which estimates that stage's error."""


def solve_separated(statement: Statement, lines: list[Line], limits: Limits) -> tuple[Modes, float, Ending]:
    """The solution, its relative residual, and why it grew no further."""
    accuracy = max(limits.tolerance / 100, 1e-13)
    lift, free = lift_of(statement, lines, max(accuracy / 100, 1e-13))
    system = System(statement, lines, free, accuracy)
    load, last, ending = system.remainder(system.load, lift), Stage(no_modes([len(f) for f in free]), 1), None
    try:
        for stage in _stages(system, load, lift, statement.outputs, limits):
            if not stage.change < _RUNAWAY and len(last.modes.owners) > 3 * statement.outputs:
                ending = Ending(
                    Status.DIVERGED, "Diverged, as alternation can on waves, which suit `core=Full()`"
                )
                break
            # Modes that change next to nothing are not worth keeping.
            last = last._replace(change=stage.change) if stage.change < limits.tolerance / 10 else stage
            if ending := _ending(stage, statement.outputs, limits):
                break
    except KeyboardInterrupt:
        ending = Ending(Status.INTERRUPTED, "Interrupted")
    assert ending is not None
    whole, walls = join(lift, last.modes), join(lift, lift.masked(free).negated)
    scale = system.remainder(system.load, walls).masked(free).norm()
    residual = system.remainder(load, last.modes).masked(free).norm() / (scale or 1)
    if ending.status == Status.CONVERGED and residual > 0.5:
        ending = Ending(Status.STALLED, "Stalled far from a solution, though more modes change little")
    rank = np.bincount(whole.owners, minlength=1).max()
    message = (
        f"{ending.message}: with {rank} modes the relative residual is {residual:.1e}, and the last growth "
        f"changed the solution by {last.change:.1e}. Functions were separated to {accuracy:.0e}."
    )
    return whole, residual, ending._replace(message=message)


def _ending(stage: Stage, outputs: int, limits: Limits) -> Ending | None:
    if stage.change <= limits.tolerance:
        return Ending(Status.CONVERGED, "Converged")
    if len(stage.modes.owners) >= outputs * limits.modes:
        return Ending(
            Status.STALLED, f"Did not reach the tolerance of {limits.tolerance:g} within `max_modes`"
        )
    if time.perf_counter() > limits.deadline:
        return Ending(Status.OUT_OF_TIME, "Reached the time limit")
    return None


def _stages(system: System, load: Modes, lift: Modes, outputs: int, limits: Limits) -> Iterator[Stage]:
    """Each stage fits some new modes to what is left of the load, and then solves for all modes together."""
    random, modes = np.random.default_rng(0), no_modes([len(free) for free in system.free])
    ridge = float(np.clip(limits.tolerance**2 / 100, 1e-14, 1e-9))

    def norms(modes: Modes) -> np.ndarray:
        return np.array([modes.select(modes.owners == i).norm(system.masses) for i in range(outputs)])

    def scales(field: Modes) -> np.ndarray:
        """How much each output varies. A constant level hides nothing, and nor does a much larger output."""
        spreads = norms(field.centred(system.masses))
        return np.maximum(
            spreads, max(1e-3 * spreads.max(), 1e-12 * norms(field).max() / limits.tolerance) or 1
        )

    def distance(first: Modes, second: Modes, units: np.ndarray) -> float:
        return float(np.max(norms(join(first, second.negated)) / units))

    if not all(free.any() for free in system.free):
        yield Stage(modes, 0)
    while True:
        rank = len(modes.owners) // outputs
        # A last stage of few modes would change little, and pass for convergence.
        count = rank + 1 if rank < 4 else rank // 2
        count = limits.modes - rank if rank + 2 * count > limits.modes else count
        owners = np.repeat(np.arange(outputs), count)
        new = Modes([_waves(len(free), len(owners), random) for free in system.free], owners).masked(
            system.free
        )
        enrichment = Sweeps(system, system.remainder(load, modes), new, max(ridge, 1e-10))
        before, modes = modes, join(modes, [enrichment.sweep() for _ in range(2)][-1])
        sweeps, units = Sweeps(system, load, modes, ridge), scales(join(lift, modes))
        modes = sweeps.sweep()
        enough = max(_SETTLED * distance(modes, before, units), limits.tolerance / 30)
        for _ in range(_MOST_SWEEPS):
            previous, modes = modes, sweeps.sweep()
            if distance(modes, previous, units) <= enough or time.perf_counter() > limits.deadline:
                break
        if not rank:
            system.require_regular(modes, load)
        yield Stage(modes, distance(modes, before, units))


def _waves(size: int, count: int, random: np.random.Generator) -> np.ndarray:
    """Random factors that are mostly smooth."""
    orders = np.arange(min(size, 2 * count + 8))
    waves = np.cos(np.outer(np.linspace(0, np.pi, size), orders)) / (1 + orders)
    return waves @ random.normal(size=(len(orders), count))
