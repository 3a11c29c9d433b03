"""How often a sparse KAN gives back the formula behind its samples."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ..._common.numerics import relative_distance
from ...problems import Box, Data, Problem
from ...train import Sparsity, fit
from ...zoo import KAN, prune
from .._formula import formula
from .._records import Record, Runs, environment, read
from .._tables import table

NAME = "formulas"
SEEDS = range(5)
FUNCTIONS = {
    "exp(sin πx + y²)": lambda x, y: jnp.exp(jnp.sin(jnp.pi * x) + y**2),
    "log(2 + x³ + eʸ)": lambda x, y: jnp.log(2 + x**3 + jnp.exp(y)),
    "sin(2x² + 1.5y)": lambda x, y: jnp.sin(2 * x**2 + 1.5 * y),
}
_ADAM, _BOX = optax.adam(0.02), Box(x=(-1, 1), y=(-1, 1))


def recover(function: Any, seed: int) -> dict[str, Any]:
    import sympy

    key, random = jax.random.key(seed), np.random.default_rng(seed)
    xs, wider = _BOX.scatter(600, random), 1.2 * _BOX.scatter(2000)
    data = {"data": Data(xs, ys := np.asarray(function(*xs.T)))}
    model = KAN([2, 5, 1], bounds=_BOX.bounds, key=key)
    model = fit(model, Problem(_BOX, data | {"sparse": Sparsity(2e-2)}), _ADAM, steps=6000, key=key).model
    model = fit(prune(model, xs, threshold=0.1), Problem(_BOX, data), _ADAM, steps=1000, key=key).model
    (expression,), symbols, _ = formula(model, xs, ys, names="xy")
    error = relative_distance(sympy.lambdify(symbols, expression)(*wider.T), function(*wider.T))
    return {"formula": str(expression), "error": error}


def runs() -> Runs:
    def record(function: Any) -> Record:
        found = [recover(function, seed) | {"seed": seed} for seed in SEEDS]
        return {"runs": found, "dtype": "float32"} | environment("sympy")

    return {name: partial(record, function) for name, function in FUNCTIONS.items()}


def report() -> str:
    rows = [
        [name, f"{sum(run['error'] < 1e-5 for run in found)} of {len(found)}", f"`{found[0]['formula']}`"]
        for name in FUNCTIONS
        for found in [read(NAME)[name]["runs"]]
    ]
    return table(["Function", "Recovered", "Seed 0"], rows)
