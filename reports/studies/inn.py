"""The INN paper's figure 3, table 1, and figure 4a: the epochs to a training MSE of 4e-4."""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import optax
from matplotlib.figure import Figure

from ..._common.checks import Key
from ...problems import Data, Problem, catalogue
from ...train import Result, fit
from ...zoo import INN, MLP, count_parameters, partition, predict
from .._records import Record, Runs, read
from .._style import COLOURS, labelled, panels
from .._tables import table
from ._inn_figures import parameter_counts, shape_functions

NAME = "inn"
BATCH, TARGET, MOST_EPOCHS = 128, 4e-4, 1000
SECONDS = 30
"""The time limit of the default `fit`."""
OUTPUTS = ["Borehole", "Piston", "Circuit", "Robot arm", "Wing"]


class Case(NamedTuple):
    build: Callable[[Key], Any]
    optimiser: optax.GradientTransformation
    paper: int | None
    seeds: int = 3


def papers_inn(segments: int, modes: int, key: Key) -> INN:
    return INN(10, 5, bounds=[(0, 1)] * 10, segments=segments, modes=modes, initial_range=(0, 1), key=key)


def papers_mlp(widths: list[int], bounds: Any, key: Key, deviation: float = 0.01) -> MLP:
    """Sigmoids, inputs scaled to [0, 1], and every parameter drawn from a normal distribution."""
    doubled = [(2 * low - high, high) for low, high in bounds]
    params, rest = partition(MLP(widths, bounds=doubled, activation=jax.nn.sigmoid, key=key))
    return eqx.combine(optax.tree.scale(deviation, optax.tree.random_like(key, params)), rest)


def _tuned_mlp(hidden: list[int], key: Key) -> MLP:
    return MLP([10, *hidden, 5], bounds=[(0, 1)] * 10, activation=jax.nn.gelu, key=key)


ADAM = optax.adam(1e-3)
CASES = {
    "INN, 4 segments, 10 modes": Case(partial(papers_inn, 4, 10), ADAM, 19, seeds=21),
    "INN, 10 segments, 14 modes": Case(partial(papers_inn, 10, 14), ADAM, 14, seeds=21),
    "Sigmoid MLP, 2 × 40": Case(partial(papers_mlp, [10, 40, 40, 5], [(0, 1)] * 10), ADAM, 253),
    "Sigmoid MLP, 3 × 100": Case(partial(papers_mlp, [10, 100, 100, 100, 5], [(0, 1)] * 10), ADAM, 45),
    "Tuned MLP, 2 × 40": Case(partial(_tuned_mlp, [40] * 2), optax.adam(1e-2), None),
    "Tuned MLP, 3 × 100": Case(partial(_tuned_mlp, [100] * 3), optax.adam(1e-2), None),
}


def run(case: Case, seed: int, epochs: int = MOST_EPOCHS) -> dict[str, Any]:
    data_key, model_key, fit_key = jax.random.split(jax.random.key(seed), 3)
    problem, model = catalogue.engineering(key=data_key), case.build(model_key)
    epoch = len(problem.terms["data"].extent) // BATCH

    def reached(result: Result) -> bool:
        return bool(result.history.total[-epoch:].mean() <= TARGET)

    options: dict[str, Any] = {"batch_size": BATCH, "every": epoch, "callbacks": [reached], "key": fit_key}
    result = fit(model, problem, case.optimiser, steps=epochs * epoch, **options)
    return _record(result, problem, seed) | {"epochs": result.steps // epoch, "reached": reached(result)}


def _default(case: Case) -> Record:
    data_key, model_key, key = jax.random.split(jax.random.key(0), 3)
    problem = catalogue.engineering(key=data_key)
    result = fit(case.build(model_key), problem, time_limit=SECONDS, key=key)
    return _record(result, problem, 0) | {"method": result.recipe.method, "time limit": SECONDS}


def _record(result: Result, problem: Problem, seed: int) -> Record:
    held_out, model = problem.reference, result.model
    assert isinstance(held_out, Data)
    errors = np.mean((predict(model, held_out.xs) - held_out.ys) ** 2, axis=0).tolist()
    return {
        "held-out MSE": errors,
        "parameters": count_parameters(model),
        "dtype": str(model.dtype),
        "seed": seed,
    }


def runs() -> Runs:
    protocol: Runs = {
        f"{n}: {seed}": partial(run, case, seed) for n, case in CASES.items() for seed in range(case.seeds)
    }
    return protocol | {f"{name}: default": partial(_default, case) for name, case in CASES.items()}


def quick() -> Runs:
    return {"Tuned MLP": partial(run, CASES["Tuned MLP, 2 × 40"], 0, epochs=1)}


def _seeds(name: str) -> list[Record]:
    stored = read(NAME)
    return [stored[f"{name}: {seed}"] for seed in range(CASES[name].seeds)]


def _epochs(name: str) -> list[float]:
    return [run["epochs"] if run["reached"] else np.inf for run in _seeds(name)]


def report() -> str:
    counts, errors = [], []
    for name, case in CASES.items():
        epochs, default = _epochs(name), read(NAME)[f"{name}: default"]
        more = f"{_summary(epochs)} of {len(epochs)}" if len(epochs) > 3 else ""
        counts.append([name, f"{default['parameters']:,}", str(case.paper or ""), _summary(epochs[:3]), more])
        at_stop = np.median([run["held-out MSE"] for run in _seeds(name)], axis=0)
        pairs = zip(at_stop, default["held-out MSE"], strict=True)
        errors.append([name, *(f"{ours:.0e}; {best:.0e}" for ours, best in pairs)])
    tables = [
        table(["Epochs", "Parameters", "Paper", "Seeds 0 to 2", "More seeds"], counts),
        table(["Held-out MSE: at that stop; by the default `fit`", *OUTPUTS], errors),
        parameter_counts(),
    ]
    return "\n\n".join(tables)


def figures() -> dict[str, Figure]:
    figure, ax = panels(1, 1, 5, 3.6)
    for family, marker in {"INN": "o", "Sigmoid MLP": "s", "Tuned MLP": "^"}.items():
        names, colour = [name for name in CASES if name.startswith(family)], COLOURS[family[-3:]]
        sizes = [_seeds(name)[0]["parameters"] for name in names]
        low, middle, high = np.percentile([_epochs(name)[:3] for name in names], [0, 50, 100], axis=1)
        ax.errorbar(sizes, middle, [middle - low, high - middle], color=colour, marker=marker, label=family)
        if all(papers := [CASES[name].paper for name in names]):
            ax.plot(
                sizes, papers, ":", color=colour, marker=marker, fillstyle="none", label=f"{family}, paper"
            )
    labelled(ax, "Parameters", "Epochs to a training MSE of 4e-4", xscale="log", yscale="log")
    ax.set_xticks(ticks := [2500, 5000, 10_000, 20_000], map("{:,}".format, ticks))
    ax.set_xticks([], minor=True)
    return {"3-shape-functions": shape_functions(), "4a-epochs": figure}


def _summary(epochs: list[float]) -> str:
    return f"{median(epochs)} ({min(epochs)} to {max(epochs)})"
