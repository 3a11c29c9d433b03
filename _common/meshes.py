"""Reading and checking meshes of triangles and tetrahedra. scikit-fem holds their topology."""

import os
from typing import Any

import numpy as np

_FLATTEST = 1e-10
"""The least volume of an element, over that of the box around it."""


def scikit_fem() -> Any:
    try:
        import skfem
    except ImportError as error:
        raise ImportError('Meshes need scikit-fem and meshio: install kanzoo with ".[mesh]".') from error
    return skfem


def as_mesh(source: Any) -> Any:
    """A checked scikit-fem mesh, from one of its own or of meshio's, a file, or kanzoo's `Mesh`."""
    skfem, mesh = scikit_fem(), _read(source)
    if type(mesh) not in (skfem.MeshTri, skfem.MeshTet):
        raise ValueError(
            f"A mesh has straight triangles or tetrahedra, but this is a {type(mesh).__name__}. "
            "scikit-fem's `to_meshtri()` and `to_meshtet()` split other elements."
        )
    if len(strays := np.flatnonzero(~np.isfinite(mesh.p).all(0))):
        raise ValueError(f"Node {strays[0]} of the mesh is at {mesh.p[:, strays[0]]}.")
    corners = mesh.p.T[mesh.t.T]
    volumes = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1]))
    if len(flat := np.flatnonzero(volumes <= _FLATTEST * np.ptp(corners, axis=1).prod(1))):
        raise ValueError(
            f"Element {flat[0]} of the mesh is degenerate: its corners {corners[flat[0]].tolist()} enclose "
            f"nothing. {len(flat)} of the {len(corners)} elements are so."
        )
    return mesh if len(np.unique(mesh.t)) == mesh.p.shape[1] else mesh.remove_unused_nodes()


def _read(source: Any) -> Any:
    skfem = scikit_fem()
    if isinstance(source, skfem.Mesh):
        return source
    if isinstance(source, str | os.PathLike):
        return _read(_file(source))
    if hasattr(source, "cells_dict"):
        from skfem.io import from_meshio

        return from_meshio(source)
    if hasattr(source, "nodes") and hasattr(source, "cells"):
        kind = skfem.MeshTri if source.nodes.shape[1] == 2 else skfem.MeshTet
        return kind(source.nodes.T.copy(), np.asarray(source.cells).T.copy())
    raise TypeError(f"Expected a scikit-fem or meshio mesh, or a path, but got a {type(source).__name__}.")


def _file(path: str | os.PathLike) -> Any:
    import meshio

    try:
        return meshio.read(path)
    except SystemExit as error:  # That is how meshio reports a file that it cannot parse.
        raise ValueError(f"meshio cannot read {path} as a mesh.") from error
