"""What an equation sees: the solution `u` and the point `p`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped

from .._common.checks import as_table
from .._common.jets import Partial
from .._common.numerics import detached


class Unknowns(dict):
    """A problem's unknowns by name. It notes which are read."""

    def __init__(self, values: Any) -> None:
        super().__init__(values or {})
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise ValueError(f"There is no unknown {name!r}: the problem's `unknowns` are {list(self)}.")
        self.read.add(name)
        value = super().__getitem__(name)
        return value if callable(value) else jnp.asarray(value)


class Point:
    """One point. `p.x` is its coordinate named x, and `p.coordinates` holds them all."""

    def __init__(
        self, names: tuple[str, ...], x: Array | tuple[Array, ...], normal: Array | None, unknowns: Any = None
    ) -> None:
        self._names, self._x, self._normal = names, x, normal
        self.unknowns = unknowns if isinstance(unknowns, Unknowns) else Unknowns(unknowns)

    @property
    def coordinates(self) -> Float[Array, " axes"]:
        return jnp.asarray(self._x)

    @property
    def normal(self) -> Array:
        """The outward unit normal, with one entry for each spatial coordinate."""
        if self._normal is None:
            raise ValueError("`p.normal` exists only at points that are drawn on a boundary.")
        return self._normal

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._x[axis_of(self._names, name)]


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

    def gradient(self, *coordinates: str) -> Array:
        """The first derivatives along some coordinates, on a last axis: `u.gradient("x", "y")`."""
        if not coordinates:
            raise ValueError(f"Name the coordinates of the gradient, as in `gradient{self._names}`.")
        return jnp.stack([self.d(name) for name in coordinates], axis=-1)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> "Solution":
        return self.only((index,))

    def only(self, outputs: tuple[int, ...] | None) -> "Solution":
        """Some of the outputs, or all of them for `None`."""
        if outputs is None:
            return self
        for index in outputs:
            if not -self._size <= index < self._size:
                raise IndexError(f"The equation reads u[{index}], but the model has {self._size} outputs.")
        return Solution(self._names, len(outputs), lambda n: jnp.stack([self._read(n)[i] for i in outputs]))


def as_vector(value: Any, what: str, size: int | None = None) -> Shaped[Array, " components"]:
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


def axis_of(names: tuple[str, ...], name: str) -> int:
    if name not in names:
        raise ValueError(f"There is no coordinate {name!r}: the coordinates are {', '.join(names)}.")
    return names.index(name)


def evaluate(
    function: Callable[[Point], Any],
    names: tuple[str, ...],
    xs: np.ndarray,
    normals: np.ndarray | None = None,
    what: str = "The reference solution",
) -> Float[np.ndarray, "points outputs"]:
    """A function of `p` at each row of `xs`, in float64 whatever JAX's default is."""

    def at(row: tuple[Array, Array | None]) -> Array:
        return detached(lambda: as_vector(function(Point(names, *row)), what))

    with jax.enable_x64():
        values = jax.jit(lambda rows: jax.lax.map(at, rows, batch_size=1024))((xs.astype(float), normals))
        return as_table(np.asarray(values, float), what)


def chosen(
    condition: Callable[[Point], Any], names: tuple[str, ...], xs: np.ndarray, normals: np.ndarray | None
) -> np.ndarray:
    """Whether each row of `xs` meets a condition."""
    answers = evaluate(condition, names, xs, normals, "The condition") if len(xs) else np.zeros((0, 1))
    if answers.shape[1] != 1 or not np.isin(answers, (0, 1)).all():
        raise ValueError("The condition must give one Boolean at a point, as `lambda p: p.x > 0` does.")
    return answers[:, 0] == 1
