"""A model and a problem's unknowns, which are trained as one."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.field import AbstractField, Plan, as_field
from .._common.jets import Jet, Partials
from .._common.numerics import ZERO, Origin
from ..problems import Problem
from ..zoo import partition
from ..zoo._parts import AbstractGeometry


class Units(AbstractGeometry):
    """Each unknown number is trained as a multiple of its first guess, so that its units do not matter."""

    sizes: dict[str, Array]


class AbstractProxy(AbstractField):
    """As a field it is the model that it holds."""

    model: eqx.AbstractVar[Any]

    @property
    def field(self) -> AbstractField:
        return as_field(self.model, self.in_size)

    @property
    def out_size(self) -> int:
        return self.field.out_size

    @property
    def continuity(self) -> float:
        return self.field.continuity

    @property
    def highest_order(self) -> float:
        return self.field.highest_order

    def plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin = ZERO) -> Plan:
        return self.field.plan(x, partials, x0)

    def evaluate(self, plan: Plan, u0: Origin = ZERO) -> Jet:
        return self.field.evaluate(plan, u0)


class Joint(AbstractProxy):
    model: Any
    values: dict[str, Any]
    units: Units
    in_size: int = eqx.field(static=True)

    def __init__(self, model: Any, problem: Problem) -> None:
        dtype = jnp.result_type(*jax.tree.leaves(partition(model)[0]))
        numbers = {name: guess for name, guess in problem.unknowns.items() if eqx.is_array(guess)}
        sizes = {
            n: np.where(guess == 0, np.abs(guess).max() or 1, np.abs(guess)) for n, guess in numbers.items()
        }
        ratios = {name: numbers[name] / size for name, size in sizes.items()}
        ratios, sizes = jax.tree.map(lambda leaf: jax.device_put(np.asarray(leaf, dtype)), (ratios, sizes))
        self.model, self.values, self.units = model, problem.unknowns | ratios, Units(sizes)
        self.in_size = len(problem.bounds)

    @property
    def unknowns(self) -> dict[str, Any]:
        return self.values | {name: self.values[name] * size for name, size in self.units.sizes.items()}

    def lasting_plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin) -> Plan:
        return self.field.lasting_plan(x, partials, x0)


def joined(model: Any, problem: Problem) -> Any:
    """What to train: the model, with the problem's unknowns if it has any."""
    return Joint(model, problem) if problem.unknowns else model


def model_in(trained: Any) -> Any:
    return model_in(trained.model) if isinstance(trained, AbstractProxy) else trained


def unknowns_in(trained: Any) -> dict[str, Any] | None:
    return trained.unknowns if isinstance(trained, Joint) else None


def outcome_of(trained: Any) -> dict[str, Any]:
    """The fields of a `Result`."""
    if not isinstance(trained, Joint):
        return {"model": trained}
    numbers = {
        n: np.asarray(trained.values[n], float) * np.asarray(s, float) for n, s in trained.units.sizes.items()
    }
    return {
        "model": trained.model,
        "unknowns": trained.values | {n: v if v.ndim else float(v) for n, v in numbers.items()},
    }
