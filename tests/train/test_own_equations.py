import jax.numpy as jnp
import numpy as np
import optax
import pytest

from kanzoo.problems import Ball, Box, Data, Dirichlet, Initial, Periodic, Problem, Residual, catalogue
from kanzoo.reports.studies.galerkin import inn
from kanzoo.train import Attention, Balancing, GaussNewton, GridSchedule, Marching, Resampling, Status, fit
from kanzoo.zoo import FBKAN, MLP, BSplines, Constrained, Full, predict

LINE = Box(x=(0, 1))


def splines(problem, segments, outputs=1, degree=7):
    return inn(problem, outputs, segments=segments, basis=BSplines(degree), core=Full())


@pytest.mark.thorough
def test_an_fbkan_copes_with_subdomains_outside_the_domain(key):
    quarter = Ball(1, x=0, y=0) & Box(x=(0, 1), y=(0, 1))
    terms = {
        "pde": Residual(lambda u, p: u.d("x") + u.d("y") - 2 * p.x - 1),
        "rim": Dirichlet(lambda p: p.x**2 + p.y, on=quarter.boundary),
    }
    problem = Problem(quarter, terms, reference=lambda p: p.x**2 + p.y)
    model = FBKAN([2, 1], bounds=[(0, 2), (0, 2)], subdomains=4, grid=1, key=key)
    result = fit(model, problem, steps=20, key=key)
    assert result.error < 1e-4 and np.array_equal(predict(result.model, [[2, 2]]), predict(model, [[2, 2]]))


def test_a_periodic_equation_with_an_unknown_in_small_units(key, x64):
    def exact(p):
        return jnp.sin(2 * jnp.pi * p.x + 1)

    terms = {
        "ode": Residual(
            lambda u, p: 1e6 * p.unknowns["k"] * u.value - u.d("x", "x") - (30 + 4 * jnp.pi**2) * exact(p)
        ),
        "ends": Periodic("x"),
        "seen": Data([0.1, 0.7], np.sin(2 * np.pi * np.array([0.1, 0.7]) + 1)),
    }
    problem = Problem(LINE, terms, unknowns={"k": 1e-5}, reference=exact)
    result = fit(splines(problem, 8), problem, schedule=GridSchedule({8: 24}), key=key)
    assert result.status == Status.CONVERGED and result.error < 1e-7
    assert result.unknowns == {"k": pytest.approx(3e-5, rel=1e-6)}


def test_noise_does_not_bend_the_equation(key):
    problem = catalogue.inverse_diffusion(key=key)
    result = fit(splines(problem, 8), problem, key=key)
    assert result.status == Status.CONVERGED and result.unknowns["k"] == pytest.approx(0.1, rel=5e-3)
    assert result.error < 1e-3 and result.recipe.weights["data"][0] < 1e-3


@pytest.mark.parametrize("optimiser", [None, optax.lbfgs()], ids=["default", "L-BFGS"])
@pytest.mark.thorough(always=[0])
def test_an_unknown_field_under_a_hard_constraint(optimiser, key):
    xs, rate = np.linspace(0, 1, 50), MLP([1, 1], bounds=LINE.bounds, key=key)
    terms = {
        "ode": Residual(lambda u, p: u.d("x") - p.unknowns["rate"](p.x) * u.value),
        "data": Data(xs, np.exp(-(xs**2))),
    }
    problem = Problem(LINE, terms, unknowns={"rate": rate})
    model = Constrained(splines(problem, 2, degree=4), lambda x, u: 1 + x * u)
    result = fit(model, problem, optimiser, steps=200 if optimiser else 20, key=key)
    assert predict(result.model, [0]) == 1 and np.allclose(
        predict(result.unknowns["rate"], xs)[:, 0], -2 * xs, atol=0.02
    )


@pytest.mark.thorough
def test_the_default_marches_when_an_oscillator_stalls(key):
    problem = catalogue.predators(3)
    result = fit(splines(problem, 100, 2), problem, key=key)
    assert result.error < 1e-4 and "marching through 100%" in result.recipe.method


@pytest.mark.thorough
def test_the_adaptive_methods_compose_with_each_other_and_with_extension(key):
    box = Box(t=(0, 1), time="t")
    terms = {
        "ode": Residual(lambda u, p: u.d("t") - 20 / jnp.cosh(40 * (p.t - 0.7)) ** 2, points=128),
        "start": Initial(-0.5, on=box.initial, weight=3),
        "late": Data([0.95], [0.5]),
    }
    problem = Problem(box, terms, reference=lambda p: jnp.tanh(40 * (p.t - 0.7)) / 2)
    model, early = splines(problem, 20, degree=3), []
    result = fit(
        model,
        problem,
        adapt=[Attention(), Resampling(), Balancing(), Marching(4)],
        schedule=GridSchedule({700: 60}),
        steps=3000,
        callbacks=[lambda result: early.append(predict(result.model, [0.95]))],
        key=key,
    )
    assert result.error < 0.02 and early[0] == 0 and "`Attention` is for optax" in result.recipe.reason
    assert result.recipe.weights["start"] == (3,) and result.recipe.weights["late"] != (1,)
    with pytest.raises(ValueError, match="`Balancing` is for optax"):
        fit(model, problem, GaussNewton(), adapt=Balancing(), key=key)
    with pytest.raises(ValueError, match="needs a domain with time"):
        fit(model, Problem(LINE, {"data": terms["late"]}), adapt=Marching(), key=key)


def test_a_numpy_constant_serves_in_both_precisions(key):
    rates = np.array([0.1, 0.7])

    def exact(p):
        return jnp.sin(rates * p.x).sum()

    problem = Problem(LINE, {"fit": Residual(lambda u, p: u.value - exact(p))}, reference=exact)
    model = fit(splines(problem, 1), problem, optax.sgd(0.1), steps=1, key=key).model
    assert fit(model, problem, key=key).error < 1e-6


def test_data_that_contradict_the_equation_are_no_convergence(key):
    xs = np.linspace(0, 1, 60)
    problem = Problem(LINE, {"flat": Residual(lambda u, p: u.d("x")), "data": Data(xs, np.cos(20 * xs))})
    result = fit(splines(problem, 1, degree=2), problem, key=key)
    assert result.status == Status.STALLED and "unexplained" in result.message


def test_a_forgotten_initial_rate_is_refused(key):
    box = Box(t=(0, 1), time="t")
    problem = Problem(
        box, {"ode": Residual(lambda u, p: u.d("t", "t") + u.value), "u": Initial(1.0, on=box.initial)}
    )
    with pytest.raises(ValueError, match="needs an `InitialRate`"):
        fit(splines(problem, 1), problem, key=key)
