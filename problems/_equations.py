"""Terms that hold at points: equations, and boundary and initial conditions."""

import abc
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._common.checks import Integer, Table, as_table, checked
from .._common.field import AbstractField
from .._common.jets import Jet, Partial, Partials
from .._common.numerics import detached
from ._collocation import AbstractCollocated, Collocation, collocate
from ._regions import AbstractRegion, Box
from ._samplers import AbstractSampler
from ._term import Sample, Weight, as_weight
from ._views import Point, Solution, as_vector


class AbstractEquation(AbstractCollocated):
    """A term whose residual is a function of the model's jet at one point."""

    @abc.abstractmethod
    def __call__(self, u: Solution, p: Point) -> Any: ...

    def partials(self, field: AbstractField, sample: Sample) -> Partials:
        size, names = field.out_size, set()

        def record(name: Partial) -> Array:
            names.add(name)
            return jnp.zeros(size)

        at = jax.vmap(lambda x, normal: self.at(record, size, x, normal, sample.unknowns))
        jax.eval_shape(at, sample.offsets, sample.extras)
        if not names and not sample.unknowns:
            raise ValueError("The residual never reads `u`, so it cannot train the model.")
        return tuple(sorted(names or {()}))

    def residual(self, jet: Jet, sample: Sample) -> Float[Array, "components points"]:
        def at(jet: Jet, x: Any, normal: Any) -> Array:
            return self.at(jet.__getitem__, len(next(iter(jet.values()))), x, normal, sample.unknowns)

        with jax.default_matmul_precision("highest"):
            return jax.vmap(at, (1, 0, 0), 1)(jet, sample.points, sample.extras)

    def at(
        self, read: Callable[[Partial], Array], size: int, x: Array, normal: Array | None, unknowns: Any
    ) -> Array:
        """The residual at one point, where `read` gives each partial of the `size` outputs."""
        names = self.collocation.box.names
        u, p = Solution(names, size, read), Point(names, x, normal, unknowns)
        return detached(lambda: as_vector(self(u, p), "The residual"))


class Residual(AbstractEquation):
    """An equation, `function(u, p) = 0`. Its loss is `weight × mean(function²)`.

    Args:
        function: Returns the residual at one point: a number, or one for each equation of a system.
        on: Where it holds. By default, in the problem's domain.
        points: How many points to draw, or the points themselves, of shape (points, coordinates).
        sampler: How to draw them. By default, uniformly and anew at each step.
        weight: Multiplies the loss.
    """

    function: Callable[[Solution, Point], Any]
    collocation: Collocation
    weight: Weight

    @checked
    def __init__(
        self,
        function: Callable[[Solution, Point], Any],
        *,
        on: AbstractRegion | None = None,
        points: Table = None,
        sampler: AbstractSampler | None = None,
        weight: ArrayLike | None = None,
    ) -> None:
        self.function = function
        self.collocation, self.weight = collocate(on, points, sampler), as_weight(weight)

    def __call__(self, u: Solution, p: Point) -> Any:
        return self.function(u, p)


class AbstractCondition(AbstractEquation):
    """Something read from the solution equals `value`: a number, one for each output, or a function of `p`.

    `on` says where, and `outputs` which of them, if not all. The other arguments are those of `Residual`.
    """

    value: Callable[[Point], Any] | np.ndarray | Array
    collocation: Collocation
    weight: Weight
    outputs: tuple[int, ...] | None = eqx.field(static=True)

    @checked
    def __init__(
        self,
        value: Any,
        *,
        on: AbstractRegion,
        outputs: Integer | Sequence[Integer] | None = None,
        points: Table = None,
        sampler: AbstractSampler | None = None,
        weight: ArrayLike | None = None,
    ) -> None:
        self.value = _as_data(value)
        self.outputs = None if outputs is None else tuple(np.array(outputs, ndmin=1).tolist())
        if self.outputs == ():
            raise ValueError("`outputs` selects no outputs.")
        self.collocation, self.weight = collocate(on, points, sampler), as_weight(weight)

    @abc.abstractmethod
    def read(self, u: Solution, p: Point) -> Array: ...

    def __call__(self, u: Solution, p: Point) -> Any:
        u = u.only(self.outputs)
        return self.read(u, p) - _at(self.value, p, len(u))


class Dirichlet(AbstractCondition):
    """u = value on a boundary, as in `Dirichlet(0.0, on=box.boundary)`."""

    __init__ = AbstractCondition.__init__

    def read(self, u: Solution, p: Point) -> Array:
        return u.value


class Neumann(AbstractCondition):
    """∂u/∂n = value on a boundary, along its outward normal."""

    __init__ = AbstractCondition.__init__

    def read(self, u: Solution, p: Point) -> Array:
        return _flux(u, p, self.collocation.box)


class Robin(AbstractCondition):
    """∂u/∂n + coefficient × u = value on a boundary. The coefficient is given as the value is."""

    coefficient: Callable[[Point], Any] | np.ndarray | Array

    def __init__(self, coefficient: Any, value: Any, **options: Any) -> None:
        AbstractCondition.__init__(self, value, **options)
        self.coefficient = _as_data(coefficient)

    def read(self, u: Solution, p: Point) -> Array:
        return _flux(u, p, self.collocation.box) + _at(self.coefficient, p, len(u)) * u.value


class Initial(AbstractCondition):
    """u = value at the start, as in `Initial(lambda p: jnp.sin(p.x), on=box.initial)`."""

    __init__ = AbstractCondition.__init__

    def read(self, u: Solution, p: Point) -> Array:
        return u.value


class InitialRate(AbstractCondition):
    """∂u/∂t = value at the start, as in `InitialRate(0.0, on=box.initial)`."""

    __init__ = AbstractCondition.__init__

    def __check_init__(self) -> None:
        if self.collocation.box.time is None:
            raise ValueError('A rate needs a box with time, as in `Box(x=..., t=..., time="t")`.')

    def read(self, u: Solution, p: Point) -> Array:
        return u.d(str(self.collocation.box.time))


def _as_data(value: Any) -> Any:
    return value if callable(value) else as_table(np.atleast_1d(value), "The condition's value")


def _at(data: Any, p: Point, outputs: int) -> Array:
    return as_vector(data(p) if callable(data) else data, "The condition's value", outputs)


def _flux(u: Solution, p: Point, box: Box) -> Array:
    return u.gradient(*(box.names[axis] for axis in box.spatial)) @ p.normal
