import io
import signal
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from kanzoo.problems import Box, Data, Dirichlet, Fixed, Problem, Residual, Sobol, catalogue, regression
from kanzoo.train import EarlyStopping, Status, fit, relative_error
from kanzoo.train._minibatches import Minibatches
from kanzoo.train._recipe import scheduled_adam
from kanzoo.zoo import FBKAN, KAN, MLP, partition, predict

pytestmark = pytest.mark.optimised
ADAM, KEY = optax.adam(1e-2), jax.random.key(0)
LINE = Box(x=(0, 1))
SINE = catalogue.sampled(lambda p: jnp.sin(6 * p.x), LINE, 200, key=KEY)


def equation(u, p):
    return u.d("x", "x") + 9 * jnp.sin(3 * p.x)


def exact(p):
    return jnp.sin(3 * p.x)


def poisson(residual=equation, sampler=None):
    pde = Residual(residual, points=64, weight=0.01, sampler=sampler)
    return Problem(LINE, {"pde": pde, "ends": Dirichlet(exact, on=LINE.boundary)}, reference=exact)


def kan():
    return KAN([1, 3, 1], bounds=LINE.bounds, key=KEY)


@pytest.mark.parametrize(
    "build",
    [
        kan,
        lambda: FBKAN([1, 3, 1], bounds=LINE.bounds, subdomains=4, key=KEY),
        lambda: MLP([1, 16, 1], bounds=LINE.bounds, key=KEY),
        lambda: eqx.nn.MLP(1, "scalar", 16, 1, jnp.tanh, key=KEY),
    ],
)
@pytest.mark.thorough(always=[1])
def test_every_model_solves_the_same_problem(build):
    result = fit(build(), poisson(), steps=40, key=KEY)
    assert result.recipe.method == "Gauss-Newton with dense Cholesky" and result.error < 1e-4
    assert {leaf.dtype for leaf in jax.tree.leaves(partition(result.model)[0])} == {np.dtype(np.float32)}
    xs = np.linspace(0, 1, 1001)
    error = np.linalg.norm(predict(result.model, xs)[:, 0] - np.sin(3 * xs)) / np.linalg.norm(np.sin(3 * xs))
    assert pytest.approx(error, rel=0.02, abs=1e-7) == result.error == relative_error(result.model, poisson())


def test_fit_is_the_loop_that_a_user_would_write():
    problem, (params, rest) = poisson(), partition(kan())
    result = fit(kan(), problem, ADAM, steps=30, every=7, key=KEY)

    @jax.jit
    def step(params, state, key):
        def loss(params):
            losses = problem.losses(eqx.combine(params, rest), problem.sample(key))
            return sum(losses.values()), losses

        grad, losses = jax.grad(loss, has_aux=True)(params)
        updates, state = ADAM.update(grad, state)
        return optax.apply_updates(params, updates), state, losses

    state = ADAM.init(params)
    for index in range(30):
        params, state, losses = step(params, state, jax.random.fold_in(KEY, index))
        assert result.history.losses["pde"][index] == pytest.approx(float(losses["pde"]), rel=1e-3)
    assert eqx.tree_equal(partition(result.model)[0], params, atol=1e-5)
    assert list(result.history.error_steps) == [0, 7, 14, 21, 28, 30] and len(result.history.total) == 30


def test_the_key_alone_decides_the_result_and_nothing_recompiles(compilations):
    first = fit(kan(), poisson(), ADAM, steps=50, key=KEY)
    compilations.clear()
    again, other = (fit(kan(), poisson(), ADAM, steps=50, every=9, key=k) for k in (KEY, jax.random.key(1)))
    assert eqx.tree_equal(first.model, again.model) and not eqx.tree_equal(first.model, other.model)
    assert "jit(advance)" not in compilations


def test_a_sweep_over_a_global_is_not_served_from_the_cache():
    def value(p):
        return level

    def residual(u, p):
        return u.value - level

    for level in (1.0, 2.0):
        result = fit(
            kan(), Problem(LINE, {"eq": Residual(residual)}, reference=value), ADAM, steps=300, key=KEY
        )
        assert result.error < 0.02 and result.model(0.5)[0] == pytest.approx(level, abs=0.05)


def test_an_error_in_a_callback_carries_the_work():
    with pytest.raises(ZeroDivisionError) as caught:
        fit(kan(), SINE, ADAM, callbacks=[lambda result: 1 / (result.steps - 400)], key=KEY)
    assert eqx.tree_equal(caught.value.result.model, fit(kan(), SINE, ADAM, steps=400, key=KEY).model)


def test_early_stopping_keeps_its_best_model_through_divergence():
    optimiser = optax.adam(lambda step: jnp.where(step < 450, 0.01, 30))
    result = fit(kan(), SINE, optimiser, early_stopping=EarlyStopping(1000, validation=SINE), key=KEY)
    assert result.status == Status.DIVERGED and result.error < 0.03 and "of step 400" in result.message


def test_a_chunk_never_calls_the_host():
    from kanzoo.train._split import Unsplit
    from kanzoo.train._step import Task, advance, start

    task = Task(poisson(), Unsplit(), optax.with_extra_args_support(ADAM), None, KEY)
    model = FBKAN([1, 3, 1], bounds=LINE.bounds, subdomains=4, key=KEY)
    program = advance.lower(start(model, task), task, {}, np.array(5, np.int32)).as_text()
    assert "stablehlo.while" in program
    assert not any(word in program for word in ("custom_call", "infeed", "outfeed", "stablehlo.send"))


@pytest.mark.parametrize(
    "optimiser",
    [
        optax.lbfgs(),
        optax.MultiSteps(optax.adam(0.03), 2),
        optax.chain(optax.clip_by_global_norm(1), optax.adamw(2e-2), optax.contrib.reduce_on_plateau()),
        optax.inject_hyperparams(optax.sgd)(0.1, momentum=0.9),
    ],
)
@pytest.mark.thorough(always=[0, 1])
def test_any_optimiser_trains_and_leaves_the_geometry(optimiser):
    result = fit(kan(), SINE, optimiser, steps=300, key=KEY)
    assert result.error < 0.03 and len(result.history.total) == 300
    assert eqx.tree_equal(partition(result.model)[1], partition(kan())[1])


def test_fixed_points_train_in_float64_and_in_float32_beside_it(x64):
    for dtype in (np.float32, np.float64):
        model = KAN([1, 3, 1], bounds=LINE.bounds, dtype=dtype, key=KEY)
        result = fit(
            model, poisson(sampler=Fixed(Sobol(), key=KEY)), scheduled_adam(2000), steps=2000, key=KEY
        )
        assert result.error < 5e-3 and {leaf.dtype for leaf in jax.tree.leaves(result.model)} == {
            np.dtype(dtype)
        }


def test_minibatches_visit_every_row_once_an_epoch():
    batches = Minibatches(SINE, 64, 100, KEY)
    stream = batches.rows(0, 10)["data"][:10]
    epochs = stream.ravel()[:600].reshape(3, 200)
    assert np.all(np.sort(epochs) == np.arange(200)) and not np.array_equal(epochs[0], epochs[1])
    np.testing.assert_array_equal(batches.rows(3, 4)["data"][:4], stream[3:7])
    result = fit(kan(), SINE, ADAM, steps=600, batch_size=16, key=KEY)
    assert result.error < 0.03 and np.any(np.diff(result.history.total[:50]) > 0.01)


def test_callbacks_see_each_check_and_can_stop():
    seen = []
    callbacks = [lambda result: seen.append(len(result.history.total)), lambda result: result.error < 0.05]
    result = fit(kan(), SINE, ADAM, every=10, callbacks=[*callbacks, lambda _: 3], key=KEY)
    assert result.status == Status.STOPPED and "callback" in result.message
    assert seen == list(range(10, result.steps + 1, 10)) and result.error < 0.05 < result.history.errors[-2]


def test_early_stopping_on_a_target_and_on_a_plateau():
    result = fit(kan(), SINE, ADAM, every=10, early_stopping=EarlyStopping(target=1e-3), key=KEY)
    assert result.status == Status.STOPPED and "target" in result.message
    assert result.history.total[-10:].mean() <= 1e-3 < result.history.total[-20:-10].mean()
    result = fit(kan(), SINE, ADAM, every=50, early_stopping=EarlyStopping(100, min_gain=0.5), key=KEY)
    assert "not improved" in result.message and 200 <= result.steps < 5000


def test_early_stopping_returns_the_best_model_on_held_out_data():
    data = SINE.terms["data"]
    held_out, seen = Data(data.xs, 0.3 * data.ys), []
    validation = Problem(LINE, {"data": held_out}, reference=held_out)
    callbacks = [lambda result: seen.append(relative_error(result.model, validation))]
    stopping = EarlyStopping(20, validation=validation)
    result = fit(kan(), SINE, ADAM, every=2, early_stopping=stopping, callbacks=callbacks, key=KEY)
    assert relative_error(result.model, validation) == min(seen) < seen[-1] / 1.5
    assert result.error == relative_error(result.model, SINE)


@pytest.mark.parametrize("steps", [1, 100])
@pytest.mark.parametrize("build", [kan, lambda: MLP([1, 8, 1], bounds=LINE.bounds, key=KEY)])
def test_a_huge_learning_rate_stops_and_keeps_the_last_sound_model(build, steps, caplog):
    result = fit(build(), SINE, HUGE, steps=steps, key=KEY)
    assert result.status == Status.DIVERGED and eqx.tree_equal(result.model, build())
    assert "at step 1, in the loss of 'data'" in result.message and result.message in caplog.text


HUGE = optax.adam(1e6)


def test_a_residual_that_turns_nan_is_named():
    terms = {"data": SINE.terms["data"], "root": Residual(lambda u, p: jnp.sqrt(0.8 - u.value), weight=1e-9)}
    result = fit(kan(), Problem(LINE, terms), ADAM, key=KEY)
    assert (
        result.status == Status.DIVERGED
        and f"step {result.steps}, in the loss of 'root' (nan)" in result.message
    )
    assert result.steps == len(result.history.total) > 5 and np.isfinite(result.history.total).all()
    assert 0.6 < predict(result.model, np.linspace(0, 1, 99)).max() < 0.81


def test_a_gradient_that_is_nan_is_traced_to_its_term():
    terms = {"data": SINE.terms["data"], "root": Residual(lambda u, p: jnp.sqrt(0 * u.value))}
    result = fit(kan(), Problem(LINE, terms), ADAM, key=KEY)
    assert "the gradient of 'root' was" in result.message and eqx.tree_equal(result.model, kan())


def test_ctrl_c_keeps_the_work():
    def interrupt(result):
        if result.steps == 400:
            signal.raise_signal(signal.SIGINT)

    result = fit(kan(), SINE, ADAM, callbacks=[interrupt], key=KEY)
    assert result.status == Status.INTERRUPTED and result.steps == len(result.history.total) == 400
    assert eqx.tree_equal(result.model, fit(kan(), SINE, ADAM, steps=400, key=KEY).model)


@pytest.mark.parametrize(("terminal", "progress"), [(True, True), (True, False), (False, True)])
def test_the_progress_bar_is_drawn_only_on_a_terminal(terminal, progress, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    fit(kan(), SINE, ADAM, steps=20, progress=progress, key=KEY)
    assert ("20/20" in screen.getvalue() and "error" in screen.getvalue()) == (terminal and progress)


def test_a_model_that_does_not_suit_the_problem_is_refused():
    with pytest.raises(ValueError, match=r"'pde' reaches x = 1, outside the model's bounds \(0, 0.5\)"):
        fit(KAN([1, 1], bounds=(0, 0.5), key=KEY), poisson(), key=KEY)
    with pytest.raises(ValueError, match="takes 2 inputs, but the points have 1"):
        fit(KAN([2, 1], bounds=[(0, 1)] * 2, key=KEY), SINE, key=KEY)
    with pytest.raises(ValueError, match=r"shape \(3, 1\).*shape \(3, 2\)"):
        fit(KAN([1, 2], bounds=(0, 1), key=KEY), regression([0, 0.5, 1], [1, 2, 3]), key=KEY)
