"""Cholesky's factorisation of normal equations whose blocks lie in a band."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from ..._common.devices import Devices
from ..._common.numerics import einsum
from ..._common.stencil import Stencil
from ._normal import Blocks, Gram


def panels(stencil: Stencil, owners: int = 1) -> tuple[int, int]:
    """How many blocks are eliminated at once, and how many later ones they reach."""
    reach = max(stencil.offsets)
    if owners > 1:  # No panel may straddle two devices.
        return max(n for n in range(1, panels(stencil)[0] + 1) if stencil.count // owners % n == 0), reach
    if 2 * reach >= stencil.count - 1 or stencil.parameters <= 512:
        return stencil.count, 0
    return max(-(-reach // 3), -(-128 // stencil.size)), reach


class Banded(eqx.Module):
    """U, where UᵀU is a damped Gram matrix, as panels of rows that start on the diagonal."""

    squares: Float[Array, "panels height height"]
    wings: Float[Array, "panels height reach"]
    owners: Devices = eqx.field(static=True)
    corrections: ClassVar[int] = 12
    """How many further solves a step can afford."""

    def __init__(self, stencil: Stencil, gram: Gram, damping: Blocks, owners: Devices) -> None:
        (self.squares, self.wings), self.owners = _factorise(stencil, gram, damping, owners), owners

    @eqx.filter_jit
    def solve(self, vector: Blocks) -> Blocks:
        count, height, reach = self.wings.shape
        padded = jnp.pad(vector.ravel(), (0, count * height - vector.size)).reshape(count, height)

        def forward(owed: Array, panel: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            square, wing, part = panel
            owed = jnp.pad(owed, (0, height))
            y = solve_triangular(square.T, part - owed[:height], lower=True)
            return owed[height:] + einsum("h,hr->r", y, wing), y

        def backward(later: Array, panel: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            square, wing, y = panel
            x = solve_triangular(square.T, y - einsum("hr,r->h", wing, later), lower=True, trans=1)
            return jnp.concatenate([x, later])[:reach], x

        zeros = jnp.zeros(reach, vector.dtype)
        ys = self.owners.relay(forward, zeros, (self.squares, self.wings, padded))
        xs = self.owners.relay(backward, zeros, (self.squares, self.wings, ys), reverse=True)
        return self.owners.placed(xs.ravel()[: vector.size].reshape(vector.shape))


@eqx.filter_jit
def _factorise(stencil: Stencil, gram: Gram, damping: Blocks, owners: Devices) -> tuple[Array, Array]:
    """The frontal method. The factor is NaN if the matrix is not positive definite."""
    (blocks, reach), size = panels(stencil, len(owners)), stencil.size
    height = blocks * size
    distance = np.arange(blocks + reach) - np.arange(blocks)[:, None]
    diagonal = np.searchsorted(stencil.diagonals, distance).astype(np.int32)
    stored = np.isin(distance, stencil.diagonals)
    damping = jnp.pad(damping, ((0, -stencil.count % blocks), (0, 0)), constant_values=1).reshape(-1, height)

    def eliminate(owed: Array, panel: tuple[Array, Array], gram: Array) -> tuple[Array, tuple[Array, Array]]:
        start, damping = panel
        block = start + np.arange(blocks, dtype=np.int32)[:, None]
        rows = gram.at[block % len(gram), diagonal].get(mode="clip")
        rows = jnp.where((stored & (block < stencil.count))[..., None, None], rows, 0)
        owed = jnp.pad(owed, (0, height))
        rows = rows.swapaxes(1, 2).reshape(height, -1) - owed[:height]
        lower = jax.lax.linalg.cholesky((rows[:, :height] + jnp.diag(damping)).T, symmetrize_input=False)
        wing = jax.lax.linalg.triangular_solve(lower, rows[:, height:].T, lower=True, transpose_a=True)
        return owed[height:, height:] + einsum("rh,sh->rs", wing, wing), (lower.T, wing.T)

    starts = blocks * jnp.arange(len(damping), dtype=jnp.int32)
    return owners.relay(eliminate, jnp.zeros((reach * size,) * 2, gram.dtype), (starts, damping), gram)
