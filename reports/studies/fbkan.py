"""The FBKAN paper's tables and quoted errors, under its protocol and under the default `fit`."""

import time
from functools import cache, partial

import jax
import numpy as np
import optax

from ...problems import Problem
from ...train import GridSchedule, Result, fit
from ...zoo import count_parameters
from .._records import Record, Runs, read
from .._tables import spread, table
from ._fbkan_cases import CASES, NAME, Case, errors
from ._fbkan_figures import figures as figures

SECONDS = 45
"""The time limit of the default `fit`."""
DRAWN = ("Test 1, L", "Test 1, 9.6%", "Test 2", "Test 3", "Test 5", "KAN-1")
"""A case whose name holds one of these keeps its model of seed 0, for the figures."""
MISSES = ("Test 4, (1, 4), FBKAN-1, L = 16", "Test 4, (1, 4), KAN-2", "Test 4, (4, 4), KAN-3")
"""The cases whose median is over 1.5 times the paper's error."""

_adam = cache(optax.adam)


def _train(case: Case, seed: int) -> tuple[Result, Problem]:
    data_key, model_key, key = jax.random.split(jax.random.key(seed), 3)
    problem, ((_, grid), *later) = case.posed(data_key), case.grids
    model, schedule = case.model(problem, grid, model_key), GridSchedule(dict(later), rate_scale=0.8)
    return fit(model, problem, _adam(case.rate), steps=case.steps, schedule=schedule, key=key), problem


def _examined(case: Case, seed: int) -> Record:
    """How far the error wanders over the last fifth of the run, and where it settles once the rate falls."""
    result, problem = _train(case, seed)
    late = result.history.errors[result.history.error_steps > 0.8 * case.steps]
    settled = fit(result.model, problem, _adam(case.rate / 10), steps=1000, key=jax.random.key(seed))
    return _record(result, case, seed) | {
        "least": late.min(),
        "greatest": late.max(),
        "settled": settled.error,
    }


def _protocol(name: str, case: Case, seed: int) -> Record:
    began, (result, _) = time.process_time(), _train(case, seed)
    record = _record(result, case, seed) | {"CPU seconds": round(time.process_time() - began, 1)}
    if seed or not any(part in name for part in DRAWN):
        return record
    losses = [float(f"{block.mean():.3g}") for block in np.array_split(result.history.total, 80)]
    return record | {"losses": losses, "trained": result.model}


def _default(case: Case) -> Record:
    """On the protocol's last grid, and without its weight."""
    data_key, model_key, key = jax.random.split(jax.random.key(0), 3)
    problem = case.posed(data_key, weight=None)
    result = fit(case.model(problem, case.grids[-1][1], model_key), problem, time_limit=SECONDS, key=key)
    return _record(result, case, 0) | {"method": result.recipe.method, "time limit": SECONDS}


def _record(result: Result, case: Case, seed: int) -> Record:
    shape = {field: getattr(case, field) for field in ("widths", "subdomains", "degree", "grids", "rate")}
    settings = shape | {"parameters": count_parameters(result.model), "steps": result.steps}
    outcome = {"error": result.error, "status": result.status}
    return outcome | {"settings": settings, "dtype": str(result.model.dtype), "seed": seed}


def runs() -> Runs:
    found: Runs = {
        f"{n}: default": partial(_default, case)
        for n, case in CASES.items()
        if case.paper or "noise" not in n
    }
    found |= {
        f"{n}: {seed}": partial(_protocol, n, case, seed)
        for n, case in CASES.items()
        for seed in range(case.seeds)
    }
    return found | {
        f"{n}: examined {seed}": partial(_examined, CASES[n], seed) for n in MISSES for seed in range(3)
    }


def quick() -> Runs:
    name = "Test 1, L = 4"
    return {name: partial(_protocol, name, CASES[name]._replace(steps=200), 0)}


def report() -> str:
    stored, rows = read(NAME), []
    for name, case in CASES.items():
        if default := stored.get(f"{name}: default"):
            ratio = f"{np.median(errors(name)) / case.paper:.2f}" if case.paper else ""
            ours = [spread(errors(name), ".2g"), f"**{ratio}**" if float(ratio or 0) > 1.5 else ratio]
            rows.append([name, f"{case.paper or ''}", *ours, f"{default['error']:.1e}"])
    medians = [
        [name, str(CASES[name].paper)]
        + [
            f"{np.median([stored[f'{name}: examined {seed}'][field] for seed in range(3)]):.2g}"
            for field in ("least", "greatest", "settled")
        ]
        for name in MISSES
    ]
    tables = [
        table(["Case", "Paper", "Ours, its protocol", "Ours / paper", "Ours, default `fit`"], rows),
        table(
            [
                "The misses",
                "Paper",
                "Least in the last fifth",
                "Greatest",
                "After 1,000 more steps at a tenth of the rate",
            ],
            medians,
        ),
    ]
    return "\n\n".join(tables)
