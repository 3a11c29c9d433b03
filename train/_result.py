"""What `fit` returns."""

import dataclasses
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int


class Status(StrEnum):
    """Why training ended."""

    RUNNING = "running"
    FINISHED = "finished"
    STOPPED = "stopped"
    DIVERGED = "diverged"
    INTERRUPTED = "interrupted"


class Extension(NamedTuple):
    """A grid extension that took place."""

    step: int
    grid: tuple[int, ...]
    change: float
    """The relative L2 change that it made to the model's function."""


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """The course of a run."""

    names: tuple[str, ...]
    chunks: tuple[Float[np.ndarray, "_ terms"], ...] = dataclasses.field(default=(), repr=False)
    measured: tuple[tuple[int, float], ...] = dataclasses.field(default=(), repr=False)
    extensions: tuple[Extension, ...] = ()

    @property
    def losses(self) -> dict[str, Float[np.ndarray, " steps"]]:
        """Each term's weighted loss at each step, before that step's update."""
        table = np.concatenate([np.empty((0, len(self.names))), *self.chunks])
        return dict(zip(self.names, table.T, strict=True))

    @property
    def total(self) -> Float[np.ndarray, " steps"]:
        """The sum of the terms at each step."""
        return np.sum(list(self.losses.values()), axis=0)

    @property
    def errors(self) -> Float[np.ndarray, " checks"]:
        """The relative L2 error after each of `error_steps`. It is empty without a reference."""
        return np.array([error for _, error in self.measured], float)

    @property
    def error_steps(self) -> Int[np.ndarray, " checks"]:
        return np.array([step for step, _ in self.measured], int)


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    """The outcome of `fit`, or its state so far as callbacks see it."""

    model: Any = dataclasses.field(repr=False)
    history: History = dataclasses.field(repr=False)
    steps: int = 0
    """How many steps were taken."""
    status: Status = Status.RUNNING
    message: str = ""
    """Why training ended, in words."""
    error: float | None = None
    """The relative L2 error of `model`, if the problem has a reference."""
