"""The finite-basis form of any model."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PyTree

from .._common.checks import Integer, Key, Number, Table, checked
from .._common.jets import Jet, Partials
from ._blend import AbstractBlend, decompose
from ._frame import Frame
from ._layer import Which, member
from ._model import AbstractModel, Sizes, cube, frames
from ._parts import count_parameters
from ._subdomains import Subdomain, whole_supports
from ._windows import Windows


class FiniteBasis(AbstractBlend):
    """A zoo model on each of some overlapping subdomains, blended as in an FBKAN. With MLPs it is an FBPINN.

    Args:
        local: Builds a local model from `bounds` and `key`, as `partial(MLP, [2, 16, 1])` does.
        bounds: One (low, high) for each input.
        subdomains: The number of subdomains along each axis: one for all axes, or one for each.
        centres: For each axis, its subdomains' centres, or `None` for even ones. The bounds are centres too.
        overlap: A subdomain's width over the distance between centres. It must exceed 1.
        key: Draws the initial weights.
    """

    inputs: Frame
    outputs: Frame
    windows: Windows
    subdomains: Subdomain
    networks: AbstractModel
    """The local models, stacked along a leading axis."""

    @checked
    def __init__(
        self,
        local: Callable[..., Any],
        *,
        bounds: Table,
        subdomains: Integer | Sizes = 2,
        centres: Any = None,
        overlap: Number = 1.9,
        key: Key,
    ) -> None:
        def build(index: int) -> Any:
            return local(bounds=cube(len(np.atleast_2d(bounds))), key=jax.random.fold_in(key, index))

        if not isinstance(first := build(0), AbstractModel):
            raise TypeError(f"`local` must build a zoo model, but gave a {type(first).__name__}.")
        self.inputs, self.outputs = frames(first.in_size, first.out_size, bounds, first.dtype)
        size = count_parameters(first)
        self.windows, self.subdomains = decompose(
            bounds, subdomains, centres, float(overlap), size, first.dtype
        )
        self.subdomains = whole_supports(self.subdomains)
        self.networks = stacked([first, *map(build, range(1, math.prod(self.windows.counts)))])

    @property
    def members(self) -> list[Any]:
        """The local models, each on its own cube."""
        host = jax.device_get(self.networks)
        return [
            jax.tree.map(lambda leaf, i=i: jax.device_put(leaf[i]), host)
            for i in range(math.prod(self.windows.counts))
        ]

    @property
    def continuity(self) -> float:
        return min(self.networks.continuity, self.window_continuity)

    @property
    def highest_order(self) -> float:
        return min(self.networks.highest_order, self.window_continuity + 1)

    @property
    def footprint(self) -> int:
        return math.prod(self.windows.depths) * jax.eval_shape(member, self.networks, 0).footprint

    @property
    def is_untrained(self) -> bool:
        return all(network.is_untrained for network in self.members)

    def local_plan(self, which: Which, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        return member(self.networks, which).plan(z.T, partials)

    def local_jets(self, which: Which, plan: PyTree, partials: Partials) -> list[Jet]:
        return [member(self.networks, which).evaluate(plan)]


def stacked(parts: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jax.device_put(np.stack(leaves)), *parts)
