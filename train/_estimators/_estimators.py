"""`Regressor` and `Classifier`: scikit-learn's interface to the search."""

from typing import Any, cast

import numpy as np
from scipy.special import softmax

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
except ImportError as error:
    raise ImportError('The estimators need scikit-learn: install "kanzoo[sklearn]".') from error
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._common.checks import Table, as_table, require_aligned
from ...zoo import predict
from ...zoo._description import describe, rebuild
from ...zoo._model import cube
from ...zoo._whole import is_closed
from ._candidates import candidates, regime_for
from ._objectives import AbstractObjective, CrossEntropy, Squares
from ._search import search


class AbstractEstimator(MultiOutputMixin, BaseEstimator):
    def __init__(
        self, model: Any = None, *, hidden: Any = None, steps: Any = None, random_state: Any = None
    ) -> None:
        self.model, self.hidden, self.steps, self.random_state = model, hidden, steps, random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __getstate__(self) -> dict[str, Any]:
        """The model goes as a file holds it, since JAX's activations cannot be pickled."""
        state, arrays = cast(dict[str, Any], super().__getstate__()).copy(), {}
        if "model_" in state and is_closed(self.model_):
            state["model_"] = describe(self.model_, "model", arrays), arrays
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(stored := state.get("model_"), tuple):
            state = state | {"model_": rebuild(stored[0], "model", stored[1], None)}
        super().__setstate__(state)

    def _table(self, X: Table, reset: bool) -> np.ndarray:
        for name, kind in X.dtypes.items() if hasattr(X, "iloc") and X.ndim == 2 else ():
            try:
                if kind.kind not in "biuf":
                    as_table(X[[name]], "it")
            except ValueError as error:
                raise ValueError(
                    f"Encode X's column {name!r}, of type {kind}, as numbers: {error}"
                ) from error
        options: Any = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
        xs: Any = validate_data(self, X, reset=reset, **options)
        return xs if np.isfinite([xs.min(), xs.max()]).all() else as_table(X, "X")

    def _rows(self, X: Table, y: Table, sample_weight: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that have a weight."""
        vars(self).pop("model_", None)  # If this fit fails, the last one's must not answer for it.
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        xs, ys = self._table(X, True), self._targets(y)
        weights = as_table(np.ones(len(xs)) if sample_weight is None else sample_weight, "sample_weight", 1)
        check_consistent_length(xs, ys, weights := weights[:, 0].astype(float))
        require_aligned(X, y)
        require_aligned(X, sample_weight)
        if weights.min() < 0 or not weights.any():
            raise ValueError("sample_weight must not be negative, nor may every weight be zero.")
        if np.count_nonzero(weights) < 2:
            raise ValueError("Validation needs two rows or more, but there is 1 sample with a weight.")
        kept = slice(None) if weights.all() else weights > 0
        return xs[kept], ys[kept], weights[kept]

    def _targets(self, y: Table) -> np.ndarray:
        raise NotImplementedError

    def _search(
        self,
        xs: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        units: np.ndarray,
        objective: AbstractObjective,
    ) -> None:
        regime = regime_for(len(xs), self.steps)
        builds = candidates(self.model, self.hidden, xs.shape[1], targets.shape[1], regime.rows)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        found = search(xs, targets, weights, units, objective, builds, regime, random)
        self.model_, self.trials_ = found.model, found.trials
        if found.interrupted:
            raise KeyboardInterrupt("The estimator holds the best model so far.")

    def _outputs(self, X: Table) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(predict(self.model_, self._table(X, False)), float)


class Regressor(RegressorMixin, AbstractEstimator):
    """A scikit-learn regressor that scales the table, and chooses capacity and smoothness by validation.

    Args:
        model: Builds a zoo model, as `MLP` or `partial(INN, modes=4)` does. By default, KANs.
        hidden: The widths of the hidden layers, as in `(8, 8)`, or a list of such to choose among.
        steps: The training steps. By default from 400 to 8,000, by the number of rows.
        random_state: Deals the folds, and draws the initial weights and the batches.

    Attributes:
        model_: The fitted Equinox model, from the user's units to the user's units.
        trials_: Each linear model and network, with its held-out loss and its share in `model_`.
    """

    def fit(self, X: Table, y: Table, sample_weight: Table = None) -> "Regressor":
        """Fit to one column of targets, or to several."""
        xs, ys, weights = self._rows(X, y, sample_weight)
        mean, self._flat = np.average(ys, 0, weights), np.asarray(y).ndim == 1
        spread = np.sqrt(np.average((ys - mean) ** 2, 0, weights))
        spread = np.where(np.ptp(ys, axis=0) > 0, spread, np.where(mean == 0, 1, np.abs(mean)))
        units = np.column_stack([mean - spread, mean + spread])
        self._search(xs, (ys - mean) / spread, weights, units, Squares())
        return self

    def predict(self, X: Table) -> np.ndarray:
        """The values at each row, with as many dimensions as the targets had."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self._flat else outputs

    def _targets(self, y: Table) -> np.ndarray:
        return as_table(y, "y").astype(float)


class Classifier(ClassifierMixin, AbstractEstimator):
    """A scikit-learn classifier, with the arguments of `Regressor`. `model_` gives a logit for each class."""

    def fit(self, X: Table, y: Table, sample_weight: Table = None) -> "Classifier":
        """Fit to one column of labels, or to several."""
        xs, ys, weights = self._rows(X, y, sample_weight)
        self._classes = [np.unique(column) for column in ys.T]
        self.classes_ = self._classes[0] if len(self._classes) == 1 else self._classes
        self._objective = CrossEntropy(tuple(map(len, self._classes)))
        targets = np.hstack([column[:, None] == own for column, own in zip(ys.T, self._classes, strict=True)])
        self._search(xs, targets, weights, cube(targets.shape[1]), self._objective)
        return self

    def predict_proba(self, X: Table) -> np.ndarray | list[np.ndarray]:
        """The probability of each of `classes_`, or a list of those for several columns of labels."""
        chances = [softmax(logits, 1) for logits in self._logits(X)]
        return chances[0] if len(chances) == 1 else chances

    def predict(self, X: Table) -> np.ndarray:
        """The likeliest classes."""
        labels = [own[logits.argmax(1)] for logits, own in zip(self._logits(X), self._classes, strict=True)]
        return labels[0] if len(labels) == 1 else np.column_stack(labels)

    def _logits(self, X: Table) -> list[np.ndarray]:
        outputs = self._outputs(X)
        return [outputs[:, own] for own in self._objective.columns]

    def _targets(self, y: Table) -> np.ndarray:
        ys = np.asarray(y)
        ys = ys[:, None] if ys.ndim == 1 else ys
        if ys.dtype.kind in "fc":
            as_table(y, "y")
        if hasattr(y, "isna") and len(rows := np.argwhere(np.asarray(y.isna()))):
            raise ValueError(f"y has no label in row {rows[0, 0]}.")
        for column in ys.T:
            check_classification_targets(column)
        return ys

    def __sklearn_tags__(self) -> Any:
        tags: Any = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
