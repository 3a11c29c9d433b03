"""The partition of unity that blends an FBKAN's subdomains (equations 8 to 10 of the FBKAN paper)."""

import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from .._common.jets import Jet, Partials, derivatives, order_of, product, total
from ._barrier import barrier
from ._parts import AbstractGeometry

CONTINUITY = 3
"""A window meets zero as the fourth power of the distance."""


def bump(s: Any, cos: Callable[[Any], Any]) -> Any:
    """A window before normalisation, s half-widths from its centre: (1 + cos πs)² / 4, in a stable form."""
    return ((abs(s) < 1) * cos(math.pi / 2 * s)) ** 4


def supports(centres: Any, overlap: Any) -> tuple[Any, Any]:
    """Each window's low and high end: half the overlap away, counted in centres."""
    xp, index = centres.__array_namespace__(), np.arange(len(centres), dtype=centres.dtype)

    def end(place: Any) -> Any:
        below = xp.clip(xp.floor(place), 0, len(centres) - 2).astype(np.int32)
        return centres[below] + (place - below.astype(centres.dtype)) * xp.diff(centres)[below]

    return end(index - overlap / 2), end(index + overlap / 2)


class Windows(AbstractGeometry):
    """Windows on the cube [-1, 1]ᵈ, numbered in row-major order."""

    overlap: Float[Array, ""]
    counts: tuple[int, ...] = eqx.field(static=True)
    depths: tuple[int, ...] = eqx.field(static=True)
    """On each axis, the most windows that can cover one point."""
    centres: tuple[Float[Array, " _"] | None, ...] | None = None
    """On each axis, the centres, or `None` if they are even."""

    def __init__(self, counts: tuple[int, ...], overlap: float, centres: Any, dtype: np.dtype) -> None:
        if not 1 < overlap < math.inf:
            raise ValueError(
                f"`overlap` is {overlap}, which leaves gaps between subdomains: use more than 1."
            )
        self.overlap = jnp.asarray(np.array(overlap, dtype))
        self.counts, self.centres = counts, jax.tree.map(lambda z: jnp.asarray(z.astype(dtype)), centres)
        self.depths = tuple(min(count, math.ceil(overlap)) for count in counts)

    def cover(
        self, z: Float[Array, "axes points"], partials: Partials
    ) -> tuple[Int[Array, "depth points"], Jet]:
        """The subdomains that may hold each point, and the jet of their windows there."""
        axes = range(len(self.counts))
        indices, factors = zip(*(self.along(axis, z[axis], order_of(partials)) for axis in axes), strict=True)
        strides = [math.prod(self.counts[axis + 1 :]) for axis in axes]
        subdomains = total(self._expand(indices[axis] * strides[axis], axis) for axis in axes)
        jet = {n: product(self._expand(factors[a][n.count(a)], a) for a in axes) for n in partials}
        return subdomains, jet

    def along(self, axis: int, z: Float[Array, " points"], order: int) -> tuple[Array, list[Array]]:
        """One axis' factor of each window that may cover `z`: its index, and its derivatives."""
        count, depth = self.counts[axis], self.depths[axis]
        spacings, centres = (count - 1) / 2, self.centres[axis] if self.centres else None
        place = (
            (z + 1) * spacings
            if centres is None
            else jnp.interp(z, centres, jnp.arange(count, dtype=z.dtype))
        )
        first = jnp.floor(place - self.overlap / 2).astype(jnp.int32) + 1
        index = barrier(jnp.clip(first, 0, count - depth)[None] + np.arange(depth, dtype=np.int32)[:, None])

        def windows(z: Array) -> Array:
            if centres is None:
                s = ((z[None] + 1) * spacings - index.astype(z.dtype)) * (2 / self.overlap)
            else:
                low, high = (ends[index] for ends in supports(centres, self.overlap))
                s = (2 * z[None] - low - high) / (high - low)
            raw = bump(s, lambda angle: barrier(jnp.cos(angle)))
            return raw / total(list(raw))[None]

        return index, [barrier(factor) for factor in derivatives(windows, z, order)]

    def _expand(self, factor: Array, axis: int) -> Array:
        """From one row for each window on an axis to one row for each combination of windows."""
        shape = [depth if a == axis else 1 for a, depth in enumerate(self.depths)]
        points = factor.shape[-1]
        return jnp.broadcast_to(factor.reshape(*shape, points), (*self.depths, points)).reshape(-1, points)
