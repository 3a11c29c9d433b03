"""Many shapes of model through each interface, beside jaxKAN, pykan and an MLP with as many parameters."""

from functools import partial
from typing import Any

import jax
import numpy as np

from .._records import Record, Runs, environment, read
from .._tables import table
from ._jobs import time_job, time_model
from ._shapes import SHAPES, Shape
from ._timing import Cost

NAME = "breadth"
JOBS = {
    "predict": "`predict`",
    "vmap": "`vmap`",
    "grad": "`grad`",
    "hessian": "`hessian`",
    "Adam": "`fit`, Adam",
}
_HOPELESS = 2
"""A peer's set-up that is this many times slower than another on `grad` is not tried on the costlier jobs."""


def _peers(shape: Shape, jobs: list[str], xs: np.ndarray, ys: np.ndarray) -> dict[str, dict[str, Cost]]:
    from . import _jaxkan, _pykan  # Only the benchmark's environment has them.

    timers: dict[str, Any] = {
        f"jaxKAN, {set_up}": partial(time_job, network=_jaxkan.network(shape, set_up), xs=xs, ys=ys)
        for set_up in _jaxkan.set_ups()
    }
    timers |= {} if shape.subdomains > 1 else {"pykan": lambda job: _pykan.time_job(job, shape, xs, ys)}
    costs = {"grad": {name: timer("grad") for name, timer in timers.items()}}
    for job in jobs:
        alike = costs.get("vmap" if job == "predict" else "grad", {}) if job != "vmap" else {}
        limit = _HOPELESS * min((own.seconds for own in alike.values()), default=0)
        names = [name for name, own in alike.items() if own.seconds <= limit] or timers
        costs[job] = costs.get(job) or {name: timers[name](job) for name in names}
    return costs


def _measure(shape: Shape, points: int) -> Record:
    jobs = [
        job
        for job in ("vmap", "predict", "grad", "Adam", "hessian")
        if job != "hessian" or shape.widths[0] < 8
    ]
    jax.clear_caches()
    (xs, ys), model, mlp = shape.data(points), shape.model(), shape.mlp()
    peers = {} if shape.core else _peers(shape, jobs, xs, ys)

    def compare(job: str) -> Record:
        ours = {"kanzoo": time_model(job, model, xs, ys), "MLP": time_model(job, mlp, xs, ys)}
        return {name: [float(f"{t:.3g}") for t in own] for name, own in (ours | peers.get(job, {})).items()}

    record = {
        "shape": str(shape),
        "points": points,
        "seconds, and at first": {job: compare(job) for job in jobs},
    }
    return record | {"dtype": "float32", "seed": 0} | environment("jaxkan", "pykan", "torch")


def runs() -> Runs:
    return {
        f"{shape}: {points}": partial(_measure, shape, points) for shape in SHAPES for points in shape.sizes
    }


def _ratios(costs: dict[str, list[float]]) -> tuple[float, float, float]:
    """The best peer's time over ours, ours over the MLP's, and jaxKAN's quickest first call over ours."""
    ours, mlp, *peers = costs.values()
    fastest = min((seconds for seconds, _ in peers), default=np.nan)
    first = min((own[1] for name, own in costs.items() if name.startswith("jaxKAN")), default=np.nan)
    return fastest / ours[0], ours[0] / mlp[0], first / ours[1]


def report() -> str:
    rows, ratios = [], {job: [] for job in JOBS}
    for record in read(NAME).values():
        cells = dict.fromkeys(JOBS, "")
        for job, costs in record["seconds, and at first"].items():
            peer, mlp, _ = own = _ratios(costs)
            cells[job] = f"({mlp:.2g})"
            if np.isfinite(peer):
                cells[job] = f"{peer:.{int(peer < 10)}f}× {cells[job]}"
                ratios[job].append(own)
        rows.append([record["shape"], f"{record['points']:,}", *cells.values()])
    summary = []  # The peers' `predict` is their `vmap`, compiled already, so its first call says nothing.
    for label, own in [
        *zip(JOBS.values(), ratios.values(), strict=True),
        ("All", np.concatenate([*ratios.values()])),
    ]:
        (peer, mlp, first), (least, *_) = np.exp(np.log(own).mean(0)), np.min(own, 0)
        summary.append(
            [
                label,
                f"**{peer:.1f}×**",
                f"{least:.1f}×",
                f"{mlp:.1f}",
                f"{np.max(own, 0)[1]:.1f}",
                "" if label == JOBS["predict"] or label == "All" else f"{first:.1f}×",
            ]
        )
    header = [
        "KAN cases",
        "Against the best peer",
        "At worst",
        "Cost in MLPs",
        "At worst",
        "Compiling, against jaxKAN",
    ]
    return f"{table(header, summary)}\n\n{table(['Speed-up (cost in MLPs)', 'Points', *JOBS.values()], rows)}"
