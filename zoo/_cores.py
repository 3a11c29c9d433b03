"""How an INN combines its axes: a full grid of values, or a Tucker or CP decomposition of it."""

import abc
import math
from functools import reduce

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.checks import Integer, Key, at_least
from .._common.jets import Jet, Partials, product, total
from .._common.numerics import einsum, take
from ._barrier import barrier, sum_over
from ._factors import Bank, factors_at, pick
from ._model import Sizes, one_each
from ._values import Values, require_room, smooth_values, uniform_values


class AbstractCore(eqx.Module):
    @abc.abstractmethod
    def shapes(
        self, sizes: list[int], modes: Integer | Sizes | None
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The modes of each factor, and the shape of one output's tensor. Either may be empty."""

    @abc.abstractmethod
    def jet(self, values: Values, banks: list[Bank], partials: Partials) -> Jet: ...

    def new(
        self,
        sizes: list[int],
        outputs: int,
        modes: Integer | Sizes | None,
        span: Array | None,
        dtype: np.dtype,
        key: Key,
    ) -> Values:
        """Initial values: uniform over `span` if there is one, and otherwise the default."""
        counts, shape = self.shapes(sizes, modes)
        require_room(outputs, shape)
        factors = [(size, outputs, count) for size, count in zip(sizes, counts, strict=False)]
        tensor = (outputs, *shape) if shape else None
        return (
            smooth_values(factors, tensor, dtype, key)
            if span is None
            else uniform_values(factors, tensor, span, key)
        )


class CP(AbstractCore):
    """Each output is a sum of `modes` products of functions of one input. It has L·M·ΣJᵢ parameters."""

    def shapes(
        self, sizes: list[int], modes: Integer | Sizes | None
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        if not isinstance(modes, Integer | None):
            raise ValueError(
                f"CP takes one number of modes, not {modes}: `core=Tucker()` takes one for each axis."
            )
        return (at_least(1, 10 if modes is None else modes, "`modes`"),) * len(sizes), ()

    def jet(self, values: Values, banks: list[Bank], partials: Partials) -> Jet:
        factors = factors_at(values.factors, banks)
        return {name: sum_over(_multiply(pick(factors, name)), -1).T for name in partials}


class Tucker(AbstractCore):
    """Each output has a core that weighs every product of modes. It has L·(ΠMᵢ + ΣMᵢJᵢ) parameters."""

    def shapes(
        self, sizes: list[int], modes: Integer | Sizes | None
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        counts = one_each(5 if modes is None else modes, len(sizes), "modes", "axes")
        return counts, counts

    def jet(self, values: Values, banks: list[Bank], partials: Partials) -> Jet:
        assert values.tensor is not None
        factors, core = factors_at(values.factors, banks), values.tensor.reshape(len(values.tensor), -1)

        def contract(factors: Float[Array, "axes points outputs modes"]) -> Array:
            first, *rest = (
                f[..., :count] for f, count in zip(jnp.unstack(factors), values.modes, strict=True)
            )
            partial = einsum("nlm,lmr->lrn", first, core.reshape(len(core), first.shape[-1], -1))
            for factor in rest:
                weights = barrier(factor.transpose(1, 2, 0))[:, :, None]
                partial = sum_over(partial.reshape(*weights.shape[:2], -1, len(factor)) * weights, 1)
            return partial[:, 0]

        return {name: contract(pick(factors, name)) for name in partials}


class Full(AbstractCore):
    """A value at every node of the grid. It has L·ΠJᵢ parameters, and is linear in them."""

    def shapes(
        self, sizes: list[int], modes: Integer | Sizes | None
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        if modes is not None:
            raise ValueError("A full grid has no modes: leave `modes` out.")
        return (), tuple(sizes)

    def jet(self, values: Values, banks: list[Bank], partials: Partials) -> Jet:
        assert values.tensor is not None
        outputs, *sizes = values.tensor.shape
        axes = {axis: bank.member(index) for bank in banks for index, axis in enumerate(bank.axes)}
        strides = {axis: math.prod(sizes[axis + 1 :]) for axis in axes}
        near = reduce(np.add.outer, (strides[a] * np.arange(len(axes[a].values[0])) for a in sorted(axes)))
        corner = total(active.first * strides[axis] for axis, active in axes.items())
        starts = np.add.outer(math.prod(sizes) * np.arange(outputs), near).astype(np.int32)
        block = barrier(
            take(values.tensor.ravel(), corner.reshape(*[1] * starts.ndim, -1) + starts[..., None])
        )

        def contract(block: Array, axis: int, order: int) -> Array:
            weights = axes[axis].values[order]
            return sum_over(block * weights.reshape(1, len(weights), *[1] * (block.ndim - 3), -1), 1)

        return {n: reduce(lambda b, a: contract(b, a, n.count(a)), sorted(axes), block) for n in partials}


def _multiply(factors: Array) -> Array:
    """The product over the first axis, in groups, since XLA repeats a chain for each factor's gradient."""
    rows = list(jnp.unstack(factors.reshape(len(factors), -1)))
    while len(rows) > 10:
        rows = [barrier(product(rows[start : start + 7])) for start in range(0, len(rows), 7)]
    return product(rows).reshape(factors.shape[1:])
