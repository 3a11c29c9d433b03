"""From a table to one model in its units: a blend of the linear model and the best networks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from ...zoo._mlp import Affine
from ...zoo._tabular import Ensemble, Tabular
from ._candidates import Build
from ._columns import bulk_of
from ._committee import Choice, Regime, best_members
from ._folds import Folds, deal
from ._linear import linear_model
from ._objectives import AbstractObjective

_ROUNDS, _BLOCK = 20, 16384


class Trial(NamedTuple):
    """How one part of an estimator's model did."""

    model: str
    loss: float
    """On held-out rows: the log-loss, or the mean square error over the targets' variance."""
    share: float
    """Its share in the blend."""
    waves: float | None = None
    """The half-waves beyond which its splines were damped."""
    steps: int | None = None


class Found(NamedTuple):
    model: Tabular
    trials: list[Trial]
    interrupted: bool


def search(
    xs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
    objective: AbstractObjective,
    builds: Sequence[Build],
    regime: Regime,
    random: np.random.Generator,
) -> Found:
    """`units` holds the values of each output that the targets -1 and 1 stand for."""
    order, key = random.permutation(len(xs)), jax.random.key(random.integers(2**31))
    bulk, targets = bulk_of(xs), targets[order]
    z = np.empty(xs.shape, jnp.result_type(float))  # The one copy of the table, changed in place.
    for start in range(0, len(xs), _BLOCK):
        z[start : start + _BLOCK] = (xs[order[start : start + _BLOCK]] - bulk.mean(1)) / (
            np.diff(bulk)[:, 0] / 2
        )
    fold = deal(z, targets, random)
    folds = Folds(
        z, targets, weights[order] / weights.mean(), fold, min(int(fold.max()) + 1, regime.folds), objective
    )
    fits = objective.linear_fits()
    matrices, outputs = zip(*(linear_model(fit, folds) for fit in fits.values()), strict=True)
    low, high = np.arcsinh([z.min(0), z.max(0)], dtype=float)
    # A constant column sits at the low end of a range so wide that no other value moves it.
    high = np.where(low == high, low + 1e6, high)
    np.arcsinh(z, out=z)
    z -= (low + high) / 2
    z /= (high - low) / 2
    choices: list[Choice] = []
    for build in builds:
        if not any(choice.interrupted for choice in choices):
            choices.append(best_members(build, folds, regime, key))
    predictions = np.array([*outputs, *(choice.outputs for choice in choices)])
    shares, dtype = _blend(folds, predictions), choices[0].members[0].dtype
    matrix = np.einsum("po,poi->oi", shares[: len(fits)], matrices).astype(dtype)
    inner = Ensemble(
        np.column_stack([low, high]), tuple(choice.members for choice in choices), shares[len(fits) :]
    )
    model = Tabular(bulk, units, inner, Affine(*jax.device_put([matrix[:, :-1], matrix[:, -1]])))
    labels: Any = [(name,) for name in fits] + [
        (type(c.members[0]).__name__, c.smoothing.waves, c.steps) for c in choices
    ]
    figures = zip(labels, folds.losses(predictions).mean(1).tolist(), shares.mean(1).tolist(), strict=True)
    trials = [Trial(name, loss, share, *more) for (name, *more), loss, share in figures]
    return Found(model, trials, choices[-1].interrupted)


def _blend(
    folds: Folds, predictions: Float[np.ndarray, "parts outputs held"]
) -> Float[np.ndarray, "parts outputs"]:
    """Each output's shares, by adding in turn whichever part lowers its held-out loss most."""
    counts = np.zeros_like(predictions[..., 0], float)
    for done in range(_ROUNDS):
        blends = (np.einsum("po,pon->on", counts, predictions) + predictions) / (done + 1)
        counts[folds.losses(blends).argmin(0), np.arange(counts.shape[1])] += 1
    return counts / _ROUNDS
