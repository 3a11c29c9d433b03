"""The heated cube at one value of its parameters, by finite differences in space and diffrax in time."""

import abc
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.ndimage import map_coordinates
from scipy.special import erf

TIMES = np.linspace(0.01, 0.04, 4)


class AbstractFixedStep(diffrax.AbstractSolver):
    """A method for an autonomous system, without an estimate of its error."""

    term_structure: ClassVar = diffrax.AbstractTerm
    interpolation_cls: ClassVar = diffrax.LocalLinearInterpolation

    def init(self, *_: Any) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        return None

    def func(self, terms: Any, t0: Any, y0: Any, args: Any) -> Any:
        return terms.vf(t0, y0, args)

    def step(
        self, terms: Any, t0: Any, t1: Any, y0: Any, args: Any, solver_state: Any, made_jump: Any
    ) -> Any:
        y1 = self.advance(lambda y: (t1 - t0) * terms.vf(t0, y, args), y0)
        return y1, None, {"y0": y0, "y1": y1}, None, diffrax.RESULTS.successful

    @abc.abstractmethod
    def advance(self, change: Callable[[Array], Array], y0: Array) -> Array:
        """One step, where `change` is the derivative times the step's length."""


class Implicit(AbstractFixedStep):
    """The L-stable SDIRK method of order two. The system is linear and symmetric, so it uses CG."""

    def advance(self, change: Callable[[Array], Array], y0: Array) -> Array:
        share, (first, linear) = 1 - 0.5**0.5, jax.linearize(change, y0)
        solve = partial(jax.scipy.sparse.linalg.cg, lambda k: k - share * linear(k), tol=3e-3)
        early = solve(first)[0]
        late = solve(first + (1 - share) * linear(early), early)[0]
        return y0 + (1 - share) * early + share * late


class Chebyshev(AbstractFixedStep):
    """The stabilised explicit method RKC of order two, damped strongly since the source is rough."""

    stages: int = eqx.field(static=True)

    def advance(self, change: Callable[[Array], Array], y0: Array) -> Array:
        shift, kinds = 1 + 4 / self.stages**2, map(np.polynomial.Chebyshev.basis, range(self.stages + 1))
        value, slope, curve = np.array([[kind.deriv(n)(shift) for n in range(3)] for kind in kinds]).T
        b, stretch = np.pad(curve[2:] / slope[2:] ** 2, (2, 0), "edge"), slope[-1] / curve[-1]
        first = change(y0)

        def stage(pair: tuple[Array, Array], weights: Array) -> tuple[tuple[Array, Array], None]:
            (older, old), (near, far, rate, back) = pair, weights
            push = rate * (change(old) - back * first)
            return (old, (1 - near - far) * y0 + near * old + far * older + push), None

        ratios = b[2:] / b[1:-1]
        weights = np.c_[2 * shift * ratios, -b[2:] / b[:-2], 2 * stretch * ratios, 1 - (b * value)[1:-1]]
        return jax.lax.scan(stage, (y0, y0 + b[1] * stretch * first), weights)[0][1]


def temperatures(segments: int, steps: int, implicit: bool, k: float, power: float) -> np.ndarray:
    """At `TIMES`, on the inner nodes. Each node's source is the mean over its cell."""
    edges = (np.arange(segments) + 0.5) / segments
    integrals = (
        erf(2**0.5 * (edges[:, None] - [0.2, 0.4, 0.6, 0.8]) / 0.05).sum(1) * 0.05 * (np.pi / 8) ** 0.5
    )
    across, upper = segments * np.diff(integrals), segments * np.diff(edges.clip(0.5))
    source = power * np.einsum("i,j,k->ijk", across, across, upper)
    solver = (
        Implicit()
        if implicit
        else Chebyshev(2 + int((12 * k * segments**2 * TIMES[-1] / steps / 0.42) ** 0.5))
    )
    return np.asarray(_integrate(solver, steps, np.array(k * segments**2), source))


def at(field: np.ndarray, xs: np.ndarray) -> np.ndarray:
    """The temperatures between the nodes, by cubic interpolation, of shape (times, points)."""
    wide = [np.pad(np.pad(part, 1), 4, "reflect", reflect_type="odd") for part in field]
    return np.array([map_coordinates(part, 4 + xs.T * (len(part) - 9), mode="nearest") for part in wide])


@eqx.filter_jit
def _integrate(solver: Any, steps: int, rate: Any, source: Any) -> Any:
    def change(t: Any, u: Array, args: Any) -> Array:
        wide, inner = jnp.pad(u, 1), slice(1, -1)
        sides = [
            [inner] * axis + [side] + [inner] * (2 - axis)
            for axis in range(3)
            for side in (slice(2, None), slice(-2))
        ]
        return rate * (sum(wide[*side] for side in sides) - 6 * u) + source

    return diffrax.diffeqsolve(
        diffrax.ODETerm(change),
        solver,
        0.0,
        TIMES[-1],
        TIMES[-1] / steps,
        jnp.zeros_like(source),
        saveat=diffrax.SaveAt(ts=jnp.asarray(TIMES)),
        adjoint=diffrax.ForwardMode(),
    ).ys
