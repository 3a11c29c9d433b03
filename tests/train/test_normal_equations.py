"""Every sparse Jacobian and solver, against dense linear algebra on the Jacobian from autodiff."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kanzoo._common.devices import ALONE
from kanzoo._common.stencil import Lattice
from kanzoo.train._newton import _kept
from kanzoo.train._newton._banded import Banded, panels
from kanzoo.train._newton._cost import MOST_BYTES, bytes_needed, solver_for
from kanzoo.train._newton._iterative import Iterative
from kanzoo.train._newton._normal import Jacobian
from kanzoo.train._newton._residuals import Rows
from kanzoo.train._newton._roughness import penalised, roughness
from kanzoo.train._split import Unsplit
from kanzoo.zoo import FBKAN, INN, KAN, MLP, BSplines, Full, Linear, Tucker, partition
from kanzoo.zoo._jacobians import factors_of, jacobian_of

pytestmark = pytest.mark.usefixtures("x64")
BOX = {"bounds": [(0, 2), (-1, 3)], "key": jax.random.key(0)}
RANDOM = np.random.default_rng(0)
MODELS = {
    "KAN": lambda: KAN([2, 2, 2, 2], grid=(3, 1, 2), **BOX),
    "FBKAN": lambda: FBKAN([2, 2, 2], subdomains=(3, 5), grid=2, **BOX),
    "MLP": lambda: MLP([2, 4, 3, 2], activation=jnp.sin, fourier_features=2, **BOX),
    "grid": lambda: INN(2, 2, segments=(5, 40), basis=BSplines(2), core=Full(), **BOX),
}


def shaken(model):
    params, rest = partition(model)
    return eqx.combine(jax.tree.map(lambda p: p + 0.1 * RANDOM.normal(size=p.shape), params), rest)


def dense_jacobian(model, rows):
    """The whole Jacobian in each leaf, from derivatives of the model's ordinary evaluation."""
    params, rest = partition(model)

    def values(params):
        jets = eqx.combine(params, rest).jet(rows.x, list(rows.weights))
        return sum((jet.T * weights).sum(0) for jet, weights in zip(jets, rows.weights.values(), strict=True))

    return jax.jit(jax.jacfwd(values))(params)


def check(layout, model, rows, whole):
    dense = np.asarray(jax.jit(jax.vmap(layout.blocks))(whole)).reshape(len(rows.x), -1)
    stencil, jacobian, residuals = (
        layout.stencil,
        Jacobian(layout, model, rows, Unsplit()),
        RANDOM.normal(size=len(dense)),
    )
    gradient = jacobian.pull(residuals)
    np.testing.assert_allclose(gradient.ravel(), residuals @ dense, atol=1e-10 * np.abs(gradient).max())
    differences = roughness(layout, model)
    normal = dense.T @ dense + (differences.T @ differences).toarray()
    damping = normal.max() * RANDOM.uniform(0.01, 0.02, gradient.shape)
    exact = np.linalg.solve(normal + np.diag(damping.ravel()), gradient.ravel())
    gram = penalised(stencil, jacobian.gram(), differences)
    for solver, tolerance in ((Banded, 1e-10), (Iterative, 1e-2)):
        step = np.ravel(solver(stencil, gram, damping, ALONE).solve(gradient))
        np.testing.assert_allclose(step, exact, atol=tolerance * np.abs(exact).max())


@pytest.mark.parametrize("name", MODELS)
def test_the_step_is_that_of_the_dense_jacobian(name, monkeypatch):
    monkeypatch.setattr(_kept, "_MOST_BYTES", 1)  # All but the first piece is worked out again at each use.
    model, x = shaken(MODELS[name]()), RANDOM.uniform((0, -1), (2, 3), (1100, 2))
    x[:4] = [[0, -1], [2, 3], [0, 3], [1, 1]]
    rows = Rows(x, {partial: RANDOM.normal(size=(2, len(x))) for partial in [(0,), (0, 1)]})
    layout = jacobian_of(model, False)
    assert (panels(layout.stencil)[1] > 0) == (name in ("FBKAN", "grid"))
    check(layout, model, rows, dense_jacobian(model, rows))


@pytest.mark.thorough
def test_a_decomposition_by_outputs_and_by_axes():
    model = shaken(
        INN(2, 2, segments=(7, 3), modes=(2, 3), basis=[BSplines(2), Linear()], core=Tucker(), **BOX)
    )
    weights = np.eye(2)[:, RANDOM.integers(2, size=300)] * RANDOM.normal(size=300)
    rows = Rows(RANDOM.uniform((0, -1), (2, 3), (300, 2)), {(): weights})
    whole, groups = dense_jacobian(model, rows), factors_of(model)
    assert sum(group.stencil.parameters for group in groups) == jacobian_of(model, True).stencil.parameters
    for layout in [jacobian_of(model, True), *groups]:
        check(layout, model, rows, whole)


def test_the_band_is_as_narrow_whichever_axis_is_long():
    reaches = [max(Lattice(counts, (2, 2)).stencil(10).offsets) for counts in ((3, 50), (50, 3))]
    assert reaches == [4, 4]


def test_a_factor_too_large_for_memory_gives_way_to_conjugate_gradients():
    narrow, wide = Lattice((32, 32), (2, 2)).stencil(50), Lattice((8, 8), (2, 2)).stencil(700)
    assert solver_for(narrow) is Banded and solver_for(wide) is Iterative and bytes_needed(wide) < MOST_BYTES
