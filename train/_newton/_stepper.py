"""A run of Gauss-Newton steps, in which checks on fresh points decide when to add points, smooth or stop."""

import dataclasses
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from ...zoo import partition
from ...zoo._parts import Carrier
from .._adaptive import Marching
from .._horizon import Horizon, is_initial_value
from .._joint import model_in
from .._result import Recipe, Status
from .._scales import weights_of
from .._stepper import AbstractStepper, Ending
from ._march import FAILED, March
from ._precision import in_float64, rounded, widened
from ._residuals import loss_of
from ._setting import Check, Dials, Setting
from ._sources import Observed, Pinned
from ._update import LINEAR_FALL
from ._verdict import Watch, broken, unexplained, verdict

_FIRST_DAMPING, _LEAST_DAMPING = 0.1, 1e-16
_STAGE_DAMPING = 1e-4
_MOST_MARCH_STEPS = 2000
_LEAST_TRUST = 1e-3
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
    march: March | None = None
    marched: int = 0
    """The last step of any march."""
    rival: Check | None = None
    """The best model of the attempt that a march replaced."""
    bent: bool = False
    """Whether some step has shown that the residuals are not linear in the parameters."""
    ending: Ending | None = None

    @staticmethod
    @in_float64
    def begin(setting: Setting, model: Any, step: int = 0, damping: float = _FIRST_DAMPING) -> "Newton":
        setting = setting.sized(model)
        check = setting.check(widened(model), Dials(damping), step)
        ending = broken(check.squares, step)
        return Newton(setting, check, check, Watch(check.squares), step, check.model, ending=ending)

    @property
    def overtime(self) -> int:
        return min(self.step if self.march else self.marched, _MOST_MARCH_STEPS)

    @property
    def model(self) -> Any:
        best = self.rival if self.rival and self.march else self._better(self.rival or self.best)
        return rounded(best.model, self.setting.like)

    @property
    def horizon(self) -> float:
        return self.current.dials.horizon

    @property
    def recipe(self) -> Recipe:
        setting, problem = self.setting, self.setting.posed.problem
        method = setting.method.describe(model_in(setting.like), problem)
        method += " and a roughness penalty" if any(self.best.dials.smoothing or ()) else ""
        if setting.horizon:
            method += f", marching through {self.best.dials.horizon:.0%} of the time"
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
            after = after._replace(dials=before.dials._replace(damping=damping, smoothing=smoothing))
        best = self._better(after)
        watch = self.watch.seen(after.squares, before.scales, (was, now, updates[-1].loss), noisy, solved)
        changes = {"step": self.step + 1, "bent": self.bent or fall != LINEAR_FALL}
        return dataclasses.replace(self, current=after, best=best, watch=watch, **changes)._judged(), losses

    def moved(self, model: Any, carriers: dict[str, Carrier], rate_scale: float) -> "Newton":
        damping = min(max(100 * self.best.dials.damping, 1e-8), _FIRST_DAMPING)
        if self.rival and self.march:  # The model is the first attempt, which may do better on this grid.
            return Newton.begin(dataclasses.replace(self.setting, horizon=None), model, self.step)
        moved = dataclasses.replace(
            Newton.begin(self.setting, model, self.step, damping), marched=self.marched
        )
        return moved._staged(self.march._replace(model=moved.start, began=self.step)) if self.march else moved

    @in_float64
    def marching(self, method: Marching) -> "Newton":
        """Start over from the first model, with a short horizon."""
        setting = dataclasses.replace(self.setting, horizon=Horizon(self.setting.posed.problem))
        return dataclasses.replace(self, setting=setting)._staged(
            March(self.start, 1 / method.windows, self.step)
        )

    @in_float64
    def _staged(self, march: March) -> "Newton":
        dials = Dials(damping=_STAGE_DAMPING if march.done else _FIRST_DAMPING, horizon=march.horizon)
        check = self.setting.check(march.model, dials, self.step)
        return dataclasses.replace(self, current=check, best=check, watch=Watch(check.squares), march=march)

    @in_float64
    def polished(self) -> "Newton":
        """One more update of the best model, which takes in the held-out rows too."""
        if not self.setting.held_out:
            return self
        model, _ = self.setting.released(self.best.dials.level).improve(self.best, self.step)
        return dataclasses.replace(
            self, best=self._better(self.setting.check(model, self.best.dials, self.step))
        )

    def stored(self) -> tuple[dict[str, Any], Any]:
        checks = {name: check for name in ("current", "best", "rival") if (check := getattr(self, name))}
        models = {"like": self.setting.like, "start": self.start, "march": self.march and self.march.model}
        state = {
            "checks": {name: (tuple(check.dials), check.step) for name, check in checks.items()},
            "counts": {"step": self.step, "marched": self.marched, "bent": self.bent},
            "watch": tuple(self.watch),
            "march": self.march and self.march[1:],
            "horizon": self.setting.horizon is not None,
            "ending": self.ending and (self.ending.status.value, self.ending.message),
        }
        return models | {name: check.model for name, check in checks.items()}, state

    @in_float64
    def restored(self, models: dict[str, Any], state: Any) -> "Newton":
        horizon = Horizon(self.setting.posed.problem) if state["horizon"] else None
        setting = dataclasses.replace(self.setting.sized(models["like"]), horizon=horizon)
        checks = {
            n: setting.check(models[n], Dials(*dials), step) for n, (dials, step) in state["checks"].items()
        }
        return Newton(
            setting,
            watch=Watch(*state["watch"]),
            start=models["start"],
            march=state["march"] and March(models["march"], *state["march"]),
            ending=state["ending"] and Ending(Status(state["ending"][0]), state["ending"][1]),
            **checks,
            **state["counts"],
        )

    def _better(self, check: Check) -> Check:
        return min(self.best, check, key=lambda check: loss_of(check.squares, self.current.scales))

    def _judged(self) -> "Newton":
        """Carry on as before, go back to the best model with more points or with smoothing, or end."""
        watch, setting, dials = self.watch, self.setting, self.current.dials
        residual = max(size for name, size in self.best.relative.items() if name not in setting.doubted)
        if self.march:
            march = self.march.after(self.best.model, residual, watch.idle, self.step)
            if march.done == 1:
                return dataclasses.replace(self, march=None, marched=self.step)
            return self if march is self.march else self._staged(march)
        stuck = (
            self.bent and residual > FAILED and (watch.idle >= 5 or (watch.overfitting and dials.level > 0))
        )
        if (
            stuck
            and not setting.horizon
            and self.start is not None
            and is_initial_value(setting.posed.problem)
        ):
            return dataclasses.replace(self, rival=self.best).marching(Marching())
        data = {name: self.best.squares[name] for name in setting.doubted}
        floored = loss_of(data, self.best.scales) > loss_of(self.best.squares, self.best.scales) / 2
        if floored and watch.idle >= 2 and dials.trust > 2 * _LEAST_TRUST:
            # What is left is the data's noise, which the equations must not follow.
            return self._resumed(trust=dials.trust / 10)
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
        setting, best = self.setting, self._better(self.rival or self.best)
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
        for name in setting.doubted:
            ending = (
                unexplained(self.step, name, best.squares[name], setting.posed.problem.terms[name]) or ending
            )
        return dataclasses.replace(self, best=best, ending=ending)
