"""A run in progress, and its transitions on the host."""

import dataclasses
import time
from typing import Any

import equinox as eqx
import jax
import numpy as np

from ._divergence import diagnose
from ._minibatches import Minibatches
from ._result import History, Result, Status
from ._step import State, Task, advance

_CHUNK_SECONDS = 0.5
"""How long a chunk should last, so that the progress bar moves and Ctrl-C is heard."""


@dataclasses.dataclass(frozen=True)
class Run:
    """It is replaced whole, so an interrupt at any moment finds a model and a history that agree."""

    state: State
    result: Result
    pace: int = 1
    """How many steps the next chunk may take."""

    @property
    def going(self) -> bool:
        return self.result.status == Status.RUNNING

    def update(self, **changes: Any) -> "Run":
        return dataclasses.replace(self, result=dataclasses.replace(self.result, **changes))

    def record(self, **more: tuple) -> "Run":
        """Append to fields of the history."""
        history: History = self.result.history
        longer = {name: (*getattr(history, name), *items) for name, items in more.items()}
        return self.update(history=dataclasses.replace(history, **longer))

    def advance(self, task: Task, minibatches: Minibatches, until: int) -> "Run":
        """Take one chunk of steps, going no further than step `until`."""
        step, began = self.result.steps, time.perf_counter()
        count = min(until - step, self.pace, minibatches.steps)
        rows = jax.device_put(minibatches.rows(step, count))
        state, record = advance(self.state, task, rows, jax.device_put(np.int32(count)))
        taken = int(state.step) - step
        losses = np.asarray(record)[:taken].astype(float) * task.loss_unit
        pace = max(1, int(taken * _CHUNK_SECONDS / (time.perf_counter() - began)))
        if not np.asarray(state.failed).any():
            return (
                Run(state, self.result, pace)
                .record(chunks=(losses,))
                .update(model=state.model, steps=step + taken)
            )
        model, message = eqx.combine(state.sound, state.rest), diagnose(state, task, losses[-1])
        run = self.record(chunks=(losses[:-1],))
        return run.update(model=model, steps=step + taken - 1, status=Status.DIVERGED, message=message)

    def verify(self, task: Task, minibatches: Minibatches) -> "Run":
        """Check the last update, which no loss has seen yet, by a step that is then thrown away."""
        probe = self.advance(task, minibatches, self.result.steps + 1)
        return self if probe.going else probe
