"""Nonlinear initial value problems, whose references diffrax integrates when they are first needed."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ..._common.checks import Integer, at_least, checked
from .._equations import Initial, Residual
from .._periodic import Periodic
from .._problem import Problem
from .._regions import Box
from .._views import Point, Solution

_DIFFUSION = 1e-4
_PERIOD = 6.61
"""That of the orbit of `predators` from (2, 1), rounded up."""


def allen_cahn() -> Problem:
    """u_t = 1e-4 u_xx + 5u - 5u³ on [-1, 1] × [0, 1], periodic, from x² cos πx.

    The reference is spectral in space. Halving its modes changes it by 4e-7 in relative L2.
    """

    def pde(u: Solution, p: Point) -> Array:
        return u.d("t") - _DIFFUSION * u.d("x", "x") + 5 * u.value**3 - 5 * u.value

    def exact(p: Point) -> Array:
        return interpolated(allen_cahn_table(), p.t, jnp.abs(p.x))

    box = Box(x=(-1, 1), t=(0, 1), time="t")
    start = Initial(lambda p: p.x**2 * jnp.cos(jnp.pi * p.x), on=box.initial)
    return Problem(box, {"pde": Residual(pde), "ends": Periodic("x"), "start": start}, reference=exact)


@cache
def allen_cahn_table(modes: int = 4096, times: int = 257) -> np.ndarray:
    """The solution at even √t, and at even x from 0 to 1. It starts from the exact Fourier series."""
    waves = np.arange(modes + 1)
    squares = np.where(waves == 1, 2, waves**2)
    series = np.where(
        waves == 1,
        1 / 3 + 1 / (2 * np.pi**2),
        -4 * (-1.0) ** waves * (squares + 1) / (np.pi * (squares - 1)) ** 2,
    )

    def field(series: Any) -> Array:
        return jnp.fft.irfft(series, 2 * modes) * modes

    def change(series: Array) -> Any:
        return (5 - _DIFFUSION * (np.pi * waves) ** 2) * series - 5 * jnp.fft.rfft(
            field(series) ** 3
        ).real / modes

    return _integrate(
        change, series, np.linspace(0, 1, times) ** 2, lambda series: field(series)[: modes + 1]
    )


def interpolated(table: np.ndarray, t: Array, x: Array) -> Array:
    (rows, in_time), (columns, in_space) = _stencil(jnp.sqrt(t), len(table)), _stencil(x, table.shape[1])
    return in_time @ jnp.asarray(table)[rows[:, None], columns[None]] @ in_space


@checked
def predators(periods: Integer = 10) -> Problem:
    """Lotka and Volterra's u′ = u(1 - v), v′ = v(u - 1) from (2, 1), for some periods of 6.61.

    An INN trained on the equations alone agrees with the reference to 1e-10.
    """
    end = at_least(1, periods, "`periods`") * _PERIOD

    def ode(u: Solution, p: Point) -> Array:
        return u.d("t") - _growth(u.value)

    def exact(p: Point) -> Array:
        table = predators_table(end)
        rows, weights = _stencil(p.t / end, len(table))
        return weights @ jnp.asarray(table)[rows]

    box = Box(t=(0, end), time="t")
    return Problem(box, {"ode": Residual(ode), "start": Initial([2.0, 1.0], on=box.initial)}, reference=exact)


@cache
def predators_table(end: float) -> np.ndarray:
    return _integrate(_growth, np.array([2.0, 1.0]), np.linspace(0, end, round(50 * end)), lambda y: y)


def _growth(y: Array) -> Array:
    return jnp.stack([y[0] * (1 - y[1]), y[1] * (y[0] - 1)])


def _integrate(
    change: Callable[[Array], Array], start: np.ndarray, times: np.ndarray, read: Any
) -> np.ndarray:
    import diffrax  # It takes a second to import.

    with jax.core.eval_context(), jax.enable_x64():
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(lambda t, y, args: change(y)),
            diffrax.Tsit5(),
            0.0,
            times[-1],
            None,
            jnp.asarray(start),
            saveat=diffrax.SaveAt(ts=jnp.asarray(times), fn=lambda t, y, args: read(y)),
            stepsize_controller=diffrax.PIDController(rtol=1e-12, atol=1e-13),
            adjoint=diffrax.ForwardMode(),
            max_steps=None,
        )
        return np.asarray(solution.ys)


def _stencil(unit: Array, count: int) -> tuple[Array, Array]:
    """The eight of `count` even nodes on [0, 1] nearest to a point, and Lagrange's weights on them."""
    place, others = unit * (count - 1), np.array([np.delete(np.arange(8), node) for node in range(8)])
    first = jnp.clip(jnp.floor(place).astype(int) - 3, 0, count - 8)
    return first + np.arange(8), jnp.prod((place - first - others) / (np.arange(8)[:, None] - others), axis=1)
