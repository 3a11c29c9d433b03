"""Chebyshev and radial functions on a KAN's edges, in place of B-splines."""

import abc
import math
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.jets import derivatives
from ._parts import AbstractGeometry


class AbstractEdges(eqx.Module):
    """A family of smooth functions of one variable."""

    extra: eqx.AbstractClassVar[int]
    """By how many they outnumber the grid."""

    @abc.abstractmethod
    def __call__(self, x: Array, size: int) -> Float[Array, "size axes points"]:
        """The functions at `x`, which lies in [-1, 1]."""


class Chebyshev(AbstractEdges):
    """Chebyshev's polynomials up to the degree `grid`."""

    extra: ClassVar[int] = 1

    def __call__(self, x: Array, size: int) -> Float[Array, "size axes points"]:
        terms = [jnp.ones_like(x), x]
        for degree in range(2, size):  # By halves, so that the chain of operations stays short.
            terms.append(2 * terms[degree // 2] * terms[(degree + 1) // 2] - terms[degree % 2])
        # Without this decay the high degrees, being steep, would dominate both the start and the gradient.
        return jnp.stack([term / max(degree, 1) for degree, term in enumerate(terms)])


class Radial(AbstractEdges):
    """Gaussians as wide as 1.5 cells, on the nodes of `grid` equal cells and on two more beyond each end."""

    extra: ClassVar[int] = 5

    def __call__(self, x: Array, size: int) -> Float[Array, "size axes points"]:
        place = (x + 1) * ((size - self.extra) / 2) + 2
        return jnp.exp(-(((place[None] - np.arange(size, dtype=x.dtype)[:, None, None]) / 1.5) ** 2))


class Series(AbstractGeometry):
    """What a layer holds in place of `Knots`. A hidden neuron's value goes through tanh first."""

    edges: AbstractEdges
    cells: int = eqx.field(static=True)
    hidden: bool = eqx.field(static=True)
    degree: ClassVar[float] = math.inf

    @property
    def size(self) -> int:
        return self.cells + self.edges.extra

    def dense(self, x: Float[Array, "axes points"], order: int, size: int) -> list[Array]:
        """All the functions and their derivatives up to `order`, each of shape (axes, size, points)."""
        values = derivatives(lambda x: self.edges(jnp.tanh(x) if self.hidden else x, self.size), x, order)
        return [jnp.pad(part, ((0, size - self.size), (0, 0), (0, 0))).swapaxes(0, 1) for part in values]

    def projection(self, cells: int) -> Float[np.ndarray, "new old"]:
        """From its coefficients to those of the nearest combination on another grid."""
        size = cells + self.edges.extra
        points = np.cos(np.pi * (np.arange(count := 8 * max(size, self.size)) + 0.5) / count)
        with jax.enable_x64():
            new, old = (
                np.asarray(self.edges(jnp.asarray(points[None]), n))[:, 0].T for n in (size, self.size)
            )
        return np.linalg.lstsq(new, old, rcond=1e-6)[0]
