"""How a term's points are drawn."""

import abc
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.checks import Key, checked


class AbstractSampler(eqx.Module):
    """Draws points in the unit cube, which a region then maps into itself."""

    redraws: ClassVar[bool] = True

    @abc.abstractmethod
    def __call__(self, count: int, axes: int, key: Key) -> Float[Array, "count axes"]: ...


class Uniform(AbstractSampler):
    """Independent uniform points, drawn anew at each step."""

    def __call__(self, count: int, axes: int, key: Key) -> Float[Array, "count axes"]:
        return jax.random.uniform(key, (axes, count)).T


class Sobol(AbstractSampler):
    """A low-discrepancy Sobol sequence, given a new random digital shift at each step."""

    def __call__(self, count: int, axes: int, key: Key) -> Float[Array, "count axes"]:
        from scipy.stats import qmc  # It takes a second to import.

        points = qmc.Sobol(axes, scramble=False).random_base2((count - 1).bit_length())[:count]
        digits = (points * 2.0**32).astype(np.uint32)
        return (jax.random.bits(key, (1, axes), jnp.uint32) ^ digits).astype(float) / 2.0**32


class Fixed(AbstractSampler):
    """The points that `sampler` draws with `key`, at every step. Work that they alone decide is done once."""

    sampler: AbstractSampler
    key: Key
    redraws: ClassVar[bool] = False

    @checked
    def __init__(self, sampler: AbstractSampler, *, key: Key) -> None:
        self.sampler, self.key = sampler, key

    def __call__(self, count: int, axes: int, key: Key) -> Float[Array, "count axes"]:
        return self.sampler(count, axes, self.key)
