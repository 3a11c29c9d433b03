"""An epoch of the INN paper's 2,500-parameter case beside pyinn, and prediction against the segments."""

import multiprocessing
import timeit
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import jax
import numpy as np

from ...problems import Data, Problem, catalogue
from ...zoo import predict
from .._records import environment, read, store, table
from ..studies.inn import ADAM, BATCH, papers_inn
from . import _pyinn
from ._timing import Timing, time_fit

NAME = "inn-speed"


def _epoch(problem: Problem, float64: bool) -> dict[str, Any]:
    parts = [part for part in (problem.terms["data"], problem.reference) if isinstance(part, Data)]
    train, test = (np.hstack([part.xs, part.ys]) for part in parts)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds = pool.submit(_pyinn.time_epochs, train, test, 8, float64).result()
    steps, unmeasured = (
        len(train) // BATCH,
        Problem(problem.domain, problem.terms),
    )  # pyinn validates nothing here.
    with jax.enable_x64(float64):
        model = papers_inn(4, 10, jax.random.key(0))
        ours, _ = time_fit(model, unmeasured, ADAM, blocks=20, every=steps, batch_size=BATCH)
    peer = Timing(min(seconds), float(np.median(seconds)))
    return {"epoch": {"kanzoo": Timing(*(steps * time for time in ours))._asdict(), "pyinn": peer._asdict()}}


def _prediction(xs: np.ndarray) -> dict[str, Any]:
    models = {segments: papers_inn(segments, 10, jax.random.key(0)) for segments in (10, 1000)}
    return {
        "prediction": {n: min(timeit.repeat(lambda m=m: predict(m, xs), number=1)) for n, m in models.items()}
    }


def rerun() -> None:
    problem, settings = catalogue.engineering(key=jax.random.key(0)), {"seed": 0} | environment("pyinn")
    for dtype in ("float32", "float64"):
        store(NAME, dtype, _epoch(problem, dtype == "float64") | {"dtype": dtype} | settings)
    for points in (1000, 1_000_000):
        xs = np.random.default_rng(0).random((points, 10))
        store(NAME, f"{points:,} points", _prediction(xs) | {"dtype": "float32"} | settings)


def report() -> str:
    epochs, predictions = [], []
    for label, record in read(NAME).items():
        if "epoch" in record:
            ours, peer = record["epoch"].values()
            ratios = [f"{peer[statistic] / ours[statistic]:.0f}×" for statistic in Timing._fields]
            epochs.append(
                [label, f"{ours['fastest']:.3f} s", f"{peer['fastest']:.2f} s", f"**{ratios[0]}**", ratios[1]]
            )
        else:
            few, many = record["prediction"].values()
            predictions.append([label, f"{few * 1e3:.3g} ms", f"{many * 1e3:.3g} ms", f"{many / few:.2f}×"])
    tables = [
        table(["Epoch", "kanzoo", "pyinn", "Ratio", "Ratio of medians"], epochs),
        table(["`predict`", "10 segments", "1,000 segments", "Growth"], predictions),
    ]
    return "\n\n".join(tables)
