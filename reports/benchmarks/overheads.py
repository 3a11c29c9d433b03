"""What surrounds the steps: imports, grid extension, memory, growth with the points, and the estimators."""

import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import jax
import numpy as np

from ... import train
from ...problems import Problem, Residual, catalogue
from ...zoo import FBKAN, extend_grid, predict
from .._records import Record, Runs, environment, read
from .._tables import table
from ._jobs import time_model
from ._processes import apart, peak_gigabytes
from ._shapes import SHAPES, Shape
from ._timing import cost, time_fit

NAME = "overheads"
Rows = list[list[str]]


def _peer(name: str) -> Any:
    """Only the benchmark's environment has them."""
    return import_module(f"._{name.lower()}", __package__)


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def imports() -> Rows:
    def seconds(module: str) -> float:
        return cost(
            partial(subprocess.run, [sys.executable, "-c", f"import {module}"], check=True), 4
        ).seconds

    modules = ["jax", "kanzoo.zoo", "kanzoo.train", "jaxkan.models.KAN", "kan", "pyinn.train"]
    return [
        ["A new process that imports", *(f"`{m}`" for m in modules)],
        ["takes", *(_time(seconds(m)) for m in modules)],
    ]


def _ours(job: str, shape: Shape, xs: np.ndarray) -> Callable[[], Any]:
    model = shape.model()
    return (
        partial(predict, model, xs)
        if job == "predictor"
        else partial(extend_grid, model, 2 * shape.grid, points=xs)
    )


def extension() -> Rows:
    rows = []
    for shape, points in [
        (SHAPES[0], 1000),
        (SHAPES[0], 100_000),
        (SHAPES[1], 2000),
        (SHAPES[2], 1000),
        (SHAPES[4], 300),
    ]:
        xs = shape.data(points)[0]
        ours = cost(_ours("extender", shape, xs))
        peers = [cost(_peer(name).extender(shape, xs)) for name in ("jaxKAN", "pykan")]
        times = [f"{_time(own.seconds)} ({_time(own.first)})" for own in (ours, *peers)]
        rows.append([str(shape), f"{points:,}", *times, f"**{min(peers).seconds / ours.seconds:.1f}×**"])
    return [["Doubling the grid (first call)", "Points", "kanzoo", "jaxKAN", "pykan", "Ratio"], *rows]


def _growth_in_memory(library: str, job: str, shape: Shape, points: int) -> float:
    xs = np.random.default_rng(0).random((points, shape.widths[0]), np.float32)
    make = partial(_ours, job) if library == "kanzoo" else getattr(_peer(library), job)
    jax.block_until_ready(make(shape, xs[:64])())
    before = peak_gigabytes()
    jax.block_until_ready(make(shape, xs)())
    return peak_gigabytes() - before


def memory() -> Rows:
    cases = [
        ("predictor", SHAPES[0], 4_000_000),
        ("predictor", SHAPES[2], 50_000),
        ("extender", SHAPES[0], 1_000_000),
    ]
    libraries, names = ("kanzoo", "jaxKAN", "pykan"), {"predictor": "`predict`", "extender": "`extend_grid`"}
    rows = [
        [f"{names[job]}, {shape}", f"{points:,}"]
        + [f"{1e3 * apart(_growth_in_memory, library, job, shape, points):,.0f} MB" for library in libraries]
        for job, shape, points in cases
    ]
    return [["Growth of the peak memory", "Points", *libraries], *rows]


def _newton_step(subdomains: int, points: int) -> float:
    whole: Any = catalogue.helmholtz(4, 4, weight=None)
    problem = Problem(
        whole.domain, whole.terms | {"pde": Residual(whole.terms["pde"].function, points=points)}
    )
    model = FBKAN([2, 3, 1], bounds=problem.bounds, subdomains=subdomains, degree=5, key=jax.random.key(0))
    return time_fit(model, problem, None, blocks=4, every=1)[0].fastest


def scaling() -> Rows:
    def through(job: str, shape: Shape, points: int) -> float:
        return time_model(job, shape.model(), *shape.data(points)).seconds

    cases: list[tuple[str, Callable[[int], float], int]] = [
        (f"{job}, {shape}", partial(through, job, shape), points)
        for shape, points in [
            (SHAPES[0], 50_000),
            (SHAPES[2], 2000),
            (SHAPES[8], 20_000),
            (SHAPES[12], 10_000),
        ]
        for job in ("predict", "grad", "Adam")
    ]
    cases += [
        (f"A step of the default `fit`, FBKAN, {n * n} subdomains", partial(_newton_step, n), 8000)
        for n in (2, 6)
    ]
    rows = []
    for label, seconds, points in cases:
        few, many = seconds(points), seconds(10 * points)
        rows.append([label, f"{points:,}", _time(few), _time(many), f"**{many / few:.1f}×**"])
    return [["Ten times the points", "From", "Before", "After", "Growth"], *rows]


def _estimated(ours: bool, rows: int) -> list[str]:
    from sklearn import datasets, neural_network, pipeline, preprocessing

    xs, ys = datasets.make_friedman1(rows + 10_000, noise=1, random_state=0)
    mlp = pipeline.make_pipeline(preprocessing.StandardScaler(), neural_network.MLPRegressor(random_state=0))
    if rows > 100_000:
        mlp.set_params(mlpregressor__early_stopping=True)
    estimator: Any = train.Regressor(random_state=0) if ours else mlp
    with warnings.catch_warnings(action="ignore"):  # The MLP's 200 epochs are too few for it.
        fitting = cost(
            lambda: estimator.fit(xs[:rows], ys[:rows]) and None, 1e-3 if ours or rows < 1e5 else 0
        )
    predicting, error = (
        cost(lambda: estimator.predict(xs[rows:])),
        np.std(estimator.predict(xs[rows:]) - ys[rows:]),
    )
    times = [_time(min(fitting)), _time(fitting.first), _time(predicting.seconds)]
    return [
        "`Regressor`" if ours else "`MLPRegressor`",
        f"{rows:,}",
        *times,
        f"{error:.2f}",
        f"{peak_gigabytes():.2f} GB",
    ]


def estimators() -> Rows:
    rows = [apart(_estimated, ours, rows) for rows in (300, 10_000, 1_000_000) for ours in (True, False)]
    return [
        ["Friedman 1", "Rows", "`fit`", "The first `fit`", "`predict` on 10,000", "RMSE", "Peak memory"],
        *rows,
    ]


def runs() -> Runs:
    def record(case: Callable[[], Rows]) -> Record:
        return {"table": case(), "dtype": "float32", "seed": 0} | environment(
            "jaxkan", "pykan", "scikit-learn"
        )

    return {
        case.__name__: partial(record, case) for case in (extension, scaling, memory, estimators, imports)
    }


def report() -> str:
    return "\n\n".join(table(record["table"][0], record["table"][1:]) for record in read(NAME).values())
