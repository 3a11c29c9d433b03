"""Putting terms on one scale by the size of their operators, whatever the units of the equations."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from ..problems import Data, Problem
from ..problems._term import AbstractTerm
from ..zoo import AbstractModel
from ._joint import model_in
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
        return self._moves(term, wavenumber).mean(-1)

    def relative(self, linear: dict[str, Linear]) -> dict[str, float]:
        """Each term's root mean square, over what its operator makes of waves as large as the outputs.

        A model that blows up must not excuse its residual, so its size is capped and the median point counts.
        """
        spreads = np.concatenate([term.values for term in linear.values()], axis=1).std(1)
        shares = np.clip(spreads / self.amplitudes, 1e-3, 10)[:, None]

        def worst(term: Linear) -> float:
            moves = (self._moves(term, WAVENUMBER) * shares).sum(1)
            sizes = np.median(moves, axis=1)
            sizes = np.where(sizes > 0, sizes, np.where(moves.any(1), moves.mean(1), 1))
            return float(
                np.nan_to_num(np.max(np.sqrt(np.mean(term.residual**2, axis=1)) / sizes), nan=np.inf)
            )

        return {name: worst(term) for name, term in linear.items()}

    def _moves(self, term: Linear, wavenumber: float) -> Float[np.ndarray, "components outputs points"]:
        rates = wavenumber / self.half_widths
        moves = [np.abs(slopes) * math.prod(rates[list(name)]) for name, slopes in term.slopes.items()]
        return np.sum(moves, axis=0) * self.amplitudes[:, None]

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
    model = model_in(model)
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
