"""One contract for every model."""

import tracemalloc

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from jaxtyping import TypeCheckError

from kanzoo.zoo import FBKAN, KAN, MLP, Full, count_parameters, partition, predict, share_outside
from kanzoo.zoo._routing import route

XS = np.random.default_rng(0).uniform((-1, 0), (2, 5), (50, 2))


@pytest.mark.thorough(always=[1, 3])
def test_a_point_gets_the_same_value_alone_and_in_any_batch(build):
    model = build()
    values = predict(model, XS)
    assert values.shape == (50, 2) and values.dtype == np.float32
    for other in (model(XS[7]), model(list(XS[7])), predict(model, XS[7:8])[0], jax.vmap(model)(XS)[7]):
        np.testing.assert_allclose(other, values[7], atol=2e-6)
    np.testing.assert_allclose(predict(model, np.tile(XS, (400, 1)))[-50:], values, atol=2e-6)
    np.testing.assert_allclose(jax.jit(predict)(model, XS), values, atol=2e-6)


def test_data_may_come_in_any_container(build):
    model, xs = build(), np.array([[0, 1], [2, 5], [-1, 3]])
    expected = predict(model, xs.astype(float))
    for table in (xs, xs.tolist(), jnp.asarray(xs), pd.DataFrame(xs), pd.DataFrame(xs).astype("Int64")):
        np.testing.assert_array_equal(predict(model, table), expected)


def test_one_input_takes_flat_arrays_and_scalars(key):
    model = KAN(np.array([1, 2, 1]), bounds=(0, 1), grid=np.int64(4), key=key)
    values = predict(model, [0.25, 0.5])
    np.testing.assert_array_equal(values, predict(model, [[0.25], [0.5]]))
    np.testing.assert_allclose(model(0.5), values[1], atol=1e-6)


def test_wrong_shapes_are_named(build):
    model = build()
    with pytest.raises(TypeCheckError, match=r"shape \(50, 2\).*shape \(2,\).*predict"):
        model(XS)
    with pytest.raises(ValueError, match=r"\(rows, 2\).*\(2, 50\)"):
        predict(model, XS.T)
    with pytest.raises(ValueError, match="NaN in row 1, column 0"):
        predict(model, [[0, 0], [np.nan, 0]])
    with pytest.raises(ValueError, match="axes are 0 to 1"):
        model.jet(XS, [(2,)])


def test_values_and_gradients_are_finite_everywhere(build):
    model = build()
    xs = np.array([[-1, 0], [2, 5], [0.2, 2], [0.5, 2.5], [2 + 1e-3, -1e-3], [1e30, -1e30]])
    assert np.isfinite(model.jet(xs, [(), (0,), (1, 1)])).all()
    gradients = eqx.filter_jit(eqx.filter_grad(lambda model: model.jet(xs[:5], [()])[0].sum()))(model)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(partition(gradients)[0]))


def test_outside_its_bounds_a_spline_model_keeps_the_nearest_value(build):
    model = build()
    outside, nearest = np.array([[2.01, 1], [-1e30, 1e9]]), np.array([[2, 1], [-1, 5]])
    assert np.allclose(predict(model, outside), predict(model, nearest), atol=1e-6) == model.bounded
    (slopes,) = model.jet(np.array([[2, 1], [2 - 1e-5, 1], [2.01, 1]]), [(0,)])
    np.testing.assert_allclose(slopes[0], slopes[1], atol=1e-2)
    assert np.all(slopes[2] == 0) == model.bounded


def test_a_large_offset_survives_float32(build):
    scale, offset = np.array([1e-6, 100.0]), np.array([3e-6, 1.7e9 + 0.3])
    moved = build(bounds=np.array([(-1, 2), (0, 5)]) * scale[:, None] + offset[:, None])
    np.testing.assert_allclose(predict(moved, XS * scale + offset), predict(build(), XS), atol=2e-5)


def test_weight_decay_leaves_the_geometry_alone(build):
    model = build()
    params, rest = partition(model)
    optimiser = optax.adamw(0.1, weight_decay=0.5)
    updates, _ = jax.jit(optimiser.update)(params, optimiser.init(params), params)
    decayed = eqx.combine(optax.apply_updates(params, updates), rest)
    moved = [
        jax.tree_util.keystr(path)
        for (path, old), new in zip(jax.tree.leaves_with_path(model), jax.tree.leaves(decayed), strict=True)
        if not np.array_equal(old, new)
    ]
    assert moved and not any(word in path for path in moved for word in GEOMETRY)


GEOMETRY = ("inputs", "outputs", "knots", "windows", "subdomains", "fourier", "nodes")


def test_new_bounds_and_batch_sizes_do_not_recompile(build, compilations):
    predict(build(), XS)
    other = build(bounds=[(-5, 5), (0, 9)], key=jax.random.key(1))
    compilations.clear()
    predict(other, XS[:31])
    assert not compilations


@pytest.mark.thorough(always=[1, 3])
def test_the_dtype_is_the_models_own(build, x64):
    assert predict(build(), XS).dtype == np.float64
    single = build(dtype=jnp.float32)
    assert {leaf.dtype for leaf in jax.tree.leaves(single) if eqx.is_inexact_array(leaf)} == {np.dtype("f")}
    assert predict(single, XS).dtype == single(XS[0]).dtype == np.float32


def test_float64_is_refused_while_it_is_off(build):
    with pytest.raises(ValueError, match="jax_enable_x64"):
        build(dtype=jnp.float64)


def test_no_product_may_drop_to_tf32(build):
    params, rest = partition(build())
    gradient = jax.grad(lambda params: eqx.combine(params, rest).jet(XS, [(0, 0)])[0].sum())
    products = [
        line for line in jax.jit(gradient).lower(params).as_text().splitlines() if "dot_general" in line
    ]
    assert bool(products) != isinstance(getattr(build(), "core", None), Full)  # A full grid needs none.
    assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)


@pytest.mark.thorough(always=[1])
def test_models_can_be_built_under_vmap(build):
    keys = jax.random.split(jax.random.key(3))
    ensemble = eqx.filter_vmap(lambda key: build(key=key))(keys)
    values = eqx.filter_vmap(lambda model: model(XS[0]))(ensemble)
    np.testing.assert_allclose(values[1], build(key=keys[1])(XS[0]), atol=1e-6)


def test_prediction_holds_only_a_chunk_besides_its_result(key):
    model, xs = KAN([1, 8, 1], bounds=[(0, 1)], key=key), np.linspace(0, 1, 10_000_000)
    predict(model, xs[:20_000])
    tracemalloc.start()
    values = predict(model, xs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * values.nbytes
    np.testing.assert_allclose(values[-1], model(1.0), atol=1e-6)


def test_parameter_counts(key):
    bounds = [(0, 1)] * 2
    assert count_parameters(KAN([2, 10, 1], bounds=bounds, degree=5, key=key)) == 30 * (5 + 5 + 2)
    assert count_parameters(FBKAN([2, 10, 1], bounds=bounds, subdomains=(2, 3), key=key)) == 6 * 30 * 10
    assert count_parameters(MLP([2, 4, 1], bounds=bounds, fourier_features=3, key=key)) == 7 * 4 + 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overlap": 1}, "use more than 1"),
        ({"bounds": [(0, 1), (2, 2)]}, "input 1.*low < high"),
        ({"bounds": [(0, np.inf), (0, 1)]}, "input 0.*finite"),
        ({"bounds": [(0, 1)]}, "each of 2 inputs"),
        ({"subdomains": (2, 2, 2)}, "each of 2 axes"),
        ({"subdomains": 10_000}, "100,000,000 subdomains"),
        ({"grid": 0}, "`grid` must be at least 1"),
        ({"degree": (3,)}, "each of 2 layers"),
    ],
)
def test_bad_arguments_are_refused_with_the_remedy(options, message, key):
    with pytest.raises(ValueError, match=message):
        FBKAN([2, 3, 1], **{"bounds": [(0, 1)] * 2} | options, key=key)


def test_types_are_checked_without_the_import_hook(python):
    code = """
import jax, kanzoo.zoo
try:
    kanzoo.zoo.KAN([1, 1], bounds=(0, 1), grid=2.5, key=jax.random.key(0))
except TypeError as error:
    print(error)
"""
    assert "grid" in python(code)


@pytest.mark.parametrize("activation", [jnp.tanh, jax.nn.relu, jax.nn.sigmoid, jax.nn.gelu, jnp.sin])
def test_a_deep_mlp_starts_with_a_live_signal(activation, key):
    model = MLP([2, *[128] * 6, 16], bounds=[(-1, 2), (0, 5)], activation=activation, key=key)
    assert 0.02 < predict(model, XS).std(0).mean() < 3


def test_an_unknown_activations_smoothness_is_found(key):
    def continuity(activation):
        return MLP([1, 2, 1], bounds=(0, 1), activation=activation, key=key).continuity

    assert continuity(lambda x: jnp.maximum(x, 0.3)) == 0
    assert continuity(lambda x: jnp.maximum(x, 0) ** 3) == 2
    assert continuity(lambda x: jnp.sin(30 * x)) == continuity(lambda x: jnp.exp(-(x**2))) == np.inf


def test_the_share_of_activations_outside_their_grid(key):
    model = KAN([1, 2, 1], bounds=(-1, 1), key=key)
    first = model.layers[0]
    weights = (jnp.zeros_like(first.coefficients), jnp.array([[0.0], [4.0]]))
    model = eqx.tree_at(lambda m: (m.layers[0].coefficients, m.layers[0].base_weights), model, weights)
    xs = np.linspace(-1, 1, 1000, dtype=np.float32)
    expected = np.mean(np.abs(4 * jax.nn.silu(xs)) > 1) / 2
    np.testing.assert_allclose(share_outside(model, xs), [expected], atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_routing_drops_no_pair_and_pads_little(seed):
    random = np.random.default_rng(seed)
    first = random.choice(60, 3000, p=random.dirichlet(np.full(60, 10.0 ** (seed - 2))))
    subdomains = (first + np.array([[0], [1], [4]])).astype(np.int32)
    tiles = jax.jit(route, static_argnums=1)(subdomains, 64)
    length = tiles.sources.shape[1]
    np.testing.assert_array_equal(np.asarray(tiles.owners)[tiles.slots // length], subdomains)
    np.testing.assert_array_equal(
        np.asarray(tiles.sources).ravel()[tiles.slots], np.tile(range(3000), (3, 1))
    )
    assert tiles.sources.size < 1.5 * subdomains.size
