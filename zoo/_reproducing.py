"""What a patch reproduces exactly, which the INN paper calls its activation."""

import abc
import math
from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.activations import Activation
from .._common.checks import Number, checked


class AbstractReproducing(eqx.Module):
    @abc.abstractmethod
    def __call__(self, x: Float[Array, " points"], local: Float[Array, " points"], order: int) -> list[Array]:
        """`order` functions besides the constant, of x in [0, 1], or of `local`, in [-1, 1] on the patch."""


class Polynomial(AbstractReproducing):
    """x, x², ..., xᴾ. They are centred on each patch, which keeps fine grids well conditioned."""

    def __call__(self, x: Float[Array, " points"], local: Float[Array, " points"], order: int) -> list[Array]:
        return [local**k for k in range(1, order + 1)]


class Harmonics(AbstractReproducing):
    """f(cx), f(2cx), ..., f(Pcx), with x in [0, 1]. The paper's sines are `Harmonics(jnp.sin, jnp.pi)`."""

    function: Activation = eqx.field(static=True)
    scale: float = eqx.field(static=True)

    @checked
    def __init__(self, function: Activation, scale: Number = 1.0) -> None:
        self.function, self.scale = function, float(scale)

    def __call__(self, x: Float[Array, " points"], local: Float[Array, " points"], order: int) -> list[Array]:
        return [self.function(k * self.scale * x) for k in range(1, order + 1)]


class Learned(AbstractReproducing):
    """Polynomials up to xᴾ⁻¹, and a trained mixture Σ ψᵢ fᵢ(cᵢx), with x in [0, 1]. ψ's length is free.

    Args:
        candidates: Each (fᵢ, cᵢ). By default the paper's: x, sin 2πx and tanh πx.
    """

    mixture: Float[Array | np.ndarray, " candidates"]
    candidates: tuple[tuple[Activation, float], ...] = eqx.field(static=True)

    @checked
    def __init__(
        self,
        candidates: Sequence[tuple[Activation, Number]] = (
            (jax.nn.identity, 1),
            (jnp.sin, 2 * math.pi),
            (jnp.tanh, math.pi),
        ),
    ) -> None:
        if not candidates:
            raise ValueError("A learned activation needs at least one candidate.")
        self.candidates = tuple((function, float(scale)) for function, scale in candidates)
        self.mixture = np.full(len(candidates), 0.5)

    def __call__(self, x: Float[Array, " points"], local: Float[Array, " points"], order: int) -> list[Array]:
        mixed = sum(
            self.mixture[i] * function(scale * x) for i, (function, scale) in enumerate(self.candidates)
        )
        return [*Polynomial()(x, local, order - 1), jnp.asarray(mixed)]
