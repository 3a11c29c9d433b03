"""The activations that kanzoo knows by name, and how smooth any activation is."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from .jets import derivatives

Activation = Callable[[Array], Array]


class Known(NamedTuple):
    function: Any
    continuity: float
    gain: float
    """Scales the weights that feed it, so that signals neither die nor grow with depth."""


KNOWN = {
    "tanh": Known(jnp.tanh, math.inf, 1.0),
    "sin": Known(jnp.sin, math.inf, 0.6),
    "sigmoid": Known(jax.nn.sigmoid, math.inf, 4.0),
    "softplus": Known(jax.nn.softplus, math.inf, 2**0.5),
    "silu": Known(jax.nn.silu, math.inf, 2**0.5),
    "gelu": Known(jax.nn.gelu, math.inf, 2**0.5),
    "exp": Known(jnp.exp, math.inf, 0.5),
    "identity": Known(jax.nn.identity, math.inf, 1.0),
    "elu": Known(jax.nn.elu, 1, 1.0),
    "relu": Known(jax.nn.relu, 0, 2**0.5),
    "leaky_relu": Known(jax.nn.leaky_relu, 0, 2**0.5),
}


def name_of(function: Any) -> str | None:
    return next((name for name, known in KNOWN.items() if known.function is function), None)


@cache
def continuity_of(activation: Activation) -> float:
    """How many continuous derivatives an activation has. An unknown one is searched for jumps in (-8, 8)."""
    if name := name_of(activation):
        return KNOWN[name].continuity
    with jax.ensure_compile_time_eval():
        step = 2.0**-10
        values = derivatives(activation, jnp.arange(-8 + step / 2, 8, step), 4)
        for order in range(4):
            explained = 4 * step * jnp.abs(values[order + 1]).max() + 1e-5 * jnp.abs(values[order]).max()
            if jnp.abs(jnp.diff(values[order])).max() > explained:
                return order - 1
    return math.inf
