"""A blend whose subdomains are shared out among devices."""

import math
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from .._common.devices import AXIS, Devices
from .._common.field import Plan
from .._common.jets import Jet, Partials, multiply
from .._common.numerics import ZERO, Origin
from ._blend import AbstractBlend
from ._frame import Frame
from ._model import AbstractModel
from ._parts import replace

_ROOM = 1.25
"""A round takes this many times a device's fair share of the pairs of point and subdomain."""


class SharedBlend(AbstractModel):
    """Each device evaluates its own run of subdomains, at the points in them, and their jets are summed."""

    blend: AbstractBlend
    devices: Devices = eqx.field(static=True)
    bounded: ClassVar[bool] = True
    is_untrained: ClassVar[bool] = False

    def __init__(self, blend: AbstractBlend, devices: Devices) -> None:
        self.blend, self.devices = blend, devices

    @property
    def inputs(self) -> Frame:
        return self.blend.inputs

    @property
    def outputs(self) -> Frame:
        return self.blend.outputs

    @property
    def continuity(self) -> float:
        return self.blend.continuity

    @property
    def footprint(self) -> int:
        return self.blend.footprint

    def plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin = ZERO) -> Plan:
        """Its rounds are its chunks."""
        return self.whole_plan(x, partials, x0)

    def unit_plan(self, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        return z, *self.blend.windows.cover(z, partials)

    def unit_jet(self, plan: PyTree, partials: Partials) -> Jet:
        whole: dict = {"inputs": self.inputs, "outputs": self.outputs, "windows": self.blend.windows}

        def share(whole: dict, plan: PyTree, stacks: AbstractBlend) -> Jet:
            jet = self._own_jet(replace(stacks, **whole), plan, partials)
            return {name: values[None] for name, values in jet.items()}

        jets = self.devices.each(share, whole, plan)(replace(self.blend, **dict.fromkeys(whole)))
        return {name: values.sum(0) for name, values in jets.items()}

    def _own_jet(self, own: AbstractBlend, plan: PyTree, partials: Partials) -> Jet:
        """There are rounds enough for points that all crowd on one device. Empty ones are skipped."""
        z, subdomains, windows = plan
        count, pairs = len(own.subdomains.centre), subdomains.size
        local = subdomains.ravel() - count * jax.lax.axis_index(AXIS)
        length = math.ceil(min(1, _ROOM / len(self.devices)) * pairs)
        (mine,) = jnp.nonzero(
            (local >= 0) & (local < count), size=-(-pairs // length) * length, fill_value=pairs
        )

        def add(jet: Jet, chosen: Array) -> Jet:
            used, point = chosen < pairs, chosen % z.shape[1]
            tiles = own.routed(local[chosen % pairs].clip(0, count - 1)[None], z[:, point], partials)
            weights = {
                name: (values.ravel()[chosen % pairs] * used)[None, None] for name, values in windows.items()
            }
            parts = multiply(weights, own.covering_jets(tiles, partials)[-1], partials)
            return {name: values.at[:, point].add(parts[name][:, 0]) for name, values in jet.items()}

        @jax.checkpoint  # pyright: ignore[reportPrivateImportUsage]
        def one_round(jet: Jet, chosen: Array) -> tuple[Jet, None]:
            return jax.lax.cond(chosen[0] < pairs, add, lambda jet, _: jet, jet, chosen), None

        zeros = dict.fromkeys(partials, jnp.zeros((self.out_size, z.shape[1]), z.dtype))
        return jax.lax.scan(one_round, zeros, mine.reshape(-1, length))[0]
