import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kanzoo.problems import (
    Ball,
    Box,
    Dirichlet,
    Initial,
    Neumann,
    Periodic,
    Points,
    Polygon,
    Problem,
    Residual,
    Robin,
    catalogue,
)
from kanzoo.problems.catalogue._evolution import allen_cahn_table

SQUARE, HOLE = Box(x=(-1, 1), y=(-1, 1)), Ball(0.5, x=0.25, y=0)
ANY = Residual(lambda u, p: u.value)
L = [(0, 0), (0, 2), (1, 2), (1, 1), (2, 1), (2, 0)]


def drawn(domain, on, key, count=4000):
    sample = Problem(domain, {"t": Residual(ANY.function, on=on, points=count)}).sample(key)["t"]
    return np.asarray(sample.points), np.asarray(sample.extras)


@pytest.mark.parametrize(
    ("domain", "centre"),
    [
        (SQUARE - HOLE, (-0.25 * np.pi / (16 - np.pi), 0)),
        (Polygon(L), (5 / 6, 5 / 6)),
        (Polygon(L[::-1]), (5 / 6, 5 / 6)),
        (Box(x=(0, 2), y=(0, 2)) - Box(x=(1, 2), y=(1, 2)), (5 / 6, 5 / 6)),
        (Box(x=(0, 1), y=(0, 2)) | Box(x=(1, 2), y=(0, 1)), (5 / 6, 5 / 6)),
        (Ball(1, x=0, y=0) & Box(x=(0, 500), y=(-500, 500)), (4 / 3 / np.pi, 0)),
        (HOLE * Box(z=(0, 1)), (0.25, 0, 0.5)),
    ],
)
def test_points_are_even_and_normals_point_out(domain, centre, key):
    assert np.allclose(drawn(domain, None, key)[0].mean(0), centre, atol=0.03)
    points, normals = drawn(domain, domain.boundary, key)
    assert np.all(np.ptp(normals, axis=0) > 1.5)
    assert np.allclose(np.linalg.norm(normals, axis=1), 1)
    assert domain.contains(points - 1e-4 * normals).mean() > 0.995
    assert domain.contains(points + 1e-4 * normals).mean() < 0.005
    assert domain.contains(np.r_[domain.scatter(100), points]).all()


def test_a_parts_boundary_is_cropped_and_turned_outward(key):
    points, normals = drawn(SQUARE - HOLE, HOLE.boundary, key)
    assert np.allclose(normals, -2 * (points - [0.25, 0]), atol=1e-5)
    corner = Polygon(L)
    assert drawn(corner, corner.box.face(x=2), key)[0][:, 1].max() < 1.001
    right = corner.boundary.where(lambda p: p.normal[0] > 0.5)
    assert set(drawn(corner, right, key)[0][:, 0].round(5)) == {1, 2}


def test_a_product_with_time_has_a_spatial_boundary_and_a_start(key):
    domain = HOLE * Box(t=(3, 4), time="t")
    points, normals = drawn(domain, domain.boundary, key)
    assert normals.shape[1] == 2 and np.allclose(np.hypot(points[:, 0] - 0.25, points[:, 1]), 0.5, atol=1e-6)
    points = drawn(domain, domain.initial, key)[0]
    assert np.all(points[:, 2] == 3) and HOLE.contains(points[:, :2]).all()


def test_given_points_are_all_used_with_their_normals(key):
    inside, rim = HOLE.scatter(50), np.array([[0.75, 0], [0.25, 0.5]])
    domain = Points(inside, boundary=rim, normals=[[2, 0], [0, 1]])
    problem = Problem(domain, {"in": ANY, "flux": Neumann(0.0, on=domain.boundary)})
    residuals = problem.residuals(lambda x: x[0] + 3 * x[1], problem.sample(key))
    assert residuals["in"].shape == (1, 50) and sorted(residuals["flux"][0]) == [1, 3]
    assert not set(map(tuple, domain.scatter(50))) & set(map(tuple, inside))


def test_conditions_vanish_on_functions_that_meet_them(key):
    def field(x):
        return jnp.stack([jnp.sin(jnp.pi * x[0]) + x[1] ** 2, x[1]])

    terms = {
        "flux": Neumann(lambda p: [2, p.normal[1]], on=SQUARE.face(y=1) | SQUARE.face(y=-1)),
        "robin": Robin(lambda p: 3 + p.x, lambda p: 4 + p.x, on=SQUARE.face(y=1), outputs=1),
        "repeat": Periodic("x", order=3),
        "pin": Dirichlet(0.25, on=SQUARE.point(x=0, y=0.5), outputs=0),
        "unmet": Periodic("y"),
    }
    losses = (problem := Problem(SQUARE, terms)).losses(field, problem.sample(key))
    assert losses.pop("unmet") == pytest.approx((4 + 16) / 4) and max(losses.values()) < 1e-9


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (
            lambda: Problem(HOLE, {"w": Dirichlet(0.0, on=HOLE.boundary.where(lambda p: p.x > 2))}),
            "'w' selects no",
        ),
        (lambda: Problem(HOLE, {"w": Dirichlet(0.0, on=SQUARE.boundary)}), "'w' selects no points"),
        (lambda: Problem(HOLE - SQUARE, {"pde": ANY}), "'pde' selects no points"),
        (lambda: HOLE.boundary.where(lambda p: p.z > 0), "no coordinate 'z'"),
        (lambda: HOLE.boundary.where(lambda p: p.x), "one Boolean"),
        (lambda: SQUARE - Ball(1, y=0, x=0), "same order"),
        (lambda: HOLE * SQUARE, "different coordinates"),
        (lambda: Polygon([(0, 0), (1, 1), (2, 2)]), "not in line"),
        (lambda: Points(L).boundary, "no boundary"),
        (lambda: Initial(0.0, on=HOLE.initial), "no time"),
        (lambda: Problem(SQUARE, {"p": Periodic("z")}), "no coordinate 'z'"),
        (
            lambda: Problem(SQUARE, {"p": Periodic("x"), "e": Residual(lambda u, p: u.d(*"xxx"))}).order(
                jnp.sum
            ),
            "order=3",
        ),
        (lambda: Problem(SQUARE, {"e": ANY}, unknowns={"k": 1}).order(jnp.sum), "No term reads"),
        (
            lambda: Problem(SQUARE, {"e": Residual(lambda u, p: p.unknowns["c"])}).order(jnp.sum),
            "no unknown 'c'",
        ),
    ],
)
def test_bad_geometry_and_terms_are_refused(build, words):
    with pytest.raises(ValueError, match=words):
        build()


@pytest.mark.parametrize("name", ["kovasznay", "holed_plate", "multiscale", "predators"])
def test_the_references_meet_their_terms(name, key, x64):
    from kanzoo.problems import Point

    problem = getattr(catalogue, name)()

    def solution(x):
        return jnp.asarray(problem.reference(Point(problem.domain.names, x, None)))

    assert max(jax.jit(lambda: problem.losses(solution, problem.sample(key)))().values()) < 1e-16


def test_the_allen_cahn_reference_converges_and_starts_right():
    coarse, fine = allen_cahn_table(512, 9), allen_cahn_table(1024, 9)[:, ::2]
    x = np.linspace(0, 1, 513)
    assert np.abs(fine[0] - x**2 * np.cos(np.pi * x))[:-8].max() < 1e-5
    assert np.abs(fine - coarse)[-1].max() < 1e-4 and fine[-1].max() > 0.9
