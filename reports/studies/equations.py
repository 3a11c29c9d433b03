"""The default `fit` on harder equations, and what the adaptive methods and several levels gain under Adam."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..._common.checks import Key
from ...problems import Problem, Residual, catalogue
from ...train import Attention, Balancing, Marching, Resampling, fit
from ...train._recipe import scheduled_adam
from ...zoo import (
    FBKAN,
    INN,
    MLP,
    BSplines,
    Constrained,
    Cyclic,
    Full,
    Multilevel,
    count_parameters,
    graded_nodes,
)
from .._records import Record, Runs, in_float64, read
from .._tables import spread, table

NAME = "equations"
SEEDS = range(3)
Build = Callable[..., Any]


def _splines(degree: int, outputs: int = 1, **grid: Any) -> Build:
    return lambda bounds, key: INN(
        len(bounds), outputs, bounds=bounds, basis=BSplines(degree), core=Full(), key=key, **grid
    )


class Target(NamedTuple):
    problem: Callable[[Key], Problem]
    model: str
    build: Build
    goal: str


_SHOCK = [graded_nodes(-1, 1, {0: 5e-4}, 0.05, 0.08), graded_nodes(0, 1, {0.35: 6e-3}, 0.05, 0.1)]
_LAYERS = [
    graded_nodes(-1, 1, {-1: 1e-4, -0.49: 2e-3, 0: 5e-3, 0.49: 2e-3, 1: 1e-4}, 0.04, 0.16),
    graded_nodes(0, 1, {0: 2e-4}, 0.08, 1.2),
]
TARGETS = {
    "Burgers, ν = 0.01/π": Target(
        lambda _: catalogue.burgers(0.01 / np.pi), "INN, degree 9, graded", _splines(9, nodes=_SHOCK), "1e-6"
    ),
    "Burgers, ν = 0.01": Target(lambda _: catalogue.burgers(), "The same", _splines(9, nodes=_SHOCK), ""),
    "Allen-Cahn": Target(
        lambda _: catalogue.allen_cahn(), "INN, degree 7, graded", _splines(7, nodes=_LAYERS), "1e-4"
    ),
    "Kovasznay flow": Target(
        lambda _: catalogue.kovasznay(), "INN, degree 9, 8×16", _splines(9, 3, segments=(8, 16)), "1e-5"
    ),
    "Poisson with a hole": Target(
        lambda _: catalogue.holed_plate(), "INN, degree 9, 32×32", _splines(9, segments=32), "1e-5"
    ),
    "The same, on an FBKAN": Target(
        lambda _: catalogue.holed_plate(),
        "4×4, width 3, grid (4, 1), degree (7, 5)",
        partial(FBKAN, [2, 3, 1], subdomains=4, grid=(4, 1), degree=(7, 5)),
        "1e-5",
    ),
    "Predators, ten periods": Target(
        lambda _: catalogue.predators(), "INN, degree 9, 500", _splines(9, 2, segments=500), "1e-5"
    ),
    "Multiscale Poisson": Target(
        lambda _: catalogue.multiscale(), "INN, degree 9, 64×64", _splines(9, segments=64), ""
    ),
    "The unknown k, at 1% noise": Target(
        lambda key: catalogue.inverse_diffusion(key=key),
        "INN, degree 7, 10×10",
        _splines(7, segments=10),
        "1e-2",
    ),
}


def _multiscale() -> Problem:
    whole: Any = catalogue.multiscale(3)
    terms = whole.terms | {"pde": Residual(whole.terms["pde"].function, points=2048, weight=1e-5)}
    return Problem(whole.domain, terms, reference=whole.reference)


def _levels(*counts: int) -> Build:
    def build(bounds: Any, key: Key) -> Multilevel:
        level = partial(FBKAN, [2, 3, 1], bounds=bounds, grid=3, degree=4)
        return Multilevel([level(subdomains=n, key=jax.random.fold_in(key, n)) for n in counts])

    return build


def _phases() -> Problem:
    whole = catalogue.allen_cahn()
    return Problem(whole.domain, {"pde": whole.terms["pde"]}, reference=whole.reference)


def _phase_model(bounds: Any, key: Key) -> Constrained:
    ring = Cyclic(MLP([3, 20, 20, 20, 1], bounds=[(-1, 1)] * 3, key=key), bounds=bounds, axes=0)
    return Constrained(ring, lambda x, u: x[0] ** 2 * jnp.cos(jnp.pi * x[0]) + x[1] * u)


class Trial(NamedTuple):
    problem: Callable[[], Problem]
    steps: int
    variants: dict[str, tuple[Build, Any]]
    """Each one's model, and its `adapt`."""


def _adapted(build: Build, *methods: Any) -> dict[str, tuple[Build, Any]]:
    return {"plain": (build, ()), **{f"`{type(method).__name__}()`": (build, method) for method in methods}}


TRIALS = {
    "Poisson with three scales, FBKAN": Trial(
        _multiscale, 5000, {"16×16 alone": (_levels(16), ()), "with 1×1 and 4×4": (_levels(1, 4, 16), ())}
    ),
    "Allen-Cahn, MLP with exact conditions": Trial(
        _phases, 10_000, _adapted(_phase_model, Attention(), Resampling())
    ),
    "Helmholtz (1, 4) without weights, FBKAN": Trial(
        partial(catalogue.helmholtz, weight=None),
        4000,
        _adapted(partial(FBKAN, [2, 5, 1], degree=5), Balancing()),
    ),
    "Predators, two periods, FBKAN": Trial(
        partial(catalogue.predators, 2), 20_000, _adapted(partial(FBKAN, [1, 4, 2], subdomains=8), Marching())
    ),
}


def _run(pose: Callable[[Key], Problem], build: Build, **options: Any) -> Record:
    record: Record = {"runs": []}
    for seed in SEEDS:
        data_key, model_key, key = jax.random.split(jax.random.key(seed), 3)
        problem = pose(data_key)
        problem.test_data()  # The reference's own cost is no part of training.
        jax.clear_caches()
        began = time.perf_counter()
        model = build(bounds=problem.bounds, key=model_key)
        result = fit(model, problem, progress=False, key=key, **options)
        error = abs(result.unknowns["k"] / 0.1 - 1) if result.unknowns else result.error
        record["runs"].append(
            {"error": error, "seconds": time.perf_counter() - began, "status": result.status, "seed": seed}
        )
        record |= {"parameters": count_parameters(model), "dtype": model.dtype.name}
    return record


def runs() -> Runs:
    def trial(case: Trial, build: Build, adapt: Any) -> Record:
        options = {"optimiser": scheduled_adam(case.steps), "steps": case.steps, "every": case.steps}
        return _run(lambda _: case.problem(), build, adapt=adapt, **options)

    return {
        n: partial(in_float64, partial(_run, target.problem, target.build)) for n, target in TARGETS.items()
    } | {
        f"{name}: {label}": partial(trial, case, *variant)
        for name, case in TRIALS.items()
        for label, variant in case.variants.items()
    }


def report() -> str:
    stored = read(NAME)

    def cells(entry: str) -> list[str]:
        errors, times = ([run[field] for run in stored[entry]["runs"]] for field in ("error", "seconds"))
        return [f"{stored[entry]['parameters']:,}", spread(errors), f"{np.median(times):.0f} s"]

    targets = [[name, target.model, *cells(name), target.goal] for name, target in TARGETS.items()]
    trials = [
        ["" if index else f"{name}, {trial.steps:,} steps", label, *cells(f"{name}: {label}")]
        for name, trial in TRIALS.items()
        for index, label in enumerate(trial.variants)
    ]
    figures = ["Parameters", "Error", "Time"]
    tables = (
        table(["The default `fit`", "Model", *figures, "Target"], targets),
        table(["Adam", "Variant", *figures], trials),
    )
    return "\n\n".join(tables)
