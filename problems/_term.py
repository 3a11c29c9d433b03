"""What every loss term provides."""

import abc
import dataclasses
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._common.checks import Integer, Key, Number, at_least
from .._common.field import AbstractField, Plan
from .._common.jets import Jet, Partials
from .._common.numerics import ZERO, Origin
from ._regions import AbstractDomain

Weight = Float[np.ndarray | Array, ""] | None
"""An array, so that a new weight does not recompile. `None` means that the user gave none."""


class Sample(eqx.Module):
    """A term's points, `origin + offsets`, and what it knows of each."""

    origin: Origin
    offsets: Float[np.ndarray | Array, "points axes"]
    extras: np.ndarray | Array | None = None
    """A row for each point: a data term's targets, or a boundary's normals."""
    plan: Plan | None = None
    shift: Float[np.ndarray | Array, " axes"] | None = None
    """From each point to a second one, if the term compares the model at the two."""
    unknowns: Any = None
    """The present values of the problem's unknowns."""

    @property
    def sites(self) -> np.ndarray | Array:
        """Where the model is evaluated, from the origin: the points, and then any second ones."""
        if self.shift is None:
            return self.offsets
        second = self.offsets + self.shift[None]
        return second.__array_namespace__().concat([self.offsets, second])

    @property
    def points(self) -> np.ndarray | Array:
        return self.origin.sum(0)[None] + self.offsets

    def __len__(self) -> int:
        return len(self.offsets)

    def require_axes(self, domain: AbstractDomain, name: str) -> None:
        if self.offsets.shape[1] != len(domain.names):
            raise ValueError(
                f"The term {name!r} has points of shape {self.offsets.shape} for coordinates {domain.names}."
            )

    def select(self, index: np.ndarray | Array) -> "Sample":
        """Some of the points: on the host for a NumPy index, and otherwise on the device."""
        convert = index.__array_namespace__().asarray
        extras = None if self.extras is None else convert(self.extras)[index]
        return dataclasses.replace(self, offsets=convert(self.offsets)[index], extras=extras, plan=None)


class AbstractTerm(eqx.Module):
    """One named part of a problem's loss."""

    weight: eqx.AbstractVar[Weight]
    redraws: eqx.AbstractVar[bool]
    """Whether its sample depends on the key."""
    extent: eqx.AbstractVar[np.ndarray]
    """Points, in float64, whose bounding box holds every point of the term."""

    @property
    def level(self) -> Origin:
        """What the term measures the model's values from."""
        return ZERO

    @abc.abstractmethod
    def bind(self, domain: AbstractDomain, name: str) -> "AbstractTerm":
        """The term as part of a problem on `domain`, checked and with its defaults filled in."""

    @abc.abstractmethod
    def sample(self, key: Key) -> Sample: ...

    @abc.abstractmethod
    def partials(self, field: AbstractField, sample: Sample) -> Partials:
        """The derivatives that the residual reads."""

    @abc.abstractmethod
    def residual(self, jet: Jet, sample: Sample) -> Float[Array, "components points"]:
        """The residual at each point, from the jet there of the model less `level`."""

    def loss(self, residual: Float[Array, "components points"]) -> Float[Array, ""]:
        return self.weighted(jnp.mean(residual**2))

    def weighted(self, loss: Array) -> Array:
        return loss if self.weight is None else loss * jnp.asarray(self.weight, loss.dtype)


def as_weight(weight: Number | ArrayLike | None) -> Weight:
    if weight is None:
        return None
    array = np.asarray(weight, float)
    if array.ndim or not 0 <= array < np.inf:
        raise ValueError(f"A term's weight is one finite number that is not negative, but got {weight}.")
    return array


def as_count(points: Integer | None) -> int | None:
    return None if points is None else at_least(1, points, "A term's `points`")
