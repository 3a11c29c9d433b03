"""The INN paper's solver and calibrator: convergence, separated solutions and recovered parameters."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from matplotlib.figure import Figure

from ..._common.numerics import relative_distance, scattered
from ...problems import Box, Dirichlet, Initial, Point, Problem, Residual, Solution, Weak, catalogue
from ...problems.catalogue._heat import DEPTH, SPEED, beam
from ...train import EarlyStopping, calibrate, fit, solve
from ...zoo import CP, INN, MLP, BSplines, Full, Linear, MeshINN, Patch, count_parameters, predict
from .._records import Record, Runs, in_float64, read
from .._style import COLOURS, DASHES, labelled, panels
from .._tables import spread, table
from ._convergence import error_in, gauss_points, h1, holed_square, manufactured, rate, strain_energy
from .inn import BATCH, papers_mlp

NAME = "galerkin"
Rows = list[list[str]]


def inn(problem: Problem, outputs: int = 1, **shape: Any) -> INN:
    return INN(len(problem.bounds), outputs, bounds=problem.bounds, key=jax.random.key(0), **shape)


def bumps_error(basis: Any, segments: int) -> float:
    problem = catalogue.bumps()
    model = solve(inn(problem, segments=segments, basis=basis, core=Full()), problem, quadrature=6).model
    return error_in(h1, model, problem, *gauss_points(model.nodes, 8))


def figure_4b() -> Rows:
    sizes, bases = (32, 64, 128, 256, 512), {"Q = 1": Linear()}
    bases |= {f"s = {s}, P = {p}": Patch(s, p) for s, p in [(1, 1), (2, 1), (2, 2), (3, 3), (4, 4)]}
    bases |= {f"s = {s}, P = {p}, shifted": Patch(s, p, shifted=True) for s, p in [(1, 2), (2, 3), (2, 4)]}
    errors = {name: [bumps_error(basis, n) for n in sizes] for name, basis in bases.items()}
    rows = [[name, *(f"{e:.3e}" for e in row), f"{rate(row):.2f}"] for name, row in errors.items()]
    return [["Relative H¹ error", *(f"{n} segments" for n in sizes), "Rate"], *rows]


def _pinn_rows(title: str, widths: tuple[int, ...], train: Callable[..., Any], **points: Any) -> Rows:
    weak: Any = catalogue.bumps()
    box, rows = weak.domain, []

    def equation(u: Solution, p: Point) -> Any:
        return u.d("x", "x") - jax.grad(jax.grad(lambda x: weak.reference(Point(box.names, (x,), None))))(p.x)

    ends = Dirichlet(0.0, on=box.boundary, points=[0.0, 10.0], weight=5) if points else weak.terms["ends"]
    problem = Problem(box, {"pde": Residual(equation, **points), "ends": ends})
    for width in widths:
        began, gauss = time.perf_counter(), gauss_points([np.linspace(0, 10, 257)], 8)
        errors = [
            error_in(h1, train(width, problem, jax.random.key(seed)), weak, *gauss) for seed in range(3)
        ]
        rows.append(
            [str(width), str(3 * width + 1), spread(errors), f"{(time.perf_counter() - began) / 3:.1f} s"]
        )
    return [[title, "Parameters", "Relative H¹ error", "Time"], *rows]


def pinn() -> Rows:
    def train(width: int, problem: Problem, key: Any) -> Any:
        model = MLP([1, width, 1], bounds=problem.bounds, activation=jax.nn.sigmoid, frequency=3, key=key)
        return fit(model, problem, progress=False, key=key).model

    return _pinn_rows("PINN's width", (10, 21, 42, 85, 170), train)


def papers_pinn() -> Rows:
    epoch, adam = 10_000 // BATCH, optax.adam(0.1)
    options: Any = {"steps": 2000 * epoch, "every": 10 * epoch, "batch_size": BATCH, "progress": False}

    def train(width: int, problem: Problem, key: Any) -> Any:
        model, enough = papers_mlp([1, width, 1], problem.bounds, key, 1), EarlyStopping(target=1e-4)
        return fit(model, problem, adam, early_stopping=enough, key=key, **options).model

    title = "PINN's width, the paper's protocol"
    return _pinn_rows(title, (8, 16, 32, 64, 128), train, points=10 * scattered(10_000, 1), weight=0.5)


def elasticity_error(order: int, core: Any, segments: int) -> float:
    problem = catalogue.elasticity()
    model = inn(problem, 3, segments=segments, basis=Patch(order, order), core=core)
    xs = problem.domain.scatter(32768)
    return error_in(strain_energy, solve(model, problem, tolerance=1e-7).model, problem, xs)


def elasticity() -> Rows:
    sizes, cases = (8, 16, 32), [(order, core) for order in (1, 2, 3, 4) for core in (Full(), CP())]
    errors = [[elasticity_error(*case, n) for n in sizes] for case in cases]
    rows = [
        [f"s = P = {order}, {type(core).__name__}", *(f"{e:.2e}" for e in row), f"{rate(row):.2f}"]
        for (order, core), row in zip(cases, errors, strict=True)
    ]
    return [["Elasticity, relative error in energy", *(f"{n}³ segments" for n in sizes), "Rate"], *rows]


def rod_error(basis: Any, segments: int) -> float:
    problem = catalogue.heated_rod()
    model = solve(inn(problem, segments=segments, basis=basis), problem, tolerance=1e-7).model
    xs = gauss_points(model.nodes, 6)[0][::37]
    return relative_distance(predict(model, xs), problem.exact(xs))


def rod() -> Rows:
    sizes, bases = (8, 16, 32), {"Q = 1": Linear(), "s = P = 2": Patch(2, 2), "s = P = 3": Patch(3, 3)}
    rows = [[name, *(f"{rod_error(basis, n):.1e}" for n in sizes)] for name, basis in bases.items()]
    return [["Heat in (x, t, k), relative L2 error", *(f"{n}³ segments" for n in sizes)], *rows]


def _timed(model: INN, problem: Problem, **options: Any) -> tuple[Any, list[str]]:
    began = time.perf_counter()
    solved = solve(model, Problem(problem.domain, problem.terms), **options)
    return solved.model, [
        str(solved.model.values.modes[0]),
        solved.status,
        f"{time.perf_counter() - began:.1f} s",
    ]


def poisson() -> Rows:
    rows = []
    for problem in map(catalogue.poisson, (2, 5, 10)):
        model, run = _timed(inn(problem, segments=31, basis=Patch(4, 4)), problem, tolerance=1e-8)
        truth = problem.test_data()
        rows.append(
            [str(len(problem.bounds)), f"{truth.error(np.asarray(predict(model, truth.xs))):.1e}", *run]
        )
    return [["Poisson's dimensions", "Relative L2 error", "Modes", "Status", "Time"], *rows]


def _graded(centre: float, finest: float, low: float, high: float, growth: float = 0.25) -> np.ndarray:
    steps = np.arange(-60, 61)
    nodes = centre + finest * np.sinh(growth * steps) / growth
    return nodes[(nodes > low + finest) & (nodes < high - finest)]


def _following(radius: float) -> Problem:
    """The laser's problem in a frame that moves with the spot, on a track without ends."""

    def form(u: Solution, v: Solution, p: Point) -> Any:
        drift = u.d("t") - SPEED * u.d("x") - beam(p, p.x, radius)
        return drift * v.value + p.k * u.gradient(*"xyz") @ v.gradient(*"xyz")

    box = catalogue.laser().domain.box
    intervals: dict[str, Any] = dict(zip(box.names, box.bounds, strict=True)) | {"x": (-12, 1)}
    box = Box(**intervals, time="t", parameters=box.parameters)
    ends = Dirichlet(0.0, on=box.face(x=-12) | box.face(x=1))
    return Problem(box, {"pde": Weak(form), "ends": ends, "start": Initial(0.0, on=box.initial)})


def laser() -> Rows:
    rows = []
    for radius, follows in [(0.5, False), (0.2, False), (0.05, True)]:
        truth = catalogue.laser(radius)
        problem = _following(radius) if follows else truth
        track = np.r_[np.arange(-11.9, -1.05, 0.1), _graded(0, 0.005, -1, 1, 0.15)] if follows else None
        across = _graded(2.5, radius / 5, 0, 5), [*_graded(2.5 - DEPTH, DEPTH / 4, 0, 2.5)]
        along = round(20 / radius) if not follows else 100
        nodes = [track, *across, None, None, None]
        model = inn(problem, nodes=nodes, segments=(along, 1, 1, along, 4, 1), basis=BSplines(2))
        model, run = _timed(model, problem, tolerance=1e-2, max_modes=150)
        low, high = np.array([(1, 9), (2.2, 2.8), (2.2, 2.5), *truth.bounds[3:]]).T
        xs = low + (high - low) * scattered(8192, 6)
        error = relative_distance(
            predict(model, xs - follows * SPEED * np.outer(xs[:, 3], np.eye(6)[0])), truth.exact(xs)
        )
        finest = min(np.diff(nodes).min() for nodes in model.nodes[:3])
        grid = f"{'×'.join(map(str, model.grid))}, down to {1000 * finest:.0f} µm"
        rows.append([f"{1000 * radius:.0f} µm", "moving" if follows else "fixed", grid, f"{error:.1e}", *run])
    return [["Laser's radius", "Frame", "Segments", "Error near the track", "Modes", "Status", "Time"], *rows]


def hole_error(basis: Any, segments: int) -> float:
    mesh = holed_square(segments)
    problem = manufactured(mesh, lambda x: jnp.sin(2 * x[0] + 1) * jnp.exp(x[1]))
    return error_in(h1, solve(MeshINN(mesh, basis=basis), problem).model, problem, mesh.scatter(32768))


def hole() -> Rows:
    sizes, mesh, rows = (16, 32, 64), holed_square(16), []
    for order, basis in [(1, Linear()), *((p, Patch(p, p)) for p in (1, 2, 3, 4))]:
        errors = [hole_error(basis, n) for n in sizes]
        patch = solve(
            MeshINN(mesh, basis=basis), manufactured(mesh, lambda x, p=order: (1 + x[0] - 2 * x[1]) ** p)
        )
        name = f"s = P = {order}" if isinstance(basis, Patch) else "Q = 1"
        rows.append([name, *(f"{e:.2e}" for e in errors), f"{rate(errors):.2f}", f"{patch.error:.0e}"])
    return [
        ["A mesh with a hole, relative H¹ error", *(f"h = 2/{n}" for n in sizes), "Rate", "Patch test"],
        *rows,
    ]


def calibration() -> Rows:
    problem, random, key = catalogue.heated_cube(), np.random.default_rng(0), jax.random.key(0)
    model = inn(problem, segments=(100, 100, 100, 40, 8, 1), basis=BSplines(2))
    model = solve(model, problem, tolerance=1e-3).model
    sensors, truths = problem.domain.scatter(400)[:, :4], random.uniform((1.1, 105), (3.9, 195), (400, 2))
    points = np.concatenate([np.tile(sensors, (len(truths), 1)), truths.repeat(len(sensors), 0)], axis=1)
    clean, noisy = [], []
    for truth, ys in zip(truths, problem.exact(points).reshape(len(truths), -1), strict=True):
        for runs, noise in ((clean, 0), (noisy, 0.05 * ys.std() * random.normal(size=len(ys)))):
            found = calibrate(model, problem.domain, sensors, ys + noise, starts=2, key=key)
            misses = np.abs(list(found.values.values()) - truth)
            runs.append(misses / (list(found.standard_errors.values()) if runs is noisy else truth))
    rows = {
        "Without noise: mean relative error": np.mean(clean, 0),
        "Without noise: greatest relative error": np.max(clean, 0),
        "With 5% noise: within one standard error (68.3%)": np.mean(np.less(noisy, 1), 0),
        "With 5% noise: within two (95.4%)": np.mean(np.less(noisy, 2), 0),
    }
    header = [f"Calibration through {count_parameters(model):,} parameters", "k", "power"]
    return [header, *([name, *(f"{100 * share:.3g}%" for share in shares)] for name, shares in rows.items())]


CASES: list[Callable[[], Rows]] = [
    figure_4b,
    papers_pinn,
    pinn,
    elasticity,
    rod,
    poisson,
    laser,
    hole,
    calibration,
]


def _record(case: Callable[[], Rows]) -> Record:
    return {"table": case(), "seed": 0}


def runs() -> Runs:
    return {case.__name__: partial(in_float64, partial(_record, case), "scikit-fem") for case in CASES}


def quick() -> Runs:
    return {"Q = 1": partial(in_float64, lambda: {"error": bumps_error(Linear(), 32)})}


def report() -> str:
    tables = (read(NAME)[case.__name__]["table"] for case in CASES)
    return "\n\n".join(table(rows[0], rows[1:]) for rows in tables)


def figures() -> dict[str, Figure]:
    (figure, ax), stored = panels(1, 1, 6, 4.2), read(NAME)
    header, *rows = stored["figure_4b"]["table"]
    sizes = [int(cell.split()[0]) + 1 for cell in header[1:-1]]
    for (name, *errors, slope), marker in zip((rows[index] for index in (0, 3, 4, 5)), "os^D", strict=True):
        label = f"INN, {name}: rate {slope}"
        ax.plot(sizes, np.array(errors, float), color=COLOURS["INN"], marker=marker, label=label)
    for (case, label), dash in zip(
        {"papers_pinn": "its protocol", "pinn": "default fit"}.items(), DASHES[1:], strict=False
    ):
        medians = np.array([[row[1], row[2].split()[0]] for row in stored[case]["table"][1:]], float)
        ax.plot(*medians.T, dash, color=COLOURS["MLP"], marker="o", label=f"PINN, {label}")
    labelled(ax, "Parameters", "Relative H¹ error", xscale="log", yscale="log")
    ax.set_xticks(sizes, map(str, sizes))
    ax.set_xticks([], minor=True)
    return {"4b-convergence": figure}
