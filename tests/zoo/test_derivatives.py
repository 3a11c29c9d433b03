"""Values and derivatives against SciPy, and against plain autodiff of a naive, dense FBKAN."""

from functools import partial
from itertools import combinations_with_replacement, product

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.interpolate import BSpline

from kanzoo._common.field import Autodiff
from kanzoo.zoo import FBKAN, KAN, MLP, partition

pytestmark = pytest.mark.usefixtures("x64")


def assert_close(actual, expected):
    assert np.abs(expected).max() > 0
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-10 * np.abs(expected).max())


def up_to(order, axes):
    return [name for r in range(order + 1) for name in combinations_with_replacement(range(axes), r)]


def autodiff(function, xs, names):
    field = Autodiff(function, xs.shape[1])
    jet = jax.jit(lambda xs: field.evaluate(field.plan(xs, tuple(names))))(xs)
    return [jet[name].T for name in names]


def naive_layer(layer, x):
    """Equation 2, with B-splines from the Cox-de Boor recursion."""
    low, high, cells, degree = layer.knots.low, layer.knots.high, layer.knots.cells, layer.knots.degree
    s = ((x - low) / (high - low) * cells)[:, None] - jnp.arange(-degree, cells + degree)[None]
    cell = jnp.floor(s[:, degree])
    cell = cell if layer.knots.fades else jnp.clip(cell, 0, cells - 1)
    basis = (cell[:, None] == jnp.arange(-degree, cells + degree)[None]).astype(float)
    for k in range(1, degree + 1):
        basis = (s[:, :-k] * basis[:, :-1] + (k + 1 - s[:, :-k]) * basis[:, 1:]) / k
    splines = jnp.einsum("oij,ij->oi", layer.coefficients, basis)
    return (layer.spline_weights * splines + layer.base_weights * jax.nn.silu(x)[None]).sum(1)


def naive_windows(bounds, counts, overlap, x):
    """Equations 8 to 10, for every subdomain."""
    low, high = np.array(bounds).T
    spacing = (high - low) / np.maximum(np.array(counts) - 1, 1)
    centres = low + spacing * np.array(list(product(*map(range, counts))))
    s = (x[None] - centres) / (overlap * spacing / 2)[None]
    raw = jnp.where(jnp.abs(s) < 1, (1 + jnp.cos(jnp.pi * s)) ** 2, 0)
    raw = jnp.where(np.array([counts]) == 1, 1, raw).prod(1)
    return raw / raw.sum()


def naive_fbkan(model, counts, overlap, x):
    def local(layers, bounds):
        z = 2 * (x - bounds[:, 0]) / (bounds[:, 1] - bounds[:, 0]) - 1
        for layer in layers:
            z = naive_layer(layer, z)
        return z

    values = jax.vmap(local)(model.layers, model.subdomain_bounds)
    return naive_windows(model.bounds, counts, overlap, x) @ values


def roughened(model, key):
    """Random weights throughout, large enough to push some activations off their grids."""
    params, rest = partition(model)
    random = np.random.default_rng(1)
    return eqx.combine(
        jax.tree.map(lambda leaf: jnp.asarray(0.8 * random.normal(size=leaf.shape)), params), rest
    )


@pytest.mark.parametrize(
    ("degree", "grid"), [(1, 4), (2, 30), (3, 1), (4, 7), (5, 5), (7, 3), (9, 2), (9, 24)]
)
def test_an_edge_is_scipys_b_spline(degree, grid, key):
    model = roughened(KAN([1, 1], bounds=[(-2, 3)], grid=grid, degree=degree, key=key), key)
    model = eqx.tree_at(lambda m: m.layers[0].base_weights, model, jnp.zeros((1, 1)))
    (layer,) = model.layers
    knots = -2 + 5 / grid * np.arange(-degree, grid + degree + 1)
    spline = BSpline(knots, np.asarray(layer.coefficients[0, 0] * layer.spline_weights[0, 0]), degree)
    xs = np.r_[-2, 3, np.random.default_rng(0).uniform(-2, 3, 200)]
    orders = range(min(degree, 4) + 1)
    for order, values in zip(orders, model.jet(xs, [(0,) * r for r in orders]), strict=True):
        assert_close(values[:, 0], spline(xs, order))


@pytest.mark.parametrize(
    ("widths", "counts", "overlap", "grid", "degree", "names"),
    [
        ([2, 3, 1], (4, 3), 1.9, 5, 5, [(), (0,), (1, 1), (0, 1), (0, 0, 1), (0, 0, 1, 1), (1, 1, 1, 1)]),
        ([1, 2, 3, 2], (7,), 3.2, (30, 3, 4), (5, 4, 4), up_to(4, 1)),
        ([2, 3, 2], (2, 2), 1.2, 3, 3, [(), (1,), (0, 1)]),
        ([3, 2, 1], (3, 1, 2), 2.0, 4, 2, [(), (0,), (1,), (2,)]),
    ],
)
@pytest.mark.thorough(always=[1, 2])
def test_an_fbkan_matches_the_naive_one(widths, counts, overlap, grid, degree, names, key):
    bounds = np.array([(-1, 2), (3, 4), (0, 9)])[: len(counts)]
    model = FBKAN(
        widths, bounds=bounds, subdomains=counts, overlap=overlap, grid=grid, degree=degree, key=key
    )
    model, random = roughened(model, key), np.random.default_rng(0)
    spread = random.uniform(size=(150, len(counts)))
    clusters = [0.37 + 1e-3 * spread, np.where(spread < 0.9, 0.999, spread), np.full_like(spread, 0.61)]
    groups = [bounds[:, 0] + unit * np.ptp(bounds, axis=1) for unit in (spread, *clusters)]
    expected = autodiff(partial(naive_fbkan, model, counts, overlap), np.concatenate(groups), names)
    actual = [np.concatenate(values) for values in zip(*(model.jet(xs, names) for xs in groups), strict=True)]
    for ours, theirs in zip(actual, expected, strict=True):
        assert_close(ours, theirs)


def test_the_gradient_in_the_parameters_matches_the_naive_one(key):
    model = roughened(FBKAN([2, 3, 3, 1], bounds=[(0, 1), (0, 2)], subdomains=(3, 2), key=key), key)
    xs, (params, rest) = np.random.default_rng(0).uniform(size=(40, 2)), partition(model)

    def ours(params):
        return jnp.sum(eqx.combine(params, rest).jet(xs, [(0, 1)])[0] ** 2)

    def naive(params):
        naive_model = eqx.combine(params, rest)
        return jnp.sum(autodiff(partial(naive_stack, naive_model.layers), xs, [(0, 1)])[0] ** 2)

    def naive_stack(layers, x):
        return naive_fbkan(eqx.tree_at(lambda m: m.layers, model, layers), (3, 2), 1.9, x)

    jax.tree.map(assert_close, jax.jit(jax.grad(ours))(params), jax.jit(jax.grad(naive))(params))


@pytest.mark.parametrize("activation", [jnp.tanh, jax.nn.gelu])
def test_an_mlps_jet_matches_autodiff(activation, key):
    model = MLP([2, 5, 4, 2], bounds=[(0, 1), (-3, 3)], activation=activation, key=key)
    xs, names = np.random.default_rng(0).uniform(size=(20, 2)), [(), (1,), (0, 1), (0, 0, 0), (0, 0, 1, 1)]

    def naive(x):
        x = (x - np.array([0.5, 0])) / np.array([0.5, 3])
        for layer in model.layers[:-1]:
            x = activation(layer.weights @ x + layer.biases)
        return model.layers[-1].weights @ x + model.layers[-1].biases

    jax.tree.map(assert_close, model.jet(xs, names), autodiff(naive, xs, names))


@pytest.mark.thorough(always=[0, 1])
def test_users_own_autodiff_agrees_with_the_jet(build):
    model, xs = build(), np.array([[0.3, 1.1], [2.0, 5.0], [-1.0, 0.7]])
    hessians = jax.jit(jax.vmap(jax.hessian(model)))(xs)
    jax.tree.map(assert_close, model.jet(xs, [(0, 0), (1, 0)]), [hessians[..., 0, 0], hessians[..., 0, 1]])


@pytest.mark.parametrize(("counts", "overlap"), [((2, 2), 1.9), ((5, 1), 1.01), ((4, 7), 2.0), ((6, 3), 4.5)])
def test_windows_sum_to_one_on_the_closed_domain(counts, overlap, key):
    model = FBKAN([2, 1], bounds=[(-1, 1)] * 2, subdomains=counts, overlap=overlap, key=key)
    z = np.stack(np.meshgrid(*[np.linspace(-1, 1, 61)] * 2)).reshape(2, -1)
    subdomains, jet = jax.jit(lambda z: model.windows.cover(z, ((),)))(z)
    np.testing.assert_allclose(jet[()].sum(0), 1, rtol=1e-14)
    naive = np.asarray(jax.jit(jax.vmap(partial(naive_windows, model.bounds, counts, overlap), 1, 1))(z))
    np.testing.assert_allclose(jet[()], np.take_along_axis(naive, np.asarray(subdomains), 0), atol=1e-10)


@pytest.mark.parametrize("overlap", [1.9, 4.0])
def test_grids_span_the_part_where_the_window_counts(overlap, key):
    bounds, counts = [(0, 2), (-1, 1)], (5, 3)
    model = FBKAN([2, 1], bounds=bounds, subdomains=counts, overlap=overlap, key=key)
    xs = np.stack(np.meshgrid(*(np.linspace(*ends, 401) for ends in bounds)), -1).reshape(-1, 2)
    windows = np.asarray(jax.jit(jax.vmap(partial(naive_windows, bounds, counts, overlap)))(xs))
    expected = [np.stack([xs[w > 1e-4].min(0), xs[w > 1e-4].max(0)], -1) for w in windows.T]
    np.testing.assert_allclose(model.subdomain_bounds, expected, atol=0.006)
