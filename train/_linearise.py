"""A problem's residuals as functions of a model's jet, to first order."""

from itertools import pairwise
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from .._common.jets import Jet, Partial
from ..problems import Problem
from ..problems._equations import AbstractEquation
from ..problems._problem import Batch
from ..problems._term import AbstractTerm, Sample
from ..zoo import partition
from ..zoo._parts import replace
from ._joint import Joint


class Linear(NamedTuple):
    """One term at its points."""

    residual: Float[np.ndarray | Array, "components points"]
    slopes: dict[Partial, Float[np.ndarray | Array, "components outputs _"]]
    """The residual's derivative in each partial of each output, at each of the sample's sites."""
    values: Float[np.ndarray | Array, "outputs _"]

    def at(self, chosen: np.ndarray) -> "Linear":
        """At some of the points."""
        return (
            self
            if chosen.all()
            else jax.tree.map(lambda part: part[..., np.resize(chosen, part.shape[-1])], self)
        )


@eqx.filter_jit
def linearise(
    fingerprint: str, problem: Problem, batch: Batch, pieces: list[Jet], unknowns: Any
) -> dict[str, Linear]:
    """Each term, from the jet at all the terms' sites in the problem's order, which may come in pieces."""
    jets = _shared_out(problem, batch, pieces)
    return {
        n: _linearise(term, problem.informed(batch[n], unknowns), jets[n])
        for n, term in problem.terms.items()
    }


@eqx.filter_jit
def unknowns_slopes(
    fingerprint: str, problem: Problem, batch: Batch, pieces: list[Jet], joint: Joint
) -> dict[str, Float[Array, "_ _ unknowns"]]:
    """Each equation's derivatives in the unknowns' parameters, for each component and point."""
    params, rest = partition(joint)
    flat, unflatten = ravel_pytree(params.values)

    def slopes(term: AbstractEquation, sample: Sample, jet: Jet) -> Array:
        def at(flat: Array, jet: Jet, x: Array, normal: Array | None) -> Array:
            unknowns = replace(joint, values=eqx.combine(unflatten(flat), rest.values)).unknowns
            return term.at(jet.__getitem__, len(jet[()]), x, normal, unknowns).astype(float)

        return jax.vmap(jax.jacrev(at), (None, 1, 0, 0), 1)(flat, jet, sample.points, sample.extras)

    jets = _shared_out(problem, batch, pieces)
    return {
        n: slopes(t, batch[n], jets[n]) for n, t in problem.terms.items() if isinstance(t, AbstractEquation)
    }


def _shared_out(problem: Problem, batch: Batch, pieces: list[Jet]) -> dict[str, Jet]:
    whole = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), *pieces)
    ends = np.cumsum([0, *(len(batch[name].sites) for name in problem.names)]).tolist()
    spans = zip(problem.names, pairwise(ends), strict=True)
    return {name: {n: values[:, start:end] for n, values in whole.items()} for name, (start, end) in spans}


def _linearise(term: AbstractTerm, sample: Sample, jet: Jet) -> Linear:
    outputs = jet[()]
    jet = {name: values if name else values - term.level.sum(0)[:, None] for name, values in jet.items()}
    residual, pull = jax.vjp(lambda jet: term.residual(jet, sample).astype(float), jet)
    # Points do not interact, so one pull for each component serves them all.
    (slopes,) = jax.vmap(pull)(jnp.eye(len(residual))[:, :, None] + jnp.zeros_like(residual)[None])
    return Linear(residual, slopes, outputs)
