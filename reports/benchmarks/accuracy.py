"""The default `fit` against the clock: beside jinns' natural gradient, and the FBKAN paper's errors."""

import math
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
from .._records import environment, read, store, table
from ._accuracy_cases import CONTESTS, LARGE, NOISY, SMOOTH, TESTS, Shape, helmholtz, rescaled_helmholtz

NAME = "accuracy"
T = 60
SEEDS = (0, 1, 2)
RESCALINGS = {"as it is": (1, 1), "the equation times 1e6": (1e6, 1), "the domain times 1e3": (1, 1e3)}

Record = dict[str, Any]


def _train(
    problem: Problem,
    shape: Shape,
    seed: int,
    enough: Callable[[float, float], bool] | None = None,
    **options: Any,
) -> Record:
    """One default `fit`, timed from before the model is built. `enough(seconds, error)` cuts it short."""
    began, errors = time.perf_counter(), []

    def look(result: Result) -> bool:
        errors.append((time.perf_counter() - began, result.error))
        return enough is not None and enough(*errors[-1])

    model_key, key = jax.random.split(jax.random.key(seed))
    model = shape(problem, model_key)
    result = fit(model, problem, callbacks=[look], every=2, progress=False, key=key, **options)
    outcome = {"steps": result.steps, "status": result.status, "parameters": count_parameters(model)}
    return outcome | {"errors": _thinned(errors)}


def _thinned(errors: list[tuple[float, float]]) -> str:
    """The last error in each second, as "seconds:error"."""
    return " ".join({math.ceil(at): f"{at:.2f}:{error:.3g}" for at, error in errors}.values())


def _curve(run: Record) -> list[tuple[float, ...]]:
    return [tuple(map(float, pair.split(":"))) for pair in run["errors"].split()]


def _error(run: Record, seconds: float = math.inf) -> float:
    return [math.inf, *(error for at, error in _curve(run) if at <= seconds)][-1]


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
    return {"steps": len(errors), "errors": _thinned(errors)}


def _large() -> Record:
    """It runs in a process of its own, whose peak memory is then its own."""
    with jax.enable_x64():
        run = _train(helmholtz(4, 4), LARGE, 0, steps=5)
    return run | {"peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}


def _contest(name: str, keep: Callable[[str, list[Record]], None]) -> None:
    make, set_up, entries = CONTESTS[name]
    keep(f"{name}: jinns", rivals := _cold(_rival, make(), set_up))
    goal = np.median([_error(run) for run in rivals])
    for shape, marks in entries:
        (first, _), (last, share) = marks[0], marks[-1]

        def enough(seconds: float, error: float, first: float = first, share: float | None = share) -> bool:
            return bool(seconds >= first * T and error <= goal * (share or 0))

        keep(f"{name}: {shape.label}", _cold(_train, make(), shape, enough=enough, time_limit=last * T))


def rerun() -> None:
    def keep(entry: str, runs: list[Record]) -> None:
        store(NAME, entry, {"runs": runs, "dtype": "float64", "seeds": len(runs)} | environment("jinns"))

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        keep("large", [pool.submit(_large).result()])
    jax.config.update(
        "jax_enable_x64", True
    )  # jinns calls back from other threads, which no context reaches.
    try:
        for name in CONTESTS:
            _contest(name, keep)
        for name, (make, shape, target) in TESTS.items():
            if name not in CONTESTS:
                keep(
                    f"{name}: {shape.label}",
                    _cold(
                        _train,
                        make(),
                        shape,
                        enough=lambda _, error, target=target: error <= target / 10,
                        time_limit=2 * T,
                    ),
                )
        noisy = (catalogue.chirp(points=600, noise=0.181, key=jax.random.key(seed)) for seed in range(10))
        keep("noisy", [_train(problem, NOISY, seed) for seed, problem in enumerate(noisy)])
        keep("seeds", [_train(helmholtz(4, 4), SMOOTH, seed, steps=50) for seed in range(10)])
        keep(
            "rescaled",
            [_train(rescaled_helmholtz(*sizes), SMOOTH, 0, steps=50) for sizes in RESCALINGS.values()],
        )
    finally:
        jax.config.update("jax_enable_x64", False)


def _spread(values: list[float], form: str = ".1e") -> str:
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def _contest_rows(name: str, runs: dict[str, list[Record]]) -> list[list[str]]:
    rivals = runs[f"{name}: jinns"]
    goal = np.median(finals := [_error(run) for run in rivals])
    rows = [
        [
            f"**{name}**",
            "jinns",
            f"{T} s",
            _spread(finals),
            "",
            "",
            f"{np.median([_curve(r)[0][0] for r in rivals]):.0f} s",
        ]
    ]
    for shape, marks in CONTESTS[name].entries:
        ours = runs[f"{name}: {shape.label}"]
        for mark, share in marks:
            errors, longest = [_error(run, mark * T) for run in ours], max(_curve(run)[-1][0] for run in ours)
            target = f"{1 / share:g}×" if share else "error 1e-9" if "B-splines" in shape.label else ""
            start, ratio = (
                np.median([_curve(run)[0][0] for run in ours]),
                float(f"{goal / np.median(errors):.2g}"),
            )
            rows.append(
                [
                    "",
                    shape.label,
                    f"{min(mark * T, longest):.0f} s",
                    _spread(errors),
                    f"{ratio:,g}×",
                    target,
                    f"{start:.0f} s",
                ]
            )
    return rows


def _test_row(name: str, runs: dict[str, list[Record]]) -> list[str]:
    _, shape, target = TESTS[name]
    ours = runs[f"{name}: {shape.label}"]
    times = [min((at for at, error in _curve(run) if error <= target), default=math.inf) for run in ours]
    return [
        name,
        shape.label,
        f"{target:.1e}",
        f"{_spread(times, '.0f')} s",
        _spread([_error(run) for run in ours]),
    ]


def report() -> str:
    runs = {entry: record["runs"] for entry, record in read(NAME).items()}
    noisy, seeds, rescaled = (
        [_error(run) for run in runs[entry]] for entry in ("noisy", "seeds", "rescaled")
    )
    (large,) = runs["large"]
    checks = [
        ["Test 1 with 18.1% noise, the paper's FBKAN, seeds 0 to 2", _spread(noisy[:3], ".4f"), "0.0646"],
        ["The same, seeds 0 to 9", _spread(noisy, ".4f"), ""],
        ["Helmholtz (4, 4) after 50 steps, seeds 0 to 9", _spread(seeds), "all converge"],
        *(
            [f"The same, seed 0, {how}", f"{error:.1e}", "within 10×"]
            for how, error in zip(RESCALINGS, rescaled, strict=True)
        ),
        [
            f"An FBKAN of {large['parameters']:,} parameters, {large['steps']} steps",
            f"{large['peak GB']:.1f} GB, error {_error(large):.1e}",
            "4 GB",
        ],
    ]
    contests = [row for name in CONTESTS for row in _contest_rows(name, runs)]
    tables = [
        table(["Problem", "Model", "Time", "Error", "Lower than jinns' by", "Target", "Start-up"], contests),
        table(
            ["The paper's test", "Model", "Target", "Time to reach it", "Error when cut short"],
            [_test_row(name, runs) for name in TESTS],
        ),
        table(["Check", "Result", "Target"], checks),
    ]
    return "\n\n".join(tables)
