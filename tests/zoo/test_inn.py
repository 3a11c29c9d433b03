from functools import reduce

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kanzoo.zoo import (
    CP,
    INN,
    BSplines,
    Full,
    Harmonics,
    Learned,
    Linear,
    Patch,
    Tucker,
    add_modes,
    count_parameters,
    extend_grid,
    kernels,
    load,
    partition,
    predict,
    quantile_nodes,
    save,
    unfreeze,
)
from kanzoo.zoo._parts import replace
from kanzoo.zoo._values import Values

BOUNDS = [(-1, 2), (0, 5), (0, 1)]
XS = np.random.default_rng(0).uniform(*np.array(BOUNDS).T, (60, 3))
NAMES = [(), (1,), (0, 2), (1, 1)]


def inn(**options):
    defaults = {"bounds": BOUNDS, "segments": (4, 60, 4), "initial_range": (-1, 1), "key": jax.random.key(0)}
    return INN(3, 2, **defaults | options)


def test_parameter_counts_are_the_papers(key):
    def count(inputs, outputs, **options):
        return count_parameters(INN(inputs, outputs, bounds=[(0, 1)] * inputs, key=key, **options))

    assert count(10, 5, segments=4, modes=10) == 2500 and count(10, 5, segments=10, modes=14) == 7700
    assert count(1, 2, segments=5, modes=1, basis=Linear()) == 12
    assert count(2, 3, segments=(4, 6), modes=(2, 3), core=Tucker()) == 3 * (2 * 3 + 2 * 5 + 3 * 7)
    assert count(2, 3, segments=(4, 6), core=Full()) == 3 * 5 * 7


def test_tucker_with_a_superdiagonal_core_is_cp(x64):
    cp, tucker = inn(modes=3), inn(modes=3, core=Tucker())
    np.testing.assert_array_equal(tucker.values.tensor[1], np.einsum("ij,jk->ijk", np.eye(3), np.eye(3)))
    np.testing.assert_allclose(tucker.jet(XS, NAMES), cp.jet(XS, NAMES), rtol=1e-11, atol=1e-11)


def test_tucker_is_the_full_grid_that_it_stands_for(x64):
    options = {"basis": [Patch(), BSplines(3), Patch(1, 2, shifted=True)]}
    tucker = inn(modes=(2, 4, 3), core=Tucker(), initial_range=None, **options)
    grid = jnp.einsum("labc,ila,jlb,klc->lijk", tucker.values.tensor, *tucker.values.factors)
    full = replace(inn(core=Full(), **options), values=Values((), grid))
    np.testing.assert_allclose(tucker.jet(XS, NAMES), full.jet(XS, NAMES), rtol=1e-10, atol=1e-11)


def test_an_inn_passes_through_its_nodal_values(x64):
    model = inn(modes=3, nodes=[[-0.5, 0, 1.7], None, None])
    np.testing.assert_allclose(model.nodes[0], [-1, -0.5, 0, 1.7, 2], atol=1e-15)
    point, factors = [nodes[2] for nodes in model.nodes], [factor[2] for factor in model.values.factors]
    np.testing.assert_allclose(model(point), reduce(np.multiply, factors).sum(-1), rtol=1e-11)


def test_quantile_nodes_share_the_rows_and_survive_ties(key):
    random = np.random.default_rng(0)
    xs = np.stack([random.lognormal(size=1000), random.integers(2, size=1000), np.full(1000, 7.0)], axis=1)
    bounds = [(xs[:, 0].min(), xs[:, 0].max()), (0, 1), (0, 14)]
    model = INN(3, 1, bounds=bounds, nodes=quantile_nodes(xs, 8), key=key)
    assert model.grid == (8, 2, 2)
    np.testing.assert_allclose(np.histogram(xs[:, 0], model.nodes[0])[0], 125, atol=1)


@pytest.mark.parametrize("core", [CP(), Tucker(), Full()])
@pytest.mark.parametrize("basis", [Linear(), BSplines(5)])
@pytest.mark.thorough(always=[0, 5])
def test_nested_refinement_is_exact(core, basis, x64):
    model = inn(core=core, basis=basis, segments=(1, 5, 3), nodes=[[-0.5, 1.7], None, None])
    refined = extend_grid(model, (6, 200, 3))
    assert refined.grid == (6, 200, 3)
    np.testing.assert_allclose(predict(refined, XS), predict(model, XS), atol=1e-11)


def test_refining_patches_converges():
    model = inn(segments=4)
    coarse, fine = (np.abs(predict(extend_grid(model, n), XS) - predict(model, XS)).max() for n in (9, 200))
    assert fine < 1e-4 and fine < coarse / 50 < 1e-2


@pytest.mark.parametrize(("core", "more"), [(CP(), 2), (Tucker(), (1, 2, 3))])
def test_added_modes_keep_the_output_and_can_learn(core, more, key):
    model = inn(core=core, modes=2)
    grown, frozen = add_modes(model, more, key=key), add_modes(model, more, freeze=True, key=key)
    for other in (grown, frozen, extend_grid(frozen, model.grid)):
        np.testing.assert_allclose(predict(other, XS), predict(model, XS), atol=1e-6)
    assert eqx.tree_equal(unfreeze(frozen), grown) and grown.values.modes == tuple(
        2 + np.broadcast_to(more, 3)
    )
    params, rest = partition(frozen)
    assert count_parameters(frozen) == count_parameters(inn(core=core, modes=more))
    grad = jax.jit(jax.grad(lambda params: predict(eqx.combine(params, rest), XS).sum()))(params)
    assert max(np.abs(leaf).max() for leaf in jax.tree.leaves(grad)) > 1e-2


def test_modes_added_with_the_same_key_differ(key):
    twice = add_modes(add_modes(inn(modes=1), 1, key=key), 1, key=key).values.factors[1]
    assert not np.allclose(twice[..., 1], twice[..., 2])


def test_the_default_basis_does_not_overshoot_on_a_skewed_column(key):
    xs = np.random.default_rng(0).lognormal(0, 2, 2000)
    nodes = quantile_nodes(xs)
    model = INN(1, 20, bounds=(xs.min(), xs.max()), nodes=nodes, core=Full(), initial_range=(-1, 1), key=key)
    assert np.abs(predict(model, np.linspace(xs.min(), xs.max(), 1000))).max() <= 1


@pytest.mark.parametrize("seed", range(3))
def test_trainable_nodes_cannot_cross(seed, key):
    model = INN(1, 1, bounds=(0, 1), segments=100, trainable_nodes=True, key=key)
    np.testing.assert_allclose(model.nodes[0], np.linspace(0, 1, 101), atol=1e-6)
    wild = np.random.default_rng(seed).normal(size=100).astype(np.float32) * 10.0 ** (2 * seed)
    model = eqx.tree_at(lambda m: m.axes[0].stretches, model, jnp.asarray(wild))
    assert np.all(np.diff(model.nodes[0]) > 0) and tuple(model.nodes[0][[0, -1]]) == (0, 1)
    assert np.isfinite(predict(model, np.linspace(0, 1, 50))).all()


def test_gradients_in_nodes_and_mixture_match_finite_differences(key, x64):
    basis = Patch(2, 1, activation=Learned())
    model = INN(1, 1, bounds=(0, 1), segments=6, basis=basis, trainable_nodes=True, key=key)
    axes, rest = partition(model.axes)

    @jax.jit
    def loss(step):
        moved = jax.tree.map(lambda leaf: leaf + step * jnp.sin(jnp.arange(leaf.size) + 1.0), axes)
        return jnp.sum(predict(replace(model, axes=eqx.combine(moved, rest)), XS[:, 2]) ** 2)

    assert jax.grad(loss)(0.0) == pytest.approx(float(loss(1e-5) - loss(-1e-5)) / 2e-5, rel=1e-5)


def test_every_part_is_saved(tmp_path, key):
    bases = [
        Patch(2, 1, activation=Learned()),
        BSplines(),
        Patch(kernel=kernels.gaussian, dilation=1, activation=Harmonics(jnp.exp)),
    ]
    model = add_modes(
        inn(segments=4, basis=bases, core=Tucker(), trainable_nodes=True), 1, freeze=True, key=key
    )
    save(tmp_path / "model.npz", model)
    assert eqx.tree_equal(load(tmp_path / "model.npz"), model, typematch=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"core": Full(), "segments": 9999}, r"2e\+12 values.*GiB.*CP"),
        ({"core": Tucker(), "modes": 1000}, r"2e\+09 values.*CP"),
        ({"core": Full(), "modes": 3}, "no modes"),
        ({"modes": (1, 2, 3)}, "Tucker"),
        ({"nodes": [[0, 1]]}, "each of 3 inputs"),
        ({"nodes": [[1, 0], None, None]}, "input 0 must increase"),
        ({"nodes": [None, [1, 6], None]}, r"input 1 must increase, within its bounds"),
        ({"nodes": [[1, 1 + 1e-12], None, None]}, "too close together for float32"),
    ],
)
def test_bad_arguments_are_refused_with_the_remedy(options, message):
    with pytest.raises(ValueError, match=message):
        inn(**options)


def test_growth_beyond_memory_is_refused(key):
    with pytest.raises(ValueError, match="GiB"):
        extend_grid(inn(core=Full()), 5000)
    with pytest.raises(ValueError, match="no modes"):
        add_modes(inn(core=Full()), 1, key=key)
