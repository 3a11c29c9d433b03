"""What the training loop asks of a method."""

import abc
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from ..zoo._parts import Carrier
from ._result import Recipe, Status


class Ending(NamedTuple):
    status: Status
    message: str


class AbstractStepper(abc.ABC):
    """A method partway through a run. It is immutable: each transition returns a new one."""

    ending: Ending | None
    """Why further steps are of no use, once that is so."""

    @property
    @abc.abstractmethod
    def model(self) -> Any:
        """The model to return if the run ended now, joined with any unknowns."""

    @property
    @abc.abstractmethod
    def recipe(self) -> Recipe: ...

    @abc.abstractmethod
    def advance(self, count: int, spent: float) -> tuple["AbstractStepper", Float[np.ndarray, "steps terms"]]:
        """Take up to `count` steps, and give the losses before each. `spent` is the share of time used."""

    @abc.abstractmethod
    def moved(self, model: Any, carriers: dict[str, Carrier], rate_scale: float) -> "AbstractStepper":
        """Carry on from `model`, which is the present one on another grid."""

    @abc.abstractmethod
    def stored(self) -> tuple[dict[str, Any], Any]:
        """What has changed since the run began: models by name, and the rest as plain containers."""

    @abc.abstractmethod
    def restored(self, models: dict[str, Any], state: Any) -> "AbstractStepper":
        """A run that has just begun, moved to where `stored` was called."""

    @property
    def overtime(self) -> int:
        """The steps that do not count against a limit which the user did not set."""
        return 0

    @property
    def horizon(self) -> float:
        """The share of the problem's time on which the loss is taken."""
        return 1

    def verified(self) -> "AbstractStepper":
        """After a check of any update that no loss has seen yet."""
        return self

    def polished(self) -> "AbstractStepper":
        """After whatever the method leaves for the very end."""
        return self
