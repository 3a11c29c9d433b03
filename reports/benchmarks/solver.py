"""`solve` beside scikit-fem on Helmholtz, and a parametric heat solve beside single runs of diffrax."""

import timeit
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._common.meshes import scikit_fem
from ..._common.numerics import relative_distance, scattered
from ...problems import Box, Dirichlet, Point, Problem, Solution, Weak, catalogue
from ...train import relative_error, solve
from ...zoo import BSplines, Full, Linear, predict
from .._records import Record, Runs, in_float64, read
from .._tables import table
from ..studies.galerkin import inn
from ._processes import apart, peak_gigabytes

NAME = "solve-speed"
_PARAMETERS = [(1.2, 180.0), (2.5, 150.0), (3.8, 110.0)]


def _separable(xp: Any, x: Any, y: Any) -> tuple[Any, Any]:
    """A solution, and its Laplacian."""
    u = xp.sin(4 * np.pi * x) * xp.sin(4 * np.pi * y)
    return u, -32 * np.pi**2 * u


def _rings(xp: Any, x: Any, y: Any) -> tuple[Any, Any]:
    """Waves on hyperbolas, which are of rank 12 to within 1e-6, in a window that is zero on the boundary."""
    s, c, wx, wy = xp.sin(8 * np.pi * x * y + 1), xp.cos(8 * np.pi * x * y + 1), 1 - x**2, 1 - y**2
    curvature = -((8 * np.pi) ** 2) * (x**2 + y**2) * wx * wy - 2 * (wx + wy)
    return s * wx * wy, curvature * s - 32 * np.pi * x * y * (wx + wy) * c


SOLUTIONS = {"sin 4πx sin 4πy": _separable, "sin(8πxy + 1) (1 - x²)(1 - y²)": _rings}
_TEST = 2 * scattered(2048, 2) - 1


def _ours(solution: Callable[..., Any], degree: int, segments: int) -> Callable[[], float]:
    """Solve, and return what measures the error."""

    def form(u: Solution, v: Solution, p: Point) -> Any:
        source = sum(solution(jnp, p.x, p.y))
        return u.d("x") * v.d("x") + u.d("y") * v.d("y") + (source - u.value) * v.value

    box = Box(x=(-1, 1), y=(-1, 1))
    problem = Problem(box, {"pde": Weak(form), "walls": Dirichlet(0.0, on=box.boundary)})
    model = solve(inn(problem, segments=segments, basis=BSplines(degree), core=Full()), problem).model
    return lambda: relative_distance(predict(model, _TEST)[:, 0], solution(np, *_TEST.T)[0])


def _theirs(solution: Callable[..., Any], degree: int, segments: int) -> Callable[[], float]:
    skfem, line = scikit_fem(), np.linspace(-1, 1, segments + 1)
    mesh = skfem.MeshQuad.init_tensor(line, line)
    basis = skfem.Basis(mesh, skfem.ElementQuadP(degree), intorder=2 * degree)
    operator = skfem.BilinearForm(lambda u, v, _: u.grad[0] * v.grad[0] + u.grad[1] * v.grad[1] - u * v)
    source = sum(solution(np, *basis.global_coordinates()))
    load = skfem.LinearForm(lambda v, _: -source * v).assemble(basis)
    values = skfem.solve(*skfem.condense(operator.assemble(basis), load, D=basis.get_dofs()))

    def error() -> float:
        finer = skfem.Basis(mesh, skfem.ElementQuadP(degree), intorder=2 * degree + 4)
        truth, roots = solution(np, *finer.global_coordinates())[0], np.sqrt(finer.dx)
        return relative_distance(roots * finer.interpolate(values), roots * truth)

    return error


def _seconds(run: Callable[[], Any], repeats: int = 9) -> float:
    """The fastest of some runs, or of two if they are long."""
    first = timeit.timeit(run, number=1)
    return min([first, *timeit.repeat(run, number=1, repeat=min(repeats - 1, 1 + int(1 / first)))])


def _fastest(
    library: Callable[..., Any], solution: Callable[..., Any], degrees: Iterable[int], goal: float
) -> Record:
    """The quickest of each degree's coarsest grid that reaches the goal."""
    found = []
    for degree in degrees:
        segments = 4
        while (error := library(solution, degree, segments)()) > goal:
            # Near the goal the error falls as a power of the segments, so most of the way is one jump.
            segments = max(segments + 1, int(segments * min(0.9 * (error / goal) ** (1 / (degree + 3)), 1.5)))
        seconds = _seconds(partial(library, solution, degree, segments))
        found.append({"degree": degree, "segments": segments, "error": error, "seconds": seconds})
    return min(found, key=lambda record: record["seconds"])


def _helmholtz(solution: Callable[..., Any], goal: float) -> Record:
    ours = _fastest(_ours, solution, (9, 11), goal)
    jax.clear_caches()
    ours["first"] = _seconds(partial(_ours, solution, ours["degree"], ours["segments"]), 1)
    return {
        "kanzoo": ours,
        "scikit-fem": _fastest(_theirs, solution, (4, 6, 8) if goal > 1e-8 else (8, 10), goal),
    }


def _solved(problem: Problem, tolerance: float) -> Any:
    model = inn(problem, segments=100, basis=Linear())
    return solve(model, Problem(problem.domain, problem.terms), tolerance=tolerance).model


def _parametric(rows: np.ndarray, truths: np.ndarray) -> Record:
    jax.config.update("jax_enable_x64", True)
    problem, uneven = catalogue.heated_cube(), catalogue.heated_cube(0.1 + 0.8 * scattered(16, 2))
    record: Record = {"first": _seconds(partial(_solved, problem, 1e-2), 1)}
    for tolerance in (5e-2, 3e-2, 2e-2, 1e-2, 5e-3):
        model = _solved(problem, tolerance)
        errors = [relative_distance(predict(model, x)[:, 0], u) for x, u in zip(rows, truths, strict=True)]
        record |= {"tolerance": tolerance, "errors": errors, "modes": model.values.modes[0]}
        if max(errors) <= 1e-2:
            break
    record["seconds"] = _seconds(partial(_solved, problem, record["tolerance"]))
    record["peak GB"] = peak_gigabytes()
    model, seconds = _solved(uneven, 1e-2), _seconds(partial(_solved, uneven, 1e-2))
    return record | {"uneven": [seconds, model.values.modes[0], relative_error(model, uneven)]}


def _heat() -> Record:
    from ._heat_reference import TIMES, at, temperatures

    xs = scattered(8192, 3)
    fine, coarse = ([at(temperatures(n, n // 2, False, *p), xs) for p in _PARAMETERS] for n in (96, 64))
    rows = np.array([[np.c_[xs, np.tile([t, *p], (len(xs), 1))] for t in TIMES] for p in _PARAMETERS])
    ours = apart(_parametric, rows.reshape(3, -1, 6), np.reshape(fine, (3, -1)))
    record = {"kanzoo": ours, "reference's change": max(map(relative_distance, coarse, fine))}
    for name, implicit in (("implicit SDIRK", True), ("stabilised RKC", False)):
        for segments, steps in product(range(20, 64, 4), (4, 8, 12, 16)):
            runs = [partial(temperatures, segments, steps, implicit, *values) for values in _PARAMETERS]
            if all(
                relative_distance(at(run(), xs), truth) <= 1e-2 for run, truth in zip(runs, fine, strict=True)
            ):
                record[name] = {
                    "segments": segments,
                    "steps": steps,
                    "seconds": np.mean([*map(_seconds, runs)]),
                }
                break
    return record


def runs() -> Runs:
    first, second = SOLUTIONS.items()
    cases = {
        f"{name} to {goal:.0e}": partial(_helmholtz, solution, goal)
        for (name, solution), goal in [(first, 1e-6), (first, 1e-10), (second, 1e-6)]
    }
    return {
        name: partial(in_float64, run, "scikit-fem", "diffrax")
        for name, run in ({"heat": _heat} | cases).items()
    }


def report() -> str:
    stored, rows = read(NAME), []
    heat = stored.pop("heat")
    for name, record in stored.items():
        pair = record["kanzoo"], record["scikit-fem"]
        runs = [f"{1e3 * r['seconds']:,.0f} ms (degree {r['degree']}, {r['segments']}²)" for r in pair]
        rows.append(
            [name, *runs, f"**{pair[1]['seconds'] / pair[0]['seconds']:.1f}×**", f"{pair[0]['first']:.1f} s"]
        )
    ours = heat["kanzoo"]
    lines = [
        [
            f"`solve`, with a tolerance of {ours['tolerance']:g}",
            f"{1e3 * ours['seconds']:.0f} ms with {ours['modes']} modes; {ours['first']:.1f} s at first",
            "",
        ],
        ["Peak memory", f"{ours['peak GB']:.2f} GB", "2 GB"],
        ["Error at three values of (k, power)", ", ".join(f"{e:.1e}" for e in ours["errors"]), "1e-2"],
        ["The reference's own change, from 64³ to 96³", format(heat["reference's change"], ".1e"), ""],
    ]
    for name in ("implicit SDIRK", "stabilised RKC"):
        run = heat[name]
        size = f"{run['segments']}³, {run['steps']} steps, {1e3 * run['seconds']:.3g} ms"
        lines.append(
            [f"The cost in runs of {name} ({size})", f"**{ours['seconds'] / run['seconds']:.2g}**", "10"]
        )
    seconds, modes, error = ours["uneven"]
    lines.append(
        [
            "With 16 scattered sources instead",
            f"{1e3 * seconds:.0f} ms with {modes} modes; error {error:.1e}",
            "",
        ]
    )
    header = ["Helmholtz", "kanzoo", "scikit-fem", "Ratio", "Our first call"]
    return f"{table(header, rows)}\n\n{table(['Heat in six coordinates', 'Result', 'Target'], lines)}"
