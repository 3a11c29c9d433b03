"""Matching a model to a problem's units before training."""

from typing import Any

import numpy as np

from .._common.field import as_field
from ..problems import Data, Problem
from ..zoo import AbstractModel, predict
from ..zoo._frame import Frame
from ..zoo._model import SLACK
from ..zoo._parts import replace


def require_cover(model: Any, problem: Problem) -> None:
    """Refuse points beyond a spline model's bounds, where it is constant and cannot learn."""
    as_field(model, len(problem.bounds))
    if not isinstance(model, AbstractModel) or not model.bounded:
        return
    low, high = np.array(model.bounds).T
    for name, term in problem.terms.items():
        points = term.extent
        outside = np.abs(points - (low + high) / 2) > (1 + SLACK) * (high - low) / 2
        if outside.any():
            row, axis = np.argwhere(outside)[0]
            raise ValueError(
                f"The term {name!r} reaches {problem.domain.names[axis]} = {points[row, axis]:.12g}, "
                f"outside the model's bounds ({low[axis]:.12g}, {high[axis]:.12g}). Build the model with "
                "bounds that cover it, such as `problem.bounds`."
            )


def match_outputs(model: Any, problem: Problem) -> tuple[Any, np.ndarray | None]:
    """Give an untrained model the mean and spread of the data, for targets that are not of order one.

    Returns:
        The model, and the units in which the optimiser should see residuals, if not the user's.
    """
    terms = [term for term in problem.terms.values() if isinstance(term, Data)]
    if not isinstance(model, AbstractModel) or len(terms) < len(problem.terms):
        return model, None
    if model.outputs.is_identity and all(len(term.level) == model.out_size for term in terms):
        ys = np.concatenate([term.ys for term in terms])
        odd = (np.abs(ys).max(0) > 5) | (np.ptp(ys, axis=0) < 0.25)
        if odd.any() and not _explains(model, max(terms, key=lambda term: len(term.rows)))[odd].any():
            mean = ys.mean(0)
            spread = np.where(np.ptp(ys, axis=0) > 0, ys.std(0), 1e-6 * np.where(mean == 0, 1, np.abs(mean)))
            bounds = np.where(odd, [mean - spread, mean + spread], [[-1], [1]]).T
            model = replace(model, outputs=Frame(bounds, model.dtype))
    return model, np.asarray(model.outputs.radius)


def _explains(model: AbstractModel, data: Data) -> np.ndarray:
    """For each output, whether the model has learned the data already, so that rescaling would undo work."""
    every = slice(None, None, 1 + len(data.rows) // 4096)
    ys = data.ys[every]
    return np.mean((predict(model, data.xs[every]) - ys) ** 2, axis=0) < ys.var(0) / 2
