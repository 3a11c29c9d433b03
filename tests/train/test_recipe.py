"""The default `fit`: what it chooses, how accurate it is, and what it says of the outcome."""

import signal
import time

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kanzoo.problems import (
    Box,
    Data,
    Dirichlet,
    Fixed,
    Initial,
    Problem,
    Residual,
    Sobol,
    catalogue,
    classification,
    regression,
)
from kanzoo.train import AlternatingLeastSquares, EarlyStopping, GaussNewton, GridSchedule, Status, fit
from kanzoo.train._holdout import split_rows
from kanzoo.train._newton import _cost
from kanzoo.zoo import CP, INN, KAN, MLP, BSplines, Full, Tucker, partition, predict

KEY = jax.random.key(0)
LINE = Box(x=(0, 1))


def poisson(factor=1.0, stretch=1.0, size=1.0, level=0.0, **options):
    box, rate = Box(x=(0, stretch)), 7 / stretch

    def exact(p):
        return level + size * jnp.sin(rate * p.x)

    pde = Residual(lambda u, p: factor * (u.d("x", "x") + rate**2 * (exact(p) - level)), **options)
    return Problem(box, {"pde": pde, "ends": Dirichlet(exact, on=box.boundary)}, reference=exact)


def splines(problem, segments=24):
    return INN(1, 1, bounds=problem.bounds, segments=segments, basis=BSplines(7), core=Full(), key=KEY)


def network(problem, outputs=1, key=KEY):
    return MLP([1, 12, outputs], bounds=problem.bounds, activation=jnp.sin, frequency=4, key=key)


def test_a_linear_equation_converges_and_the_result_says_how(x64):
    result = fit(splines(poisson()), poisson(), key=KEY)
    assert result.status == Status.CONVERGED and result.error < 1e-9 and "on fresh points" in result.message
    assert result.recipe.weights == {"pde": (pytest.approx(16.0**-4),), "ends": (1,)}
    assert "Gauss-Newton with dense Cholesky, since every term" in str(result.recipe)
    assert result.history.losses["pde"][0] == pytest.approx(
        np.mean((49 * np.sin(np.linspace(0, 7))) ** 2), 0.1
    )
    assert len(result.history.total) == result.steps == result.history.error_steps[-1] < 40


@pytest.mark.thorough
def test_units_change_nothing_and_a_given_weight_is_kept(x64):
    def error(**units):
        problem, xs = poisson(**units), np.linspace(0, 1, 50)
        values = predict(
            fit(network(problem), problem, steps=25, key=KEY).model, xs * units.get("stretch", 1)
        )
        return np.abs((values[:, 0] - units.get("level", 0)) / units.get("size", 1) - np.sin(7 * xs)).max()

    plain = error()
    assert plain < 1e-7 and plain / 10 < error(factor=1e6, stretch=1e3) < 10 * plain
    assert error(size=1e6) < 1e-6 and error(size=1e-4, level=300) < 1e-6
    assert fit(network(poisson()), poisson(weight=3), steps=1, key=KEY).recipe.weights["pde"] == (3,)


@pytest.mark.thorough
def test_several_seeds_solve_a_nonlinear_system_and_compile_once(x64, compilations):
    box = Box(t=(0, 2), time="t")

    def system(u, p):
        return u[0].d("t") + u[0].value ** 2, 1e5 * (u[1].d("t") - u[0].value)

    terms = {"ode": Residual(system), "start": Initial([1, 0], on=box.initial)}
    problem = Problem(box, terms, reference=lambda p: (1 / (1 + p.t), jnp.log(1 + p.t)))
    for seed in range(4):
        compilations.clear()
        result = fit(network(problem, 2, jax.random.key(seed)), problem, steps=30, key=jax.random.key(seed))
        assert result.error < 1e-3 and (seed == 0 or "jit(_gradients)" not in compilations)
    first, second = result.recipe.weights["ode"]
    assert 1e9 < first / second < 1e10


@pytest.mark.parametrize(
    "points",
    [
        {"points": 6, "sampler": Fixed(Sobol(), key=KEY)},
        {"points": np.linspace(0, 1, 6)},
        {"points": np.linspace(0, 0.4, 200)},
    ],
)
def test_a_model_that_only_fits_its_points_has_not_converged(points, x64):
    result = fit(splines(poisson()), poisson(**points), key=KEY)
    assert (
        result.status == Status.STALLED and "Give 'pde' more points" in result.message and result.error > 0.01
    )


def test_enough_fixed_points_converge_and_contradictory_terms_stall(x64):
    result = fit(splines(poisson()), poisson(points=np.linspace(0, 1, 400)), key=KEY)
    assert result.status == Status.CONVERGED and result.error < 1e-8 and result.recipe.points["pde"] == 400
    terms = poisson().terms | {"other": Residual(lambda u, p: u.value - 2)}
    assert fit(splines(poisson()), Problem(LINE, terms), key=KEY).status == Status.STALLED


def test_a_condition_at_given_points_and_a_term_of_no_weight_do_not_spoil_the_solution(x64):
    problem = poisson()
    ends = Residual(lambda u, p: u.value - problem.reference(p) + p.x * (1 - p.x), points=[0.0, 1.0])
    anchored = Problem(LINE, problem.terms | {"ends": ends}, reference=problem.reference)
    assert fit(splines(problem), anchored, key=KEY).error < 1e-8
    idle = Problem(LINE, {"idle": Residual(lambda u, p: u.value - 2, weight=0)} | problem.terms)
    assert fit(splines(problem), idle, key=KEY).status == Status.CONVERGED


def test_a_float32_cantilever_is_solved_on_a_fine_grid():
    terms = {
        "beam": Residual(lambda u, p: 2e6 * (u.d(*"xxxx") - 24)),
        "clamp": Residual(lambda u, p: (u.value, u.d("x")), on=LINE.face(x=0)),
        "tip": Residual(lambda u, p: (u.d(*"xx"), u.d(*"xxx")), on=LINE.face(x=1)),
    }
    problem = Problem(LINE, terms, reference=lambda p: p.x**2 * (6 - 4 * p.x + p.x**2))
    assert fit(splines(problem, 40), problem, key=KEY).error < 1e-3


def test_outputs_of_very_different_sizes_and_a_term_singular_at_zero():
    box = Box(t=(0, 3), time="t")

    def system(u, p):
        return u[0].d("t") - 1e8 * u[1].value, u[1].d("t") + 1e-8 * u[0].value, u[2].d("t") - 1 / u[2].value

    problem = Problem(box, {"ode": Residual(system), "start": Initial((1e4, 0, 1), on=box.initial)})
    model = INN(1, 3, bounds=box.bounds, segments=10, basis=BSplines(7), core=Full(), key=KEY)
    end = predict(fit(model, problem, key=KEY).model, [3.0])[0]
    np.testing.assert_allclose(end, [1e4 * np.cos(3), -1e-4 * np.sin(3), 7**0.5], rtol=1e-3)


def test_conjugate_gradients_train_when_the_factor_does_not_fit(x64, monkeypatch):
    monkeypatch.setattr(_cost, "_direct_bytes", lambda stencil: 2**40)
    result = fit(splines(poisson()), poisson(), key=KEY)
    assert "conjugate gradients" in result.recipe.method and result.error < 1e-4


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.thorough(always=[1])
def test_noise_is_not_chased_even_on_a_fine_grid_or_with_repeated_rows(copies):
    clean = catalogue.sampled(lambda p: jnp.sin(6 * p.x), LINE, 300, deviation=0.2, key=KEY)
    xs, ys = (np.repeat(column, copies, 0) for column in (clean.terms["data"].xs, clean.terms["data"].ys))
    problem = Problem(LINE, {"data": Data(xs, ys)}, reference=clean.reference)
    result = fit(KAN([1, 2, 1], bounds=LINE.bounds, grid=50, key=KEY), problem, key=KEY)
    assert result.status == Status.CONVERGED and result.error < 0.1  # Interpolating the noise gives 0.3.
    assert result.recipe.points["data"] + result.recipe.held_out["data"] == len(xs)


def test_held_out_rows_are_spread_and_apart_from_the_rest():
    x = np.random.default_rng(0).uniform(size=(600, 1)).repeat(2, axis=0)
    kept, held = split_rows(x, 6, np.random.default_rng(1))
    assert sorted([*kept, *held]) == list(range(1200)) and not set(x[kept, 0]) & set(x[held, 0])
    assert np.diff(np.sort(x[held, 0])).max() < 0.03 and np.ptp(x[kept]) == np.ptp(x)


@pytest.mark.thorough
@pytest.mark.parametrize("core", [CP(), Tucker()])
def test_alternating_least_squares_fits_a_low_rank_table_by_stages(core):
    def function(p):
        return jnp.sin(3 * p.x + 2 * p.y), 100 * p.x * jnp.exp(p.y)

    problem = catalogue.sampled(function, Box(x=(0, 1), y=(0, 1)), 21_000, key=KEY)
    model = INN(2, 2, bounds=problem.bounds, segments=6, modes=2, basis=BSplines(4), core=core, key=KEY)
    result = fit(model, problem, AlternatingLeastSquares(), steps=22, key=KEY)
    assert result.recipe.method.startswith("alternating") and result.error < 1e-5
    assert result.recipe.points["data"] + result.recipe.held_out["data"] == 21_000


@pytest.mark.thorough
def test_grid_extensions_come_early_once_a_grid_has_converged(x64):
    result = fit(splines(poisson(), 2), poisson(), schedule=GridSchedule({3: 4, 300: 24}), key=KEY)
    first, second = result.history.extensions
    assert first.step == 3 and second.step < 60 and max(first.change, second.change) < 1e-10
    assert result.status == Status.CONVERGED and result.model.grid == (24,) and result.error < 1e-9


def test_callbacks_early_stopping_and_ctrl_c_act_as_under_optax(x64):
    problem, seen = poisson(), []
    whole = fit(network(problem), problem, steps=6, every=3, callbacks=[seen.append], key=KEY)
    assert whole.status == Status.FINISHED and [result.steps for result in seen] == [3, 6]
    cut = fit(
        network(problem), problem, every=3, callbacks=[lambda _: signal.raise_signal(signal.SIGINT)], key=KEY
    )
    assert cut.status == Status.INTERRUPTED and eqx.tree_equal(cut.model, seen[0].model)
    stopped = fit(network(problem), problem, every=1, early_stopping=EarlyStopping(target=1e-3), key=KEY)
    assert stopped.status == Status.STOPPED and stopped.history.total[-1] <= 1e-3 < stopped.history.total[-2]


@pytest.mark.parametrize("batch_size", [None, 64])
def test_a_time_limit_ends_the_run(batch_size, x64, monkeypatch):
    seconds, problem = [0.0], poisson()
    monkeypatch.setattr(time, "perf_counter", lambda: seconds[0])
    tick = [lambda _: seconds.__setitem__(0, seconds[0] + 1)]
    result = fit(
        network(problem), problem, time_limit=4.5, batch_size=batch_size, every=2, callbacks=tick, key=KEY
    )
    assert result.status == Status.OUT_OF_TIME and result.steps == 11 and "4.5 s" in result.message
    with pytest.raises(ValueError, match="positive number of seconds"):
        fit(network(problem), problem, time_limit=0, key=KEY)


@pytest.mark.parametrize(
    ("residual", "words"),
    [
        (lambda u, p: u.value * jnp.log(p.x - 0.5), "the loss"),
        (lambda u, p: jnp.sqrt(0 * u.value), "the gradient"),
    ],
)
def test_a_term_that_is_not_finite_is_named(residual, words, x64):
    model = network(poisson())
    result = fit(model, Problem(LINE, poisson().terms | {"odd": Residual(residual)}), key=KEY)
    assert result.status == Status.DIVERGED and f"{words} of 'odd'" in result.message
    assert eqx.tree_equal(partition(result.model)[0], partition(model)[0])


def test_adam_takes_what_gauss_newton_cannot_and_insisting_is_refused():
    xs = np.linspace(0, 1, 200)
    classes, large = classification(xs, xs > 0.5), MLP([1, 200, 200, 1], bounds=(0, 1), key=KEY)
    result = fit(network(classes, 2), classes, steps=100, key=KEY)
    assert result.recipe.method.startswith("Adam") and result.recipe.held_out == {
        "labels": pytest.approx(20, abs=1)
    }
    result = fit(large, poisson(factor=1e6), steps=2, key=KEY)
    assert "GiB" in result.recipe.reason and result.recipe.weights["pde"] == (pytest.approx(1e-12 / 16**4),)
    with pytest.raises(ValueError, match="are not sums of squares"):
        fit(network(classes, 2), classes, GaussNewton(), key=KEY)
    with pytest.raises(ValueError, match=r"would take 49\.\d GiB.*optax"):
        fit(large, regression(xs, xs), GaussNewton(), key=KEY)
    with pytest.raises(ValueError, match="needs a CP or Tucker INN"):
        fit(large, regression(xs, xs), AlternatingLeastSquares(), key=KEY)
