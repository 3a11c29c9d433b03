"""A mesh of triangles or tetrahedra as a domain."""

from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from .._common.checks import checked
from .._common.locator import Locator
from .._common.meshes import as_mesh
from .._common.numerics import locate
from ._regions import ROUNDING, AbstractDomain, AbstractRegion, Box, box_named
from ._views import Point, chosen

_Array = np.ndarray | Array


class Facets(AbstractRegion):
    """Some of a mesh's edges, or of its faces in three dimensions. Join them with `|`."""

    box: Box
    corners: Float[_Array, "facets axes axes"]
    """Their corners, measured from the box's origin."""
    normals: Float[_Array, "facets axes"]
    sides: Int[_Array, "facets 2"]
    """Each one's element, and the corner of that element which lies opposite."""

    @checked
    def where(self, condition: Callable[[Point], Any]) -> "Facets":
        """The facets whose midpoints meet a condition, such as `lambda p: p.x > 0.99`."""
        return self.select(chosen(condition, self.box.names, self._middles, np.asarray(self.normals)))

    def within(self, domain: AbstractDomain) -> AbstractRegion:
        """Facets of another mesh become points, since their numbers mean nothing in this one."""
        return self if isinstance(domain, Mesh) and domain.owns(self) else super().within(domain)

    def select(self, index: np.ndarray) -> "Facets":
        return Facets(self.box, self.corners[index], self.normals[index], self.sides[index])

    def __or__(self, other: Any) -> "Facets":
        if not isinstance(other, Facets) or not eqx.tree_equal(self.box, other.box):
            raise ValueError("Only facets of the same mesh can be joined.")
        parts = ((part.corners, part.normals, part.sides) for part in (self, other))
        both = Facets(self.box, *jax.tree.map(lambda *pair: np.concatenate(pair), *parts))
        return both.select(np.unique(both.sides, axis=0, return_index=True)[1])

    def place(self, unit: Float[Array, "points axes"]) -> tuple[Array, Array | None]:
        x, index = _place(jnp.asarray(self.corners), unit)
        return x, jnp.asarray(self.normals)[index]

    def contains(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        from scipy.spatial import KDTree

        near = np.minimum(KDTree(self._middles).query(points, 16)[1], len(self.corners) - 1)
        gaps = np.asarray(self.corners)[near] - (points - locate(self.box.origin))[:, None, None]
        slack = ROUNDING * np.ptp(self.box.limits, axis=1).max()
        level = np.abs((gaps[:, :, 0] * np.asarray(self.normals)[near]).sum(-1)) <= slack
        return np.any(level & np.all((gaps.min(2) <= slack) & (gaps.max(2) >= -slack), axis=-1), axis=1)

    def count(self, asked: int | None, name: str) -> int:
        if not len(self.corners):
            raise ValueError(
                f"The term {name!r} selects no points: no facet of the mesh meets its condition."
            )
        return asked or 512

    def matching(self, inside: int) -> int:
        return self.box.boundary.matching(inside)

    @property
    def _middles(self) -> np.ndarray:
        return np.asarray(self.corners).mean(1) + locate(self.box.origin)


class Mesh(AbstractDomain):
    """The region that a mesh of triangles or tetrahedra covers.

    Args:
        mesh: A scikit-fem or meshio mesh, or the path of any file that meshio reads.
        names: The coordinates' names. By default x, y and z.
    """

    box: Box
    offsets: Float[_Array, "nodes axes"]
    cells: Int[_Array, "elements corners"]
    locator: Locator
    boundary: Facets
    parts: dict[str, Facets]

    @checked
    def __init__(self, mesh: Any, *, names: Sequence[str] | None = None) -> None:
        mesh = as_mesh(mesh)
        self.box = box_named(names, np.stack([mesh.p.min(1), mesh.p.max(1)], axis=1))
        self.offsets, self.cells = mesh.p.T - locate(self.box.origin), mesh.t.T.astype(np.int32)
        self.locator = Locator(np.asarray(self.offsets)[self.cells])
        self.boundary = self._facets(mesh, mesh.boundary_facets())
        self.parts = {name: self._facets(mesh, index) for name, index in (mesh.boundaries or {}).items()}

    @property
    def nodes(self) -> Float[np.ndarray, "nodes axes"]:
        return np.asarray(self.offsets) + locate(self.box.origin)

    def within(self, domain: AbstractDomain) -> AbstractRegion:
        return self if isinstance(domain, Mesh) else super().within(domain)

    def owns(self, facets: Facets) -> bool:
        elements, opposite = np.asarray(facets.sides).T
        if elements.max(initial=0) >= len(self.cells):
            return False
        corners = np.asarray(self.offsets)[np.asarray(self.cells)[elements]]
        sums = corners.sum(1) - corners[np.arange(len(corners)), opposite]
        return np.allclose(sums, np.asarray(facets.corners).sum(1), 0, ROUNDING * np.ptp(self.box.limits))

    def part(self, name: str) -> Facets:
        """A boundary that the mesh's file, or scikit-fem's `with_boundaries`, has named."""
        if name not in self.parts:
            raise ValueError(f"The mesh has no boundary named {name!r}: its names are {list(self.parts)}.")
        return self.parts[name]

    def place(self, unit: Float[Array, "points axes"]) -> tuple[Array, Array | None]:
        return _place(jnp.asarray(self.offsets)[self.cells], unit)[0], None

    def contains(self, points: Float[np.ndarray, "points axes"]) -> np.ndarray:
        locator, slack = jax.device_get(self.locator), ROUNDING * np.ptp(self.box.limits, axis=1)

        def inside(x: np.ndarray) -> np.ndarray:
            element = locator.find(x)
            return np.all(locator.barycentric(element, x) >= -np.abs(locator.slopes[element]) @ slack, axis=1)

        chunks = np.array_split(points - locate(self.box.origin), 1 + len(points) // 4096)
        return np.concatenate(list(map(inside, chunks)))

    def _facets(self, mesh: Any, index: np.ndarray) -> Facets:
        nodes, elements = mesh.facets.T[index], mesh.f2t[0, index]
        opposite = (np.asarray(self.cells)[elements][..., None] != nodes[:, None]).all(2).argmax(1)
        inward = np.asarray(self.locator.slopes)[elements, opposite]
        normals = -inward / np.linalg.norm(inward, axis=1, keepdims=True)
        return Facets(self.box, self.offsets[nodes], normals, np.c_[elements, opposite].astype(np.int32))


def _place(corners: Float[Array, "simplices corners axes"], unit: Array) -> tuple[Array, Array]:
    """Even points on some simplices, and the simplex of each. The first coordinate picks it, by its size."""
    edges = corners[:, 1:] - corners[:, :1]
    sizes = jnp.abs(jnp.diagonal(jnp.linalg.qr(edges.swapaxes(1, 2), "r"), axis1=1, axis2=2)).prod(1)
    ends = jnp.cumsum(sizes)
    index = jnp.searchsorted(ends[:-1], unit[:, 0] * ends[-1])
    rest = jnp.clip((ends[index] - unit[:, 0] * ends[-1]) / sizes[index], 0, 1)
    cuts = jnp.sort(unit.at[:, 0].set(rest)[:, : edges.shape[1]], axis=1)
    return corners[index, 0] + (jnp.diff(cuts, prepend=0, axis=1)[..., None] * edges[index]).sum(1), index
