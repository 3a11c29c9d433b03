"""Normal equations with a few dense columns beside the model's sparse ones.

The problem's unknowns are such columns. So is the common value that a periodic row asks of its two points:
(a + b)² is the least of 2(a + c)² + 2(b - c)², whose parts each touch only one place on the stencil.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, Float
from scipy.linalg import block_diag

from ..._common.numerics import einsum
from ...zoo._jacobians import AbstractJacobian
from .._split import AbstractSplit
from ._banded import Banded
from ._cost import solver_for
from ._iterative import Iterative
from ._normal import Gram, Jacobian
from ._residuals import Rows

Vector = Float[np.ndarray, " parameters"]
"""The model's blocks one after another, and then the unknowns."""


class Border(eqx.Module):
    """Schur's complement of the model's part."""

    solved: Float[Array, "columns parameters"]
    factor: Float[Array, "columns columns"]

    @eqx.filter_jit
    def correct(self, inner: Any, head: Any, tail: Any) -> Array:
        rest = jnp.pad(tail, (0, len(self.factor) - len(tail))) - einsum("cp,p->c", self.solved, head)
        own = cho_solve((self.factor, False), rest)
        return jnp.concatenate([inner.ravel() - einsum("c,cp->p", own, self.solved), own[: len(tail)]])


class Solver:
    """The inverse of the damped normal equations."""

    def __init__(self, inner: Banded | Iterative, border: Border | None, shape: tuple[int, int]) -> None:
        self._inner, self._border, self._shape, self.corrections = inner, border, shape, inner.corrections

    def solve(self, vector: Vector) -> Vector:
        head, tail = np.split(vector, [np.prod(self._shape)])
        inner = self._inner.solve(head.reshape(self._shape))
        return np.asarray(self._border.correct(inner, head, tail) if self._border else inner).ravel()


class Bordered:
    """The whole Jacobian."""

    def __init__(self, layout: AbstractJacobian, model: Any, rows: Rows, split: AbstractSplit) -> None:
        self._owners = split.owners(layout.stencil.count)
        self._stencil, self._paired, self._unknowns = layout.stencil, rows.paired, rows.unknowns
        count, pairs = len(rows.unknowns), np.arange(len(rows.paired))
        self._shares = np.ones(count + len(pairs))
        self._shares[rows.paired] = self._shares[count:] = 0.5**0.5
        weights = {name: w / self._shares for name, w in rows.weights.items()} if len(pairs) else rows.weights
        self._sparse = Jacobian(layout, model, rows._replace(weights=weights), split)
        self.gram = self._sparse.gram()
        self.unknowns_diagonal = np.sum(rows.unknowns**2, axis=0)
        parts, self._corner = [], block_diag(rows.unknowns.T @ rows.unknowns, np.eye(len(pairs)))
        if rows.unknowns.size:
            parts.append(self._sparse.pull(np.pad(rows.unknowns, ((0, len(pairs)), (0, 0)))))
        if len(pairs):
            legs = np.r_[rows.paired, count + pairs]
            ends = Jacobian(
                layout,
                model,
                Rows(rows.x[legs], {name: w[:, legs] for name, w in rows.weights.items()}),
                split,
            )
            parts.append(ends.pull(np.kron([[1], [-1]], np.eye(len(pairs)))))
        self._cross = np.concatenate(parts, axis=-1) if parts else None

    def pull(self, residuals: Float[np.ndarray, " rows"]) -> Vector:
        """Jᵀr."""
        legs = np.append(residuals, residuals[self._paired]) * self._shares
        return np.append(self._sparse.pull(legs), residuals @ self._unknowns)

    def solver(self, gram: Gram, damping: Vector) -> Solver:
        shape = self._stencil.count, self._stencil.size
        head, tail = np.split(damping, [self._stencil.parameters])
        inner = solver_for(self._stencil)(self._stencil, gram, head.reshape(shape), self._owners)
        if self._cross is None:
            return Solver(inner, None, shape)
        corner = self._corner + np.diag(np.pad(tail, (0, len(self._paired))))
        return Solver(inner, _border(inner, self._cross, corner), shape)


@eqx.filter_jit
def _border(inner: Banded | Iterative, cross: Any, corner: Any) -> Border:
    solved = jnp.asarray(jax.vmap(inner.solve, -1)(cross)).reshape(len(corner), -1)
    return Border(solved, cho_factor(corner - einsum("cp,pd->cd", solved, cross.reshape(-1, len(corner))))[0])
