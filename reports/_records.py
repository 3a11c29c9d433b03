"""Stored results of studies and benchmarks, each with what is needed to repeat it."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np

RESULTS = Path(__file__).parent / "results"


def environment(*packages: str) -> dict[str, Any]:
    """The hardware and the versions in use."""
    device = jax.devices()[0]
    cpu = f"{os.cpu_count()} CPU cores ({platform.machine()})"
    versions = {name: version(name) for name in ("kanzoo", "jax", "equinox", "optax", *packages)}
    return {
        "hardware": cpu if device.platform == "cpu" else device.device_kind,
        "versions": {"python": platform.python_version(), **versions},
    }


def read(name: str) -> dict[str, Any]:
    return json.loads(_path(name).read_text("utf-8")) if _path(name).exists() else {}


def store(name: str, entry: str, record: dict[str, Any]) -> None:
    """Add or replace one entry of a results file, so that a long run keeps what it has finished."""
    draft = _path(name).with_suffix(".part")
    draft.write_text(json.dumps(read(name) | {entry: record}, indent=1, ensure_ascii=False) + "\n", "utf-8")
    draft.replace(_path(name))
    print(f"{name}: finished {entry}", flush=True)


def machines(name: str) -> str:
    """One sentence on where a file's results were measured."""
    places = {f"{record['hardware']} with JAX {record['versions']['jax']}" for record in read(name).values()}
    return f"Measured on {' and '.join(sorted(places))}."


def _path(name: str) -> Path:
    """Each kind of device has its own file, so that a GPU run does not replace the CPU's."""
    return RESULTS / f"{name}.{jax.default_backend()}.json"


def table(header: list[str], rows: list[list[str]]) -> str:
    """A Markdown table."""
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def spread(values: list[float], form: str = ".1e") -> str:
    """The median and the range."""
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
