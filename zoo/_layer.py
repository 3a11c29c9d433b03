"""A layer of a spline KAN."""

from typing import TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from .._common.jets import Jet, Partials, compose, order_of
from .._common.numerics import einsum, gather_cost, take
from ._barrier import barrier, sum_over
from ._chunks import dear
from ._edges import features, look_up
from ._global_edges import Series
from ._knots import Knots

_T = TypeVar("_T")
Which = Int[Array, ""]


class Layer(eqx.Module):
    """An edge φ = w_b silu + w_s spline (equation 2 of the FBKAN paper) from each input to each output.

    The methods act on a stack of layers, one for each subdomain, and evaluate member `which` of it. Mapped
    over `which`, they share the work on the weights, and the gradient needs no copy of the stack.
    """

    knots: Knots | Series
    coefficients: Float[Array, "outputs inputs size"]
    spline_weights: Float[Array, "outputs inputs"]
    base_weights: Float[Array, "outputs inputs"]

    def __init__(self, knots: Knots | Series, noise: Float[Array, "outputs inputs size_and_base"]) -> None:
        """Start from `noise` of unit variance: small splines, on bases that keep the signal's size."""
        self.knots = knots
        # Noise on a fine grid is steep, and would riddle the loss with local minima.
        self.coefficients = 0.1 * min(1, 10 / knots.cells) ** 2 * noise[..., 1:]
        self.spline_weights = jnp.ones_like(noise[..., 0])
        self.base_weights = noise[..., 0] / noise.shape[1] ** 0.5

    @property
    def footprint(self) -> int:
        outputs, inputs = self.base_weights.shape[-2:]
        return outputs + inputs * (
            outputs * int(self.knots.degree + 1) if self._looks_up else self.knots.size
        )

    @property
    def matrix(self) -> Array:
        """Each edge's weights on its `features`."""
        return jnp.concatenate([self._splines(), self.base_weights[..., None]], axis=-1)

    def edges(self, x: Float[Array, "inputs points"]) -> Float[Array, "outputs inputs points"]:
        """Each edge's value, for a layer that is no stack."""
        return einsum("oij,ijn->oin", self.matrix, features(self.knots, x, 0)[0])

    def plan(self, which: Which, z: Float[Array, "inputs points"], partials: Partials) -> Jet:
        """What a first layer can work out from its inputs alone. Its mixed partials are zero."""
        if self._looks_up:
            return {(): z}
        knots = member(self.knots, which)

        def along(axis: int, order: int) -> Array:
            alone = jax.tree.map(lambda leaf: leaf[axis, None], knots)
            return features(alone, z[axis, None], order)[order]

        pure = {name: along(name[0], len(name)) for name in partials if len(set(name)) == 1}
        return {(): features(knots, z, 0)[0]} | pure

    def begin(self, which: Which, plan: Jet, partials: Partials) -> Jet:
        """The jet of a first layer's outputs."""
        if self._looks_up:
            edges = self._look_up(which, plan[()], order_of(partials))
            pure = {name: edges[len(name)][:, name[0]] for name in partials if len(set(name)) == 1}
            return {(): sum_over(edges[0], 1)} | pure
        matrix = take(self.matrix, which)
        return {n: _contract(matrix[:, n[0], None] if n else matrix, values) for n, values in plan.items()}

    def carry(self, which: Which, jet: Jet, partials: Partials) -> Jet:
        """The jet of a later layer's outputs, from that of its inputs."""
        x, order = jet[()], order_of(partials)
        if self._looks_up:
            edges = compose(self._look_up(which, x, order), {n: v[None] for n, v in jet.items()}, partials)
            return {name: sum_over(values, 1) for name, values in edges.items()}
        outer = features(member(self.knots, which), x, order)
        composed = compose(outer, {name: values[:, None] for name, values in jet.items()}, partials)
        return {
            name: _contract(take(self.matrix, which), barrier(values)) for name, values in composed.items()
        }

    @property
    def _looks_up(self) -> bool:
        """Whether to look each edge up, which costs as much as 5 dense features, or 12 in a first layer."""
        if isinstance(self.knots, Series):
            return False
        return (
            self.base_weights.shape[-2] * (5 if self.knots.fades else 12) * gather_cost() <= self.knots.size
        )

    def _look_up(self, which: Which, x: Array, order: int) -> list[Array]:
        assert isinstance(self.knots, Knots)
        pieces, knots = self.knots.pieces(self._splines()), member(self.knots, which)
        return look_up(pieces, which, take(self.base_weights, which), knots, x, order)

    def _splines(self) -> Array:
        """By rows, since XLA sums the weights' gradient ten times slower past an axis of length one."""
        rows = self.coefficients.reshape(-1, self.coefficients.shape[-1])
        return (rows * self.spline_weights.reshape(-1, 1)).reshape(self.coefficients.shape)


def member(stack: _T, which: Which) -> _T:
    return jax.tree.map(lambda leaf: take(leaf, which), stack)


def _contract(
    matrix: Float[Array, "outputs inputs size"], values: Float[Array, "inputs size points"]
) -> Array:
    return dear(einsum("oj,jn->on", matrix.reshape(len(matrix), -1), values.reshape(-1, values.shape[-1])))
