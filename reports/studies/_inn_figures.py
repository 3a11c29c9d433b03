"""The content of the INN paper's figure 3 and table 1, which need no training."""

import jax
import numpy as np
from matplotlib.figure import Figure

from ...zoo import CP, INN, Full, Linear, Patch, Tucker, count_parameters
from ...zoo._refine import design
from .._style import COLOURS, labelled, panels
from .._tables import table

_KEY = jax.random.key(0)


def shape_functions() -> Figure:
    """Six nodes: which lie within s hops of each other, and their functions, the third in colour."""
    figure, axes = panels(2, 3)
    bases, nodes, z = (
        [("Q = 1", Linear(), 1), *(("Q = 2", Patch(s, s), s) for s in (1, 2))],
        np.arange(6),
        np.linspace(-1, 1, 301),
    )
    for (top, bottom), (name, basis, hops) in zip(axes.T, bases, strict=True):
        top.imshow(
            np.abs(nodes - nodes[:, None]) <= hops, cmap="Greys", vmax=1.5, extent=(0.5, 6.5, 6.5, 0.5)
        )
        top.set(xticks=nodes + 1, yticks=nodes + 1)
        labelled(top, "Node", "Node", f"{name}, s = P = {hops}")
        values = design(INN(1, 1, bounds=[(1, 6)], segments=5, basis=basis, key=_KEY).axes[0], z)
        bottom.plot(3.5 + 2.5 * z, values, color="0.75", linewidth=1)
        bottom.plot(3.5 + 2.5 * z, values[:, 2], color=COLOURS["INN"], linewidth=2)
        bottom.plot(nodes + 1, 0 * nodes, "o-", color="black", markersize=4, linewidth=0.7)
        labelled(bottom, "x", "Shape function")
    return figure


def parameter_counts() -> str:
    """The formulas, beside the counts of models with one output, 11 nodes on each axis and 4 modes."""
    cores = {"Full": ("Jᴵ", Full(), None), "Tucker": ("Mᴵ + M I J", Tucker(), 4), "CP": ("M I J", CP(), 4)}

    def count(inputs: int, core: object, modes: int | None) -> str:
        model = INN(inputs, 1, bounds=[(0, 1)] * inputs, basis=Linear(), core=core, modes=modes, key=_KEY)  # pyright: ignore[reportArgumentType]
        return f"{count_parameters(model):,}"

    rows = [[name, formula, *(count(i, *rest) for i in (2, 5))] for name, (formula, *rest) in cores.items()]
    return table(["Parameters, J = 11, M = 4", "Formula", "I = 2", "I = 5"], rows)
