"""Rerun studies and benchmarks, then rewrite the tables of docs/results.md from the stored results."""

import argparse
import re
from pathlib import Path

import jax

from ._records import machines
from .benchmarks import accuracy, solver
from .benchmarks import inn as inn_speed
from .benchmarks import kan as kan_speed
from .studies import equations, fbkan, formulas, galerkin, inn, inn_cases

EXPERIMENTS = {
    module.NAME: module
    for module in (
        accuracy,
        fbkan,
        kan_speed,
        inn,
        inn_cases,
        inn_speed,
        galerkin,
        solver,
        equations,
        formulas,
    )
}
PAGE = Path(__file__).parents[1] / "docs" / "results.md"


def report(name: str) -> str:
    return f"{EXPERIMENTS[name].report()}\n\n{machines(name)}"


def with_current_tables(page: str) -> str:
    """Refill each `<!-- name -->` ... `<!-- end -->` section."""
    section = re.compile(r"(<!-- ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return section.sub(lambda match: f"{match[1]}{report(match[2])}\n{match[3]}", page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rerun", nargs="*", help=f"any of {', '.join(EXPERIMENTS)}")
    names = parser.parse_args().rerun
    if unknown := set(names) - set(EXPERIMENTS):
        parser.error(f"there is no {', '.join(unknown)}: choose from {', '.join(EXPERIMENTS)}")
    for name in names:
        EXPERIMENTS[name].rerun()
    for name in names or EXPERIMENTS:
        print(f"\n{report(name)}")
    if jax.default_backend() == "cpu":
        PAGE.write_text(with_current_tables(PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
