"""What a problem asks of a model: jets at a batch of points."""

import abc
import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from .activations import continuity_of, name_of
from .jets import Jet, Partial, Partials
from .numerics import ZERO, Origin


class Plan(eqx.Module):
    """The part of an evaluation that no trainable parameter affects, so that fixed points do it once."""

    partials: Partials = eqx.field(static=True)
    data: PyTree


class AbstractField(eqx.Module):
    """A function that supplies its own derivatives.

    Points are measured from `x0` and values from `u0`, which lets a large offset survive float32.
    """

    in_size: eqx.AbstractVar[int]
    out_size: eqx.AbstractVar[int]
    continuity: eqx.AbstractVar[float]
    """How many of its derivatives are continuous."""

    @property
    def highest_order(self) -> float:
        """The highest order of equation that it can solve."""
        return self.continuity + 1

    @abc.abstractmethod
    def plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin = ZERO) -> Plan:
        """Prepare to evaluate `partials` at `x0 + x`."""

    def lasting_plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin) -> Plan:
        """A plan that will be evaluated many times."""
        return self.plan(x, partials, x0)

    @abc.abstractmethod
    def evaluate(self, plan: Plan, u0: Origin = ZERO) -> Jet:
        """Return each planned partial of the function less `u0`, with shape (outputs, points)."""


class Autodiff(AbstractField):
    """Any function of one point, differentiated by nested forward mode."""

    function: Callable[[Array], Array]
    in_size: int = eqx.field(static=True)

    def __init__(self, function: Callable[[Array], Array], in_size: int) -> None:
        self.function, self.in_size = function, in_size

    @property
    def out_size(self) -> int:
        return eqx.filter_eval_shape(self.function, jnp.zeros(self.in_size)).size

    @property
    def continuity(self) -> float:
        """What the function declares, or else the least of the models and activations inside it."""
        least = math.inf
        for path, part in jax.tree.leaves_with_path(self.function, lambda part: hasattr(part, "continuity")):
            if name_of(part) or (callable(part) and jax.tree_util.keystr(path).endswith(".activation")):
                least = min(least, continuity_of(part))
            least = min(least, getattr(part, "continuity", math.inf))
        return least

    def plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin = ZERO) -> Plan:
        return Plan(partials, x + x0.sum(0)[None])

    def evaluate(self, plan: Plan, u0: Origin = ZERO) -> Jet:
        def differentiate(name: Partial, x: Array) -> Array:
            if not name:
                return jnp.ravel(self.function(x)) - u0.sum(0)
            direction = jnp.zeros_like(x).at[name[0]].set(1)
            return jax.jvp(lambda x: differentiate(name[1:], x), (x,), (direction,))[1]

        with jax.default_matmul_precision("highest"):
            return jax.vmap(lambda x: {n: differentiate(n, x) for n in plan.partials}, out_axes=1)(plan.data)


def as_field(model: Any, in_size: int) -> AbstractField:
    if not isinstance(model, AbstractField):
        return Autodiff(model, in_size)
    if model.in_size != in_size:
        raise ValueError(f"The model takes {model.in_size} inputs, but the points have {in_size}.")
    return model
