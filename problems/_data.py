"""Terms that fit observations."""

import abc

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._common.checks import Integer, Key, Table, as_table, checked, require_aligned
from .._common.field import AbstractField
from .._common.jets import Jet, Partials
from .._common.numerics import Origin, locate, relative_distance, split_origin
from ._regions import AbstractDomain
from ._term import AbstractTerm, Sample, Weight, as_count, as_weight


class AbstractObserved(AbstractTerm):
    """A term on rows of points, each with something observed there."""

    rows: eqx.AbstractVar[Sample]
    count: eqx.AbstractVar[int | None]

    @abc.abstractmethod
    def error(self, predictions: np.ndarray) -> float:
        """The error of a model's outputs at `xs`, when these rows serve as a reference."""

    @property
    def xs(self) -> np.ndarray:
        return np.asarray(self.rows.points)

    @property
    def redraws(self) -> bool:
        return self.count is not None

    @property
    def extent(self) -> np.ndarray:
        return self.xs

    def subset(self, index: np.ndarray) -> "AbstractObserved":
        """The same term on some of its rows."""
        return eqx.tree_at(lambda term: term.rows, self, self.rows.select(index))

    def bind(self, domain: AbstractDomain, name: str) -> AbstractTerm:
        self.rows.require_axes(domain, name)
        return self

    def sample(self, key: Key) -> Sample:
        if self.count is None:
            return self.rows
        return self.rows.select(jax.random.randint(key, (self.count,), 0, len(self.rows)))


class Data(AbstractObserved):
    """Observed values. Its loss is `weight × mean((u(xs) - ys)²)`.

    Args:
        xs: The points, of shape (rows, coordinates). A 1-D array is one column.
        ys: The values there, of shape (rows, outputs). A 1-D array is one column.
        points: How many rows to draw at random at each step. By default, all rows are used.
        weight: Multiplies the loss.
    """

    rows: Sample
    base: Origin
    """What the targets in `rows` are measured from."""
    weight: Weight
    count: int | None = eqx.field(static=True)

    @checked
    def __init__(
        self, xs: Table, ys: Table, *, points: Integer | None = None, weight: ArrayLike | None = None
    ) -> None:
        self.base, targets = split_origin(as_table(ys, "ys"))
        self.rows, self.weight, self.count = paired(xs, ys, targets), as_weight(weight), as_count(points)

    @property
    def level(self) -> Origin:
        return self.base

    @property
    def ys(self) -> np.ndarray:
        return locate(self.level) + np.asarray(self.rows.extras)

    def error(self, predictions: np.ndarray) -> float:
        self._require_outputs(predictions.shape[1], "reference values")
        return relative_distance(predictions, self.ys)

    def partials(self, field: AbstractField, sample: Sample) -> Partials:
        self._require_outputs(field.out_size, "targets")
        return ((),)

    def residual(self, jet: Jet, sample: Sample) -> Float[Array, "outputs points"]:
        assert sample.extras is not None
        return jet[()] - sample.extras.T

    def _require_outputs(self, outputs: int, what: str) -> None:
        if outputs != self.level.shape[1]:
            shapes = (len(self.rows), self.level.shape[1]), (len(self.rows), outputs)
            raise ValueError(f"The {what} have shape {shapes[0]}, but the model predicts shape {shapes[1]}.")


def paired(xs: Table, ys: Table, observed: np.ndarray) -> Sample:
    """The points `xs` with the rows `observed`, which were read from `ys`, if the two match up."""
    inputs = as_table(xs, "xs")
    if len(inputs) != len(observed):
        raise ValueError(
            f"xs has shape {np.shape(xs)} and ys has shape {np.shape(ys)}: their rows must match."
        )
    require_aligned(xs, ys)
    return Sample(*split_origin(inputs), observed)
