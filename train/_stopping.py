"""Early stopping."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array

from .._common.checks import Integer, Key, Number, at_least, checked
from .._common.jets import total
from ..problems import Problem
from ._fingerprint import fingerprint
from ._result import Result
from ._scales import Scales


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

    def watch(self, model: Any, key: Key, scales: Scales | None = None) -> "Watch":
        """Begin to watch a run, after checking that the validation problem suits its model."""
        if (validation := self.validation) is None:
            return Watch(self, None)
        loss = partial(_total, fingerprint(validation, model, key), validation, scales or {}, key)
        return Watch(self, loss)


class Watch(NamedTuple):
    """What early stopping has seen of a run."""

    rule: EarlyStopping
    validate: Callable[[Any, Any], Array] | None
    checked: int = 0
    best: Result | None = None
    best_loss: float = math.inf
    gain_loss: float = math.inf
    gain_step: int = 0
    """Where the loss last fell by the required share."""

    def judge(self, result: Result, marching: bool) -> tuple["Watch", str | None]:
        """Take in a check, and give a reason if it is time to stop. A march's losses tell nothing."""
        if marching:
            return self._replace(checked=result.steps, gain_step=result.steps, gain_loss=math.inf), None
        recent = (
            self.validate(result.model, jax.tree.map(_as_array, result.unknowns) or None)
            if self.validate
            else result.history.total[self.checked :].mean()
        )
        loss, step, watch = float(recent), result.steps, self._replace(checked=result.steps)
        if loss < self.best_loss:
            watch = watch._replace(best=result, best_loss=loss)
        if loss < (1 - self.rule.min_gain) * self.gain_loss:
            watch = watch._replace(gain_loss=loss, gain_step=step)
        if not math.isfinite(loss):
            return watch, f"the validation loss is {loss}"
        if loss <= self.rule.target:
            return watch, f"the loss, {loss:.3g}, reached its target"
        if step - watch.gain_step >= self.rule.patience:
            return watch, f"the loss has not improved since step {watch.gain_step}"
        return watch, None


@eqx.filter_jit
def _total(
    fingerprint: str, problem: Problem, scales: dict[str, Any], key: Key, model: Any, unknowns: Any
) -> Array:
    residuals = problem.residuals(model, problem.sample(key), unknowns)
    return total(problem.terms[n].loss(r * scales[n][:, None] if scales else r) for n, r in residuals.items())


def _as_array(leaf: Any) -> Any:
    """A float would be static, and compile again for each value."""
    return np.asarray(leaf) if isinstance(leaf, float) else leaf
