"""One axis of an INN: nodes in [-1, 1], and a basis on them."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from .._common.numerics import take
from ._barrier import barrier
from ._basis import horner
from ._parts import AbstractGeometry, partition
from ._shapes import AbstractBasis

_LEAST_SHARE = 0.02
"""A trainable segment keeps at least this share of its first length, so nodes never meet."""


class Active(NamedTuple):
    """The basis functions that are not zero at each point."""

    first: Int[Array, "*axes points"]
    values: list[Float[Array, "*axes active points"]]
    """Their values, then their derivatives."""


class Nodes(AbstractGeometry):
    positions: Float[Array, " nodes"]
    table: Float[Array, "segments powers active"] | None
    """The basis on them, unless training changes it."""
    uniform: bool = eqx.field(static=True)


class Axis(eqx.Module):
    basis: AbstractBasis
    nodes: Nodes
    stretches: Float[Array, " segments"] | None
    """If the nodes are trainable, the logarithm of each segment's relative growth."""

    def __init__(self, basis: AbstractBasis, positions: np.ndarray, trainable: bool, dtype: np.dtype) -> None:
        segments, positions = len(positions) - 1, positions.astype(dtype)
        basis.check(segments)
        if not np.all(np.diff(positions) > 0):
            raise ValueError(f"Some nodes are too close together for {dtype}: use fewer, or float64.")
        self.basis = jax.tree.map(lambda leaf: jnp.asarray(np.asarray(leaf, dtype)), basis)
        self.stretches = jnp.asarray(np.zeros(segments, dtype)) if trainable else None
        changes = trainable or bool(jax.tree.leaves(partition(basis)[0]))
        table = tabulate(basis, positions if changes else positions.astype(float))
        even = np.abs(positions - np.linspace(-1, 1, segments + 1)).max() <= 2 * np.finfo(dtype).eps
        fixed = None if changes else jnp.asarray(table.astype(dtype))
        self.nodes = Nodes(jnp.asarray(positions), fixed, bool(even) and not trainable)

    @property
    def segments(self) -> int:
        return self.nodes.positions.shape[-1] - 1

    @property
    def size(self) -> int:
        return self.basis.size(self.segments)

    @property
    def active_count(self) -> int:
        """How many basis functions are not zero at a point, if the basis is fixed."""
        assert self.nodes.table is not None
        return self.nodes.table.shape[-1]

    def positions(self) -> Float[Array, " nodes"]:
        if self.stretches is None:
            return self.nodes.positions
        first = jnp.diff(self.nodes.positions)
        lengths = _LEAST_SHARE * first + 2 * (1 - _LEAST_SHARE) * jax.nn.softmax(
            jnp.log(first) + self.stretches
        )
        return self.nodes.positions.at[1:-1].set(jnp.cumsum(lengths[:-1]) - 1)

    def active(self, z: Float[Array, " points"], order: int) -> Active:
        nodes = barrier(self.positions())
        table = self.basis.table(nodes) if self.nodes.table is None else self.nodes.table
        if self.nodes.uniform:
            found = jnp.floor((z + 1) * (self.segments / 2))
        else:
            method = "compare_all" if len(nodes) < 64 else "scan"
            found = jnp.searchsorted(nodes, z, "right", method=method) - 1
        segment = barrier(jnp.clip(found.astype(jnp.int32), 0, self.segments - 1))
        low, high = take(nodes, segment), take(nodes, segment + 1)
        slope = 2 / (high - low)
        t = barrier((z - low) * slope - 1)
        values = horner(jnp.unstack(jnp.moveaxis(take(table, segment), 0, -1)), t[None], slope[None], order)
        return Active(jnp.asarray(self.basis.first(segment, self.segments)), [barrier(v) for v in values])


def tabulate(basis: AbstractBasis, positions: np.ndarray) -> np.ndarray:
    """A basis' table, in the dtype of `positions` whatever JAX's default is, and checked for round-off."""
    with jax.core.eval_context(), jax.enable_x64():
        cast = jax.tree.map(lambda leaf: np.asarray(leaf, positions.dtype), basis)
        table = np.asarray(_table(cast, jnp.asarray(positions)))
    segments, powers, active = table.shape
    # The functions must sum to one, and if there is one for each node, interpolate any values.
    error = np.abs(table.sum((1, 2)) - 1).max()
    if basis.size(segments) == segments + 1:
        values = np.cos(2.4 * np.arange(segments + 1))
        near = values[np.asarray(basis.first(np.arange(segments), segments))[:, None] + np.arange(active)]
        starts, ends = (np.einsum("epa,p,ea->e", table, side ** np.arange(powers), near) for side in (-1, 1))
        error += np.abs([starts - values[:-1], ends - values[1:]]).max()
    if not error < 1e-3:
        raise ValueError(
            f"This basis is ill-conditioned on these nodes: in {positions.dtype} its error is {error:.0e}. "
            "Lower the dilation, the order or the segments, choose an activation that varies within every "
            "patch, or use float64 if the nodes or the activation are trained."
        )
    return table


@eqx.filter_jit
def _table(basis: AbstractBasis, positions: Array) -> Array:
    return basis.table(positions)
