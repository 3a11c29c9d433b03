"""An INN's nodal values, and how they start."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.checks import Key
from .._common.numerics import einsum

Shape = tuple[int, ...]

_MOST_VALUES = 2**27
_WAVES = 4


class Values(eqx.Module):
    """An INN's nodal values."""

    factors: tuple[Float[Array, "_ outputs _"], ...]
    """For each axis, of shape (basis functions, outputs, modes). A full grid has none."""
    tensor: Float[Array, "outputs ..."] | None
    """For each output, the Tucker core or the full grid. CP has none."""

    @property
    def modes(self) -> tuple[int, ...]:
        return tuple(factor.shape[-1] for factor in self.factors)

    def join(self, other: "Values") -> "Values":
        """The sum of two decompositions: their modes side by side, and their cores along the diagonal."""
        factors = tuple(jnp.concatenate(pair, -1) for pair in zip(self.factors, other.factors, strict=True))
        if self.tensor is None or other.tensor is None:
            return Values(factors, None)
        first = jnp.pad(self.tensor, [(0, 0), *((0, count) for count in other.modes)])
        return Values(factors, first + jnp.pad(other.tensor, [(0, 0), *((count, 0) for count in self.modes)]))


def require_room(outputs: int, shape: tuple[int, ...]) -> None:
    if (count := outputs * math.prod(shape)) > _MOST_VALUES:
        raise ValueError(
            f"A tensor of shape {(outputs, *shape)} holds {count:.3g} values, or {count * 4 / 2**30:.3g} GiB "
            "in float32 before training. Use `core=CP()`, which grows linearly with the inputs."
        )


@eqx.filter_jit
def smooth_values(factors: list[Shape], tensor: Shape | None, dtype: np.dtype, key: Key) -> Values:
    """Factors that are constant but for a few low waves, so their product suits any number of inputs.

    Each mode starts small, and their signs alternate, since a sum of functions is a difference of products.
    """
    if not factors:
        return Values((), jnp.zeros(tensor, dtype))
    factor_key, tensor_key = jax.random.split(key)
    axes, (_, outputs, modes) = len(factors), np.max(factors, axis=0).tolist()
    noise = jax.random.uniform(factor_key, (axes, _WAVES, outputs, modes), dtype, -1, 1)

    def factor(axis: int, size: int, count: int) -> Array:
        waves = np.cos(np.outer(np.linspace(0, np.pi, size), np.arange(1, _WAVES + 1))) * 0.3 / axes**0.5
        scales = (0.01 / modes**0.5) ** (1 / axes) * (1 if axis else -1) ** np.arange(count)[None, None]
        return (1 + einsum("jw,wlm->jlm", waves.astype(dtype), noise[axis, ..., :count])) * scales.astype(
            dtype
        )

    drawn = tuple(factor(axis, size, count) for axis, (size, _, count) in enumerate(factors))
    if tensor is None:
        return Values(drawn, None)
    return Values(
        drawn, jax.random.uniform(tensor_key, tensor, dtype, -1, 1) * (modes / math.prod(tensor[1:])) ** 0.5
    )


@eqx.filter_jit
def uniform_values(factors: list[Shape], tensor: Shape | None, span: Float[Array, " 2"], key: Key) -> Values:
    """The paper's start: independent values in `span`, and a superdiagonal core."""
    if not factors and tensor is not None:
        return Values((), jax.random.uniform(key, tensor, span.dtype, *span))
    noise = jax.random.uniform(key, (len(factors), *np.max(factors, axis=0).tolist()), span.dtype, *span)
    drawn = tuple(noise[axis, :size, :, :count] for axis, (size, _, count) in enumerate(factors))
    if tensor is None:
        return Values(drawn, None)
    diagonal = (slice(None), *[np.arange(min(tensor[1:]))] * len(factors))
    return Values(drawn, jnp.zeros(tensor, span.dtype).at[diagonal].set(1))
