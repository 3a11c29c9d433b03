"""Meshes and norms with which convergence is measured."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.spatial import Delaunay

from ..._common.meshes import scikit_fem
from ...problems import Dirichlet, Mesh, Point, Problem, Solution, Weak

Density = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""What a norm integrates, from values of shape (points, outputs) and gradients with a further axis."""


def h1(values: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    return (values**2).sum(1) + (gradients**2).sum((1, 2))


def strain_energy(values: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """Over the shear modulus, for ν = 0.3."""
    strains = (gradients + gradients.swapaxes(1, 2)) / 2
    return 1.5 * np.trace(strains, axis1=1, axis2=2) ** 2 + 2 * (strains**2).sum((1, 2))


def error_in(density: Density, model: Any, problem: Problem, xs: np.ndarray, weights: Any = 1) -> float:
    """The relative error in a norm that reads values and first derivatives."""
    reference: Any = problem.reference

    def exact(x: jax.Array) -> jax.Array:
        return jnp.atleast_1d(reference(Point(problem.domain.names, x, None)))

    truth = [np.asarray(jax.jit(jax.vmap(function))(xs)) for function in (exact, jax.jacfwd(exact))]
    values, *slopes = model.jet(xs, [(), *((axis,) for axis in range(xs.shape[1]))])
    errors = np.asarray(values) - truth[0], np.stack(slopes, axis=-1) - truth[1]
    return float(np.sqrt(np.sum(weights * density(*errors)) / np.sum(weights * density(*truth))))


def gauss_points(nodes: list[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """A tensor grid's Gauss points, and their weights."""
    roots, weights = np.polynomial.legendre.leggauss(count)
    axes = [(x[:-1, None] + np.outer(np.diff(x), (roots + 1) / 2)).ravel() for x in nodes]
    shares = reduce(np.multiply.outer, (np.outer(np.diff(x), weights).ravel() for x in nodes))
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(nodes)), shares.ravel()


def rate(errors: list[float]) -> float:
    """The order of convergence over the last halving."""
    return float(np.log2(errors[-2] / errors[-1]))


def holed_square(segments: int) -> Mesh:
    """Delaunay triangles on jittered points, in [-1, 1]² less a disc of radius 0.4."""
    line, step = np.linspace(-1, 1, segments + 1), 2 / segments
    grid = np.stack(np.meshgrid(line, line), -1).reshape(-1, 2)
    grid += np.random.default_rng(0).uniform(-0.2, 0.2, grid.shape) * step * (np.abs(grid) < 1)
    angles = np.linspace(0, 2 * np.pi, round(2.5 / step), endpoint=False)
    rim = 0.4 * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    nodes = np.concatenate([rim, grid[np.linalg.norm(grid, axis=1) > 0.4 + step / 2]])
    cells = Delaunay(nodes).simplices
    return Mesh(scikit_fem().MeshTri(nodes.T.copy(), cells[cells.max(1) >= len(rim)].T.copy()))


def manufactured(domain: Any, exact: Callable[[Any], Any]) -> Problem:
    """Poisson's equation whose solution is a given function of the coordinates' vector."""

    def form(u: Solution, v: Solution, p: Point) -> Any:
        source = -jnp.trace(jax.hessian(exact)(p.coordinates))
        return u.gradient(*domain.names) @ v.gradient(*domain.names) - source * v.value

    terms = {"pde": Weak(form), "walls": Dirichlet(lambda p: exact(p.coordinates), on=domain.boundary)}
    return Problem(domain, terms, reference=lambda p: exact(p.coordinates))
