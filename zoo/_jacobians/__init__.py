"""Each point's own gradient in the parameters, with the zeros left out."""

import abc
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from ..._common.field import as_field
from ..._common.jets import Jet, closure, compose, identity, multiply, order_of, product, stretch, total
from ..._common.numerics import ZERO, einsum
from ..._common.stencil import Lattice, Stencil
from .._barrier import barrier, sum_over
from .._cores import Full
from .._edges import features
from .._fbkan import FBKAN
from .._inn import INN, Frozen
from .._kan import KAN
from .._layer import Layer, member
from .._mlp import MLP, activate
from .._parts import count_parameters, partition, replace
from .._values import Values
from ._inn import OfGrid, OfOutput, factors_of, is_separated
from ._kan import OfFBKAN, OfKAN
from ._layout import AbstractJacobian, Pointwise
from ._mlp import OfMLP

__all__ = ["AbstractJacobian", "factors_of", "is_separated", "jacobian_of"]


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
