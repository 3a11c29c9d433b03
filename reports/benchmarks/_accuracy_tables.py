"""The accuracy benchmark's stored curves, and the tables that are read off them."""

import math
from typing import Any

import numpy as np

from .._tables import spread, table
from ._accuracy_cases import CONTESTS, RESCALINGS, TESTS, T

Record = dict[str, Any]
Runs = dict[str, list[Record]]


def thinned(errors: list[tuple[float, float]]) -> str:
    """The last error in each second, as "seconds:error"."""
    return " ".join({math.ceil(at): f"{at:.2f}:{error:.3g}" for at, error in errors}.values())


def _curve(run: Record) -> list[tuple[float, ...]]:
    return [tuple(map(float, pair.split(":"))) for pair in run["errors"].split()]


def error_of(run: Record, seconds: float = math.inf) -> float:
    return [math.inf, *(error for at, error in _curve(run) if at <= seconds)][-1]


def tables(runs: Runs) -> str:
    contests = ["Problem", "Model", "Time", "Error", "Lower than jinns' by", "Target", "Start-up"]
    tests = ["The paper's test", "Model", "Target", "Time to reach it", "Error when cut short"]
    parts = [
        table(contests, [row for name in CONTESTS for row in _contest_rows(name, runs)]),
        table(tests, [_test_row(name, runs) for name in TESTS]),
        table(["Check", "Result", "Target"], _check_rows(runs)),
    ]
    return "\n\n".join(parts)


def _contest_rows(name: str, runs: Runs) -> list[list[str]]:
    rivals = runs[f"{name}: jinns"]
    goal = np.median(finals := [error_of(run) for run in rivals])
    rows = [[f"**{name}**", "jinns", f"{T} s", spread(finals), "", "", _start(rivals)]]
    for shape, marks in CONTESTS[name].entries:
        ours = runs[f"{name}: {shape.label}"]
        for mark, share in marks:
            errors = [error_of(run, mark * T) for run in ours]
            seconds = min(mark * T, max(_curve(run)[-1][0] for run in ours))
            target = f"{1 / share:g}×" if share else "error 1e-9" if "B-splines" in shape.label else ""
            ratio = f"{float(f'{goal / np.median(errors):.2g}'):,g}×"
            rows.append(["", shape.label, f"{seconds:.0f} s", spread(errors), ratio, target, _start(ours)])
    return rows


def _test_row(name: str, runs: Runs) -> list[str]:
    _, shape, target = TESTS[name]
    ours = runs[f"{name}: {shape.label}"]
    times = [min((at for at, error in _curve(run) if error <= target), default=math.inf) for run in ours]
    errors = [error_of(run) for run in ours]
    return [name, shape.label, f"{target:.1e}", f"{spread(times, '.0f')} s", spread(errors)]


def _check_rows(runs: Runs) -> list[list[str]]:
    noisy, seeds, rescaled = (list(map(error_of, runs[entry])) for entry in ("noisy", "seeds", "rescaled"))
    (large,), units = runs["large"], zip(RESCALINGS, rescaled, strict=True)
    size = f"An FBKAN of {large['parameters']:,} parameters, {large['steps']} steps"
    return [
        ["Test 1 with 18.1% noise, the paper's FBKAN, seeds 0 to 2", spread(noisy[:3], ".4f"), "0.0646"],
        ["The same, seeds 0 to 9", spread(noisy, ".4f"), ""],
        ["Helmholtz (4, 4) after 50 steps, seeds 0 to 9", spread(seeds), "all converge"],
        *([f"The same, seed 0, {how}", f"{error:.1e}", "within 10×"] for how, error in units),
        [size, f"{large['peak GB']:.1f} GB, error {error_of(large):.1e}", "4 GB"],
    ]


def _start(runs: list[Record]) -> str:
    return f"{np.median([_curve(run)[0][0] for run in runs]):.0f} s"
