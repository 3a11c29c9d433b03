"""Steady problems in weak form, for `solve`."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ..._common.checks import Integer, at_least, checked
from ..._common.jets import derivatives, product, total
from .._equations import Dirichlet
from .._problem import Problem
from .._regions import Box, box_named
from .._views import Point, Solution
from .._weak import Weak


def bumps() -> Problem:
    """The INN paper's figure 4b: -u″ = b on [0, 10], with two Gaussian bumps as the solution."""

    def shape(x: Array) -> Array:
        return jnp.exp(-jnp.pi * (x - 2.5) ** 2) + 2 * jnp.exp(-jnp.pi * (x - 7.5) ** 2)

    def form(u: Solution, v: Solution, p: Point) -> Array:
        return u.d("x") * v.d("x") + jax.grad(jax.grad(shape))(p.x) * v.value

    def exact(p: Point) -> Array:
        return shape(p.x) - np.exp(-6.25 * np.pi) * (1 + p.x / 10)

    box = Box(x=(0, 10))
    return Problem(box, {"pde": Weak(form), "ends": Dirichlet(0.0, on=box.boundary)}, reference=exact)


@checked
def poisson(dimensions: Integer = 10) -> Problem:
    """-Δu = f on the unit cube, with the solution Σ sin(πxᵢ/2) given on the boundary."""
    names = [f"x{axis}" for axis in range(at_least(1, dimensions, "`dimensions`"))]
    box = box_named(names, np.tile([0.0, 1.0], (len(names), 1)))

    def exact(p: Point) -> Array:
        return jnp.sin(jnp.pi / 2 * p.coordinates).sum()

    def form(u: Solution, v: Solution, p: Point) -> Array:
        return u.gradient(*names) @ v.gradient(*names) - jnp.pi**2 / 4 * exact(p) * v.value

    return Problem(box, {"pde": Weak(form), "walls": Dirichlet(exact, on=box.boundary)}, reference=exact)


@checked
def elasticity(waves: Sequence[Integer] = (1, 1, 1)) -> Problem:
    """Linear elasticity in a clamped steel block of 1 × 1 × 2, with E = 200 GPa and ν = 0.3.

    Each displacement is a parabola along its own axis, times `waves` half-waves across the other two.
    """
    lame, shear = 200e9 * 0.3 / (1.3 * 0.4), 200e9 / 2.6
    if len(waves) != 3:
        raise ValueError(f"`waves` has a number for each of three displacements, but is {waves}.")

    def displacement(p: Point, output: int, *axes: int) -> Array:
        """One component, differentiated along some axes."""

        def factor(axis: int, x: Array) -> Array:
            unit = x / (1, 1, 2)[axis]
            return x * (unit - 1) if axis == output else jnp.sin(waves[output] * jnp.pi * unit)

        return 1e-3 * product(
            derivatives(partial(factor, a), x, axes.count(a))[-1] for a, x in enumerate((p.x, p.y, p.z))
        )

    def force(p: Point, i: int) -> Array:
        return -total(
            shear * displacement(p, i, j, j) + (lame + shear) * displacement(p, j, i, j) for j in range(3)
        )

    def form(u: Solution, v: Solution, p: Point) -> Array:
        gradient = u.gradient(*"xyz")
        stress = lame * jnp.trace(gradient) * jnp.eye(3) + shear * (gradient + gradient.T)
        return jnp.sum(stress * v.gradient(*"xyz")) - total(force(p, i) * v[i].value for i in range(3))

    box = Box(x=(0, 1), y=(0, 1), z=(0, 2))
    terms = {"pde": Weak(form), "clamp": Dirichlet(0.0, on=box.boundary)}
    return Problem(box, terms, reference=lambda p: jnp.stack([displacement(p, i) for i in range(3)]))
