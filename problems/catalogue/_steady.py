"""A flow, an irregular domain, several scales and an unknown coefficient, with closed-form solutions."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ..._common.checks import Integer, Key, Number, at_least, checked
from ..._common.numerics import generator
from .._data import Data
from .._equations import Dirichlet, Initial, Neumann, Residual
from .._problem import Problem
from .._regions import Box
from .._shapes import Ball
from .._views import Point, Solution, evaluate


@checked
def kovasznay(reynolds: Number = 40) -> Problem:
    """Steady Navier-Stokes flow behind a grid, on [-0.5, 1] × [-0.5, 1.5]. The outputs are u, v and p.

    The velocity is given on the boundary, and the pressure at one point.
    """
    if not 0 < reynolds < np.inf:
        raise ValueError(f"`reynolds` must be positive and finite, but is {reynolds}.")
    decay = reynolds / 2 - np.hypot(reynolds / 2, 2 * np.pi)

    def exact(p: Point) -> tuple[Array, ...]:
        wake, angle = jnp.exp(decay * p.x), 2 * jnp.pi * p.y
        return 1 - wake * jnp.cos(angle), decay / (2 * jnp.pi) * wake * jnp.sin(angle), (1 - wake**2) / 2

    def flow(u: Solution, p: Point) -> tuple[Array, Array]:
        gradient, viscous = u.gradient("x", "y"), (u.d("x", "x") + u.d("y", "y"))[:2] / reynolds
        return gradient[:2] @ u.value[:2] + gradient[2] - viscous, gradient[0, 0] + gradient[1, 1]

    box = Box(x=(-0.5, 1), y=(-0.5, 1.5))
    terms = {
        "flow": Residual(flow),
        "walls": Dirichlet(lambda p: exact(p)[:2], on=box.boundary, outputs=(0, 1)),
        "pressure": Dirichlet(0.0, on=box.point(x=0, y=0), outputs=2),
    }
    return Problem(box, terms, reference=exact)


def holed_plate() -> Problem:
    """Poisson's equation on [-1, 1]² less a disc, with values on the square and the flux on the circle.

    The solution is sin 2πx cos πy + log r, where r is the distance from the disc's centre.
    """
    square, hole = Box(x=(-1, 1), y=(-1, 1)), Ball(0.35, x=0.2, y=-0.1)

    def shape(x: Array) -> Array:
        return jnp.sin(2 * jnp.pi * x[0]) * jnp.cos(jnp.pi * x[1]) + jnp.log(
            jnp.hypot(x[0] - 0.2, x[1] + 0.1)
        )

    terms = {
        "pde": _poisson(shape),
        "square": Dirichlet(lambda p: shape(p.coordinates), on=square.boundary),
        "circle": Neumann(lambda p: jax.grad(shape)(p.coordinates) @ p.normal, on=hole.boundary),
    }
    return Problem(square - hole, terms, reference=lambda p: shape(p.coordinates))


@checked
def multiscale(scales: Integer = 4) -> Problem:
    """Poisson's equation on the unit square, solved by the mean of sin 2ⁱπx sin 2ⁱπy for i up to `scales`."""
    rates = np.pi * 2.0 ** np.arange(1, at_least(1, scales, "`scales`") + 1)

    def shape(x: Array) -> Array:
        return jnp.mean(jnp.sin(rates * x[0]) * jnp.sin(rates * x[1]))

    box = Box(x=(0, 1), y=(0, 1))
    terms = {"pde": _poisson(shape), "walls": Dirichlet(0.0, on=box.boundary)}
    return Problem(box, terms, reference=lambda p: shape(p.coordinates))


@checked
def inverse_diffusion(*, points: Integer = 400, noise: Number = 0.01, key: Key) -> Problem:
    """u_t = k u_xx on the unit square, with the unknown "k", which is 0.1 and starts at 1.

    `points` values are observed, with Gaussian noise of `noise` times their root mean square.
    """

    def exact(p: Point) -> Array:
        waves = np.pi * np.array([1, 3])
        return jnp.sum(np.array([1, 0.5]) * jnp.sin(waves * p.x) * jnp.exp(-0.1 * waves**2 * p.t))

    box, random = Box(x=(0, 1), t=(0, 1), time="t"), generator(key)
    xs = random.random((at_least(1, points, "`points`"), 2))
    ys = evaluate(exact, box.names, xs)
    terms = {
        "pde": Residual(lambda u, p: u.d("t") - p.unknowns["k"] * u.d("x", "x")),
        "ends": Dirichlet(0.0, on=box.boundary),
        "start": Initial(exact, on=box.initial),
        "data": Data(xs, ys + noise * np.sqrt(np.mean(ys**2)) * random.normal(size=ys.shape)),
    }
    return Problem(box, terms, unknowns={"k": 1.0}, reference=exact)


def _poisson(shape: Callable[[Array], Any]) -> Residual:
    return Residual(lambda u, p: u.d("x", "x") + u.d("y", "y") - jnp.trace(jax.hessian(shape)(p.coordinates)))
