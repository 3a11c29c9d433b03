"""Each point's own gradient in the parameters, with the zeros left out."""

from ._choice import jacobian_of
from ._inn import factors_of, is_separated
from ._layout import AbstractJacobian

__all__ = ["AbstractJacobian", "factors_of", "is_separated", "jacobian_of"]
