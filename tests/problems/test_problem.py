import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from kanzoo.problems import (
    Box,
    Data,
    Dirichlet,
    Fixed,
    Initial,
    InitialRate,
    Problem,
    Residual,
    Sobol,
    Uniform,
    catalogue,
    regression,
)
from kanzoo.zoo import FBKAN, KAN, MLP

BOX = Box(x=(-1, 2), t=(0, 1), time="t")
XS, YS = np.arange(12.0).reshape(6, 2), np.arange(6.0) ** 2


@eqx.filter_jit
def losses(problem, model):
    return problem.losses(model, problem.sample(jax.random.key(0)))


def loss(term, model=lambda x: x[0] ** 2 * x[1] ** 3):
    return losses(Problem(BOX, {"term": term}), model)["term"]


def points(term, seed=0):
    return np.asarray(Problem(BOX, {"term": term}).sample(jax.random.key(seed))["term"].points)


def test_a_loss_is_the_weighted_mean_square():
    term = Residual(lambda u, p: u.d("t", "x") - p.x, points=[[1, 1], [2, 0.5]], weight=3)
    assert loss(term) == pytest.approx(3 * ((6 - 1) ** 2 + (3 - 2) ** 2) / 2)


def test_conditions_read_the_value_and_the_rate():
    def model(x):
        return jnp.stack([x[0] + 3 * x[1], 2 - x[1]])

    assert loss(Initial(lambda p: [p.x, 2], on=BOX.initial), model) == 0
    assert loss(InitialRate([3, -1], on=BOX.initial), model) == 0
    assert loss(InitialRate(0, on=BOX.initial), model) == 5
    assert loss(Dirichlet(lambda p: jnp.stack([2 + 3 * p.t, 2 - p.t]), on=BOX.face(x=2)), model) == 0
    assert loss(Residual(lambda u, p: (u[0].d("x") - 1, u[1].d("t") + 3)), model) == 2
    assert loss(Residual(lambda u, p: u[0].d("x") * p.normal[0] - jnp.sign(p.x), on=BOX.boundary), model) == 0


def test_stray_axes_change_nothing():
    clean = loss(Residual(lambda u, p: u.value - p.x))
    assert loss(Residual(lambda u, p: (u.value - p.x)[None, None])) == clean
    assert loss(Dirichlet(lambda p: p.t[None], on=BOX.boundary)) == loss(
        Dirichlet(lambda p: p.t, on=BOX.boundary)
    )


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (Residual(lambda u, p: u.value * jnp.ones((2, 3))), r"shape \(2, 3\).*\(\)"),
        (Dirichlet(lambda p: p.coordinates, on=BOX.boundary), r"shape \(2,\).*\(1,\)"),
        (Residual(lambda u, p: u.d("y")), "no coordinate 'y'.*x, t"),
        (Residual(lambda u, p: u.value - p.z), "no coordinate 'z'"),
        (Residual(lambda u, p: u[1].value), r"u\[1\].*1 outputs"),
        (Residual(lambda u, p: u.value * p.normal), "on a boundary"),
        (Residual(lambda u, p: p.x), "never reads `u`"),
        (Residual(lambda u, p: None), "must be a number"),
        (Residual(lambda u, p: 1j * u.value), "complex"),
        (Data(XS, XS), r"\(6, 2\).*\(6, 1\)"),
    ],
)
def test_a_faulty_term_is_named(term, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=f"In the term 'term'.*{message}"):
        loss(term)


def test_the_fast_path_gives_the_losses_of_plain_autodiff(key):
    problem = catalogue.wave(points=50)
    model = FBKAN([2, 3, 1], bounds=problem.bounds, subdomains=3, key=key)
    fast, plain = losses(problem, model), losses(problem, lambda x: model(x))
    np.testing.assert_allclose(jax.tree.leaves(fast), jax.tree.leaves(plain), rtol=1e-4)


@pytest.mark.parametrize(
    ("build", "order"),
    [
        (lambda key: KAN([2, 2, 1], bounds=BOX.bounds, degree=(3, 1), key=key), 2),
        (lambda key: KAN([2, 2, 1], bounds=BOX.bounds, degree=3, key=key), 4),
        (lambda key: FBKAN([2, 1], bounds=BOX.bounds, degree=7, key=key), 5),
        (lambda key: MLP([2, 2, 1], bounds=BOX.bounds, activation=jax.nn.relu, key=key), 2),
        (lambda key: eqx.nn.MLP(2, 1, 2, 1, key=key), 2),
        (lambda key: eqx.nn.MLP(2, 1, 2, 1, jax.nn.hard_tanh, key=key), 2),
    ],
)
def test_an_order_beyond_the_models_smoothness_is_refused(build, order, key):
    def trace(order):
        problem = Problem(BOX, {"pde": Residual(lambda u, p: u.d(*"x" * order), points=2)})
        return eqx.filter_eval_shape(losses, problem, build(key))

    assert trace(order - 1)["pde"].shape == ()
    with pytest.raises(ValueError, match=f"'pde' has order {order} and needs a C{order - 1} model"):
        trace(order)


@pytest.mark.parametrize("sampler", [Uniform(), Sobol()])
def test_points_lie_exactly_on_their_faces(sampler):
    x, t = points(Dirichlet(0, on=BOX.boundary | BOX.initial, points=96, sampler=sampler)).T
    assert np.sum(x == -1) == np.sum(x == 2) == np.sum(t == 0) == 32
    assert np.ptp(t[x == 2]) > 0.7 and np.ptp(x[t == 0]) > 2.1


def test_points_are_redrawn_unless_fixed(key):
    for sampler, same in [(Uniform(), False), (Sobol(), False), (Fixed(Sobol(), key=key), True)]:
        term = Residual(lambda u, p: u.value, sampler=sampler)
        assert np.array_equal(points(term, 1), points(term, 2)) == same
    assert len(points(Data(XS, YS, points=4))) == 4


def test_sobol_points_fill_every_cell_evenly():
    xs = points(Residual(lambda u, p: u.value, points=256, sampler=Sobol()))
    assert np.all(np.histogram2d(*xs.T, bins=8, range=BOX.bounds)[0] == 4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Box(x=(1, 1)), "bounds of x.*low < high"),
        (lambda: Box(x=(0, 1), time="t"), "no coordinate 't'"),
        (lambda: Box(x=(0, 1)).initial, "no time"),
        (lambda: BOX.face(x=0.5), "x=0.5 selects no points"),
        (lambda: InitialRate(0, on=Box(x=(0, 1)).boundary), "box with time"),
        (lambda: Problem(BOX, {"ends": Dirichlet(0, on=Box(y=(0, 1)).boundary)}), "'ends' is on coordinates"),
        (
            lambda: Problem(b := Box(t=(0, 1), time="t"), {"ends": Dirichlet(0, on=b.boundary)}),
            "'ends' selects no",
        ),
        (lambda: Problem(BOX, {"ends": Dirichlet(0, on=BOX.boundary, points=1)}), "1 points for 2 faces"),
        (lambda: Problem(BOX, {"seen": Data(YS, YS)}), r"'seen' has points of shape \(6, 1\)"),
        (
            lambda: Problem(BOX, {"ends": Dirichlet(0, on=BOX.boundary, points=[[2, 1], [1, 1]])}),
            "Row 1.*'ends'",
        ),
        (
            lambda: regression(pd.DataFrame({"a": [0.5, 2], "b": pd.array([1, None])}), [1, 2]),
            "row 1, column 'b'",
        ),
        (lambda: Dirichlet(np.nan, on=BOX.boundary), "NaN"),
        (lambda: Dirichlet(0, on=BOX.boundary, weight=-1), "not negative"),
        (lambda: Dirichlet(0, on=BOX.boundary, points=0), "at least 1"),
        (lambda: regression(XS, np.where(YS == 9, np.inf, YS)), "ys holds inf in row 3, column 0"),
        (lambda: regression(pd.DataFrame({"a": [1, 2], "b": [1, None]}), [1, 2]), "row 1, column 'b'"),
        (lambda: regression(np.ma.masked_equal(XS, 5), YS), "row 2, column 1"),
        (lambda: regression(pd.DataFrame({"a": ["u", "v"]}), [1, 2]), "real numbers"),
        (lambda: regression(XS[:0], YS[:0]), "no rows"),
        (lambda: regression(XS, YS[:5]), r"\(6, 2\).*\(5,\)"),
        (lambda: regression(pd.DataFrame(XS), pd.Series(YS)[::-1]), "different orders"),
    ],
)
def test_bad_definitions_are_refused_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_data_may_come_in_any_container():
    clean = regression(XS, YS[:, None])
    for xs, ys in [
        (XS.tolist(), YS.tolist()),
        (XS.astype(int), jnp.asarray(YS)),
        (pd.DataFrame(XS), pd.Series(YS)),
    ]:
        assert eqx.tree_equal(regression(xs, ys), clean)
