import pickle
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from kanzoo.problems import Box
from kanzoo.train import Classifier, Regressor, calibrate
from kanzoo.train._estimators import _committee
from kanzoo.zoo import FBKAN, INN, KAN, MLP, extend_grid, load, predict, save

pytestmark = pytest.mark.optimised
RANDOM = np.random.default_rng(0)
XS, NEW = RANDOM.uniform(-1, 1, (400, 3)), RANDOM.uniform(-0.9, 0.9, (200, 3))
SMALL = {"hidden": (4,), "random_state": 0}


def truth(xs):
    return np.column_stack([np.sin(3 * xs[:, 0]) * xs[:, 1], 2 * xs[:, 0] - xs[:, 2]])


def error(values, xs=NEW):
    return np.sqrt(np.mean((values - truth(xs)) ** 2, axis=0))


@pytest.fixture(scope="module")
def fitted():
    return Regressor(**SMALL).fit(XS, truth(XS))


def test_each_output_gets_the_model_that_suits_it(fitted):
    assert np.all(error(fitted.predict(NEW)) < [0.02, 1e-4])
    assert np.allclose(fitted.predict(NEW[:1]), fitted.predict(NEW)[:1], atol=1e-6)
    assert np.allclose(fitted.predict([[30, 0, 0]])[0, 1], 60, rtol=1e-3)
    assert sum(trial.share for trial in fitted.trials_) == pytest.approx(1)


def test_the_model_is_in_the_users_units(fitted, tmp_path, key):
    model = fitted.model_
    assert np.allclose(model.bounds, np.column_stack([XS.min(0), XS.max(0)]), atol=1e-5)
    slopes = jax.jacfwd(model)(np.array([0.2, 0.5, 0.0]))
    assert np.allclose(slopes, [[1.5 * np.cos(0.6), np.sin(0.6), 0], [2, 0, -1]], atol=0.1)
    assert np.allclose(model.jet([[0.2, 0.5, 0.0]], [(0,)])[0], slopes[:, 0], atol=1e-4)
    save(tmp_path / "model.npz", model)
    assert np.array_equal(predict(load(tmp_path / "model.npz"), NEW), predict(model, NEW))
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(NEW), fitted.predict(NEW))


@pytest.mark.thorough
def test_the_model_can_be_calibrated_and_extended(fitted, key):
    box, seen = Box(x=(-1, 1), k=(-1, 1), z=(-1, 1)), NEW * [1, 0, 1] + [0, 0.4, 0]
    found = calibrate(fitted.model_, box, seen[:, [0, 2]], truth(seen), parameters="k", starts=2, key=key)
    assert found.values["k"] == pytest.approx(0.4, abs=0.02)
    assert np.allclose(predict(extend_grid(fitted.model_, (44, 8)), NEW), fitted.predict(NEW), atol=1e-4)


def test_units_offsets_and_skew_do_not_matter(fitted):
    def held(xs):
        return pd.DataFrame(
            {"time": 1.8e9 + 50 * xs[:, 0], "dose": np.exp(12 * xs[:, 1]), "c": 1e-6 * xs[:, 2]}
        )

    regressor = Regressor(**SMALL).fit(held(XS), 1e9 + 10 * truth(XS))
    assert np.all(error((regressor.predict(held(NEW)) - 1e9) / 10) < [0.04, 1e-4])
    with pytest.raises(ValueError, match="same order"):
        regressor.predict(held(NEW)[["c", "dose", "time"]])


def test_constant_columns_and_targets(fitted):
    xs, ys = XS * [1, 1, 0] + [0, 0, 7], truth(XS) * [1, 0] + [0, 3]
    regressor = Regressor(**SMALL).fit(xs, ys)
    assert np.allclose(regressor.predict(xs), ys, atol=0.1) and np.ptp(regressor.predict(xs)[:, 1]) < 1e-6
    assert np.allclose(regressor.predict(xs * [1, 1, 9]), regressor.predict(xs), atol=1e-3)


def test_weights_discount_rows(fitted):
    spoilt = np.arange(len(XS)) % 3 == 0
    regressor = Regressor(**SMALL).fit(XS, truth(XS) + 5 * spoilt[:, None], np.where(spoilt, 1e-4, 50))
    assert np.all(error(regressor.predict(NEW)) < 0.05)


def test_copies_of_rows_do_not_vouch_for_each_other(fitted):
    xs, noise = np.tile(XS[:60], (6, 1)), np.tile(RANDOM.normal(size=(60, 2)), (6, 1))
    assert Regressor(**SMALL).fit(xs, noise).predict(NEW).std() < 0.4


def test_folds_compile_nothing(fitted, compilations):
    Regressor(**SMALL).fit(XS[:333], truth(XS[:333])).predict(NEW[:111])
    compilations.clear()
    search = GridSearchCV(
        make_pipeline(StandardScaler(), Regressor(**SMALL)), {"regressor__random_state": [1]}, cv=3
    )
    assert search.fit(XS, truth(XS)).best_score_ > 0.99 and not compilations


def test_ctrl_c_keeps_the_best_model_so_far(fitted, monkeypatch):
    calls, outputs = iter(range(99)), _committee._outputs

    def interrupting(*args):
        if next(calls) == 8:
            raise KeyboardInterrupt
        return outputs(*args)

    monkeypatch.setattr(_committee, "_outputs", interrupting)
    with pytest.raises(KeyboardInterrupt):
        (regressor := Regressor(**SMALL)).fit(XS, truth(XS))
    assert regressor.trials_[1].steps < 400 and regressor.score(NEW, truth(NEW)) > 0.9


def test_classes_in_several_columns_one_of_them_rare():
    def labels(xs):
        return np.column_stack(
            [np.where(np.hypot(*xs.T[:2]) < 0.7, "in", "out"), np.where(xs[:, 2] > 0, "up", "down")]
        )

    ys = labels(XS)
    ys[0, 1] = "odd"
    classifier = Classifier(**SMALL).fit(XS, ys)
    assert np.mean(classifier.predict(NEW) == labels(NEW)) > 0.95
    assert [chances.shape for chances in classifier.predict_proba(NEW)] == [(200, 2), (200, 3)]


@pytest.mark.parametrize(
    ("estimator", "xs", "ys", "message"),
    [
        (Regressor(), pd.DataFrame({"a": [1, None, 3]}), [1, 2, 3], "NaN in row 1, column 'a'"),
        (Regressor(), pd.DataFrame({"town": ["a", "b"]}), [1, 2], "column 'town'"),
        (Regressor(), XS[:3], [1, np.inf, 3], "y holds inf in row 1"),
        (Regressor(), XS[:3], [1, 2], "inconsistent numbers"),
        (Regressor(), pd.DataFrame(XS[:3]), pd.Series([1, 2, 3], [2, 1, 0]), "different orders"),
        (Classifier(), XS[:3], pd.Series(["a", None, "b"]), "no label in row 1"),
        (Regressor(INN, hidden=4), XS[:3], [1, 2, 3], "`hidden` is for"),
        (Regressor("KAN"), XS[:3], [1, 2, 3], "builds a zoo model"),
    ],
)
def test_bad_input_is_named(estimator, xs, ys, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimator.fit(xs, ys)


@pytest.mark.thorough
@pytest.mark.parametrize("model", [partial(KAN, grid=8), partial(FBKAN, subdomains=(2, 1, 1)), INN, MLP])
def test_any_zoo_model(model):
    regressor = Regressor(model, random_state=0).fit(XS, truth(XS))
    assert error(pickle.loads(pickle.dumps(regressor)).predict(NEW))[0] < 0.05


@pytest.mark.thorough
def test_the_defaults_hold_their_own_against_the_usual_baselines():
    def loss(estimator, data, scoring):
        return -cross_val_score(
            estimator, *data, cv=KFold(5, shuffle=True, random_state=0), scoring=scoring
        ).mean()

    smooth = datasets.make_friedman3(300, noise=0.1, random_state=0), "neg_root_mean_squared_error"
    assert loss(Regressor(random_state=0), *smooth) < loss(HistGradientBoostingRegressor(), *smooth)
    wine, linear = (
        (datasets.load_wine(return_X_y=True), "neg_log_loss"),
        make_pipeline(StandardScaler(), LogisticRegression()),
    )
    assert loss(Classifier(random_state=0), *wine) < 1.1 * loss(linear, *wine)


@pytest.mark.thorough
@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_scikit_learns_checks(kind):
    excused = {"check_sample_weight_equivalence_on_dense_data": "the folds differ"}
    results = check_estimator(
        kind(),
        expected_failed_checks=excused,
        on_skip=None,
        on_fail=None,
        callback=partial(_bound_memory, []),
    )
    assert len(results) > 40 and not [
        (r["check_name"], r["exception"]) for r in results if r["status"] == "failed"
    ]


def _bound_memory(seen, **result):
    seen.append(result)
    if len(seen) % 20 == 0:
        jax.clear_caches()
