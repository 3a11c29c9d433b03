"""What `solve` returns."""

import dataclasses
from typing import Any, NamedTuple

from .._result import Status


@dataclasses.dataclass(frozen=True, eq=False)
class Solved:
    """The outcome of `solve`."""

    model: Any = dataclasses.field(repr=False)
    status: Status
    residual: float
    """The norm of the Galerkin equations' residual, over that of their right-hand side."""
    message: str
    """Why the solver ended, in words."""
    error: float | None = None
    """The relative L2 error of `model`, if the problem has a reference."""


class Limits(NamedTuple):
    tolerance: float
    modes: int
    deadline: float
    """On the clock of `time.perf_counter`."""
