"""The problems and the model shapes of the accuracy benchmark. No problem has weights or counts of points."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..._common.checks import Key
from ...problems import Box, Dirichlet, Point, Problem, Residual, Solution, catalogue
from ...zoo import FBKAN, INN, MLP, BSplines, Full, Patch

T = 60
"""The seconds that jinns gets."""
RESCALINGS = {"as it is": (1, 1), "the equation times 1e6": (1e6, 1), "the domain times 1e3": (1, 1e3)}

helmholtz = partial(catalogue.helmholtz, points=None, boundary_points=None, weight=None)
wave = partial(catalogue.wave, points=None, boundary_points=None, initial_points=None, weight=None)


class Shape(NamedTuple):
    label: str
    build: Callable[..., Any]

    def __call__(self, problem: Problem, key: Key) -> Any:
        return self.build(bounds=problem.bounds, key=key)


def fbkan(subdomains: tuple[int, ...], width: int, grid: tuple[int, int], degree: tuple[int, int]) -> Shape:
    label = f"FBKAN, {'×'.join(map(str, subdomains))}, width {width}, grid {grid}, degree {degree}"
    widths = [len(subdomains), width, 1]
    return Shape(label, partial(FBKAN, widths, subdomains=subdomains, grid=grid, degree=degree))


def splines(segments: tuple[int, int], degree: int) -> Shape:
    label = f"INN, B-splines of degree {degree}, {segments[0]}×{segments[1]}"
    return Shape(label, partial(INN, 2, 1, segments=segments, basis=BSplines(degree), core=Full()))


PATCHES = Shape(
    "INN, Q = 2 with s = P = 4, 32×32", partial(INN, 2, 1, segments=32, basis=Patch(4, 4), core=Full())
)
SINES = Shape("Sine MLP, 2 × 32", partial(MLP, [2, 32, 32, 1], activation=jnp.sin))
SMOOTH = fbkan((2, 2), 4, (12, 1), (13, 5))
WAVE = fbkan((2, 2), 5, (16, 1), (13, 5))
NOISY = fbkan((4,), 5, (5, 5), (3, 3))
LARGE = fbkan((16, 16), 5, (7, 5), (5, 5))


class Entry(NamedTuple):
    shape: Shape
    marks: tuple[tuple[float, float | None], ...]
    """Times in units of T, each with the share of jinns' error to reach by then, if there is one."""


class Contest(NamedTuple):
    problem: Callable[[], Problem]
    set_up: tuple[Any, ...]
    """The fields of jinns' `SetUp`."""
    entries: list[Entry]


def _smooth(shape: Shape) -> list[Entry]:
    grids = [Entry(grid, ((0.25, None),)) for grid in (splines((32, 32), 11), PATCHES)]
    return [*grids, Entry(shape, ((0.5, 1), (2, 0.1))), Entry(SINES, ((0.5, 1),))]


def _sharp(network: Shape, grid: Shape) -> list[Entry]:
    return [Entry(network, ((1, 0.5),)), Entry(grid, ((1, 0.1),))]


CONTESTS = {
    "Helmholtz (4, 4)": Contest(partial(helmholtz, 4, 4), (12, 2048, 128, 1e-4, 1, 1e-10), _smooth(SMOOTH)),
    "Wave, c = 2": Contest(partial(wave, 2), (10, 2048, 128, 1e-4, 1e-2, 1e-11), _smooth(WAVE)),
    "Burgers": Contest(
        catalogue.burgers,
        (4, 4096, 256, 1e-2, 1, 1e-7),
        _sharp(fbkan((12, 3), 4, (4, 1), (7, 5)), splines((384, 32), 7)),
    ),
    "Front": Contest(
        catalogue.front,
        (10, 8192, 128, 1e-7, 1, 1e-8),
        _sharp(fbkan((5, 5), 4, (2, 3), (7, 7)), splines((200, 200), 5)),
    ),
}


class Test(NamedTuple):
    problem: Callable[[], Problem]
    shape: Shape
    target: float
    """A hundredth of the FBKAN paper's best error."""


TESTS = {
    "Test 2": Test(
        lambda: catalogue.ripples(key=jax.random.key(0)), fbkan((2, 2), 4, (30, 1), (7, 5)), 2.3e-4
    ),
    "Test 3": Test(
        partial(catalogue.two_scales, points=None, weight=None), fbkan((16,), 2, (12, 1), (7, 3)), 3.7e-4
    ),
    "Helmholtz (1, 4)": Test(partial(helmholtz, 1, 4), SMOOTH, 3.7e-5),
    "Helmholtz (4, 4)": Test(partial(helmholtz, 4, 4), SMOOTH, 1.3e-4),
    "Helmholtz (6, 6)": Test(partial(helmholtz, 6, 6), fbkan((2, 2), 4, (24, 1), (11, 3)), 3.2e-4),
    "Wave, c = √2": Test(wave, WAVE, 1.5e-4),
    "Wave, c = 2": Test(partial(wave, 2), WAVE, 5.9e-4),
}


def rescaled_helmholtz(factor: float, stretch: float) -> Problem:
    """Helmholtz (4, 4), with its equation multiplied by `factor`, on a square `stretch` times as wide."""
    box, rate = Box(x=(-stretch, stretch), y=(-stretch, stretch)), 4 * jnp.pi / stretch

    def exact(p: Point) -> Any:
        return jnp.sin(rate * p.x) * jnp.sin(rate * p.y)

    def pde(u: Solution, p: Point) -> Any:
        return factor * (
            u.d("x", "x") + u.d("y", "y") + (u.value - exact(p)) / stretch**2 + 2 * rate**2 * exact(p)
        )

    return Problem(box, {"pde": Residual(pde), "walls": Dirichlet(0.0, on=box.boundary)}, reference=exact)
