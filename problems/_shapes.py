"""Balls and polygons, and the unions, differences and products of domains."""

import abc
from collections.abc import Sequence
from itertools import product
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from .._common.checks import Number, Table, as_table, checked
from .._common.numerics import scattered
from ._cloud import Cloud, Points
from ._regions import ROUNDING, AbstractDomain, Box, box_named

RIM = 2**14
"""The points that stand for the surface of each simple shape."""
Surface = tuple[np.ndarray, np.ndarray]
"""Points, and their normals."""


class AbstractShape(AbstractDomain):
    """A domain that knows which points it holds, and where its surface may lie."""

    @abc.abstractmethod
    def holds(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray: ...

    def contains(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        inside, axes = self.holds(points), len(self.names)
        for nudge in [*np.eye(axes), *-np.eye(axes), *product((-1, 1), repeat=axes if axes < 5 else 1)]:
            inside[~inside] = self.holds(points[~inside] + ROUNDING * np.ptp(self.bounds, axis=1) * nudge)
        return inside

    @abc.abstractmethod
    def surface(self) -> Surface:
        """Points among which the whole boundary is found."""

    @property
    def boundary(self) -> Cloud:
        """Each simple shape in it starts with an equal share of the points, and loses those inside."""
        return Cloud(self.box, *self.surface()).within(self, interfaces=False)

    def place(self, unit: Float[Array, "points axes"]) -> tuple[Array, Array | None]:
        return self.cloud().place(unit)


class Ball(AbstractShape):
    """A disc or a ball, as in `Ball(0.5, x=0, y=1)`.

    Args:
        radius: Its radius.
        **centre: Each coordinate of its centre, in the order of the model's inputs.
    """

    box: Box

    @checked
    def __init__(self, radius: Number, **centre: Number) -> None:
        if not 0 < radius < np.inf or not centre:
            raise ValueError(
                f"A ball needs a positive radius and a centre, as in `Ball(1, x=0, y=0)`: got {radius}."
            )
        self.box = box_named(
            list(centre), np.add.outer(np.array([*centre.values()]), [-float(radius), float(radius)])
        )

    def holds(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        return np.linalg.norm(self.box.to_unit(points) - 0.5, axis=1) <= 0.5

    def surface(self) -> Surface:
        normals = np.random.default_rng(0).normal(size=(RIM, len(self.names)))
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        low, high = np.array(self.bounds).T
        return low + (high - low) * (normals + 1) / 2, normals


class Polygon(AbstractShape):
    """The inside of a closed chain of straight edges.

    Args:
        vertices: Its corners in order, either way round, of shape (corners, 2).
        names: The coordinates' names. By default x and y.
    """

    box: Box
    vertices: Float[np.ndarray | Array, "corners 2"]

    @checked
    def __init__(self, vertices: Table, *, names: Sequence[str] | None = None) -> None:
        self.vertices = corners = as_table(vertices, "`vertices`", 2).astype(float)
        if np.linalg.matrix_rank(corners - corners[0]) < 2:
            raise ValueError("A polygon needs three or more vertices that are not in line.")
        self.box = box_named(names, np.stack([corners.min(0), corners.max(0)], axis=1))

    def holds(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        """By the number of edges that a ray from the point crosses."""
        (x, y), corners = self.box.to_unit(points).T, self.box.to_unit(np.asarray(self.vertices))
        inside = np.zeros(len(points), bool)
        for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            inside ^= ((y0 > y) != (y1 > y)) & (((x - x0) * (y1 - y0) < (y - y0) * (x1 - x0)) == (y1 > y0))
        return inside

    def surface(self) -> Surface:
        corners = np.asarray(self.vertices)
        edges = np.roll(corners, -1, axis=0) - corners
        lengths = np.linalg.norm(edges, axis=1)
        along = (np.arange(RIM) + 0.5) / RIM * lengths.sum()
        edge = np.searchsorted(np.cumsum(lengths), along)
        tangents = edges[edge] / lengths[edge, None]
        points = corners[edge] + (along - (np.cumsum(lengths) - lengths)[edge])[:, None] * tangents
        return points, tangents[:, ::-1] * [1, -1]


class Combination(AbstractShape):
    """`first | second`, `first - second` or `first & second`."""

    box: Box
    first: AbstractDomain
    second: AbstractDomain
    operator: str = eqx.field(static=True)

    def __init__(self, first: AbstractDomain, operator: str, second: Any) -> None:
        if not isinstance(second, AbstractDomain) or (second.names, second.box.time) != (
            first.names,
            first.box.time,
        ):
            raise ValueError(
                f"`{operator}` takes two domains with the same coordinates in the same order: {first.names}."
            )
        self.first, self.second, self.operator = _solid(first), _solid(second), operator
        low, high = np.stack([first.bounds, second.bounds]).T
        common = np.stack([low.max(1), high.min(1)], axis=1)
        if operator == "&" and np.any(np.diff(common) <= 0):
            raise ValueError("The domains have no points in common.")
        self.box = (
            first.box.around(second.box)
            if operator == "|"
            else first.box.resized(common)
            if operator == "&"
            else first.box
        )

    def holds(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        first, second = self.first.holds(points), self.second.holds(points)
        return {"|": first | second, "-": first & ~second, "&": first & second}[self.operator]

    def surface(self) -> Surface:
        return _joined(_surface(self.first), _surface(self.second))


class Product(AbstractShape):
    """`first * second`, with the coordinates of both, as in `ball * Box(t=(0, 1), time="t")`."""

    box: Box
    first: AbstractDomain
    second: AbstractDomain

    def __init__(self, first: AbstractDomain, second: AbstractDomain) -> None:
        self.box, self.first, self.second = _solid(first).box.times(_solid(second).box), first, second

    def holds(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        split = len(self.first.names)
        return self.first.holds(points[:, :split]) & self.second.holds(points[:, split:])

    def surface(self) -> Surface:
        def extruded(own: AbstractDomain, other: AbstractDomain) -> Surface:
            points, normals = (np.tile(part, (4, 1)) for part in _surface(own))
            low, high = np.array(other.bounds).T
            rest = (
                low + (high - low) * scattered(len(points), len(low)),
                np.zeros((len(points), len(other.box.spatial))),
            )
            pairs = zip((points, normals), rest, strict=True)
            points, normals = (np.hstack(pair if own is self.first else pair[::-1]) for pair in pairs)
            return points, normals

        pairs = [(self.first, self.second), (self.second, self.first)]
        return _joined(*(extruded(*pair) for pair in pairs if pair[0].box.spatial))


def _solid(domain: Any) -> AbstractDomain:
    if not isinstance(domain, AbstractDomain) or isinstance(domain, Points):
        raise TypeError(f"Only boxes, shapes and meshes can be combined, and not {type(domain).__name__}.")
    return domain


def _surface(domain: Any) -> Surface:
    if isinstance(domain, AbstractShape):
        return domain.surface()
    cloud = domain.boundary.cloud()
    return cloud.points, np.asarray(cloud.normals)


def _joined(*surfaces: Surface) -> Surface:
    points, normals = map(np.concatenate, zip(*surfaces, strict=True))
    return points, normals
