"""Sorts pairs of point and subdomain into tiles, so that each subdomain sees only its own points."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from .._common.numerics import take
from ._barrier import barrier

_TILE_COST = 20
"""A tile's overhead, in points. It is weighed against the padding of each subdomain's last tile."""


class Route(eqx.Module):
    """Tiles of equal length, each for one subdomain. Their number suffices however the points cluster."""

    owners: Int[Array, " tiles"]
    sources: Int[Array, "tiles length"] | None
    """The point in each slot, or `None` if every tile holds every point."""
    slots: Int[Array, "depth points"] | None
    """The slot of each pair, or `None` likewise."""

    def deal(self, z: Float[Array, "axes points"]) -> Float[Array, "tiles axes length"]:
        if self.sources is None:
            return jnp.broadcast_to(z, (len(self.owners), *z.shape))
        return jax.vmap(take, (0, None), 1)(z, self.sources)

    def collect(self, values: Float[Array, "tiles outputs length"]) -> Float[Array, "outputs depth points"]:
        values = values.swapaxes(0, 1)
        if self.slots is None:
            return values
        return barrier(jax.vmap(take, (0, None))(values.reshape(len(values), -1), self.slots))


def route(subdomains: Int[Array, "depth points"], count: int) -> Route:
    """Route points to `count` subdomains. The rows of `subdomains` differ from each other by constants."""
    depth, points = subdomains.shape
    if depth == count:
        return Route(jnp.arange(count, dtype=jnp.int32), None, None)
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
