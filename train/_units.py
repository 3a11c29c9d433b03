"""Matching a model to a problem's units before training."""

from typing import Any

import numpy as np

from .._common.field import as_field
from .._common.numerics import locate
from ..problems import Data, Problem
from ..problems._penalty import AbstractPenalty
from ..zoo import AbstractModel
from ..zoo._frame import Frame
from ..zoo._model import SLACK
from ..zoo._parts import replace
from ._amplitude import implied_amplitude
from ._newton._residuals import Points, Posed
from ._scales import Scales, gauge_of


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


def match_data(model: Any, problem: Problem) -> tuple[Any, Scales | None]:
    """Give an untrained model the mean and spread of the data, for targets that are not of order one.

    Returns:
        The model, and the scales that put residuals in its units, if all terms are data.
    """
    terms = [term for term in problem.terms.values() if isinstance(term, Data)]
    penalties = [name for name, term in problem.terms.items() if isinstance(term, AbstractPenalty)]
    if not isinstance(model, AbstractModel) or not terms or len(terms) + len(penalties) < len(problem.terms):
        return model, None
    if model.outputs.is_identity and all(term.level.shape[1] == model.out_size for term in terms):
        ys = np.concatenate([term.ys for term in terms])
        odd = (np.abs(ys).max(0) > 5) | (np.ptp(ys, axis=0) < 0.25)
        if odd.any() and model.is_untrained:
            mean = ys.mean(0)
            spread = np.where(np.ptp(ys, axis=0) > 0, ys.std(0), np.where(mean == 0, 1, np.abs(mean)))
            model = _reframed(model, odd, mean, spread)
    scales = dict.fromkeys(problem.names, 1 / np.asarray(model.outputs.radius, float))
    return model, scales | dict.fromkeys(penalties, np.ones(1))


def match_equations(model: Any, posed: Posed, points: dict[str, Points]) -> Any:
    """Give an untrained model the level and spread that the terms imply, if they are not of order one."""
    if not (isinstance(model, AbstractModel) and model.outputs.is_identity and model.is_untrained):
        return model
    level, spread, odd = implied_amplitude(posed, gauge_of(posed.problem, model), points)
    return _reframed(model, odd, level, spread) if odd.any() else model


def _reframed(model: AbstractModel, odd: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> AbstractModel:
    return replace(
        model, outputs=Frame(np.where(odd, [mean - spread, mean + spread], [[-1], [1]]).T, model.dtype)
    )
