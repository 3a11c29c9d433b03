"""Recovering a model's parameter inputs from observations."""

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array

from .._common.checks import Integer, Key, Number, Table, as_bounds, as_table, at_least, checked
from .._common.field import as_field
from .._common.jets import Partials
from .._common.numerics import Origin, generator, scattered, split_origin
from ..problems import Box, Data, Problem
from ..problems._regions import AbstractDomain
from ..problems._views import axis_of
from ._identifiability import Calibration, Minimum, assess
from ._newton._precision import in_float64, widened
from ._units import require_cover


@checked
def calibrate(
    model: Any,
    domain: AbstractDomain,
    xs: Table,
    ys: Table,
    *,
    parameters: str | Sequence[str] | Mapping[str, Table] | None = None,
    outputs: Integer | Sequence[Integer] | None = None,
    noise: Table = None,
    starts: Integer = 16,
    resolution: Number = 0.01,
    key: Key,
) -> Calibration:
    """Find the values of some of a model's inputs at which it best matches observations.

    Args:
        model: Any trained or solved model of the domain's coordinates.
        domain: Names the model's inputs, and bounds them.
        xs: Where each observation was made: a column for each of the other coordinates, in order or by name.
            `None` if there are no others.
        ys: The observations, of shape (rows, outputs).
        parameters: The coordinates to recover, or a narrower (low, high) for each. By default the box's own.
        outputs: Which outputs were observed, if not all.
        noise: The observations' standard deviation: one for all, for each output, or for each entry of `ys`.
            By default each output's is estimated from its residuals.
        starts: How many searches to run, from points spread over the bounds.
        resolution: The model's relative accuracy. Effects that differ by less are not told apart.
        key: Draws the starts.
    """
    bounds = _bounds(domain.box, parameters)
    axes = [axis_of(domain.names, name) for name in bounds]
    low, high = as_bounds(list(bounds.values()), list(bounds)).T
    data = Data(_points(domain.box, axes, xs, ys), ys)
    reach = np.tile(data.xs, (2, 1))
    reach[:, axes] = np.repeat([low, high], len(data.xs), axis=0)
    require_cover(model, Problem(domain.box, {"observations": Data(reach, reach[:, 0])}))
    size = as_field(model, len(domain.names)).out_size
    observed = np.arange(size) if outputs is None else np.array(outputs, ndmin=1)
    if len(observed) != data.ys.shape[1] or np.any((observed >= size) | (observed < -size)):
        raise ValueError(
            f"ys has {data.ys.shape[1]} columns, and the model {size} outputs: say which in `outputs`."
        )
    search = _Search(model, data, axes, observed, low, high)
    guesses = scattered(at_least(1, starts, "`starts`"), len(axes), generator(key))
    deviations = _deviations(noise, data.ys)
    minima = search.minima(
        guesses, np.ptp(data.ys, axis=0) + (np.ptp(data.ys, axis=0) == 0) if noise is None else deviations
    )
    spare = data.ys.size - len(axes) if len(data.ys) > len(axes) else 0
    if noise is None and spare:
        # Outputs may differ in their units and in their noise, so each is weighted by its own residuals.
        for _ in range(2):
            squares = np.mean((minima[0].predictions - data.ys) ** 2, axis=0) * data.ys.size / spare
            deviations = np.maximum(np.sqrt(squares), 1e-14 * np.abs(data.ys).max(0) + 1e-300)
            minima = search.minima(np.array([minimum.unit for minimum in minima]), deviations)
    return assess(
        list(bounds), low, high, minima, deviations, float(resolution), noise is not None or spare > 0
    )


class _Search:
    """Bounded least squares, with the parameters scaled to the unit cube."""

    @in_float64
    def __init__(
        self, model: Any, data: Data, axes: list[int], outputs: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> None:
        self._model, self._ys, self._axes, self._outputs = widened(model), data.ys, axes, outputs
        self._origin, self._offsets = split_origin(data.xs)
        self._low, self._span = low - self._origin.sum(0)[axes], high - low

    @in_float64
    def minima(self, guesses: np.ndarray, deviations: np.ndarray) -> list[Minimum]:
        """Where the searches end, the best first, and each place once."""
        found: list[Minimum] = []
        for minimum in sorted(
            (self._descend(guess, deviations) for guess in guesses), key=lambda m: m.squares
        ):
            found += [minimum] * all(np.abs(minimum.unit - other.unit).max() > 1e-4 for other in found)
        return found

    def _descend(self, guess: np.ndarray, deviations: np.ndarray) -> Minimum:
        from scipy.optimize import least_squares

        seen = {}

        def at(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            if (name := unit.tobytes()) not in seen:
                x = self._offsets.copy()
                x[:, self._axes] = self._low + self._span * unit
                partials = ((), *((axis,) for axis in self._axes))
                values, *slopes = (
                    np.asarray(v)[self._outputs].T for v in _jet(self._model, x, self._origin, partials)
                )
                if not np.isfinite([values, *slopes]).all():
                    raise ValueError(
                        f"The model is not finite for the parameters {x[0, self._axes].tolist()}."
                    )
                jacobian = np.stack([(slope / deviations).ravel() for slope in slopes], axis=1) * self._span
                seen[name] = ((values - self._ys) / deviations).ravel(), jacobian, values
            return seen[name]

        options: dict[str, Any] = {
            "jac": lambda unit: at(unit)[1],
            "ftol": 1e-10,
            "xtol": 1e-10,
            "gtol": 1e-14,
        }
        unit = least_squares(lambda unit: at(unit)[0], guess, bounds=(0, 1), **options).x
        residuals, jacobian, predictions = at(unit)
        return Minimum(unit, float(residuals @ residuals), jacobian, predictions)


@eqx.filter_jit
def _jet(model: Any, x: np.ndarray | Array, origin: Origin, partials: Partials) -> list[Array]:
    field = as_field(model, x.shape[1])
    jet = field.evaluate(field.plan(x, partials, origin))  # pyright: ignore[reportArgumentType]
    return [jet[name] for name in partials]


def _bounds(box: Box, parameters: Any) -> dict[str, Any]:
    names = (
        box.parameters if parameters is None else [parameters] if isinstance(parameters, str) else parameters
    )
    if not names:
        raise ValueError("Name the coordinates to recover, in `parameters` or in the box's own.")
    return (
        dict(names) if isinstance(names, Mapping) else {n: box.bounds[axis_of(box.names, n)] for n in names}
    )


def _points(box: Box, axes: list[int], xs: Table, ys: Table) -> np.ndarray:
    """The observations' points, with zeros for the parameters."""
    others = [axis for axis in range(len(box.names)) if axis not in axes]
    names = [box.names[axis] for axis in others]
    if hasattr(xs, "columns") and set(xs.columns) & set(box.names):
        if missing := [name for name in names if name not in xs.columns]:
            raise ValueError(f"xs has no column named {missing[0]!r}: it needs {names}.")
        xs = xs[names]
    known = Data(xs, ys).xs if others else np.zeros((len(as_table(ys, "ys")), 0))
    if known.shape[1] != len(others):
        raise ValueError(f"xs needs a column for each of {names}, but has shape {np.shape(xs)}.")
    points = np.zeros((len(known), len(box.names)))
    points[:, others] = known
    return points


def _deviations(noise: Table, ys: np.ndarray) -> np.ndarray:
    deviations = np.asarray(1.0 if noise is None else noise, float)
    deviations = deviations[:, None] if deviations.shape == (ys.size,) == (len(ys),) else deviations
    if deviations.shape not in ((), ys.shape[1:], ys.shape) or not np.all(
        (deviations > 0) & (deviations < np.inf)
    ):
        raise ValueError(f"`noise` is positive, and one number, one for each output, or of shape {ys.shape}.")
    return deviations
