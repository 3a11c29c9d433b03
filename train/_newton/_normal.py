"""The normal equations, built from tiles of rows that touch the same parameters."""

from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..._common.jets import Jet
from ..._common.numerics import einsum
from ..._common.stencil import Stencil
from ...zoo._jacobians import AbstractJacobian
from ._kept import Kept
from ._residuals import Rows, piece_length

Gram = Float[Array, "count diagonals size size"]
"""JᵀJ: each block against itself, and against the later blocks on the stencil's diagonals."""
Blocks = Float[np.ndarray | Array, "count size"]
Tiles = Float[Array, "tiles depth size length"]


class Jacobian:
    """J, without its zeros."""

    def __init__(self, layout: AbstractJacobian, model: Any, rows: Rows) -> None:
        self.stencil, count = layout.stencil, len(rows.x)

        def pieces(function: Any, index: np.ndarray) -> Any:
            weights = {
                name: np.where(index < count, w[:, index % count], 0) for name, w in rows.weights.items()
            }
            return function(layout, model, rows.x[index % count], weights)

        starts = range(0, count if self.stencil.count > 1 else 0, piece_length())
        firsts = [pieces(_first, start + np.arange(piece_length())) for start in starts]
        firsts = np.concatenate(firsts or [np.zeros(count, np.int32)])[:count]
        owners, index = self._firsts, self._index = _tile(firsts, tile_length(self.stencil))
        # A reference to `self` here would hold each step's tiles until the next garbage collection.
        self._tiles = Kept(lambda i: pieces(partial(_gradients, owners[i]), index[i]), range(len(index)))

    def gram(self) -> Gram:
        stencil = self.stencil
        matrix = jnp.zeros((stencil.count, len(stencil.diagonals), stencil.size, stencil.size))
        for firsts, tiles in zip(self._firsts, self._tiles, strict=True):
            matrix = _add_products(stencil, matrix, firsts, tiles)
        return matrix

    def pull(self, residuals: Float[np.ndarray, "rows ..."]) -> Float[np.ndarray, "count size ..."]:
        """Jᵀr."""
        result = np.zeros((self.stencil.count, self.stencil.size, *residuals.shape[1:]))
        dealt = map(np.concatenate([residuals, np.zeros_like(residuals[:1])]).__getitem__, self._index)
        for firsts, tiles, part in zip(self._firsts, self._tiles, dealt, strict=True):
            result = _add_pull(self.stencil, result, firsts, tiles, part)
        return np.asarray(result)


def tile_length(stencil: Stencil) -> int:
    """Long tiles multiply faster, but each block pads its last. A block has a few rows per parameter."""
    return int(np.clip(2 ** stencil.size.bit_length(), 8, 512))


def _tile(
    firsts: Int[np.ndarray, " rows"], length: int
) -> tuple[Int[np.ndarray, "pieces tiles"], Int[np.ndarray, "pieces tiles length"]]:
    """Each tile's first block, and its rows. An empty slot holds the number of rows."""
    blocks, counts = np.unique(firsts, return_counts=True)
    tiles, per_piece = -(-counts // length), piece_length() // length
    padding = tiles * length - counts
    owners = np.pad(np.repeat(blocks, tiles), (0, -tiles.sum() % per_piece))
    index = np.full(len(owners) * length, len(firsts))
    slots = np.arange(len(firsts)) + np.repeat(np.cumsum(padding) - padding, counts)
    index[slots] = np.argsort(firsts, stable=True)
    return owners.reshape(-1, per_piece), index.reshape(-1, per_piece, length)


@eqx.filter_jit
def _first(layout: AbstractJacobian, model: Any, x: Array, weights: Jet) -> Int[Array, " points"]:
    return layout.first(model, x, weights)


@eqx.filter_jit
def _gradients(
    firsts: np.ndarray | Array, layout: AbstractJacobian, model: Any, x: Array, weights: Jet
) -> Tiles:
    tiles = firsts, x, {name: values.swapaxes(0, 1) for name, values in weights.items()}
    # A CPU is fastest on what fits its cache, and any other device on everything at once.
    batch = 128 // x.shape[1] if jax.default_backend() == "cpu" else len(x)
    with jax.default_matmul_precision("highest"):
        return jax.lax.map(
            lambda tile: layout.gradients(model, *tile), tiles, batch_size=batch if batch > 1 else None
        )


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def _add_products(stencil: Stencil, matrix: Gram, firsts: Array, tiles: Tiles) -> Gram:
    offsets = np.array(stencil.offsets, np.int32)
    left, right = np.nonzero(offsets[:, None] <= offsets)
    diagonals = np.searchsorted(stencil.diagonals, offsets[right] - offsets[left]).astype(np.int32)

    def add(matrix: Gram, owned: tuple[Array, Array]) -> tuple[Gram, None]:
        first, tile = owned
        if stencil.size < 128:
            parts = [(left, diagonals, einsum("apn,bqn->apbq", tile, tile)[left, :, right])]
        else:  # Large blocks are worth a product each, which skips those below the diagonal.
            parts = [
                (a, d, einsum("pn,qn->pq", tile[a], tile[b]))
                for a, b, d in zip(left, right, diagonals, strict=True)
            ]
        for row, diagonal, product in parts:
            matrix = matrix.at[first + offsets[row], diagonal].add(product, mode="promise_in_bounds")
        return matrix, None

    return jax.lax.scan(add, matrix, (firsts, tiles))[0]


@partial(jax.jit, static_argnums=0)
def _add_pull(
    stencil: Stencil, result: np.ndarray | Array, firsts: Array, tiles: Tiles, residuals: Array
) -> Array:
    blocks = firsts[:, None] + np.array([stencil.offsets], np.int32)
    parts = einsum("tapn,tn...->tap...", tiles, residuals)
    return jnp.asarray(result).at[blocks].add(parts, mode="promise_in_bounds")
