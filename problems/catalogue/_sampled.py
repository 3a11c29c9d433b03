"""Data from any function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._common.checks import Integer, Key, Number, at_least, checked
from ..._common.numerics import generator
from .._data import Data
from .._problem import Problem
from .._regions import AbstractDomain, Box
from .._views import Point, evaluate


@checked
def sampled(
    function: Callable[[Point], Any],
    box: AbstractDomain,
    points: Integer,
    *,
    deviation: Number = 0.0,
    key: Key,
) -> Problem:
    """The problem of fitting a function from its values at uniform random points.

    Args:
        function: A function of `p`. It is also the reference.
        box: The domain in which the points lie.
        points: How many there are.
        deviation: The standard deviation of Gaussian noise that is added to the values.
        key: Draws the points and the noise.
    """
    if not 0 <= deviation < np.inf:
        raise ValueError(f"The noise must be finite and not negative, but its deviation is {deviation}.")
    random, count = generator(key), at_least(1, points, "`points`")
    low, high = np.array(box.bounds).T
    xs = random.uniform(low, high, (count, len(low))) if isinstance(box, Box) else box.scatter(count, random)
    ys = evaluate(function, box.names, xs)
    return Problem(box, {"data": Data(xs, ys + deviation * random.normal(size=ys.shape))}, reference=function)
