"""Where each term's points come from: those that a step trains on, and fresh ones that check it."""

import abc
import dataclasses
from typing import Any

import equinox as eqx
import jax
import numpy as np

from ..._common.checks import Key
from ..._common.field import as_field
from ..._common.numerics import curve_order, generator, split_origin
from ...problems import Data, Problem
from ...problems import Points as PointSet
from ...problems._collocation import AbstractCollocated, Collocation
from ...problems._term import AbstractTerm, Sample
from ...zoo import count_parameters
from .._holdout import split_rows
from ._draw import Grading, draw, grading_of
from ._residuals import Points

Random = np.random.Generator

_POINTS_PER_UNKNOWN = 2
_CANDIDATES = 3
"""How many fresh points are drawn for each one that is trained on."""
_MOST_DOUBLINGS = 3


class AbstractSource(abc.ABC):
    """`level` counts the times that the run has asked for more points."""

    @abc.abstractmethod
    def count(self, level: int) -> int:
        """How many points a step trains on."""

    @abc.abstractmethod
    def fresh(self, level: int, random: Random) -> Sample:
        """Points that the model has not been trained on."""

    @abc.abstractmethod
    def training(self, level: int, fresh: Sample, misfit: np.ndarray, random: Random) -> Points:
        """The points for the next step, given how large the residual is at each fresh one."""


@dataclasses.dataclass(frozen=True)
class Drawn(AbstractSource):
    """New points at each step, chosen from the fresh ones: half evenly, and half where the residual is large.

    Their shares undo that choice, so the loss is the same in expectation.
    """

    collocation: Collocation
    least: int
    grading: Grading

    def count(self, level: int) -> int:
        return self.least * 2 ** min(level, _MOST_DOUBLINGS)

    def fresh(self, level: int, random: Random) -> Sample:
        return draw(self.collocation, _CANDIDATES * self.count(level), random, self.grading)

    def training(self, level: int, fresh: Sample, misfit: np.ndarray, random: Random) -> Points:
        chances = (1 + misfit / misfit.mean()) / 2 if 0 < misfit.mean() < np.inf else np.ones(len(fresh))
        count, order = self.count(level), curve_order(np.asarray(fresh.offsets))
        marks = (np.arange(count) + random.random(count)) * (len(fresh) / count)
        index = order[np.searchsorted(np.cumsum(chances[order])[:-1], marks)]
        return Points(fresh.select(index), 1 / (count * chances[index]))


@dataclasses.dataclass(frozen=True)
class Pinned(AbstractSource):
    """The points that the user fixed. Others only check them."""

    sample: Sample
    anywhere: Sample
    steers: bool
    """Whether those others may guide training. Given points may be all that the term is meant for."""

    def count(self, level: int) -> int:
        return len(self.sample)

    def fresh(self, level: int, random: Random) -> Sample:
        return self.anywhere if self.steers else self.sample

    def training(self, level: int, fresh: Sample, misfit: np.ndarray, random: Random) -> Points:
        return evenly(self.sample)


@dataclasses.dataclass(frozen=True)
class Observed(AbstractSource):
    """Rows of data, less those held out. A long table is taken up by stages, each four times the last."""

    rows: Sample
    kept: np.ndarray
    held: np.ndarray
    least: int

    def count(self, level: int) -> int:
        return len(self.kept) if 2 * self.least * 4**level > len(self.kept) else self.least * 4**level

    def fresh(self, level: int, random: Random) -> Sample:
        return self.rows.select(self.held[:: 1 + len(self.held) // 16384]) if len(self.held) else self.rows

    def training(self, level: int, fresh: Sample, misfit: np.ndarray, random: Random) -> Points:
        return evenly(self.rows.select(self.kept[: self.count(level)]))

    def released(self, level: int) -> "Observed":
        """With the held-out rows in use too."""
        used = np.concatenate([self.kept[: self.count(level)], self.held])
        return Observed(self.rows, used, self.held, len(used))


def sources_for(problem: Problem, unknowns: int, key: Key, model: Any = None) -> dict[str, AbstractSource]:
    random, grading = generator(key), grading_of(model)
    return {name: _source(term, problem, unknowns, random, grading) for name, term in problem.terms.items()}


def rows_needed(problem: Problem, model: Any) -> int:
    """How many points a step takes, with all data in use and before any doubling."""
    unknowns = unknowns_of(problem, model)
    return sum(
        least_points(t.collocation, unknowns) if isinstance(t, AbstractCollocated) else len(t.extent)
        for t in problem.parts
    )


def unknowns_of(problem: Problem, model: Any) -> int:
    """The parameters for each output."""
    return count_parameters(model) // as_field(model, len(problem.bounds)).out_size


def least_points(collocation: Collocation, unknowns: int) -> int:
    return len(collocation.covering(_POINTS_PER_UNKNOWN * unknowns))


def _source(
    term: AbstractTerm, problem: Problem, unknowns: int, random: Random, grading: Grading
) -> AbstractSource:
    if isinstance(term, Data):
        return Observed(term.rows, *split_rows(term.xs, 6, random), max(8192, 8 * unknowns))
    assert isinstance(term, AbstractCollocated)
    collocation = term.collocation
    if term.redraws:
        return Drawn(collocation, least_points(collocation, unknowns), grading)
    sample = jax.device_get(term.sample(jax.random.key(0)))
    anywhere = draw(collocation, max(len(sample), 1024), random, {})
    if isinstance(domain := problem.domain, PointSet) and eqx.tree_equal(
        collocation.region, domain.inside.within(domain)
    ):
        anywhere = Sample(*split_origin(domain.scatter(len(sample))), shift=collocation.shift)
    return Pinned(sample, anywhere, steers=collocation.given is None)


def evenly(sample: Sample) -> Points:
    return Points(sample, np.full(len(sample), 1 / len(sample)))
