"""The INN paper's Q = 2 on a mesh: each node interpolates the nodes within s hops of it."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

_MOST_ENTRIES = 2**27
_WEAKEST = 1e-3
"""A patch gets another ring if its polynomials are nearer than this to being dependent."""


def spot_weights(
    nodes: Float[np.ndarray, "nodes axes"],
    cells: Int[np.ndarray, "elements corners"],
    spots: Int[np.ndarray, "spots degree"],
    hops: int,
    order: int,
) -> sparse.csr_array:
    """Each node's shape function at each spot, which is given as the nodes whose mean it is."""
    patches, places, hats = (
        _patches(nodes, cells, hops, order),
        nodes[spots].mean(1),
        incidence(spots).T.tocsr(),
    )
    if (entries := np.diff(patches.indptr) @ np.diff(hats.indptr).astype(float)) > _MOST_ENTRIES:
        raise ValueError(
            f"These patches would take {entries * 24 / 2**30:.1f} GiB to build. Use a coarser mesh, a "
            "smaller `size` or `Linear()`."
        )
    triples = []
    for members in _alike(patches, hats):
        near, served = patches.indices[_rows(patches, members)], _rows(hats, members)
        weights = _interpolate(nodes[near], places[hats.indices[served]], order)
        parts = weights * hats.data[served][:, None] / spots.shape[1], hats.indices[served][:, None]
        triples.append([part.ravel() for part in np.broadcast_arrays(*parts, near[..., None])])
    data, *index = map(np.concatenate, zip(*triples, strict=True))
    return sparse.csr_array((data, tuple(index)), (len(spots), len(nodes)))


def incidence(members: Int[np.ndarray, "rows members"]) -> sparse.csr_array:
    """How many times each row holds each node."""
    rows = np.repeat(np.arange(len(members), dtype=np.int32), members.shape[1])
    return sparse.csr_array((np.ones(members.size), (rows, members.ravel().astype(np.int32))))


def _patches(nodes: np.ndarray, cells: np.ndarray, hops: int, order: int) -> sparse.csr_array:
    """Rings pass from node to node, `hops` times and then wherever a patch cannot fix a polynomial."""
    adjacent = sparse.csr_array(incidence(cells).T @ incidence(cells))
    patches = sparse.csr_array(sparse.linalg.matrix_power(adjacent, hops))
    while True:
        weak = np.zeros(len(nodes))
        for members in _alike(patches):
            near = nodes[patches.indices[_rows(patches, members)]]
            basis = _monomials(near, near, order)
            weak[members] = np.linalg.eigvalsh(basis.swapaxes(1, 2) @ basis)[:, 0] < _WEAKEST**2
        wider = sparse.csr_array(patches + sparse.diags_array(weak) @ patches @ adjacent)
        if not weak.any():
            return patches
        if wider.nnz == patches.nnz:
            raise ValueError(
                f"The nodes connected to node {weak.argmax()} are too few, or too nearly in line, to fix a "
                f"polynomial of order {order}. Refine the mesh, or lower the `order`."
            )
        patches = wider


def _interpolate(near: np.ndarray, x: np.ndarray, order: int) -> Float[np.ndarray, "patches near points"]:
    """The weights at `x` of interpolation on `near` by |r|³ and polynomials."""
    from scipy.spatial import distance

    size, points = near.shape[1], np.concatenate([near, x], axis=1)
    radial = np.array([distance.cdist(*pair) for pair in zip(near, points, strict=True)])
    if np.count_nonzero(radial[..., :size] == 0) > size * len(near):
        raise ValueError(
            "A patch holds two nodes at one place, as along a slit. Merge them, or use `Linear()`."
        )
    radial /= radial.max((1, 2), keepdims=True)
    basis = _monomials(near, points, order)
    columns = np.concatenate([radial * radial * radial, basis.swapaxes(1, 2)], axis=1)
    constraints = np.pad(basis[:, :size], ((0, 0), (0, basis.shape[2]), (0, 0)))
    system = np.concatenate([columns[..., :size], constraints], axis=2)
    return np.linalg.solve(system, columns[..., size:])[:, :size]


def _monomials(near: np.ndarray, x: np.ndarray, order: int) -> Float[np.ndarray, "patches points monomials"]:
    """They are taken along each patch's principal axes, so that a thin patch is well conditioned too."""
    centres = near.mean(1, keepdims=True)
    _, spreads, turns = np.linalg.svd((near - centres) / near.shape[1] ** 0.5, full_matrices=False)
    local = (x - centres) @ turns.swapaxes(1, 2) / (2 * spreads[:, None])
    powers = np.array([p for p in product(range(order + 1), repeat=x.shape[2]) if sum(p) <= order])
    return np.polynomial.polynomial.polyvander(local, order)[..., np.arange(x.shape[2]), powers].prod(-1)


def _alike(*matrices: sparse.csr_array) -> Iterator[np.ndarray]:
    """Batches of nodes whose rows have the same lengths."""
    kinds = np.unique([np.diff(matrix.indptr) for matrix in matrices], axis=1, return_inverse=True)[1].ravel()
    for members in np.split(np.argsort(kinds), np.cumsum(np.bincount(kinds))[:-1]):
        yield from np.array_split(members, 1 + len(members) // 256)


def _rows(matrix: sparse.csr_array, members: np.ndarray) -> Int[np.ndarray, "members length"]:
    """Where the entries of some rows of one length are stored."""
    starts = matrix.indptr[members]
    return starts[:, None] + np.arange(matrix.indptr[members[0] + 1] - starts[0])
