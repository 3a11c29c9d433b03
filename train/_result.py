"""What `fit` returns."""

import dataclasses
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int


class Status(StrEnum):
    """Why training ended."""

    RUNNING = "running"
    CONVERGED = "converged"
    STALLED = "stalled"
    FINISHED = "finished"
    OUT_OF_TIME = "out of time"
    STOPPED = "stopped"
    DIVERGED = "diverged"
    INTERRUPTED = "interrupted"


class Recipe(NamedTuple):
    """How `fit` trained."""

    method: str
    reason: str
    """Why that method."""
    points: dict[str, int]
    """Each term's points in a step, at the end."""
    weights: dict[str, tuple[float, ...]]
    """What multiplied each term's mean square: one number for each component, or one for all."""
    held_out: dict[str, int]
    """How many rows of each term's data were set aside to choose the model."""

    def __str__(self) -> str:
        def line(name: str) -> str:
            held = f", {self.held_out[name]:,} held out" if name in self.held_out else ""
            weights = ", ".join(f"{weight:.3g}" for weight in self.weights[name])
            return f"  {name}: {self.points[name]:,} points{held}, weight {weights}"

        return "\n".join([f"{self.method}, since {self.reason}", *map(line, self.points)])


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
    recipe: Recipe = dataclasses.field(repr=False)
    steps: int = 0
    """How many steps were taken."""
    status: Status = Status.RUNNING
    message: str = ""
    """Why training ended, in words."""
    error: float | None = None
    """The relative L2 error of `model`, if the problem has a reference."""
    unknowns: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The problem's unknowns as learned: floats, arrays and models."""
