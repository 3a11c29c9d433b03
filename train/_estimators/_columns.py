"""Choosing the scale on which each column is seen."""

import numpy as np
from jaxtyping import Float
from scipy.special import entr

_BINS = 16
_SCALES = np.array([0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-6, 1e-9])
_WORTHWHILE = 0.25
"""The gain in entropy for which a column is compressed. A normal column's is less."""


def bulk_of(xs: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, "columns 2"]:
    """For each column, the interval to map to [-1, 1], so that arsinh then spreads its rows most evenly."""
    lows, highs = xs.min(0).astype(float), xs.max(0).astype(float)
    return np.array(
        [_bulk(*column) for column in zip(xs[:: 1 + len(xs) // 1024].T, lows, highs, strict=True)]
    )


def _bulk(values: np.ndarray, low: float, high: float) -> tuple[float, float]:
    span = (high - low) or max(abs(low), 1)
    centres, scales = (part.ravel() for part in np.meshgrid([low, np.median(values), high], span * _SCALES))
    # The first choice is so wide that arsinh is all but straight.
    centres, scales = np.r_[(low + high) / 2, centres], np.r_[2 * span, scales]
    warped = np.arcsinh((np.append(values, [low, low + span])[None] - centres[:, None]) / scales[:, None])
    unit = (warped - warped[:, -2:-1]) / (warped[:, -1:] - warped[:, -2:-1])
    bins = (unit * _BINS).astype(int).clip(0, _BINS - 1) + _BINS * np.arange(len(unit))[:, None]
    counts = np.bincount(bins.ravel(), minlength=_BINS * len(unit)).reshape(-1, _BINS)
    entropies = entr(counts / unit.shape[1]).sum(1)
    entropies[0] += _WORTHWHILE
    best = np.argmax(entropies > entropies.max() - 0.02)  # The mildest of those that are about as good.
    return centres[best] - scales[best], centres[best] + scales[best]
