import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pytest

from kanzoo.zoo import FBKAN, KAN, MLP, extend_grid, predict, share_outside

BOUNDS = [(-1, 2), (0, 5)]
XS = np.stack(np.meshgrid(*(np.linspace(*ends, 70) for ends in BOUNDS)), -1).reshape(-1, 2)


def change(before, after):
    old = predict(before, XS)
    return np.abs(predict(after, XS) - old).max() / np.abs(old).max()


def scaled(model, factor):
    """The model with its first hidden layer's activations multiplied by `factor`."""
    weights = lambda m: (m.layers[0].spline_weights, m.layers[0].base_weights)  # noqa: E731
    return eqx.tree_at(weights, model, replace_fn=lambda leaf: leaf * np.float32(factor))


@pytest.mark.parametrize("degree", [1, 3, 9])
@pytest.mark.thorough(always=[0])
def test_nested_grids_keep_a_kan_to_round_off_wherever_its_activations_are(degree, key, x64):
    model = KAN([2, 3, 2, 1], bounds=BOUNDS, degree=degree, key=key)
    for factor in (0, 0.1, 1, 4, 30):
        before = scaled(model, factor)
        assert change(before, extend_grid(before, 10)) < 1e-11


@pytest.mark.parametrize("grid", [10, (20, 5), 200])
@pytest.mark.thorough(always=[0])
def test_nested_grids_keep_an_fbkan_to_round_off(grid, key, x64):
    model = FBKAN([2, 3, 2], bounds=BOUNDS, subdomains=(3, 2), key=key)
    extended = extend_grid(model, grid)
    assert extended.grid == tuple(np.broadcast_to(grid, 2)) and model.grid == (5, 5)
    assert change(model, extended) < 1e-11


def test_from_5_to_200_with_ten_samples_and_a_dead_neuron_in_float32(key):
    model = scaled(KAN([2, 3, 1], bounds=BOUNDS, degree=5, key=key), [[0], [1], [1]])
    assert change(model, extend_grid(model, 200, points=XS[:10])) < 1e-5


def test_other_grids_converge_at_the_splines_rate(key, x64):
    model = KAN([2, 3, 1], bounds=BOUNDS, key=key)
    coarse, fine = (change(model, extend_grid(model, grid)) for grid in (12, 48))
    assert 1e-10 < fine < coarse / 20 < 1e-3


def test_a_high_degree_refit_keeps_its_coefficients_tame(key):
    model = KAN([2, 3, 1], bounds=BOUNDS, grid=7, degree=9, key=key)
    extended = extend_grid(model, 9)
    assert change(model, extended) < 1e-3 and change(model, extend_grid(model, 4)) < 0.05
    assert max(jnp.abs(layer.coefficients).max() for layer in extended.layers) < 1


def test_hidden_grids_move_to_the_activations(key):
    model = FBKAN([2, 3, 1], bounds=BOUNDS, key=key)
    wide, narrow = scaled(model, 4), scaled(model, 0.1)
    assert share_outside(wide, XS) > 0.1
    assert share_outside(extend_grid(wide, 40, points=XS), XS) == 0
    knots = extend_grid(narrow, 40).layers[1].knots
    assert np.all(knots.high - knots.low < 0.6)


def test_what_cannot_be_extended_says_why(key):
    with pytest.raises(TypeError, match="MLP has no grid"):
        extend_grid(MLP([2, 3, 1], bounds=BOUNDS, key=key), 10)
    with pytest.raises(ValueError, match="not finite"):
        extend_grid(scaled(KAN([2, 3, 1], bounds=BOUNDS, key=key), np.nan), 10)
