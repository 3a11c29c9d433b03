"""`fit`: from a model and a problem to a trained model."""

import math
import os
import sys
import time
from collections.abc import Sequence
from typing import Any

import optax

from .._common.checks import Integer, Key, Number, at_least, checked
from ..problems import Problem
from ._adaptive import Method, methods_of
from ._checkpoint import Checkpoint, Progress
from ._errors import error_meter
from ._loop import Callback, Loop
from ._newton._method import AbstractLeastSquares
from ._recipe import Request, choose
from ._result import History, Result
from ._run import Clock, Run
from ._schedule import GridSchedule
from ._split import AbstractSplit, Unsplit
from ._stopping import EarlyStopping
from ._together import require_same
from ._units import require_cover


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
    checkpoint: str | os.PathLike | None = None,
    split: Any = None,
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
        checkpoint: A file that holds the run as it goes. If it exists, the same call carries on from there.
        split: `SplitPoints()` or `SplitSubdomains()`, to train on several devices or hosts.
        progress: Whether to draw a progress bar on a terminal or in a notebook.
        key: Draws the points and the minibatches.
    """
    if time_limit is not None and not 0 < time_limit < math.inf:
        raise ValueError(f"`time_limit` is a positive number of seconds, but is {time_limit}.")
    if not isinstance(split, AbstractSplit | None):
        raise TypeError(
            f"`split` is `SplitPoints()` or `SplitSubdomains()`, with the brackets, but is {split}."
        )
    split, schedule = split or Unsplit(), schedule or GridSchedule({})
    clock = Clock(time.perf_counter(), float(time_limit or math.inf), split.devices)
    steps, every = _count(steps, "`steps`"), _count(every, "`every`")
    size = _count(batch_size, "`batch_size`")
    request = Request(
        optimiser,
        steps,
        time_limit is not None,
        size,
        schedule.grids,
        early_stopping,
        methods_of(adapt),
        split,
    )
    require_same(split.devices, model=model, problem=problem, key=key)
    split.check(model)
    schedule.check(model, steps or math.inf)
    require_cover(model, problem)
    measure = (lambda _: None) if problem.reference is None else error_meter(problem)
    stepper, planned, usual, watch = choose(model, problem, request, key)
    schedule.check(model, planned)
    run = Run(stepper, Result(model, History(problem.names), stepper.recipe), clock).at(stepper)
    loop = Loop(problem, schedule, measure, callbacks, every or usual, planned, lenient=steps is None)
    shown = progress and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    return loop(
        Progress(run, watch),
        None if checkpoint is None else Checkpoint(checkpoint, model, problem, key, clock),
        shown,
    )


def _count(value: Integer | None, name: str) -> int | None:
    return None if value is None else at_least(1, value, name)
