"""Grid extension as a transition of the training state."""

import dataclasses
from collections.abc import Mapping
from operator import index
from typing import Any

import numpy as np

from .._common.checks import Integer, Number, checked
from .._common.numerics import relative_distance
from ..problems import Problem
from ..zoo import predict
from ..zoo._extension import regrid, require_grid
from ..zoo._model import Sizes
from ..zoo._parts import replace
from ._joint import Joint
from ._result import Extension
from ._run import Run


class GridSchedule:
    """When `fit` extends the grid, as in `GridSchedule({600: 10, 1200: 25}, rate_scale=0.8)`.

    Args:
        grids: The grid that each step starts to use: one size for all layers, or one for each. A method that
            converges before such a step moves on at once.
        rate_scale: Multiplies the learning rate at each extension.
    """

    @checked
    def __init__(self, grids: Mapping[Any, Integer | Sizes], *, rate_scale: Number = 1.0) -> None:
        if not 0 < rate_scale < np.inf:
            raise ValueError(f"`rate_scale` must be positive and finite, but is {rate_scale}.")
        self.grids: dict[Any, Any] = {index(step): grids[step] for step in sorted(grids)}
        self.rate_scale = float(rate_scale)

    def check(self, model: Any, steps: float) -> None:
        """Refuse before training what would fail, or be skipped, in the middle of it."""
        for step, grid in self.grids.items():
            require_grid(model, grid)
            if not 0 < step < steps:
                raise ValueError(f"An extension at step {step} is outside the run, steps 1 to {steps - 1}.")

    def extend(self, run: Run, problem: Problem) -> Run:
        """Make the next extension."""
        before, grid = run.result.model, self.grids[self.due(run)]
        points = np.concatenate([term.extent for term in problem.terms.values()])
        model, carriers, cells = regrid(before, grid, points)
        xs = problem.domain.scatter(8192)
        extension = Extension(
            run.result.steps, cells, relative_distance(predict(model, xs), predict(before, xs))
        )
        if isinstance(trained := run.stepper.model, Joint):
            model, carriers = replace(trained, model=model), {f".model{n}": c for n, c in carriers.items()}
        run = dataclasses.replace(run, paces=()).record(extensions=(extension,))
        return run.at(run.stepper.moved(model, carriers, self.rate_scale))

    def due(self, run: Run) -> float:
        """The step of the next extension, or infinity."""
        return min(list(self.grids)[len(run.result.history.extensions) :], default=np.inf)
