"""Drawing the points on which Gauss-Newton checks a model, and from which it picks those to train on."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ...problems import Box, Sobol, Uniform
from ...problems._collocation import Collocation
from ...problems._regions import Faces
from ...problems._term import Sample
from ...zoo import AbstractModel

Grading = dict[int, np.ndarray]
"""A model's nodes in the user's units, on each axis where they are uneven."""

_EDGE = 0.1


def grading_of(model: Any) -> Grading:
    uneven = model.grading if isinstance(model, AbstractModel) else {}
    return {axis: np.interp(z, [-1, 1], model.bounds[axis]) for axis, z in uneven.items()}


def draw(collocation: Collocation, count: int, random: np.random.Generator, grading: Grading) -> Sample:
    """Points from the term's own sampler or, if that is uniform, more even ones that also crowd the edges."""
    sampler, axes = collocation.sampler, len(collocation.box.names)
    sampler = sampler if sampler.redraws else getattr(sampler, "sampler", sampler)
    if type(sampler) in (Uniform, Sobol):
        unit = _lattice(count, axes, random)
        unit = (
            _graded(_crowd_edges(unit), collocation.box, grading)
            if isinstance(collocation.region, Box | Faces)
            else unit
        )
    else:
        unit = sampler(count, axes, jax.random.key(random.integers(2**31)))
    return jax.device_get(_place(collocation, unit))


def _lattice(count: int, axes: int, random: np.random.Generator) -> Float[np.ndarray, "count axes"]:
    """Kronecker's sequence on the generalised golden ratio, shifted at random. Any run of it is even."""
    ratio = 2.0
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / (axes + 1))
    points = random.random(axes) + np.outer(np.arange(count), ratio ** -np.arange(1.0, axes + 1))
    return points - np.floor(points)


def _crowd_edges(unit: np.ndarray) -> np.ndarray:
    """Within a tenth of each end, thicken points as Chebyshev's do. The splines there are the narrowest."""
    depth = np.minimum(unit, 1 - unit) / _EDGE
    return unit + np.sign(unit - 0.5) * _EDGE * depth * np.maximum(1 - depth, 0) ** 2


def _graded(unit: np.ndarray, box: Box, grading: Grading) -> np.ndarray:
    """Give each of a model's uneven segments as many points as the others."""
    for axis, nodes in grading.items():
        (low, high), counted = box.bounds[axis], np.arange(len(nodes))
        first, last = np.interp([low, high], nodes, counted)
        unit[:, axis] = (np.interp(first + (last - first) * unit[:, axis], counted, nodes) - low) / (
            high - low
        )
    return unit.clip(0, 1)


@eqx.filter_jit
def _place(collocation: Collocation, unit: np.ndarray | Array) -> Sample:
    return collocation.place(jnp.asarray(unit))
