import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from kanzoo.problems import Box, Data, Problem, Residual, catalogue, classification, regression
from kanzoo.train import GridSchedule, fit
from kanzoo.train._recipe import scheduled_adam
from kanzoo.zoo import (
    CP,
    FBKAN,
    INN,
    KAN,
    MLP,
    BSplines,
    Full,
    Learned,
    Linear,
    Patch,
    Tucker,
    add_modes,
    kernels,
    predict,
)

pytestmark = pytest.mark.optimised
KEY = jax.random.key(0)
SQUARE = Box(x=(0, 1), y=(0, 1))
WAVES = catalogue.sampled(lambda p: jnp.sin(5 * p.x + 3 * p.y), SQUARE, 2000, key=KEY)  # of rank 2


@pytest.mark.parametrize("inputs", [2, 50])
@pytest.mark.thorough(always=[0])
def test_the_default_initialisation_trains_with_any_number_of_inputs(inputs):
    xs = np.random.default_rng(0).uniform(size=(11_000, inputs))
    ys = np.sin(3 * xs + np.arange(inputs)).sum(1) / inputs**0.5 + xs[:, 0] * xs[:, 1]
    problem = regression(xs[1000:], ys[1000:] - ys.mean(), reference=Data(xs[:1000], ys[:1000] - ys.mean()))
    model = INN(inputs, 1, bounds=problem.bounds, segments=4, key=KEY)
    assert fit(model, problem, steps=3000, batch_size=128, every=3000, key=KEY).error < 0.1


@pytest.mark.parametrize("core", [CP(), Tucker(), Full()])
@pytest.mark.thorough(always=[1])
def test_every_core_trains_across_an_extension_without_a_spike(core):
    model = INN(2, 1, bounds=SQUARE.bounds, segments=3, core=core, key=KEY)
    result = fit(model, WAVES, optax.adam(0.01), steps=1500, schedule=GridSchedule({500: (12, 9)}), key=KEY)
    total = result.history.total
    assert result.model.grid == (12, 9) and total[500:600].max() < 1.5 * total[499] and result.error < 0.01


def test_a_grid_that_the_basis_cannot_take_is_refused_before_training():
    basis = Patch(None, kernel=kernels.gaussian, dilation=10)
    model, steps = INN(2, 1, bounds=SQUARE.bounds, segments=3, basis=basis, key=KEY), []
    with pytest.raises(ValueError, match="ill-conditioned"):
        fit(model, WAVES, schedule=GridSchedule({700: 40}), callbacks=[steps.append], key=KEY)
    assert not steps


@pytest.mark.thorough
def test_modes_train_one_group_at_a_time():
    first = fit(INN(2, 1, bounds=SQUARE.bounds, modes=1, key=KEY), WAVES, steps=10, key=KEY)
    second = fit(add_modes(first.model, 3, freeze=True, key=KEY), WAVES, steps=25, key=KEY)
    assert first.error > 0.5 and second.error < 0.01
    assert eqx.tree_equal(second.model.frozen.values, first.model.values)


@pytest.mark.thorough
def test_the_learned_activation_finds_the_sine():
    problem = catalogue.sampled(lambda p: jnp.sin(2 * jnp.pi * p.x), Box(x=(0, 1)), 1000, key=KEY)
    model = INN(1, 1, bounds=(0, 1), segments=5, modes=1, basis=Patch(2, 1, activation=Learned()), key=KEY)
    result = fit(model, problem, scheduled_adam(20_000), steps=20_000, batch_size=128, key=KEY)
    linear, sine, tanh = np.abs(result.model.axes[0].basis.activation.mixture)
    assert result.error < 1e-4 and sine > 30 * max(linear, tanh)


@pytest.mark.thorough
def test_trainable_nodes_halve_the_error_on_two_peaks():
    problem, schedule = catalogue.two_peaks(key=KEY), GridSchedule({2500: 20, 5000: 40})
    models = [
        INN(2, 1, bounds=problem.bounds, basis=Linear(), trainable_nodes=t, key=KEY) for t in (False, True)
    ]
    uniform, moved = (
        fit(m, problem, scheduled_adam(10_000), steps=10_000, batch_size=512, schedule=schedule, key=KEY)
        for m in models
    )
    assert moved.error < uniform.error / 2


@pytest.mark.thorough
def test_an_inn_and_an_fbkan_solve_the_same_helmholtz():
    problem = catalogue.helmholtz(1, 1, points=256, boundary_points=128)
    for model in (
        INN(2, 1, bounds=problem.bounds, segments=12, modes=4, basis=Patch(4, 4), key=KEY),
        FBKAN([2, 5, 1], bounds=problem.bounds, degree=5, key=KEY),
    ):
        assert fit(model, problem, steps=12, key=KEY).error < 0.01


@pytest.mark.parametrize(
    ("basis", "order"), [(Linear(), 2), (Patch(2, 1), 2), (Patch(4, 4), 4), (BSplines(3), 4)]
)
def test_an_equation_beyond_the_basis_is_refused(basis, order):
    problem = Problem(SQUARE, {"beam": Residual(lambda u, p: u.d(*"x" * order) - 1)})
    with pytest.raises(ValueError, match=f"'beam' has order {order}"):
        fit(INN(2, 1, bounds=SQUARE.bounds, basis=basis, key=KEY), problem, key=KEY)


@pytest.mark.parametrize(
    "build",
    [
        lambda **options: INN(2, 3, **options),
        lambda **options: KAN([2, 4, 3], **options),
        lambda **options: FBKAN([2, 3], **options),
        lambda **options: MLP([2, 16, 3], **options),
    ],
)
@pytest.mark.thorough(always=[0])
def test_every_model_classifies(build):
    xs = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    labels = np.array(["inner", "ring", "corner"])[np.digitize(np.hypot(*xs.T), [0.5, 0.9])]
    problem = classification(xs[:1500], labels[:1500])
    model = fit(build(bounds=problem.bounds, key=KEY), problem, steps=2000, batch_size=256, key=KEY).model
    guesses = np.array(problem.terms["labels"].classes)[predict(model, xs[1500:]).argmax(1)]
    assert np.mean(guesses == labels[1500:]) > 0.96


@pytest.mark.thorough
def test_the_spirals_error_is_the_share_misclassified():
    problem = catalogue.spiral(key=KEY)
    result = fit(INN(2, 2, bounds=problem.bounds, segments=20, key=KEY), problem, batch_size=256, key=KEY)
    wrong = predict(result.model, problem.reference.xs).argmax(1) != problem.reference.rows.extras
    assert result.error == wrong.mean() < 0.045
