"""The points at which an equation is imposed."""

import dataclasses

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from .._common.checks import Integer, Key, Table, as_table
from .._common.numerics import split_origin
from ._cloud import Cloud
from ._regions import AbstractDomain, AbstractRegion, Box
from ._samplers import AbstractSampler, Uniform
from ._term import AbstractTerm, Sample, as_count


class Collocation(eqx.Module):
    """Either `count` points that `sampler` draws in `region`, or the points `given`."""

    region: AbstractRegion | None
    sampler: AbstractSampler
    given: Sample | None
    count: int | None = eqx.field(static=True)
    shift: Float[np.ndarray | Array, " axes"] | None = None

    @property
    def box(self) -> Box:
        assert self.region is not None, "the term is not yet part of a problem"
        return self.region.box

    @property
    def redraws(self) -> bool:
        return self.given is None and self.sampler.redraws

    @property
    def extent(self) -> np.ndarray:
        return np.array(self.box.bounds).T if self.given is None else np.asarray(self.given.points)

    def bind(self, domain: AbstractDomain, name: str) -> "Collocation":
        region = domain.place_of(self.region, name)
        count, given = region.count(self.count, name), self.given
        if given is not None:
            given.require_axes(domain, name)
            inner = isinstance(self.region, Cloud) and self.region.normals is None
            if len(
                strays := np.flatnonzero(
                    ~(domain if inner else self.region or domain).contains(np.asarray(given.points))
                )
            ):
                raise ValueError(f"Row {strays[0]} of the points of {name!r} is not where the term applies.")
        elif isinstance(region, Cloud) and region.whole and self.count is None:
            given = Sample(region.box.origin, region.offsets, region.normals)
        given = None if given is None else dataclasses.replace(given, shift=self.shift)
        return Collocation(region, self.sampler, given, count, self.shift)

    def covering(self, inside: int) -> "Collocation":
        """With at least the points that match `inside` in the box, if redrawn: the loss is then the same."""
        assert self.region is not None and self.count is not None
        count = max(self.count, self.region.matching(inside)) if self.redraws else self.count
        return dataclasses.replace(self, count=count)

    def __len__(self) -> int:
        return len(self.given) if self.given is not None else self.count or 0

    def sample(self, key: Key) -> Sample:
        if self.given is not None:
            return self.given
        assert self.count is not None
        return self.place(self.sampler(self.count, len(self.box.names), key))

    def place(self, unit: Float[Array, "points axes"]) -> Sample:
        """Points of the unit cube, mapped into the region."""
        assert self.region is not None
        return Sample(self.box.origin, *self.region.place(unit), shift=self.shift)


class AbstractCollocated(AbstractTerm):
    """A term that holds throughout a region, and is imposed at points of it."""

    collocation: eqx.AbstractVar[Collocation]

    @property
    def redraws(self) -> bool:
        return self.collocation.redraws

    @property
    def extent(self) -> np.ndarray:
        return self.collocation.extent

    def bind(self, domain: AbstractDomain, name: str) -> AbstractTerm:
        return eqx.tree_at(lambda term: term.collocation, self, self.collocation.bind(domain, name))

    def sample(self, key: Key) -> Sample:
        return self.collocation.sample(key)


def collocate(on: AbstractRegion | None, points: Table, sampler: AbstractSampler | None) -> Collocation:
    """Read the `on`, `points` and `sampler` that a term was given."""
    if points is None or isinstance(points, Integer):
        return Collocation(on, Uniform() if sampler is None else sampler, None, as_count(points))
    if sampler is not None:
        raise ValueError("A term with given points takes no sampler.")
    table = as_table(points, "`points`, unless it is an integer,")
    return Collocation(on, Uniform(), Sample(*split_origin(table)), None)
