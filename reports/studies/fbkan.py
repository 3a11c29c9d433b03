"""The FBKAN paper's tables and quoted errors, under its protocol and under the default `fit`."""

import time
from functools import cache, partial

import jax
import numpy as np
import optax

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

_adam = cache(optax.adam)


def _protocol(name: str, case: Case, seed: int) -> Record:
    data_key, model_key, key = jax.random.split(jax.random.key(seed), 3)
    problem, ((_, grid), *later), began = case.posed(data_key), case.grids, time.process_time()
    model, schedule = case.model(problem, grid, model_key), GridSchedule(dict(later), rate_scale=0.8)
    result = fit(model, problem, _adam(case.rate), steps=case.steps, schedule=schedule, key=key)
    record = _record(result, case, seed) | {"CPU seconds": round(time.process_time() - began, 1)}
    if seed or not any(part in name for part in DRAWN):
        return record
    losses = [float(f"{block.mean():.3g}") for block in np.array_split(result.history.total, 80)]
    return record | {"losses": losses, "trained": result.model}


def _default(case: Case, seconds: float) -> Record:
    """On the protocol's last grid, and without its weight."""
    data_key, model_key, key = jax.random.split(jax.random.key(0), 3)
    problem = case.posed(data_key, weight=None)
    result = fit(case.model(problem, case.grids[-1][1], model_key), problem, time_limit=seconds, key=key)
    return _record(result, case, 0) | {"method": result.recipe.method, "time limit": seconds}


def _record(result: Result, case: Case, seed: int) -> Record:
    shape = {field: getattr(case, field) for field in ("widths", "subdomains", "degree", "grids", "rate")}
    settings = shape | {"parameters": count_parameters(result.model), "steps": result.steps}
    outcome = {"error": result.error, "status": result.status}
    return outcome | {"settings": settings, "dtype": str(result.model.dtype), "seed": seed}


def runs() -> Runs:
    return {
        f"{name}: default": partial(_default, case, SECONDS)
        for name, case in CASES.items()
        if case.paper or "noise" not in name
    } | {
        f"{name}: {seed}": partial(_protocol, name, case, seed)
        for name, case in CASES.items()
        for seed in range(case.seeds)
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
    return table(["Case", "Paper", "Ours, its protocol", "Ours / paper", "Ours, default `fit`"], rows)
