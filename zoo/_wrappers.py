"""Models that meet a condition exactly, by transforming another's inputs or outputs."""

import abc
import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product as combinations
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from .._common.checks import Integer, Table, checked
from .._common.field import Autodiff, Plan
from .._common.jets import Jet, Partials, product, total
from .._common.numerics import detached
from ._frame import Frame
from ._model import AbstractModel, cube, frames
from ._parts import replace


class AbstractWrapper(AbstractModel):
    """`finish(z, inner(embed(z)))` on the cube. The inner model still supplies its own jet."""

    inner: eqx.AbstractVar[AbstractModel]

    @abc.abstractmethod
    def embed(self, z: Float[Array, " inputs"]) -> Float[Array, " inner_inputs"]: ...

    @abc.abstractmethod
    def finish(self, z: Float[Array, " inputs"], values: Float[Array, " _"]) -> Float[Array, " outputs"]: ...

    @abc.abstractmethod
    def inner_partials(self, partials: Partials) -> Partials: ...

    @property
    def continuity(self) -> float:
        return self.inner.continuity

    @property
    def highest_order(self) -> float:
        return self.inner.highest_order

    @property
    def footprint(self) -> int:
        return self.inner.footprint

    def unit_plan(self, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        return z, self.inner.plan(jax.vmap(self.embed)(z.T), self.inner_partials(partials))

    def unit_jet(self, plan: PyTree, partials: Partials) -> Jet:
        return self.outer_jet(plan[0], self.inner.evaluate(plan[1]), partials)

    def outer_jet(self, z: Float[Array, "inputs points"], jet: Jet, partials: Partials) -> Jet:
        """The chain rule, by differentiating through the inner model's Taylor polynomial at each point."""

        def at(centre: Array, jet: Jet) -> Jet:
            def near(z: Array) -> Array:
                step = self.embed(z) - self.embed(centre)
                terms = (
                    product([value / _symmetry(name), *(step[axis] for axis in name)])
                    for name, value in jet.items()
                )
                return self.finish(z, total(terms))

            return Autodiff(near, len(centre)).evaluate(Plan(partials, centre[None]))

        return {name: values[:, 0].astype(z.dtype) for name, values in jax.vmap(at, 1, -1)(z, jet).items()}


class Constrained(AbstractWrapper):
    """A model whose outputs pass through a function that makes them meet a condition.

    Args:
        model: Any zoo model.
        transform: From a point and the model's outputs there to the new outputs, as in
            `lambda x, u: jnp.sin(x[0]) + x[1] * u`. Both are vectors.
    """

    inputs: Frame
    outputs: Frame
    inner: AbstractModel
    frame: Frame
    """That of the transform's points, which a wrapper around this one leaves alone."""
    transform: Callable[[Array, Array], Any] = eqx.field(static=True)

    @checked
    def __init__(self, model: AbstractModel, transform: Callable[[Array, Array], Any]) -> None:
        self.inputs = self.frame = model.inputs
        self.inner, self.transform = _on_cube(model), transform
        shape = eqx.filter_eval_shape(self.finish, model.inputs.radius, model.outputs.radius).shape
        self.outputs = Frame(cube(shape[0]), model.dtype)

    @property
    def bounded(self) -> bool:
        return self.inner.bounded

    @property
    def grading(self) -> dict[int, np.ndarray]:
        return self.inner.grading

    @property
    def is_untrained(self) -> bool:
        """Never, since new output units would break the condition."""
        return False

    def embed(self, z: Float[Array, " inputs"]) -> Float[Array, " inner_inputs"]:
        return z

    def finish(self, z: Float[Array, " inputs"], values: Float[Array, " _"]) -> Float[Array, " outputs"]:
        x = self.frame.origin.sum(0) + self.frame.centre + self.frame.radius * z
        return detached(lambda: jnp.hstack(jax.tree.leaves(self.transform(x, values))).ravel())

    def inner_partials(self, partials: Partials) -> Partials:
        return partials


class Cyclic(AbstractWrapper):
    """A model that repeats exactly along some axes, each of which it sees as a cosine and a sine.

    Args:
        model: Any zoo model with one more input for each such axis. Its own bounds do not matter. The
            cosine takes the axis' place, and the sine comes after all the other inputs.
        bounds: One (low, high) for each input. On a periodic axis that is one period.
        axes: The periodic axes.
    """

    inputs: Frame
    outputs: Frame
    inner: AbstractModel
    axes: tuple[int, ...] = eqx.field(static=True)

    @checked
    def __init__(self, model: AbstractModel, *, bounds: Table, axes: Integer | Sequence[Integer]) -> None:
        self.axes, count = tuple(np.unique(np.array(axes)).tolist()), len(np.atleast_2d(bounds))
        if not self.axes or not 0 <= self.axes[0] <= self.axes[-1] < count:
            raise ValueError(f"`axes` holds some of the axes from 0 to {count - 1}, but is {axes}.")
        if model.in_size != count + len(self.axes):
            raise ValueError(
                f"The model has {model.in_size} inputs, but needs {count + len(self.axes)}: two for a period."
            )
        self.inputs, self.outputs = frames(count, model.out_size, bounds, model.dtype)
        self.inner = _on_cube(model)

    @property
    def bounded(self) -> bool:
        """The inner model applies its own rule, to the axes that do not repeat."""
        return False

    @property
    def is_untrained(self) -> bool:
        return self.inner.is_untrained

    def embed(self, z: Float[Array, " inputs"]) -> Float[Array, " inner_inputs"]:
        cosines = (jnp.cos(jnp.pi * z[axis]) if axis in self.axes else z[axis] for axis in range(len(z)))
        return jnp.stack([*cosines, *(jnp.sin(jnp.pi * z[axis]) for axis in self.axes)])

    def finish(self, z: Float[Array, " inputs"], values: Float[Array, " _"]) -> Float[Array, " outputs"]:
        return values

    def inner_partials(self, partials: Partials) -> Partials:
        choices = {axis: (axis, self.in_size + index) for index, axis in enumerate(self.axes)}
        names = (combinations(*(choices.get(axis, (axis,)) for axis in name)) for name in partials)
        return tuple(sorted({tuple(sorted(name)) for family in names for name in family}))


def _on_cube(model: AbstractModel) -> AbstractModel:
    return replace(model, inputs=Frame(cube(model.in_size), model.dtype))


def _symmetry(name: tuple[int, ...]) -> int:
    return math.prod(map(math.factorial, Counter(name).values()))
