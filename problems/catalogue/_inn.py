"""The INN paper's data sets."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ..._common.checks import Integer, Key, at_least, checked
from ..._common.numerics import generator, scattered
from .._data import Data
from .._labels import Labels
from .._problem import Problem, numbered_box
from .._regions import Box
from .._views import Point
from ._engineering import engineering_functions
from ._sampled import sampled


@checked
def engineering(*, points: Integer = 100_000, key: Key) -> Problem:
    """Ten inputs and five outputs: the borehole, piston, OTL circuit, robot arm and wing weight functions.

    As in the paper, the outputs are scaled to [0, 1] over all the points, and a fifth of those are held out.
    """
    xs = scattered(at_least(5, points, "`points`"), 10, generator(key))
    ys = engineering_functions(xs)
    ys, split = (ys - ys.min(0)) / np.ptp(ys, axis=0), len(xs) * 4 // 5
    box = numbered_box(np.array([[0.0], [1.0]]).repeat(10, axis=1))
    return Problem(box, {"data": Data(xs[:split], ys[:split])}, reference=Data(xs[split:], ys[split:]))


@checked
def two_curves(*, points: Integer = 7000, key: Key) -> Problem:
    """One input and two outputs: data from sin 2πx and exp(4x² - 2x - 1) on [0, 1]."""

    def exact(p: Point) -> tuple[Array, Array]:
        return jnp.sin(2 * jnp.pi * p.x), jnp.exp(4 * p.x**2 - 2 * p.x - 1)

    return sampled(exact, Box(x=(0, 1)), points, key=key)


@checked
def two_peaks(*, points: Integer = 20_000, key: Key) -> Problem:
    """Data from two narrow peaks on [0, 10]², which reward nodes that move to them."""

    def exact(p: Point) -> Array:
        first, second = (jnp.exp(-5 * ((p.x - at) ** 2 + (p.y - at) ** 2)) for at in (3, 7))
        return p.x * (p.x - 10) * p.y * (p.y - 10) / 625 * (2 * first + second)

    return sampled(exact, Box(x=(0, 10), y=(0, 10)), points, key=key)


@checked
def spiral(*, points: Integer = 10_000, key: Key) -> Problem:
    """Two classes on interleaved spirals of 3.43 turns, with uniform noise of ±0.3. 30% are held out."""
    random, count = generator(key), at_least(20, points, "`points`") // 2
    labels, along = np.repeat([1, 0], count), np.tile(np.arange(count) / count, 2)
    xs = spiral_arm(along, labels) + random.uniform(-0.3, 0.3, (2 * count, 2))
    train, test = np.split(random.permutation(2 * count), [2 * count * 7 // 10])
    terms = {"labels": Labels(xs[train], labels[train], classes=[0, 1])}
    return Problem(numbered_box(xs), terms, reference=Labels(xs[test], labels[test], classes=[0, 1]))


def spiral_arm(along: np.ndarray, label: np.ndarray | int) -> np.ndarray:
    """The points of a class's spiral, without noise, at the fractions `along` of its radius."""
    angle = 2 * np.pi * 3.43 * along + np.pi * (1 - label)
    return 5 * along[:, None] * np.stack([np.sin(angle), np.cos(angle)], axis=1)
