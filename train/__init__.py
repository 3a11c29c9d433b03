"""Training."""

from ._errors import relative_error
from ._fit import fit
from ._result import History, Result, Status
from ._schedule import GridSchedule
from ._stopping import EarlyStopping

__all__ = ["EarlyStopping", "GridSchedule", "History", "Result", "Status", "fit", "relative_error"]
