"""Radial kernels for `Patch`, as functions of the distance over the dilated spacing."""

import jax.numpy as jnp
from jaxtyping import Array


def cubic(z: Array) -> Array:
    """The cubic spline, which all the published settings use."""
    return jnp.where(z <= 0.5, 2 / 3 - 4 * z**2 * (1 - z), 4 / 3 * jnp.maximum(1 - z, 0) ** 3)


def gaussian(z: Array) -> Array:
    """exp(-z²). It is nearly singular at the cubic's dilation of 20."""
    return jnp.exp(-(z**2))


def exponential(z: Array) -> Array:
    """exp(-z). Its cusp leaves the shape functions only C⁰."""
    return jnp.exp(-z)


def cosine(z: Array) -> Array:
    """(1 + cos z) / 2 up to π."""
    return jnp.where(z < jnp.pi, (1 + jnp.cos(z)) / 2, 0)
