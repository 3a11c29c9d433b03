"""A penalty on rough splines, which keeps a fit to data from following the noise."""

from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Int
from scipy import sparse

from ..._common.stencil import Stencil
from ...zoo import partition
from ...zoo._jacobians import AbstractJacobian
from ...zoo._splines import splines_of
from ._normal import Gram


def roughness(layout: AbstractJacobian, model: Any) -> sparse.csr_array:
    """The differences of neighbouring coefficients, as a matrix that acts on the layout's blocks.

    They are scaled so that a spline of one full wave keeps its size, on any grid.
    """
    leaves, structure = jax.tree.flatten(partition(model)[0])
    ends = np.cumsum([leaf.size for leaf in leaves])
    numbers = structure.unflatten(
        np.arange(end - leaf.size, end, dtype=float).reshape(leaf.shape)
        for leaf, end in zip(leaves, ends, strict=True)
    )
    size, places = layout.stencil.parameters, np.full(ends[-1], -1)
    places[np.asarray(eqx.filter_jit(layout.blocks)(numbers), int).ravel()] = np.arange(size)
    parts = [sparse.csr_array((0, size))]
    for of, axis, order in splines_of(model):
        splines = np.moveaxis(of(numbers), axis, -1)
        index, length = places[splines.astype(int)], splines.shape[-1]
        if index.min() >= 0 and length > order:
            weights = np.diff(np.eye(order + 1), order).ravel() * (length / (2 * np.pi)) ** order
            columns = np.lib.stride_tricks.sliding_window_view(index, order + 1, axis=-1).ravel()
            starts = np.arange(0, len(columns) + 1, order + 1)
            parts.append(
                sparse.csr_array(
                    (np.tile(weights, len(starts) - 1), columns, starts), (len(starts) - 1, size)
                )
            )
    return sparse.csr_array(sparse.vstack(parts))


def penalised(stencil: Stencil, gram: Gram, differences: sparse.csr_array) -> Gram:
    """The Gram matrix with the differences as further rows. It takes over the memory of `gram`."""
    products = sparse.coo_array(differences.T @ differences)
    (rows, within_row), (columns, within_column) = (np.divmod(axis, stencil.size) for axis in products.coords)
    index = np.array([rows, np.searchsorted(stencil.diagonals, columns - rows), within_row, within_column])
    return _add(gram, index[:, columns >= rows], products.data[columns >= rows]) if products.nnz else gram


@partial(jax.jit, donate_argnums=0)
def _add(gram: Gram, index: Int[Array, "4 entries"], values: Array) -> Gram:
    return gram.at[*index].add(values)
