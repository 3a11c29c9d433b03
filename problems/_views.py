"""What an equation sees: the solution `u` and the point `p`."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, Real

from .._common.jets import Partial
from ._regions import axis_of


class Point:
    """One point. `p.x` is its coordinate named x, and `p.coordinates` holds them all."""

    def __init__(
        self, names: tuple[str, ...], coordinates: Float[Array, " axes"], normal: Array | None
    ) -> None:
        self._names, self.coordinates, self._normal = names, coordinates, normal

    @property
    def normal(self) -> Array:
        """The outward unit normal, with one entry for each spatial coordinate."""
        if self._normal is None:
            raise ValueError("`p.normal` exists only at points that are drawn on a boundary.")
        return self._normal

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_"):
            raise AttributeError(name)
        return self.coordinates[axis_of(self._names, name)]


class Solution:
    """The model at one point. With one output its values are scalars; with several, `u[i]` is one of them."""

    def __init__(self, names: tuple[str, ...], size: int, read: Callable[[Partial], Array]) -> None:
        self._names, self._size, self._read = names, size, read

    @property
    def value(self) -> Array:
        return self.d()

    def d(self, *coordinates: str) -> Array:
        """A partial derivative: `u.d("x", "x")` is ∂²u/∂x²."""
        values = self._read(tuple(sorted(axis_of(self._names, name) for name in coordinates)))
        return values[0] if self._size == 1 else values

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> "Solution":
        if not -self._size <= index < self._size:
            raise IndexError(f"The equation reads u[{index}], but the model has {self._size} outputs.")
        return Solution(self._names, 1, lambda name: self._read(name)[index, None])


def as_vector(value: Any, what: str, size: int | None = None) -> Real[Array, " components"]:
    """What a user's function returned for one point, without stray axes. A scalar serves for any `size`."""
    if value is None or isinstance(value, Solution):
        raise TypeError(f"{what} must be a number or a vector, such as `u.value`, but is {value}.")
    is_list = isinstance(value, tuple | list)
    array = jnp.concatenate([as_vector(part, what) for part in value]) if is_list else jnp.asarray(value)
    if jnp.iscomplexobj(array):
        raise TypeError(f"{what} is complex: return its real and imaginary parts as two components.")
    if array.squeeze().ndim > 1 or array.size not in (1, size or array.size or 1):
        raise ValueError(f"{what} has shape {array.shape} at one point; expected () or ({size or 'n'},).")
    return jnp.broadcast_to(array.ravel(), (size or array.size,))
