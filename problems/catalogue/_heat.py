"""The heat equation over space, time and its own parameters, in weak form."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erf
from jaxtyping import Array

from ..._common.checks import Number, Table, as_table, checked
from ..._common.jets import total
from .._equations import Dirichlet, Initial
from .._problem import Problem
from .._regions import AbstractRegion, Box
from .._views import Point, Solution
from .._weak import Weak

_RADIUS = 0.05
SPEED, DEPTH, ABSORBED = 250, 0.0304, 0.102


def heated_rod() -> Problem:
    """u_t = k u_xx + sin πx on [0, 1], for t up to 0.1 and every k from 1 to 4."""

    def exact(p: Point) -> Array:
        return -jnp.sin(jnp.pi * p.x) * jnp.expm1(-p.k * jnp.pi**2 * p.t) / (p.k * jnp.pi**2)

    box = Box(x=(0, 1), t=(0, 0.1), k=(1, 4), time="t", parameters="k")
    return _heat(box, lambda p: jnp.sin(jnp.pi * p.x), box.boundary, exact)


@checked
def heated_cube(centres: Table = None) -> Problem:
    """u_t = kΔu + f in a unit cube with cold walls, for every k from 1 to 4 and power from 100 to 200.

    The upper half holds Gaussian columns of radius 0.05, at the (x, y) of `centres` or else on an even 4 × 4
    grid. The reference integrates Green's function.
    """
    spots = (
        (1 + np.indices((4, 4)).reshape(2, -1).T) / 5
        if centres is None
        else as_table(centres, "`centres`", 2)
    )

    @jax.jit
    def columns(x: Array, y: Array) -> Array:
        return total(jnp.exp(-2 * ((x - a) ** 2 + (y - b) ** 2) / _RADIUS**2) for a, b in spots.tolist())

    def source(p: Point) -> Array:
        return p.power * columns(p.x, p.y) * (p.z >= 0.5)

    def exact(p: Point) -> Array:
        ages, weights = _ages(p.t, 48)
        width = _width(p.k * ages)
        x, y = (
            _mirrored(partial(_spot, width, own[:, None], _RADIUS, 1), at, 1, -1)
            for own, at in zip(spots.T, (p.x, p.y), strict=True)
        )
        z = _mirrored(partial(_layer, width, 0.5, 1), p.z, 1, -1)
        return p.power * jnp.sum(weights * (x * y).sum(0) * z)

    space: dict[str, Any] = dict.fromkeys("xyz", (0, 1))
    box = Box(**space, t=(0, 0.04), k=(1, 4), power=(100, 200), time="t", parameters=("k", "power"))
    return _heat(box, source, box.boundary, exact)


@checked
def laser(radius: Number = 0.05) -> Problem:
    """Powder bed fusion, in mm and s: a Gaussian spot crosses a 10 × 5 × 2.5 block at 250 mm/s.

    The ends are cold and the other faces insulated. The reference integrates Green's function.
    """
    if not 0.01 <= radius <= 5:
        raise ValueError(f"`radius` must be between 0.01 and 5, but is {radius}.")

    def exact(p: Point) -> Array:
        ages, weights = _ages(p.t, 384)
        width = _width(p.k * ages)
        x = _mirrored(partial(_spot, width, SPEED * (p.t - ages)[None], radius, 10), p.x, 10, -1)
        y = _mirrored(partial(_spot, width, np.array([[2.5]]), radius, 5), p.y, 5, 1)
        z = _mirrored(partial(_layer, width, 2.5 - DEPTH, 2.5), p.z, 2.5, 1)
        return _intensity(p, radius) * jnp.sum(weights * x[0] * y[0] * z)

    space: dict[str, Any] = {"x": (0, 10), "y": (0, 5), "z": (0, 2.5)}
    box = Box(**space, t=(0, 0.04), k=(1, 4), power=(100, 200), time="t", parameters=("k", "power"))
    return _heat(box, lambda p: beam(p, p.x - SPEED * p.t, radius), box.face(x=0) | box.face(x=10), exact)


def beam(p: Point, ahead: Array, radius: Number) -> Array:
    """The laser's source, at a distance `ahead` of its centre along the track."""
    spot = jnp.exp(-2 * (ahead**2 + (p.y - 2.5) ** 2) / radius**2)
    return _intensity(p, radius) * spot * (p.z > 2.5 - DEPTH)


def _intensity(p: Point, radius: Number) -> Array:
    return 2 * p.power * ABSORBED / (jnp.pi * radius**2 * DEPTH)


def _heat(
    box: Box, source: Callable[[Point], Any], cold: AbstractRegion, exact: Callable[[Point], Any]
) -> Problem:
    space = [box.names[axis] for axis in box.spatial]

    def form(u: Solution, v: Solution, p: Point) -> Array:
        return (u.d("t") - source(p)) * v.value + p.k * u.gradient(*space) @ v.gradient(*space)

    terms = {"pde": Weak(form), "cold": Dirichlet(0.0, on=cold), "start": Initial(0.0, on=box.initial)}
    return Problem(box, terms, reference=exact)


def _ages(t: Array, count: int) -> tuple[Array, Array]:
    """A quadrature over the time since heat was released, which crowds the recent past."""
    roots, weights = np.polynomial.legendre.leggauss(count)
    return t * ((roots + 1) / 2) ** 2, t * weights * (roots + 1) / 2


def _width(spread: Array) -> Array:
    return jnp.sqrt(4 * spread + 1e-30)


def _mirrored(free: Callable[[Array], Array], x: Array, length: float, sign: int) -> Any:
    """Diffusion between two walls, cold for -1 and insulated for 1, by images of that on the whole line."""
    return sum(free(2 * n * length + x) + sign * free(2 * n * length - x) for n in (-2, -1, 0, 1, 2))


def _layer(width: Array, low: float, high: float, x: Array) -> Array:
    """The indicator of [low, high], convolved with exp(-x²/width²)."""
    return (erf((high - x) / width) - erf((low - x) / width)) / 2


def _spot(width: Array, centres: Any, radius: Number, length: float, x: Array) -> Array:
    """The same of each Gaussian spot, cut to [0, length]."""
    share = radius**2 / (radius**2 + 2 * width[None] ** 2)
    peak = jnp.sqrt(share) * jnp.exp(-2 * share * (x - centres) ** 2 / radius**2)
    return peak * _layer(width[None] * jnp.sqrt(share), 0, length, centres + share * (x - centres))
