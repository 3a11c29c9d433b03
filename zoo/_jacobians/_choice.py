"""Which Jacobian suits a model."""

from typing import Any

from ..._common.stencil import Lattice, Stencil
from .._blend import AbstractBlend
from .._cores import Full
from .._finite_basis import FiniteBasis
from .._inn import INN
from .._kan import KAN
from .._mlp import MLP
from .._parts import count_parameters
from .._wrappers import AbstractWrapper
from ._inn import OfGrid, OfOutput, is_separated
from ._kan import OfFBKAN, OfKAN
from ._layout import AbstractJacobian, Pointwise
from ._mlp import OfMLP
from ._nested import OfFiniteBasis, OfWrapper


def jacobian_of(model: Any, single_outputs: bool) -> AbstractJacobian:
    """The sparsest layout of all of a model's parameters. `single_outputs` says if each row reads one."""
    parameters = count_parameters(model)
    if single_outputs and is_separated(model):
        return OfOutput(Stencil(model.out_size, parameters // model.out_size))
    if isinstance(model, AbstractWrapper):
        return OfWrapper((inner := jacobian_of(model.inner, False)).stencil, inner)
    if isinstance(model, AbstractBlend):
        lattice = Lattice(model.windows.counts, model.windows.depths)
        stencil = lattice.stencil(parameters // len(lattice.cells))
        if isinstance(model, FiniteBasis):
            return OfFiniteBasis(stencil, lattice, _dense(model.networks, stencil.size))
        return OfFBKAN(stencil, lattice)
    if isinstance(model, INN) and isinstance(model.core, Full) and not model.adapts:
        lattice = Lattice(tuple(a.size for a in model.axes), tuple(a.active_count for a in model.axes))
        return OfGrid(lattice.stencil(model.out_size), lattice)
    return _dense(model, parameters)


def _dense(model: Any, parameters: int) -> AbstractJacobian:
    return {KAN: OfKAN, MLP: OfMLP}.get(type(model), Pointwise)(Stencil(1, parameters))
