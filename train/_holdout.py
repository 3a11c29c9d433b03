"""Setting rows of data aside, to tell a better fit from a fit to the noise."""

from typing import Any

import numpy as np
from jaxtyping import Float

from .._common.numerics import curve_order, rescaled
from ..problems._data import AbstractObserved
from ..problems._penalty import AbstractPenalty

_FEWEST_ROWS = 12
_MOST_HELD = 8192


def hold_out(
    terms: dict[str, Any], every: int, random: np.random.Generator
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The terms to train on and those to validate with. With any equation, nothing is held out."""
    if not all(isinstance(term, AbstractObserved | AbstractPenalty) for term in terms.values()):
        return terms, {}
    splits = {
        name: split_rows(term.xs, every, random)
        for name, term in terms.items()
        if isinstance(term, AbstractObserved)
    }
    kept = terms | {name: terms[name].subset(rows) for name, (rows, _) in splits.items()}
    return kept, {name: terms[name].subset(rows) for name, (_, rows) in splits.items() if len(rows)}


def split_rows(
    x: Float[np.ndarray, "rows axes"], every: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, shuffled, and one in `every` to hold out, spread evenly among them.

    Rows at the same point stay together, since a copy would vouch for its original. Rows at the ends of an
    axis are trained on, since the rest cannot predict them.
    """
    unit = rescaled(x)
    _, members, groups = np.unique(
        (unit * random.random(x.shape[1])).sum(1), return_index=True, return_inverse=True
    )
    held = np.zeros(len(members), bool)
    if len(members) >= _FEWEST_ROWS:
        every = max(every, len(x) // _MOST_HELD) if len(members) > _MOST_HELD else every
        held[curve_order(unit[members])[random.integers(every) :: every]] = True
        if 8 * x.shape[1] < len(members):
            held[groups[[*unit.argmin(0), *unit.argmax(0)]]] = False
    return random.permutation(np.flatnonzero(~held[groups])), np.flatnonzero(held[groups])
