"""Plots for any model."""

from ._plots import plot_solution

__all__ = ["plot_solution"]
