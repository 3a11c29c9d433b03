"""The training loop."""

import dataclasses
import logging
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
from tqdm import tqdm

from .._common.checks import Integer, Key, at_least, checked
from ..problems import Problem
from ._errors import error_meter
from ._fingerprint import fingerprint
from ._minibatches import Minibatches
from ._result import History, Result, Status
from ._run import Run
from ._schedule import GridSchedule
from ._step import CHUNK, Task, start
from ._stopping import EarlyStopping
from ._units import match_outputs, require_cover

Callback = Callable[[Result], Any]


@checked
def fit(
    model: Any,
    problem: Problem,
    optimiser: optax.GradientTransformation | optax.MultiSteps | None = None,
    *,
    steps: Integer = 5000,
    batch_size: Integer | None = None,
    schedule: GridSchedule | None = None,
    early_stopping: EarlyStopping | None = None,
    callbacks: Sequence[Callback] = (),
    every: Integer = 200,
    progress: bool = True,
    key: Key,
) -> Result:
    """Train a model on a problem. If training diverges or is interrupted, the work so far is returned.

    Args:
        model: A zoo model, or any Equinox module from one point to one vector.
        problem: What it should satisfy.
        optimiser: Any optax optimiser. By default, Adam with a warm-up and a cosine decay.
        steps: How many steps to take.
        batch_size: How many rows of data or fixed points a step takes, shuffled anew in each epoch.
        schedule: When to extend the grid.
        early_stopping: When to stop before `steps`.
        callbacks: Functions that get the `Result` so far at each check. Returning `True` stops training.
        every: The steps between checks, which measure the error, call back and test for early stopping.
        progress: Whether to draw a progress bar on a terminal or in a notebook.
        key: Draws the points and the minibatches.
    """
    steps, every = at_least(1, steps, "`steps`"), at_least(1, every, "`every`")
    size = None if batch_size is None else at_least(1, batch_size, "`batch_size`")
    schedule = schedule or GridSchedule({})
    schedule.check(model, steps)
    require_cover(model, problem)
    model, units = match_outputs(model, problem)
    update, terms = _extended(optimiser or _default_optimiser(steps)), _on_device(problem)
    task = Task(terms, update, units, key, fingerprint(terms, model, key))
    minibatches = Minibatches(problem, size, CHUNK, key)
    measure = (lambda _: None) if problem.reference is None else error_meter(problem)
    watch = early_stopping and early_stopping.watch(model, key)
    run = _measured(Run(start(model, task), Result(model, History(problem.names))), measure)
    shown = progress and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    try:
        with tqdm(total=steps, unit="step", disable=not shown) as bar:
            while run.going:
                if (step := run.result.steps) in schedule.grids:
                    state, extension = schedule.extend(run.state, task, problem)
                    run = dataclasses.replace(run, state=state, pace=1).record(extensions=(extension,))
                check = min(step + every - step % every, steps)
                run = run.advance(task, minibatches, min([check, *(s for s in schedule.grids if s > step)]))
                if run.going and run.result.steps == check:
                    run = _measured(run, measure)
                    watch, stalled = watch.judge(run.result) if watch else (None, None)
                    if (reason := _call_back(callbacks, run.result) or stalled) or check == steps:
                        run = _end(run.verify(task, minibatches), reason)
                _show(bar, run.result)
    except KeyboardInterrupt:
        run = run.update(status=Status.INTERRUPTED, message=f"Interrupted at step {run.result.steps}.")
    except Exception as error:
        if run.result.steps:
            vars(error)["result"] = run.result
            error.add_note(f"The first {run.result.steps} steps of training are in this error's `result`.")
        raise
    if watch and watch.best_model is not None:
        message = f"{run.result.message} The model is that of step {watch.best_step}."
        run = run.update(model=watch.best_model, message=message)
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


def _end(run: Run, reason: str | None) -> Run:
    if not run.going:
        return run
    if reason:
        return run.update(status=Status.STOPPED, message=f"Stopped at step {run.result.steps}: {reason}.")
    return run.update(status=Status.FINISHED, message=f"Took all {run.result.steps} steps.")


def _show(bar: tqdm, result: Result) -> None:
    if not bar.disable and len(losses := result.history.chunks[-1]):
        error = "" if result.error is None else f", error {result.error:.2e}"
        bar.set_postfix_str(f"loss {np.sum(losses[-1]):.2e}{error}", refresh=False)
        bar.update(result.steps - bar.n)


def _on_device(problem: Problem) -> Problem:
    """The problem's terms, moved once and not at every chunk. Training never sees the reference."""
    arrays, rest = eqx.partition(Problem(problem.domain, problem.terms), eqx.is_array)
    return eqx.combine(jax.device_put(arrays), rest)


# Both are cached so that the same optimiser is the same object, and a second `fit` compiles nothing.
_extended = lru_cache(32)(optax.with_extra_args_support)


@lru_cache(32)
def _default_optimiser(steps: int) -> optax.GradientTransformation:
    return optax.adam(optax.warmup_cosine_decay_schedule(1e-3, 1e-2, steps // 20, steps, 1e-5))
