"""Local networks on overlapping subdomains, blended by a partition of unity."""

import abc
import math
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from .._common.checks import Integer, Table
from .._common.jets import Jet, Partials, multiply, stretch
from ._barrier import barrier, sum_over
from ._layer import Which, member
from ._model import AbstractModel, Sizes, one_each
from ._nodes import unit_nodes
from ._routing import route
from ._subdomains import Subdomain, subdomains_of
from ._windows import CONTINUITY, Windows


class AbstractBlend(AbstractModel):
    """Equation 11 of the FBKAN paper. Each local network works on its own cube."""

    windows: eqx.AbstractVar[Windows]
    subdomains: eqx.AbstractVar[Subdomain]
    bounded: ClassVar[bool] = True

    @abc.abstractmethod
    def local_plan(self, which: Which, z: Float[Array, "inputs points"], partials: Partials) -> PyTree: ...

    @abc.abstractmethod
    def local_jets(self, which: Which, plan: PyTree, partials: Partials) -> list[Jet]:
        """Jets of one local network, of which the last is that of its outputs."""

    @property
    def window_continuity(self) -> float:
        return CONTINUITY if max(self.windows.counts) > 1 else math.inf

    @property
    def grading(self) -> dict[int, np.ndarray]:
        return {
            axis: np.asarray(z, float) for axis, z in enumerate(self.windows.centres or ()) if z is not None
        }

    @property
    def subdomain_bounds(self) -> Float[np.ndarray, "subdomains inputs 2"]:
        """The (low, high) that each local network spans, in the user's units."""
        centre, radius = np.asarray(self.subdomains.centre, float), np.asarray(self.subdomains.radius, float)
        return np.stack([self.inputs.from_unit(centre + side * radius) for side in (-1, 1)], axis=-1)

    def unit_plan(self, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        subdomains, windows = self.windows.cover(z, partials)
        return subdomains, windows, *self.routed(subdomains, z, partials)

    def routed(
        self, subdomains: Int[Array, "depth points"], z: Float[Array, "inputs points"], partials: Partials
    ) -> PyTree:
        """The tiles that bring each point to its subdomains, and the local networks' plans on them."""

        def plan_tile(which: Which, z: Array) -> PyTree:
            return self.local_plan(which, barrier(member(self.subdomains, which).localise(z)), partials)

        tiles = route(subdomains, len(self.subdomains.centre))
        return tiles, eqx.filter_vmap(plan_tile)(tiles.owners, tiles.deal(z))

    def unit_jet(self, plan: PyTree, partials: Partials) -> Jet:
        windows = {name: values[None] for name, values in plan[1].items()}
        blended = multiply(windows, self.covering_jets(plan, partials)[-1], partials)
        return {name: sum_over(values, 1) for name, values in blended.items()}

    def covering_jets(self, plan: PyTree, partials: Partials) -> list[Jet]:
        """`local_jets` in each subdomain that covers each point, of shape (neurons, depth, points)."""

        def evaluate_tile(which: Which, plan: PyTree) -> list[Jet]:
            slopes = 1 / member(self.subdomains, which).radius
            return [stretch(jet, slopes) for jet in self.local_jets(which, plan, partials)]

        *_, tiles, plans = plan
        return jax.tree.map(tiles.collect, eqx.filter_vmap(evaluate_tile)(tiles.owners, plans))


def decompose(
    bounds: Table, subdomains: Integer | Sizes, centres: Any, overlap: float, size: int, dtype: np.dtype
) -> tuple[Windows, Subdomain]:
    """The windows and the subdomains for local networks of `size` parameters."""
    limits = np.asarray(bounds, float).reshape(-1, 2)
    counts, places = one_each(subdomains, len(limits), "subdomains", "axes"), None
    if centres is not None:
        nodes = unit_nodes(limits, None, centres, "centres")
        given = [True] if len(limits) == 1 else [entry is not None for entry in centres]
        places = tuple(z if own else None for z, own in zip(nodes, given, strict=True))
        counts = tuple(count if z is None else len(z) for count, z in zip(counts, places, strict=True))
    if (parameters := math.prod(counts) * size) > 2**28:
        raise ValueError(
            f"{math.prod(counts):,} subdomains, {counts} along the axes, hold {parameters:,} parameters. "
            "Give `subdomains` a count for each axis, with 1 on the axes that need no splitting."
        )
    windows = Windows(counts, overlap, places, dtype)
    return windows, subdomains_of(counts, overlap, places, dtype)
