"""Plots for any model, and formulas from KANs."""

from ._formula import Formula, formula
from ._history import plot_history
from ._insides import plot_factors, plot_kan, plot_windows
from ._plots import plot_solution

__all__ = ["Formula", "formula", "plot_factors", "plot_history", "plot_kan", "plot_solution", "plot_windows"]
