"""The term that fits observed values."""

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._common.checks import Integer, Key, Table, as_table, at_least, checked
from .._common.field import AbstractField, Plan
from .._common.jets import Partials
from .._common.numerics import split_origin
from ._regions import Box
from ._term import AbstractTerm, Sample, Weight, as_weight


class Data(AbstractTerm):
    """Observed values. Its loss is `weight × mean((u(xs) - ys)²)`.

    Args:
        xs: The points, of shape (rows, coordinates). A 1-D array is one column.
        ys: The values there, of shape (rows, outputs). A 1-D array is one column.
        points: How many rows to draw at random at each step. By default, all rows are used.
        weight: Multiplies the loss.
    """

    rows: Sample
    level: Float[np.ndarray | Array, " outputs"]
    """What the targets in `rows` are measured from."""
    weight: Weight
    count: int | None = eqx.field(static=True)

    @checked
    def __init__(
        self, xs: Table, ys: Table, *, points: Integer | None = None, weight: ArrayLike | None = None
    ) -> None:
        xs, ys = as_pairs(xs, ys)
        self.level, targets = split_origin(ys)
        self.rows = Sample(*split_origin(xs), targets)
        self.weight = as_weight(weight)
        self.count = None if points is None else at_least(1, points, "A term's `points`")

    @property
    def xs(self) -> np.ndarray:
        return np.asarray(self.rows.points)

    @property
    def ys(self) -> np.ndarray:
        return np.asarray(self.level) + np.asarray(self.rows.extras)

    @property
    def redraws(self) -> bool:
        return self.count is not None

    @property
    def extent(self) -> np.ndarray:
        return self.xs

    def bind(self, domain: Box, name: str) -> AbstractTerm:
        self.rows.require_axes(domain, name)
        return self

    def sample(self, key: Key) -> Sample:
        if self.count is None:
            return self.rows
        return self.rows.select(jax.random.randint(key, (self.count,), 0, len(self.rows)))

    def partials(self, field: AbstractField, sample: Sample) -> Partials:
        if field.out_size != len(self.level):
            shapes = (len(self.rows), len(self.level)), (len(self.rows), field.out_size)
            raise ValueError(f"The targets have shape {shapes[0]}, but the model predicts shape {shapes[1]}.")
        return ((),)

    def residual(self, field: AbstractField, sample: Sample, plan: Plan) -> Float[Array, "outputs points"]:
        assert sample.extras is not None
        return field.evaluate(plan, self.level)[()] - sample.extras.T


def as_pairs(xs: Table, ys: Table) -> tuple[np.ndarray, np.ndarray]:
    """Points and values as tables whose rows match."""
    inputs, targets = as_table(xs, "xs"), as_table(ys, "ys")
    if len(inputs) != len(targets):
        raise ValueError(
            f"xs has shape {np.shape(xs)} and ys has shape {np.shape(ys)}: their rows must match."
        )
    labelled = hasattr(xs, "iloc") and hasattr(ys, "iloc")
    if labelled and not xs.index.equals(ys.index) and set(xs.index) == set(ys.index):
        raise ValueError("xs and ys hold the same index in different orders: use `ys.loc[xs.index]`.")
    return inputs, targets
