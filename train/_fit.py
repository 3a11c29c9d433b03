"""The training loop."""

import logging
import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optax
from tqdm import tqdm

from .._common.checks import Integer, Key, Number, at_least, checked
from ..problems import Problem
from ._adaptive import Method, methods_of
from ._errors import error_meter
from ._newton._method import AbstractLeastSquares
from ._recipe import Request, choose
from ._result import History, Result, Status
from ._run import Clock, Run
from ._schedule import GridSchedule
from ._stepper import Ending
from ._stopping import EarlyStopping
from ._units import require_cover

Callback = Callable[[Result], Any]


@checked
def fit(
    model: Any,
    problem: Problem,
    optimiser: optax.GradientTransformation | optax.MultiSteps | AbstractLeastSquares | None = None,
    *,
    steps: Integer | None = None,
    time_limit: Number | None = None,
    batch_size: Integer | None = None,
    schedule: GridSchedule | None = None,
    adapt: Method | Sequence[Method] = (),
    early_stopping: EarlyStopping | None = None,
    callbacks: Sequence[Callback] = (),
    every: Integer | None = None,
    progress: bool = True,
    key: Key,
) -> Result:
    """Train a model on a problem. If training diverges or is interrupted, the work so far is returned.

    Args:
        model: A zoo model, or any Equinox module from one point to one vector.
        problem: What it should satisfy.
        optimiser: `GaussNewton()`, `AlternatingLeastSquares()` or any optax optimiser. By default `fit`
            chooses, and the result's `recipe` says what and why.
        steps: The most steps to take. By default it depends on the method, and a time limit lifts it.
        time_limit: The seconds that the call may take, compilation included. At least one step is taken.
        batch_size: How many rows of data or fixed points a step takes, shuffled anew in each epoch.
        schedule: When to extend the grid.
        adapt: Any of `Attention()`, `Resampling()`, `Balancing()` and `Marching()`.
        early_stopping: When to stop before `steps`.
        callbacks: Functions that get the `Result` so far at each check. Returning `True` stops training.
        every: The steps between checks, which measure the error, call back and test for early stopping.
            By default 10 for Gauss-Newton, 200 for optax, and 50 for Adam with held-out rows.
        progress: Whether to draw a progress bar on a terminal or in a notebook.
        key: Draws the points and the minibatches.
    """
    if time_limit is not None and not 0 < time_limit < math.inf:
        raise ValueError(f"`time_limit` is a positive number of seconds, but is {time_limit}.")
    clock, schedule = Clock(time.perf_counter(), float(time_limit or math.inf)), schedule or GridSchedule({})
    steps, every = _count(steps, "`steps`"), _count(every, "`every`")
    size = _count(batch_size, "`batch_size`")
    request = Request(
        optimiser, steps, time_limit is not None, size, schedule.grids, early_stopping, methods_of(adapt)
    )
    schedule.check(model, steps or math.inf)
    require_cover(model, problem)
    measure = (lambda _: None) if problem.reference is None else error_meter(problem)
    stepper, planned, usual, watch = choose(model, problem, request, key)
    schedule.check(model, planned)
    every, result = every or usual, Result(model, History(problem.names), stepper.recipe)
    run = _measured(Run(stepper, result, clock).at(stepper), measure)
    shown = progress and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    try:
        with tqdm(total=planned, unit="step", disable=not shown) as bar:
            while run.going:
                step = run.result.steps
                if step == schedule.due(run) or run.stepper.ending:
                    run = schedule.extend(run, problem)
                    continue
                check = step + every - step % every
                run = run.advance(min(check, _most(run, planned, steps), schedule.due(run)))
                ending = _ending(run, _most(run, planned, steps), schedule)
                if run.going and (ending or run.result.steps == check):
                    run = _measured(run.at(run.stepper.polished()) if ending else run, measure)
                    watch, stalled = (
                        watch.judge(run.result, run.stepper.horizon < 1) if watch else (None, None)
                    )
                    if reason := _call_back(callbacks, run.result) or stalled:
                        ending = Ending(Status.STOPPED, f"Stopped at step {run.result.steps}: {reason}.")
                    if ending:
                        run = run.at(run.stepper.verified()).end(ending)
                _show(bar, run.result)
    except KeyboardInterrupt:
        run = run.update(status=Status.INTERRUPTED, message=f"Interrupted at step {run.result.steps}.")
    except Exception as error:
        if run.result.steps:
            vars(error)["result"] = run.result
            error.add_note(f"The first {run.result.steps} steps of training are in this error's `result`.")
        raise
    if watch and watch.best:
        message = f"{run.result.message} The model is that of step {watch.best.steps}."
        run = run.update(model=watch.best.model, unknowns=watch.best.unknowns, message=message)
    if (horizon := run.stepper.horizon) < 1:
        run = run.update(
            message=f"{run.result.message} The march in time had covered only {horizon:.0%} of it."
        )
    if run.result.status in (Status.DIVERGED, Status.INTERRUPTED):
        logging.getLogger("kanzoo").warning(run.result.message)
    return run.update(error=measure(run.result.model)).result


def _measured(run: Run, measure: Callable[[Any], float | None]) -> Run:
    error = measure(run.result.model)
    return run if error is None else run.record(measured=((run.result.steps, error),)).update(error=error)


def _call_back(callbacks: Sequence[Callback], result: Result) -> str | None:
    answers = [callback(result) for callback in callbacks]
    stop = any(getattr(answer, "dtype", type(answer)) == bool and answer for answer in answers)  # noqa: E721
    return "a callback asked for it" if stop else None


def _most(run: Run, planned: float, given: int | None) -> float:
    return given or planned + run.stepper.overtime


def _ending(run: Run, most: float, schedule: GridSchedule) -> Ending | None:
    step = run.result.steps
    if run.stepper.ending and schedule.due(run) == math.inf:
        return run.stepper.ending
    if step == most:
        return Ending(Status.FINISHED, f"Took all {step} steps.")
    if run.out_of_time:
        return Ending(Status.OUT_OF_TIME, f"Reached the limit of {run.clock.limit:g} s at step {step}.")
    return None


def _count(value: Integer | None, name: str) -> int | None:
    return None if value is None else at_least(1, value, name)


def _show(bar: tqdm, result: Result) -> None:
    if not bar.disable and len(losses := result.history.chunks[-1]):
        error = "" if result.error is None else f", error {result.error:.2e}"
        bar.set_postfix_str(f"loss {np.sum(losses[-1]):.2e}{error}", refresh=False)
        bar.total = bar.total and max(bar.total, result.steps)
        bar.update(result.steps - bar.n)
