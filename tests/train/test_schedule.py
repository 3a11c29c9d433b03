import equinox as eqx
import jax
import numpy as np
import optax
import pytest

from kanzoo.problems import catalogue
from kanzoo.train import GridSchedule, Recipe, fit
from kanzoo.train._descent import Descent
from kanzoo.train._focus import Focus
from kanzoo.train._recipe import scheduled_adam
from kanzoo.train._split import Unsplit
from kanzoo.zoo import FBKAN, KAN, MLP, share_outside
from kanzoo.zoo._extension import regrid

pytestmark = pytest.mark.optimised
KEY = jax.random.key(0)
CHIRP = catalogue.chirp(points=400, key=KEY)


def model():
    return FBKAN([1, 3, 1], bounds=CHIRP.bounds, subdomains=4, key=KEY)


@pytest.mark.thorough
def test_extension_lowers_the_error_without_a_spike_and_compiles_once_a_grid(compilations):
    schedule = GridSchedule({450: 10, 900: 25}, rate_scale=0.8)
    result = fit(model(), CHIRP, optax.adam(0.01), steps=1500, schedule=schedule, key=KEY)
    assert compilations.count("jit(advance)") == 3
    total, (first, second) = result.history.total, result.history.extensions
    assert (first.step, first.grid, second.step, result.model.grid) == (450, (10, 10), 900, (25, 25))
    assert first.change < 1e-5 < second.change < 0.02
    for step in (450, 900):
        assert total[step : step + 100].max() < 1.5 * total[step - 1]
    assert total[-1] < total[449] / 10


def test_a_much_finer_grid_makes_no_spike_in_a_second_order_equation():
    problem = catalogue.helmholtz(1, 2, points=256, boundary_points=128)
    kan = KAN([2, 6, 1], bounds=problem.bounds, degree=5, key=KEY)
    total = fit(
        kan, problem, optax.adam(5e-3), steps=1500, schedule=GridSchedule({1000: 30}), key=KEY
    ).history.total
    assert total[1000:].max() < 2 * total[950:1000].max()


@pytest.mark.parametrize(
    "optimiser",
    [optax.adamw(optax.linear_schedule(0.01, 0.001, 100)), optax.inject_hyperparams(optax.adam)(0.01)],
)
def test_adams_moments_and_counts_are_carried(optimiser):
    recipe = Recipe("", "", {}, {}, {})
    run, _ = Descent.begin(
        model(), CHIRP, optimiser, None, None, KEY, recipe, False, Focus(), Unsplit()
    ).advance(20, 0)
    before, after = run.state, run.moved(*regrid(run.model, 17, None)[:2], rate_scale=0.5).state
    old, new = (optax.tree.get(state.optimiser, "nu").layers[1] for state in (before, after))
    assert new.coefficients.shape[-1] == 20 and eqx.tree_equal(old.base_weights, new.base_weights)
    assert (
        new.coefficients.min() >= 0
        and old.coefficients.max() / 2 < new.coefficients.max() <= old.coefficients.max()
    )
    assert {int(count) for _, count in optax.tree.get_all_with_path(after.optimiser, "count")} == {20}
    assert after.rate == 0.5


@pytest.mark.parametrize(
    "optimiser", [optax.lbfgs(), optax.sgd(0.02, momentum=0.9), optax.flatten(optax.adam(0.02))]
)
@pytest.mark.thorough(always=[1])
def test_other_optimisers_restart(optimiser):
    kan = KAN([1, 2, 1], bounds=CHIRP.bounds, key=KEY)
    result = fit(kan, CHIRP, optimiser, steps=120, schedule=GridSchedule({40: 30}), key=KEY)
    assert result.history.total[-1] < 0.9 * result.history.total[39]


@pytest.mark.thorough
def test_training_converges_though_activations_leave_their_grid():
    wide = eqx.tree_at(lambda m: m.layers[0].coefficients, model(), replace_fn=lambda leaf: 30 * leaf)
    assert share_outside(wide, np.linspace(0, 8, 99)) > 0.4
    adam = scheduled_adam(5000)
    assert fit(wide, CHIRP, adam, key=KEY).error < 2 * fit(model(), CHIRP, adam, key=KEY).error
    assert fit(wide, CHIRP, steps=50, key=KEY).error < 0.1


def test_an_impossible_schedule_is_refused_before_training():
    with pytest.raises(ValueError, match="step 500 is outside the run"):
        fit(model(), CHIRP, steps=100, schedule=GridSchedule({500: 10}), key=KEY)
    with pytest.raises(TypeError, match="no grid"):
        fit(MLP([1, 2, 1], bounds=CHIRP.bounds, key=KEY), CHIRP, schedule=GridSchedule({50: 10}), key=KEY)
