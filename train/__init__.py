"""Training."""

from ._errors import relative_error
from ._fit import fit
from ._newton._method import AlternatingLeastSquares, GaussNewton
from ._result import History, Recipe, Result, Status
from ._schedule import GridSchedule
from ._stopping import EarlyStopping

__all__ = [
    "AlternatingLeastSquares",
    "EarlyStopping",
    "GaussNewton",
    "GridSchedule",
    "History",
    "Recipe",
    "Result",
    "Status",
    "fit",
    "relative_error",
]
