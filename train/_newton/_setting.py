"""The two halves of a step: improving a model on some points, and checking it on others."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import sparse

from ..._common.checks import Key
from ..._common.numerics import generator
from ...problems._term import Sample
from ...zoo import count_parameters
from .._horizon import Horizon
from .._joint import model_in
from .._scales import Scales, gauge_of, weight_of
from ._method import AbstractLeastSquares
from ._residuals import Points, Posed, Residuals, Squares
from ._roughness import roughness
from ._sources import AbstractSource, Observed, evenly, sources_for, unknowns_of
from ._update import Group, Update, extrapolate, update


class Dials(NamedTuple):
    """How to take a step."""

    damping: float
    level: int = 0
    """How many times the points have been multiplied."""
    smoothing: tuple[float, ...] | None = None
    """The weight on each group's roughness, once that is penalised."""
    horizon: float = 1
    """The share of time that counts."""
    trust: float = 1
    """Multiplies the residuals of data that stand beside equations, unless they have a weight."""


class Check(NamedTuple):
    """A model on points that it was not trained on."""

    model: Any
    dials: Dials
    samples: dict[str, Sample]
    misfits: dict[str, Float[np.ndarray, " _"]]
    """The size of the scaled residual at each point."""
    squares: Squares
    scales: Scales
    relative: dict[str, float]
    """Each term's residual, over what its operator makes of a wave as large as the solution."""
    step: int = 0
    """That whose points it has, so that a checkpoint need not store them."""


@dataclasses.dataclass(frozen=True)
class Setting:
    """What stays the same until the grid changes."""

    method: AbstractLeastSquares
    reason: str
    posed: Posed
    key: Key
    sources: dict[str, AbstractSource] = dataclasses.field(default_factory=dict)
    groups: tuple[Group, ...] = ()
    like: Any = None
    """The model as the user has it, with its dtypes."""
    horizon: Horizon | None = None

    def sized(self, model: Any) -> "Setting":
        """With the points and the groups of parameters that suit a model."""
        problem, inner = self.posed.problem, model_in(model)
        sources = sources_for(problem, unknowns_of(problem, inner), self.key, inner)
        smooth = all(isinstance(source, Observed) for source in sources.values())
        groups = tuple(
            Group(
                layout, roughness(layout, inner) if smooth else sparse.csr_array((0, count_parameters(model)))
            )
            for layout in self.method.layouts(inner, problem)
        )
        return dataclasses.replace(self, sources=sources, groups=groups, like=model)

    def released(self, level: int) -> "Setting":
        """With no rows held out."""
        sources = {n: s.released(level) if isinstance(s, Observed) else s for n, s in self.sources.items()}
        return dataclasses.replace(self, sources=sources)

    def counts(self, level: int) -> dict[str, int]:
        return {name: source.count(level) for name, source in self.sources.items()}

    def growing(self, level: int) -> list[AbstractSource]:
        """The sources that have more points at the next level."""
        return [source for source in self.sources.values() if source.count(level + 1) > source.count(level)]

    @property
    def held_out(self) -> dict[str, int]:
        return {n: len(s.held) for n, s in self.sources.items() if isinstance(s, Observed) and len(s.held)}

    @property
    def can_smooth(self) -> bool:
        return bool(self.held_out) and any(group.differences.nnz for group in self.groups)

    @property
    def doubted(self) -> list[str]:
        """The data whose noise must not bend the equations."""
        data = [name for name, source in self.sources.items() if isinstance(source, Observed)]
        return [
            name
            for name in data
            if self.posed.problem.terms[name].weight is None and len(data) < len(self.sources)
        ]

    def check(self, model: Any, dials: Dials, step: int) -> Check:
        random = generator(self.key, step, dials.level, 0)
        samples = {name: source.fresh(dials.level, random) for name, source in self.sources.items()}
        if self.horizon and dials.horizon < 1:
            samples = {name: self.horizon.squeeze(name, s, dials.horizon) for name, s in samples.items()}
        return self.check_at(model, dials, samples)._replace(step=step)

    def check_at(self, model: Any, dials: Dials, samples: dict[str, Sample]) -> Check:
        problem, gauge = self.posed.problem, gauge_of(self.posed.problem, model)
        points = self._reached({name: evenly(sample) for name, sample in samples.items()}, dials)
        residuals = Residuals(self.posed, model, points)
        scales = gauge.scales(problem, linear := residuals(model))
        scales |= {name: scales[name] * dials.trust for name in self.doubted}
        misfits = {
            n: np.linalg.norm(part.residual * scales[n][:, None], axis=0) for n, part in linear.items()
        }
        counted = {n: part.at(points[n].shares > 0) for n, part in linear.items() if points[n].shares.any()}
        sizes = gauge.relative(counted)
        relative = {
            name: sizes.get(name, 0.0) * (weight_of(term) > 0) for name, term in problem.terms.items()
        }
        return Check(model, dials, samples, misfits, residuals.squares(linear), scales, relative)

    def improve(self, check: Check, step: int) -> tuple[Any, list[Update]]:
        """The model after one update of each group of parameters, and how each went."""
        damping, level, smoothing, *_ = check.dials
        random, start, updates = generator(self.key, step, level, 1), check.model, []
        points = {
            n: s.training(level, check.samples[n], check.misfits[n], random) for n, s in self.sources.items()
        }
        model, residuals = start, Residuals(self.posed, start, self._reached(points, check.dials))
        for group, weight in zip(self.groups, smoothing or [0] * len(self.groups), strict=True):
            updates.append(update(group, model, residuals, check.scales, damping, weight))
            model = updates[-1].model
        if len(self.groups) > 1:
            model = extrapolate(start, updates[-1], residuals, check.scales)
        return model, updates

    def _reached(self, points: dict[str, Points], dials: Dials) -> dict[str, Points]:
        if not (horizon := self.horizon) or dials.horizon == 1:
            return points
        return {
            n: p._replace(shares=p.shares * horizon.reached(p.sample, dials.horizon))
            for n, p in points.items()
        }
