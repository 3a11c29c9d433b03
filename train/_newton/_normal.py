"""The normal equations, built from tiles of rows that touch the same parameters."""

from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..._common.devices import Devices
from ..._common.jets import Jet
from ..._common.numerics import einsum
from ..._common.stencil import Stencil
from ...zoo._jacobians import AbstractJacobian
from .._split import AbstractSplit
from ._kept import Kept
from ._residuals import Rows, piece_length

Gram = Float[Array, "count diagonals size size"]
"""JᵀJ: each block against itself, and against the later blocks on the stencil's diagonals."""
Blocks = Float[np.ndarray | Array, "count size"]
Tiles = Float[Array, "tiles depth size length"]

_OWN_ROWS: Any = {"mode": "drop", "wrap_negative_indices": False}


class Jacobian:
    """J, without its zeros."""

    def __init__(self, layout: AbstractJacobian, model: Any, rows: Rows, split: AbstractSplit) -> None:
        self.stencil, self._devices, count = layout.stencil, split.devices, len(rows.x)

        def pieces(function: Any, index: np.ndarray) -> Any:
            weights = {
                name: np.where(index < count, w[:, index % count], 0) for name, w in rows.weights.items()
            }
            return function(layout, model, rows.x[index % count], weights)

        starts = range(0, count if self.stencil.count > 1 else 0, piece_length())
        firsts = [pieces(_first, start + np.arange(piece_length())) for start in starts]
        firsts = np.concatenate(firsts or [np.zeros(count, np.int32)])[:count]
        self._owned = self.stencil.count // len(split.owners(self.stencil.count))
        """The block rows that each device adds to: all of them, or else those of its own subdomains."""
        owners, index, self._firsts = self._dealt(*_tile(firsts, tile_length(self.stencil)), count)
        self._index = index
        # A reference to `self` here would hold each step's tiles until the next garbage collection.
        self._tiles = Kept(
            lambda i: pieces(partial(_gradients, split.devices, owners[i]), index[i]), range(len(index))
        )

    def gram(self) -> Gram:
        stencil = self.stencil
        matrix = _zeros(self._devices, (self._owned, len(stencil.diagonals), stencil.size, stencil.size))
        for firsts, tiles in zip(self._firsts, self._tiles, strict=True):
            matrix = _add_products(stencil, self._devices, matrix, firsts, tiles)
        return self._summed(matrix)

    def pull(self, residuals: Float[np.ndarray, "rows ..."]) -> Float[np.ndarray, "count size ..."]:
        """Jᵀr."""
        result = np.zeros((len(self._devices) * self._owned, self.stencil.size, *residuals.shape[1:]))
        dealt = map(np.concatenate([residuals, np.zeros_like(residuals[:1])]).__getitem__, self._index)
        for firsts, tiles, part in zip(self._firsts, self._tiles, dealt, strict=True):
            result = _add_pull(self.stencil, self._devices, result, firsts, tiles, part)
        return np.asarray(self._devices.fetched(self._summed(result)))

    def _dealt(self, firsts: np.ndarray, index: np.ndarray, empty: int) -> tuple[np.ndarray, ...]:
        """Pieces with as many tiles for each device: their first blocks, rows, and first blocks there."""
        devices, width = len(self._devices), piece_length() // index.shape[1]
        starts = self._owned * np.arange(devices) % self.stencil.count
        if self._owned < self.stencil.count:
            touched = (firsts[:, None] + self.stencil.offsets) // self._owned
            shares = [np.flatnonzero((touched == device).any(1)) for device in range(devices)]
        else:
            shares = np.array_split(np.arange(len(firsts)), devices)
        length = -(-max(map(len, shares)) // width) * width
        tiles = np.array([np.pad(own, (0, length - len(own)), constant_values=-1) for own in shares])
        tiles = tiles.reshape(devices, -1, width).swapaxes(0, 1).reshape(-1, devices * width)
        firsts, index = (
            np.pad(firsts, (0, 1))[tiles],
            np.pad(index, ((0, 1), (0, 0)), constant_values=empty)[tiles],
        )
        return firsts.astype(np.int32), index, (firsts - starts.repeat(width)).astype(np.int32)

    def _summed(self, parts: Any) -> Any:
        return parts if len(parts) == self.stencil.count else _sum_of_copies(self._devices, parts)


def tile_length(stencil: Stencil) -> int:
    """Long tiles multiply faster, but each block pads its last. A block has a few rows per parameter."""
    return int(np.clip(2 ** stencil.size.bit_length(), 8, 512))


def _tile(
    firsts: Int[np.ndarray, " rows"], length: int
) -> tuple[Int[np.ndarray, " tiles"], Int[np.ndarray, "tiles length"]]:
    """Each tile's first block, and its rows. An empty slot holds the number of rows."""
    blocks, counts = np.unique(firsts, return_counts=True)
    tiles = -(-counts // length)
    padding = tiles * length - counts
    owners = np.repeat(blocks, tiles)
    index = np.full(len(owners) * length, len(firsts))
    slots = np.arange(len(firsts)) + np.repeat(np.cumsum(padding) - padding, counts)
    index[slots] = np.argsort(firsts, stable=True)
    return owners, index.reshape(-1, length)


@eqx.filter_jit
def _first(layout: AbstractJacobian, model: Any, x: Array, weights: Jet) -> Int[Array, " points"]:
    return layout.first(model, x, weights)


@eqx.filter_jit
def _gradients(
    devices: Devices, firsts: np.ndarray | Array, layout: AbstractJacobian, model: Any, x: Array, weights: Jet
) -> Tiles:
    tiles = firsts, x, {name: values.swapaxes(0, 1) for name, values in weights.items()}

    def own(model: Any, tiles: Any) -> Tiles:
        # A CPU is fastest on what fits its cache, and any other device on everything at once.
        batch = 128 // x.shape[1] if jax.default_backend() == "cpu" else len(tiles[0])
        return jax.lax.map(
            lambda tile: layout.gradients(model, *tile), tiles, batch_size=batch if batch > 1 else None
        )

    with jax.default_matmul_precision("highest"):
        return devices.each(own, model)(tiles)


@eqx.filter_jit
def _zeros(devices: Devices, shape: tuple[int, ...]) -> Array:
    return devices.each(lambda: jnp.zeros(shape))()


@eqx.filter_jit
def _sum_of_copies(devices: Devices, parts: Array) -> Array:
    return devices.placed(parts.reshape(len(devices), -1, *parts.shape[1:]).sum(0))


@partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def _add_products(stencil: Stencil, devices: Devices, matrix: Array, firsts: Array, tiles: Tiles) -> Array:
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
            matrix = matrix.at[first + offsets[row], diagonal].add(product, **_OWN_ROWS)
        return matrix, None

    return devices.each(lambda matrix, *owned: jax.lax.scan(add, matrix, owned)[0])(matrix, firsts, tiles)


@partial(jax.jit, static_argnums=(0, 1))
def _add_pull(
    stencil: Stencil,
    devices: Devices,
    result: np.ndarray | Array,
    firsts: Array,
    tiles: Tiles,
    residuals: Array,
) -> Array:
    def add(result: Array, firsts: Array, tiles: Tiles, residuals: Array) -> Array:
        blocks = firsts[:, None] + np.array([stencil.offsets], np.int32)
        return result.at[blocks].add(einsum("tapn,tn...->tap...", tiles, residuals), **_OWN_ROWS)

    return devices.each(add)(jnp.asarray(result), firsts, tiles, residuals)
