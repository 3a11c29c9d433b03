"""An Adam step of the FBKAN paper's FBKAN-1, beside jaxKAN, and how it scales with the subdomains."""

import time
from functools import partial
from typing import Any, NamedTuple

import jax
import optax
from jaxtyping import Array

from ..._common.checks import Key
from ...problems import AbstractSampler, Fixed, Problem, Uniform, catalogue
from ...train import fit
from ...zoo import FBKAN
from .._records import Record, Runs, environment, read
from .._tables import table
from ._timing import time_fit

NAME = "kan-speed"


class Case(NamedTuple):
    name: str
    problem: Problem
    subdomains: int
    degree: int
    rate: float
    steps: int
    target: int


class Clustered(AbstractSampler):
    """Points that crowd around one spot, within a few hundredths of the domain's width."""

    def __call__(self, count: int, axes: int, key: Key) -> Array:
        return 0.3 + 0.02 * Uniform()(count, axes, key)


def _cases() -> list[Case]:
    key = jax.random.key(0)
    redrawn, fixed = catalogue.helmholtz(1, 4), catalogue.helmholtz(1, 4, sampler=Fixed(Uniform(), key=key))
    return [
        Case("Test 4, redrawn points, 2×2", redrawn, 2, 5, 5e-3, 10_000, 50),
        Case("Test 4, redrawn points, 4×4", redrawn, 4, 5, 5e-3, 10_000, 60),
        Case("Test 4, fixed points, 2×2", fixed, 2, 5, 5e-3, 10_000, 60),
        Case("Test 4, fixed points, 4×4", fixed, 4, 5, 5e-3, 10_000, 80),
        Case("Test 2, 10,000 data points, 2×2", catalogue.ripples(key=key), 2, 3, 0.02, 2400, 10),
    ]


def _model(problem: Problem, count: int, degree: int) -> FBKAN:
    return FBKAN([2, 10, 1], bounds=problem.bounds, subdomains=count, degree=degree, key=jax.random.key(0))


def _compare(case: Case) -> dict[str, Any]:
    from . import _jaxkan  # Only the benchmark's environment has jaxKAN.

    peers = {}
    for set_up in _jaxkan.set_ups():
        jax.clear_caches()
        peers[str(set_up)] = _jaxkan.time_steps(*case[1:5], set_up, blocks=6, every=5)
    fastest = min(peers, key=lambda set_up: peers[set_up][0].fastest)
    jax.clear_caches()
    began, optimiser = time.perf_counter(), optax.adam(case.rate)
    unmeasured = Problem(case.problem.domain, case.problem.terms)  # The peer measures no error either.
    model = _model(case.problem, case.subdomains, case.degree)
    fit(model, unmeasured, optimiser, steps=1, progress=False, key=jax.random.key(0))
    first = time.perf_counter() - began
    ours, result = time_fit(model, case.problem, optimiser, blocks=case.steps // 200, every=200)
    return {
        "step": {"kanzoo": ours._asdict(), "jaxKAN": peers[fastest][0]._asdict()},
        "first step": {"kanzoo": first, "jaxKAN": min(first for _, first in peers.values())},
        "jaxKAN's set-up": fastest,
        "all of jaxKAN's set-ups": {name: [speed.fastest, first] for name, (speed, first) in peers.items()},
        "target": case.target,
        "steps": case.steps,
        "error": result.error,
    }


def _scaling(sampler: AbstractSampler) -> dict[str, Any]:
    problem = catalogue.helmholtz(points=20_000, sampler=sampler)
    models = {f"{n}×{n}": _model(problem, n, 5) for n in (4, 16)}
    timings = {
        name: time_fit(m, problem, optax.adam(1e-3), blocks=8, every=20)[0] for name, m in models.items()
    }
    return {"scaling": {name: speed._asdict() for name, speed in timings.items()}}


def runs() -> Runs:
    def record(measure: Any, subject: Any) -> Record:
        return measure(subject) | {"dtype": "float32", "seed": 0} | environment("jaxkan")

    samplers = {"uniform": Uniform(), "clustered": Clustered()}
    return {case.name: partial(record, _compare, case) for case in _cases()} | {
        label: partial(record, _scaling, sampler) for label, sampler in samplers.items()
    }


def report() -> str:
    steps, firsts, scalings = [], [], []
    for label, record in read(NAME).items():
        if "scaling" in record:
            few, many = (speed["fastest"] for speed in record["scaling"].values())
            scalings.append([label, f"{few * 1e3:.1f} ms", f"{many * 1e3:.1f} ms", f"{many / few:.2f}×"])
            continue
        ours, peer = record["step"]["kanzoo"], record["step"]["jaxKAN"]
        times = [f"{speed['fastest'] * 1e3:.3g} ms" for speed in (ours, peer)]
        ratios = [f"{peer[statistic] / ours[statistic]:.0f}×" for statistic in ("fastest", "median")]
        error = f"{record['error']:.1e} at step {record['steps']:,}"
        steps.append([label, *times, f"**{ratios[0]}**", ratios[1], f"{record['target']}×", error])
        ours, peer = record["first step"].values()
        firsts.append([label, f"{ours:.1f} s", f"{peer:.1f} s", f"{peer / ours:.1f}×"])
    tables = [
        table(["Adam step", "kanzoo", "jaxKAN", "Ratio", "Ratio of medians", "Target", "Our error"], steps),
        table(["Time to the first step", "kanzoo", "jaxKAN", "Ratio"], firsts),
        table(["Step at 20,000 points", "4×4", "16×16", "Growth"], scalings),
    ]
    return "\n\n".join(tables)
