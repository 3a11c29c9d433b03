"""The bases that an INN can have along an axis."""

import abc

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.checks import Integer, at_least, checked
from .._common.numerics import einsum


class AbstractBasis(eqx.Module):
    """Functions on a set of nodes, of which a few consecutive ones are active on each segment."""

    degree: eqx.AbstractVar[int]
    """The degree of the polynomials that hold them on each segment."""
    continuity: eqx.AbstractVar[float]

    @abc.abstractmethod
    def size(self, segments: int) -> int:
        """How many functions there are."""

    @abc.abstractmethod
    def sample(self, nodes: Float[Array, " nodes"], t: np.ndarray) -> Float[Array, "segments active samples"]:
        """The active functions at the fractions `t` of each segment."""

    def first(self, segment: Array | np.ndarray, segments: int) -> Array | np.ndarray:
        """The first function that is active on a segment."""
        return segment

    @property
    def highest_order(self) -> float:
        """The highest order of equation whose residual converges on this basis."""
        return self.continuity + 1

    def check(self, segments: int) -> None:
        """Refuse too few segments."""

    def table(self, nodes: Float[Array, " nodes"]) -> Float[Array, "segments powers active"]:
        """The active functions as polynomials in a variable that runs from -1 to 1 across each segment."""
        points = -np.cos(np.linspace(0, np.pi, self.degree + 1))
        inverse = np.linalg.inv(np.vander(points, increasing=True)).astype(nodes.dtype)
        return einsum("pt,eat->epa", inverse, self.sample(nodes, ((points + 1) / 2).astype(nodes.dtype)))


class BSplines(AbstractBasis):
    """B-splines whose knots are the nodes, repeated at the ends. They do not interpolate, beyond degree 1."""

    degree: int = eqx.field(static=True)

    @checked
    def __init__(self, degree: Integer = 3) -> None:
        self.degree = at_least(1, degree, "`degree`")

    @property
    def continuity(self) -> float:
        return self.degree - 1

    def size(self, segments: int) -> int:
        return segments + self.degree

    def sample(self, nodes: Float[Array, " nodes"], t: np.ndarray) -> Float[Array, "segments active samples"]:
        segments = len(nodes) - 1
        x, values = within(nodes, t)[:, None], jnp.ones((segments, 1, len(t)), nodes.dtype)
        for k in range(1, self.degree + 1):  # Cox-de Boor
            ends = np.arange(segments)[:, None, None] + np.arange(1, k + 1)[:, None]
            low, high = nodes[np.maximum(ends - k, 0)], nodes[np.minimum(ends, segments)]
            rising = values * (x - low) / (high - low)
            values = jnp.pad(values - rising, ((0, 0), (0, 1), (0, 0))) + jnp.pad(
                rising, ((0, 0), (1, 0), (0, 0))
            )
        return values


def Linear() -> BSplines:
    """The INN paper's Q = 1: the hat functions of linear finite elements, which are B-splines of degree 1."""
    return BSplines(1)


def within(nodes: Float[Array, " nodes"], t: np.ndarray) -> Float[Array, "segments samples"]:
    """The points at the fractions `t` of each segment."""
    return nodes[:-1, None] * (1 - t[None]) + nodes[1:, None] * t[None]
