"""A statement on a tensor grid: each integral over the box or over one face, with its quadrature."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._common.numerics import scattered
from ...problems import Box
from ...problems._regions import Faces
from ._compress import Function, compress
from ._forms import PROBES, Entry, Group
from ._line import Line, Rule
from ._statement import Statement


class Piece(NamedTuple):
    """Some entries of a form, on the grid of some points along each axis."""

    group: Group
    points: list[np.ndarray]
    normal: np.ndarray | None

    def at(self, index: list[np.ndarray]) -> np.ndarray:
        return self.group([x[i] for x, i in zip(self.points, index, strict=True)], self.normal)

    def tables(self) -> np.ndarray:
        """Each entry on the whole grid. An axis along which it does not vary has length 1."""
        sizes = [len(x) if axis in self.group.axes else 1 for axis, x in enumerate(self.points)]
        return self.at(list(np.ix_(*map(np.arange, sizes)))).reshape(-1, *sizes)

    def separated(
        self, weights: list[np.ndarray], tolerance: float
    ) -> Iterator[tuple[Entry, list[np.ndarray]]]:
        """Each entry that is not zero, as factors of shape (points, modes)."""
        own = [w if axis in self.group.axes else np.ones(1) for axis, w in enumerate(weights)]
        tables = self.tables() if len(self.group.axes) < 2 else None
        for row, entry in enumerate(self.group.entries):
            if tables is None:
                function = partial(self._entry, row)
                share = _contrast(function, own) if entry.trial else 1
                factors = compress(function, own, max(share * tolerance, 1e-13), self.group.term)
            else:
                factors = [np.ones((1, int(tables[row].any())))] * len(own)
                factors[max(self.group.axes, default=0)] = tables[row].reshape(-1, 1)[
                    :, : int(tables[row].any())
                ]
            if count := factors[0].shape[1]:
                yield (
                    entry,
                    [np.broadcast_to(f, (len(w), count)) for f, w in zip(factors, weights, strict=True)],
                )

    def _entry(self, row: int, index: list[np.ndarray]) -> np.ndarray:
        return self.at(index)[row]


def _contrast(function: Function, weights: list[np.ndarray]) -> float:
    """A coefficient's least size over its greatest, if it keeps its sign. It must be right where small."""
    values = function(_spots([len(w) for w in weights], 4096))
    sizes = np.abs(values[values != 0])
    return float(sizes.min() / sizes.max()) if len(sizes) and values.min() * values.max() >= 0 else 1.0


def _spots(sizes: list[int], count: int) -> list[np.ndarray]:
    """Indices that are spread evenly over a grid."""
    return list((scattered(count, len(sizes)) * sizes).astype(int).T)


def pieces_of(statement: Statement, lines: list[Line]) -> Iterator[tuple[Piece, list[Rule]]]:
    for part in statement.integrals:
        for face in part.boundary.faces if isinstance(part.boundary, Faces) else [None]:
            rules = [
                line.ends[face[1]] if face and a == face[0] else line.inside for a, line in enumerate(lines)
            ]
            normal, points = face and normal_of(statement.box, *face), [rule.x for rule in rules]
            probes = _spots(list(map(len, points)), PROBES)
            x = np.stack([x[index] for x, index in zip(points, probes, strict=True)], axis=1)
            part.require_linear(x, None if normal is None else np.tile(normal, (PROBES, 1)))
            yield from ((Piece(group, points, normal), rules) for group in part.form.groups)


def normal_of(box: Box, axis: int, side: int) -> np.ndarray:
    return np.equal(box.spatial, axis) * (2.0 * side - 1)
