"""Small numerical tools that keep precision."""

from collections.abc import Callable
from functools import partial

import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

Bounds = tuple[tuple[float, float], ...]

Origin = Float[np.ndarray | Array, "2 _"]
"""A point held as the sum of two float32 rows, which together keep 14 digits."""
ZERO = np.zeros((2, 1), np.float32)

einsum = partial(jnp.einsum, precision="highest")
"""Every product goes through this, since a GPU would otherwise round float32 factors to TF32."""


def split_origin(rows: Float[np.ndarray, "rows axes"]) -> tuple[np.ndarray, np.ndarray]:
    """An origin, and the rows measured from it, in float64. Both can be cast to float32 without harm.

    The origin is zero on every axis where the values are not far from zero.
    """
    low, high = rows.min(0).astype(float), rows.max(0).astype(float)
    centre = np.where(np.abs(low + high) > 16 * (high - low), (low + high) / 2, 0)
    coarse = centre.astype(np.float32)
    origin = np.array([coarse, (centre - coarse).astype(np.float32)], float)
    return origin, rows - locate(origin)


def locate(origin: Origin) -> Float[np.ndarray, " axes"]:
    """An origin in float64."""
    return np.asarray(origin, float).sum(0)


def displacement(start: Origin, end: Origin) -> Array:
    """The step from one origin to another, in which their large parts cancel first."""
    return jnp.subtract(end, start).sum(0)


def absolute_bounds(origin: Origin, limits: np.ndarray) -> Bounds:
    """Bounds in the user's units, from limits that are measured from an origin."""
    return tuple((float(low), float(high)) for low, high in locate(origin)[:, None] + limits)


def scattered(
    count: int, axes: int, random: np.random.Generator | None = None
) -> Float[np.ndarray, "count axes"]:
    """A Latin hypercube. Without `random` it is the same at every call, and no sampler draws it."""
    random = random or np.random.default_rng([count, axes, 0])
    strata = random.permuted(np.tile(np.arange(count), (axes, 1)), axis=1).T
    return (strata + random.random((count, axes))) / count


def take(table: Array, index: Array) -> Array:
    """`table[index]` for indices known to be in range, without the code that would guard them."""
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def gather_cost() -> int:
    """What a gather costs beside a dense product, counting a CPU's as one.

    On a GPU its gradient contends for a few addresses, while products are cheap. That figure is an estimate.
    """
    return 1 if jax.default_backend() == "cpu" else 4


def detached(compute: Callable[[], Array]) -> Array:
    """The result of a user's function, through a program that holds copies of the NumPy arrays that it reads.

    While any program holds such an array, JAX 0.10 to 0.12 give it that program's precision in every other.
    The same function could then not be traced in both float32 and float64.
    """
    closed = jax.make_jaxpr(compute)()
    constants = [array if isinstance(array, jax.Array) else np.array(array) for array in closed.consts]
    return jax.core.eval_jaxpr(closed.jaxpr, constants)[0]


def generator(key: Array, *streams: int) -> np.random.Generator:
    """A NumPy generator that a JAX key determines, for draws on the host."""
    return np.random.default_rng([*np.asarray(jax.random.key_data(key)).tolist(), *streams])


def relative_distance(values: ArrayLike, truth: ArrayLike) -> float:
    """The relative L2 error, or the root-mean-square error if the truth is zero everywhere."""
    truth = np.asarray(truth, float)
    return float(np.sqrt(np.mean((np.asarray(values) - truth) ** 2) / (np.mean(truth**2) or 1)))


def curve_order(x: Float[np.ndarray, "points axes"]) -> Int[np.ndarray, " points"]:
    """The points' order along Morton's curve, on which neighbours are mostly near in space too."""
    unit = rescaled(x[:, :60])
    bits = min(60 // unit.shape[1], 2 + len(x).bit_length() // unit.shape[1] * 2)
    cells, keys = (unit.T * (2**bits - 1)).round().astype(np.int64), 0
    for bit in reversed(range(bits)):
        for axis in cells:
            keys = 2 * keys + (axis >> bit & 1)
    return np.argsort(keys)


def rescaled(x: Float[np.ndarray, "points axes"]) -> Float[np.ndarray, "points axes"]:
    """Each column, from 0 to 1."""
    span = np.ptp(x, axis=0)
    return (x - x.min(0)) / np.where(span > 0, span, 1)
