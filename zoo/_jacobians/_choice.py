"""Which Jacobian suits a model."""

from typing import Any

from ..._common.stencil import Lattice, Stencil
from .._cores import Full
from .._fbkan import FBKAN
from .._inn import INN
from .._kan import KAN
from .._mlp import MLP
from .._parts import count_parameters
from ._inn import OfGrid, OfOutput, is_separated
from ._kan import OfFBKAN, OfKAN
from ._layout import AbstractJacobian, Pointwise
from ._mlp import OfMLP


def jacobian_of(model: Any, single_outputs: bool) -> AbstractJacobian:
    """The sparsest layout of all of a model's parameters. `single_outputs` says if each row reads one."""
    parameters = count_parameters(model)
    if single_outputs and is_separated(model):
        return OfOutput(Stencil(model.out_size, parameters // model.out_size))
    if isinstance(model, FBKAN):
        lattice = Lattice(model.windows.counts, model.windows.depths)
        return OfFBKAN(lattice.stencil(parameters // len(lattice.cells)), lattice)
    if isinstance(model, INN) and isinstance(model.core, Full) and not model.adapts:
        lattice = Lattice(tuple(a.size for a in model.axes), tuple(a.active_count for a in model.axes))
        return OfGrid(lattice.stencil(model.out_size), lattice)
    return {KAN: OfKAN, MLP: OfMLP}.get(type(model), Pointwise)(Stencil(1, parameters))
