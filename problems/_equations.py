"""Terms that hold at points: equations, and boundary and initial conditions."""

import abc
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._common.checks import Integer, Key, Table, as_table, checked
from .._common.field import AbstractField
from .._common.jets import Jet, Partial, Partials
from ._collocation import Collocation, collocate
from ._regions import AbstractDomain, AbstractRegion
from ._samplers import AbstractSampler
from ._term import AbstractTerm, Sample, Weight, as_weight
from ._views import Point, Solution, as_vector


class AbstractEquation(AbstractTerm):
    """A term whose residual is a function of the model's jet at one point."""

    collocation: eqx.AbstractVar[Collocation]

    @abc.abstractmethod
    def __call__(self, u: Solution, p: Point) -> Any: ...

    @property
    def redraws(self) -> bool:
        return self.collocation.redraws

    @property
    def extent(self) -> np.ndarray:
        return self.collocation.extent

    def bind(self, domain: AbstractDomain, name: str) -> AbstractTerm:
        return eqx.tree_at(lambda term: term.collocation, self, self.collocation.bind(domain, name))

    def sample(self, key: Key) -> Sample:
        return self.collocation.sample(key)

    def partials(self, field: AbstractField, sample: Sample) -> Partials:
        size, names = field.out_size, set()

        def record(name: Partial) -> Array:
            names.add(name)
            return jnp.zeros(size)

        jax.eval_shape(jax.vmap(lambda x, n: self.at(record, size, x, n)), sample.offsets, sample.extras)
        if not names:
            raise ValueError("The residual never reads `u`, so it cannot train the model.")
        return tuple(sorted(names))

    def residual(self, jet: Jet, sample: Sample) -> Float[Array, "components points"]:
        def at(jet: Jet, x: Any, normal: Any) -> Array:
            return self.at(jet.__getitem__, len(next(iter(jet.values()))), x, normal)

        with jax.default_matmul_precision("highest"):
            return jax.vmap(at, (1, 0, 0), 1)(jet, sample.points, sample.extras)

    def at(self, read: Callable[[Partial], Array], size: int, x: Array, normal: Array | None) -> Array:
        """The residual at one point, where `read` gives each partial of the `size` outputs."""
        names = self.collocation.box.names
        return as_vector(self(Solution(names, size, read), Point(names, x, normal)), "The residual")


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
        self.value = value if callable(value) else as_table(np.atleast_1d(value), "The condition's value")
        self.outputs = None if outputs is None else tuple(np.array(outputs, ndmin=1).tolist())
        if self.outputs == ():
            raise ValueError("`outputs` selects no outputs.")
        self.collocation, self.weight = collocate(on, points, sampler), as_weight(weight)

    @abc.abstractmethod
    def read(self, u: Solution) -> Array: ...

    def __call__(self, u: Solution, p: Point) -> Any:
        u, value = u.only(self.outputs), self.value(p) if callable(self.value) else self.value
        return self.read(u) - as_vector(value, "The condition's value", len(u))


class Dirichlet(AbstractCondition):
    """u = value on a boundary, as in `Dirichlet(0.0, on=box.boundary)`."""

    __init__ = AbstractCondition.__init__

    def read(self, u: Solution) -> Array:
        return u.value


class Initial(AbstractCondition):
    """u = value at the start, as in `Initial(lambda p: jnp.sin(p.x), on=box.initial)`."""

    __init__ = AbstractCondition.__init__

    def read(self, u: Solution) -> Array:
        return u.value


class InitialRate(AbstractCondition):
    """∂u/∂t = value at the start, as in `InitialRate(0.0, on=box.initial)`."""

    __init__ = AbstractCondition.__init__

    def __check_init__(self) -> None:
        if self.collocation.box.time is None:
            raise ValueError('A rate needs a box with time, as in `Box(x=..., t=..., time="t")`.')

    def read(self, u: Solution) -> Array:
        return u.d(str(self.collocation.box.time))
