"""A condition that ties opposite faces together."""

import dataclasses

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._common.checks import Integer, Table, at_least, checked
from .._common.field import AbstractField
from .._common.jets import Jet, Partials
from ._collocation import AbstractCollocated, Collocation, collocate
from ._regions import AbstractDomain, Faces
from ._samplers import AbstractSampler
from ._term import AbstractTerm, Sample, Weight, as_weight
from ._views import axis_of


class Periodic(AbstractCollocated):
    """The solution repeats along a coordinate, as in `Periodic("x")`.

    Args:
        coordinate: The coordinate, whose bounds are one period.
        order: The equation's order along it. The value and all lower derivatives are matched.
        points: How many points to draw on the lower face, or the points themselves.
        sampler: How to draw them.
        weight: Multiplies the loss.
    """

    collocation: Collocation
    weight: Weight
    coordinate: str = eqx.field(static=True)
    order: int = eqx.field(static=True)

    @checked
    def __init__(
        self,
        coordinate: str,
        *,
        order: Integer = 2,
        points: Table = None,
        sampler: AbstractSampler | None = None,
        weight: ArrayLike | None = None,
    ) -> None:
        self.coordinate, self.order = coordinate, at_least(1, order, "`order`")
        self.collocation, self.weight = collocate(None, points, sampler), as_weight(weight)

    @property
    def axis(self) -> int:
        return axis_of(self.collocation.box.names, self.coordinate)

    def bind(self, domain: AbstractDomain, name: str) -> AbstractTerm:
        axis = axis_of(domain.names, self.coordinate)
        period = np.ptp(domain.bounds[axis]) * np.eye(len(domain.names))[axis]
        face = dataclasses.replace(self.collocation, region=Faces(domain.box, ((axis, 0),)), shift=period)
        return eqx.tree_at(lambda term: term.collocation, self, face.bind(domain, name))

    def partials(self, field: AbstractField, sample: Sample) -> Partials:
        return tuple((self.axis,) * count for count in range(self.order))

    def residual(self, jet: Jet, sample: Sample) -> Float[Array, "components points"]:
        low, high = jnp.split(
            jnp.concatenate([jet[(self.axis,) * count] for count in range(self.order)]), 2, axis=1
        )
        return high - low
