"""A user's own `vmap` and autodiff, and long batches, against the model's plain operations."""

from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, PartitionSpec

from kanzoo.zoo import FBKAN, INN, KAN, MLP, Constrained, Multilevel, _chunks, partition
from kanzoo.zoo._whole import plain_jet

pytestmark = pytest.mark.usefixtures("x64")
XS = np.random.default_rng(0).uniform(-1.1, 1.1, (8, 2))
BUILDERS = {
    "KAN": partial(KAN, [2, 2, 2]),
    "FBKAN": partial(FBKAN, [2, 2], subdomains=3, grid=2),
    "INN": partial(INN, 2, 2, segments=3, modes=2),
    "MLP": partial(MLP, [2, 3, 2]),
}


def build(name):
    return BUILDERS[name](bounds=[(-1, 1)] * 2, key=jax.random.key(0))


def plainly(model, x):
    return plain_jet(model, x[None], ((),))[()][0]


def assert_same(ours, theirs):
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-12), ours, theirs)


@pytest.mark.thorough(always=[0])
@pytest.mark.parametrize("name", BUILDERS)
def test_nested_transformations_match_plain_autodiff(name):
    params, rest = partition(build(name))

    def everything(call, params):
        def at(params, x):
            return call(eqx.combine(params, rest), x)

        def loss(params):
            return jnp.sum(jax.vmap(jax.hessian(at, 1), (None, 0))(params, XS) ** 2)

        return (
            jax.value_and_grad(loss)(params),
            jax.vmap(jax.grad(lambda *both: at(*both).sum(), (0, 1)), (None, 0))(params, XS),
            jax.vmap(jax.vmap(partial(at, params)), 2)(XS.reshape(2, 4, 2).swapaxes(1, 2)),
            jax.vmap(at)(jax.tree.map(lambda leaf: jnp.stack([leaf, 2 * leaf]), params), XS[:2]),
        )

    assert_same(
        *(jax.jit(partial(everything, call))(params) for call in (lambda model, x: model(x), plainly))
    )


def test_vmap_over_points_is_one_batch():
    program = str(jax.make_jaxpr(jax.vmap(jax.hessian(build("FBKAN"))))(XS))
    assert program.count("kanzoo_jet") == 1 and "(1, 1)" in program and "f64[8,2] = kanzoo_jet" in program


def test_a_users_own_shard_map_and_traced_closure():
    (params, rest), rows = partition(build("MLP")), PartitionSpec("rows")
    mesh = jax.make_mesh((4,), ("rows",), (AxisType.Auto,), devices=jax.devices("cpu"))

    def loss(params, xs):
        return jnp.sum(jax.vmap(jax.jacfwd(eqx.combine(params, rest)))(xs) ** 2)

    def shared(params, xs):
        return jax.lax.psum(loss(params, xs), "rows")

    whole = jax.shard_map(shared, mesh=mesh, in_specs=(PartitionSpec(), rows), out_specs=PartitionSpec())
    assert_same(*(jax.jit(jax.grad(function))(params, XS) for function in (whole, loss)))
    slope = jax.grad(lambda k: Multilevel([Constrained(build("MLP"), lambda x, u: k * u)])(XS[0])[0])(2.0)
    assert jax.vmap(build("KAN"))(XS[:0]).shape == (0, 2)
    assert_same(slope, build("MLP")(XS[0])[0])


@pytest.mark.parametrize("name", ["KAN", "FBKAN"])
def test_a_long_batch_goes_in_chunks_and_gives_the_same(name, monkeypatch):
    (params, rest), xs = (
        partition(build(name)),
        jnp.asarray(np.random.default_rng(0).uniform(-1, 1, (2003, 2))),
    )

    def outcome():
        def loss(params):
            return sum(jnp.sum(v**2) for v in plain_jet(eqx.combine(params, rest), xs, ((), (1,))).values())

        return jax.jit(jax.value_and_grad(loss))(params)

    whole = outcome()
    monkeypatch.setattr(_chunks, "_CPU_FLOATS", 64)
    monkeypatch.setattr(_chunks, "_GPU_FLOATS", 64)
    assert isinstance(build(name).plan(xs, ((), (1,))).data, _chunks.Chunks)
    assert_same(outcome(), whole)


@pytest.mark.parametrize(
    "model", [partial(KAN, [2, 1], grid=20), partial(INN, 2, 1, segments=30)], ids=["KAN", "INN"]
)
def test_the_back_end_picks_the_kernel(model, monkeypatch):
    model, programs, values = model(bounds=[(-1, 1)] * 2, key=jax.random.key(0)), [], []
    for backend in ("cpu", "gpu"):
        monkeypatch.setattr(jax, "default_backend", lambda backend=backend: backend)
        traced = jax.jit(lambda xs: plain_jet(model, xs, ((), (0,)))).trace(XS)
        programs.append(str(traced.jaxpr))
        values.append(traced.lower().compile()(XS))
    assert programs[0].count("gather") > programs[1].count("gather")
    assert_same(*values)


@pytest.mark.parametrize("name", ["FBKAN", "INN"])
def test_equinoxs_own_filters_leave_the_geometry_alone(name):
    grad = eqx.filter_jit(eqx.filter_grad(lambda model: jax.vmap(model)(XS).sum()))(build(name))
    params, geometry = (jax.tree.leaves(part) for part in partition(grad))
    assert any(map(np.any, params)) and geometry and not any(map(np.any, geometry))
