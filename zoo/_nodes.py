"""Where an INN's nodes lie."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._common.checks import Integer, Number, Table, as_table, checked
from ._model import SLACK, Sizes, one_each


@checked
def quantile_nodes(xs: Table, segments: Integer | Sizes = 10) -> list[np.ndarray]:
    """For each column, nodes that give each segment an equal share of the rows: an INN's `nodes=`.

    Tied quantiles are merged, so a column with few distinct values gets fewer segments, though two at least.
    """
    table = as_table(xs, "xs").astype(float)
    nodes = []
    for column, count in zip(table.T, one_each(segments, table.shape[1], "segments", "axes"), strict=True):
        quantiles = np.quantile(column, np.linspace(0, 1, count + 1))
        apart = np.diff(quantiles) > 1e-5 * np.ptp(column)
        inner = quantiles[1:-1][apart[:-1] & (quantiles[1:-1] < quantiles[-1] - 1e-5 * np.ptp(column))]
        middle = inner if len(inner) or count == 1 else [column.min() / 2 + column.max() / 2]
        nodes.append(np.unique([column.min(), *middle, column.max()]))
    return nodes


@checked
def graded_nodes(
    low: Number, high: Number, spots: Mapping[Any, Number], widest: Number, growth: Number = 0.15
) -> np.ndarray:
    """Nodes on one axis that are fine at some spots: an INN's `nodes=` there, or an FBKAN's `centres=`.

    Args:
        low: The first node.
        high: The last node.
        spots: The spacing wanted at each spot, as in `{0: 1e-3}`.
        widest: The spacing far from them all.
        growth: By what share the spacing grows from one segment to the next.
    """
    if not (low < high and growth > 0 and min(widest, *spots.values(), math.inf) > 0):
        raise ValueError("Graded nodes need low < high, and positive spacings and growth.")
    if (high - low) / widest > 1e5:
        raise ValueError(f"A spacing of {widest} from {low} to {high} would give over 100,000 nodes.")

    def spacing(x: float) -> float:
        return min([float(widest), *(float(fine + growth * abs(x - spot)) for spot, fine in spots.items())])

    places = [float(low)]
    while places[-1] < high:  # Eight small steps to a segment.
        places.append(
            min(max(places[-1] + spacing(places[-1]) / 8, np.nextafter(places[-1], high)), float(high))
        )
    return np.interp(
        np.linspace(0, len(places) - 1, max(2, len(places) // 8 + 1)), np.arange(len(places)), places
    )


def unit_nodes(
    bounds: np.ndarray, segments: Integer | Sizes | None, nodes: Any, name: str = "nodes"
) -> list[np.ndarray]:
    """Each axis' nodes in [-1, 1], from an INN's `segments` and `nodes`."""
    given = [None] * len(bounds) if nodes is None else list(nodes)
    given = [nodes] if len(bounds) == 1 and given and np.isscalar(given[0]) else given
    if len(given) != len(bounds):
        raise ValueError(f"`{name}` needs an entry for each of {len(bounds)} inputs, but has {len(given)}.")
    if segments is not None and all(entry is not None for entry in given):
        raise ValueError("`nodes` fixes the segments of every axis: leave `segments` out.")
    counts = one_each(10 if segments is None else segments, len(bounds), "segments", "axes")
    return [
        np.linspace(-1, 1, count + 1)
        if entry is None
        else _to_unit(entry, f"The {name} of input {axis}", *bounds[axis])
        for axis, (count, entry) in enumerate(zip(counts, given, strict=True))
    ]


def _to_unit(nodes: Any, what: str, low: float, high: float) -> np.ndarray:
    """The nodes within the bounds, and the bounds themselves."""
    z = 2 * (as_table(nodes, what, 1)[:, 0].astype(float) - low) / (high - low) - 1
    if np.any(np.diff(z) <= 0) or np.abs(z).max() > 1 + SLACK:
        raise ValueError(f"{what} must increase, within its bounds ({low}, {high}).")
    return np.r_[-1, z[np.abs(z) < 1 - 1e-6], 1]
