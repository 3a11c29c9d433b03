"""A model beside a problem's exact solution."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._common.checks import Integer, at_least, checked
from ..problems import Problem
from ..zoo import predict


@checked
def plot_solution(
    model: Callable[..., Any],
    problem: Problem,
    *,
    output: Integer = 0,
    name: str = "Prediction",
    resolution: Integer = 256,
    axes: Any = None,
) -> Any:
    """Draw the exact solution, the prediction and the error of a problem with one or two coordinates.

    Args:
        model: Any model.
        problem: A problem whose reference is a function.
        output: Which output to draw.
        name: The title of the prediction.
        resolution: The number of points along each axis.
        axes: Three Matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The figure. Nothing is shown or written.
    """
    names = problem.domain.names
    if len(names) > 2:
        raise ValueError(f"Only one or two coordinates can be drawn, but the problem has {len(names)}.")
    count = at_least(2, resolution, "`resolution`")
    grid = list(np.meshgrid(*(np.linspace(low, high, count) for low, high in np.array(problem.bounds))))
    points = np.stack(grid, axis=-1)
    xs = points.reshape(-1, len(names))
    exact, predicted = (
        ys[:, output].reshape(points.shape[:-1]) for ys in (problem.exact(xs), predict(model, xs))
    )
    panels: list[Any] = [
        ("Solution", exact, exact),
        (name, predicted, exact),
        ("Error", *[predicted - exact] * 2),
    ]
    axes = _new_axes() if axes is None else _given_axes(axes)
    for ax, (title, values, scale) in zip(axes, panels, strict=True):
        _draw(ax, grid, values, scale)
        ax.set_title(title, parse_math=False)
        ax.set(**dict(zip(("xlabel", "ylabel"), names, strict=False)))
    return axes[0].get_figure(root=True)


def _given_axes(axes: Any) -> Any:
    if np.size(axes) != 3:
        raise ValueError(f"The plot needs three axes, but got {np.size(axes)}.")
    return np.ravel(axes)


def _new_axes() -> Any:
    from matplotlib import pyplot  # Importing it chooses a back end, which is the user's business until now.

    return pyplot.subplots(1, 3, figsize=(11, 3), layout="constrained")[1]


def _draw(ax: Any, grid: Any, values: np.ndarray, scale: np.ndarray) -> None:
    """Draw a line or an image. The colours span `scale`, and are white at zero if it changes sign."""
    if len(grid) == 1:
        ax.plot(grid[0], values)
        return
    low, high = scale.min(), scale.max()
    reach = max(-low, high)
    colours = ("RdBu_r", -reach, reach) if low < 0 < high else ("viridis", low, high)
    image = ax.pcolormesh(*grid, values, cmap=colours[0], vmin=colours[1], vmax=colours[2], rasterized=True)
    ax.figure.colorbar(image, ax=ax)
