import equinox as eqx
import jax
import numpy as np
import pytest

from kanzoo.problems import Point, catalogue
from kanzoo.problems.catalogue._engineering import engineering_functions
from kanzoo.problems.catalogue._inn import spiral_arm


@pytest.mark.parametrize(
    "make",
    [
        lambda key: catalogue.chirp(key=key),
        lambda key: catalogue.ripples(key=key),
        lambda key: catalogue.two_scales(),
        lambda key: catalogue.helmholtz(4, 4),
        lambda key: catalogue.helmholtz(1.5, 0.7, k=3),
        lambda key: catalogue.wave(),
        lambda key: catalogue.wave(2),
        lambda key: catalogue.burgers(),
        lambda key: catalogue.burgers(0.002),
        lambda key: catalogue.burgers(3),
        lambda key: catalogue.front(),
    ],
)
def test_the_exact_solution_has_no_loss(make, key, x64):
    problem = make(key)

    @eqx.filter_jit
    def total(factor):
        def model(x):
            return factor * problem.reference(Point(problem.domain.names, x, None))

        return sum(problem.losses(model, problem.sample(key)).values())

    assert total(np.array(1.0)) < 1e-20 and total(np.array(1.01)) > 1e-6


def test_the_solutions_are_the_papers(key):
    assert catalogue.chirp(key=key).exact([2.0]) == pytest.approx(0.5555562, abs=1e-5)
    assert catalogue.ripples(key=key).exact([[0.5, 0.25]]) == pytest.approx(-1)
    assert catalogue.helmholtz(1, 4).exact([[0.5, 0.125]]) == pytest.approx(1)
    assert catalogue.wave(2).exact([[0.125, 0.25]]) == pytest.approx(0.5)


def test_burgers_starts_from_its_sine_and_the_front_has_its_width():
    assert catalogue.burgers().exact([[0.25, 0]]) == pytest.approx(-(0.5**0.5), abs=1e-14)
    assert catalogue.front().exact([[0, 0.48], [0.3, 0.4]])[:, 0] == pytest.approx([np.tanh(1), 0], abs=0.01)


def test_noise_has_the_stated_relative_size(key):
    problem = catalogue.chirp(points=20_000, noise=0.181, key=key)
    data = problem.terms["data"]
    exact = problem.exact(data.xs)
    assert np.abs(data.ys / exact - 1).mean() == pytest.approx(0.181, rel=0.02)
    assert not np.isin(problem.test_data().xs, data.xs).any()
    assert not np.array_equal(catalogue.chirp(points=20_000, key=jax.random.key(1)).terms["data"].xs, data.xs)


def test_the_engineering_functions_match_independent_values(key):
    expected = [
        [70.87291264, 0.46439702, 5.31061694, 0, 267.62469257],
        [22.76878934, 0.50182473, 5.58187507, 0.37292805, 256.24645178],
    ]
    points = np.stack([np.full(10, 0.5), np.arange(1, 11) / 11])
    np.testing.assert_allclose(engineering_functions(points), expected, atol=1e-8)
    problem = catalogue.engineering(points=100, key=key)
    train, test = problem.terms["data"], problem.reference
    assert (len(train.xs), len(test.xs)) == (80, 20)
    assert np.all(np.arange(100) == np.sort(np.floor(100 * np.r_[train.xs, test.xs]), axis=0).T)
    assert np.all(np.ptp(np.r_[train.ys, test.ys], axis=0) == 1)


def test_the_inn_papers_small_problems(key):
    np.testing.assert_allclose(catalogue.two_curves(key=key).exact([0.25]), [[1, np.exp(-1.25)]])
    assert catalogue.two_peaks(key=key).exact([[3, 3]]) == pytest.approx(2 * 21**2 / 625)
    train = catalogue.spiral(key=key).terms["labels"]
    arm = spiral_arm(np.linspace(0, 1, 5001), 1)
    near = np.array([np.abs(arm - x).max(1).min() <= 0.3 for x in train.xs[:300]])
    assert len(train.xs) == 7000 and near[train.rows.extras[:300] == 1].all() and near.mean() < 0.7
