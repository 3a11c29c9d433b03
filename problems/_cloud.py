"""Regions that are held as points, so that drawing from any shape is one gather."""

from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.checks import Table, as_table, checked
from .._common.numerics import curve_order, locate
from ._regions import ROUNDING, AbstractDomain, AbstractRegion, Box, box_around
from ._views import Point, chosen

_STEP = 10 * ROUNDING
"""How far to each side of a surface the domain is probed, as a share of its size."""


class Cloud(AbstractRegion):
    """Many even points of a region, or of a boundary with its normals. Join clouds with `|`."""

    box: Box
    offsets: Float[np.ndarray | Array, "points axes"]
    """From the box's origin, along a space-filling curve, so that an even choice of rows is even in space."""
    normals: Float[np.ndarray | Array, "points _"] | None
    whole: bool = eqx.field(static=True)
    """Whether the points are the region itself, which the user gave, and no mere sample of it."""

    def __init__(self, box: Box, points: np.ndarray, normals: np.ndarray | None, whole: bool = False) -> None:
        order = curve_order(points) if len(points) else np.arange(0)
        self.box, self.offsets, self.whole = box, points[order] - locate(box.origin), whole
        self.normals = None if normals is None else normals[order]

    @property
    def points(self) -> np.ndarray:
        return np.asarray(self.offsets) + locate(self.box.origin)

    @checked
    def where(self, condition: Callable[[Point], Any]) -> "Cloud":
        """The part that meets a condition, such as `lambda p: p.normal[0] > 0.5`."""
        normals = None if self.normals is None else np.asarray(self.normals)
        kept = chosen(condition, self.box.names, self.points, normals)
        return Cloud(self.box, self.points[kept], None if normals is None else normals[kept], self.whole)

    def __or__(self, other: Any) -> "Cloud":
        other = other.cloud() if isinstance(other, AbstractRegion) else other
        if not isinstance(other, Cloud) or other.box.names != self.box.names:
            raise ValueError("Only regions on the same coordinates can be joined.")
        normals = (
            None if self.normals is None or other.normals is None else np.r_[self.normals, other.normals]
        )
        return Cloud(
            self.box.around(other.box), np.r_[self.points, other.points], normals, self.whole and other.whole
        )

    def cloud(self) -> "Cloud":
        return self

    def within(self, domain: AbstractDomain, interfaces: bool = True) -> "Cloud":
        """A surface keeps what touches the domain, with normals that point out of it.

        `interfaces` says whether to keep the parts that have the domain on both sides.
        """
        points, normals = self.points, None if self.normals is None else np.asarray(self.normals)
        if self.whole:
            return Cloud(domain.box, points, normals, True)
        if normals is None or not normals.any():
            kept = domain.contains(points)
            return Cloud(domain.box, points[kept], None if normals is None else normals[kept])
        step = np.zeros_like(points)
        step[:, self.box.spatial] = normals * _STEP * np.ptp(domain.bounds, axis=1)[self.box.spatial]
        behind, ahead = domain.holds(points - step), domain.holds(points + step)
        kept = behind | ahead if interfaces else behind ^ ahead
        return Cloud(domain.box, points[kept], np.where(behind[:, None], normals, -normals)[kept])

    def place(self, unit: Float[Array, "points axes"]) -> tuple[Array, Array | None]:
        index = jnp.minimum((unit[:, 0] * len(self.offsets)).astype(jnp.int32), len(self.offsets) - 1)
        return jnp.asarray(self.offsets)[index], None if self.normals is None else jnp.asarray(self.normals)[
            index
        ]

    def contains(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        """Whether each point is about as near to the cloud as its own points are to each other."""
        from scipy.spatial import KDTree

        tree = KDTree(self.box.to_unit(self.points))
        spacing = 0 if self.whole else tree.query(tree.data[::64], 9)[0].max()
        return tree.query(self.box.to_unit(points))[0] <= spacing + ROUNDING

    def count(self, asked: int | None, name: str) -> int:
        if not len(self.offsets):
            raise ValueError(
                f"The term {name!r} selects no points: its condition is never met, or it is off the domain."
            )
        return asked or (1024 if self.normals is None else 512)

    def matching(self, inside: int) -> int:
        return inside if self.normals is None else 3 * self.box.boundary.matching(inside) // 2


class Points(AbstractDomain):
    """A domain of which only some points are known, such as the nodes of a scan.

    Args:
        xs: The points inside, of shape (points, coordinates).
        boundary: Points on its boundary, if there is to be a `boundary`.
        normals: The outward normal at each of those.
        names: The coordinates' names. By default x, y and z.
    """

    box: Box
    inside: Cloud
    rim: Cloud | None

    @checked
    def __init__(
        self, xs: Table, *, boundary: Table = None, normals: Table = None, names: Sequence[str] | None = None
    ) -> None:
        inside = as_table(xs, "xs").astype(float)
        rim = (
            inside[:0]
            if boundary is None
            else as_table(boundary, "`boundary`", inside.shape[1]).astype(float)
        )
        if normals is not None:
            normals = as_table(normals, "`normals`", inside.shape[1]).astype(float)
            if len(normals) != len(rim) or not normals.any(1).all():
                raise ValueError(
                    f"`normals` needs a row that is not zero for each of {len(rim)} boundary points."
                )
            normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
        self.box = box_around(np.r_[inside, rim], names)
        self.inside = Cloud(self.box, inside, None, True)
        self.rim = None if boundary is None else Cloud(self.box, rim, normals, True)

    @property
    def boundary(self) -> Cloud:
        if self.rim is None:
            raise ValueError("These points have no boundary: give one, as in `Points(xs, boundary=...)`.")
        return self.rim

    def cloud(self) -> Cloud:
        return self.inside

    def place(self, unit: Float[Array, "points axes"]) -> tuple[Array, Array | None]:
        return self.inside.place(unit)

    def contains(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        return self.box.contains(points)

    def scatter(self, count: int, random: np.random.Generator | None = None) -> Float[np.ndarray, "_ axes"]:
        """Points halfway between nearest neighbours."""
        from scipy.spatial import KDTree

        points = self.inside.points
        unit, stride = self.box.to_unit(points), -(-len(points) // count)
        nearest = np.asarray(KDTree(unit).query(unit[::stride], 2)[1])[:, 1].clip(max=len(points) - 1)
        return (points[::stride] + points[nearest]) / 2
