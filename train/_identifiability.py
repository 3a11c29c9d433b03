"""What observations say about parameters, and what they leave open."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

_WIDEST = 0.5
"""A parameter whose standard error exceeds this share of its bounds is not determined."""
_RIVAL = 9
"""Another minimum fits as well if its χ² is within this of the best."""


class Minimum(NamedTuple):
    unit: Float[np.ndarray, " parameters"]
    squares: float
    jacobian: Float[np.ndarray, "rows parameters"]
    """Of the residuals over their deviations, in `unit`."""
    predictions: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Calibration:
    """The outcome of `calibrate`. It prints as a summary."""

    values: dict[str, float]
    standard_errors: dict[str, float]
    """From the linearised model. That of a parameter which cannot be identified is infinite."""
    covariance: Float[np.ndarray, "parameters parameters"] = dataclasses.field(repr=False)
    noise: np.ndarray
    """The observations' standard deviation, as given or as estimated."""
    unidentified: tuple[dict[str, float], ...]
    """Changes of the parameters, in their own units, that the observations cannot detect."""
    at_bounds: tuple[str, ...]
    rivals: tuple[dict[str, float], ...]
    """Other, distant values that fit about as well."""

    def __str__(self) -> str:
        lines = [
            f"{name} = {value:.6g} ± {self.standard_errors[name]:.2g}" for name, value in self.values.items()
        ]
        lines += [
            f"Not identified: a change of {_listed(change, '+.3g')} goes unseen."
            for change in self.unidentified
        ]
        lines += [f"{name} is at a bound, so its standard error does not hold." for name in self.at_bounds]
        return "\n".join([*lines, *(f"{_listed(rival, '.6g')} fits about as well." for rival in self.rivals)])


def assess(
    names: list[str],
    low: np.ndarray,
    high: np.ndarray,
    minima: list[Minimum],
    noise: np.ndarray,
    resolution: float,
    noise_is_known: bool,
) -> Calibration:
    best, span = minima[0], high - low
    sizes = np.linalg.norm(best.jacobian, axis=0)
    sizes = np.where(sizes > 1e-8 * sizes.max(), sizes, np.inf)
    # With unit columns, a small singular value is a mix of parameters whose effects cancel.
    squares, turns = np.linalg.eigh((best.jacobian / sizes).T @ (best.jacobian / sizes))
    directions = turns / np.where(sizes < np.inf, sizes, 1)[:, None]
    blind = squares <= resolution**2
    involved = np.abs(turns) > 0.1
    lost = involved[:, blind].any(1)
    covariance = (directions[:, ~blind] / squares[~blind]) @ directions[:, ~blind].T
    vague = ~lost & (np.diag(covariance) > _WIDEST**2) & noise_is_known
    lost = lost | vague
    errors = np.where(lost | (not noise_is_known), np.inf, np.sqrt(np.diag(covariance)))
    covariance = np.where(np.isinf(errors + errors[:, None]), np.inf, covariance * np.outer(span, span))

    def named(values: np.ndarray, chosen: np.ndarray | bool = True) -> dict[str, float]:
        return {names[i]: float(values[i]) for i in np.flatnonzero(np.broadcast_to(chosen, len(names)))}

    changes = [d / d[np.abs(d).argmax()] * span / 10 for d in directions.T]
    rivals = [
        m
        for m in minima[1:]
        if m.squares < best.squares + _RIVAL and np.any(np.abs(m.unit - best.unit) > 4 * errors + 1e-3)
    ]
    return Calibration(
        named(low + span * best.unit),
        named(span * errors),
        covariance,
        noise,
        (
            *(named(changes[i], involved[:, i]) for i in np.flatnonzero(blind)),
            *(named(span / 10, row) for row in np.diag(vague)[vague]),
        ),
        tuple(named(best.unit, (np.abs(best.unit - 0.5) > 0.5 - 1e-6) & ~lost)),
        tuple(named(low + span * rival.unit) for rival in rivals),
    )


def _listed(values: dict[str, float], style: str) -> str:
    return " with ".join(f"{name} {value:{style}}" for name, value in values.items())
