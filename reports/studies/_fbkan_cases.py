"""The FBKAN paper's five tests, with the settings of its appendix A and the errors that it reports."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ..._common.checks import Key
from ...problems import Problem, catalogue
from ...zoo import FBKAN, KAN
from .._records import read

NAME = "fbkan"
LEVELS = (1, 2, 4, 8, 16, 32)
NOISES = (0, 0.048, 0.096, 0.14, 0.181)
WAVES = ((1, 4), (4, 4), (6, 6))


class Case(NamedTuple):
    problem: Callable[..., Problem]
    """Takes a key if it is of data, and otherwise the catalogue's options."""
    widths: tuple[int, ...]
    subdomains: int
    """Along each axis. One is a plain KAN."""
    rate: float
    steps: int
    paper: float | None = None
    degree: int = 3
    grids: tuple[tuple[int, int], ...] = ((0, 5),)
    """Each grid, after the step at which it starts."""
    seeds: int = 3

    def posed(self, key: Key, **options: Any) -> Problem:
        is_data = getattr(self.problem, "func", None) in (catalogue.chirp, catalogue.ripples)
        return self.problem(key=key) if is_data else self.problem(**options)

    def model(self, problem: Problem, grid: int, key: Key) -> KAN | FBKAN:
        kind = KAN if self.subdomains == 1 else partial(FBKAN, subdomains=self.subdomains)
        return kind(self.widths, bounds=problem.bounds, grid=grid, degree=self.degree, key=key)


def _chirps() -> dict[str, Case]:
    clean, papers = partial(catalogue.chirp), {(0.181, 1): 0.1404, (0.181, 4): 0.0646}
    return {f"Test 1, L = {count}": Case(clean, (1, 5, 1), count, 0.04, 4000) for count in LEVELS} | {
        f"Test 1, {noise:.1%} noise, L = {count}": Case(
            partial(clean, points=600, noise=noise), (1, 5, 1), count, 0.04, 4000, papers.get((noise, count))
        )
        for noise in NOISES
        for count in (1, 4)
    }


def _ripples() -> dict[str, Case]:
    problem, grids = partial(catalogue.ripples), ((0, 5), (600, 10), (1200, 25), (1800, 30))
    return {
        "Test 2, KAN-1": Case(problem, (2, 10, 1), 1, 0.02, 2400, 0.236),
        "Test 2, FBKAN-1": Case(problem, (2, 10, 1), 2, 0.02, 2400, 0.0743),
        "Test 2, KAN-2": Case(problem, (2, 5, 1), 1, 0.02, 2400, 0.0810, grids=grids),
        "Test 2, FBKAN-2": Case(problem, (2, 5, 1), 2, 0.02, 2400, 0.0227, grids=grids),
    }


def _two_scales() -> dict[str, Case]:
    grids = ((0, 5), (1000, 10), (2000, 15), (3000, 20))
    return {
        f"Test 3, L = {count}, to grid {5 * stages}": Case(
            catalogue.two_scales, (1, 10, 1), count, 0.01, 4000, paper, grids=grids[:stages]
        )
        for count, stages, paper in ((1, 4, 0.2407), (4, 4, 0.0898), (8, 3, 0.0369), (8, 2, 0.0662))
    }


def _helmholtz() -> dict[str, Case]:
    papers = {
        ("KAN-1", 1): (0.0259, 0.5465, 1.1254),
        ("FBKAN-1, L = 4", 2): (0.0102, 0.0267, 0.1151),
        ("FBKAN-1, L = 9", 3): (0.0213, 0.0239, 0.0399),
        ("FBKAN-1, L = 16", 4): (0.0037, 0.0128, 0.0321),
        ("KAN-2", 1): (0.0180, 0.2045, 0.5854),
        ("FBKAN-2", 2): (0.0112, 0.0427, 0.2272),
        ("KAN-3", 1): (0.3771, 0.5488, 1.2825),
        ("FBKAN-3", 2): (0.0214, 0.2760, 0.9797),
    }

    def case(name: str, count: int, waves: tuple[int, int], paper: float) -> Case:
        first = Case(partial(catalogue.helmholtz, *waves), (2, 10, 1), count, 5e-3, 10_000, paper, degree=5)
        if name.endswith("-2"):
            return first._replace(degree=3, grids=((0, 5), (3000, 10), (6000, 15)))
        if name.endswith("-3"):
            return first._replace(widths=(2, 5, 1))
        return first._replace(steps=30_000) if waves == (6, 6) else first

    return {
        f"Test 4, {waves}, {name}": case(name, count, waves, errors[index])
        for index, waves in enumerate(WAVES)
        for (name, count), errors in papers.items()
    }


def _waves() -> dict[str, Case]:
    slow = Case(catalogue.wave, (2, 10, 1), 1, 1e-3, 60_000, degree=5, grids=((0, 10),))
    fast = slow._replace(
        problem=partial(catalogue.wave, 2, points=1200), widths=(2, 10, 10, 1), rate=5e-4, steps=120_000
    )
    return {
        "Test 5, c = √2, KAN": slow._replace(paper=0.1402),
        "Test 5, c = √2, FBKAN": slow._replace(paper=0.0153, subdomains=2),
        "Test 5, c = 2, KAN": fast._replace(paper=0.1778),
        "Test 5, c = 2, FBKAN": fast._replace(paper=0.0587, subdomains=2, seeds=1),
    }


CASES = _chirps() | _ripples() | _two_scales() | _helmholtz() | _waves()


def errors(name: str) -> list[float]:
    """Each seed's stored error under the protocol."""
    stored = read(NAME)
    return [stored[f"{name}: {seed}"]["error"] for seed in range(CASES[name].seeds)]
