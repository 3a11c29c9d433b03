"""Evaluating a long batch a chunk at a time, inside a compiled program."""

import math
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Float

from .._common.jets import Jet, Partials
from .._common.numerics import Origin
from ._parts import count_parameters
from ._windows import Windows

_CPU_FLOATS = 2**18
"""What a chunk's largest arrays should hold on a CPU, so that they stay in the cache."""
_GPU_FLOATS = 2**27
"""The same elsewhere, where only memory counts."""
_FEWEST = 16
"""Fewer chunks gain less than it costs to evaluate each again for its gradient."""
_DEAR = "kanzoo.dear"


def dear(values: Array) -> Array:
    """Mark a small result of a large product, which a chunk's gradient should keep and not work out again."""
    return checkpoint_name(values, _DEAR)


class Chunks(eqx.Module):
    """The plan of a long batch: just its points."""

    x: Float[Array, "chunks length inputs"]
    x0: Origin
    count: int = eqx.field(static=True)

    def jet(self, model: Any, partials: Partials, u0: Origin) -> Jet:
        @partial(jax.checkpoint, policy=jax.checkpoint_policies.save_only_these_names(_DEAR))  # pyright: ignore[reportPrivateImportUsage]
        def one(x: Array) -> Jet:
            return model.evaluate(model.plan(x, partials, self.x0), u0)

        jets = jax.lax.map(one, self.x)
        return {
            name: values.swapaxes(0, 1).reshape(model.out_size, -1)[:, : self.count]
            for name, values in jets.items()
        }


def chunked(model: Any, x: Float[Array, "points inputs"], partials: Partials, x0: Origin) -> Chunks | None:
    """A long batch in equal chunks. Each is large beside the parameters, whose gradient it adds to."""
    floats = _CPU_FLOATS if jax.default_backend() == "cpu" else _GPU_FLOATS
    if (needed := len(x) * model.footprint * len(partials)) < _FEWEST * floats:
        return None
    shortest = 32 * max(2, subdomains_in(model))  # Each subdomain pads its last tile.
    if (chunks := min(needed // max(floats, 2 * count_parameters(model)), len(x) // shortest)) < 3:
        return None
    padded = jnp.pad(x, ((0, -len(x) % chunks), (0, 0)), "edge")
    return Chunks(padded.reshape(chunks, -1, x.shape[1]), x0, len(x))


def subdomains_in(model: Any) -> int:
    """The most that any blend within a model has."""
    parts = jax.tree.leaves(model, lambda part: isinstance(part, Windows))
    return max((math.prod(part.counts) for part in parts if isinstance(part, Windows)), default=1)
