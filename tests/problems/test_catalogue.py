import equinox as eqx
import jax
import numpy as np
import pytest

from kanzoo.problems import Point, catalogue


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


def test_noise_has_the_stated_relative_size(key):
    problem = catalogue.chirp(points=20_000, noise=0.181, key=key)
    data = problem.terms["data"]
    exact = problem.exact(data.xs)
    assert np.abs(data.ys / exact - 1).mean() == pytest.approx(0.181, rel=0.02)
    assert not np.isin(problem.test_data().xs, data.xs).any()
    assert not np.array_equal(catalogue.chirp(points=20_000, key=jax.random.key(1)).terms["data"].xs, data.xs)
