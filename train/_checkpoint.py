"""A run on disk, from which `fit` carries on exactly."""

import dataclasses
import logging
import os
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from .._common.checks import Key
from .._common.field import as_field
from ..problems import Problem
from ..zoo import predict
from ..zoo._description import describe, rebuild
from ..zoo._files import read, write
from ._joint import joined
from ._newton._precision import in_float64, widened
from ._result import Extension, History
from ._run import Clock, Run
from ._stopping import Watch

_INTERVAL = 2
"""The least seconds between writes. They also take no more than a twentieth of the time."""


class Progress(NamedTuple):
    """A run just after some steps, and before any check of them."""

    run: Run
    watch: Watch | None


class Checkpoint:
    """One run's file. It is a model's file too, so `load` opens it."""

    def __init__(self, path: str | os.PathLike, model: Any, problem: Problem, key: Key, clock: Clock) -> None:
        self._path, self._like, self._due = Path(path), (model, joined(model, problem)), 0.0
        self._identity, self._latest, self._clock = _identity(model, problem, key), None, clock

    def open(self, fresh: Progress) -> Progress | None:
        """The stored run, which must be the same as the `fresh` one. Without a file, that is written."""
        if not (seen := self._clock.devices.polled(self._path.exists()))[0]:
            self._begin(fresh)
            return None
        self._require_shared(seen)
        header, arrays = read(self._path)
        if "run" not in header:
            raise ValueError(f"{self._path} holds a model, and no checkpoint. Choose another path.")
        for what, stored in rebuild(header["identity"], "identity", arrays, None).items():
            if not _same(stored, self._identity[what]):
                raise ValueError(
                    f"The checkpoint {self._path} is of another {what}. To resume, give the problem, first "
                    "model and key that the run began with. To start anew, choose another path."
                )
        if header["method"] != type(fresh.run.stepper).__name__:
            raise ValueError(f"The checkpoint {self._path} is of another optimiser.")
        with jax.enable_x64():
            likes = defaultdict(
                lambda: self._like[1], chosen=self._like[0], unknowns=getattr(self._like[1], "values", None)
            )
            models = {
                name: rebuild(part, name, arrays, likes[name]) for name, part in header["models"].items()
            }
            data = rebuild(header["run"], "run", arrays, None)
        return _restored(fresh, models, data)

    def note(self, progress: Progress) -> None:
        """Remember where the run stands, and write that if it is time to."""
        self._latest = progress
        if self._clock.elapsed >= self._due:
            self.flush()

    def flush(self) -> None:
        """Once a run has begun, a full disk must not end it."""
        began = self._clock.elapsed
        try:
            if self._latest:
                self._write(self._latest)
        except OSError as error:
            logging.getLogger("kanzoo").warning(f"The checkpoint {self._path} could not be written: {error}")
        ended = self._clock.elapsed
        self._latest, self._due = None, ended + max(_INTERVAL, 20 * (ended - began))

    def _begin(self, fresh: Progress) -> None:
        try:
            self._write(fresh)
        finally:  # The others wait for the file, and all learn if any lacks it.
            self._clock.devices.polled(0)
            seen = self._clock.devices.polled(self._path.exists())
        self._require_shared(seen)

    def _require_shared(self, seen: np.ndarray) -> None:
        if not seen.all():
            raise FileNotFoundError(f"Every process must see the checkpoint {self._path}: use a shared disk.")

    def _write(self, progress: Progress) -> None:
        (run, watch), arrays = progress, {}
        (models, state), history = run.stepper.stored(), run.result.history
        if watch and watch.best:
            models |= {"chosen": watch.best.model, "unknowns": watch.best.unknowns}
        data = {
            "state": state,
            "losses": np.stack(list(history.losses.values()), axis=1),
            "measured": history.measured,
            "extensions": [tuple(extension) for extension in history.extensions],
            "watch": watch
            and [watch.best and watch.best.steps, *(getattr(watch, name) for name in _WATCHED)],
        }
        header = {
            "model": describe(run.result.model, "model", arrays),
            "identity": describe(self._identity, "identity", arrays),
            "method": type(run.stepper).__name__,
            "models": {name: describe(model, name, arrays) for name, model in models.items()},
            "run": describe(data, "run", arrays),
        }
        if not (devices := self._clock.devices).remote or devices.members[0] in jax.local_devices():
            write(self._path, header, arrays)


_WATCHED = ("checked", "best_loss", "gain_loss", "gain_step")


def _restored(fresh: Progress, models: dict[str, Any], data: dict[str, Any]) -> Progress:
    (run, watch), extensions = fresh, tuple(Extension(*extension) for extension in data["extensions"])
    history = History(run.result.history.names, (data["losses"],), data["measured"], extensions)
    run = run.update(
        history=history, steps=len(data["losses"]), error=(history.measured or [(0, None)])[-1][1]
    )
    if watch and data["watch"]:
        step, *counts = data["watch"]
        best = step and dataclasses.replace(
            run.result, model=models["chosen"], unknowns=models["unknowns"], steps=step
        )
        watch = watch._replace(best=best, **dict(zip(_WATCHED, counts, strict=True)))
    return Progress(run.at(run.stepper.restored(models, data["state"])), watch)


@in_float64
def _identity(model: Any, problem: Problem, key: Key) -> dict[str, Any]:
    """What tells runs apart, to within the rounding of different devices.

    A problem is known by its terms' names, and by their residuals for a fixed function at fixed points.
    """
    outputs, (low, high) = as_field(model, len(problem.bounds)).out_size, np.array(problem.bounds).T

    def probe(x: jax.Array) -> jax.Array:
        return 1.5 + jnp.sin(
            jnp.arange(outputs) + jnp.sum((x - low) / (high - low) * (1 + jnp.arange(len(x))) ** 0.5)
        )

    @eqx.filter_jit
    def residuals(problem: Problem) -> dict[str, Any]:
        found = problem.residuals(probe, problem.sample(jax.random.key(0)))
        return {name: (problem.terms[name].loss(r), *_summary(r)) for name, r in found.items()}

    terms = jax.device_get(residuals(problem))
    leaves = [np.asarray(leaf) for leaf in jax.tree.leaves(model) if eqx.is_inexact_array(leaf)]
    return {
        "problem": [[name, np.array(terms[name])] for name in problem.names],
        "model": [
            type(model).__name__,
            np.array(_summary(np.asarray(predict(widened(model), problem.domain.box.scatter(64))))),
            *([leaf.shape, leaf.dtype.name, np.array(_summary(leaf))] for leaf in leaves),
        ],
        "key": np.asarray(jax.random.key_data(key)).tolist(),
    }


def _summary(array: Any) -> tuple[Any, Any]:
    """Two positive sums, which between them change with the size, the sign and the order of the entries."""
    flat = array.ravel().real.astype(float)
    return abs(flat).sum(), ((2 * abs(flat) + flat) * (1 + np.arange(flat.size) * 0.618 % 1)).sum()


def _same(first: Any, second: Any) -> bool:
    (ours, shape), (theirs, other) = jax.tree.flatten(first), jax.tree.flatten(second)

    def close(a: Any, b: Any) -> bool:
        if not isinstance(a, np.ndarray):
            return a == b
        return np.allclose(a, b, rtol=1e-7, atol=0, equal_nan=True)

    return shape == other and all(map(close, ours, theirs))
