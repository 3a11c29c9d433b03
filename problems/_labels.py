"""The term that classifies points."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._common.checks import Integer, Table, checked
from .._common.field import AbstractField
from .._common.jets import Jet, Partials
from ._data import AbstractObserved, paired
from ._term import Sample, Weight, as_count, as_weight


class Labels(AbstractObserved):
    """Observed classes. The model's outputs are logits, one for each class, and the loss is cross-entropy.

    Args:
        xs: The points, of shape (rows, coordinates).
        labels: Each point's class: integers, strings or Booleans.
        classes: The classes, in the order of the outputs. By default, the distinct labels, sorted.
        points: How many rows to draw at random at each step. By default, all rows are used.
        weight: Multiplies the loss.
    """

    rows: Sample
    weight: Weight
    classes: tuple[Any, ...] = eqx.field(static=True)
    count: int | None = eqx.field(static=True)

    @checked
    def __init__(
        self,
        xs: Table,
        labels: Table,
        *,
        classes: Table = None,
        points: Integer | None = None,
        weight: ArrayLike | None = None,
    ) -> None:
        values = _as_labels(labels)
        self.classes = tuple(sorted(set(values)) if classes is None else _as_labels(classes))
        codes = {label: code for code, label in enumerate(self.classes)}
        if len(codes) < max(2, len(self.classes)):
            raise ValueError(f"Classification needs two or more distinct classes, but has {self.classes}.")
        if unknown := set(values) - set(codes):
            raise ValueError(
                f"The labels {sorted(unknown, key=str)} are not among the classes {self.classes}."
            )
        self.rows = paired(xs, labels, np.array([codes[label] for label in values], np.int32))
        self.weight, self.count = as_weight(weight), as_count(points)

    def error(self, predictions: np.ndarray) -> float:
        self._require_outputs(predictions.shape[1])
        return float(np.mean(predictions.argmax(1) != np.asarray(self.rows.extras)))

    def partials(self, field: AbstractField, sample: Sample) -> Partials:
        self._require_outputs(field.out_size)
        return ((),)

    def residual(self, jet: Jet, sample: Sample) -> Float[Array, "1 points"]:
        """The negative log-probability of each point's class."""
        assert sample.extras is not None
        logs = jax.nn.log_softmax(jet[()], axis=0)
        return -jnp.where(np.arange(len(logs))[:, None] == sample.extras[None], logs, 0).sum(0, keepdims=True)

    def loss(self, residual: Float[Array, "components points"]) -> Float[Array, ""]:
        return self.weighted(residual.mean())

    def _require_outputs(self, outputs: int) -> None:
        if outputs != len(self.classes):
            raise ValueError(
                f"The model has {outputs} outputs, but needs one for each of {len(self.classes)} classes."
            )


def _as_labels(labels: Table) -> list[Any]:
    array = np.ma.asarray(labels, object)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)) or not len(array):
        raise ValueError(f"Labels must be one column of rows, not one-hot, but have shape {array.shape}.")
    values = [label.item() if isinstance(label, np.generic) else label for label in array.ravel().tolist()]
    for row, label in enumerate(values):
        if not (isinstance(label, int | str) or (isinstance(label, float) and label.is_integer())):
            raise ValueError(f"The label in row {row} is {label}: use integers, strings or Booleans.")
    if len({isinstance(label, str) for label in values}) > 1:
        raise ValueError("The labels mix strings and numbers.")
    return values
