import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from kanzoo.problems import Box, Data, Dirichlet, Initial, Problem, Residual, Weak, catalogue, regression
from kanzoo.reports.studies._convergence import manufactured, rate
from kanzoo.reports.studies.galerkin import bumps_error, elasticity_error, inn, rod_error
from kanzoo.train import Status, fit, solve
from kanzoo.train._galerkin._compress import compress
from kanzoo.zoo import CP, INN, BSplines, Full, Linear, Patch, Tucker, load, predict, save

SQUARE = Box(x=(0, 1), y=(-1, 2))
WALLS = Dirichlet(0.0, on=SQUARE.boundary)
cores = pytest.mark.parametrize("core", [Full(), CP()], ids=["Full", "CP"])


def laplace(u, v, p):
    return u.d("x") * v.d("x") + u.d("y") * v.d("y") - v.value


def solved(terms, core=None, outputs=1, box=SQUARE, reference=None, **options):
    problem = Problem(box, terms, reference=reference)
    return solve(
        inn(problem, outputs, segments=8, basis=BSplines(5), core=core or Full()), problem, **options
    )


@pytest.mark.parametrize(
    ("basis", "errors"),
    [
        (Linear(), (3.014e-2, 1.507e-2)),
        (Patch(2, 2), (5.886e-4, 1.498e-4)),
        (Patch(4, 4), (6.154e-6, 3.923e-7)),
    ],
)
@pytest.mark.thorough(always=[1])
def test_figure_4b_has_the_published_errors(basis, errors, x64):
    assert [bumps_error(basis, n) for n in (256, 512)] == pytest.approx(errors, rel=5e-3)


@pytest.mark.thorough
@cores
def test_elasticity_converges_in_energy(core, x64):
    assert rate([elasticity_error(1, core, n) for n in (8, 16)]) > 0.9


def test_the_parametric_rod_meets_its_table(x64):
    assert rod_error(Linear(), 8) == pytest.approx(1.0e-2, rel=0.05)
    assert rod_error(Patch(3, 3), 32) == pytest.approx(2.2e-6, rel=0.05)


@cores
def test_variable_coefficients_advection_reaction_and_all_three_conditions(core, x64):
    def exact(x):
        return jnp.sin(2 * x[0] + x[1]) + 3

    def flux(x):
        return (2 + jnp.sin(x[0] * x[1])) * jax.grad(exact)(x)

    def form(u, v, p):
        x, drift = p.coordinates, jnp.array([1 + p.y, -2.0])
        source = drift @ jax.grad(exact)(x) + p.x * exact(x) - jnp.trace(jax.jacfwd(flux)(x))
        diffusion = (2 + jnp.sin(p.x * p.y)) * u.gradient("x", "y") @ v.gradient("x", "y")
        return diffusion + (drift @ u.gradient("x", "y") + p.x * u.value - source) * v.value

    def robin(u, v, p):
        return (3 * (u.value - exact(p.coordinates)) - flux(p.coordinates) @ p.normal) * v.value

    terms = {
        "pde": Weak(form),
        "given": Dirichlet(lambda p: exact(p.coordinates), on=SQUARE.face(x=0) | SQUARE.face(y=2)),
        "flux": Weak(lambda u, v, p: -flux(p.coordinates) @ p.normal * v.value, on=SQUARE.face(y=-1)),
        "robin": Weak(robin, on=SQUARE.face(x=1)),
    }
    result = solved(terms, core, reference=lambda p: exact(p.coordinates), tolerance=1e-8)
    assert result.status == Status.CONVERGED and result.error < 1e-7 and result.residual < 1e-6


@cores
def test_time_with_data_that_differ_by_output(core, x64):
    box = Box(x=(0, 1), t=(0, 0.5), time="t")

    def exact(p):
        return jnp.exp(-p.t) * jnp.cos(p.x), 1e3 * jnp.exp(-p.t) * jnp.sin(p.x)

    def form(u, v, p):
        return u.d("t") @ v.value + u.d("x") @ v.d("x") + (u[1].d("x") / 1e3 - u[0].value) * v[0].value

    terms = {
        "pde": Weak(form),
        "start": Initial(exact, on=box.initial),
        "right": Dirichlet(exact, on=box.face(x=1)),
        "left": Dirichlet(0.0, on=box.face(x=0), outputs=1),
    }
    model, xs = solved(terms, core, 2, box, tolerance=1e-8).model, box.scatter(50)
    assert np.allclose(predict(model, xs), Problem(box, terms, reference=exact).exact(xs), 1e-6, 1e-7)


def test_boundary_data_in_many_dimensions_are_read_only_on_the_boundary(x64):
    whole = catalogue.poisson(6)

    def data(p):
        return jnp.where(jnp.any(p.coordinates * (1 - p.coordinates) == 0), whole.reference(p), jnp.nan)

    terms = whole.terms | {"walls": Dirichlet(data, on=whole.domain.boundary)}
    result = solved(terms, CP(), box=whole.domain, reference=whole.reference, tolerance=1e-8)
    assert result.error < 1e-7 and result.model.values.modes[0] < 20


def test_a_float32_solution_is_an_ordinary_inn(key, tmp_path):
    problem = catalogue.helmholtz(1, 2)
    result = solve(inn(problem, segments=16, basis=BSplines(5)), problem)
    assert result.model.dtype == np.float32 and result.error < 3e-5 and not result.model.is_untrained
    save(tmp_path / "solved.npz", result.model)
    model, xs = load(tmp_path / "solved.npz"), problem.domain.scatter(200)
    assert jax.jacfwd(model)(jnp.array([0.0, 0.25]))[0, 0] == pytest.approx(np.pi, rel=1e-3)
    history = fit(model, regression(xs, 1.1 * problem.exact(xs)), optax.adam(1e-3), steps=60, key=key).history
    assert history.total[-1] < history.total[0] / 10 < 3e-4


def test_a_global_that_changed_is_seen_and_nothing_else_compiles_again(compilations):
    loads = np.ones(2)

    def peak():
        terms = {"pde": Weak(lambda u, v, p: laplace(u, v, p) - jnp.sum(loads) * v.value), "walls": WALLS}
        return predict(solved(terms).model, [[0.5, 0.5]])

    first, count = peak(), len(compilations)
    assert peak() == first and len(compilations) == count
    loads = np.array([2.0, 3.0])
    assert peak() == pytest.approx(2 * first, rel=1e-5)


def test_high_contrast_goes_to_a_factorisation(x64):
    def form(u, v, p):
        k = jnp.where(jnp.sin(9 * p.x + 7 * p.y) > 0, 1e6, 1) * jnp.exp(8 * jnp.sin(20 * p.x * p.y))
        return k * u.gradient("x", "y") @ v.gradient("x", "y") - v.value

    result = solved({"pde": Weak(form), "walls": WALLS})
    assert result.status == Status.CONVERGED and "factorisation" in result.message and result.residual < 1e-8


def test_a_solve_that_is_cut_short_says_so(caplog, x64):
    problem = manufactured(SQUARE, lambda x: jnp.sin(5 * x[0] * x[1]) * x[0] * (1 - x[0]))
    result = solved(problem.terms, CP(), max_modes=2)
    assert result.status == Status.STALLED and "max_modes" in caplog.text and result.residual > 1e-3
    assert solved(problem.terms, CP(), time_limit=1e-6).status == Status.OUT_OF_TIME


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.exp(-((x[0] - 0.8 * x[3]) ** 2 + (x[1] - 0.3) ** 2) / 1e-3) * (x[2] > 0.98),
        lambda x: 1 + 5 * (abs(x[0] - 0.3) < 0.05) * (abs(x[1] - 0.6) < 0.05) * (x[2] < 0.1) + 0 * x[3],
        lambda x: 1 / (2 + sum(x)),
    ],
    ids=["moving spot", "inclusion", "dense"],
)
def test_functions_are_separated_to_the_tolerance(function):
    line, random = np.linspace(0, 1, 150), np.random.default_rng(1)
    factors = compress(lambda index: function([line[i] for i in index]), [np.ones(150)] * 4, 1e-6, "f")
    index = random.integers(150, size=(4, 100_000))
    truth = function(line[index])
    values = np.prod([factor[i] for factor, i in zip(factors, index, strict=True)], axis=0).sum(1)
    assert np.linalg.norm(values - truth) < 3e-6 * np.linalg.norm(truth)


TIMED = Box(x=(0, 1), y=(0, 1), time="y")


@cores
@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"pde": Weak(laplace)}, "singular: any constant"),
        ({"pde": Weak(lambda u, v, p: laplace(u, v, p) + 1e-30 * u.value * v.value)}, "singular"),
        (
            {"pde": Weak(lambda u, v, p: laplace(u, v, p) + u.value**2 * v.value), "w": WALLS},
            "'pde' is not linear",
        ),
        ({"pde": Weak(lambda u, v, p: laplace(u, v, p) - 1), "w": WALLS}, "not linear"),
        ({"pde": Weak(lambda u, v, p: u.value), "w": WALLS}, "never reads the test function"),
        ({"pde": Weak(lambda u, v, p: laplace(u, v, p) * jnp.log(p.y)), "w": WALLS}, "'pde' is not finite"),
        ({"pde": Weak(lambda u, v, p: u.d("z") * v.value), "w": WALLS}, "no coordinate 'z'"),
        ({"pde": Weak(laplace), "data": Data([[0, 0]], [0])}, "data to `fit`"),
        ({"pde": Weak(laplace, on=Box(x=(0, 1), y=(0, 1))), "w": WALLS}, "whole domain"),
    ],
)
def test_bad_problems_are_refused(terms, words, core):
    with pytest.raises(ValueError, match=words):
        solved(terms, core)


def test_bad_models_are_refused(key):
    problem = Problem(SQUARE, {"pde": Weak(laplace), "walls": WALLS})
    with pytest.raises(TypeError, match="`Full` or `CP`"):
        solve(inn(problem, core=Tucker()), problem)
    with pytest.raises(ValueError, match="bounds are not the domain's"):
        solve(INN(2, 1, bounds=[(0, 1), (0, 1)], key=key), problem)
    with pytest.raises(ValueError, match="Use `solve"):
        fit(inn(problem), problem, key=key)
    with pytest.raises(ValueError, match="not smooth enough"):
        solve(
            inn(problem, basis=Linear()),
            Problem(SQUARE, {"pde": Residual(lambda u, p: u.d("x", "x")), "w": WALLS}),
        )
    with pytest.raises(ValueError, match="Integrate it by parts"):
        solved({"pde": Residual(lambda u, p: u.d("x", "x")), "w": Dirichlet(0.0, on=SQUARE.face(x=0))})
    with pytest.raises(ValueError, match="no `Initial` condition"):
        solved({"pde": Weak(laplace), "walls": Dirichlet(0.0, on=TIMED.boundary)}, box=TIMED)
    with pytest.raises(ValueError, match=r"GiB.*CP"):
        solve(inn(catalogue.poisson(3), segments=250, core=Full()), catalogue.poisson(3))


@pytest.mark.parametrize("source", [0, 1])
def test_a_large_level_hides_nothing(source, x64):
    form = Weak(lambda u, v, p: laplace(u, v, p) + (1 - source) * v.value)
    terms = {"pde": form, "walls": Dirichlet(101325.0, on=SQUARE.boundary)}
    separated, full = (predict(solved(terms, core).model, [[0.5, 0.5]]) - 101325 for core in (CP(), Full()))
    assert separated == pytest.approx(full, abs=1e-5) and (full > 0.1) == source


@cores
def test_a_wave_in_si_units(core, x64):
    length, speed = 1e-3, 5e3
    box = Box(x=(0, length), t=(0, length / speed), time="t")

    def form(u, v, p):
        return u.d("t") @ v.value - u[1].value * v[0].value + speed**2 * u[0].d("x") * v[1].d("x")

    start = Initial(lambda p: (jnp.sin(jnp.pi * p.x / length), 0), on=box.initial)
    result = solved(
        {"pde": Weak(form), "ends": Dirichlet(0.0, on=box.boundary), "start": start}, core, 2, box
    )
    assert result.status == Status.CONVERGED
    assert predict(result.model, [[length / 2, length / speed]])[0, 0] == pytest.approx(-1, abs=1e-4)


def test_ctrl_c_returns_the_modes_so_far(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("kanzoo.train._galerkin._growth._ending", interrupt)
    result = solved({"pde": Weak(laplace), "walls": WALLS}, CP())
    assert result.status == Status.INTERRUPTED and predict(result.model, [[0.5, 0.5]]) > 0.1
