"""Small numerical tools that keep precision."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

Bounds = tuple[tuple[float, float], ...]

einsum = partial(jnp.einsum, precision="highest")
"""Every product goes through this, since a GPU would otherwise round float32 factors to TF32."""


def split_origin(rows: Float[np.ndarray, "rows axes"]) -> tuple[np.ndarray, np.ndarray]:
    """An origin, and the rows measured from it, in float64. Both can be cast to float32 without harm.

    The origin is exact in float32, and is zero on every axis where the values are not far from zero.
    """
    low, high = rows.min(0).astype(float), rows.max(0).astype(float)
    centre = (low + high) / 2
    origin = np.where(np.abs(centre) > 8 * (high - low), centre, 0).astype(np.float32).astype(float)
    return origin, rows - origin


def absolute_bounds(origin: np.ndarray, limits: np.ndarray) -> Bounds:
    """Bounds in the user's units, from limits that are measured from an origin."""
    return tuple((float(low), float(high)) for low, high in origin[:, None] + limits)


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


def generator(key: Array, *streams: int) -> np.random.Generator:
    """A NumPy generator that a JAX key determines, for draws on the host."""
    return np.random.default_rng([*np.asarray(jax.random.key_data(key)).tolist(), *streams])


def relative_distance(values: ArrayLike, truth: ArrayLike) -> float:
    """The relative L2 error, or the root-mean-square error if the truth is zero everywhere."""
    truth = np.asarray(truth, float)
    return float(np.sqrt(np.mean((np.asarray(values) - truth) ** 2) / (np.mean(truth**2) or 1)))
