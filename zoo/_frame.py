"""The map between a user's units and the interval [-1, 1]."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.numerics import Bounds, Origin, absolute_bounds, displacement, split_origin
from ._parts import AbstractGeometry


class Frame(AbstractGeometry):
    """x = origin + centre + radius z, on each axis. The origin holds whatever float32 would round away."""

    origin: Origin
    centre: Float[Array, " axes"]
    radius: Float[Array, " axes"]

    def __init__(self, bounds: Float[np.ndarray, "axes 2"], dtype: np.dtype) -> None:
        origin, (low, high) = split_origin(bounds.T)
        self.origin = jnp.asarray(origin.astype(dtype))
        self.centre = jnp.asarray(((low + high) / 2).astype(dtype))
        self.radius = jnp.asarray(((high - low) / 2).astype(dtype))

    @property
    def bounds(self) -> Bounds:
        centre, radius = np.asarray(self.centre, float), np.asarray(self.radius, float)
        return absolute_bounds(self.origin, np.stack([centre - radius, centre + radius], axis=1))

    @property
    def is_identity(self) -> bool:
        return all(axis == (-1, 1) for axis in self.bounds)

    def to_unit(self, x: Float[Array, "axes points"], x0: Origin) -> Float[Array, "axes points"]:
        """The z of `x0 + x`."""
        z = (x + displacement(self.origin, x0)[:, None] - self.centre[:, None]) / self.radius[:, None]
        return z.astype(self.radius.dtype)

    def from_unit(self, z: Float[np.ndarray, "points axes"]) -> Float[np.ndarray, "points axes"]:
        """The x of each row of `z`, in float64."""
        low, high = np.array(self.bounds).T
        return low + (high - low) * (z + 1) / 2

    def shift(self, x0: Origin) -> Float[Array, " axes"]:
        """Where z = 0 lies, measured from `x0`."""
        return (displacement(x0, self.origin) + self.centre).astype(self.radius.dtype)
