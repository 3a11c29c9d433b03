"""The training loop: steps, checks and grid extensions, until something ends the run."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from ..problems import Problem
from ._checkpoint import Checkpoint, Progress
from ._result import Result, Status
from ._run import Run
from ._schedule import GridSchedule
from ._stepper import Ending
from ._together import common_interrupts

Callback = Callable[[Result], Any]


class Loop(NamedTuple):
    problem: Problem
    schedule: GridSchedule
    measure: Callable[[Any], float | None]
    callbacks: Sequence[Callback]
    every: int
    steps: float
    lenient: bool
    """Whether `steps` is only the recipe's, to which a method may add."""

    def __call__(self, progress: Progress, checkpoint: Checkpoint | None, shown: bool) -> Result:
        progress = progress._replace(run=self._measured(progress.run))
        if checkpoint and progress.run.going and (stored := checkpoint.open(progress)):
            # The callbacks have seen this step before.
            progress = self._replace(callbacks=())._checked(stored) if stored.run.result.steps else stored
        try:
            with (
                tqdm(
                    total=self.steps, initial=progress.run.result.steps, unit="step", disable=not shown
                ) as bar,
                common_interrupts(progress.run.clock.devices) as listen,
            ):
                while (run := progress.run).going:
                    listen()
                    if (step := run.result.steps) == self.schedule.due(run) or run.stepper.ending:
                        progress = progress._replace(run=self.schedule.extend(run, self.problem))
                        continue
                    until = min(
                        step + self.every - step % self.every, self._most(run), self.schedule.due(run)
                    )
                    progress = progress._replace(run=run.advance(until))
                    if checkpoint and progress.run.going:
                        checkpoint.note(progress)
                    progress = self._checked(progress)
                    _show(bar, progress.run.result)
        except KeyboardInterrupt:
            message = f"Interrupted at step {progress.run.result.steps}."
            progress = progress._replace(run=progress.run.update(status=Status.INTERRUPTED, message=message))
        except Exception as error:
            if (result := progress.run.result).steps:
                vars(error)["result"] = result
                error.add_note(f"The first {result.steps} steps of training are in this error's `result`.")
            raise
        finally:
            # A process that fails alone would wait for ever for the others' part of the state.
            if checkpoint and not (progress.run.going and progress.run.clock.devices.remote):
                checkpoint.flush()
        return self._outcome(progress)

    def _checked(self, progress: Progress) -> Progress:
        """Measure, call back and decide whether to go on, if a check or the end is due."""
        run, watch = progress
        ending = self._ending(run)
        if not run.going or (run.result.steps % self.every and not ending):
            return progress
        run = self._measured(run.at(run.stepper.polished()) if ending else run)
        watch, stalled = watch.judge(run.result, run.stepper.horizon < 1) if watch else (None, None)
        reason = _call_back(self.callbacks, run.result) or stalled
        if run.clock.devices.polled(bool(reason)).any():
            reason = reason or "another process asked for it"
            ending = Ending(Status.STOPPED, f"Stopped at step {run.result.steps}: {reason}.")
        return Progress(run.at(run.stepper.verified()).end(ending) if ending else run, watch)

    def _ending(self, run: Run) -> Ending | None:
        step = run.result.steps
        if run.stepper.ending and self.schedule.due(run) == math.inf:
            return run.stepper.ending
        if step >= self._most(run):
            return Ending(Status.FINISHED, f"Took all {step} steps.")
        if run.out_of_time:
            return Ending(Status.OUT_OF_TIME, f"Reached the limit of {run.clock.limit:g} s at step {step}.")
        return None

    def _most(self, run: Run) -> float:
        return self.steps + self.lenient * run.stepper.overtime

    def _measured(self, run: Run) -> Run:
        error = self.measure(run.result.model)
        return run if error is None else run.record(measured=((run.result.steps, error),)).update(error=error)

    def _outcome(self, progress: Progress) -> Result:
        run, watch = progress
        if watch and watch.best:
            message = f"{run.result.message} The model is that of step {watch.best.steps}."
            run = run.update(model=watch.best.model, unknowns=watch.best.unknowns, message=message)
        if (horizon := run.stepper.horizon) < 1:
            run = run.update(
                message=f"{run.result.message} The march had covered only {horizon:.0%} of the time."
            )
        if run.result.status in (Status.DIVERGED, Status.INTERRUPTED):
            logging.getLogger("kanzoo").warning(run.result.message)
        return run.update(error=self.measure(run.result.model)).result


def _call_back(callbacks: Sequence[Callback], result: Result) -> str | None:
    answers = [callback(result) for callback in callbacks]
    stop = any(getattr(answer, "dtype", type(answer)) == bool and answer for answer in answers)  # noqa: E721
    return "a callback asked for it" if stop else None


def _show(bar: tqdm, result: Result) -> None:
    if not bar.disable and len(losses := result.history.chunks[-1]):
        error = "" if result.error is None else f", error {result.error:.2e}"
        bar.set_postfix_str(f"loss {np.sum(losses[-1]):.2e}{error}", refresh=False)
        bar.total = bar.total and max(bar.total, result.steps)
        bar.update(result.steps - bar.n)
