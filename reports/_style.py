"""What the studies' figures share."""

from typing import Any

from matplotlib.figure import Figure

COLOURS = {"KAN": "#0072B2", "FBKAN": "#D55E00", "INN": "#009E73", "MLP": "#CC79A7"}
"""From Okabe and Ito's palette, which stays distinct under colour blindness."""
DASHES = ("-", "--", ":", "-.")


def panels(
    rows: int, columns: int, width: float = 3.4, height: float = 2.7, **options: Any
) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def labelled(ax: Any, x: str, y: str, title: str = "", **scales: str) -> None:
    """Name the axes, and add a legend if several things are drawn."""
    ax.set(xlabel=x, ylabel=y, title=title, **scales)
    if len(ax.get_legend_handles_labels()[0]) > 1:
        ax.legend(fontsize="x-small", framealpha=0.7)
