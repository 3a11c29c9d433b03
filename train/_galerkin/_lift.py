"""Dirichlet data on a tensor grid, extended inward from the faces, where alone they are evaluated."""

import math

import numpy as np

from ...problems._regions import Faces
from ._compress import compress
from ._line import Line
from ._modes import Modes, join, no_modes
from ._pieces import Piece, normal_of
from ._statement import Part, Statement


def lift_of(statement: Statement, lines: list[Line], tolerance: float) -> tuple[Modes, list[np.ndarray]]:
    """A smooth field that meets the data, and for each axis which (function, output) pairs are left free.

    Face by face, what is still missing there is blended across the box, as in transfinite interpolation.
    Where two faces disagree along their edge, the earlier one holds.
    """
    free = [np.ones((line.size, statement.outputs), bool) for line in lines]
    lift = no_modes([len(line.samples) for line in lines])
    for output in range(statement.outputs):
        faces: dict[tuple[int, int], Part] = {}
        for part in (part for part in statement.data if output in part.fixes):
            assert isinstance(part.boundary, Faces)
            faces |= {face: part for face in part.boundary.faces if face not in faces}
        for (axis, side), part in faces.items():
            own = lift.select(lift.owners == output)
            factors = _missing(part, statement, lines, (axis, side), output, own, tolerance)
            for factor, mask in zip(factors, free, strict=True):
                factor[[0, -1]] *= mask[[0, -1], output, None] if len(factor) > 1 else 1
            x = lines[axis].samples
            ramp = (
                (x - x[side - 1]) / (x[-side] - x[side - 1]) if (axis, 1 - side) in faces else np.ones_like(x)
            )
            factors[axis] = ramp[:, None] * factors[axis]
            lift, free[axis][-side, output] = (
                join(lift, Modes(factors, np.full(factors[0].shape[1], output))),
                False,
            )
    if not len(lift.owners):
        return no_modes([line.size for line in lines]), free
    return Modes([line.project(f) for line, f in zip(lines, lift.factors, strict=True)], lift.owners), free


def _missing(
    part: Part,
    statement: Statement,
    lines: list[Line],
    face: tuple[int, int],
    output: int,
    lift: Modes,
    tolerance: float,
) -> list[np.ndarray]:
    """The data on a face less the lift so far, as factors."""
    axis, side = face
    wanted = ((), output), None
    group = next(group for group in part.form.groups if wanted in group.entries)
    row, samples = group.entries.index(wanted), [line.samples for line in lines]  # pyright: ignore
    points = [x[[-side]] if a == axis else x for a, x in enumerate(samples)]
    piece = Piece(group, points, normal_of(statement.box, axis, side))
    if not group.axes and not len(lift.owners) and not piece.tables()[row].any():
        return [np.zeros((len(x), 0)) for x in points]
    known = [factor[[-side]] if a == axis else factor for a, factor in enumerate(lift.factors)]

    def missing(index: list[np.ndarray]) -> np.ndarray:
        parts = sorted((factor[i] for factor, i in zip(known, index, strict=True)), key=np.size)
        return piece.at(index)[row] - np.einsum(
            "...m,...m->...", math.prod(parts[:-1], start=np.ones(1)), parts[-1]
        )

    weights = [np.ones(1) if a == axis else line.sample_weights for a, line in enumerate(lines)]
    size = lift.norm() / math.prod(map(len, samples)) ** 0.5
    return compress(missing, weights, tolerance, part.name, floor=10 * tolerance * size)
