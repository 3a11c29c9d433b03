"""Run-time checks of what users pass in."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import numpy as np
from beartype import BeartypeConf, beartype
from jaxtyping import Float, jaxtyped

Integer = int | np.integer
Number = int | float | np.integer | np.floating
Key = jax.Array
Table = Any
"""Rows of numbers: an array, nested lists, a DataFrame or a Series."""

_F = TypeVar("_F", bound=Callable[..., Any])
_beartype = beartype(conf=BeartypeConf(is_pep484_tower=True))


def checked(function: _F) -> _F:
    """Check a public function's types and shapes at each call."""
    return cast(_F, jaxtyped(typechecker=_beartype)(function))


def at_least(least: int, value: Integer, name: str) -> int:
    if value < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}.")
    return int(value)


def as_table(data: Table, name: str, columns: int | None = None) -> Float[np.ndarray, "rows columns"]:
    """Return `data` as finite real rows, without a copy if it is an array of floats. 1-D data is a column."""
    table = _as_floats(data, name)
    shape = table.shape
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or table.shape[1] != (columns or table.shape[1] or 1):
        raise ValueError(f"{name} must have shape (rows, {columns or 'columns'}), but has shape {shape}.")
    if len(table) == 0:
        raise ValueError(f"{name} has no rows.")
    if not np.isfinite([table.min(), table.max()]).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        label = repr(data.columns[column]) if hasattr(data, "columns") else column
        value = "NaN" if np.isnan(table[row, column]) else table[row, column]
        raise ValueError(f"{name} holds {value} in row {row}, column {label}.")
    return table


def _as_floats(data: Table, name: str) -> np.ndarray:
    try:
        array = np.asarray(data)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype.kind == "O" and hasattr(data, "isna"):
            array = np.where(data.isna(), np.nan, array)
        array = array if array.dtype.kind == "f" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a table of real numbers with none missing: {error}") from error
    return np.where(data.mask, np.nan, array) if np.ma.isMaskedArray(data) else array


def as_bounds(bounds: Table, names: list[str]) -> Float[np.ndarray, "axes 2"]:
    """Return one increasing (low, high) in float64 for each of the named axes."""
    array = np.atleast_2d(_as_floats(bounds, "bounds")).astype(float)
    if array.shape != (len(names), 2):
        raise ValueError(f"Expected one (low, high) pair for each of {len(names)} inputs, but got {bounds}.")
    for name, (low, high) in zip(names, array, strict=True):
        if not -np.inf < low < high < np.inf:
            raise ValueError(
                f"The bounds of {name} are ({low}, {high}); give finite numbers with low < high. For data "
                "with a constant column, `regression(xs, ys).bounds` gives usable ones."
            )
    return array


def require_aligned(first: Table, second: Table) -> None:
    """Rows are paired by position, which would be silently wrong for tables that were sorted apart."""
    labelled = hasattr(first, "iloc") and hasattr(second, "iloc")
    if labelled and not first.index.equals(second.index) and set(first.index) == set(second.index):
        raise ValueError("The tables hold the same index in different orders: align with `.loc[xs.index]`.")
