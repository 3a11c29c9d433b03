"""Finding the element of a mesh that holds a point, on the host or on a device."""

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Int

_Array = np.ndarray | Array


class Locator(eqx.Module):
    """A k-d tree of one depth throughout, each of whose leaves lists the elements that may reach into it."""

    axes: Int[_Array, " branches"]
    cuts: Float[_Array, " branches"]
    candidates: Int[_Array, "leaves most"]
    anchors: Float[_Array, "elements axes"]
    """Each element's first corner."""
    slopes: Float[_Array, "elements corners axes"]
    """The gradients of its barycentric coordinates."""

    def __init__(self, corners: Float[np.ndarray, "elements corners axes"]) -> None:
        low, high, centres = corners.min(1), corners.max(1), corners.mean(1)
        element = np.arange(len(corners))
        leaf, axes, cuts = np.zeros_like(element), [], []
        for _ in range(max(1, (len(corners) // 8).bit_length())):
            starts, sizes = _runs(leaf)
            spans = np.maximum.reduceat(high[element], starts) - np.minimum.reduceat(low[element], starts)
            axes.append((spans / np.add.reduceat((high - low)[element], starts)).argmax(1))
            axis = axes[-1][leaf]
            middles = centres[element, axis]
            cuts.append(middles[np.lexsort((middles, leaf))][starts + sizes // 2])
            below, above = low[element, axis] <= cuts[-1][leaf], high[element, axis] > cuts[-1][leaf]
            order = np.argsort(leaf := np.r_[2 * leaf[below], 2 * leaf[above] + 1], stable=True)
            leaf, element = leaf[order], np.r_[element[below], element[above]][order]
        starts, sizes = _runs(leaf)
        self.candidates = element[starts[:, None] + np.arange(sizes.max()) % sizes[:, None]].astype(np.int32)
        self.axes, self.cuts = np.concatenate(axes).astype(np.int32), np.concatenate(cuts)
        self.anchors, self.slopes = corners[:, 0], barycentric_slopes(corners)

    def find(self, x: Float[_Array, "points axes"]) -> Int[_Array, " points"]:
        """Each point's element or, outside the mesh, the nearby one that it is least outside."""
        xp: Any = x.__array_namespace__()
        rows, branch = xp.arange(len(x)), xp.zeros(len(x), dtype=np.int32)
        for _ in range(len(self.axes).bit_length()):
            branch = 2 * branch + 1 + (x[rows, self.axes[branch]] > self.cuts[branch])
        candidates = self.candidates[branch - len(self.axes)]
        return candidates[rows, self.barycentric(candidates, x[:, None]).min(-1).argmax(1)]

    def barycentric(self, elements: _Array, x: _Array) -> _Array:
        """Each point's weights on its element's corners, along a last axis."""
        first = np.eye(self.slopes.shape[1], dtype=x.dtype)[0].reshape(*[1] * elements.ndim, -1)
        return (self.slopes[elements] * (x - self.anchors[elements])[..., None, :]).sum(-1) + first


def barycentric_slopes(
    corners: Float[np.ndarray, "elements corners axes"],
) -> Float[np.ndarray, "elements corners axes"]:
    later = np.linalg.inv(corners[:, 1:] - corners[:, :1]).swapaxes(1, 2)
    return np.concatenate([-later.sum(1, keepdims=True), later], axis=1)


def _runs(leaf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each leaf's elements start, and how many they are."""
    sizes = np.bincount(leaf)
    return np.cumsum(sizes) - sizes, sizes
