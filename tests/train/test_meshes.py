import jax
import jax.numpy as jnp
import meshio
import numpy as np
import pytest
import skfem

from kanzoo.problems import Dirichlet, Mesh, Problem, Weak, regression
from kanzoo.reports.studies._convergence import holed_square, manufactured, rate
from kanzoo.reports.studies.galerkin import hole_error
from kanzoo.train import Status, fit, solve
from kanzoo.zoo import BSplines, Linear, MeshINN, Patch, load, predict, save


@pytest.mark.parametrize(
    ("mesh", "order"),
    [(holed_square(10), 3), (Mesh(skfem.MeshTet().refined(2)), 2)],
    ids=["hole", "tetrahedra"],
)
def test_the_patch_test_holds_with_a_flux_on_part_of_the_boundary(mesh, order, x64):
    def exact(x):
        return (1 + x[0] - 2 * x[-1]) ** order

    whole, free = manufactured(mesh, exact), mesh.boundary.where(lambda p: p.x > 0.01)
    terms = whole.terms | {
        "walls": Dirichlet(whole.reference, on=mesh.boundary.where(lambda p: p.x <= 0.01)),
        "flux": Weak(lambda u, v, p: -jax.grad(exact)(p.coordinates) @ p.normal * v.value, on=free),
    }
    result = solve(MeshINN(mesh, basis=Patch(order, order)), Problem(mesh, terms, reference=whole.reference))
    assert result.status == Status.CONVERGED and result.error < 1e-11


@pytest.mark.parametrize(("basis", "order"), [(Linear(), 1), (Patch(2, 2), 2)])
def test_a_mesh_with_a_hole_converges_at_its_order(basis, order, x64):
    assert rate([hole_error(basis, n) for n in (12, 24)]) > order - 0.15


def test_regression_interpolation_and_files(key, tmp_path):
    mesh = holed_square(8)
    meshio.write(
        tmp_path / "hole.vtu", meshio.Mesh(np.c_[mesh.nodes, 0 * mesh.nodes[:, 0]], {"triangle": mesh.cells})
    )
    xs = mesh.scatter(1500)
    ys = np.c_[np.sin(2 * xs[:, 0]) * xs[:, 1], 300 + xs[:, 0] ** 2]
    model = fit(MeshINN(tmp_path / "hole.vtu", 2), regression(xs[:1000], ys[:1000]), steps=12, key=key).model
    assert np.abs(predict(model, xs[1000:]) - ys[1000:]).max() < 0.02
    nodal = model.values * model.outputs.radius[None] + np.mean(model.outputs.bounds, axis=1)[None]
    assert np.allclose(predict(model, mesh.nodes), nodal, atol=1e-3)
    save(tmp_path / "model.npz", model)
    assert np.array_equal(predict(load(tmp_path / "model.npz"), xs), predict(model, xs))
    for point in jnp.array([[0.01, 0.02], [0.7, 0.3], [50.0, 1.0]]):  # In the hole, inside, and far outside.
        slopes = model.jet(point[None], [(0,), (1,)])
        assert np.allclose(jax.jacfwd(model)(point), np.concatenate(slopes).T, atol=1e-3)


def test_points_are_drawn_on_the_mesh_and_its_named_boundaries(key):
    mesh = Mesh(skfem.MeshTri.init_lshaped().refined(2).with_boundaries({"left": lambda x: x[0] == -1}))
    unit = jax.random.uniform(key, (3000, 2))
    inside, (rim, normals) = np.asarray(mesh.place(unit)[0]), map(np.asarray, mesh.boundary.place(unit))
    assert np.allclose(inside.mean(0), -1 / 6, atol=0.04) and not np.any(np.all(inside > 1e-6, axis=1))
    assert (
        mesh.contains(rim - 0.001 * normals).mean()
        > 0.99
        > 0.01
        > mesh.contains(rim + 0.001 * normals).mean()
    )
    assert mesh.boundary.contains(rim).all() and np.all(mesh.part("left").place(unit)[0][:, 0] == -1)


def test_bad_meshes_are_refused(tmp_path):
    nodes = np.array([[0.0, 1, 2, 0], [0, 0, 0, 1]])
    with pytest.raises(ValueError, match="Element 1 of the mesh is degenerate"):
        Mesh(skfem.MeshTri(nodes, np.array([[0, 0], [1, 1], [3, 2]])))
    with pytest.raises(ValueError, match="to_meshtri"):
        Mesh(skfem.MeshQuad())
    with pytest.raises(ValueError, match="too few"):
        MeshINN(skfem.MeshTri())
    with pytest.raises(ValueError, match="On a mesh the basis"):
        MeshINN(skfem.MeshTri(), basis=BSplines(3))
    mesh = holed_square(8)
    with pytest.raises(ValueError, match="'w' selects no points"):
        Problem(mesh, {"w": Dirichlet(0.0, on=mesh.boundary.where(lambda p: p.x > 2))})
    with pytest.raises(ValueError, match="nodes are not the domain's"):
        solve(MeshINN(holed_square(10), basis=Linear()), manufactured(mesh, jnp.sum))
    with pytest.raises(ValueError, match="singular"):  # It can still slide along y.
        form = Weak(
            lambda u, v, p: jnp.sum(u.gradient("x", "y") * v.gradient("x", "y")) + u[0].value * v[0].value
        )
        spring = Weak(lambda u, v, p: 1e-30 * u[1].value * v[1].value, on=mesh.boundary)
        solve(MeshINN(mesh, 2, basis=Linear()), Problem(mesh, {"pde": form, "spring": spring}))
