"""Uniform B-splines."""

import math
from functools import cache

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from .._common.numerics import einsum
from ._barrier import barrier
from ._basis import horner, spread
from ._parts import AbstractGeometry


class Knots(AbstractGeometry):
    """B-splines on `cells` equal cells between `low` and `high`, for each of several variables.

    Beyond that range a spline either fades smoothly to zero over `degree` more cells, or continues as the
    polynomial of its end cell.
    """

    low: Float[Array, " axes"]
    high: Float[Array, " axes"]
    cells: int = eqx.field(static=True)
    degree: int = eqx.field(static=True)
    fades: bool = eqx.field(static=True)

    @property
    def size(self) -> int:
        return self.cells + self.degree

    @property
    def reach(self) -> int:
        """The polynomial pieces beyond each end: those of the fade, and one that is zero."""
        return self.degree + 1 if self.fades else 0

    def places(self, cells: np.ndarray) -> Float[np.ndarray, "... places"]:
        """Where the given distances from `low`, counted in cells, lie for each variable."""
        low, high = np.asarray(self.low, float)[..., None], np.asarray(self.high, float)[..., None]
        return low + (high - low) * cells / self.cells

    def locate(self, x: Float[Array, "axes points"]) -> tuple[Int[Array, "axes points"], Array, Array]:
        """Each point's cell, its place t in that cell, and dt/dx."""
        slope = (self.cells / (self.high - self.low))[:, None]
        s = (x - self.low[:, None]) * slope
        if self.fades:
            s = jnp.clip(s, -self.reach, self.cells + self.reach)
        cell = jnp.clip(jnp.floor(s).astype(jnp.int32), -self.reach, self.cells + self.reach - 1)
        return cell, s - cell.astype(s.dtype), slope

    def dense(self, x: Float[Array, "axes points"], order: int, size: int) -> list[Array]:
        """All the B-splines and their derivatives up to `order`, each of shape (axes, size, points)."""
        cell, t, slope = self.locate(x)
        table = _cardinal(self.degree).astype(x.dtype)
        active = horner(list(table[:, :, None, None]), barrier(t)[None], slope[None], order)
        cell = barrier(cell)
        return [spread(list(barrier(values)), cell, size) for values in active]

    def pieces(self, coefficients: Float[Array, "*edges size"]) -> Float[Array, "*edges pieces powers"]:
        """Splines as one polynomial in t for each cell, starting `reach` cells below the range."""
        padded = jnp.pad(coefficients, [(0, 0)] * (coefficients.ndim - 1) + [(self.reach, self.reach)])
        count = self.cells + 2 * self.reach
        table = _cardinal(self.degree).astype(coefficients.dtype)
        active = jnp.stack([padded[..., a : a + count] for a in range(self.degree + 1)], axis=-1)
        return einsum("...a,pa->...p", active, table)


@cache
def _cardinal(degree: int) -> Float[np.ndarray, "powers active"]:
    """The coefficient of tᵖ in each of the B-splines that are active on a cell, t running from 0 to 1."""

    def coefficient(power: int, index: int) -> float:
        steps = range(degree - index + 1)
        terms = ((-1) ** j * math.comb(degree + 1, j) * (steps[-1] - j) ** (degree - power) for j in steps)
        return math.comb(degree, power) * sum(terms) / math.factorial(degree)

    return np.array([[coefficient(p, a) for a in range(degree + 1)] for p in range(degree + 1)])
