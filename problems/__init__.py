"""Pure definitions of problems: domains, loss terms and reference solutions."""

from . import catalogue
from ._data import Data
from ._equations import Dirichlet, Initial, InitialRate, Residual
from ._labels import Labels
from ._mesh import Mesh
from ._problem import Problem, classification, regression
from ._regions import Box
from ._samplers import AbstractSampler, Fixed, Sobol, Uniform
from ._views import Point, Solution
from ._weak import Weak

__all__ = [
    "AbstractSampler",
    "Box",
    "Data",
    "Dirichlet",
    "Fixed",
    "Initial",
    "InitialRate",
    "Labels",
    "Mesh",
    "Point",
    "Problem",
    "Residual",
    "Sobol",
    "Solution",
    "Uniform",
    "Weak",
    "catalogue",
    "classification",
    "regression",
]
