"""Putting terms on one scale by the size of their operators, whatever the units of the equations."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from ..problems import Data, Problem
from ..problems._term import AbstractTerm
from ..zoo import AbstractModel
from ._linearise import Linear

WAVENUMBER = 8
"""Operators are sized by what they do to a wave of this many radians per half-width of the domain."""

Scales = dict[str, Float[np.ndarray, " _"]]
"""What multiplies each component of each term's residual, besides the root of any weight."""


class Gauge(NamedTuple):
    """The units in which a problem's solution and coordinates are of order one."""

    half_widths: Float[np.ndarray, " axes"]
    amplitudes: Float[np.ndarray, " _"]

    def sizes(self, term: Linear, wavenumber: float = WAVENUMBER) -> Float[np.ndarray, "components outputs"]:
        """How far a wave in each output, of its amplitude, moves each component of the residual."""
        rates = wavenumber / self.half_widths
        moves = [np.abs(s).mean(-1) * math.prod(rates[list(name)]) for name, s in term.slopes.items()]
        return np.sum(moves, axis=0) * self.amplitudes

    def relative(self, term: Linear, spread: float) -> float:
        """A residual's root mean square, over what a wave does whose amplitude is the solution's `spread`."""
        sizes = self.sizes(term).sum(1) * np.clip(spread / self.amplitudes.max(), 1e-3, None)
        return float(np.max(np.sqrt(np.mean(term.residual**2, axis=1)) / np.where(sizes > 0, sizes, 1)))

    def scales(self, problem: Problem, linear: dict[str, Linear]) -> Scales:
        """Scales that put residuals in the units of the largest output, in which `Dirichlet` already is.

        A term with a weight is not scaled, unless all terms are data, and so are scaled alike.
        """
        alike, scales = all(isinstance(term, Data) for term in problem.parts), {}
        for name, term in problem.terms.items():
            size = self.sizes(linear[name]).sum(1) / self.amplitudes.max()
            scales[name] = 1 / np.where(
                (size > 0) & np.isfinite(size) & (alike or term.weight is None), size, 1
            )
        return scales


def gauge_of(problem: Problem, model: Any) -> Gauge:
    amplitudes = np.asarray(model.outputs.radius, float) if isinstance(model, AbstractModel) else np.ones(1)
    return Gauge(np.diff(problem.bounds)[:, 0] / 2, amplitudes)


def weight_of(term: AbstractTerm) -> float:
    return 1.0 if term.weight is None else float(term.weight)


def weights_of(problem: Problem, scales: Scales | None) -> dict[str, tuple[float, ...]]:
    """What multiplies each component's mean square, in all."""
    scales = scales or dict.fromkeys(problem.names, np.ones(1))
    return {
        name: tuple((weight_of(term) * scales[name] ** 2).tolist()) for name, term in problem.terms.items()
    }
