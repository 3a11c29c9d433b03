"""Equations whose solutions have sharp features."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ..._common.checks import Number, checked
from .._equations import Dirichlet, Initial, Residual
from .._problem import Problem
from .._regions import Box
from .._views import Point, Solution


@checked
def burgers(viscosity: Number = 0.01) -> Problem:
    """u_t + u u_x = ν u_xx on [-1, 1] × [0, 1], from -sin πx with zero ends. A shock forms at x = 0.

    The reference is Cole and Hopf's integral, by the trapezoidal rule. It is exact to round-off.
    """
    if not 1e-4 <= viscosity <= 1e3:
        raise ValueError(f"`viscosity` must be between 1e-4 and 1e3, but is {viscosity}.")
    # The integrand's peaks are at least √½ wide and as far out as 1 / (2√ν), and it has a period of 1 / √ν.
    reach = 6 + min(0.5 / viscosity**0.5, (np.pi * viscosity) ** -0.5)
    spots = np.linspace(-reach, reach, round(24 * reach * max(1, viscosity**0.5)))

    def exact(p: Point) -> Array:
        angles = jnp.pi * (p.x - jnp.sqrt(4 * viscosity * p.t) * spots)
        return -jnp.sum(
            jnp.sin(angles) * jax.nn.softmax(-(spots**2) - jnp.cos(angles) / (2 * jnp.pi * viscosity))
        )

    def pde(u: Solution, p: Point) -> Array:
        return u.d("t") + u.value * u.d("x") - viscosity * u.d("x", "x")

    box = Box(x=(-1, 1), t=(0, 1), time="t")
    terms = {
        "pde": Residual(pde),
        "ends": Dirichlet(0.0, on=box.boundary),
        "shape": Initial(lambda p: -jnp.sin(jnp.pi * p.x), on=box.initial),
    }
    return Problem(box, terms, reference=exact)


@checked
def front(width: Number = 0.02) -> Problem:
    """Poisson's equation on [-1, 1]², with the solution tanh((¼ - r²) / width): a circular front at r = ½.

    Across the front that is tanh((½ - r) / width), and it has no kink at the centre.
    """
    if not 0 < width < np.inf:
        raise ValueError(f"`width` must be positive and finite, but is {width}.")

    def exact(p: Point) -> Array:
        return jnp.tanh((0.25 - p.x**2 - p.y**2) / width)

    def pde(u: Solution, p: Point) -> Array:
        source = -4 / width * (1 - exact(p) ** 2) * (1 + 2 * (p.x**2 + p.y**2) * exact(p) / width)
        return u.d("x", "x") + u.d("y", "y") - source

    box = Box(x=(-1, 1), y=(-1, 1))
    return Problem(box, {"pde": Residual(pde), "walls": Dirichlet(exact, on=box.boundary)}, reference=exact)
