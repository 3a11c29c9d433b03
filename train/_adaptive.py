"""The ways in which `fit` can adapt the loss as it trains."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from .._common.checks import Integer, Number, at_least, checked


@checked
@dataclasses.dataclass(frozen=True)
class Attention:
    """Residual-based attention: weights each equation's points by how large its residual has been there."""


@checked
@dataclasses.dataclass(frozen=True)
class Resampling:
    """Draws half of each equation's points where its residual has been large."""


@checked
@dataclasses.dataclass(frozen=True)
class Balancing:
    """Weights the terms that have no `weight`, so that their gradients are equally long.

    Args:
        every: The steps between updates of the weights.
        memory: The share of the old weights that an update keeps.
    """

    every: Integer = 100
    memory: Number = 0.9

    def __post_init__(self) -> None:
        at_least(1, self.every, "`every`")
        if not 0 <= self.memory < 1:
            raise ValueError(f"`memory` is a share from 0 up to 1, but is {self.memory}.")


@checked
@dataclasses.dataclass(frozen=True)
class Marching:
    """Trains on the start of time first, and then on more and more of it.

    Args:
        windows: How many stages there are. Gauss-Newton starts with stages of that length, and adapts them.
    """

    windows: Integer = 8

    def __post_init__(self) -> None:
        at_least(2, self.windows, "`windows`")


Method = Attention | Resampling | Balancing | Marching


class Methods(NamedTuple):
    attention: Attention | None = None
    resampling: Resampling | None = None
    balancing: Balancing | None = None
    marching: Marching | None = None

    @property
    def first_order(self) -> list[str]:
        """The names of those that only serve optax optimisers."""
        return [type(method).__name__ for method in self[:3] if method]


def methods_of(adapt: Method | Sequence[Method]) -> Methods:
    given = [adapt] if isinstance(adapt, Method) else adapt
    named = {type(method).__name__.lower(): method for method in given}
    if len(named) < len(given):
        raise ValueError(f"`adapt` takes each method once, but is {adapt}.")
    return Methods(**named)  # pyright: ignore[reportArgumentType]
