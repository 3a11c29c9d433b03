"""The content of the FBKAN paper's figures 2 to 14, from stored errors, losses and models of seed 0."""

from collections import Counter
from functools import cache
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure

from ...zoo import FBKAN, predict
from .._insides import plot_windows
from .._plots import plot_solution
from .._records import read, trained
from .._style import COLOURS, DASHES, labelled, panels
from ._fbkan_cases import CASES, LEVELS, NAME, NOISES, errors

Names = dict[str, str]
"""The legend's label for each case."""


@cache
def _problem(name: str) -> Any:
    return CASES[name].posed(jax.random.split(jax.random.key(0), 3)[0])


def _styles(names: Names) -> dict[str, dict[str, Any]]:
    seen: Counter = Counter()
    styles = {}
    for name, label in names.items():
        kind = "KAN" if CASES[name].subdomains == 1 else "FBKAN"
        styles[name] = {
            "color": COLOURS[kind],
            "linestyle": DASHES[seen[kind]],
            "label": label,
            "linewidth": 1.1,
        }
        seen[kind] += 1
    return styles


def _losses(ax: Any, names: Names) -> None:
    for name, style in _styles(names).items():
        losses = read(NAME)[f"{name}: 0"]["losses"]
        ax.plot((np.arange(len(losses)) + 0.5) * CASES[name].steps / len(losses), losses, **style)
    labelled(ax, "Step", "Loss", yscale="log")


def _along(axes: Any, names: Names, line: np.ndarray, axis: int = 0, title: str = "") -> None:
    """The predictions on a line, and their errors."""
    problem = _problem(next(iter(names)))
    exact, coordinate = problem.exact(line)[:, 0], problem.domain.names[axis]
    axes[0].plot(line[:, axis], exact, color="0.75", linewidth=3, label="Exact")
    for name, style in _styles(names).items():
        values = predict(trained(NAME, f"{name}: 0"), line)[:, 0]
        axes[0].plot(line[:, axis], values, **style)
        axes[1].plot(line[:, axis], values - exact, **style)
    labelled(axes[0], coordinate, "Value", title)
    labelled(axes[1], coordinate, "Error", title)


def _trend(ax: Any, label: str, xs: Any, names: list[str]) -> None:
    """The median and the range of the seeds."""
    low, middle, high = np.percentile([errors(name) for name in names], [0, 50, 100], axis=1)
    ax.errorbar(
        xs, middle, [middle - low, high - middle], color=COLOURS[label], label=label, marker="o", capsize=2
    )


def _chirp(names: Names) -> tuple[Figure, Any]:
    figure, axes = panels(2, 3)
    data, axes = _problem(next(iter(names))).terms["data"], axes.ravel()
    axes[0].plot(data.xs, data.ys, ".", color="0.3", markersize=2)
    labelled(axes[0], "x", "Training data")
    _losses(axes[1], names)
    _along(axes[3:5], names, np.linspace(0, 8, 1000)[:, None])
    axes[5].remove()
    return figure, axes[2]


def _scaling() -> Figure:
    figure, ax = _chirp({f"Test 1, L = {count}": f"L = {count}" for count in (2, 8, 32)})
    _trend(ax, "KAN", LEVELS[:1], ["Test 1, L = 1"])
    _trend(ax, "FBKAN", LEVELS[1:], [f"Test 1, L = {count}" for count in LEVELS[1:]])
    ax.plot(
        LEVELS,
        np.median(errors("Test 1, L = 4")) * 4 / np.array(LEVELS),
        ":",
        color="0.3",
        label="First order",
    )
    labelled(ax, "Subdomains", "Relative L2 error", xscale="log", yscale="log")
    return figure


def _noise() -> Figure:
    kinds = {"KAN": 1, "FBKAN": 4}
    figure, ax = _chirp({f"Test 1, 9.6% noise, L = {count}": kind for kind, count in kinds.items()})
    for kind, count in kinds.items():
        _trend(
            ax, kind, 100 * np.array(NOISES), [f"Test 1, {noise:.1%} noise, L = {count}" for noise in NOISES]
        )
    labelled(ax, "Mean relative noise (%)", "Relative L2 error")
    return figure


def _ripple_losses() -> Figure:
    figure, ax = panels(1, 1, 4.5, 3.2)
    _losses(ax, {name: name.split(", ")[1] for name in CASES if name.startswith("Test 2")})
    return figure


def _two_scales() -> Figure:
    names = {"Test 3, L = 1, to grid 20": "KAN", "Test 3, L = 8, to grid 15": "FBKAN, L = 8"}
    figure, axes = panels(3, 1, 8, 2.2)
    _along(axes[:2], names, np.linspace(-4, 4, 2000)[:, None])
    _losses(axes[2], names)
    return figure


def _fields(test: str, *models: str) -> Figure:
    """A row for each model. Equations get a further row, with a cut and the losses."""
    names, cut = {f"{test}, {model}": model for model in models}, test != "Test 2"
    figure, axes = panels(len(names) + cut, 3)
    for row, (name, label) in zip(axes, names.items(), strict=False):
        plot_solution(trained(NAME, f"{name}: 0"), _problem(name), name=label, resolution=160, axes=row)
    if cut:
        # The solutions of Test 4 vanish on x = 0, so the cut is beside it.
        low, high = _problem(next(iter(names))).bounds[1]
        line = np.column_stack([np.full(400, 0.3), np.linspace(low, high, 400)])
        _along(axes[-1], names, line, 1, "x = 0.3")
        _losses(axes[-1, 2], names)
    return figure


def _windows() -> Figure:
    figure, ax = panels(1, 1, 4.5)
    ax.set_prop_cycle(color=[COLOURS["FBKAN"]] * len(DASHES), linestyle=DASHES)
    plot_windows(FBKAN([1, 1], bounds=[(0, 2)], subdomains=4, key=jax.random.key(0)), axes=[ax])
    ax.set_xlabel("x")
    return figure


def _decomposition() -> Figure:
    (figure, (left, right)), z = panels(1, 2, 3.6, 3), np.linspace(-1, 1, 101)
    model = FBKAN([2, 1], bounds=[(-1, 1)] * 2, subdomains=2, key=jax.random.key(0))
    for (x, y), dash in zip(np.asarray(model.subdomains.support), DASHES, strict=True):
        left.plot(x[[0, 1, 1, 0, 0]], y[[0, 0, 1, 1, 0]], dash, color=COLOURS["FBKAN"])
    left.fill([-1, 1, 1, -1], [-1, -1, 1, 1], color="0.85")
    labelled(left, "x", "y", "Four supports, and the domain")
    window = np.asarray(model.windows.along(0, jax.device_put(z.astype(model.dtype)), 0)[1][0][0])
    figure.colorbar(right.pcolormesh(z, z, np.outer(window, window), rasterized=True), ax=right)
    labelled(right, "x", "y", "The first window")
    return figure


def figures() -> dict[str, Figure]:
    first = "KAN-1", "FBKAN-1, L = 4"
    return {
        "02-windows": _windows(),
        "03-decomposition": _decomposition(),
        "04-scaling": _scaling(),
        "05-noise": _noise(),
        "06-losses": _ripple_losses(),
        "07-fixed-grid": _fields("Test 2", "KAN-1", "FBKAN-1"),
        "08-extended-grid": _fields("Test 2", "KAN-2", "FBKAN-2"),
        "09-two-scales": _two_scales(),
        "10-helmholtz-1-4": _fields("Test 4, (1, 4)", *first),
        "11-helmholtz-4-4": _fields("Test 4, (4, 4)", *first),
        "12-helmholtz-6-6": _fields("Test 4, (6, 6)", *first, "FBKAN-1, L = 9", "FBKAN-1, L = 16"),
        "13-wave": _fields("Test 5, c = √2", "KAN", "FBKAN"),
        "14-fast-wave": _fields("Test 5, c = 2", "KAN", "FBKAN"),
    }
