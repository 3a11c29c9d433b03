"""How large a problem's solution is, judged from what its terms make of a constant."""

from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from ._linearise import Linear
from ._newton._residuals import Points, Posed, Residuals
from ._scales import Gauge


class Amplitude(NamedTuple):
    level: Float[np.ndarray, " outputs"]
    spread: Float[np.ndarray, " outputs"]
    odd: np.ndarray
    """Whether each output is surely far from order one."""


class Constant(eqx.Module):
    value: Float[np.ndarray | Array, " outputs"]

    def __call__(self, x: Array) -> np.ndarray | Array:
        return self.value


def implied_amplitude(posed: Posed, gauge: Gauge, points: dict[str, Points]) -> Amplitude:
    """The level is the constant that best meets the conditions on values. The residual there sets the spread.

    A source implies a smaller solution the faster it varies, so slow and fast ones are both tried.
    """
    zero = Constant(np.zeros_like(gauge.amplitudes))
    residuals = Residuals(posed, zero, points)
    at_zero = list(residuals(zero).values())
    level = _level(at_zero, len(zero.value))
    terms = list(residuals(Constant(level)).values())
    least, likely, most = (_spread(terms, gauge, wavenumber) for wavenumber in (64, 6, 1.5))
    varies = likely > 1e-12 * np.abs(level)
    odd = (np.abs(level) > 5) | (varies & ((least > 5) | (most < 0.01)))
    spread = np.where(varies, likely, np.abs(level))
    if all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(at_zero)):
        return Amplitude(level, spread, odd)
    # Some term is singular at 0, so start clear of it.
    return Amplitude(level, np.where(level != 0, np.abs(level) / 4, spread), odd | (level != 0))


def _spread(terms: list[Linear], gauge: Gauge, wavenumber: float) -> Float[np.ndarray, " outputs"]:
    """The waves that would cancel the residuals. A component drives the outputs it differentiates most."""
    sizes = np.concatenate([gauge.sizes(term, wavenumber) for term in terms])
    misfits = np.concatenate([np.sqrt(np.mean(term.residual**2, axis=1)) for term in terms])
    orders = np.concatenate(
        [np.max([s.any(2) * (len(n) + 1) for n, s in term.slopes.items()], 0) for term in terms]
    )
    driven, spread = orders == orders.max(1, keepdims=True), np.zeros(sizes.shape[1])
    for _ in range(2):  # The second pass adds what the outputs drive in each other.
        implied = ((misfits + (sizes * ~driven) @ spread) / (sizes * driven).sum(1))[:, None]
        spread = np.where(driven & np.isfinite(implied), implied, 0).max(0)
    return spread


def _level(terms: list[Linear], outputs: int) -> Float[np.ndarray, " outputs"]:
    """The mean of what is asked of each output, by the components that read its value and nothing else."""
    asked: list[list[np.ndarray]] = [[] for _ in range(outputs)]
    for residual, slopes, values in terms:
        if values.shape[1] != residual.shape[1]:  # A periodic term asks for no level.
            continue
        reads = sum(np.any(slope != 0, axis=2).sum(1) for slope in slopes.values())
        for component, output in np.argwhere(
            np.all(slopes[()] != 0, axis=2) & (np.asarray(reads)[:, None] == 1)
        ):
            asked[output].append(np.mean(-residual[component] / slopes[()][component, output]))
    return np.nan_to_num([np.mean(values or 0) for values in asked], posinf=0, neginf=0)
