"""The FBKAN paper's five tests. Their defaults are its point counts and weights."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ..._common.checks import Integer, Key, Number, checked
from .._data import Data
from .._equations import Dirichlet, Initial, InitialRate, Residual
from .._problem import Problem
from .._regions import Box
from .._samplers import AbstractSampler
from .._views import Point, Solution, evaluate
from ._sampled import sampled


@checked
def chirp(*, points: Integer = 1200, noise: Number = 0.0, key: Key) -> Problem:
    """Test 1: data from f = exp(sin(0.3πx²)) on [0, 8]. The paper's noisy case has 600 points.

    `noise` is the mean relative noise: the expected mean of |ε| / f, for Gaussian ε of one deviation.
    """

    def exact(p: Point) -> Array:
        return jnp.exp(jnp.sin(0.3 * jnp.pi * p.x**2))

    box = Box(x=(0, 8))
    mean_inverse = np.mean(1 / evaluate(exact, box.names, np.linspace(*box.bounds[0], 4096)[:, None]))
    return sampled(exact, box, points, deviation=noise * np.sqrt(np.pi / 2) / mean_inverse, key=key)


@checked
def ripples(*, points: Integer = 10_000, deviation: Number = 0.0, key: Key) -> Problem:
    """Test 2: data from sin(6πx²) sin(8πy²) on the unit square, with Gaussian noise of that `deviation`."""

    def exact(p: Point) -> Array:
        return jnp.sin(6 * jnp.pi * p.x**2) * jnp.sin(8 * jnp.pi * p.y**2)

    return sampled(exact, Box(x=(0, 1), y=(0, 1)), points, deviation=deviation, key=key)


@checked
def two_scales(
    *, points: Integer | None = 400, weight: Number | None = 1 / 40, sampler: AbstractSampler | None = None
) -> Problem:
    """Test 3: u′ = 4 cos 4x + 40 cos 40x on [-4, 4], with u(0) = 0."""

    def ode(u: Solution, p: Point) -> Array:
        return u.d("x") - 4 * jnp.cos(4 * p.x) - 40 * jnp.cos(40 * p.x)

    terms = {"ode": Residual(ode, points=points, weight=weight, sampler=sampler), "start": Data([0.0], [0.0])}
    return Problem(Box(x=(-4, 4)), terms, reference=lambda p: jnp.sin(4 * p.x) + jnp.sin(40 * p.x))


@checked
def helmholtz(
    a1: Number = 1,
    a2: Number = 4,
    *,
    k: Number = 1,
    points: Integer | None = 800,
    boundary_points: Integer | None = 400,
    weight: Number | None = 0.01,
    sampler: AbstractSampler | None = None,
) -> Problem:
    """Test 4: Δu + k²u = q on [-1, 1]², with the solution sin(a₁πx) sin(a₂πy) given on the boundary."""

    def exact(p: Point) -> Array:
        return jnp.sin(a1 * jnp.pi * p.x) * jnp.sin(a2 * jnp.pi * p.y)

    def pde(u: Solution, p: Point) -> Array:
        source = (k**2 - (a1 * jnp.pi) ** 2 - (a2 * jnp.pi) ** 2) * exact(p)
        return u.d("x", "x") + u.d("y", "y") + k**2 * u.value - source

    box = Box(x=(-1, 1), y=(-1, 1))
    walls = 0.0 if a1 % 1 == a2 % 1 == 0 else exact
    terms = {
        "pde": Residual(pde, points=points, weight=weight, sampler=sampler),
        "walls": Dirichlet(walls, on=box.boundary, points=boundary_points, sampler=sampler),
    }
    return Problem(box, terms, reference=exact)


@checked
def wave(
    c: Number = 2**0.5,
    *,
    points: Integer | None = 1000,
    boundary_points: Integer | None = 200,
    initial_points: Integer | None = 100,
    weight: Number | None = 0.01,
    sampler: AbstractSampler | None = None,
) -> Problem:
    """Test 5: u_tt = c²u_xx on the unit square, a string let go from sin πx + ½ sin 4πx.

    For c = 2 the paper has 1,200 points.
    """

    def exact(p: Point) -> Array:
        x, t = jnp.pi * p.x, c * jnp.pi * p.t
        return jnp.sin(x) * jnp.cos(t) + jnp.sin(4 * x) * jnp.cos(4 * t) / 2

    def pde(u: Solution, p: Point) -> Array:
        return u.d("t", "t") - c**2 * u.d("x", "x")

    box = Box(x=(0, 1), t=(0, 1), time="t")
    terms = {
        "pde": Residual(pde, points=points, weight=weight, sampler=sampler),
        "ends": Dirichlet(0.0, on=box.boundary, points=boundary_points, sampler=sampler),
        "shape": Initial(exact, on=box.initial, points=initial_points, sampler=sampler),
        "rest": InitialRate(0.0, on=box.initial, points=initial_points, sampler=sampler),
    }
    return Problem(box, terms, reference=exact)
