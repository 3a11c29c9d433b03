"""Conjugate gradients, for normal equations whose Cholesky factor would not fit in memory."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, Float

from ..._common.devices import Devices
from ..._common.numerics import einsum
from ..._common.stencil import Stencil
from ._normal import Blocks, Gram

ITERATIONS = 60
"""An unfinished solve is still a descent direction, and acts as further damping."""


class Iterative(eqx.Module):
    """A damped Gram matrix, preconditioned by its diagonal blocks."""

    stencil: Stencil = eqx.field(static=True)
    gram: Gram
    damping: Blocks
    inverses: Float[Array, "count size size"]
    owners: Devices = eqx.field(static=True)
    corrections: ClassVar[int] = 1

    def __init__(self, stencil: Stencil, gram: Gram, damping: Blocks, owners: Devices) -> None:
        self.stencil, self.gram, self.damping, self.owners = stencil, gram, damping, owners
        self.inverses = _invert(gram, damping, owners)

    @eqx.filter_jit
    def solve(self, vector: Blocks) -> Blocks:
        def precondition(x: Array) -> Array:
            return einsum("kpq,kq->kp", self.inverses, x)

        solution, _ = jax.scipy.sparse.linalg.cg(
            self._multiply, vector, tol=1e-4, maxiter=ITERATIONS, M=precondition
        )
        return self.owners.placed(solution)

    def _multiply(self, x: Array) -> Array:
        def both_ways(row: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            blocks, own, later = row
            return einsum("dpq,dq->dp", blocks, later).sum(0), (blocks * own[None, :, None]).sum(1)

        # What wraps around meets blocks of zeros.
        later = (jnp.arange(len(x))[:, None] + self.stencil.diagonals[None]) % len(x)
        upper, lower = _by_rows(both_ways, self.owners, self.gram, x, x[later])
        return (upper + self.damping * x).at[later[:, 1:]].add(lower[:, 1:])


@eqx.filter_jit
def _invert(gram: Gram, damping: Blocks, owners: Devices) -> Float[Array, "count size size"]:
    def invert(row: tuple[Array, Array]) -> Array:
        return cho_solve(cho_factor(row[0][0] + jnp.diag(row[1])), jnp.eye(len(row[1])))

    return _by_rows(invert, owners, gram, damping)


def _by_rows(function: Any, owners: Devices, *rows: Any) -> Any:
    return owners.each(lambda *own: jax.lax.map(function, own, batch_size=_batch(own[0])))(*rows)


def _batch(gram: Gram) -> int | None:
    """How many block rows to take at once, so that the matrix is never copied whole."""
    return next(
        (n for n in range(min(len(gram), 2**18 // np.prod(gram.shape[1:])), 1, -1) if len(gram) % n == 0),
        None,
    )
