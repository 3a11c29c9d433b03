"""The model that a scikit-learn estimator fits: a linear part, and ensembles on compressed inputs."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from .._common.jets import Jet, Partials, total
from .._common.numerics import Bounds, einsum
from ._frame import Frame
from ._mlp import Affine
from ._model import AbstractModel
from ._wrappers import AbstractWrapper

_WIDEST = 1e3
"""No column spans more than this after arsinh. A wider range marks one that was constant."""


class Ensemble(AbstractModel):
    """A weighted sum of the means of some groups of models. Those of a group share their first grids."""

    inputs: Frame
    outputs: Frame
    groups: tuple[tuple[AbstractModel, ...], ...]
    shares: Float[Array, "groups outputs"]
    bounded: ClassVar[bool] = True
    is_untrained: ClassVar[bool] = False

    def __init__(
        self, bounds: np.ndarray, groups: tuple[tuple[AbstractModel, ...], ...], shares: np.ndarray
    ) -> None:
        self.inputs, self.outputs = Frame(bounds, groups[0][0].dtype), groups[0][0].outputs
        self.groups, self.shares = groups, jnp.asarray(shares.astype(self.dtype))

    @property
    def continuity(self) -> float:
        return min(group[0].continuity for group in self.groups)

    @property
    def highest_order(self) -> float:
        return min(group[0].highest_order for group in self.groups)

    @property
    def footprint(self) -> int:
        return max(len(group) * group[0].footprint for group in self.groups)

    def unit_plan(self, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        return [group[0].plan(z.T, partials) for group in self.groups]

    def unit_jet(self, plan: PyTree, partials: Partials) -> Jet:
        def mean(group: tuple[AbstractModel, ...], plan: PyTree, share: Array) -> Jet:
            stack = jax.tree.map(lambda *leaves: jnp.stack(leaves), *group)
            jets = eqx.filter_vmap(lambda member: member.evaluate(plan))(stack)
            return {name: share[:, None] * values.mean(0) for name, values in jets.items()}

        jets = list(map(mean, self.groups, plan, self.shares))
        return {name: total(jet[name] for jet in jets) for name in partials}


class Tabular(AbstractWrapper):
    """`linear(z) + inner(arsinh z)`. The frame of z is each column's bulk, and arsinh draws its tails in."""

    inputs: Frame
    outputs: Frame
    inner: Ensemble
    linear: Affine
    bounded: ClassVar[bool] = False
    is_untrained: ClassVar[bool] = False

    def __init__(self, bulk: np.ndarray, units: np.ndarray, inner: Ensemble, linear: Affine) -> None:
        self.inputs, self.outputs = Frame(bulk, inner.dtype), Frame(units, inner.dtype)
        self.inner, self.linear = inner, linear

    @property
    def bounds(self) -> Bounds:
        """The range of the rows that it was fitted to. Beyond them, only the linear part varies."""
        z = np.sinh(np.where(np.diff(self.inner.bounds) > _WIDEST, [-1, 1], self.inner.bounds))
        return tuple(map(tuple, self.inputs.from_unit(z.T).T.tolist()))

    def embed(self, z: Float[Array, " inputs"]) -> Float[Array, " inner_inputs"]:
        return jnp.arcsinh(z)

    def finish(self, z: Float[Array, " inputs"], values: Float[Array, " _"]) -> Float[Array, " outputs"]:
        return values + einsum("oi,i->o", self.linear.weights, z) + self.linear.biases

    def inner_partials(self, partials: Partials) -> Partials:
        return partials
