"""Every kind of model on the same problems, with about 1,000 parameters each, as error against time."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

from ..._common.checks import Key
from ...problems import Box, Point, Problem, catalogue
from ...problems._problem import numbered_box
from ...train import Result, fit
from ...zoo import FBKAN, INN, KAN, MLP, BSplines, Full, count_parameters
from ...zoo._model import cube
from .._records import Record, Runs, in_float64, read
from .._style import COLOURS, DASHES, panels
from .._tables import spread, table

NAME = "comparison"
SECONDS, SEEDS = 20, range(3)


def _hyperbolas(p: Point) -> Any:
    return jnp.sin(8 * jnp.pi * p.x * p.y + 1)


def _tilted(p: Point) -> Any:
    """A ridge and a bump, along none of the axes."""
    x = jnp.stack([getattr(p, f"x{axis}") for axis in range(6)])
    turned = np.cos(np.outer(np.arange(1, 5), np.arange(6) + 0.5) ** 1.3) @ x
    return jnp.sin(turned[0]) / (1 + jnp.sum(turned[1:] ** 2) / 2)


PROBLEMS: dict[str, Callable[[Key], Problem]] = {
    "Helmholtz (4, 4), separable": lambda _: catalogue.helmholtz(4, 4, weight=None),
    "A circular front": lambda _: catalogue.front(0.1),
    "Burgers, ν = 0.01": lambda _: catalogue.burgers(),
    "Data from sin(8πxy + 1)": lambda key: catalogue.sampled(
        _hyperbolas, Box(x=(-1, 1), y=(-1, 1)), 8000, key=key
    ),
    "Data in six dimensions": lambda key: catalogue.sampled(_tilted, numbered_box(cube(6).T), 8000, key=key),
}
MODELS = {
    "KAN": {2: partial(KAN, [2, 12, 1], grid=(28, 3), degree=(7, 5)), 6: partial(KAN, [6, 12, 1], degree=5)},
    "FBKAN": {
        2: partial(FBKAN, [2, 3, 1], subdomains=3, grid=(6, 2), degree=(7, 5)),
        6: partial(FBKAN, [6, 4, 1], subdomains=(2, 2, 1, 1, 1, 1), grid=2, degree=5),
    },
    "INN, CP": {
        2: partial(INN, 2, 1, segments=43, modes=10, basis=BSplines(7)),
        6: partial(INN, 6, 1, segments=2, modes=24, basis=BSplines(5)),
    },
    "INN, full": {
        2: partial(INN, 2, 1, segments=25, basis=BSplines(7), core=Full()),
        6: partial(INN, 6, 1, segments=1, basis=BSplines(2), core=Full()),
    },
    "MLP, tanh": {2: partial(MLP, [2, 30, 30, 1]), 6: partial(MLP, [6, 28, 28, 1])},
    "MLP, sine": {
        2: partial(MLP, [2, 30, 30, 1], activation=jnp.sin),
        6: partial(MLP, [6, 28, 28, 1], activation=jnp.sin, frequency=2),
    },
}
"""The shape for each number of inputs. None is tuned to a problem."""


def _run(name: str, kind: str, seed: int, seconds: float) -> Record:
    data_key, model_key, key = jax.random.split(jax.random.key(seed), 3)
    problem, curve = PROBLEMS[name](data_key), []
    problem.test_data()  # The reference's own cost is no part of training.
    jax.clear_caches()
    began = time.perf_counter()

    def note(result: Result) -> None:
        curve.append([round(time.perf_counter() - began, 1), float(f"{result.error:.2g}")])

    model = MODELS[kind][len(problem.bounds)](bounds=problem.bounds, key=model_key)
    result = fit(model, problem, time_limit=seconds, callbacks=[note], every=2, progress=False, key=key)
    settings = {"parameters": count_parameters(model), "time limit": seconds, "method": result.recipe.method}
    return {"error": result.error, "curve": curve[:: -1 - len(curve) // 24][::-1], "seed": seed} | settings


def runs() -> Runs:
    return {
        f"{name}: {kind}: {seed}": partial(in_float64, partial(_run, name, kind, seed, SECONDS))
        for name in PROBLEMS
        for kind in MODELS
        for seed in SEEDS
    }


def _seeds(name: str, kind: str) -> list[Record]:
    """From the least error to the greatest."""
    stored = read(NAME)
    return sorted((stored[f"{name}: {kind}: {seed}"] for seed in SEEDS), key=lambda run: run["error"])


def report() -> str:
    def cells(name: str) -> list[str]:
        errors = [[run["error"] for run in _seeds(name, kind)] for kind in MODELS]
        best = min(errors, key=lambda own: own[1])
        return [f"**{spread(own, '.0e')}**" if own is best else spread(own, ".0e") for own in errors]

    return table([f"Error after {SECONDS} s", *MODELS], [[name, *cells(name)] for name in PROBLEMS])


def figures() -> dict[str, Figure]:
    figure, axes = panels(2, 3)
    for ax, name in zip(axes.flat, PROBLEMS, strict=False):
        for kind in MODELS:
            dash = DASHES[kind.endswith(("full", "sine"))]
            seconds, errors = np.transpose(_seeds(name, kind)[1]["curve"])
            colour = COLOURS[kind.split(",")[0]]
            ax.plot(seconds, errors, dash, color=colour, marker="o", markevery=[-1], markersize=4, label=kind)
        ax.set(xlim=(0, SECONDS + 3), xlabel="Seconds", ylabel="Relative L2 error", title=name, yscale="log")
    axes[1, 2].legend(*axes[0, 0].get_legend_handles_labels(), loc="center", frameon=False, handlelength=4)
    axes[1, 2].set_axis_off()
    return {"errors": figure}
