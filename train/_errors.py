"""Errors against a problem's reference."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._common.checks import checked
from ..problems import Problem
from ..zoo import predict


@checked
def relative_error(model: Callable[..., Any], problem: Problem) -> float:
    """The relative L2 error against the problem's reference, at points that training does not use.

    If the reference is zero everywhere it is the root-mean-square error. For `Labels` it is the share of
    points that are misclassified.
    """
    return error_meter(problem)(model)


def error_meter(problem: Problem) -> Callable[[Any], float]:
    """`relative_error` for many models, with the reference evaluated once."""
    held_out = problem.test_data()
    xs = held_out.xs
    return lambda model: held_out.error(np.asarray(predict(model, xs)))
