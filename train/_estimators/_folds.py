"""A table dealt into folds, by which every choice is validated."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from ._objectives import AbstractObjective

_FOLD_ROWS = 2048


class Folds(NamedTuple):
    """Shuffled rows. Each fold that is held out has its own models, which are trained on all the others."""

    xs: Float[np.ndarray, "rows inputs"]
    targets: Shaped[np.ndarray, "rows outputs"]
    weights: Float[np.ndarray, " rows"]
    fold: Int[np.ndarray, " rows"]
    turns: int
    """How many folds are held out in turn. A long table has more."""
    objective: AbstractObjective

    @property
    def held(self) -> np.ndarray:
        return np.flatnonzero(self.fold < self.turns)

    def losses(
        self, outputs: Float[np.ndarray, "*choices outputs held"]
    ) -> Float[np.ndarray, "*choices outputs"]:
        """The mean loss of predictions for the rows `held`, or infinity if it is not finite."""
        held = self.held
        with np.errstate(all="ignore"):
            losses = self.objective.losses(outputs, self.targets[held].T) @ self.weights[held]
        return np.where(np.isfinite(losses), losses / self.weights[held].sum(), np.inf)


def deal(xs: np.ndarray, targets: np.ndarray, random: np.random.Generator) -> Int[np.ndarray, " rows"]:
    """Each row's fold, such that the folds have much the same targets."""
    span = np.ptp(xs, axis=0)
    marks = np.einsum("ri,i->r", xs, random.random(len(span)) / np.where(span > 0, span, 1))
    levels = np.einsum("ro,o->r", targets, random.random(targets.shape[1]))
    _, firsts, copies = np.unique(marks + levels, return_index=True, return_inverse=True)
    # A copy would vouch for its original, unless points recur as a rule and with different targets.
    if not len(np.unique(marks)) > max(0.9 * len(firsts), 32):
        firsts = copies = np.arange(len(xs))
    ranks = np.argsort(np.lexsort((firsts, levels[firsts])))
    return (ranks % max(min(5, len(firsts)), min(len(firsts) // _FOLD_ROWS, 256)))[copies]
