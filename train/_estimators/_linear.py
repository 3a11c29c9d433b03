"""The linear model, with its ridge chosen by validation."""

from functools import cache

import numpy as np
from jaxtyping import Float

from ._folds import Folds
from ._objectives import Linear

_MOST_ENTRIES = 2**20
_WORTHWHILE = 0.003
"""The ridge moves on from 1 for as long as a step lowers the loss by this share."""


def linear_model(
    fit: Linear, folds: Folds
) -> tuple[Float[np.ndarray, "outputs inputs_and_bias"], Float[np.ndarray, "outputs held"]]:
    """The model on the folds' own inputs, and its predictions for rows that it was not fitted to."""
    first = slice(max(_MOST_ENTRIES // (folds.xs.shape[1] + folds.targets.shape[1]), 8192))
    xs, targets, weights = (part[first].astype(float) for part in folds[:3])
    fold = folds.fold[first]
    mean, spread = xs.mean(0), np.where(np.ptp(xs, axis=0) > 0, xs.std(0), np.inf)
    xs, held = (xs - mean) / spread, folds.held
    unseen = np.column_stack([(folds.xs[held] - mean) / spread, np.ones(len(held))])

    def fitted(rows: np.ndarray, power: int) -> np.ndarray:
        return fit(xs[rows], targets[rows], weights[rows], 3.0**power)

    @cache
    def validated(power: int) -> tuple[np.ndarray, np.ndarray]:
        outputs = np.empty((targets.shape[1], len(held)))
        for index in range(folds.turns):
            own = folds.fold[held] == index
            outputs[:, own] = fitted(fold != index, power) @ unseen[own].T
        return folds.losses(outputs), outputs

    def best(output: int) -> int:
        power = 0
        for step in (1, -1):
            while abs(power) < 14 and (
                validated(power + step)[0][output] < (1 - _WORTHWHILE) * validated(power)[0][output]
            ):
                power += step
        return power

    powers = list(map(best, range(targets.shape[1])))
    whole = {power: fitted(fold >= 0, power) for power in set(powers)}
    matrix = np.array([whole[power][output] for output, power in enumerate(powers)])
    slopes = matrix[:, :-1] / spread
    outputs = np.array([validated(power)[1][output] for output, power in enumerate(powers)])
    return np.column_stack([slopes, matrix[:, -1] - slopes @ mean]), outputs
