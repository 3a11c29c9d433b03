"""Models on disk: one `.npz` that holds the arrays, named by path, and a JSON description of the rest."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from .._common.activations import KNOWN
from .._common.checks import checked
from . import kernels
from ._axis import Axis, Nodes
from ._cores import CP, Full, Tucker, Values
from ._fbkan import FBKAN
from ._frame import Frame
from ._inn import INN, Frozen
from ._kan import KAN
from ._knots import Knots
from ._layer import Layer
from ._mlp import MLP, Affine, Fourier
from ._parts import assemble, fields_of
from ._patch import Patch
from ._reproducing import Harmonics, Learned, Polynomial
from ._shapes import BSplines
from ._subdomains import Subdomain
from ._windows import Windows

FORMAT = 1
"""The names of these parts and of their fields are the format: changing one needs a migration."""
_PARTS = {
    kind.__name__: kind
    for family in (
        (Frame, MLP, Affine, Fourier),
        (KAN, FBKAN, Knots, Layer, Windows, Subdomain),
        (INN, Axis, Nodes, Values, Frozen, CP, Tucker, Full, BSplines, Patch, Polynomial, Harmonics, Learned),
    )
    for kind in family
}
_FUNCTIONS = {name: known.function for name, known in KNOWN.items()} | {
    kernel.__name__: kernel
    for kernel in (kernels.cubic, kernels.gaussian, kernels.exponential, kernels.cosine)
}
_HEADER = "kanzoo"


@checked
def save(path: str | os.PathLike, model: eqx.Module) -> None:
    """Write a model to exactly `path`. A file already there survives until the new one is complete."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: the folder {target.parent} does not exist.")
    arrays: dict[str, Any] = {}
    description = _describe(model, "model", arrays)
    arrays[_HEADER] = json.dumps({"format": FORMAT, "model": description})
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@checked
def load(path: str | os.PathLike, *, like: eqx.Module | None = None) -> Any:
    """Read a model that `save` wrote.

    Args:
        path: The file.
        like: A model built the same way. It is needed only to supply functions or classes of your own.
    """
    with open(path, "rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file))
            header = json.loads(str(arrays[_HEADER]))
            version = int(header["format"])
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            KeyError,
            ValueError,
            RuntimeError,
        ) as error:
            raise ValueError(f"{path} is not a kanzoo model, or is cut off or damaged ({error}).") from error
    if version > FORMAT:
        raise ValueError(f"{path} has format {version}, but this kanzoo reads up to {FORMAT}: upgrade it.")
    return _rebuild(header["model"], "model", arrays, like)


def _describe(part: Any, path: str, arrays: dict[str, Any]) -> Any:
    """Describe a part for JSON, and put its arrays in `arrays`."""

    def each(children: Mapping[Any, Any]) -> dict[Any, Any]:
        return {name: _describe(child, f"{path}.{name}", arrays) for name, child in children.items()}

    if part is None or type(part) in (bool, int, float, str):
        return part
    if eqx.is_array(part):
        arrays[path] = np.asarray(part)
        return {"array": path}
    if type(part) in (tuple, list):
        return {type(part).__name__: list(each(dict(enumerate(part))).values())}
    if type(part) is dict and all(isinstance(name, str) for name in part):
        return {"dict": each(part)}
    if isinstance(part, eqx.Module):
        kind = type(part).__name__
        return {
            "part" if _PARTS.get(kind) is type(part) else "own_part": kind,
            "fields": each(fields_of(part)),
        }
    if name := next((name for name, function in _FUNCTIONS.items() if function is part), None):
        return {"function": name}
    if any(map(eqx.is_array, jax.tree.leaves(part))):
        raise TypeError(
            f"Cannot save the arrays in {path}, a {type(part).__name__}: use a module, list or dict."
        )
    return {"own": getattr(part, "__name__", type(part).__name__)}


def _rebuild(description: Any, path: str, arrays: dict[str, np.ndarray], like: Any) -> Any:
    def each(children: Mapping[Any, Any]) -> dict[Any, Any]:
        likes = _children(like)
        return {
            name: _rebuild(child, f"{path}.{name}", arrays, likes.get(name))
            for name, child in children.items()
        }

    match description:
        case {"array": name}:
            if jax.dtypes.canonicalize_dtype(arrays[name].dtype) != arrays[name].dtype:
                raise ValueError(
                    f'The file holds {arrays[name].dtype}: set `jax.config.update("jax_enable_x64", True)`.'
                )
            return jnp.asarray(arrays[name])
        case {"tuple": items} | {"list": items}:
            return (tuple if "tuple" in description else list)(each(dict(enumerate(items))).values())
        case {"dict": children}:
            return each(children)
        case {"function": name} if name in _FUNCTIONS:
            return _FUNCTIONS[name]
        case {"part": kind, "fields": fields} if kind in _PARTS:
            return assemble(_PARTS[kind], each(fields))
        case {"own_part": kind, "fields": fields} if type(like).__name__ == kind:
            return assemble(type(like), each(fields))
        case {"own": name} if getattr(like, "__name__", type(like).__name__) == name:
            return like
        case {"own": name} | {"own_part": name}:
            raise ValueError(
                f"{path} is `{name}`, which is not part of kanzoo. Call `load(path, like=model)` with a "
                "model that holds the same there."
            )
        case dict():
            raise ValueError(f"{path} is of a kind that this kanzoo does not know: upgrade it.")
    return description


def _children(part: Any) -> dict[Any, Any]:
    if isinstance(part, eqx.Module):
        return fields_of(part)
    return dict(enumerate(part)) if isinstance(part, tuple | list) else part if isinstance(part, dict) else {}
