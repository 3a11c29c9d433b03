"""What a step costs in memory and in arithmetic, and which linear solver that allows."""

from ..._common.stencil import Stencil
from ._banded import Banded, panels
from ._iterative import ITERATIONS, Iterative

MOST_BYTES = 2.25 * 2**30
"""The memory that the normal equations and their solver may take."""


def solver_for(stencil: Stencil) -> type[Banded] | type[Iterative]:
    return Banded if _direct_bytes(stencil) <= MOST_BYTES else Iterative


def solver_name(stencil: Stencil) -> str:
    if solver_for(stencil) is Iterative:
        return "preconditioned conjugate gradients"
    return "dense Cholesky" if panels(stencil)[0] == stencil.count else "banded Cholesky"


def bytes_needed(stencil: Stencil) -> int:
    diagonals = len(stencil.diagonals)
    return min(
        _direct_bytes(stencil), 8 * stencil.size**2 * ((diagonals + 1) * stencil.count + diagonals + 4)
    )


def operations(stencil: Stencil, rows: int) -> float:
    """Roughly how many floating-point operations a step takes. Reading a number from memory counts as 100."""
    products = rows * stencil.touched * (2.0 * stencil.touched + 1000)
    if solver_for(stencil) is Iterative:
        return products + ITERATIONS * 200.0 * _gram_entries(stencil)
    return products + 2.0 * stencil.parameters * (sum(panels(stencil)) * stencil.size) ** 2


def _gram_entries(stencil: Stencil) -> int:
    return stencil.parameters * stencil.size * len(stencil.diagonals)


def _direct_bytes(stencil: Stencil) -> int:
    """The Gram matrix, its factor, and the fronts that elimination holds meanwhile."""
    width = sum(panels(stencil)) * stencil.size
    return 8 * (_gram_entries(stencil) + stencil.parameters * width + 2 * width**2)
