"""An epoch of the INN paper's 2,500-parameter case beside pyinn, and prediction against the segments."""

import timeit
from functools import partial
from typing import Any

import jax
import numpy as np

from ...problems import Data, Problem, catalogue
from ...zoo import predict
from .._records import Record, Runs, environment, read
from .._tables import table
from ..studies.inn import ADAM, BATCH, papers_inn
from . import _pyinn
from ._processes import apart
from ._timing import Timing, time_fit

NAME = "inn-speed"


def _epoch(float64: bool) -> dict[str, Any]:
    problem = catalogue.engineering(key=jax.random.key(0))
    parts = [part for part in (problem.terms["data"], problem.reference) if isinstance(part, Data)]
    train, test = (np.hstack([part.xs, part.ys]) for part in parts)
    seconds, steps = apart(_pyinn.time_epochs, train, test, 8, float64), len(train) // BATCH
    unmeasured = Problem(problem.domain, problem.terms)  # pyinn validates nothing here.
    with jax.enable_x64(float64):
        model = papers_inn(4, 10, jax.random.key(0))
        ours, _ = time_fit(model, unmeasured, ADAM, blocks=20, every=steps, batch_size=BATCH)
    peer = Timing(min(seconds), float(np.median(seconds)))
    return {"epoch": {"kanzoo": Timing(*(steps * time for time in ours))._asdict(), "pyinn": peer._asdict()}}


def _prediction(points: int) -> dict[str, Any]:
    xs = np.random.default_rng(0).random((points, 10))
    models = {segments: papers_inn(segments, 10, jax.random.key(0)) for segments in (10, 1000)}
    return {
        "prediction": {n: min(timeit.repeat(lambda m=m: predict(m, xs), number=1)) for n, m in models.items()}
    }


def runs() -> Runs:
    def record(measure: Any, subject: Any, dtype: str) -> Record:
        return measure(subject) | {"dtype": dtype, "seed": 0} | environment("pyinn")

    return {dtype: partial(record, _epoch, dtype == "float64", dtype) for dtype in ("float32", "float64")} | {
        f"{points:,} points": partial(record, _prediction, points, "float32") for points in (1000, 1_000_000)
    }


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
