"""An INN's bases against the mathematics that defines them."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.interpolate import BSpline, CubicSpline

from kanzoo.zoo import INN, BSplines, Full, Harmonics, Learned, Linear, Patch, kernels, predict

UNEVEN = np.cumsum(np.r_[0, np.random.default_rng(0).uniform(0.3, 1, 12)])
INTERPOLATING = [
    (Linear(), 1),
    (Patch(1, 0), 0),
    (Patch(1, 1), 1),
    (Patch(2, 2), 2),
    (Patch(4, 4), 4),
    (Patch(1, 2, shifted=True), 2),
    (Patch(2, 4, shifted=True), 4),
    (Patch(None, 3), 3),
    (Patch(2, 2, dilation=3), 2),
    (Patch(2, 1, kernel=kernels.gaussian, dilation=2), 1),
    (Patch(2, 2, kernel=kernels.exponential), 2),
    (Patch(2, 1, kernel=kernels.cosine, dilation=1), 1),
]


def holding(values, basis, nodes, key):
    """A 1-D INN with the given coefficients, an output for each row."""
    model = INN(1, len(values), bounds=(nodes[0], nodes[-1]), nodes=nodes, basis=basis, core=Full(), key=key)
    return eqx.tree_at(lambda m: m.values.tensor, model, jnp.asarray(values, model.dtype))


@pytest.mark.parametrize(
    ("size", "x", "first", "expected"),
    [
        (1, 4.5, 3, np.array([-3, 35, 35, -3]) / 64),
        (1, 0.5, 0, np.array([29, 38, -3]) / 64),
        (2, 4.5, 2, np.array([3, -25, 150, 150, -25, 3]) / 256),
        (2, 4.25, 2, [0.01538086, -0.10473633, 0.87451172, 0.25732422, -0.04614258, 0.00366211]),
        (2, 0.5, 0, np.array([3, 6, -1]) / 8),
        (
            3,
            4.5,
            1,
            [
                -0.00155834,
                0.02208693,
                -0.11941074,
                0.59888215,
                0.59888215,
                -0.11941074,
                0.02208693,
                -0.00155834,
            ],
        ),
        (3, 0.5, 0, [0.32421875, 0.890625, -0.2421875, 0.015625, 0.01171875]),
    ],
)
def test_the_reference_values(size, x, first, expected, key, x64):
    values = predict(holding(np.eye(11), Patch(size, size, dilation=20), np.arange(11), key), [x])[0]
    np.testing.assert_allclose(values, np.pad(expected, (first, 11 - first - len(expected))), atol=6e-9)


@pytest.mark.parametrize(("basis", "order"), INTERPOLATING)
def test_delta_unity_and_reproduction_on_uneven_nodes(basis, order, key, x64):
    model, xs = holding(np.eye(13), basis, UNEVEN, key), np.linspace(0, UNEVEN[-1], 60)
    np.testing.assert_allclose(predict(model, UNEVEN), np.eye(13), atol=1e-9)
    shapes = predict(model, xs)
    errors = [np.abs(shapes @ (UNEVEN / 8) ** p - (xs / 8) ** p).max() for p in range(order + 2)]
    assert max(errors[:-1]) < 1e-11 and errors[-1] > 1e-7


@pytest.mark.parametrize("basis", [Linear(), Patch(2, 2), Patch(3, 3), Patch(2, 4, shifted=True)])
@pytest.mark.parametrize("even", [True, False])
def test_a_thousand_segments_in_float32(basis, even, key):
    random = np.random.default_rng(0)
    nodes = np.cumsum(np.r_[0, np.ones(1000) if even else random.uniform(0.5, 1, 1000)])
    nodes, order = nodes / nodes[-1], getattr(basis, "order", 1)
    values = np.stack([random.uniform(size=1001), np.ones(1001), nodes**order])
    model, xs = holding(values, basis, nodes, key), random.uniform(size=1001)
    # Rounding x to float32 moves it by up to 1e-4 of a segment, across which the first output changes by 1.
    np.testing.assert_allclose(predict(model, nodes)[:, 0], values[0], atol=3e-4)
    np.testing.assert_allclose(predict(model, xs)[:, 1:], np.stack([xs**0, xs**order], 1), atol=2e-6)


@pytest.mark.parametrize(
    ("kernel", "dilation", "tolerance"), [(kernels.gaussian, 2, 1e-9), (kernels.cubic, 3, 1e-3)]
)
def test_other_kernels_match_a_direct_solve(kernel, dilation, tolerance, key, x64):
    def interpolant(node, x):
        patch = UNEVEN[max(node - 2, 0) : node + 3]
        points = np.r_[patch, x]
        radial = np.asarray(kernel(jnp.abs(patch[:, None] - points) / (dilation * np.diff(patch).mean())))
        rows = np.vstack([radial, points**0, points])
        moments = np.hstack([rows[:, :-1], np.vstack([rows[-2:, :-1].T, np.zeros((2, 2))])])
        return np.linalg.solve(moments, rows[:, -1])[:-2] @ np.sin(patch)

    model = holding([np.sin(UNEVEN)], Patch(2, 1, kernel=kernel, dilation=dilation), UNEVEN, key)
    for segment in (0, 5, 11):
        x = 0.7 * UNEVEN[segment] + 0.3 * UNEVEN[segment + 1]
        expected = 0.7 * interpolant(segment, x) + 0.3 * interpolant(segment + 1, x)
        assert predict(model, [x]) == pytest.approx(expected, abs=tolerance)


def test_a_whole_axis_patch_of_order_one_is_the_natural_cubic_spline(key, x64):
    xs, values = np.linspace(0, UNEVEN[-1], 60), np.cos(UNEVEN)
    expected = CubicSpline(UNEVEN, values, bc_type="natural")(xs)
    np.testing.assert_allclose(
        predict(holding([values], Patch(None, 1), UNEVEN, key), xs)[:, 0], expected, atol=1e-11
    )


def test_patches_are_c1_and_no_more(key, x64):
    model = holding([np.cos(3 * UNEVEN)], Patch(), UNEVEN, key)
    below, above = (np.array(model.jet(UNEVEN[1:-1] + step, [(0,), (0, 0)])) for step in (-1e-11, 1e-11))
    jumps = np.abs(above - below).max((1, 2))
    assert jumps[0] < 1e-9 and jumps[1] > 0.1 and model.continuity == 1
    assert Patch(kernel=kernels.exponential).continuity == 0


@pytest.mark.parametrize("degree", [1, 2, 5, 11])
def test_b_splines_are_scipys(degree, key, x64):
    coefficients, xs = np.random.default_rng(0).normal(size=12 + degree), np.linspace(0, UNEVEN[-1], 77)
    spline = BSpline(np.pad(UNEVEN, degree, mode="edge"), coefficients, degree)
    jet = holding([coefficients], BSplines(degree), UNEVEN, key).jet(
        xs, [(0,) * r for r in range(min(degree, 4) + 1)]
    )
    for order, values in enumerate(jet):
        expected = spline(xs, order)
        np.testing.assert_allclose(values[:, 0], expected, atol=1e-10 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("basis", "function"),
    [
        (
            Patch(activation=Harmonics(jnp.sin, np.pi)),
            lambda x: 1 + np.sin(np.pi * x) - 3 * np.sin(2 * np.pi * x),
        ),
        (Patch(activation=Harmonics(jnp.exp)), lambda x: np.exp(2 * x) - np.exp(x)),
        (Patch(2, 1, activation=Learned()), lambda x: x + np.sin(2 * np.pi * x) + np.tanh(np.pi * x)),
    ],
)
def test_an_activation_is_reproduced(basis, function, key, x64):
    nodes, xs = UNEVEN / UNEVEN[-1], np.linspace(0, 1, 60)
    np.testing.assert_allclose(
        predict(holding([function(nodes)], basis, nodes, key), xs)[:, 0], function(xs), atol=1e-9
    )


def test_what_a_patch_cannot_do_is_refused_with_the_remedy(key):
    with pytest.raises(ValueError, match=r"allows order 2 at most.*shifted=True"):
        Patch(2, 3)
    with pytest.raises(ValueError, match="allows order 4 at most"):
        Patch(2, 5, shifted=True)
    with pytest.raises(ValueError, match="Order 3 needs that many segments"):
        INN(1, 1, bounds=(0, 1), segments=2, basis=Patch(3, 3), key=key)
    for basis in (
        Patch(5, 1, kernel=kernels.gaussian, dilation=20),
        Patch(activation=Harmonics(jnp.sign, 0)),
    ):
        with pytest.raises(ValueError, match="ill-conditioned"):
            INN(1, 1, bounds=(0, 1), basis=basis, key=key)
