"""Training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
from ._split import SplitPoints, SplitSubdomains
from ._stopping import EarlyStopping

if TYPE_CHECKING:
    from ._estimators._estimators import Classifier as Classifier
    from ._estimators._estimators import Regressor as Regressor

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
    "SplitPoints",
    "SplitSubdomains",
    "Status",
    "calibrate",
    "fit",
    "relative_error",
    "solve",
]


def __getattr__(name: str) -> Any:
    """The estimators need scikit-learn, which is optional and slow to import."""
    if name not in ("Classifier", "Regressor"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("._estimators._estimators", __name__), name)
