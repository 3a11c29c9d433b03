"""Fig. 4a of the INN paper: the epochs that each model needs to reach a training MSE of 4e-4."""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import optax

from ..._common.checks import Key
from ...problems import Data, catalogue
from ...train import Result, fit
from ...zoo import INN, MLP, count_parameters, partition, predict
from .._records import environment, read, store, table

NAME = "inn"
BATCH, TARGET, MOST_EPOCHS = 128, 4e-4, 1000
OUTPUTS = ["Borehole", "Piston", "Circuit", "Robot arm", "Wing"]


class Case(NamedTuple):
    build: Callable[[Key], Any]
    optimiser: optax.GradientTransformation
    paper: int | None
    seeds: int = 3


def papers_inn(segments: int, modes: int, key: Key) -> INN:
    return INN(10, 5, bounds=[(0, 1)] * 10, segments=segments, modes=modes, initial_range=(0, 1), key=key)


def _papers_mlp(hidden: list[int], key: Key) -> MLP:
    """Sigmoids, inputs left in [0, 1], and every parameter drawn from N(0, 0.01²)."""
    model = MLP([10, *hidden, 5], bounds=[(-1, 1)] * 10, activation=jax.nn.sigmoid, key=key)
    params, rest = partition(model)
    return eqx.combine(optax.tree.scale(0.01, optax.tree.random_like(key, params)), rest)


def _tuned_mlp(hidden: list[int], key: Key) -> MLP:
    return MLP([10, *hidden, 5], bounds=[(0, 1)] * 10, activation=jax.nn.gelu, key=key)


ADAM = optax.adam(1e-3)
CASES = {
    "INN, 4 segments, 10 modes": Case(partial(papers_inn, 4, 10), ADAM, 19, seeds=21),
    "INN, 10 segments, 14 modes": Case(partial(papers_inn, 10, 14), ADAM, 14, seeds=21),
    "Sigmoid MLP, 2 × 40": Case(partial(_papers_mlp, [40] * 2), ADAM, 253),
    "Sigmoid MLP, 3 × 100": Case(partial(_papers_mlp, [100] * 3), ADAM, 45),
    "Tuned MLP, 2 × 40": Case(partial(_tuned_mlp, [40] * 2), optax.adam(1e-2), None),
    "Tuned MLP, 3 × 100": Case(partial(_tuned_mlp, [100] * 3), optax.adam(1e-2), None),
}


def run(case: Case, seed: int) -> dict[str, Any]:
    data_key, model_key, fit_key = jax.random.split(jax.random.key(seed), 3)
    problem, model = catalogue.engineering(key=data_key), case.build(model_key)
    epoch = len(problem.terms["data"].extent) // BATCH

    def reached(result: Result) -> bool:
        return bool(result.history.total[-epoch:].mean() <= TARGET)

    options: dict[str, Any] = {"batch_size": BATCH, "every": epoch, "callbacks": [reached], "key": fit_key}
    result = fit(model, problem, case.optimiser, steps=MOST_EPOCHS * epoch, **options)
    held_out = problem.reference
    assert isinstance(held_out, Data)
    errors = np.mean((predict(result.model, held_out.xs) - held_out.ys) ** 2, axis=0)
    outcome = {"epochs": result.steps // epoch, "reached": reached(result), "held-out MSE": errors.tolist()}
    return outcome | {"parameters": count_parameters(model), "dtype": str(model.dtype), "seed": seed}


def rerun() -> None:
    for name, case in CASES.items():
        for seed in range(case.seeds):
            store(NAME, f"{name}: {seed}", run(case, seed) | environment())


def report() -> str:
    stored, rows = read(NAME), []
    for name, case in CASES.items():
        runs = [stored[f"{name}: {seed}"] for seed in range(case.seeds)]
        epochs = [run["epochs"] if run["reached"] else np.inf for run in runs]
        more = f"{_summary(epochs)} of {len(epochs)}" if len(epochs) > 3 else ""
        errors = [f"{error:.0e}" for error in np.median([run["held-out MSE"] for run in runs], axis=0)]
        rows.append(
            [name, f"{runs[0]['parameters']:,}", str(case.paper or ""), _summary(epochs[:3]), more, *errors]
        )
    return table(["Model", "Parameters", "Epochs, paper", "Seeds 0 to 2", "More seeds", *OUTPUTS], rows)


def _summary(epochs: list[float]) -> str:
    return f"{median(epochs)} ({min(epochs)} to {max(epochs)})"
