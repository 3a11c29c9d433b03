"""Several models of one function, at different scales."""

from collections.abc import Sequence

from jaxtyping import Array, Float, PyTree

from .._common.checks import checked
from .._common.jets import Jet, Partials, total
from ._frame import Frame
from ._model import AbstractModel


class Multilevel(AbstractModel):
    """The mean of some models, such as FBKANs with 1, 4 and 16 subdomains along each axis.

    Coarse levels carry information across the domain, which many small subdomains pass on only slowly.

    Args:
        levels: Zoo models with the same bounds, outputs and dtype.
    """

    inputs: Frame
    outputs: Frame
    levels: tuple[AbstractModel, ...]

    @checked
    def __init__(self, levels: Sequence[AbstractModel]) -> None:
        kinds = {(level.bounds, level.outputs.bounds, level.dtype.name) for level in levels}
        if len(kinds) != 1:
            raise ValueError(
                f"The levels must agree in their bounds, outputs and dtype, but have {sorted(kinds)}."
            )
        self.inputs, self.outputs, self.levels = levels[0].inputs, levels[0].outputs, tuple(levels)

    @property
    def bounded(self) -> bool:
        return any(level.bounded for level in self.levels)

    @property
    def continuity(self) -> float:
        return min(level.continuity for level in self.levels)

    @property
    def highest_order(self) -> float:
        return min(level.highest_order for level in self.levels)

    @property
    def footprint(self) -> int:
        return max(level.footprint for level in self.levels)

    @property
    def is_untrained(self) -> bool:
        return all(level.is_untrained for level in self.levels)

    def unit_plan(self, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        return [level.unit_plan(z, partials) for level in self.levels]

    def unit_jet(self, plan: PyTree, partials: Partials) -> Jet:
        jets = [level.unit_jet(part, partials) for level, part in zip(self.levels, plan, strict=True)]
        return {
            n: total(jet[n] for jet in jets if n in jet) / len(jets)
            for n in partials
            if any(n in j for j in jets)
        }
