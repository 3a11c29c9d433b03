"""What a model is made of: windows, factors and edges."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from .._common.checks import Integer, Table, checked
from ..zoo import INN, KAN, edge_importance
from ..zoo._blend import AbstractBlend
from ..zoo._importance import edge_values, neuron_values
from ..zoo._refine import design
from ._axes import axes_for

_Z = np.linspace(-1, 1, 1001)


@checked
def plot_windows(model: AbstractBlend, *, axes: Any = None) -> Any:
    """Draw an FBKAN's or a `FiniteBasis`' windows along each input. A subdomain's is their product."""
    axes = axes_for(model.in_size, axes)
    for axis, (ax, bounds) in enumerate(zip(axes, model.bounds, strict=True)):
        index, (values,) = model.windows.along(axis, jnp.asarray(_Z, model.dtype), 0)
        windows = np.zeros((model.windows.counts[axis], len(_Z)))
        np.put_along_axis(windows, np.asarray(index), np.asarray(values), axis=0)
        ax.plot(np.linspace(*bounds, len(_Z)), windows.T)
        ax.set(xlabel=f"Input {axis}", ylabel="Window")
    return axes[0].get_figure(root=True)


@checked
def plot_factors(model: INN, *, output: Integer = 0, axes: Any = None) -> Any:
    """Draw the modes of one output of a CP or Tucker INN along each input, with its nodes as ticks."""
    if not (factors := model.all_values.factors):
        raise ValueError("A full grid has no factors: draw it with `plot_solution`.")
    axes = axes_for(model.in_size, axes)
    for axis, (ax, nodes) in enumerate(zip(axes, model.nodes, strict=True)):
        modes = design(model.axes[axis], _Z) @ np.asarray(factors[axis])[:, output]
        ax.plot(np.linspace(nodes[0], nodes[-1], len(_Z)), modes, linewidth=1)
        ax.plot(nodes, 0 * nodes, "k|", transform=ax.get_xaxis_transform())
        ax.set(xlabel=f"Input {axis}", ylabel="Factor")
    return axes[0].get_figure(root=True)


@checked
def plot_kan(model: KAN, xs: Table = None, *, axes: Any = None) -> Any:
    """Draw a KAN from its inputs upward, with each edge's function, fainter the less important it is.

    Each function spans the values that its neuron takes at the points `xs`, or by default over the bounds.
    """
    shares = edge_importance(model, xs)
    if (most := max(share.size for share in shares)) > 100:
        raise ValueError(
            f"A layer has {most} edges, and at most 100 can be drawn. `edge_importance` has no limit."
        )
    (ax,) = axes_for(1, axes, (max(3, 0.7 * most), 2.0 * len(shares)))
    for depth, (layer, values, share) in enumerate(
        zip(model.layers, neuron_values(model, xs), shares, strict=True)
    ):
        curves = edge_values(layer, np.linspace(values.min(1), values.max(1), 101, axis=1))
        outputs, inputs = share.shape
        for source, target in np.ndindex(inputs, outputs):
            strength = 0.08 + 0.92 * float(share[target, source] / (share.max() or 1)) ** 0.5
            middle, width = (source * outputs + target + 0.5) / share.size, 0.85 / max(most, 4)
            ax.plot([(source + 0.5) / inputs, middle], [depth, depth + 0.35], "k", alpha=strength)
            ax.plot([middle, (target + 0.5) / outputs], [depth + 0.65, depth + 1], "k", alpha=strength)
            inset = ax.inset_axes(
                [middle - width / 2, depth + 0.35, width, 0.3], transform=ax.transData, xticks=[], yticks=[]
            )
            inset.plot(curves[target, source], alpha=strength)
    for depth, count in enumerate([model.in_size, *map(len, shares)]):
        ax.plot((np.arange(count) + 0.5) / count, [depth] * count, "ko")
    ax.set(xlim=(0, 1), ylim=(-0.05, len(shares) + 0.05))
    ax.set_axis_off()
    return ax.get_figure(root=True)
