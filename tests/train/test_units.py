"""Data in any units trains as well as data in unit range, with float32 models."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from kanzoo.problems import Box, Data, Initial, Problem, Residual, regression
from kanzoo.train import fit
from kanzoo.train._recipe import scheduled_adam
from kanzoo.zoo import FBKAN, INN, KAN, MLP, extend_grid, predict

pytestmark = pytest.mark.optimised
KEY, ADAM = jax.random.key(0), optax.adam(0.01)
XS = np.random.default_rng(0).uniform(-1, 1, (600, 3)) * [1, 1, 0]
YS = np.stack([np.sin(3 * XS[:, 0]) * XS[:, 1], np.cos(2 * XS[:, 0] + XS[:, 1])], axis=1)


def held_out_error(build, options, x_scale=1, x_offset=0, y_scale=1, y_offset=0):
    xs, ys = XS * x_scale + x_offset, YS * y_scale + y_offset
    problem = regression(xs[:500], ys[:500])
    result = fit(build([3, 8, 2], bounds=problem.bounds, key=KEY), problem, key=KEY, **options)
    return np.median(np.abs((predict(result.model, xs[500:]) - y_offset) / y_scale - YS[500:]), axis=0)


@pytest.mark.parametrize(
    "build",
    [
        KAN,
        MLP,
        lambda _, **k: INN(3, 2, segments=5, **k),
        lambda *a, **k: FBKAN(*a, subdomains=(2, 1, 1), **k),
    ],
)
@pytest.mark.thorough(always=[0, 1])
def test_scales_offsets_and_a_constant_column(build):
    options = {"optimiser": scheduled_adam(1500), "steps": 1500}
    plain = held_out_error(build, options)
    assert np.all(plain < 0.05)
    odd_inputs = {"x_scale": [1e-6, 60, 1], "x_offset": [0, 1.7e9, 1e9]}
    assert np.all(held_out_error(build, options, **odd_inputs) < 1.5 * plain)
    assert np.all(held_out_error(build, options, y_scale=np.array([1e-6, 1e9])) < 2 * plain)
    assert np.all(held_out_error(build, options, **odd_inputs, y_offset=np.array([1.7e9, 300])) < 2 * plain)


@pytest.mark.parametrize(
    "options", [{"steps": 15}, {"steps": 1500, "batch_size": 500}], ids=["Newton", "Adam"]
)
def test_the_default_recipe_takes_any_units(options):
    odd = {"x_scale": [1e-6, 60, 1], "x_offset": [0, 1.7e9, 1e9], "y_scale": np.array([1e-25, 1e20])}
    assert np.all(held_out_error(KAN, options, **odd) < 0.01)


@pytest.mark.parametrize("build", [KAN, MLP, lambda _, **k: INN(3, 1, segments=5, **k)])
@pytest.mark.thorough(always=[1])
def test_only_an_untrained_model_is_rescaled(build):
    problem, frozen = regression(XS, YS[:, 1]), optax.sgd(0.0)
    model = build([3, 4, 1], bounds=problem.bounds, key=KEY)
    trained = fit(model, problem, ADAM, steps=20, key=KEY).model
    for ys in (1e-3 * YS[:, 0], 1e3 * YS[:, 0]):
        assert eqx.tree_equal(fit(trained, regression(XS, ys), frozen, steps=1, key=KEY).model, trained)
    scaled = fit(
        model if build is MLP else extend_grid(model, 10), regression(XS, ys), frozen, steps=1, key=KEY
    )
    assert scaled.model.outputs.radius == pytest.approx(ys.std())
    assert scaled.history.total[0] == pytest.approx(
        np.mean((predict(scaled.model, XS)[:, 0] - ys) ** 2), 1e-4
    )


def test_constant_targets_leave_the_model_trainable():
    problem = regression(XS, YS[:, 1], reference=Data(XS, YS[:, 1]))
    flat = fit(
        KAN([3, 4, 1], bounds=problem.bounds, key=KEY), regression(XS, 0 * XS[:, 0]), steps=10, key=KEY
    )
    assert (
        np.abs(predict(flat.model, XS)).max() < 0.02
        and fit(flat.model, problem, steps=15, key=KEY).error < 0.02
    )


def test_a_loss_too_small_for_float32_is_recorded():
    problem = regression(XS, 1e-25 * YS[:, 1])
    total = fit(KAN([3, 4, 1], bounds=problem.bounds, key=KEY), problem, steps=10, key=KEY).history.total
    assert 0 < total[-1] < total[0] / 10 < 1e-50


@pytest.mark.thorough
def test_a_hundredth_of_a_second_of_unix_time():
    def fitted(times):
        problem = regression(times, np.sin(np.linspace(0, 3, 100)))
        return predict(
            fit(KAN([1, 3, 1], bounds=problem.bounds, key=KEY), problem, steps=15, key=KEY).model, times
        )

    plain = fitted(np.linspace(0, 1, 100))
    for start in 1.7e9 + 7.31 * np.arange(9):
        np.testing.assert_allclose(fitted(start + np.linspace(0, 0.01, 100)), plain, atol=5e-4)


def test_an_equation_in_unix_time():
    start = 1.7e9 + 17
    box = Box(t=(start, start + 2), time="t")
    terms = {"ode": Residual(lambda u, p: u.d("t") + u.value, points=64), "start": Initial(1, on=box.initial)}
    problem = Problem(box, terms, reference=lambda p: jnp.exp(start - p.t))
    assert fit(KAN([1, 3, 1], bounds=box.bounds, key=KEY), problem, steps=15, key=KEY).error < 1e-3
