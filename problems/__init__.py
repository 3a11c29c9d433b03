"""Pure definitions of problems: domains, loss terms and reference solutions."""

from . import catalogue
from ._cloud import Points
from ._data import Data
from ._equations import Dirichlet, Initial, InitialRate, Neumann, Residual, Robin
from ._labels import Labels
from ._mesh import Mesh
from ._periodic import Periodic
from ._problem import Problem, classification, regression
from ._regions import Box
from ._samplers import AbstractSampler, Fixed, Sobol, Uniform
from ._shapes import Ball, Polygon
from ._views import Point, Solution
from ._weak import Weak

__all__ = [
    "AbstractSampler",
    "Ball",
    "Box",
    "Data",
    "Dirichlet",
    "Fixed",
    "Initial",
    "InitialRate",
    "Labels",
    "Mesh",
    "Neumann",
    "Periodic",
    "Point",
    "Points",
    "Polygon",
    "Problem",
    "Residual",
    "Robin",
    "Sobol",
    "Solution",
    "Uniform",
    "Weak",
    "catalogue",
    "classification",
    "regression",
]
