"""A problem's residuals as functions of a model's jet, to first order."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.jets import Jet, Partial
from ..problems import Problem
from ..problems._problem import Batch
from ..problems._term import AbstractTerm, Sample


class Linear(NamedTuple):
    """One term at its points."""

    residual: Float[np.ndarray | Array, "components points"]
    slopes: dict[Partial, Float[np.ndarray | Array, "components outputs points"]]
    """The residual's derivative in each partial of each output."""
    values: Float[np.ndarray | Array, "outputs points"]


@eqx.filter_jit
def linearise(fingerprint: str, problem: Problem, batch: Batch, pieces: list[Jet]) -> dict[str, Linear]:
    """Each term, from the jet at all the terms' points in the problem's order, which may come in pieces."""
    whole = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), *pieces)
    linear, start = {}, 0
    for name, term in problem.terms.items():
        end = start + len(batch[name])
        linear[name] = _linearise(term, batch[name], {n: values[:, start:end] for n, values in whole.items()})
        start = end
    return linear


def _linearise(term: AbstractTerm, sample: Sample, jet: Jet) -> Linear:
    outputs = jet[()]
    jet = {name: values if name else values - term.level.sum(0)[:, None] for name, values in jet.items()}
    residual, pull = jax.vjp(lambda jet: term.residual(jet, sample).astype(float), jet)
    # Points do not interact, so one pull for each component serves them all.
    (slopes,) = jax.vmap(pull)(jnp.eye(len(residual))[:, :, None] + jnp.zeros_like(residual)[None])
    return Linear(residual, slopes, outputs)
