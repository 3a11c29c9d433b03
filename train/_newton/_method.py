"""The least-squares methods that `fit` takes in place of an optax optimiser."""

import abc
import dataclasses
from typing import Any

import jax
import numpy as np

from ..._common.field import as_field
from ...problems import Data, Periodic, Problem
from ...problems._collocation import AbstractCollocated
from ...zoo import count_parameters, partition
from ...zoo._jacobians import AbstractJacobian, factors_of, is_separated, jacobian_of
from ._cost import MOST_BYTES, bytes_needed, operations, solver_name
from ._sources import least_points, rows_needed, unknowns_of


class AbstractLeastSquares(abc.ABC):
    @abc.abstractmethod
    def layouts(self, model: Any, problem: Problem) -> list[AbstractJacobian]:
        """The groups of parameters that a step updates, one after another."""

    @abc.abstractmethod
    def describe(self, model: Any, problem: Problem) -> str: ...

    def objection(self, model: Any, problem: Problem) -> str | None:
        """Why the method cannot be used, if it cannot."""
        if not is_least_squares(problem):
            return "cross-entropy and penalties are not sums of squares"
        if any(np.iscomplexobj(leaf) for leaf in jax.tree.leaves(partition(model)[0])):
            return "the model has complex parameters"
        needed = max(bytes_needed(layout.stencil) for layout in self.layouts(model, problem))
        outputs = as_field(model, len(problem.bounds)).out_size
        if 40 * outputs**2 * rows_needed(problem, model) > MOST_BYTES:
            return f"the residuals' derivatives in {outputs} outputs would take too much memory"
        needed += 32 * _border(model, problem, outputs) * rows_needed(problem, model) * outputs
        if needed > MOST_BYTES:
            return f"the normal equations would take {needed / 2**30:,.1f} GiB, over {MOST_BYTES / 2**30:g}"
        return None

    def operations(self, model: Any, problem: Problem) -> float:
        """Roughly how many floating-point operations a step takes."""
        rows = rows_needed(problem, model) * as_field(model, len(problem.bounds)).out_size
        return sum(operations(layout.stencil, rows) for layout in self.layouts(model, problem))


@dataclasses.dataclass(frozen=True)
class GaussNewton(AbstractLeastSquares):
    """Gauss-Newton's method with adaptive damping (Levenberg-Marquardt), for any sum of squares."""

    def layouts(self, model: Any, problem: Problem) -> list[AbstractJacobian]:
        return [jacobian_of(model, _is_regression(problem))]

    def describe(self, model: Any, problem: Problem) -> str:
        return f"Gauss-Newton with {solver_name(self.layouts(model, problem)[0].stencil)}"


@dataclasses.dataclass(frozen=True)
class AlternatingLeastSquares(AbstractLeastSquares):
    """For regression with a CP or Tucker INN. A step solves for each axis in turn, and then for any core."""

    def layouts(self, model: Any, problem: Problem) -> list[AbstractJacobian]:
        return factors_of(model)

    def describe(self, model: Any, problem: Problem) -> str:
        return "alternating least squares"

    def objection(self, model: Any, problem: Problem) -> str | None:
        if not (is_separated(model) and _is_regression(problem)):
            return "it needs a CP or Tucker INN with fixed nodes and bases, and terms that are all `Data`"
        return super().objection(model, problem)


def is_least_squares(problem: Problem) -> bool:
    return all(isinstance(term, Data | AbstractCollocated) for term in problem.parts)


def _border(model: Any, problem: Problem, outputs: int) -> int:
    """How many dense columns the normal equations have."""
    periodic = [term for term in problem.parts if isinstance(term, Periodic)]
    rows = sum(term.order * least_points(term.collocation, unknowns_of(problem, model)) for term in periodic)
    return count_parameters(problem.unknowns) + outputs * rows


def _is_regression(problem: Problem) -> bool:
    return all(isinstance(term, Data) for term in problem.parts)
