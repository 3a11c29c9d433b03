import jax.numpy as jnp
import numpy as np
import optax
import pytest

from kanzoo.problems import Box, Problem, catalogue
from kanzoo.train import Smoothness, Sparsity, fit, relative_error
from kanzoo.zoo import (
    INN,
    KAN,
    MLP,
    BSplines,
    Full,
    extend_grid,
    input_importance,
    load,
    predict,
    prune,
    save,
)
from kanzoo.zoo._parts import replace

BOX = Box(x=(-1, 1), y=(-1, 1), z=(-1, 1))


@pytest.mark.optimised
@pytest.mark.thorough
def test_a_sparse_kan_prunes_to_the_structure_of_its_function(key, tmp_path):
    plain = catalogue.sampled(lambda p: 100 * jnp.exp(jnp.sin(jnp.pi * p.x) + p.y**2), BOX, 600, key=key)
    sparse = Problem(BOX, plain.terms | {"sparse": Sparsity(1e-2)})
    model = fit(
        KAN([3, 5, 1], bounds=BOX.bounds, key=key), sparse, optax.adam(0.02), steps=3000, key=key
    ).model
    small = prune(model)
    assert len(small.layers[0].base_weights) <= 2 and input_importance(small)[2] < 0.01
    assert relative_error(small, plain) < 1.1 * relative_error(model, plain) < 0.05
    save(tmp_path / "small.npz", small)
    assert relative_error(extend_grid(load(tmp_path / "small.npz"), 10), plain) < 0.05


def test_pruning_keeps_what_an_idle_neuron_adds(key):
    first, last = (kan := KAN([3, 2, 1], bounds=BOX.bounds, key=key)).layers
    constant = {
        "coefficients": last.coefficients.at[:, 1].set(7),
        "base_weights": last.base_weights.at[:, 1].set(0),
    }
    kan = replace(
        kan, layers=(replace(first, base_weights=first.base_weights / 9), replace(last, **constant))
    )
    small, xs = prune(kan), BOX.scatter(50)
    assert small.layers[1].base_weights.shape == (1, 1) and np.allclose(
        predict(small, xs), predict(kan, xs), atol=1e-3
    )


def test_smoothness_measures_a_wave_alike_on_any_grid(key):
    line = Box(x=(0, 1))
    problem = Problem(line, {"smooth": Smoothness(2)})
    for size in (40, 160):
        inn = INN(1, 1, bounds=line.bounds, segments=size - 3, basis=BSplines(), core=Full(), key=key)
        inn = replace(
            inn, values=replace(inn.values, tensor=jnp.sin(2 * np.pi * np.arange(size) / size)[None])
        )
        assert problem.losses(inn, problem.sample(key))["smooth"] == pytest.approx(1, rel=0.06)
    with pytest.raises(TypeError, match="is for a KAN"):
        fit(MLP([1, 1], bounds=line.bounds, key=key), problem, key=key)


def test_the_default_recipe_takes_a_penalty_beside_data(key):
    data = catalogue.sampled(lambda p: 1e3 * p.x**2, Box(x=(0, 1)), 100, key=key)
    problem = Problem(data.domain, data.terms | {"smooth": Smoothness(1e-6)}, reference=data.reference)
    result = fit(KAN([1, 1], bounds=data.bounds, key=key), problem, steps=1500, key=key)
    assert result.error < 0.01 and "penalties" in result.recipe.reason and result.recipe.held_out
