"""Terms that judge the model itself, and not its values."""

import abc
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._common.checks import Key, checked
from .._common.field import AbstractField
from .._common.jets import Jet, Partials
from .._common.numerics import split_origin
from ._regions import AbstractDomain
from ._term import AbstractTerm, Sample, Weight, as_weight


class AbstractPenalty(AbstractTerm):
    """Its loss is `weight` times what `of` returns."""

    weight: Weight
    points: Sample | None
    redraws: ClassVar[bool] = False

    @checked
    def __init__(self, weight: ArrayLike) -> None:
        self.weight, self.points = as_weight(weight), None

    @abc.abstractmethod
    def of(self, model: Any, sample: Sample) -> Float[Array, ""]:
        """The penalty on a model, given some points of the domain."""

    @property
    def extent(self) -> np.ndarray:
        return np.asarray(self.sample(None).points)

    def bind(self, domain: AbstractDomain, name: str) -> AbstractTerm:
        points = Sample(*split_origin(domain.scatter(256, np.random.default_rng(0))))
        return eqx.tree_at(lambda term: term.points, self, points, is_leaf=lambda part: part is None)

    def sample(self, key: Key | None) -> Sample:
        assert self.points is not None, "the term is not yet part of a problem"
        return self.points

    def partials(self, field: AbstractField, sample: Sample) -> Partials:
        return ((),)

    def residual(self, jet: Jet, sample: Sample) -> Float[Array, "1 1"]:
        """That of a plain function, which has no parameters."""
        return jnp.zeros((1, 1))

    def loss(self, residual: Float[Array, "components points"]) -> Float[Array, ""]:
        return self.weighted(residual.sum())
