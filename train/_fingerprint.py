"""Telling problems apart by what their functions compute."""

import hashlib
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from .._common.checks import Key
from .._common.field import as_field
from ..problems import Problem


def fingerprint(problem: Problem, model: Any, key: Key) -> str:
    """A hash of the problem's functions as they trace now, which also brings out any error in them.

    JAX would otherwise reuse the compiled loop for the same function, though a global that it reads has
    changed, as in a sweep over a coefficient.
    """
    arrays, rest = eqx.partition(problem, eqx.is_array)
    outputs = as_field(model, len(problem.domain.names)).out_size

    def losses(arrays: Problem, key: Key) -> Any:
        traced = eqx.combine(arrays, rest)
        return traced.losses(lambda x: jnp.full(outputs, jnp.exp(x.sum())), traced.sample(key))

    return hashlib.sha256(jax.jit(losses).lower(arrays, key).as_text().encode()).hexdigest()
