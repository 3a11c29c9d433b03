"""The course of a run."""

from typing import Any

from .._common.checks import checked
from ..train import Result
from ._axes import axes_for


@checked
def plot_history(result: Result, *, axes: Any = None) -> Any:
    """Draw each term's loss and any measured error against the step, with grid extensions marked."""
    (ax,), history = axes_for(1, axes, (5.5, 3.5)), result.history
    lines = {name: ax.plot(losses, linewidth=1)[0] for name, losses in history.losses.items()}
    if history.measured:
        lines["relative error"] = ax.plot(history.error_steps, history.errors, "k.--", linewidth=1)[0]
    for extension in history.extensions:
        lines["grid extension"] = ax.axvline(extension.step, color="grey", linestyle=":")
    ax.set(xlabel="Step", ylabel="Loss", yscale="log")
    for text in ax.legend(lines.values(), lines).get_texts():
        text.set_parse_math(False)
    return ax.get_figure(root=True)
