"""The coordinates in which each of an FBKAN's local networks works."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ._parts import AbstractGeometry
from ._windows import bump, supports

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


def subdomains_of(counts: tuple[int, ...], overlap: float, centres: Any, dtype: np.dtype) -> Subdomain:
    """Every window's subdomain, stacked."""
    members = np.indices(counts).reshape(len(counts), -1)
    axes = zip(counts, centres or [None] * len(counts), members, strict=True)
    profiles = [[part[own] for part in _profile(n, overlap, z)] for n, z, own in axes]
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


def whole_supports(subdomains: Subdomain) -> Subdomain:
    """The same with ranges that span their windows, for local models that are constant beyond bounds."""
    low, high = np.moveaxis(np.asarray(subdomains.support).clip(-1, 1), -1, 0)
    return eqx.filter_vmap(Subdomain)(
        jnp.asarray((low + high) / 2), jnp.asarray((high - low) / 2), subdomains.support
    )


def _profile(
    count: int, overlap: float, centres: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each window on an axis: points across it within the cube, its values there, and its support."""
    centres = np.linspace(-1, 1, count) if centres is None else centres
    ends = np.stack(supports(centres, overlap), axis=1) if count > 1 else np.array([[-5.0, 3.0]])
    z = np.linspace(ends[:, 0].clip(-1), ends[:, 1].clip(max=1), _SAMPLES, axis=1)
    depth = min(count - 1, int(overlap))
    near = np.arange(count) + np.arange(-depth, depth + 1)[:, None]
    low, high = np.moveaxis(ends[near.clip(0, count - 1), :, None], 2, 0)
    raw = bump((2 * z - low - high) / (high - low), np.cos) * ((near >= 0) & (near < count))[..., None]
    return z, raw[depth] / raw.sum(0), ends
