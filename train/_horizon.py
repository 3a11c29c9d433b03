"""A problem cut off at some share of its time."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import numpy as np

from .._common.jets import Partials
from ..problems import Box, Data, Initial, InitialRate, Periodic, Problem
from ..problems._collocation import AbstractCollocated
from ..problems._regions import Faces
from ..problems._term import AbstractTerm, Sample


class Horizon(eqx.Module):
    """Points drawn over all of time are squeezed into its start. Others count once it reaches them."""

    box: Box
    squeezed: tuple[str, ...] = eqx.field(static=True)

    def __init__(self, problem: Problem) -> None:
        self.box = problem.domain.box
        if self.box.time is None:
            raise ValueError('Marching needs a domain with time, as in `Box(x=..., t=..., time="t")`.')
        if _repeats_in_time(problem):
            raise ValueError("A problem that is periodic in time has no start to march from.")
        self.squeezed = tuple(name for name, term in problem.terms.items() if self._spans(term))

    def squeeze(self, name: str, sample: Sample, share: Any) -> Sample:
        if name not in self.squeezed:
            return sample
        along = np.arange(len(self.box.names)) == self.box.time_axis
        back = (1 - share) * along[None] * unit_points(self.box, sample) * _spans(self.box)
        return dataclasses.replace(sample, offsets=sample.offsets - back.astype(sample.offsets.dtype))

    def reached(self, sample: Sample, share: Any) -> Any:
        """Whether each point counts yet."""
        return (unit_points(self.box, sample)[:, self.box.time_axis] <= share + 1e-6) | (share >= 1)

    def _spans(self, term: AbstractTerm) -> bool:
        if not (isinstance(term, AbstractCollocated) and term.redraws):
            return False
        if (self.box.time_axis, 1) in getattr(region := term.collocation.region, "faces", ()):
            return False
        if isinstance(region, Box | Faces):
            return region.box.bounds[self.box.time_axis] == self.box.bounds[self.box.time_axis]
        return bool(
            np.ptp(unit_points(self.box, term.sample(jax.random.key(0)))[:, self.box.time_axis]) > 0.9
        )


def is_initial_value(problem: Problem) -> bool:
    """Whether some term holds only at the start of time."""
    box = problem.domain.box
    if box.time is None or _repeats_in_time(problem):
        return False
    samples = (term.sample(jax.random.key(0)) for term in problem.parts)
    return any(np.all(np.abs(unit_points(box, sample)[:, box.time_axis]) < 1e-6) for sample in samples)


def require_rate(problem: Problem, partials: Partials) -> None:
    """Refuse an equation of second order in time whose only condition in time is on the first values."""
    box, others = problem.domain.box, [term for term in problem.parts if not isinstance(term, Initial)]
    if box.time is None or len(others) == len(problem.parts) or _repeats_in_time(problem):
        return
    axis = box.time_axis
    if max(name.count(axis) for name in partials) < 2 or any(
        isinstance(t, InitialRate | Data) for t in others
    ):
        return
    times = (unit_points(box, term.sample(jax.random.key(0)))[:, axis] for term in others)
    if all(np.mean(np.abs(t - 0.5) > 0.5 - 1e-6) < 0.05 for t in times):
        raise ValueError("An equation of second order in time needs an `InitialRate` beside its `Initial`.")


def _repeats_in_time(problem: Problem) -> bool:
    return any(
        isinstance(term, Periodic) and term.coordinate == problem.domain.box.time for term in problem.parts
    )


def unit_points(box: Box, sample: Sample) -> Any:
    """A sample's points on the unit cube of a box."""
    start = box.limits[:, 0] + (box.origin - sample.origin).sum(0)
    return (sample.offsets - start[None]) / _spans(box)


def _spans(box: Box) -> Any:
    return (box.limits[:, 1] - box.limits[:, 0])[None]
