"""Where terms apply: boxes and their faces."""

import abc
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.checks import Number, Table, as_bounds, as_table, checked
from .._common.numerics import Bounds, Origin, absolute_bounds, locate, scattered, split_origin
from ._views import Point, axis_of

ROUNDING = 2e-6
_CLOUD = 2**17
"""The points that stand for a region of any shape."""
_RESERVED = ("coordinates", "normal", "unknowns")


class AbstractRegion(eqx.Module):
    """A set of points within a box."""

    box: eqx.AbstractVar["Box"]

    @abc.abstractmethod
    def place(self, unit: Float[Array, "points axes"]) -> tuple[Array, Array | None]:
        """Map points of the unit cube into the region, measured from the box's origin, with any normals."""

    @abc.abstractmethod
    def contains(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        """Whether each point is in the region, to the rounding of float32."""

    @abc.abstractmethod
    def count(self, asked: int | None, name: str) -> int:
        """How many points the term `name` gets here, or an error if that cannot be done."""

    @abc.abstractmethod
    def matching(self, inside: int) -> int:
        """How many points cover the region as well as `inside` points cover its box."""

    def cloud(self) -> Any:
        """The region as a `Cloud` of points."""
        from ._cloud import Cloud

        with jax.enable_x64():
            unit = scattered(_CLOUD // 4, len(self.box.names), np.random.default_rng(0))
            offsets, normals = jax.device_get(_place(self, unit))
        return Cloud(self.box, offsets + locate(self.box.origin), normals)

    def where(self, condition: Callable[[Point], Any]) -> "AbstractRegion":
        """The part that meets a condition, such as `lambda p: p.x > 0`."""
        return self.cloud().where(condition)

    def within(self, domain: "AbstractDomain") -> "AbstractRegion":
        """The part that lies in a domain."""
        return self.cloud().within(domain)


@eqx.filter_jit
def _place(region: AbstractRegion, unit: np.ndarray | Array) -> tuple[Array, Array | None]:
    return region.place(jnp.asarray(unit))


class AbstractDomain(AbstractRegion):
    """A region on which a solution can be sought. `box` is the smallest box around it."""

    @property
    def bounds(self) -> Bounds:
        """One (low, high) for each coordinate, as a model's constructor takes them."""
        return absolute_bounds(self.box.origin, np.asarray(self.box.limits, float))

    @property
    def names(self) -> tuple[str, ...]:
        return self.box.coordinates

    def count(self, asked: int | None, name: str) -> int:
        return asked or 1024

    def matching(self, inside: int) -> int:
        return inside

    @property
    def initial(self) -> "Faces":
        """The face at the start of time."""
        return Faces(self.box, ((self.box.time_axis, 0),))

    @checked
    def point(self, **at: Number) -> AbstractRegion:
        """One point, as in `box.point(x=0, y=0)`, for a condition that fixes a constant."""
        from ._cloud import Cloud

        if set(at) != set(self.names):
            raise ValueError(f"A point needs a value for each of {self.names}, but got {at}.")
        return Cloud(self.box, as_table([[at[name] for name in self.names]], "The point"), None, whole=True)

    def __or__(self, other: Any) -> "AbstractDomain":
        return _algebra().Combination(self, "|", other)

    def __sub__(self, other: Any) -> "AbstractDomain":
        return _algebra().Combination(self, "-", other)

    def __and__(self, other: Any) -> "AbstractDomain":
        return _algebra().Combination(self, "&", other)

    def __mul__(self, other: "AbstractDomain") -> "AbstractDomain":
        return _algebra().Product(self, other)

    def holds(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        """`contains`, with as little allowance for rounding as the domain can manage."""
        return self.contains(points)

    def place_of(self, region: AbstractRegion | None, name: str) -> AbstractRegion:
        """Where the term `name` applies in a problem on this domain, if it was given `on=region`."""
        region = self if region is None else region
        if region.box.names != self.names:
            raise ValueError(f"The term {name!r} is on coordinates {region.box.names}, not {self.names}.")
        region.count(None, name)
        (region := region.within(self)).count(None, name)
        return region

    def cloud(self) -> Any:
        from ._cloud import Cloud

        return Cloud(self.box, self.scatter(_CLOUD, np.random.default_rng(0)), None)

    def scatter(self, count: int, random: np.random.Generator | None = None) -> Float[np.ndarray, "_ axes"]:
        """`count` even points, or fewer in a thin domain. Without `random`, no sampler draws them."""
        (low, high), drawn = np.array(self.bounds).T, count
        while True:
            points = low + (high - low) * scattered(drawn, len(low), random)
            if len(points := points[self.holds(points)]) >= count or drawn >= 2**22:
                return points[:count]
            drawn = min(int(1.1 * drawn * count / (len(points) + 1)) + drawn // 8, 2**22)


def _algebra() -> Any:
    from . import _shapes

    return _shapes


class Box(AbstractDomain):
    """A product of named intervals, as in `Box(x=(-1, 1), t=(0, 2), time="t")`.

    Args:
        time: The coordinate that is time, if any. `boundary` is then spatial, and `initial` is the start.
        parameters: The coordinates that are parameters of the equation, which `boundary` leaves out too.
        **bounds: A (low, high) for each coordinate, in the order of the model's inputs.
    """

    origin: Origin
    limits: Float[np.ndarray | Array, "axes 2"]
    """The bounds, measured from the origin."""
    coordinates: tuple[str, ...] = eqx.field(static=True)
    time: str | None = eqx.field(static=True)
    parameters: tuple[str, ...] = eqx.field(static=True)

    @checked
    def __init__(
        self, *, time: str | None = None, parameters: str | Sequence[str] = (), **bounds: Table
    ) -> None:
        if not bounds or set(bounds) & set(_RESERVED):
            raise ValueError(
                f"A box needs coordinates, as in `Box(x=(0, 1))`, none of them among {_RESERVED}."
            )
        table = np.concatenate([as_bounds(interval, [name]) for name, interval in bounds.items()])
        self.coordinates, self.time = tuple(bounds), time
        self.parameters = (parameters,) if isinstance(parameters, str) else tuple(parameters)
        self.origin, corners = split_origin(table.T)
        self.limits = corners.T
        for name in self.parameters if time is None else (time, *self.parameters):
            axis_of(self.names, name)

    @property
    def box(self) -> "Box":
        return self

    @property
    def time_axis(self) -> int:
        if self.time is None:
            raise ValueError('This box has no time: mark it, as in `Box(x=..., t=..., time="t")`.')
        return axis_of(self.names, self.time)

    @property
    def spatial(self) -> list[int]:
        """The axes that are neither time nor parameters."""
        return [axis for axis, name in enumerate(self.names) if name not in (self.time, *self.parameters)]

    @property
    def boundary(self) -> "Faces":
        """Both faces of every spatial coordinate."""
        return Faces(self, tuple((axis, side) for axis in self.spatial for side in (0, 1)))

    def resized(self, bounds: np.ndarray) -> "Box":
        intervals: dict[str, Any] = dict(zip(self.names, bounds, strict=True))
        return Box(time=self.time, parameters=self.parameters, **intervals)

    def around(self, other: "Box") -> "Box":
        """The smallest box that holds both."""
        low, high = np.stack([self.bounds, other.bounds]).T
        return self.resized(np.stack([low.min(1), high.max(1)], axis=1))

    def times(self, other: "Box") -> "Box":
        if set(self.names) & set(other.names) or (self.time and other.time):
            raise ValueError(
                f"A product needs different coordinates and one time at most: {self.names}, {other.names}."
            )
        intervals: dict[str, Any] = dict(
            zip(self.names + other.names, self.bounds + other.bounds, strict=True)
        )
        return Box(time=self.time or other.time, parameters=self.parameters + other.parameters, **intervals)

    def within(self, domain: AbstractDomain) -> AbstractRegion:
        return self if isinstance(domain, Box) else super().within(domain)

    @checked
    def face(self, **at: Number) -> "Faces":
        """One face, as in `box.face(x=-1)`. Join faces with `|`."""
        if len(at) != 1:
            raise ValueError(
                f"A face fixes one coordinate, as in `face(x=0)`, but got {at}. Join faces with `|`."
            )
        ((name, value),) = at.items()
        axis = axis_of(self.names, name)
        low, high = self.bounds[axis]
        side = int(value > (low + high) / 2)
        if not abs(value - (low, high)[side]) <= ROUNDING * (high - low):
            raise ValueError(f"The face {name}={value} selects no points: {name} runs from {low} to {high}.")
        return Faces(self, ((axis, side),))

    def place(self, unit: Float[Array, "points axes"]) -> tuple[Array, Array | None]:
        return (1 - unit) * self.limits[None, :, 0] + unit * self.limits[None, :, 1], None

    def contains(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        return np.all(np.abs(self.to_unit(points) - 0.5) <= 0.5 + ROUNDING, axis=1)

    def holds(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        return np.all(np.abs(self.to_unit(points) - 0.5) <= 0.5, axis=1)

    def to_unit(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        low, high = np.array(self.bounds).T
        return (points - low) / (high - low)


class Faces(AbstractRegion):
    """Some faces of a box. Each gets an equal share of the points, since axes may differ in their units."""

    box: Box
    faces: tuple[tuple[int, int], ...] = eqx.field(static=True)
    """The axis of each, and its side: 0 for low and 1 for high."""

    def within(self, domain: AbstractDomain) -> AbstractRegion:
        return self if isinstance(domain, Box) else super().within(domain)

    def __or__(self, other: Any) -> AbstractRegion:
        if not isinstance(other, Faces) or not eqx.tree_equal(self.box, other.box):
            return self.cloud() | other
        return Faces(self.box, tuple(sorted({*self.faces, *other.faces})))

    def place(self, unit: Float[Array, "points axes"]) -> tuple[Array, Array | None]:
        # Each face takes a run of consecutive points, which keeps a low-discrepancy sequence even on it.
        axes, sides = np.array(self.faces)[np.arange(len(unit)) * len(self.faces) // len(unit)].T[..., None]
        across = axes == np.arange(unit.shape[1])
        x, _ = self.box.place(jnp.where(across, sides.astype(unit.dtype), unit))
        return x, jnp.asarray((across * (2 * sides - 1))[:, self.box.spatial], x.dtype)

    def contains(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        axes, sides = np.array(self.faces).T
        on_a_face = np.any(np.abs(self.box.to_unit(points)[:, axes] - sides) <= ROUNDING, axis=1)
        return on_a_face & self.box.contains(points)

    def count(self, asked: int | None, name: str) -> int:
        if not self.faces:
            raise ValueError(f"The term {name!r} selects no points: a box without space has no boundary.")
        if asked is not None and asked < len(self.faces):
            raise ValueError(f"The term {name!r} has {asked} points for {len(self.faces)} faces.")
        return asked or len(self.faces) * (128 if len(self.box.names) > 1 else 1)

    def matching(self, inside: int) -> int:
        axes = len(self.box.names)
        return len(self.faces) * max(1, round(min(2.5 * inside ** (1 - 1 / axes), inside / (4 * axes))))


def box_named(names: Sequence[str] | None, bounds: Float[np.ndarray, "axes 2"]) -> Box:
    """The box with these bounds. Up to three coordinates are x, y and z by default."""
    names = "xyz"[: len(bounds)] if names is None else names
    intervals: dict[str, Any] = dict(zip(names, bounds, strict=False))
    if not len(intervals) == len(names) == len(bounds):
        raise ValueError(f"`names` needs {len(bounds)} different names, but is {tuple(names)}.")
    return Box(**intervals)


def box_around(xs: np.ndarray, names: Sequence[str] | None) -> Box:
    """The smallest box that holds the points, widened on axes where they do not vary beyond round-off."""
    low, high = xs.min(0), xs.max(0)
    constant = high - low <= 4 * np.spacing(np.abs(high))
    margin = np.where(constant, np.maximum(np.abs(high), 1), 0)
    return box_named(names, np.stack([low - margin, high + margin], axis=1))
