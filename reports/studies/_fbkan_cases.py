"""The FBKAN paper's five tests with the settings of its appendix A."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import jax
import optax

from ..._common.checks import Key
from ...problems import Problem, catalogue
from ...train import GridSchedule, fit
from ...zoo import FBKAN, KAN, count_parameters
from .._records import environment, read, store, table

NAME = "fbkan"


@dataclasses.dataclass(frozen=True)
class Case:
    problem: Callable[[Key], Problem]
    widths: tuple[int, ...]
    rate: float
    steps: int
    paper: tuple[float, float]
    """The paper's errors for the KAN and the FBKAN."""
    subdomains: int = 2
    grid: int = 5
    degree: int = 3
    extensions: dict[int, int] = dataclasses.field(default_factory=dict)


def _noisy_chirp(key: Key) -> Problem:
    return catalogue.chirp(points=600, noise=0.181, key=key)


def _ripples(key: Key) -> Problem:
    return catalogue.ripples(key=key)


def _two_scales(subdomains: int, error: float, extensions: dict[int, int]) -> Case:
    problem = catalogue.two_scales()
    return Case(lambda _: problem, (1, 10, 1), 0.01, 4000, (0.2407, error), subdomains, extensions=extensions)


CASES = {
    "1, 18.1% noise": Case(_noisy_chirp, (1, 5, 1), 0.04, 4000, (0.1404, 0.0646), subdomains=4),
    "2, fixed grid": Case(_ripples, (2, 10, 1), 0.02, 2400, (0.236, 0.0743)),
    "2, extended grid": Case(
        _ripples, (2, 5, 1), 0.02, 2400, (0.0810, 0.0227), extensions={600: 10, 1200: 25, 1800: 30}
    ),
    "3, L = 4": _two_scales(4, 0.0898, {1000: 10, 2000: 15, 3000: 20}),
    "3, L = 8": _two_scales(8, 0.0369, {1000: 10, 2000: 15}),
    "4, (1, 4)": Case(
        lambda _: catalogue.helmholtz(1, 4), (2, 10, 1), 5e-3, 10_000, (0.0259, 0.0102), degree=5
    ),
    "4, (4, 4)": Case(
        lambda _: catalogue.helmholtz(4, 4), (2, 10, 1), 5e-3, 10_000, (0.5465, 0.0267), degree=5
    ),
    "5, c = √2": Case(
        lambda _: catalogue.wave(), (2, 10, 1), 1e-3, 60_000, (0.1402, 0.0153), grid=10, degree=5
    ),
}


def run(case: Case, kind: str, seed: int) -> dict[str, Any]:
    data_key, model_key, fit_key = jax.random.split(jax.random.key(seed), 3)
    problem, began = case.problem(data_key), time.perf_counter()
    shape: dict[str, Any] = {
        "bounds": problem.bounds,
        "grid": case.grid,
        "degree": case.degree,
        "key": model_key,
    }
    model = (
        KAN(case.widths, **shape)
        if kind == "KAN"
        else FBKAN(case.widths, subdomains=case.subdomains, **shape)
    )
    schedule = GridSchedule(case.extensions, rate_scale=0.8)
    result = fit(model, problem, optax.adam(case.rate), steps=case.steps, schedule=schedule, key=fit_key)
    outcome = {
        "error": result.error,
        "status": result.status,
        "seconds": round(time.perf_counter() - began, 1),
    }
    settings = {"parameters": count_parameters(result.model), "dtype": str(model.dtype), "seed": seed}
    return outcome | settings | environment()


def rerun() -> None:
    for name, case in CASES.items():
        for kind in ("KAN", "FBKAN"):
            store(NAME, f"{name}: {kind}", run(case, kind, seed=0))


def report() -> str:
    stored, rows = read(NAME), []
    for name, case in CASES.items():
        kan, fbkan = (stored[f"{name}: {kind}"]["error"] for kind in ("KAN", "FBKAN"))
        errors = [f"{error:.4f}" for error in (case.paper[0], kan, case.paper[1], fbkan)]
        rows.append([name, *errors, f"{fbkan / case.paper[1]:.2f}"])
    return table(
        ["Test", "KAN, paper", "KAN, ours", "FBKAN, paper", "FBKAN, ours", "FBKAN, ours / paper"], rows
    )
