"""Where each term's points come from: those that a step trains on, and fresh ones that check it."""

import abc
import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..._common.checks import Key
from ..._common.field import as_field
from ..._common.numerics import generator
from ...problems import Data, Problem, Sobol, Uniform
from ...problems._collocation import Collocation
from ...problems._equations import AbstractEquation
from ...problems._term import AbstractTerm, Sample
from ...zoo import count_parameters
from .._holdout import curve_order, split_rows
from ._residuals import Points

Random = np.random.Generator

_POINTS_PER_UNKNOWN = 2
_CANDIDATES = 3
"""How many fresh points are drawn for each one that is trained on."""
_EDGE = 0.1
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

    def count(self, level: int) -> int:
        return self.least * 2 ** min(level, _MOST_DOUBLINGS)

    def fresh(self, level: int, random: Random) -> Sample:
        return draw(self.collocation, _CANDIDATES * self.count(level), random)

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


def sources_for(problem: Problem, unknowns: int, key: Key) -> dict[str, AbstractSource]:
    random = generator(key)
    return {name: _source(term, unknowns, random) for name, term in problem.terms.items()}


def rows_needed(problem: Problem, model: Any) -> int:
    """How many points a step takes, with all data in use and before any doubling."""
    unknowns = unknowns_of(problem, model)
    return sum(
        _least(t.collocation, unknowns) if isinstance(t, AbstractEquation) else len(t.extent)
        for t in problem.parts
    )


def unknowns_of(problem: Problem, model: Any) -> int:
    """The parameters for each output."""
    return count_parameters(model) // as_field(model, len(problem.bounds)).out_size


def _least(collocation: Collocation, unknowns: int) -> int:
    return len(collocation.covering(_POINTS_PER_UNKNOWN * unknowns))


def _source(term: AbstractTerm, unknowns: int, random: Random) -> AbstractSource:
    if isinstance(term, Data):
        return Observed(term.rows, *split_rows(term.xs, 6, random), max(8192, 8 * unknowns))
    assert isinstance(term, AbstractEquation)
    collocation = term.collocation
    if term.redraws:
        return Drawn(collocation, _least(collocation, unknowns))
    sample = jax.device_get(term.sample(jax.random.key(0)))
    anywhere = draw(collocation, max(len(sample), 1024), random)
    return Pinned(sample, anywhere, steers=collocation.given is None)


def evenly(sample: Sample) -> Points:
    return Points(sample, np.full(len(sample), 1 / len(sample)))


def draw(collocation: Collocation, count: int, random: Random) -> Sample:
    """Points from the term's own sampler or, if that is uniform, more even ones that also crowd the edges."""
    sampler, axes = collocation.sampler, len(collocation.box.names)
    sampler = sampler if sampler.redraws else getattr(sampler, "sampler", sampler)
    if type(sampler) in (Uniform, Sobol):
        unit = _crowd_edges(_lattice(count, axes, random))
    else:
        unit = sampler(count, axes, jax.random.key(random.integers(2**31)))
    return jax.device_get(_place(collocation, unit))


def _lattice(count: int, axes: int, random: Random) -> Float[np.ndarray, "count axes"]:
    """Kronecker's sequence on the generalised golden ratio, shifted at random. Any run of it is even."""
    ratio = 2.0
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / (axes + 1))
    points = random.random(axes) + np.outer(np.arange(count), ratio ** -np.arange(1.0, axes + 1))
    return points - np.floor(points)


def _crowd_edges(unit: np.ndarray) -> np.ndarray:
    """Within a tenth of each end, thicken points as Chebyshev's do. The splines there are the narrowest."""
    depth = np.minimum(unit, 1 - unit) / _EDGE
    return unit + np.sign(unit - 0.5) * _EDGE * depth * np.maximum(1 - depth, 0) ** 2


@eqx.filter_jit
def _place(collocation: Collocation, unit: np.ndarray | Array) -> Sample:
    return collocation.place(jnp.asarray(unit))
