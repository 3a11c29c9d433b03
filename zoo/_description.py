"""Models as JSON and named arrays.

The names of the parts listed here, and of their fields, are the file format: changing one needs a migration.
"""

from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from .._common.activations import KNOWN
from .._common.locator import Locator
from . import kernels
from ._axis import Axis, Nodes
from ._cores import CP, Full, Tucker
from ._fbkan import FBKAN
from ._finite_basis import FiniteBasis
from ._frame import Frame
from ._global_edges import Chebyshev, Radial, Series
from ._inn import INN, Frozen, Mark
from ._kan import KAN
from ._knots import Knots
from ._layer import Layer
from ._mesh_inn import Elements, MeshINN
from ._mlp import MLP, Affine, Fourier
from ._multilevel import Multilevel
from ._parts import assemble, fields_of
from ._patch import Patch
from ._reproducing import Harmonics, Learned, Polynomial
from ._shapes import BSplines
from ._subdomains import Subdomain
from ._tabular import Ensemble, Tabular
from ._values import Values
from ._windows import Windows
from ._wrappers import Constrained, Cyclic

_PARTS = {
    kind.__name__: kind
    for family in (
        (Frame, MLP, Affine, Fourier),
        (FiniteBasis, Multilevel, Constrained, Cyclic, Series, Chebyshev, Radial),
        (MeshINN, Elements, Locator),
        (Tabular, Ensemble),
        (KAN, FBKAN, Knots, Layer, Windows, Subdomain),
        (
            INN,
            Axis,
            Nodes,
            Values,
            Frozen,
            Mark,
            CP,
            Tucker,
            Full,
            BSplines,
            Patch,
            Polynomial,
            Harmonics,
            Learned,
        ),
    )
    for kind in family
}
_OPTIONAL = {"Windows": {"centres": None}}
"""The fields that a file may leave out."""
_FUNCTIONS = {name: known.function for name, known in KNOWN.items()} | {
    kernel.__name__: kernel
    for kernel in (kernels.cubic, kernels.gaussian, kernels.exponential, kernels.cosine)
}


def describe(part: Any, path: str, arrays: dict[str, Any], ours: bool = False) -> Any:
    """Describe a part for JSON, and put its arrays in `arrays`. `ours` says if a built-in part holds it."""

    def each(children: Mapping[Any, Any], ours: bool = ours) -> dict[Any, Any]:
        return {name: describe(child, f"{path}.{name}", arrays, ours) for name, child in children.items()}

    if part is None or type(part) in (bool, int, float, str):
        return part
    if isinstance(part, jax.Array) and jnp.issubdtype(part.dtype, jax.dtypes.prng_key):
        arrays[path] = np.asarray(jax.random.key_data(part))
        return {"key": path, "kind": str(jax.random.key_impl(part))}
    if eqx.is_array(part):
        arrays[path] = np.asarray(part)
        return {"array" if isinstance(part, jax.Array) else "numpy": path}
    if type(part) in (tuple, list):
        return {type(part).__name__: list(each(dict(enumerate(part))).values())}
    if type(part) is dict and all(isinstance(name, str) for name in part):
        return {"dict": each(part)}
    if isinstance(part, eqx.Module):
        known = _PARTS.get(type(part).__name__) is type(part)
        return {
            "part" if known else "own_part": type(part).__name__,
            "fields": each(fields_of(part), known and not isinstance(part, Constrained)),
        }
    if name := next((name for name, function in _FUNCTIONS.items() if function is part), None):
        return {"function": name}
    if any(map(eqx.is_array, jax.tree.leaves(part))):
        raise TypeError(
            f"Cannot save the {type(part).__name__} at {path}: keep arrays in a module or a list."
        )
    return {"own": _name(part), "samples": _samples(part) if ours else None}


def rebuild(description: Any, path: str, arrays: dict[str, np.ndarray], like: Any) -> Any:
    """The part that `describe` described, with whatever is the user's own taken from `like`."""

    def each(children: Mapping[Any, Any]) -> dict[Any, Any]:
        likes = _children(like)
        return {name: rebuild(c, f"{path}.{name}", arrays, likes.get(name)) for name, c in children.items()}

    match description:
        case {"array": name} if jax.dtypes.canonicalize_dtype(arrays[name].dtype) != arrays[name].dtype:
            raise ValueError(
                f'The file holds {arrays[name].dtype}: set `jax.config.update("jax_enable_x64", True)`.'
            )
        case {"array": name}:
            return jnp.asarray(arrays[name])
        case {"numpy": name}:
            return arrays[name][()]
        case {"key": name, "kind": kind}:
            return jax.random.wrap_key_data(jnp.asarray(arrays[name]), impl=kind)
        case {"tuple": items} | {"list": items}:
            return (tuple if "tuple" in description else list)(each(dict(enumerate(items))).values())
        case {"dict": children}:
            return each(children)
        case {"function": name} if name in _FUNCTIONS:
            return _FUNCTIONS[name]
        case {"part": kind, "fields": fields} if kind in _PARTS:
            return assemble(_PARTS[kind], _OPTIONAL.get(kind, {}) | each(fields))
        case {"own_part": kind, "fields": fields} if type(like).__name__ == kind:
            return assemble(type(like), each(fields))
        case {"own": name, "samples": None} if _name(like) == name:
            return like
        case {"own": _, "samples": [*samples]} if callable(like) and _agree(_samples(like), samples):
            return like
        case {"own": name} | {"own_part": name}:
            raise ValueError(
                f"{path} is `{name}`, which is not part of kanzoo. Call `load(path, like=model)` with a "
                "model that holds the same there."
            )
        case dict():
            raise ValueError(f"{path} is of a kind that this kanzoo does not know: upgrade it.")
    return description


def _name(part: Any) -> str:
    return getattr(part, "__name__", type(part).__name__)


def _samples(function: Any) -> list[float]:
    """A few values of an elementwise function, which tell it from another of the same name."""
    return np.nan_to_num(np.asarray(function(jnp.array([-2.25, -0.375, 0.125, 0.75, 3.5])), float)).tolist()


def _agree(first: list[float], second: list[float]) -> bool:
    return np.allclose(first, second, rtol=1e-4, atol=1e-5)


def _children(part: Any) -> dict[Any, Any]:
    if isinstance(part, eqx.Module):
        return fields_of(part)
    return dict(enumerate(part)) if isinstance(part, tuple | list) else part if isinstance(part, dict) else {}
