"""Training."""

from ._adaptive import Attention, Balancing, Marching, Resampling
from ._calibrate import calibrate
from ._errors import relative_error
from ._fit import fit
from ._galerkin._outcome import Solved
from ._galerkin._solve import solve
from ._identifiability import Calibration
from ._newton._method import AlternatingLeastSquares, GaussNewton
from ._penalties import Smoothness, Sparsity
from ._result import History, Recipe, Result, Status
from ._schedule import GridSchedule
from ._stopping import EarlyStopping

__all__ = [
    "AlternatingLeastSquares",
    "Attention",
    "Balancing",
    "Calibration",
    "EarlyStopping",
    "GaussNewton",
    "GridSchedule",
    "History",
    "Marching",
    "Recipe",
    "Resampling",
    "Result",
    "Smoothness",
    "Solved",
    "Sparsity",
    "Status",
    "calibrate",
    "fit",
    "relative_error",
    "solve",
]
