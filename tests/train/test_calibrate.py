import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from kanzoo.problems import Box, catalogue
from kanzoo.reports.studies.galerkin import inn
from kanzoo.train import calibrate, solve
from kanzoo.zoo import BSplines

BOX = Box(t=(0, 1), rate=(0.5, 4), a=(1, 3), b=(100, 300), parameters=("rate", "a", "b"))
TS = np.linspace(0, 1, 40)
KNOWN_B = np.c_[TS, np.full(40, 150)]


def decay(x):
    return x[2] * x[3] * jnp.exp(-x[1] * x[0])


def test_a_solved_model_gives_back_its_parameter(key):
    problem = catalogue.heated_rod()
    model = solve(inn(problem, basis=BSplines(4)), problem).model
    sensors = pd.DataFrame(problem.domain.scatter(30), columns=["x", "t", "k"]).assign(k=2.345)
    found = calibrate(model, problem.domain, sensors[["t", "x"]], problem.exact(sensors), key=key)
    assert found.values["k"] == pytest.approx(2.345, rel=1e-4)
    assert not (found.unidentified or found.rivals or found.at_bounds)
    with pytest.raises(ValueError, match="outside the model's bounds"):
        calibrate(model, problem.domain, sensors, problem.exact(sensors), parameters={"k": (0, 9)}, key=key)


def test_standard_errors_cover_the_truth(key):
    scores = []
    for noise in np.random.default_rng(0).normal(0, 5, (100, 40)):
        ys = 300 * np.exp(-2 * TS) + noise
        found = calibrate(decay, BOX, KNOWN_B, ys, parameters=("rate", "a"), starts=1, key=key)
        scores.append([(found.values[name] - 2) / found.standard_errors[name] for name in found.values])
    assert np.allclose(np.std(scores, axis=0), 1, atol=0.2)


def test_a_product_is_flagged_and_the_rest_is_still_found(key):
    found = calibrate(decay, BOX, TS, 300 * np.exp(-2 * TS), noise=1, key=key)
    (change,), values = found.unidentified, found.values
    assert change["a"] / values["a"] == pytest.approx(-change["b"] / values["b"]) and len(change) == 2
    assert found.standard_errors["a"] == found.standard_errors["b"] == np.inf and "Not identified" in str(
        found
    )
    assert values["rate"] == pytest.approx(2) and found.standard_errors["rate"] < 0.01


def test_bounds_and_rival_minima_are_reported(key):
    found = calibrate(decay, BOX, KNOWN_B, 300 * np.exp(-5 * TS), parameters=("rate", "a"), key=key)
    assert found.at_bounds == ("rate",)
    box = Box(t=(0, 1), w=(-9, 9), parameters="w")
    found = calibrate(lambda x: jnp.cos(x[0] * x[1]), box, TS, np.cos(7 * TS), noise=0.01, key=key)
    assert sorted([found.values["w"], *(rival["w"] for rival in found.rivals)]) == pytest.approx([-7, 7])


@pytest.mark.parametrize(
    ("xs", "ys", "options", "words"),
    [
        (KNOWN_B, TS, {}, "a column for each of"),
        (TS, TS[1:], {}, "rows must match"),
        (TS, KNOWN_B, {}, "2 columns"),
        (TS, TS, {"parameters": "c"}, "no coordinate 'c'"),
        (TS, TS, {"noise": 0}, "`noise` is positive"),
    ],
)
def test_bad_input_is_refused(xs, ys, options, words, key):
    with pytest.raises(ValueError, match=words):
        calibrate(decay, BOX, xs, ys, key=key, **options)


def test_a_faint_parameter_does_not_spoil_a_clear_one(key):
    box = Box(t=(0, 1), a=(0, 1), b=(0, 1), parameters=("a", "b"))
    found = calibrate(lambda x: x[1] * x[0] + 1e-4 * x[2] * x[0] ** 2, box, TS, TS / 2, noise=0.01, key=key)
    assert found.standard_errors["a"] < 0.02 and [list(change) for change in found.unidentified] == [["b"]]
