"""How Gauss-Newton lengthens its horizon in time."""

import math
from typing import Any, NamedTuple

_SOLVED, FAILED = 1e-5, 1e-3
_IDLE, _QUICK, _LONGEST = 3, 5, 16


class March(NamedTuple):
    """The stage in progress. Times are shares of the whole."""

    model: Any
    """The model that solved the problem up to `done`."""
    stride: float
    began: int
    """The step at which the stage began."""
    done: float = 0
    residual: float = 0
    failed: float = math.inf
    """The residual at which a longer try at this stage ended."""

    @property
    def horizon(self) -> float:
        return 1 if self.done + 1.25 * self.stride >= 1 else self.done + self.stride

    def after(self, model: Any, residual: float, idle: int, step: int) -> "March":
        """The same stage, the next, or a shorter one in its place, given the best relative residual."""
        age = step - self.began
        if residual > _SOLVED and idle < _IDLE and age < _LONGEST:
            return self
        if max(FAILED, 10 * self.residual) < residual < self.failed / 2:
            return self._replace(stride=self.stride / 2, began=step, failed=residual)
        # If halving the stage did not help either, its length was not the trouble.
        growth = 2 if residual >= self.failed / 2 else 1.5 if age <= _QUICK else 1
        return March(model, growth * self.stride, step, self.horizon, residual)
