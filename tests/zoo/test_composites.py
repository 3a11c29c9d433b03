from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kanzoo._common.field import Autodiff
from kanzoo.zoo import (
    FBKAN,
    INN,
    KAN,
    MLP,
    BSplines,
    Chebyshev,
    Constrained,
    Cyclic,
    FiniteBasis,
    Multilevel,
    Radial,
    extend_grid,
    load,
    partition,
    predict,
    save,
)
from kanzoo.zoo._jacobians import jacobian_of

BOUNDS, CUBE = [(0, 2), (-3, 1)], [(-1, 1)] * 3
XS = np.random.default_rng(0).uniform(*np.transpose(BOUNDS), (40, 2))
PARTIALS = ((), (0,), (0, 1), (1, 1))


def transform(x, u):
    return jnp.sin(x[1]) + x[0] * jnp.tanh(u)


MODELS = {
    "Chebyshev": partial(KAN, [2, 3, 1], bounds=BOUNDS, basis=Chebyshev()),
    "radial, uneven": partial(FBKAN, [2, 2, 1], bounds=BOUNDS, centres=[[0.2, 0.5], None], basis=Radial()),
    "FBPINN": partial(FiniteBasis, partial(MLP, [2, 4, 1]), bounds=BOUNDS, subdomains=(3, 2)),
    "local INNs": partial(
        FiniteBasis, partial(INN, 2, 1, segments=2, modes=2, basis=BSplines()), bounds=BOUNDS
    ),
    "levels": lambda key: Multilevel([FBKAN([2, 1], bounds=BOUNDS, subdomains=n, key=key) for n in (1, 3)]),
    "constrained": lambda key: Constrained(FBKAN([2, 1], bounds=BOUNDS, subdomains=3, key=key), transform),
    "cyclic": lambda key: Cyclic(KAN([3, 1], bounds=CUBE, key=key), bounds=BOUNDS, axes=1),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.thorough(always=[1, 6])
def test_derivatives_jacobians_extension_and_files(name, key, x64, tmp_path):
    model = MODELS[name](key=key)
    layout, weights = jacobian_of(model, False), {n: jnp.full((1, 1), 1.0 + len(n)) for n in PARTIALS}

    @eqx.filter_jit
    def both(model, x):
        params, rest = partition(model)

        def row(params):
            jet = eqx.combine(params, rest).jet(x, PARTIALS)
            return sum((1.0 + len(n)) * v.sum() for n, v in zip(PARTIALS, jet, strict=True)), jet

        grad, jet = jax.grad(row, has_aux=True)(params)
        first, oracle = layout.first(model, x, weights)[0], Autodiff(model, 2)
        touched = layout.blocks(grad)[first + np.array(layout.stencil.offsets)]
        ours = jnp.stack(jet).ravel(), layout.gradients(model, first, x, weights)[..., 0]
        return ours, (jnp.stack([*oracle.evaluate(oracle.plan(x, PARTIALS)).values()]).ravel(), touched)

    for ours, truth in zip(*both(model, jnp.asarray(XS[:1])), strict=True):
        assert np.allclose(ours, truth, rtol=1e-9, atol=1e-11) and np.any(truth)
    if name != "FBPINN":
        before, model = predict(model, XS), extend_grid(model, 10)
        assert np.allclose(predict(model, XS), before, atol=2e-3 if "radial" in name else 1e-10)
    save(tmp_path / "model.npz", model)
    assert eqx.tree_equal(load(tmp_path / "model.npz", like=model if name == "constrained" else None), model)


def test_conditions_hold_exactly(key):
    assert np.allclose(predict(MODELS["constrained"](key), XS * [0, 1])[:, 0], np.sin(XS[:, 1]), atol=1e-6)
    cyclic = MODELS["cyclic"](key)
    assert np.allclose(predict(cyclic, XS), predict(cyclic, XS + np.array([0, 4])), atol=1e-5)


def test_uneven_windows_sum_to_one_and_follow_their_centres(key):
    model = FBKAN([1, 1], bounds=[(0, 1)], centres=[0.01, 0.03, 0.1, 0.3], overlap=2.5, key=key)
    subdomains, windows = model.windows.cover(jnp.linspace(-1, 1, 999)[None], ((),))
    assert np.allclose(windows[()].sum(0), 1, atol=1e-6) and set(np.ravel(subdomains)) == set(range(6))
    assert np.all(np.diff(np.ptp(model.subdomain_bounds[:-1, 0], axis=1)) > 0)


def test_bad_composites_are_refused(key):
    mlp = MLP([2, 1], bounds=BOUNDS, key=key)
    with pytest.raises(ValueError, match="needs 3"):
        Cyclic(mlp, bounds=BOUNDS, axes=0)
    with pytest.raises(ValueError, match="must agree"):
        Multilevel([mlp, MLP([2, 2], bounds=BOUNDS, key=key)])
    with pytest.raises(ValueError, match="centres of input 0 must increase"):
        FBKAN([1, 1], bounds=[(0, 1)], centres=[0.5, 0.2], key=key)
    with pytest.raises(TypeError, match="no grid"):
        extend_grid(Multilevel([mlp]), 5)


def test_nested_transforms_each_see_the_users_coordinates(key):
    left = Constrained(MLP([1, 4, 1], bounds=[(0, 1)], key=key), lambda x, u: x * u)
    values = predict(Constrained(left, lambda x, u: (1 - x) * u), [0, 0.5, 1])[:, 0]
    assert (values == 0).tolist() == [True, False, True]


@pytest.mark.parametrize("name", ["radial, uneven", "FBPINN", "levels", "constrained", "cyclic"])
def test_no_optimiser_can_reach_the_geometry(name, key):
    paths = [
        jax.tree_util.keystr(path)
        for path, _ in jax.tree.leaves_with_path(partition(MODELS[name](key=key))[0])
    ]
    assert paths and all(path.endswith(("coefficients", "weights", "biases")) for path in paths)
