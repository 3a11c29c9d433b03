"""A run in progress, and its transitions on the host."""

import dataclasses
import math
import time
from typing import Any, NamedTuple

from .._common.devices import Devices
from ._joint import outcome_of
from ._result import History, Result, Status
from ._stepper import AbstractStepper, Ending

_CHUNK_SECONDS = 0.5
"""How long a chunk should last, so that the progress bar moves and Ctrl-C is heard."""


class Clock(NamedTuple):
    began: float
    limit: float
    devices: Devices

    @property
    def elapsed(self) -> float:
        """By the first process's clock, so that all take the same steps."""
        return float(self.devices.polled(time.perf_counter() - self.began)[0])


@dataclasses.dataclass(frozen=True)
class Run:
    """It is replaced whole, so an interrupt at any moment finds a model and a history that agree."""

    stepper: AbstractStepper
    result: Result
    clock: Clock
    paces: tuple[float, ...] = ()
    """The seconds per step in the last two chunks."""

    @property
    def going(self) -> bool:
        return self.result.status == Status.RUNNING

    @property
    def out_of_time(self) -> bool:
        """Whether another step would overrun. The first chunk compiles, so it predicts nothing."""
        return self.clock.elapsed + (min(self.paces) if len(self.paces) > 1 else 0) >= self.clock.limit

    def update(self, **changes: Any) -> "Run":
        return dataclasses.replace(self, result=dataclasses.replace(self.result, **changes))

    def record(self, **more: tuple) -> "Run":
        """Append to fields of the history."""
        history: History = self.result.history
        longer = {name: (*getattr(history, name), *items) for name, items in more.items()}
        return self.update(history=dataclasses.replace(history, **longer))

    def at(self, stepper: AbstractStepper) -> "Run":
        """Move to a new state of the method. If that has diverged, the run is over."""
        run = dataclasses.replace(self, stepper=stepper).update(
            **outcome_of(stepper.model), recipe=stepper.recipe
        )
        return run.end(stepper.ending) if stepper.ending and stepper.ending.status == Status.DIVERGED else run

    def end(self, ending: Ending) -> "Run":
        return self.update(status=ending.status, message=ending.message) if self.going else self

    def advance(self, until: float) -> "Run":
        """Take one chunk of steps, going no further than step `until`."""
        step, began = self.result.steps, self.clock.elapsed
        affordable = min(_CHUNK_SECONDS, self.clock.limit - began) / max((self.paces or [math.inf])[-1], 1e-9)
        stepper, losses = self.stepper.advance(
            max(1, int(min(until - step, affordable))), began / self.clock.limit
        )
        paces = (*self.paces[-1:], (self.clock.elapsed - began) / max(len(losses), 1))
        run = dataclasses.replace(self, paces=paces).record(chunks=(losses,))
        return run.update(steps=step + len(losses)).at(stepper)
