"""The INN paper's smaller cases: classification, a learned activation and moving nodes; then Helmholtz."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ..._common.checks import Key
from ...problems import Box, Problem, catalogue
from ...problems.catalogue._inn import spiral_arm
from ...train import GridSchedule, Result, fit
from ...train._recipe import scheduled_adam
from ...zoo import FBKAN, INN, MLP, BSplines, Harmonics, Learned, Linear, Patch
from .._records import Record, Runs, read
from .._tables import spread, table
from .inn import ADAM, BATCH, papers_mlp

NAME = "inn-cases"
SEEDS = range(3)


def _adam(model: Any, problem: Problem, steps: int, **options: Any) -> Result:
    return fit(model, problem, scheduled_adam(steps), steps=steps, **options)


def spiral(data_key: Key, model_key: Key, key: Key) -> dict[str, float]:
    problem = catalogue.spiral(key=data_key)
    held_out, bounds = problem.test_data(), problem.bounds
    # A class's density at a point is the share of its arm that lies within the noise's reach.
    arms = [spiral_arm(np.arange(5000) / 5000, label) for label in (0, 1)]
    densities = np.array([[np.mean(np.abs(arm - x).max(1) <= 0.3) for arm in arms] for x in held_out.xs])
    papers = INN(2, 2, bounds=bounds, segments=20, initial_range=(0.98, 1.02), key=model_key)
    inn = INN(2, 2, bounds=bounds, segments=20, key=model_key)
    mlp = MLP([2, 64, 64, 2], bounds=bounds, fourier_features=32, key=model_key)
    errors = {
        "The limit: Bayes' rule with the true densities": held_out.error(densities),
        "INN, the paper's 5 epochs": fit(
            papers, problem, optax.adam(0.1), steps=275, batch_size=128, key=key
        ).error,
        "INN, scheduled Adam, batches of 256": _adam(inn, problem, 5000, batch_size=256, key=key).error,
        "MLP with Fourier features, likewise": _adam(mlp, problem, 5000, batch_size=256, key=key).error,
    }
    return {name: 1 - error for name, error in errors.items()}


def activation(data_key: Key, model_key: Key, key: Key) -> dict[str, Any]:
    problem = catalogue.sampled(lambda p: jnp.sin(2 * jnp.pi * p.x), Box(x=(0, 1)), 10_000, key=data_key)
    bases = [Patch(2, 2), Patch(2, 1, activation=Learned())]
    models = [
        INN(1, 1, bounds=problem.bounds, segments=5, modes=1, basis=basis, key=model_key) for basis in bases
    ]
    polynomial, learned = (_adam(model, problem, 20_000, batch_size=128, key=key) for model in models)
    mixture = np.asarray(learned.model.axes[0].basis.activation.mixture, float)
    return {
        "Error with polynomials": polynomial.error,
        "Error with the learned activation": learned.error,
        "Share of sin 2πx in the mixture, by norm": abs(mixture[1]) / np.linalg.norm(mixture),
    }


def _epochs(model: Any, problem: Problem, count: int, key: Key, optimiser: Any = ADAM) -> Result:
    steps = count * (len(problem.parts[0].extent) // BATCH)
    return fit(model, problem, optimiser, steps=steps, batch_size=BATCH, every=steps, key=key)


def _curve(bounds: Any, outputs: int, basis: Any, key: Key) -> INN:
    return INN(1, outputs, bounds=bounds, segments=5, modes=1, basis=basis, initial_range=(0, 1), key=key)


def _both(model: Any, problem: Problem, epochs: int, key: Key) -> list[Any]:
    return [_epochs(model, problem, epochs, key).error, fit(model, problem, steps=60, key=key).error]


def activations(data_key: Key, model_key: Key, key: Key) -> dict[str, Any]:
    """The paper fits the two curves apart. Outputs share nothing, so one model serves both."""
    problem = catalogue.two_curves(points=10_000, key=data_key)
    functions = {"exp": jnp.exp, "sigmoid": jax.nn.sigmoid, "tanh": jnp.tanh, "gelu": jax.nn.gelu}
    reproduced = {"xᵏ": None, "sin kπx": Harmonics(jnp.sin, jnp.pi)} | {
        f"{name} kx": Harmonics(function) for name, function in functions.items()
    }
    return {
        name: _both(_curve(problem.bounds, 2, Patch(2, 2, activation=own), model_key), problem, 100, key)
        for name, own in reproduced.items()
    }


def two_curves(data_key: Key, model_key: Key, key: Key) -> dict[str, Any]:
    problem = catalogue.two_curves(key=data_key)
    return {
        "INN, Q = 1, 12 parameters": _both(_curve(problem.bounds, 2, Linear(), model_key), problem, 100, key),
        "INN, Q = 2, 12 parameters": _both(
            _curve(problem.bounds, 2, Patch(2, 2), model_key), problem, 100, key
        ),
        "Sigmoid MLP, 3 × 21": _both(
            papers_mlp([1, 21, 21, 21, 2], problem.bounds, model_key), problem, 300, key
        ),
    }


def spiral_baselines(data_key: Key, model_key: Key, key: Key) -> dict[str, Any]:
    problem = catalogue.spiral(key=data_key)
    mlp = papers_mlp([2, 50, 50, 50, 50, 2], problem.bounds, model_key)
    inn = INN(2, 2, bounds=problem.bounds, segments=20, key=model_key)
    results: dict[str, Any] = {
        "Sigmoid MLP, 4 × 50, the paper's 2,000 epochs": _epochs(mlp, problem, 2000, key, optax.adam(0.1)),
        "INN, the default `fit`": fit(inn, problem, key=key),
    }
    return {name: 1 - result.error for name, result in results.items()}


def nodes(data_key: Key, model_key: Key, key: Key) -> dict[str, Any]:
    problem, schedule = catalogue.two_peaks(key=data_key), GridSchedule({2500: 20, 5000: 40})

    def error(trainable: bool) -> Any:
        model = INN(2, 1, bounds=problem.bounds, basis=Linear(), trainable_nodes=trainable, key=model_key)
        return _adam(model, problem, 10_000, batch_size=512, schedule=schedule, key=key).error

    return {"Error with uniform nodes": error(False), "Error with trainable nodes": error(True)}


def helmholtz(_: Key, model_key: Key, key: Key) -> dict[str, Any]:
    problem = catalogue.helmholtz(1, 4)

    def inn(basis: Any, segments: tuple[int, int]) -> INN:
        return INN(2, 1, bounds=problem.bounds, segments=segments, basis=basis, key=model_key)

    models = {
        "FBKAN, [2, 10, 1], 2×2, degree 5": FBKAN([2, 10, 1], bounds=problem.bounds, degree=5, key=model_key),
        "INN, s = P = 2, 16 × 64 segments": inn(Patch(2, 2), (16, 64)),
        "INN, s = P = 3, 16 × 48 segments": inn(Patch(3, 3), (16, 48)),
        "INN, s = P = 4, 8 × 32 segments": inn(Patch(4, 4), (8, 32)),
        "INN, B-splines of degree 5, 8 × 32 segments": inn(BSplines(5), (8, 32)),
    }
    return {name: _adam(model, problem, 30_000, key=key).error for name, model in models.items()}


CASES: dict[str, tuple[Callable[[Key, Key, Key], dict[str, Any]], str]] = {
    "Spiral, held-out accuracy": (spiral, ".1%"),
    "Spiral, further": (spiral_baselines, ".1%"),
    "SI 2.2: error on both curves, under its protocol; by the default `fit`": (activations, ".1e"),
    "SI 2.3: likewise": (two_curves, ".1e"),
    "sin 2πx on 5 segments, after 20,000 steps": (activation, ".4g"),
    "Two peaks, Q = 1, refined from 10 to 40 segments": (nodes, ".4f"),
    "Error on Helmholtz (1, 4) after 30,000 steps": (helmholtz, ".1e"),
}


def runs() -> Runs:
    def record(case: Any, seed: int) -> Record:
        return {"figures": case(*jax.random.split(jax.random.key(seed), 3)), "dtype": "float32", "seed": seed}

    return {
        f"{name}: {seed}": partial(record, case, seed) for name, (case, _) in CASES.items() for seed in SEEDS
    }


def report() -> str:
    stored, tables = read(NAME), []
    for name, (_, style) in CASES.items():
        found = [stored[f"{name}: {seed}"]["figures"] for seed in SEEDS]
        columns = {label: np.reshape([run[label] for run in found], (len(found), -1)).T for label in found[0]}
        rows = [
            [label, "; ".join(spread(list(seeds), style) for seeds in own)] for label, own in columns.items()
        ]
        tables.append(table([name, "Median and range"], rows))
    return "\n\n".join(tables)
