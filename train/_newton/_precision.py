"""Working in float64, whatever the model's dtype and JAX's default are."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import equinox as eqx
import jax
import numpy as np

from ...zoo import partition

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
    def widen(leaf: Any) -> Any:
        narrow = eqx.is_inexact_array(leaf) and leaf.dtype.name not in ("float64", "complex64", "complex128")
        return jax.device_put(np.asarray(leaf, float)) if narrow else leaf

    return jax.tree.map(widen, model)


def rounded(model: Any, like: Any) -> Any:
    """In the user's dtype, so that every check is of a model that can be returned."""

    def narrow(new: Any, old: Any) -> Any:
        return new if new.dtype == old.dtype else jax.device_put(np.asarray(new, old.dtype))

    params, rest = partition(like)
    return eqx.combine(jax.tree.map(narrow, partition(model)[0], params), rest)
