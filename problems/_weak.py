"""Equations in weak form, which the Galerkin solver takes."""

from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

import equinox as eqx
import numpy as np

from .._common.checks import checked
from ._regions import AbstractDomain, AbstractRegion
from ._term import AbstractTerm
from ._views import Point, Solution


class Weak(AbstractTerm):
    """An integral of `form(u, v, p)`. A problem's integrals add up to zero for every test function `v`.

    Args:
        form: The integrand at one point, such as `u.d("x") * v.d("x") - f(p) * v.value`. It is linear in
            `v`, and linear in `u` but for a source.
        on: Where it is integrated: by default the domain, or else a boundary, for a flux or a Robin term.
    """

    form: Callable[[Solution, Solution, Point], Any]
    region: AbstractRegion | None
    weight: ClassVar[None] = None
    redraws: ClassVar[bool] = False

    @checked
    def __init__(self, form: Callable[..., Any], *, on: AbstractRegion | None = None) -> None:
        self.form, self.region = form, on

    @property
    def extent(self) -> np.ndarray:
        assert self.region is not None, "the term is not yet part of a problem"
        return np.array(self.region.box.bounds).T

    def bind(self, domain: AbstractDomain, name: str) -> AbstractTerm:
        region = domain.place_of(self.region, name)
        return eqx.tree_at(lambda term: term.region, self, region, is_leaf=lambda part: part is None)

    def sample(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            "A `Weak` term has no residual at a point, so it cannot be a loss. Use `solve(inn, problem)`, "
            "or state the equation as a `Residual`."
        )

    partials = residual = sample
