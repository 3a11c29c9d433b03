"""The coordinates in which each of an FBKAN's local networks works."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.jets import product
from ._parts import AbstractGeometry
from ._windows import Windows

THRESHOLD = 1e-4
"""A grid spans the part of the domain where its window exceeds this (section 2.4 of the FBKAN paper)."""
_SAMPLES = 1025


class Subdomain(AbstractGeometry):
    """A subdomain's grid range, as a centre and a radius on the model's cube, and its window's support."""

    centre: Float[Array, " axes"]
    radius: Float[Array, " axes"]
    support: Float[Array, "axes 2"]

    def localise(self, z: Float[Array, "axes points"]) -> Float[Array, "axes points"]:
        """Map the grid range to [-1, 1]. Points that the window ignores stop at its edge, and stay finite."""
        inside = jnp.clip(z, self.support[:, :1], self.support[:, 1:])
        return (inside - self.centre[:, None]) / self.radius[:, None]


@eqx.filter_jit
def subdomains_of(windows: Windows) -> Subdomain:
    """Every window's subdomain, stacked."""
    axes = range(len(windows.counts))
    members = np.indices(windows.counts).reshape(len(axes), -1)
    profiles = [[array[members[axis]] for array in _profile(windows, axis)] for axis in axes]
    peaks = [values.max(axis=1, keepdims=True) for _, values in profiles]
    lows, highs = [], []
    for (z, values), peak in zip(profiles, peaks, strict=True):
        spanned = values * (product(peaks) / peak) > THRESHOLD
        # With a vast overlap in many dimensions a window may nowhere reach the threshold.
        spanned |= ~spanned.any(axis=1, keepdims=True)
        lows.append(z.min(axis=1, where=spanned, initial=1))
        highs.append(z.max(axis=1, where=spanned, initial=-1))
    low, high = jnp.stack(lows, axis=1), jnp.stack(highs, axis=1)
    supports = jnp.stack([windows.supports(axis)[members[axis]] for axis in axes], axis=1)
    return eqx.filter_vmap(Subdomain)((low + high) / 2, (high - low) / 2, supports)


def _profile(windows: Windows, axis: int) -> tuple[Array, Array]:
    """Points across each of an axis' factors, within the cube, and the factor's values there."""
    low, high = jnp.clip(windows.supports(axis), -1, 1).T
    z = jnp.linspace(low, high, _SAMPLES, axis=1)
    index, (values,) = windows.along(axis, z.ravel(), 0)
    own = index == (jnp.arange(z.size) // _SAMPLES)[None]
    return z, jnp.where(own, values, 0).sum(axis=0).reshape(z.shape)
