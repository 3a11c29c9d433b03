"""Models on disk: one `.npz` that holds the arrays, named by path, and a JSON description of the rest."""

import json
import os
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import Any

import equinox as eqx
import numpy as np

from .._common.checks import checked
from ._description import describe, rebuild

FORMAT = 1
_HEADER = "kanzoo"
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, ValueError, RuntimeError)


@checked
def save(path: str | os.PathLike, model: Any) -> None:
    """Write a model to exactly `path`. A file already there survives until the new one is complete."""
    if not isinstance(model, eqx.Module):
        raise TypeError(
            f"A {type(model).__name__} is no model: save a result's `model`, or an estimator's `model_`."
        )
    arrays: dict[str, Any] = {}
    write(path, {"model": describe(model, "model", arrays)}, arrays)


def write(path: str | os.PathLike, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: the folder {target.parent} does not exist.")
    arrays = arrays | {_HEADER: json.dumps({"format": FORMAT} | header)}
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
    """Read a model that `save` wrote, or the latest one in a checkpoint.

    Args:
        path: The file.
        like: A model built the same way. It is needed only to supply functions or classes of your own.
    """
    header, arrays = read(path)
    return rebuild(header["model"], "model", arrays, like)


def read(path: str | os.PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with open(path, "rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file))
            header = json.loads(str(arrays[_HEADER]))
            version = int(header["format"])
        except _UNREADABLE as error:
            raise ValueError(f"{path} is not a kanzoo model, or is cut off or damaged ({error}).") from error
    if version > FORMAT:
        raise ValueError(f"{path} has format {version}, but this kanzoo reads up to {FORMAT}: upgrade it.")
    return header, arrays
