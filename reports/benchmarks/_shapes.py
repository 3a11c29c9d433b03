"""The models of the broad benchmark, and an MLP with as many parameters as each."""

from typing import Any, NamedTuple

import jax
import numpy as np

from ...zoo import CP, FBKAN, INN, KAN, MLP, AbstractModel, Full, Tucker, count_parameters


class Shape(NamedTuple):
    widths: tuple[int, ...]
    grid: int
    sizes: tuple[int, int]
    """The points in a small batch and in a large one."""
    subdomains: int = 0
    """Along each axis, for an FBKAN."""
    core: Any = None
    """For an INN, whose segments are `grid`."""

    def __str__(self) -> str:
        if self.core:
            return f"{type(self.core).__name__} INN, {self.widths[0]} inputs, {self.grid} segments"
        kind = f"FBKAN, {self.subdomains ** self.widths[0]:,} ×" if self.subdomains else "KAN"
        return f"{kind} {list(self.widths)}, grid {self.grid}"

    def model(self) -> AbstractModel:
        options: dict[str, Any] = {"bounds": [(-1, 1)] * self.widths[0], "key": jax.random.key(0)}
        if self.core:
            return INN(*self.widths, segments=self.grid, core=self.core, **options)
        if self.subdomains:
            return FBKAN(self.widths, grid=self.grid, subdomains=self.subdomains, **options)
        return KAN(self.widths, grid=self.grid, **options)

    def mlp(self) -> MLP:
        """With two equal hidden layers."""
        linear, room = self.widths[0] + self.widths[-1] + 2, count_parameters(self.model())
        width = max(1, round(((linear**2 + 4 * room) ** 0.5 - linear) / 2))
        widths = self.widths[0], width, width, self.widths[-1]
        return MLP(widths, bounds=[(-1, 1)] * widths[0], key=jax.random.key(0))

    def data(self, points: int) -> tuple[np.ndarray, np.ndarray]:
        xs = np.random.default_rng(0).uniform(-1, 1, (points, self.widths[0])).astype(np.float32)
        return xs, np.sin(3 * xs[:, :1] + xs[:, -1:] + np.arange(self.widths[-1], dtype=np.float32))


SHAPES = [
    Shape((2, 5, 1), 5, (200, 20_000)),
    Shape((3, 12, 2), 200, (200, 5000)),
    Shape((64, 64, 64, 1), 5, (100, 2000)),
    Shape((64, 64, 64, 1), 200, (30, 300)),
    Shape((784, 64, 10), 5, (50, 1000)),
    Shape((2, 8, 1), 5, (200, 10_000), subdomains=1),
    Shape((1, 6, 1), 10, (200, 3000), subdomains=64),
    Shape((2, 8, 1), 5, (200, 3000), subdomains=5),
    Shape((2, 4, 1), 5, (30, 300), subdomains=32),
    Shape((3, 6, 1), 5, (100, 1000), subdomains=4),
    Shape((4, 6, 1), 5, (100, 1000), subdomains=3),
    Shape((6, 2), 16, (200, 10_000), core=CP()),
    Shape((4, 2), 16, (200, 10_000), core=Tucker()),
    Shape((3, 1), 24, (200, 10_000), core=Full()),
]
