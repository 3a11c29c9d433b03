"""What regression and classification each minimise, and the linear model of each."""

import abc
import warnings
from itertools import pairwise
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Float
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

Matrix = Float[np.ndarray, "_ _"]


class AbstractObjective(eqx.Module):
    """Targets have a column for each output: a standardised value, or whether the row is of that class."""

    @abc.abstractmethod
    def losses(self, outputs: Any, targets: Any) -> Any:
        """A loss for each output, which is the second last axis. It takes NumPy's arrays or JAX's."""

    @abc.abstractmethod
    def linear(self, xs: Matrix, targets: Matrix, weights: np.ndarray, ridge: float) -> Matrix:
        """The best linear model's weights on each column and then its bias, for each output."""


class Squares(AbstractObjective):
    def losses(self, outputs: Any, targets: Any) -> Any:
        return (outputs - targets) ** 2

    def linear(self, xs: Matrix, targets: Matrix, weights: np.ndarray, ridge: float) -> Matrix:
        fitted = Ridge(ridge).fit(xs, targets, weights)
        return np.column_stack([np.atleast_2d(fitted.coef_), fitted.intercept_])


class CrossEntropy(AbstractObjective):
    """The logits of one column of labels all get that column's loss."""

    counts: tuple[int, ...] = eqx.field(static=True)
    """The classes in each column of labels."""

    @property
    def columns(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.counts]).tolist())]

    def losses(self, outputs: Any, targets: Any) -> Any:
        xp = outputs.__array_namespace__()

        def loss(logits: Any, chosen: Any) -> Any:
            logits = logits - logits.max(-2, keepdims=True)
            nats = xp.log(xp.exp(logits).sum(-2, keepdims=True)) - (logits * chosen).sum(-2, keepdims=True)
            return xp.broadcast_to(nats, logits.shape)

        return xp.concat([loss(outputs[..., own, :], targets[..., own, :]) for own in self.columns], axis=-2)

    def linear(self, xs: Matrix, targets: Matrix, weights: np.ndarray, ridge: float) -> Matrix:
        return np.concatenate([_logits(xs, targets[:, own], weights, ridge) for own in self.columns])


def _logits(xs: Matrix, chosen: Matrix, weights: np.ndarray, ridge: float) -> Matrix:
    if (count := chosen.shape[1]) == 1:
        return np.zeros((1, xs.shape[1] + 1))
    # A faint row of each class stands in for any that these rows lack.
    xs, labels = np.pad(xs, ((0, count), (0, 0))), np.append(chosen.argmax(1), np.arange(count))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Validation is the judge.
        fitted = LogisticRegression(C=1 / ridge).fit(xs, labels, np.append(weights, np.full(count, 0.01)))
    matrix = np.column_stack([fitted.coef_, fitted.intercept_])
    return np.concatenate([-matrix, matrix]) / 2 if count == 2 else matrix
