"""Stored results of studies and benchmarks, each with what is needed to repeat it."""

import json
import os
import platform
import re
import zlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

from ..zoo import load, save

RESULTS = Path(__file__).parent / "results"

Record = dict[str, Any]
"""What one run found, for JSON. A trained model under "trained" is kept in a file of its own."""
Runs = dict[str, Callable[[], Record]]


def environment(*packages: str) -> Record:
    """The hardware and the versions in use."""
    device, cores = jax.devices()[0], getattr(os, "sched_getaffinity", None)
    count = len(cores(0)) if cores else os.cpu_count()
    cpu = f"{count} CPU core{'s' * (count != 1)} ({platform.machine()})"
    versions = {name: version(name) for name in ("kanzoo", "jax", "equinox", "optax", *packages)}
    return {
        "hardware": cpu if device.platform == "cpu" else device.device_kind,
        "versions": {"python": platform.python_version(), **versions},
    }


def in_float64(run: Callable[[], Record], *packages: str) -> Record:
    """The switch is global, since some peers call back from threads that `jax.enable_x64` does not reach."""
    jax.config.update("jax_enable_x64", True)
    try:
        return run() | {"dtype": "float64"} | environment(*packages)
    finally:
        jax.config.update("jax_enable_x64", False)


def read(name: str) -> dict[str, Record]:
    return _read(_path(name, RESULTS))


def drafted(name: str) -> dict[str, Record]:
    """The runs that a rerun in progress has finished."""
    return _read(_path(name, RESULTS).with_suffix(".draft"))


def trained(name: str, label: str) -> Any:
    """The model that a run kept."""
    return load(RESULTS / read(name)[label]["trained"])


def rerun(name: str, runs: Runs, folder: Path = RESULTS) -> None:
    """Make each run that a draft does not hold yet. The finished draft replaces the stored results."""
    path = _path(name, folder)
    records = _read(draft := path.with_suffix(".draft"))
    for index, (label, run) in enumerate(runs.items()):
        if label in records:
            continue
        if index % 6 == 0:  # Linux allows a process only so many compiled kernels.
            jax.clear_caches()
        records[label] = record = environment() | run()
        if model := record.get("trained"):
            words = [*re.findall("[A-Za-z0-9]+", label), f"{zlib.crc32(label.encode()):x}"]
            record["trained"] = f"{path.stem}/{'-'.join(words)}.npz"
            (folder / path.stem).mkdir(exist_ok=True)
            save(folder / record["trained"], model)
        _write(draft, records)
        print(f"{name}: finished {label}", flush=True)
    _write(path, {label: records[label] for label in runs})
    draft.unlink()


def machines(name: str) -> str:
    """One sentence on where a file's results were measured."""
    places = {f"{record['hardware']} with JAX {record['versions']['jax']}" for record in read(name).values()}
    return f"Measured on {' and '.join(sorted(places))}."


def _path(name: str, folder: Path) -> Path:
    """Each kind of device has its own file, so that a GPU run does not replace the CPU's."""
    return folder / f"{name}.{jax.default_backend()}.json"


def _read(path: Path) -> dict[str, Record]:
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def _write(path: Path, records: dict[str, Record]) -> None:
    """A line for each run."""
    lines = (json.dumps({label: record}, ensure_ascii=False)[1:-1] for label, record in records.items())
    path.with_suffix(".part").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    path.with_suffix(".part").replace(path)
