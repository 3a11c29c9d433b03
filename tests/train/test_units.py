"""Data in any units trains as well as data in unit range, with float32 models."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from kanzoo.problems import Box, Initial, Problem, Residual, regression
from kanzoo.train import fit
from kanzoo.zoo import FBKAN, INN, KAN, MLP, predict

KEY = jax.random.key(0)
XS = np.random.default_rng(0).uniform(-1, 1, (600, 3)) * [1, 1, 0]
YS = np.stack([np.sin(3 * XS[:, 0]) * XS[:, 1], np.cos(2 * XS[:, 0] + XS[:, 1])], axis=1)


def held_out_error(build, x_scale=1, x_offset=0, y_scale=1, y_offset=0):
    xs, ys = XS * x_scale + x_offset, YS * y_scale + y_offset
    problem = regression(xs[:500], ys[:500])
    result = fit(build([3, 8, 2], bounds=problem.bounds, key=KEY), problem, steps=1500, key=KEY)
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
def test_scales_offsets_and_a_constant_column(build):
    plain = held_out_error(build)
    assert np.all(plain < 0.05)
    odd_inputs = {"x_scale": [1e-6, 60, 1], "x_offset": [0, 1.7e9, 1e9]}
    assert np.all(held_out_error(build, **odd_inputs) < 1.5 * plain)
    assert np.all(held_out_error(build, y_scale=np.array([1e-6, 1e9])) < 2 * plain)
    assert np.all(held_out_error(build, **odd_inputs, y_offset=np.array([1.7e9, 300])) < 2 * plain)


def test_a_trained_model_is_not_rescaled():
    ys, frozen = 6 * YS[:, 1], optax.sgd(0.0)
    problem = regression(XS, YS[:, 1])
    trained = fit(KAN([3, 4, 1], bounds=problem.bounds, key=KEY), problem, steps=1000, key=KEY).model
    by_own_loop = eqx.tree_at(
        lambda m: (m.layers[1].coefficients, m.layers[1].base_weights),
        trained,
        replace_fn=lambda leaf: 6 * leaf,
    )
    assert eqx.tree_equal(fit(by_own_loop, regression(XS, ys), frozen, steps=1, key=KEY).model, by_own_loop)
    scaled = fit(trained, regression(XS, 1e3 * ys), frozen, steps=1, key=KEY)
    assert not scaled.model.outputs.is_identity
    assert eqx.tree_equal(
        fit(scaled.model, regression(XS, -ys), frozen, steps=1, key=KEY).model, scaled.model
    )
    mse = np.mean((predict(scaled.model, XS)[:, 0] - 1e3 * ys) ** 2)
    assert scaled.history.total[0] == pytest.approx(mse, rel=1e-4)


def test_an_equation_in_unix_time():
    start = 1.7e9 + 17
    box = Box(t=(start, start + 2), time="t")
    terms = {"ode": Residual(lambda u, p: u.d("t") + u.value, points=64), "start": Initial(1, on=box.initial)}
    problem = Problem(box, terms, reference=lambda p: jnp.exp(start - p.t))
    assert fit(KAN([1, 3, 1], bounds=box.bounds, key=KEY), problem, steps=2000, key=KEY).error < 1e-3
