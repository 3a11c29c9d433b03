"""A model beside a problem's exact solution."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .._common.checks import Integer, Number, at_least, checked
from ..problems import Problem
from ..problems._views import axis_of
from ..zoo import predict
from ._axes import axes_for


@checked
def plot_solution(
    model: Callable[..., Any],
    problem: Problem,
    *,
    at: Mapping[str, Number] | None = None,
    output: Integer = 0,
    name: str = "Prediction",
    resolution: Integer = 256,
    axes: Any = None,
) -> Any:
    """Draw the exact solution, the prediction and the error, along one or two coordinates.

    Args:
        model: Any model.
        problem: Its problem. Unless the reference is a function, only the prediction is drawn.
        at: The values of the other coordinates, as in `{"t": 0.5}`.
        output: Which output to draw.
        name: The title of the prediction.
        resolution: The number of points along each axis.
        axes: A Matplotlib axes for each panel. By default, those of a new figure.

    Returns:
        The figure. Nothing is shown or written.
    """
    names, fixed = problem.domain.names, {axis_of(problem.domain.names, n): x for n, x in (at or {}).items()}
    free = [axis for axis in range(len(names)) if axis not in fixed]
    if len(free) not in (1, 2):
        raise ValueError(f"Only one or two coordinates can be drawn, but {len(free)} are not fixed by `at`.")
    count = at_least(2, resolution, "`resolution`")
    grid = list(np.meshgrid(*(np.linspace(*problem.bounds[axis], count) for axis in free)))
    columns = dict(zip(free, grid, strict=True)) | fixed
    points = np.stack(np.broadcast_arrays(*(columns[axis] for axis in range(len(names)))), axis=-1)
    inside = problem.domain.contains(points.reshape(-1, len(names))).reshape(grid[0].shape)
    if not inside.any():
        raise ValueError(f"The slice at {at} misses the domain.")

    def picture(function: Callable[[np.ndarray], Any]) -> np.ndarray:
        values = np.full(inside.shape, np.nan)
        values[inside] = function(points[inside])[:, output]
        return values

    panels = [(name, predicted := picture(partial(predict, model)), predicted)]
    if callable(problem.reference):
        error = predicted - (exact := picture(problem.exact))
        panels = [("Solution", exact, exact), (name, predicted, exact), ("Error", error, error)]
    axes = axes_for(len(panels), axes)
    for ax, (title, values, scale) in zip(axes, panels, strict=True):
        _draw(ax, grid, values, scale)
        ax.set_title(title, parse_math=False)
        for label, axis in zip((ax.set_xlabel, ax.set_ylabel), free, strict=False):
            label(names[axis], parse_math=False)
    return axes[0].get_figure(root=True)


def _draw(ax: Any, grid: Any, values: np.ndarray, scale: np.ndarray) -> None:
    """Draw a line or an image. The colours span `scale`, and are white at zero if it changes sign."""
    if len(grid) == 1:
        ax.plot(grid[0], values)
        return
    low, high = np.nanmin(scale), np.nanmax(scale)
    reach = max(-low, high)
    colours = ("RdBu_r", -reach, reach) if low < 0 < high else ("viridis", low, high)
    image = ax.pcolormesh(*grid, values, cmap=colours[0], vmin=colours[1], vmax=colours[2], rasterized=True)
    ax.figure.colorbar(image, ax=ax)
