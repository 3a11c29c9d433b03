"""What all models share: units, the rule outside the bounds, and the public ways to evaluate them."""

import abc
from collections.abc import Sequence
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree, Real, TypeCheckError

from .._common.checks import Integer, Table, as_bounds, at_least, checked
from .._common.field import AbstractField, Plan
from .._common.jets import Jet, Partials, closure, stretch
from .._common.numerics import ZERO, Bounds, Origin
from ._barrier import barrier
from ._chunks import Chunks, chunked, subdomains_in
from ._frame import Frame
from ._parts import as_dtype, fixed_geometry
from ._whole import is_closed, plain_jet, whole_jet

SLACK = 1e-5
"""A point this far beyond [-1, 1] is on the bound: rounding put it there."""


class AbstractModel(AbstractField):
    """A model from the user's units to the user's units, around a network on the cube [-1, 1]ᵈ."""

    inputs: eqx.AbstractVar[Frame]
    outputs: eqx.AbstractVar[Frame]
    footprint: eqx.AbstractVar[int]
    """Roughly how many numbers are held at once for each point evaluated."""
    is_untrained: eqx.AbstractVar[bool]
    """Whether its parameters are still as they were drawn, so that it has nothing to lose."""
    bounded: eqx.AbstractVar[bool]
    """Whether a point outside the bounds gets the value of the nearest point inside."""

    @abc.abstractmethod
    def unit_plan(self, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        """`plan` on the cube. `partials` holds the lower partials of each of its members."""

    @abc.abstractmethod
    def unit_jet(self, plan: PyTree, partials: Partials) -> Jet:
        """`evaluate` on the cube."""

    @property
    def in_size(self) -> int:
        return self.inputs.radius.shape[-1]

    @property
    def out_size(self) -> int:
        return self.outputs.radius.shape[-1]

    @property
    def dtype(self) -> np.dtype:
        return self.inputs.radius.dtype

    @property
    def bounds(self) -> Bounds:
        """One (low, high) for each input."""
        return self.inputs.bounds

    @property
    def grading(self) -> dict[int, np.ndarray]:
        """For each axis on which the model is finer in some places, points on [-1, 1] that are as uneven."""
        return {}

    def __call__(self, x: Table, *, key: Any = None) -> Float[Array, " outputs"]:
        """The value at one point, of shape (inputs,). `key` is ignored, as in Equinox's own layers."""
        return _value(self, _as_array(x))

    @checked
    def jet(self, xs: Table, partials: Sequence[Sequence[Integer]]) -> list[Array]:
        """Partial derivatives at a batch of points in one pass, each of shape (points, outputs).

        Args:
            xs: The points, of shape (points, inputs).
            partials: The axes to differentiate along: `()` is the value, `(0, 0)` is ∂²/∂x₀².
        """
        points = jnp.asarray(_as_array(xs))
        points = points[:, None] if points.ndim == self.in_size == 1 else points
        self._require(points, f"_ {self.in_size}", f"(points, {self.in_size})")
        names = [tuple(sorted(map(int, name))) for name in partials]
        if not all(0 <= axis < self.in_size for name in names for axis in name):
            raise ValueError(f"The model's axes are 0 to {self.in_size - 1}, but `partials` is {partials}.")
        jet = _jet(self, points, tuple(names))
        return [jet[name] for name in names]

    def plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin = ZERO) -> Plan:
        if chunks := chunked(self, x, closure(partials), x0):
            return Plan(partials, chunks)
        return self.whole_plan(x, partials, x0)

    def lasting_plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin) -> Plan:
        """Routing points to subdomains once saves more than chunks do."""
        return (self.whole_plan if subdomains_in(self) > 1 else self.plan)(x, partials, x0)

    def whole_plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin) -> Plan:
        self = fixed_geometry(self)
        z, slopes = self.to_unit(x, x0)
        return Plan(partials, (slopes, self.unit_plan(barrier(z), closure(partials))))

    def evaluate(self, plan: Plan, u0: Origin = ZERO) -> Jet:
        if isinstance(plan.data, Chunks):
            return plan.data.jet(self, plan.partials, u0)
        self, (slopes, inner) = fixed_geometry(self), plan.data
        jet = stretch(self.unit_jet(inner, closure(plan.partials)), slopes[:, None])
        zero = jnp.zeros_like(jet[()])
        jet = {name: (zero + jet.get(name, 0)) * self.outputs.radius[:, None] for name in plan.partials}
        return {name: u if name else u + self.outputs.shift(u0)[:, None] for name, u in jet.items()}

    def to_unit(self, x: Float[Array, "points inputs"], x0: Origin) -> tuple[Array, Array]:
        """The points `x0 + x` on the cube, and dz/dx there, with the points on the last axis."""
        z, slopes = self.inputs.to_unit(x.T, x0), 1 / self.inputs.radius[:, None]
        if not self.bounded:
            return z, slopes
        outside = jnp.abs(z) > 1 + SLACK
        return jnp.where(outside, jnp.sign(z), z), jnp.where(outside, 0, slopes)

    def _require(self, x: Array, shape: str, expected: str) -> None:
        if not isinstance(x, Real[Array, shape]):  # pyright: ignore[reportArgumentType]
            raise TypeCheckError(f"Got {x.dtype} of shape {x.shape}; this takes reals of shape {expected}.")


def _as_array(x: Table) -> np.ndarray | Array:
    if isinstance(x, np.ndarray | Array):
        return x
    return np.asarray(x, float) if hasattr(x, "iloc") else jnp.asarray(x)


# A model's leaves are all arrays, and `jax.jit` is called in a tenth of the time of Equinox's.
@jax.jit
def _value(model: AbstractModel, x: Array) -> Array:
    point = jnp.atleast_1d(x)
    model._require(point, str(model.in_size), f"({model.in_size},), and `predict` takes a batch")
    return _jet(model, point[None], ((),))[()][0]


@partial(jax.jit, static_argnums=2)
def _jet(model: AbstractModel, x: Array, partials: Partials) -> Jet:
    return (whole_jet if is_closed(model) and x.shape[0] != 0 else plain_jet)(model, x, partials)


def frames(in_size: int, out_size: int, bounds: Table, dtype: Any) -> tuple[Frame, Frame]:
    """The input and output frames of a new model."""
    dtype = as_dtype(dtype)
    inputs = as_bounds(bounds, [f"input {axis}" for axis in range(in_size)])
    return Frame(inputs, dtype), Frame(cube(out_size), dtype)


def cube(axes: int) -> Float[np.ndarray, "axes 2"]:
    return np.tile([-1.0, 1.0], (axes, 1))


Sizes = Sequence[Integer] | np.ndarray


def as_widths(widths: Sizes) -> list[int]:
    if len(widths) < 2:
        raise ValueError(f"`widths` runs from inputs to outputs, as in [2, 10, 1], but is {widths}.")
    return [at_least(1, width, "Each width") for width in widths]


def one_each(value: Integer | Sizes, count: int, name: str, of: str) -> tuple[int, ...]:
    """A positive size for each of `count` layers or axes, from one for all or one for each."""
    values = np.full(count, value) if isinstance(value, Integer) else np.asarray(value)
    if values.shape != (count,):
        raise ValueError(f"`{name}` takes one number, or one for each of {count} {of}, but is {value}.")
    return tuple(at_least(1, size, f"`{name}`") for size in values)
