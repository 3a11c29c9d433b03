"""The default `fit` against the clock: beside jinns' natural gradient, and the FBKAN paper's errors."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import jax
import numpy as np

from ...problems import Problem, catalogue
from ...train import Result, fit
from ...zoo import count_parameters
from .._records import environment, read, store
from ._accuracy_cases import (
    CONTESTS,
    LARGE,
    NOISY,
    RESCALINGS,
    SMOOTH,
    TESTS,
    Shape,
    T,
    helmholtz,
    rescaled_helmholtz,
)
from ._accuracy_tables import Record, error_of, tables, thinned

NAME = "accuracy"
SEEDS = (0, 1, 2)


def _train(
    problem: Problem, shape: Shape, seed: int, enough: tuple[float, float] = (0, 0), **options: Any
) -> Record:
    """One default `fit`, timed from before the model is built, until `enough` seconds and error are met."""
    began, errors = time.perf_counter(), []

    def look(result: Result) -> bool:
        errors.append((time.perf_counter() - began, result.error))
        return errors[-1][0] >= enough[0] and errors[-1][1] <= enough[1]

    model_key, key = jax.random.split(jax.random.key(seed))
    model = shape(problem, model_key)
    result = fit(model, problem, callbacks=[look], every=2, progress=False, key=key, **options)
    outcome = {"steps": result.steps, "status": result.status, "parameters": count_parameters(model)}
    return outcome | {"errors": thinned(errors)}


def _cold(function: Callable[..., Record], *arguments: Any, **options: Any) -> list[Record]:
    """A run for each seed, each with nothing compiled."""
    runs = []
    for seed in SEEDS:
        jax.clear_caches()
        runs.append(function(*arguments, seed=seed, **options))
    return runs


def _rival(problem: Problem, set_up: tuple[Any, ...], seed: int) -> Record:
    from . import _jinns  # Only the benchmark's environment has jinns.

    errors = _jinns.train(problem, _jinns.SetUp(*set_up), T, seed)
    return {"steps": len(errors), "errors": thinned(errors)}


def _large() -> Record:
    """It runs in a process of its own, whose peak memory is then its own."""
    with jax.enable_x64():
        run = _train(helmholtz(4, 4), LARGE, 0, steps=5)
    return run | {"peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}


def _contest(name: str) -> None:
    make, set_up, entries = CONTESTS[name]
    _keep(f"{name}: jinns", rivals := _cold(_rival, make(), set_up))
    goal = float(np.median([error_of(run) for run in rivals]))
    for shape, marks in entries:
        (first, _), (last, share) = marks[0], marks[-1]
        runs = _cold(_train, make(), shape, enough=(first * T, goal * (share or 0)), time_limit=last * T)
        _keep(f"{name}: {shape.label}", runs)


def _paper_test(name: str) -> None:
    make, shape, target = TESTS[name]
    _keep(f"{name}: {shape.label}", _cold(_train, make(), shape, enough=(0, target / 10), time_limit=2 * T))


def _checks() -> None:
    noisy = (catalogue.chirp(points=600, noise=0.181, key=jax.random.key(seed)) for seed in range(10))
    _keep("noisy", [_train(problem, NOISY, seed) for seed, problem in enumerate(noisy)])
    _keep("seeds", [_train(helmholtz(4, 4), SMOOTH, seed, steps=50) for seed in range(10)])
    rescaled = (rescaled_helmholtz(*sizes) for sizes in RESCALINGS.values())
    _keep("rescaled", [_train(problem, SMOOTH, 0, steps=50) for problem in rescaled])


def _keep(entry: str, runs: list[Record]) -> None:
    store(NAME, entry, {"runs": runs, "dtype": "float64", "seeds": len(runs)} | environment("jinns"))


def rerun() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        _keep("large", [pool.submit(_large).result()])
    # jinns calls back from other threads, which `jax.enable_x64` does not reach.
    jax.config.update("jax_enable_x64", True)
    try:
        for name in CONTESTS:
            _contest(name)
        for name in TESTS:
            if name not in CONTESTS:
                _paper_test(name)
        _checks()
    finally:
        jax.config.update("jax_enable_x64", False)


def report() -> str:
    return tables({entry: record["runs"] for entry, record in read(NAME).items()})
