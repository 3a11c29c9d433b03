"""What regression and classification each minimise, and the linear model of each."""

import abc
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Float
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

Matrix = Float[np.ndarray, "_ _"]
Linear = Callable[[Matrix, Matrix, np.ndarray, float], Matrix]
"""From rows, targets, weights and a ridge to each output's weights on the columns, followed by its bias."""

_FAINT = 0.01
"""The weight of a further row of each class, which stands in for any class that the rows lack."""


class AbstractObjective(eqx.Module):
    """Targets have a column for each output: a standardised value, or whether the row is of that class."""

    @abc.abstractmethod
    def losses(self, outputs: Any, targets: Any) -> Any:
        """A loss for each output, which is the second last axis. It takes NumPy's arrays or JAX's."""

    @abc.abstractmethod
    def linear_fits(self) -> dict[str, Linear]: ...


class Squares(AbstractObjective):
    def losses(self, outputs: Any, targets: Any) -> Any:
        return (outputs - targets) ** 2

    def linear_fits(self) -> dict[str, Linear]:
        return {"ridge": _ridge}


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

    def linear_fits(self) -> dict[str, Linear]:
        def each(fit: Linear, xs: Matrix, targets: Matrix, weights: np.ndarray, ridge: float) -> Matrix:
            return np.concatenate([fit(xs, targets[:, own], weights, ridge) for own in self.columns])

        return {"logistic": partial(each, _logistic), "discriminant": partial(each, _discriminant)}


def _ridge(xs: Matrix, targets: Matrix, weights: np.ndarray, ridge: float) -> Matrix:
    fitted = Ridge(ridge).fit(xs, targets, weights)
    return np.column_stack([np.atleast_2d(fitted.coef_), fitted.intercept_])


def _discriminant(xs: Matrix, chosen: Matrix, weights: np.ndarray, ridge: float) -> Matrix:
    """Fisher's model needs far fewer rows than the logistic one, where the classes are roughly normal."""
    masses = weights @ chosen + _FAINT
    means = (chosen.T * weights) @ xs / masses[:, None]
    within = xs - chosen @ means
    covariance = ((within.T * weights) @ within + ridge * np.eye(xs.shape[1])) / masses.sum()
    slopes = np.linalg.solve(covariance, means.T).T
    return np.column_stack([slopes, np.log(masses) - np.sum(slopes * means, 1) / 2])


def _logistic(xs: Matrix, chosen: Matrix, weights: np.ndarray, ridge: float) -> Matrix:
    if (count := chosen.shape[1]) == 1:
        return np.zeros((1, xs.shape[1] + 1))
    xs, labels = np.pad(xs, ((0, count), (0, 0))), np.append(chosen.argmax(1), np.arange(count))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Validation is the judge.
        fitted = LogisticRegression().fit(xs, labels, np.append(weights, np.full(count, _FAINT)) / ridge)
    matrix = np.column_stack([fitted.coef_, fitted.intercept_])
    return np.concatenate([-matrix, matrix]) / 2 if count == 2 else matrix
