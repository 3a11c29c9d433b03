"""Timing `fit`, and peers, in the same way."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from ...problems import Problem
from ...train import Result, fit


class Timing(NamedTuple):
    """Seconds per step. The fastest block is the one least disturbed by the machine's other work."""

    fastest: float
    median: float


class Cost(NamedTuple):
    seconds: float
    """The least that a call took."""
    first: float
    """What the first took, which compiles."""


def cost(call: Callable[[], Any], seconds: float = 0.2) -> Cost:
    """Call once, and then again for about that many seconds."""
    times: list[float] = []
    while not times or sum(times[1:]) < seconds:
        began = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - began)
    return Cost(min(times[1:], default=math.inf), times[0])


def timing(stamps: list[float], steps: int) -> Timing:
    """From the times at which blocks of `steps` steps ended. The first block, which compiles, is left out."""
    seconds = np.diff(stamps) / steps
    return Timing(float(seconds.min()), float(np.median(seconds)))


def time_fit(
    model: Any, problem: Problem, optimiser: Any, *, blocks: int, every: int, **options: Any
) -> tuple[Timing, Result]:
    """Time the steps of `fit`, with its history, its error checks and its callbacks."""
    stamps: list[float] = []
    result = fit(
        model,
        problem,
        optimiser,
        steps=blocks * every,
        every=every,
        callbacks=[lambda _: stamps.append(time.perf_counter())],
        progress=False,
        key=jax.random.key(0),
        **options,
    )
    return timing(stamps, every), result
