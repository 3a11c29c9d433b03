"""The default `fit` against the clock: beside jinns' natural gradient, and the FBKAN paper's errors."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from ...problems import Problem, catalogue
from ...train import Result, fit
from ...zoo import count_parameters
from .._records import Record, Runs, drafted, in_float64, read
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
from ._accuracy_tables import error_of, tables, thinned
from ._processes import apart, peak_gigabytes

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
    with jax.enable_x64():
        return _train(helmholtz(4, 4), LARGE, 0, steps=5) | {"peak GB": peak_gigabytes()}


def _contender(name: str, shape: Shape, marks: Any) -> list[Record]:
    goal = float(np.median([error_of(run) for run in drafted(NAME)[f"{name}: jinns"]["runs"]]))
    (first, _), (last, share) = marks[0], marks[-1]
    return _cold(
        _train, CONTESTS[name][0](), shape, enough=(first * T, goal * (share or 0)), time_limit=last * T
    )


def _paper_test(make: Callable[[], Problem], shape: Shape, target: float) -> list[Record]:
    return _cold(_train, make(), shape, enough=(0, target / 10), time_limit=2 * T)


def _noisy(seed: int) -> Record:
    return _train(catalogue.chirp(points=600, noise=0.181, key=jax.random.key(seed)), NOISY, seed)


def runs() -> Runs:
    groups: dict[str, Callable[[], list[Record]]] = {"large": lambda: [apart(_large)]}
    for name, (make, set_up, entries) in CONTESTS.items():
        groups[f"{name}: jinns"] = lambda make=make, set_up=set_up: _cold(_rival, make(), set_up)
        groups |= {f"{name}: {entry[0].label}": partial(_contender, name, *entry) for entry in entries}
    groups |= {
        f"{n}: {test[1].label}": partial(_paper_test, *test) for n, test in TESTS.items() if n not in CONTESTS
    }
    groups |= {
        "noisy": lambda: list(map(_noisy, range(10))),
        "seeds": lambda: [_train(helmholtz(4, 4), SMOOTH, seed, steps=50) for seed in range(10)],
        "rescaled": lambda: [
            _train(rescaled_helmholtz(*by), SMOOTH, 0, steps=50) for by in RESCALINGS.values()
        ],
    }

    def record(group: Callable[[], list[Record]]) -> Record:
        return {"runs": (done := group()), "seeds": len(done)}

    return {label: partial(in_float64, partial(record, group), "jinns") for label, group in groups.items()}


def report() -> str:
    return tables({entry: record["runs"] for entry, record in read(NAME).items()})
