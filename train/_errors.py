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

    If the reference is zero everywhere, it is the root-mean-square error.
    """
    return error_meter(problem)(model)


def error_meter(problem: Problem) -> Callable[[Any], float]:
    """`relative_error` for many models, with the reference evaluated once."""
    xs, ys = problem.test_data()

    def measure(model: Any) -> float:
        values = predict(model, xs)
        if values.shape != ys.shape:
            raise ValueError(f"The reference has shape {ys.shape}, but the model predicts {values.shape}.")
        return relative_distance(values, ys)

    return measure


def relative_distance(values: Any, truth: Any) -> float:
    truth = np.asarray(truth, float)
    return float(np.sqrt(np.mean((values - truth) ** 2) / (np.mean(truth**2) or 1)))
