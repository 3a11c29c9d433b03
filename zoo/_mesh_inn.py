"""The interpolating neural network on an unstructured mesh."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree
from scipy import sparse

from .._common.checks import Integer, at_least, checked
from .._common.jets import Jet, Partials
from .._common.locator import Locator
from .._common.meshes import as_mesh
from .._common.numerics import einsum, take
from ._frame import Frame
from ._hops import incidence, spot_weights
from ._lagrange import lattice, shape_functions
from ._model import AbstractModel, frames
from ._parts import AbstractGeometry
from ._patch import Patch
from ._shapes import AbstractBasis, BSplines

_REACH = 0.5
"""How far an element's polynomial extends beyond the mesh, in units of the element's height."""


class Elements(AbstractGeometry):
    """The shape functions, held by their values on a lattice of spots in each element."""

    locator: Locator
    positions: Float[Array, "nodes axes"]
    cells: Int[Array, "elements corners"]
    spots: Int[Array, "elements lattice"]
    sources: Int[Array, "spots near"]
    weights: Float[Array, "spots near"]
    """What each of a spot's `sources` among the nodes contributes to it."""
    offsets: Float[Array, "spots outputs"]
    """What `solve` adds between boundary nodes, so that Dirichlet data hold there too."""
    degree: int = eqx.field(static=True)

    @property
    def matrix(self) -> sparse.csr_array:
        """From the nodes' values to the spots'."""
        weights = np.asarray(self.weights, float)
        index = np.nonzero(weights)[0], np.asarray(self.sources)[weights != 0]
        return sparse.csr_array((weights[weights != 0], index), (len(weights), len(self.positions)))


class MeshINN(AbstractModel):
    """A trainable value at each node of a mesh of triangles or tetrahedra. It starts at zero.

    Args:
        mesh: A `Mesh`, a scikit-fem or meshio mesh, or the path of a mesh file.
        out_size: The number of outputs.
        basis: `Patch(size, order)`, whose size counts hops, or `Linear()`. By default `Patch()`.
        dtype: float32 or float64. By default, JAX's.
    """

    inputs: Frame
    outputs: Frame
    elements: Elements
    values: Float[Array, "nodes outputs"]
    bounded: ClassVar[bool] = True

    @checked
    def __init__(
        self, mesh: Any, out_size: Integer = 1, *, basis: AbstractBasis | None = None, dtype: Any = None
    ) -> None:
        mesh, out_size = as_mesh(mesh), at_least(1, out_size, "`out_size`")
        nodes, cells = mesh.p.T - mesh.p.min(1), mesh.t.T
        bounds = np.stack([mesh.p.min(1), mesh.p.max(1)], axis=1)
        self.inputs, self.outputs = frames(len(bounds), out_size, bounds, dtype)
        dtype, (hops, order) = self.inputs.radius.dtype, _hops_and_order(basis or Patch())
        degree = max(3, order + 1) if hops else 1
        owners = np.sort(cells[:, lattice(cells.shape[1], degree)]).reshape(-1, degree)
        owners, spots = np.unique(owners, axis=0, return_inverse=True)
        matrix = spot_weights(nodes, cells, owners, hops, order) if hops else incidence(owners)
        z, offsets = 2 * nodes / nodes.max(0) - 1, np.zeros((len(owners), out_size))
        parts: Any = Locator(z[cells]), z, cells, spots.reshape(len(cells), -1), *_padded(matrix), offsets
        parts = jax.tree.map(lambda a: jnp.asarray(a.astype(dtype if a.dtype.kind == "f" else "i4")), parts)
        self.elements = Elements(*parts, degree=degree)
        self.values = jnp.asarray(np.zeros((len(nodes), out_size), dtype))

    @property
    def nodes(self) -> Float[np.ndarray, "nodes inputs"]:
        """Where each row of `values` lies, in the user's units."""
        return self.inputs.from_unit(np.asarray(self.elements.positions, float))

    @property
    def continuity(self) -> float:
        return 0

    @property
    def footprint(self) -> int:
        return max(self.elements.locator.candidates.shape[1], self.elements.spots.shape[1] * self.out_size)

    @property
    def is_untrained(self) -> bool:
        return not np.any(np.asarray(self.values))

    def unit_plan(self, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        locator = self.elements.locator
        element = locator.find(jax.lax.stop_gradient(z.T))
        weights, slopes = locator.barycentric(element, z.T).T, jnp.moveaxis(locator.slopes[element], 0, -1)
        # Beyond its reach, a point takes the value from where its line to the element's centre enters it.
        centre, least = 1 / len(weights), weights.argmin(0)[None]
        depth = centre - jnp.take_along_axis(weights, least, 0)
        far = depth > centre + _REACH
        depth = jnp.where(far, depth, centre + _REACH)
        turn = ((weights - centre) * far / depth)[:, None] * jnp.take_along_axis(slopes, least[None], 0)
        share = (centre + _REACH) / depth
        moved = centre + share * (weights - centre), share[None] * (slopes + turn)
        return self.elements.spots[element].T, shape_functions(self.elements.degree, *moved, partials)

    def unit_jet(self, plan: PyTree, partials: Partials) -> Jet:
        (spots, shapes), elements = plan, self.elements

        def at(index: Any) -> Array:
            near = take(self.values, elements.sources[index])
            return einsum("...k,...kl->...l", elements.weights[index], near) + elements.offsets[index]

        values = at(spots) if spots.size < len(elements.sources) else take(at(slice(None)), spots)
        return {name: (values * weights[..., None]).sum(0).T for name, weights in shapes.items()}


def _hops_and_order(basis: AbstractBasis) -> tuple[int, int]:
    if isinstance(basis, BSplines) and basis.degree == 1:
        return 0, 1
    if isinstance(basis, Patch) and basis.is_plain and basis.reach:
        return basis.reach, basis.order
    raise ValueError(
        "On a mesh the basis is `Linear()`, or `Patch(size, order)` with its default kernel and activation, "
        "a number as its size, and an order of 1 or more."
    )


def _padded(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each row's columns and entries, filled up with zeros."""
    lengths = np.diff(matrix.indptr)
    used = np.arange(lengths.max()) < lengths[:, None]
    columns, entries = np.zeros(used.shape, np.int32), np.zeros(used.shape)
    columns[used], entries[used] = matrix.indices, matrix.data
    return columns, entries
