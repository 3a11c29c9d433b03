"""Sorts pairs of point and subdomain into tiles, so that each subdomain sees only its own points."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from .._common.numerics import take
from ._barrier import barrier

_LONGEST = 1024
"""On a CPU, a weight's gradient over more points than this is three times faster in separate tiles."""
_TILE_COST = 20
"""A tile's overhead, in points. It is weighed against the padding of each subdomain's last tile."""


class Broadcast(eqx.Module):
    """Every subdomain gets every point, in tiles of equal length. It serves where they all overlap."""

    count: int = eqx.field(static=True)
    points: int = eqx.field(static=True)

    @property
    def owners(self) -> Int[Array, " tiles"]:
        return jnp.repeat(jnp.arange(self.count, dtype=jnp.int32), self._blocks)

    @property
    def _blocks(self) -> int:
        return -(-self.points // _LONGEST)

    def deal(self, z: Float[Array, "axes points"]) -> Float[Array, "tiles axes length"]:
        padded = jnp.pad(z, ((0, 0), (0, -self.points % self._blocks)))
        return jnp.tile(padded.reshape(len(z), self._blocks, -1).swapaxes(0, 1), (self.count, 1, 1))

    def collect(self, values: Float[Array, "tiles outputs length"]) -> Float[Array, "outputs depth points"]:
        return values.swapaxes(0, 1).reshape(values.shape[1], self.count, -1)[..., : self.points]


class Route(eqx.Module):
    """Tiles of equal length, each for one subdomain. Their number suffices however the points cluster."""

    owners: Int[Array, " tiles"]
    sources: Int[Array, "tiles length"]
    """The point in each slot."""
    slots: Int[Array, "depth points"]
    """The slot of each pair."""

    def deal(self, z: Float[Array, "axes points"]) -> Float[Array, "tiles axes length"]:
        return jax.vmap(take, (0, None), 1)(z, self.sources)

    def collect(self, values: Float[Array, "tiles outputs length"]) -> Float[Array, "outputs depth points"]:
        return barrier(
            jax.vmap(take, (0, None))(values.swapaxes(0, 1).reshape(values.shape[1], -1), self.slots)
        )


def route(subdomains: Int[Array, "depth points"], count: int) -> Route | Broadcast:
    """Route points to `count` subdomains. The rows of `subdomains` differ from each other by constants."""
    depth, points = subdomains.shape
    if depth == count:
        return Broadcast(count, points)
    if subdomains.size <= count or points == 1:
        length, tiles = 1, subdomains.size
        slots = jnp.arange(tiles, dtype=jnp.int32).reshape(depth, points)
    else:
        length = 16 * max(1, round(math.sqrt(_TILE_COST * subdomains.size / count) / 16))
        tiles = (subdomains.size + count * (length - 1)) // length
        slots = _slots(barrier(subdomains), count, length)
    point = jnp.broadcast_to(jnp.arange(points, dtype=jnp.int32), slots.shape)
    sources = jnp.zeros(tiles * length, jnp.int32).at[slots].set(point).reshape(tiles, length)
    return Route(jnp.zeros(tiles, jnp.int32).at[slots // length].set(subdomains), sources, slots)


def _slots(subdomains: Int[Array, "depth points"], count: int, length: int) -> Int[Array, "depth points"]:
    """Number the pairs subdomain by subdomain, starting each subdomain on a new tile.

    Points that share their first subdomain share all the others, so sorting the points ranks the pairs too.
    """
    depth, points = subdomains.shape
    groups = subdomains + count * jnp.arange(depth, dtype=jnp.int32)[:, None]
    sizes = jnp.zeros(depth * count, jnp.int32).at[groups].add(1).reshape(depth, count)
    index = jnp.arange(points, dtype=jnp.int32)
    first, order = jax.lax.sort((subdomains[0], index), num_keys=1, is_stable=False)
    ranks = jnp.zeros_like(index).at[order].set(index - take(_before(sizes[0]), first))
    padded = -(-sizes.sum(0, dtype=jnp.int32) // length) * length
    return barrier(take((_before(padded)[None] + _before(sizes)).ravel(), groups) + ranks[None])


def _before(sizes: Array) -> Array:
    return jnp.cumsum(sizes, axis=0) - sizes
