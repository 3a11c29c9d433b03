"""The axes that a plot draws on."""

from typing import Any

import numpy as np


def axes_for(count: int, given: Any, size: tuple[float, float] = (3.7, 3)) -> Any:
    """The user's axes, or those of a new figure with panels of that size, five to a row."""
    if given is not None:
        if np.size(given) != count:
            raise ValueError(f"The plot needs {count} axes, but got {np.size(given)}.")
        return np.ravel(given)
    from matplotlib import pyplot  # Importing it chooses a back end, which is the user's business until now.

    rows, columns = -(-count // 5), min(count, 5)
    figure = pyplot.figure(figsize=(columns * size[0], rows * size[1]), layout="constrained")
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
