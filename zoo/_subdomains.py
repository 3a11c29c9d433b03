"""The coordinates in which each of an FBKAN's local networks works."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ._parts import AbstractGeometry
from ._windows import bump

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


def subdomains_of(counts: tuple[int, ...], overlap: float, dtype: np.dtype) -> Subdomain:
    """Every window's subdomain, stacked."""
    members = np.indices(counts).reshape(len(counts), -1)
    profiles = [[part[own] for part in _profile(n, overlap)] for n, own in zip(counts, members, strict=True)]
    peaks = np.stack([values.max(axis=1, keepdims=True) for _, values, _ in profiles])
    ranges = []
    for (z, values, _), peak in zip(profiles, peaks, strict=True):
        spanned = values * (peaks.prod(0) / peak) > THRESHOLD
        # With a vast overlap in many dimensions a window may nowhere reach the threshold.
        spanned |= ~spanned.any(axis=1, keepdims=True)
        ranges.append([z.min(axis=1, where=spanned, initial=1), z.max(axis=1, where=spanned, initial=-1)])
    low, high = np.transpose(ranges, (1, 2, 0))
    fields = (low + high) / 2, (high - low) / 2, np.stack([support for *_, support in profiles], axis=1)
    return eqx.filter_vmap(Subdomain)(*(jnp.asarray(field.astype(dtype)) for field in fields))


def _profile(count: int, overlap: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each window on an axis: points across it within the cube, its values there, and its support."""
    spacing = 2 / max(count - 1, 1)
    centres, reach = np.linspace(-1, 1, count), spacing * overlap / 2 if count > 1 else 4
    supports = centres[:, None] + [-reach, reach]
    low, high = supports.clip(-1, 1).T
    z = np.linspace(low, high, _SAMPLES, axis=1)
    depth = min(count - 1, int(overlap))
    near = np.arange(count) + np.arange(-depth, depth + 1)[:, None]
    raw = (
        bump((z + 1 - spacing * near[..., None]) / reach, np.cos) * ((near >= 0) & (near < count))[..., None]
    )
    return z, raw[depth] / raw.sum(0), supports
