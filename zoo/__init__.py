"""Models, and the functions that evaluate, extend and store them."""

from ._activations import share_outside
from ._extension import extend_grid
from ._fbkan import FBKAN
from ._files import load, save
from ._kan import KAN
from ._mlp import MLP
from ._model import AbstractModel
from ._parts import count_parameters, partition
from ._predict import predict

__all__ = [
    "FBKAN",
    "KAN",
    "MLP",
    "AbstractModel",
    "count_parameters",
    "extend_grid",
    "load",
    "partition",
    "predict",
    "save",
    "share_outside",
]
