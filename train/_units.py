"""Matching a model to a problem's units before training."""

from typing import Any

import numpy as np

from .._common.field import as_field
from .._common.numerics import locate
from ..problems import Data, Problem
from ..zoo import AbstractModel
from ..zoo._frame import Frame
from ..zoo._model import SLACK
from ..zoo._parts import replace


def require_cover(model: Any, problem: Problem) -> None:
    """Refuse points beyond a spline model's bounds, where it is constant and cannot learn."""
    as_field(model, len(problem.bounds))
    if not isinstance(model, AbstractModel) or not model.bounded:
        return
    frame, (low, high) = model.inputs, np.array(model.bounds).T
    for name, term in problem.terms.items():
        points = term.extent
        outside = np.abs(points - locate(frame.origin) - np.asarray(frame.centre)) > (1 + SLACK) * np.asarray(
            frame.radius
        )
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
    if model.outputs.is_identity and all(term.level.shape[1] == model.out_size for term in terms):
        ys = np.concatenate([term.ys for term in terms])
        odd = (np.abs(ys).max(0) > 5) | (np.ptp(ys, axis=0) < 0.25)
        if odd.any() and model.is_untrained:
            mean = ys.mean(0)
            spread = np.where(np.ptp(ys, axis=0) > 0, ys.std(0), np.where(mean == 0, 1, np.abs(mean)))
            bounds = np.where(odd, [mean - spread, mean + spread], [[-1], [1]]).T
            model = replace(model, outputs=Frame(bounds, model.dtype))
    return model, np.asarray(model.outputs.radius)
