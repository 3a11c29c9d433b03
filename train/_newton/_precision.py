"""Working in float64, whatever the model's dtype and JAX's default are."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import equinox as eqx
import jax
import numpy as np

from ...zoo import partition
from ...zoo._axis import Axis, tabulate

_P = ParamSpec("_P")
_R = TypeVar("_R")


def in_float64(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """It also silences NumPy on overflow, since a step that overflows is simply not taken."""

    @wraps(function)
    def wrapped(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        with jax.enable_x64(), np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return wrapped


def widened(model: Any) -> Any:
    """The model in float64. An INN's basis is tabulated again, since rounding leaves jumps in it."""

    def widen(part: Any) -> Any:
        if isinstance(part, Axis):
            axis = jax.tree.map(widen, part)
            if part.nodes.table is None or part.nodes.table.dtype == float:
                return axis
            table = jax.device_put(tabulate(axis.basis, np.asarray(axis.nodes.positions)))
            return eqx.tree_at(lambda axis: axis.nodes.table, axis, table)
        narrow = eqx.is_inexact_array(part) and part.dtype.name not in ("float64", "complex64", "complex128")
        return jax.device_put(np.asarray(part, float)) if narrow else part

    return jax.tree.map(widen, model, is_leaf=lambda part: isinstance(part, Axis))


@in_float64
def rounded(model: Any, like: Any) -> Any:
    """The parameters of `model` in `like`, and in its dtypes."""

    def narrow(new: Any, old: Any) -> Any:
        return new if new.dtype == old.dtype else jax.device_put(np.asarray(new, old.dtype))

    params, rest = partition(like)
    return eqx.combine(jax.tree.map(narrow, partition(model)[0], params), rest)
