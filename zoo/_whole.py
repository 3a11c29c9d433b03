"""A model's evaluation as one JAX primitive, so that a user's own transformations reach the fast path.

`jax.vmap` over points joins them into one batch, and differentiating in a point asks the model for a longer
jet. Every other transformation goes through the model's own operations.
"""

from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, Float

from .._common.activations import name_of
from .._common.jets import Jet, Partials, total
from . import kernels
from ._parts import fields_of

_MOST_PARTIALS = 45
"""This holds a Hessian in eight inputs. A longer jet would cost more than the directions asked for."""


def is_closed(part: Any) -> bool:
    """Whether it holds no function of a user's, which might read a traced value unseen by the primitive."""
    if isinstance(part, eqx.Module | tuple):
        return all(map(is_closed, part if isinstance(part, tuple) else fields_of(part).values()))
    return not callable(part) or bool(name_of(part)) or getattr(part, "__module__", None) == kernels.__name__


def plain_jet(model: Any, x: Float[Array, "points inputs"], partials: Partials) -> Jet:
    """Each partial, of shape (points, outputs)."""
    return {name: values.T for name, values in model.evaluate(model.plan(x, partials)).items()}


def whole_jet(model: Any, x: Float[Array, "points inputs"], partials: Partials) -> Jet:
    """The same, through the primitive."""
    (arrays, rest), partials = eqx.partition(model, eqx.is_array), tuple(sorted(set(partials)))
    leaves, structure = jax.tree.flatten(arrays)
    dtype = jnp.result_type(*filter(eqx.is_inexact_array, leaves))
    form = structure, rest, model.out_size, dtype
    return dict(zip(partials, _whole.bind(x, *leaves, form=form, partials=partials), strict=True))


def _evaluate(x: Array, *leaves: Array, form: tuple, partials: Partials) -> list[Array]:
    structure, rest, _, dtype = form
    jet = plain_jet(eqx.combine(structure.unflatten(leaves), rest), x, partials)
    return [jet[name].astype(dtype) for name in partials]


def _shapes(x: Any, *_: Any, form: tuple, partials: Partials) -> list[Any]:
    return [x.update(shape=(x.shape[0], form[2]), dtype=form[3], weak_type=False)] * len(partials)


def _batch(arguments: Any, axes: Any, **options: Any) -> tuple[Any, list[int]]:
    sizes = arguments[0].shape  # Under `jax.export` one may be symbolic.
    if any(axis is not None for axis in axes[1:]) or not all(isinstance(n, int) and n for n in sizes):
        values = jax.vmap(partial(_evaluate, **options), tuple(axes))(*arguments)
    else:
        x = jnp.moveaxis(arguments[0], axes[0], 0)
        values = _whole.bind(x.reshape(-1, x.shape[-1]), *arguments[1:], **options)
        values = [part.reshape(*x.shape[:2], part.shape[-1]) for part in values]
    return values, [0] * len(values)


def _differentiate(primals: Any, tangents: Any, *, form: tuple, partials: Partials) -> tuple[Any, Any]:
    moving = [index for index, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero)]
    inputs = primals[0].shape[1]
    if moving == [0] and inputs <= 8:
        next_to = {name: [tuple(sorted((*name, axis))) for axis in range(inputs)] for name in partials}
        longer = tuple(sorted(set(partials).union(*next_to.values())))
        if len(longer) <= _MOST_PARTIALS:
            jet = dict(zip(longer, _whole.bind(*primals, form=form, partials=longer), strict=True))
            steps = tangents[0].astype(form[3])
            changes = [
                total(jet[n] * steps[:, a, None] for a, n in enumerate(next_to[name])) for name in partials
            ]
            return [jet[name] for name in partials], changes

    def moved(*values: Array) -> list[Array]:
        arguments = dict(enumerate(primals)) | dict(zip(moving, values, strict=True))
        return _evaluate(*arguments.values(), form=form, partials=partials)

    return jax.jvp(moved, [primals[index] for index in moving], [tangents[index] for index in moving])


_whole = Primitive("kanzoo_jet")
_whole.multiple_results = True
_whole.def_impl(_evaluate)
_whole.def_abstract_eval(_shapes)
batching.primitive_batchers[_whole] = _batch
ad.primitive_jvps[_whole] = _differentiate
mlir.register_lowering(_whole, mlir.lower_fun(_evaluate, multiple_results=True))
