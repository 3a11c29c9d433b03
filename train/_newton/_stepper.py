"""A run of Gauss-Newton steps, in which checks on fresh points decide when to add points, smooth or stop."""

import dataclasses
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from ...zoo import partition
from ...zoo._parts import Carrier
from .._result import Recipe
from .._scales import weights_of
from .._stepper import AbstractStepper, Ending
from ._precision import in_float64, rounded, widened
from ._residuals import loss_of
from ._setting import Check, Dials, Setting
from ._sources import Observed, Pinned
from ._update import LINEAR_FALL
from ._verdict import Watch, broken, verdict

_FIRST_DAMPING, _LEAST_DAMPING = 0.1, 1e-16
STAGE = 20
"""The most steps on one stage of a long table."""
_SETBACK = 10
"""A step that multiplies the loss on fresh points by this is taken back."""


@dataclasses.dataclass(frozen=True)
class Newton(AbstractStepper):
    setting: Setting
    current: Check
    best: Check
    watch: Watch
    step: int
    start: Any
    """The model that the run began with, until it has been tried again with smoothing."""
    ending: Ending | None = None

    @staticmethod
    @in_float64
    def begin(setting: Setting, model: Any, step: int = 0, damping: float = _FIRST_DAMPING) -> "Newton":
        setting = setting.sized(model)
        check = setting.check(widened(model), Dials(damping), step)
        return Newton(
            setting, check, check, Watch(check.squares), step, check.model, broken(check.squares, step)
        )

    @property
    def model(self) -> Any:
        return rounded(self.best.model, self.setting.like)

    @property
    def recipe(self) -> Recipe:
        setting, problem = self.setting, self.setting.posed.problem
        method = setting.method.describe(setting.like, problem)
        method += " and a roughness penalty" if any(self.best.dials.smoothing or ()) else ""
        points, weights = setting.counts(self.current.dials.level), weights_of(problem, self.best.scales)
        return Recipe(method, setting.reason, points, weights, setting.held_out)

    @in_float64
    def advance(self, count: int, spent: float) -> tuple["Newton", Float[np.ndarray, "steps terms"]]:
        setting, before, noisy = self.setting, self.current, bool(self.setting.held_out)
        model, updates = setting.improve(before, self.step)
        losses = np.array([[updates[0].before[name].mean() for name in setting.sources]])
        for update in updates:
            if ending := broken(update.before, self.step, update.singular):
                return dataclasses.replace(self, ending=ending), losses[:0]
        after = setting.check(model, before.dials, self.step + 1)
        was, now = (loss_of(check.squares, before.scales) for check in (before, after))
        damping, fall = max(u.damping for u in updates), min(u.fall for u in updates)
        solved = fall == LINEAR_FALL and damping <= 100 * _LEAST_DAMPING
        if now > _SETBACK * was:
            after = before._replace(dials=before.dials._replace(damping=min(damping * _SETBACK, 1)))
        else:
            # Held-out rows need to see each stage on the way from a loose fit to a close one.
            damping = max(damping / (min(fall, 2) if noisy and now > was / 2 else fall), _LEAST_DAMPING)
            smoothing = before.dials.smoothing and tuple(update.smoothing for update in updates)
            after = after._replace(dials=Dials(damping, before.dials.level, smoothing))
        best = self._better(after)
        watch = self.watch.seen(after.squares, before.scales, (was, now, updates[-1].loss), noisy, solved)
        return Newton(setting, after, best, watch, self.step + 1, self.start)._judged(), losses

    def moved(self, model: Any, carriers: dict[str, Carrier], rate_scale: float) -> "Newton":
        damping = min(max(100 * self.best.dials.damping, 1e-8), _FIRST_DAMPING)
        return Newton.begin(self.setting, model, self.step, damping)

    @in_float64
    def polished(self) -> "Newton":
        """One more update of the best model, which takes in the held-out rows too."""
        if not self.setting.held_out:
            return self
        model, _ = self.setting.released(self.best.dials.level).improve(self.best, self.step)
        return dataclasses.replace(
            self, best=self._better(self.setting.check(model, self.best.dials, self.step))
        )

    def _better(self, check: Check) -> Check:
        return min(self.best, check, key=lambda check: loss_of(check.squares, self.current.scales))

    def _judged(self) -> "Newton":
        """Carry on as before, go back to the best model with more points or with smoothing, or end."""
        watch, setting, dials = self.watch, self.setting, self.current.dials
        precision = max(np.finfo(leaf.dtype).eps for leaf in jax.tree.leaves(partition(setting.like)[0]))
        if max(self.best.relative.values()) <= max(precision, 1e-15):
            return self._ended(exact=True)
        stalled, growing = watch.stalled(self.step), setting.growing(dials.level)
        unused = any(isinstance(source, Observed) for source in growing)
        due = (stalled or self.step >= STAGE * (dials.level + 1)) if unused else (stalled and watch.gap > 1.2)
        if growing and (due or watch.overfitting):
            return self._resumed(level=dials.level + 1)
        if setting.can_smooth and not dials.smoothing and (stalled or watch.strikes >= 5):
            return self._resumed(smoothing=(0.0,) * len(setting.groups))
        if stalled and dials.smoothing and self.start is not None:
            # A network may have folded itself around the noise, in a way that no later smoothing undoes.
            check = setting.check(self.start, dials._replace(damping=_FIRST_DAMPING), self.step)
            return dataclasses.replace(self, current=check, watch=Watch(check.squares), start=None)
        return self._ended(exact=False) if stalled else self

    def _resumed(self, **changes: Any) -> "Newton":
        check = self.setting.check(self.best.model, self.best.dials._replace(**changes), self.step)
        watch = Watch(check.squares) if "smoothing" in changes else self.watch.renewed(check.squares)
        return dataclasses.replace(self, current=check, best=check, watch=watch)

    def _ended(self, exact: bool) -> "Newton":
        """The verdict rests on each equation's whole region, wherever its own points lie."""
        setting, best = self.setting, self.best
        own = anywhere = best.relative
        if pinned := {name: source for name, source in setting.sources.items() if isinstance(source, Pinned)}:
            own, anywhere = (
                setting.check_at(best.model, best.dials, best.samples | samples).relative
                for samples in (
                    {n: s.sample for n, s in pinned.items()},
                    {n: s.anywhere for n, s in pinned.items()},
                )
            )
        equations = {n: size for n, size in anywhere.items() if not isinstance(setting.sources[n], Observed)}
        # The best model may be an early one, if every later step gained on the fixed points alone.
        overfitted = [
            n for n in pinned if anywhere[n] > 1e-6 and (anywhere[n] > 10 * own[n] or self.watch.gap > 100)
        ]
        ending = verdict(
            self.step, equations, overfitted, exact and not pinned, len(equations) < len(anywhere)
        )
        return dataclasses.replace(self, ending=ending)
