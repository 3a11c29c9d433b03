"""The estimators beside gradient boosting and a linear model, over repeated cross-validation."""

from functools import partial
from typing import Any

import jax
import numpy as np

from ... import train
from .._records import Record, Runs, environment, read
from .._tables import table

NAME = "estimators"
BUNDLED = {"Diabetes": "load_diabetes", "Wine": "load_wine", "Breast cancer": "load_breast_cancer"}
NOISES = {1: 1.0, 2: 125.0, 3: 0.1}


def _bundled(loader: str) -> Record:
    from sklearn import datasets

    return _scores(*getattr(datasets, loader)(return_X_y=True), classes=loader != "load_diabetes")


def _friedman(number: int, rows: int) -> Record:
    from sklearn import datasets

    return _scores(*getattr(datasets, f"make_friedman{number}")(rows, noise=NOISES[number], random_state=0))


def _scores(xs: np.ndarray, ys: np.ndarray, classes: bool = False) -> Record:
    from sklearn import ensemble, linear_model, model_selection, pipeline, preprocessing

    boosting = ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
    linear = linear_model.LogisticRegression() if classes else linear_model.RidgeCV()
    estimators: dict[str, Any] = {
        "kanzoo": (train.Classifier if classes else train.Regressor)(random_state=0),
        "Boosting": boosting(random_state=0),
        "Linear": pipeline.make_pipeline(preprocessing.StandardScaler(), linear),
    }
    kind = model_selection.RepeatedStratifiedKFold if classes else model_selection.RepeatedKFold
    folds = kind(n_splits=5, n_repeats=3 if len(xs) < 1000 else 2, random_state=0)
    options: Any = {
        "scoring": "neg_log_loss" if classes else "neg_root_mean_squared_error",
        "error_score": "raise",
    }
    losses = {
        name: -model_selection.cross_val_score(estimator, xs, ys, cv=folds, **options).mean()
        for name, estimator in estimators.items()
    }
    jax.clear_caches()
    settings = {"measure": "log-loss" if classes else "RMSE", "dtype": "float32", "seed": 0}
    return {"losses": losses} | settings | environment("scikit-learn")


def runs() -> Runs:
    return {name: partial(_bundled, loader) for name, loader in BUNDLED.items()} | {
        f"Friedman {number}, {rows:,} rows": partial(_friedman, number, rows)
        for rows in (300, 10_000)
        for number in NOISES
    }


def report() -> str:
    def row(name: str, record: Record) -> list[str]:
        ours, *others = losses = list(record["losses"].values())
        return [name, record["measure"], *(f"{loss:.4g}" for loss in losses), f"**{ours / min(others):.2f}**"]

    header = ["Data", "Measure", "kanzoo", "Boosting", "Linear", "kanzoo / the better"]
    return table(header, [row(*entry) for entry in read(NAME).items()])
