"""Loss terms that make a model sparse or smooth."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .._common.jets import total
from ..problems._penalty import AbstractPenalty
from ..problems._term import Sample
from ..zoo import KAN
from ..zoo._splines import splines_of
from ._joint import model_in


class Sparsity(AbstractPenalty):
    """The sum of the standard deviations of a KAN's edges over the domain, as in `Sparsity(1e-3)`."""

    __init__ = AbstractPenalty.__init__

    def of(self, model: Any, sample: Sample) -> Float[Array, ""]:
        if not isinstance(model := model_in(model), KAN):
            raise TypeError(f"`Sparsity` is for a KAN, but the model is a {type(model).__name__}.")
        x, spreads = model.to_unit(jnp.asarray(sample.offsets), sample.origin)[0], []
        for layer in model.layers:
            edges = layer.edges(x)
            x, spreads = edges.sum(1), [*spreads, jnp.sqrt(edges.var(-1) + 1e-12).sum()]
        return total(spreads)


class Smoothness(AbstractPenalty):
    """The mean square of the second differences of a model's spline coefficients, as in `Smoothness(1e-4)`.

    They are scaled so that a spline of one full wave keeps its size, on any grid.
    """

    __init__ = AbstractPenalty.__init__

    def of(self, model: Any, sample: Sample) -> Float[Array, ""]:
        model = model_in(model)
        splines = [jnp.moveaxis(of(model), axis, -1) for of, axis, _ in splines_of(model)]
        if not (splines := [part for part in splines if part.shape[-1] > 2]):
            raise TypeError(
                "`Smoothness` is for a KAN, an FBKAN or an INN, with over two coefficients a spline."
            )
        return total(
            jnp.mean(jnp.diff(part, 2) ** 2) * (part.shape[-1] / (2 * np.pi)) ** 4 for part in splines
        )
