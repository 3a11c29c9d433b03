"""Conjugate gradients, for normal equations whose Cholesky factor would not fit in memory."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, Float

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
    corrections: ClassVar[int] = 1

    def __init__(self, stencil: Stencil, gram: Gram, damping: Blocks) -> None:
        self.stencil, self.gram, self.damping, self.inverses = stencil, gram, damping, _invert(gram, damping)

    @eqx.filter_jit
    def solve(self, vector: Blocks) -> Blocks:
        def precondition(x: Array) -> Array:
            return einsum("kpq,kq->kp", self.inverses, x)

        return jax.scipy.sparse.linalg.cg(
            self._multiply, vector, tol=1e-4, maxiter=ITERATIONS, M=precondition
        )[0]

    def _multiply(self, x: Array) -> Array:
        def both_ways(row: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            blocks, own, later = row
            return einsum("dpq,dq->dp", blocks, later).sum(0), (blocks * own[None, :, None]).sum(1)

        # What wraps around meets blocks of zeros.
        later = (jnp.arange(len(x))[:, None] + self.stencil.diagonals[None]) % len(x)
        upper, lower = jax.lax.map(both_ways, (self.gram, x, x[later]), batch_size=_batch(self.gram))
        return (upper + self.damping * x).at[later[:, 1:]].add(lower[:, 1:])


@jax.jit
def _invert(gram: Gram, damping: Blocks) -> Float[Array, "count size size"]:
    def invert(row: tuple[Array, Array]) -> Array:
        return cho_solve(cho_factor(row[0][0] + jnp.diag(row[1])), jnp.eye(len(row[1])))

    return jax.lax.map(invert, (gram, damping), batch_size=_batch(gram))


def _batch(gram: Gram) -> int | None:
    """How many block rows to take at once, so that the matrix is never copied whole."""
    return next(
        (n for n in range(min(len(gram), 2**18 // np.prod(gram.shape[1:])), 1, -1) if len(gram) % n == 0),
        None,
    )
