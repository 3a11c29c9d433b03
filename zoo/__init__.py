"""Models, and the functions that evaluate, extend and store them."""

from . import kernels
from ._activations import share_outside
from ._cores import CP, Full, Tucker
from ._extension import extend_grid
from ._fbkan import FBKAN
from ._files import load, save
from ._finite_basis import FiniteBasis
from ._global_edges import Chebyshev, Radial
from ._importance import edge_importance, input_importance
from ._inn import INN
from ._kan import KAN
from ._mesh_inn import MeshINN
from ._mlp import MLP
from ._model import AbstractModel
from ._modes import add_modes, unfreeze
from ._multilevel import Multilevel
from ._nodes import graded_nodes, quantile_nodes
from ._parts import count_parameters, partition
from ._patch import Patch
from ._predict import predict
from ._prune import prune
from ._reproducing import Harmonics, Learned
from ._shapes import BSplines, Linear
from ._wrappers import Constrained, Cyclic

__all__ = [
    "CP",
    "FBKAN",
    "INN",
    "KAN",
    "MLP",
    "AbstractModel",
    "BSplines",
    "Chebyshev",
    "Constrained",
    "Cyclic",
    "FiniteBasis",
    "Full",
    "Harmonics",
    "Learned",
    "Linear",
    "MeshINN",
    "Multilevel",
    "Patch",
    "Radial",
    "Tucker",
    "add_modes",
    "count_parameters",
    "edge_importance",
    "extend_grid",
    "graded_nodes",
    "input_importance",
    "kernels",
    "load",
    "partition",
    "predict",
    "prune",
    "quantile_nodes",
    "save",
    "share_outside",
    "unfreeze",
]
