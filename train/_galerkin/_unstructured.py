"""Galerkin's equations on a mesh.

Shape functions are polynomials on each element, so the forms are assembled for Lagrange's elements and then
restricted. Dirichlet data hold at every spot of the boundary, where the test functions are cut to zero.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from scipy import sparse

from ..._common.meshes import scikit_fem
from ...problems import Mesh
from ...problems._mesh import Facets
from ...zoo import MeshINN
from ...zoo._lagrange import lattice, shape_functions
from ._forms import Entry
from ._linear import require_bytes, solve_sparse
from ._statement import Part, Statement

_CHUNK = 512


class Sites(NamedTuple):
    """Quadrature on some elements or facets. Each array starts with the axes (sites, points)."""

    elements: np.ndarray
    barycentric: np.ndarray
    weights: np.ndarray
    normals: np.ndarray | None


class Unstructured(NamedTuple):
    values: np.ndarray
    offsets: np.ndarray
    residual: float


def solve_unstructured(statement: Statement, mesh: Mesh, model: MeshINN) -> Unstructured:
    elements, outputs = model.elements, statement.outputs
    shapes = sparse.csr_array(sparse.kron(elements.matrix, sparse.eye_array(outputs)))
    require_bytes(
        150.0 * shapes.nnz * outputs, "This mesh's equations", "Use a coarser mesh or smaller patches."
    )
    matrix, load = _assemble(statement, mesh, model)
    data, nodes = _dirichlet(statement, mesh, model).ravel(), np.zeros((len(mesh.offsets), outputs))
    at_corners = np.flatnonzero(np.ptp(lattice(mesh.cells.shape[1], elements.degree), axis=1) == 0)
    nodes[mesh.cells] = data.reshape(-1, outputs)[np.asarray(elements.spots)[:, at_corners]]
    values, free, fixed = np.nan_to_num(nodes.ravel()), np.flatnonzero(np.isnan(nodes)), ~np.isnan(data)
    tests = sparse.diags_array(1.0 * ~fixed) @ shapes[:, free]
    reduced = tests.T.tocsr() @ (matrix @ tests)
    rest = tests.T @ (load - matrix @ np.where(fixed, data, shapes @ values))
    values[free] = solve_sparse(reduced)(rest) if len(free) else 0
    residual = np.linalg.norm(reduced @ values[free] - rest) / (np.linalg.norm(rest) or 1)
    offsets = np.where(fixed, data - shapes @ values, 0)
    return Unstructured(values.reshape(-1, outputs), offsets.reshape(-1, outputs), float(residual))


def _assemble(statement: Statement, mesh: Mesh, model: MeshINN) -> tuple[sparse.csr_array, np.ndarray]:
    """The matrix and the load over all pairs of spot and output."""
    outputs, degree, spots = statement.outputs, model.elements.degree, np.asarray(model.elements.spots)
    size, corners = len(model.elements.offsets) * outputs, mesh.nodes[mesh.cells]
    triples, load, seen = [], np.zeros(size), set[Entry]()
    for part in statement.integrals:
        partials = sorted({(), *(slot.partial for entry in part.form.entries for slot in entry if slot)})
        for sites in _sites(mesh, part, degree):
            x = sites.barycentric @ corners[sites.elements]
            normals = (
                sites.normals if sites.normals is None else np.broadcast_to(sites.normals[:, None], x.shape)
            )
            part.require_linear(x[:, 0], sites.normals)
            slopes = np.asarray(mesh.locator.slopes)[sites.elements]
            basis = {
                n: np.asarray(v)
                for n, v in _basis(degree, sites.barycentric, slopes, tuple(partials)).items()
            }
            index = spots[sites.elements, :, None] * outputs + np.arange(outputs)
            local = np.zeros((*index.shape, *index.shape[1:]))
            for group in part.form.groups:
                for entry, values in zip(
                    group.entries, group(list(np.moveaxis(x, -1, 0)), normals), strict=True
                ):
                    if not values.any():
                        continue
                    seen.add(entry)
                    (test, trial), tested = (
                        entry,
                        basis[entry.test.partial] * (sites.weights * values)[:, None],
                    )
                    if trial:
                        local[:, :, test.output, :, trial.output] += tested @ basis[trial.partial].swapaxes(
                            1, 2
                        )
                    else:
                        load += np.bincount(index[..., test.output].ravel(), tested.sum(2).ravel(), size)
            places = np.broadcast_arrays(index[..., None, None], index[:, None, None])
            triples.append([local[local != 0], *(place[local != 0].astype(np.int32) for place in places)])
    statement.require_determined(list(seen))
    values, *index = map(np.concatenate, zip(*triples, strict=True))
    return sparse.csr_array((values, tuple(index)), (size, size)), load


def _sites(mesh: Mesh, part: Part, degree: int) -> Iterator[Sites]:
    """Chunks of one length, so that the basis compiles once. The last is filled up with weights of zero."""
    skfem, facets, corners = scikit_fem(), part.boundary, mesh.cells.shape[1]
    axes = corners - 1 - isinstance(facets, Facets)
    shape = (skfem.refdom.RefLine, skfem.refdom.RefTri, skfem.refdom.RefTet)[axes - 1]
    points, weights = skfem.quadrature.get_quadrature(shape, min(2 * degree + 1, 8 if axes == 3 else 19))
    points, slopes = np.c_[1 - points.sum(0), points.T], np.asarray(mesh.locator.slopes)
    sizes = 1 / np.abs(np.linalg.det(slopes[:, 1:]))
    count = len(facets.sides) if isinstance(facets, Facets) else len(sizes)
    for start in range(0, count, _CHUNK):
        index = np.arange(start, start + _CHUNK)
        index, shares = index.clip(max=count - 1), np.outer(index < count, weights)
        if isinstance(facets, Facets):
            elements, opposite = np.asarray(facets.sides)[index].T
            areas = sizes[elements] * np.linalg.norm(slopes[elements, opposite], axis=1)
            barycentric = np.stack([np.insert(points, side, 0, axis=1) for side in range(corners)])[opposite]
            yield Sites(elements, barycentric, shares * areas[:, None], np.asarray(facets.normals)[index])
        else:
            yield Sites(index, np.tile(points, (_CHUNK, 1, 1)), shares * sizes[index, None], None)


@eqx.filter_jit
def _basis(degree: int, barycentric: Any, slopes: Any, partials: tuple) -> dict:
    """Each partial of each element's polynomials, of shape (sites, spots, points)."""
    return eqx.filter_vmap(lambda b, s: shape_functions(degree, b.T, s[..., None], partials))(
        barycentric, slopes
    )


def _dirichlet(statement: Statement, mesh: Mesh, model: MeshINN) -> np.ndarray:
    """The data at each spot, and NaN where there are none. Where two terms meet, the earlier one holds."""
    data, owners = (
        np.full(model.elements.offsets.shape, math.nan),
        lattice(mesh.cells.shape[1], model.elements.degree),
    )
    for part in reversed(statement.data):
        assert isinstance(part.boundary, Facets)
        elements, opposite = np.asarray(part.boundary.sides).T
        facet, spot = np.nonzero((owners[None] != opposite[:, None, None]).all(2))
        x = mesh.nodes[np.asarray(mesh.cells)[elements[facet, None], owners[spot]]].mean(1)
        index = np.asarray(model.elements.spots)[elements[facet], spot]
        for group in part.form.groups:
            for entry, values in zip(
                group.entries, group(list(x.T), np.asarray(part.boundary.normals)[facet]), strict=True
            ):
                if entry.trial is None and entry.test.output in part.fixes:
                    data[index, entry.test.output] = values
    return data
