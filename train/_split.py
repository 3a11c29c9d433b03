"""The ways in which `fit` can share its work among devices."""

import abc
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float, PyTree

from .._common.devices import ALONE, Devices
from .._common.field import Plan, as_field
from .._common.jets import Jet, Partials
from .._common.numerics import ZERO, Origin
from ..problems import Problem
from ..problems._term import Sample
from ..zoo._blend import AbstractBlend
from ..zoo._parts import replace
from ..zoo._shared_blend import SharedBlend
from ._joint import AbstractProxy, model_in


@dataclasses.dataclass(frozen=True, init=False)
class AbstractSplit(abc.ABC):
    devices: Devices

    def __init__(self, devices: Mesh | Sequence[Any] | np.ndarray | None = None) -> None:
        given = (
            jax.devices() if devices is None else devices.devices if isinstance(devices, Mesh) else devices
        )
        members = tuple(np.ravel(np.array(given, object)))
        if not members or len({d for d in members if isinstance(d, jax.Device)}) < len(members):
            raise ValueError(f"`devices` is a mesh, or some of `jax.devices()` once each, but is {devices}.")
        object.__setattr__(self, "devices", Devices(members))

    @abc.abstractmethod
    def field(self, model: Any, in_size: int) -> Any:
        """The model, as the devices evaluate it together."""

    def check(self, model: Any) -> None:
        """Refuse a model that cannot be split so."""
        return

    def placed(self, state: PyTree, model: Any) -> PyTree:
        """A model's parameters and their statistics, on the devices."""
        return self.devices.placed(state)

    def held(self, problem: Problem) -> Problem:
        """The problem's arrays, moved once and not at every chunk. `unpadded` gives it back."""
        arrays, rest = eqx.partition(problem, eqx.is_array)
        return eqx.combine(jax.device_put(arrays), rest)

    def owners(self, blocks: int) -> Devices:
        """The devices that each own some block rows of the normal equations."""
        return ALONE


class Unsplit(AbstractSplit):
    def __init__(self) -> None:
        object.__setattr__(self, "devices", ALONE)

    def field(self, model: Any, in_size: int) -> Any:
        return model


class SplitPoints(AbstractSplit):
    """Gives each device a share of every term's points, and a copy of the model.

    Args:
        devices: A `jax.sharding.Mesh` or a list. By default, all those of all processes.
    """

    def field(self, model: Any, in_size: int) -> Any:
        return ByPoints(model, in_size, self.devices)

    def held(self, problem: Problem) -> Problem:
        def hold(rows: Any) -> Padded:
            filler = [(0, -len(rows) % len(self.devices))] + [(0, 0)] * (rows.ndim - 1)
            return Padded(self.devices.placed(np.pad(np.asarray(rows), filler), lambda _: 0), len(rows))

        def each(part: Any) -> Any:
            if not isinstance(part, Sample):
                return part
            return replace(part, offsets=hold(part.offsets), extras=jax.tree.map(hold, part.extras))

        return jax.tree.map(each, problem, is_leaf=lambda part: isinstance(part, Sample))


class SplitSubdomains(AbstractSplit):
    """Gives each device a share of an FBKAN's subdomains, whose number must be a multiple of the devices'.

    Args:
        devices: A `jax.sharding.Mesh` or a list. By default, all those of all processes.
    """

    def field(self, model: Any, in_size: int) -> Any:
        return BySubdomains(model, in_size, self.devices)

    def check(self, model: Any) -> None:
        if not (counts := _subdomain_counts(model)):
            raise TypeError(f"A model of type {type(model).__name__} has no subdomains: use `SplitPoints`.")
        if odd := [count for count in counts if count % len(self.devices)]:
            raise ValueError(
                f"{odd[0]} subdomains cannot be shared evenly among {len(self.devices)} devices. Change "
                "either number, or use `SplitPoints`."
            )

    def placed(self, state: PyTree, model: Any) -> PyTree:
        counts = _subdomain_counts(model)

        def axis_of(leaf: Any) -> int | None:  # L-BFGS stacks its memory in front.
            return next((axis for axis, size in enumerate(leaf.shape[:-1][:2]) if size in counts), None)

        return self.devices.placed(state, axis_of)

    def owners(self, blocks: int) -> Devices:
        return ALONE if blocks % len(self.devices) else self.devices


class Padded(eqx.Module):
    """Rows, filled up so that the devices hold equally many."""

    rows: Array
    count: int = eqx.field(static=True)


def unpadded(problem: Problem) -> Problem:
    def is_padded(part: Any) -> bool:
        return isinstance(part, Padded)

    return jax.tree.map(lambda p: p.rows[: p.count] if is_padded(p) else p, problem, is_leaf=is_padded)


class AbstractShared(AbstractProxy):
    """A model, as some devices evaluate it together."""

    model: Any
    in_size: int = eqx.field(static=True)
    devices: Devices = eqx.field(static=True)

    def __init__(self, model: Any, in_size: int, devices: Devices) -> None:
        self.model, self.in_size, self.devices = model, in_size, devices


class ByPoints(AbstractShared):
    __init__ = AbstractShared.__init__

    def plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin = ZERO) -> Plan:
        def own(field: Any, x0: Origin, x: Array) -> Plan:
            return jax.tree.map(lambda leaf: leaf[None], field.plan(x, partials, x0))

        padded = jnp.pad(x, ((0, -len(x) % len(self.devices)), (0, 0)), "edge")
        return Plan(
            partials, (self.devices.each(own, self.field, x0)(padded), np.zeros((len(x), 0), np.float32))
        )

    def evaluate(self, plan: Plan, u0: Origin = ZERO) -> Jet:
        def own(field: Any, u0: Origin, plans: Plan) -> Jet:
            jet = field.evaluate(jax.tree.map(lambda leaf: leaf[0], plans), u0)
            return {name: values.T for name, values in jet.items()}

        plans, points = plan.data
        jet = self.devices.each(own, self.field, u0)(plans)
        return {name: values[: len(points)].T for name, values in jet.items()}


class BySubdomains(AbstractShared):
    __init__ = AbstractShared.__init__

    def plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin = ZERO) -> Plan:
        return self._shared().plan(x, partials, x0)

    def evaluate(self, plan: Plan, u0: Origin = ZERO) -> Jet:
        return self._shared().evaluate(plan, u0)

    def _shared(self) -> Any:
        def share(part: Any) -> Any:
            return SharedBlend(part, self.devices) if _is_blend(part) else part

        return as_field(jax.tree.map(share, model_in(self.model), is_leaf=_is_blend), self.in_size)


def _is_blend(part: Any) -> bool:
    return isinstance(part, AbstractBlend)


def _subdomain_counts(model: Any) -> list[int]:
    return [math.prod(p.windows.counts) for p in jax.tree.leaves(model_in(model), _is_blend) if _is_blend(p)]
