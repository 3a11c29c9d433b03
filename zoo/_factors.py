"""Evaluating an INN's functions of one input, with all the axes that are alike in one pass."""

from collections import defaultdict

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.jets import Partial, total
from .._common.numerics import einsum, gather_cost, take
from ._axis import Active, Axis
from ._barrier import barrier
from ._basis import spread


class Bank(eqx.Module):
    """The active basis functions of some axes, stacked."""

    axes: tuple[int, ...] = eqx.field(static=True)
    active: Active

    def member(self, index: int) -> Active:
        return jax.tree.map(lambda leaf: leaf[index], self.active)


def banks_at(axes: tuple[Axis, ...], z: Float[Array, "axes points"], order: int) -> list[Bank]:
    alike = defaultdict(list)
    for index, axis in enumerate(axes):
        alike[jax.tree.structure(axis), axis.segments].append(index)
    banks = []
    for members in alike.values():
        stack = jax.tree.map(lambda *leaves: barrier(jnp.stack(leaves)), *(axes[index] for index in members))
        points = z if len(members) == len(z) else z[np.array(members)]
        banks.append(Bank(tuple(members), jax.vmap(lambda axis, z: axis.active(z, order))(stack, points)))
    return banks


def factors_at(
    factors: tuple[Array, ...], banks: list[Bank]
) -> list[Float[Array, "axes points outputs modes"]]:
    """Every mode of every axis, then their derivatives. Axes with fewer modes are filled up with zeros."""
    modes = max(factor.shape[-1] for factor in factors)
    padded = [jnp.pad(factor, ((0, 0), (0, 0), (0, modes - factor.shape[-1]))) for factor in factors]
    parts = [
        _combine(barrier(jnp.stack([padded[axis] for axis in bank.axes])), bank.active) for bank in banks
    ]
    if len(banks) == 1:
        return parts[0]
    order = np.argsort([axis for bank in banks for axis in bank.axes])
    return [barrier(jnp.concatenate(values))[order] for values in zip(*parts, strict=True)]


def pick(factors: list[Array], name: Partial) -> Array:
    """For each axis, the derivative of its factors that the partial `name` asks for."""
    picked = factors[0]
    for axis in set(name):
        picked = jnp.where(
            np.arange(len(picked)).reshape(-1, 1, 1, 1) == axis, factors[name.count(axis)], picked
        )
    return picked


def _combine(values: Float[Array, "axes size outputs modes"], active: Active) -> list[Array]:
    """A matrix product with the whole basis if that is small, and otherwise a sum over the active rows."""
    axes, size, *columns = values.shape
    table, count = values.reshape(axes, size, -1), active.values[0].shape[1]
    if size <= 4 * count * gather_cost():
        dense = [
            barrier(spread(jnp.unstack(weights, axis=1), active.first, size)) for weights in active.values
        ]
        results = [einsum("anj,ajr->anr", barrier(basis.swapaxes(1, 2)), table) for basis in dense]
    else:
        first = barrier(active.first + size * np.arange(axes, dtype=np.int32)[:, None])
        rows = [take(table.reshape(axes * size, -1), first + offset) for offset in range(count)]
        results = [total(row * w[:, i, :, None] for i, row in enumerate(rows)) for w in active.values]
    return [barrier(result).reshape(axes, -1, *columns) for result in results]
