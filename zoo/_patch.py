"""The INN paper's Q = 2 shape functions."""

import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float

from .._common.activations import Activation, continuity_of
from .._common.checks import Integer, Number, at_least, checked
from . import kernels
from ._reproducing import AbstractReproducing, Learned, Polynomial
from ._shapes import AbstractBasis, within

_FITTED_DEGREE = 10
"""Shape functions that are not piecewise polynomials are held as their interpolants of this degree."""


class Patch(AbstractBasis):
    """Each node interpolates its patch of neighbours, and hat functions blend the two that meet on a segment.

    Args:
        size: The paper's s: a patch reaches this many nodes to each side. `None` is the whole axis.
        order: The paper's P: the degree of the polynomials, or the number of functions, that are reproduced.
        shifted: Whether a patch near an end slides inward to keep its 2s + 1 nodes, or is cut as published.
        kernel: A radial function from `kanzoo.zoo.kernels`, or your own.
        dilation: The kernel's reach, in node spacings. By default 20 or more for the cubic, and else 1.
        activation: `Harmonics` or `Learned`, to reproduce other functions than polynomials.
    """

    activation: AbstractReproducing
    reach: int | None = eqx.field(static=True)
    order: int = eqx.field(static=True)
    shifted: bool = eqx.field(static=True)
    kernel: Activation = eqx.field(static=True)
    dilation: float | None = eqx.field(static=True)

    @checked
    def __init__(
        self,
        size: Integer | None = 2,
        order: Integer = 2,
        *,
        shifted: bool = False,
        kernel: Activation = kernels.cubic,
        dilation: Number | None = None,
        activation: AbstractReproducing | None = None,
    ) -> None:
        self.reach = None if size is None else at_least(1, size, "`size`")
        self.order = at_least(int(isinstance(activation, Learned)), order, "`order`")
        if size is not None and order > size * (1 + shifted):
            raise ValueError(
                f"A patch of size {size} allows order {size * (1 + shifted)} at most: raise `size`"
                + ("." if shifted else ", or set `shifted=True`, which doubles the order allowed.")
            )
        if dilation is not None and not 0 < dilation < math.inf:
            raise ValueError(f"`dilation` must be positive and finite, but is {dilation}.")
        self.shifted, self.kernel, self.activation = shifted, kernel, activation or Polynomial()
        self.dilation = None if dilation is None else float(dilation)

    @property
    def degree(self) -> int:
        return max(3, self.order) + 1 if self.is_plain else max(_FITTED_DEGREE, self.order + 1)

    @property
    def continuity(self) -> float:
        return _kernel_continuity(self.kernel)

    @property
    def highest_order(self) -> float:
        return min(self.continuity + 1, self.order)

    @property
    def is_plain(self) -> bool:
        """Whether the kernel acts as |r|³: a wide cubic spline does, as the polynomials absorb the rest."""
        wide = self.dilation is None or self.dilation >= 4 * (self.reach or math.inf)
        return (
            self.kernel is kernels.cubic
            and wide
            and self.order > 0
            and isinstance(self.activation, Polynomial)
        )

    def size(self, segments: int) -> int:
        return segments + 1

    def check(self, segments: int) -> None:
        if segments < self.order:
            raise ValueError(
                f"Order {self.order} needs that many segments, not {segments}: lower the `order`."
            )

    def first(self, segment: Any, segments: int) -> Any:
        reach = self.reach or segments
        return (segment - reach).clip(0, max(segments - 2 * reach - 1, 0))

    def sample(self, nodes: Float[Array, " nodes"], t: np.ndarray) -> Float[Array, "segments active samples"]:
        segments, x = len(nodes) - 1, within(nodes, t)
        reach, segment = self.reach or segments, np.arange(segments)[:, None]
        if reach * (1 + self.shifted) >= segments:  # Every node has the same patch.
            weights = self._interpolate(nodes, jnp.ones(len(nodes), bool), x.ravel())
            return weights.reshape(len(nodes), *x.shape).swapaxes(0, 1)
        active = self.first(segment, segments) + np.arange(min(2 * reach + 2, len(nodes)))
        owners = np.stack([segment, segment + 1])
        centres = owners.clip(reach, segments - reach) if self.shifted else owners
        interpolate = jax.vmap(jax.vmap(self._interpolate), (None, 0, None))
        left, right = interpolate(nodes[active], jnp.asarray(np.abs(active - centres) <= reach), x)
        return (1 - t[None, None]) * left + t[None, None] * right

    def _interpolate(
        self, nodes: Float[Array, " nodes"], member: Bool[Array, " nodes"], x: Float[Array, " points"]
    ) -> Float[Array, "nodes points"]:
        """The weights at `x` of radial basis interpolation on the nodes that are members of a patch."""
        count, points = len(nodes), jnp.concatenate([nodes, x])
        low, high = nodes.min(where=member, initial=1), nodes.max(where=member, initial=-1)
        distances = (nodes[:, None] - points[None]) / (high - low)
        radial = self._radial(distances, (member.sum() - 1).astype(x.dtype), count) * member[:, None]
        local = (2 * points - low - high) / (high - low)
        reproduced = jnp.stack([jnp.ones_like(points), *self.activation((points + 1) / 2, local, self.order)])
        # Any basis of the same span gives the same weights, and an orthonormal one loses the fewest digits.
        scale = jnp.linalg.qr(jax.lax.stop_gradient(reproduced[:, :count] * member[None]).T, mode="r")
        rows = jnp.concatenate([radial, solve_triangular(scale, reproduced, trans=1)])
        left = rows[:, :count] * member[None] + jnp.eye(len(rows), count, dtype=x.dtype) * ~member[None]
        moments = jnp.concatenate([left, jnp.pad(left[count:].T, ((0, len(rows) - count), (0, 0)))], axis=1)
        return jnp.linalg.solve(moments, rows[:, count:])[:count]

    def _radial(self, distances: Array, spacings: Array, count: int) -> Array:
        """The kernel at distances given in patch widths."""
        if self.is_plain:
            return 8 * jnp.abs(distances) * distances**2
        usual = max(20, 4 * (self.reach or count)) if self.kernel is kernels.cubic else 1
        return self.kernel(jnp.abs(distances) * spacings / (self.dilation or usual))


def _kernel_continuity(kernel: Activation) -> float:
    """1 if the kernel is smooth and flat at zero, since the blend is no smoother than that, and else 0."""
    with jax.ensure_compile_time_eval():
        return int(jax.grad(kernel)(0.0) == 0 and continuity_of(kernel) >= 1)
