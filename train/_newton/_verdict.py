"""When Gauss-Newton has gone as far as it can, and whether that deserves to be called convergence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._result import Status
from .._scales import Scales
from .._stepper import Ending
from ._residuals import Squares, loss_of

_PATIENCE = 15
_SOLVED = 1e-4
"""An equation whose relative residual stays above this has not been solved."""


class Watch(NamedTuple):
    """What the checks on fresh points have shown."""

    mark: Squares
    """Where the loss last fell by a worthwhile share."""
    idle: int = 0
    """The steps since then."""
    gap: float = 1.0
    """The loss on fresh points over that on the points trained on, averaged over the last few steps."""
    strikes: int = 0
    """The steps in a row that gained far more on their own points than on fresh ones."""

    def seen(
        self, squares: Squares, scales: Scales, losses: tuple[float, float, float], noisy: bool, solved: bool
    ) -> "Watch":
        """Take in a step.

        Args:
            squares: The check after it.
            scales: The terms' present scales.
            losses: The loss on fresh points before and after the step, and after it on its own points.
            noisy: Whether noise may put a floor under the loss, so that small gains count.
            solved: Whether the step was linear and undamped, so that the next can only repeat it.
        """
        before, fresh, trained = losses
        gap = min(fresh / trained, 1e12) if trained > 0 else 1e12
        gained = loss_of(squares, scales) < (0.995 if noisy else 0.9) * loss_of(self.mark, scales)
        mark, idle = (squares, 0) if gained else (self.mark, self.idle + (6 if solved else 1))
        strikes = self.strikes + 1 if gap > 2 and fresh > 0.7 * before else 0
        return Watch(mark, idle, (self.gap * gap) ** 0.5, strikes)

    def renewed(self, squares: Squares) -> "Watch":
        """After more points were added. If the run had stalled, they get a short trial."""
        return Watch(squares, min(self.idle, _PATIENCE - 5))

    @property
    def overfitting(self) -> bool:
        return self.strikes >= 2

    def stalled(self, step: int) -> bool:
        return self.idle >= _PATIENCE + step // 16


def verdict(step: int, equations: dict[str, float], overfitted: list[str], exact: bool, data: bool) -> Ending:
    """How a run ends that can gain no more.

    Args:
        step: The steps taken.
        equations: The relative residual of each equation and condition on fresh points.
        overfitted: The terms that hold far better on their fixed points than on fresh ones.
        exact: Whether the residuals are down to round-off.
        data: Whether the problem has data.
    """
    state = "is round-off" if exact else "has stopped falling"
    if not equations:
        return Ending(Status.CONVERGED, f"Converged at step {step}: the loss on any held-out rows {state}.")
    worst = max(overfitted or equations, key=equations.__getitem__)
    residual = f"the relative residual on fresh points is {equations[worst]:.1e}, in {worst!r}"
    if overfitted:
        advice = f"It holds at its fixed points. Give {worst!r} more points, or use a coarser model."
    elif equations[worst] > _SOLVED:
        advice = "The model may be too coarse or in a local minimum, or the terms may conflict."
        advice += " Data may pull against the equations." * data
    else:
        return Ending(Status.CONVERGED, f"Converged at step {step}: {residual}, and {state}.")
    return Ending(Status.STALLED, f"Stalled at step {step}: {residual}. {advice}")


def unexplained(step: int, name: str, squares: np.ndarray, data: Any) -> Ending | None:
    """The end of a run whose solution misses its data by more than noise plausibly would."""
    if not (share := np.sum(squares) / (np.sum(data.ys.var(0)) or np.inf)) > 0.5:
        return None
    return Ending(
        Status.STALLED,
        f"Stalled at step {step}: the solution leaves {share:.0%} of the variance of {name!r} unexplained. "
        "The data may contradict the equations, or an unknown may need a better first guess.",
    )


def broken(squares: Squares, step: int, singular: Sequence[str] = ()) -> Ending | None:
    """The end of a run in which some term, or its derivative, is not finite."""
    advice = "Check that the term is finite on its whole region, for the model as it starts too."
    if names := [repr(name) for name, values in squares.items() if not np.isfinite(values).all()]:
        return Ending(
            Status.DIVERGED, f"Diverged at step {step}, in the loss of {', '.join(names)}. {advice}"
        )
    if names := list(map(repr, singular)):
        return Ending(
            Status.DIVERGED, f"Diverged at step {step}: the gradient of {', '.join(names)} was not finite."
        )
    return None
