"""Early stopping."""

import math
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Array

from .._common.checks import Integer, Key, Number, at_least, checked
from .._common.jets import total
from ..problems import Problem
from ._result import Result


class Best(NamedTuple):
    """The best model that early stopping has seen."""

    model: Any = None
    loss: float = math.inf
    step: int = 0
    last_gain: int = 0
    """The step at which the loss last fell by the required share, and the loss there."""
    loss_at_last_gain: float = math.inf


class EarlyStopping:
    """Stops `fit` when a loss stalls or is low enough, and makes it return the best model that was checked.

    Args:
        patience: How many steps the loss may go without improving. `None` waits for ever.
        min_gain: The share by which it must fall to count as improving.
        target: A loss that is low enough.
        validation: A problem whose total loss is watched, such as `regression(x_val, y_val)`. By default it
            is the training loss, averaged over the steps since the last check.
    """

    @checked
    def __init__(
        self,
        patience: Integer | None = None,
        *,
        min_gain: Number = 1e-3,
        target: Number | None = None,
        validation: Problem | None = None,
    ) -> None:
        if patience is None and target is None:
            raise ValueError("Early stopping needs a `patience`, a `target` or both.")
        if not 0 <= min_gain < 1:
            raise ValueError(f"`min_gain` is a share from 0 up to 1, but is {min_gain}.")
        self.patience = math.inf if patience is None else at_least(1, patience, "`patience`")
        self.target = -math.inf if target is None else float(target)
        self.min_gain, self.validation = float(min_gain), validation

    def judge(self, best: Best, result: Result, since: int, key: Key) -> tuple[Best, str | None]:
        """Take in a check that comes `since` steps after the last. Return a reason if it is time to stop."""
        if self.validation is None:
            loss = float(np.mean(result.history.total[-since:]))
        else:
            loss = float(_total(self.validation, result.model, key))
        if loss < best.loss:
            best = best._replace(model=result.model, loss=loss, step=result.steps)
        if loss < (1 - self.min_gain) * best.loss_at_last_gain:
            best = best._replace(last_gain=result.steps, loss_at_last_gain=loss)
        if loss <= self.target:
            return best, f"the loss, {loss:.3g}, reached its target"
        if result.steps - best.last_gain >= self.patience:
            return best, f"the loss has not improved since step {best.last_gain}"
        return best, None


@eqx.filter_jit
def _total(problem: Problem, model: Any, key: Key) -> Array:
    return total(problem.losses(model, problem.sample(key)).values())
