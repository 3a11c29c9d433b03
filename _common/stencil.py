"""The sparsity of a model's Jacobian, and of the normal equations that come from it."""

import dataclasses
import math
from functools import cached_property

import numpy as np
from jaxtyping import Int


@dataclasses.dataclass(frozen=True)
class Stencil:
    """Parameters in `count` blocks of `size`. A point touches its first block, plus each of `offsets`."""

    count: int
    size: int
    offsets: tuple[int, ...] = (0,)

    @property
    def parameters(self) -> int:
        return self.count * self.size

    @property
    def touched(self) -> int:
        """How many parameters one point depends on."""
        return len(self.offsets) * self.size

    @property
    def diagonals(self) -> Int[np.ndarray, " diagonals"]:
        """The distances between blocks that share points, from 0 upwards."""
        return np.unique(np.abs(np.subtract.outer(self.offsets, self.offsets)))


@dataclasses.dataclass(frozen=True)
class Lattice:
    """Blocks on a grid of shape `counts`, of which a point touches a box of shape `depths`.

    They are numbered slowest along the axis that holds the most boxes, which makes the band narrowest.
    """

    counts: tuple[int, ...]
    depths: tuple[int, ...]

    @cached_property
    def cells(self) -> Int[np.ndarray, " blocks"]:
        """Each block's row-major place in the grid."""
        order = np.argsort(np.divide(np.subtract(self.depths, 1), self.counts), stable=True)
        return np.arange(math.prod(self.counts), dtype=np.int32).reshape(self.counts).transpose(order).ravel()

    @cached_property
    def blocks(self) -> Int[np.ndarray, " cells"]:
        """The block at each row-major place."""
        return np.argsort(self.cells).astype(np.int32)

    def stencil(self, size: int) -> Stencil:
        corner = self.blocks.reshape(self.counts)[tuple(map(slice, self.depths))]
        return Stencil(len(self.cells), size, tuple(corner.ravel().tolist()))
