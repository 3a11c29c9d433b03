"""Redraw every table and figure from the stored results, after rerunning any studies that are named."""

import argparse
import re
from pathlib import Path
from typing import Any

import jax

from ._records import RESULTS, machines, rerun
from .benchmarks import accuracy, breadth, overheads, solver
from .benchmarks import inn as inn_speed
from .benchmarks import kan as kan_speed
from .studies import comparison, equations, estimators, fbkan, formulas, galerkin, inn, inn_cases

STUDIES = (fbkan, inn, inn_cases, galerkin, comparison, equations, estimators, formulas)
BENCHMARKS = (kan_speed, inn_speed, breadth, overheads, solver, accuracy)
EXPERIMENTS: dict[str, Any] = {module.NAME: module for module in (*STUDIES, *BENCHMARKS)}
"""Each has `runs()` and `report()`, and perhaps `figures()` and a few short runs as `quick()`."""
GROUPS = {"studies": STUDIES, "benchmarks": BENCHMARKS}
DOCS = Path(__file__).parents[1] / "docs"
SHOWN = ("comparison-errors",)
"""The figures that the docs hold."""


def report(name: str) -> str:
    return f"{EXPERIMENTS[name].report()}\n\n{machines(name)}"


def with_current_tables(page: str) -> str:
    """Refill each `<!-- name -->` ... `<!-- end -->` section."""
    section = re.compile(r"(<!-- ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return section.sub(lambda match: f"{match[1]}{report(match[2])}\n{match[3]}", page)


def draw(modules: Any, folder: Path, formats: list[str], docs: bool) -> None:
    for module in modules:
        for label, figure in getattr(module, "figures", dict)().items():
            for kind in formats:
                figure.savefig(folder / f"{module.NAME}-{label}.{kind}", dpi=150)
            if docs and (name := f"{module.NAME}-{label}") in SHOWN:
                figure.savefig(DOCS / f"{name}.png", dpi=85)
    print(f"The figures are in {folder}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rerun", nargs="*", help=f"any of {', '.join([*GROUPS, *EXPERIMENTS])}")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for the figures")
    parser.add_argument("--pdf", action="store_true", help="draw them as PDF too")
    parser.add_argument("--quick", action="store_true", help="make a few short runs, and store them in --out")
    options = parser.parse_args(arguments)
    if unknown := set(options.rerun) - {*GROUPS, *EXPERIMENTS}:
        parser.error(f"there is no {', '.join(unknown)}: choose from {', '.join([*GROUPS, *EXPERIMENTS])}")
    named = [module for name in options.rerun for module in GROUPS.get(name) or [EXPERIMENTS[name]]]
    options.out.mkdir(parents=True, exist_ok=True)
    if options.quick:
        for module in named or STUDIES:
            if hasattr(module, "quick"):
                rerun(module.NAME, module.quick(), options.out)
        return
    for module in named:
        rerun(module.NAME, module.runs(), RESULTS)
        print(f"\n{report(module.NAME)}\n")
    on_cpu = jax.default_backend() == "cpu"  # The docs hold the CPU's results.
    for path in sorted(DOCS.glob("*.md")) if on_cpu else ():
        path.write_text(with_current_tables(path.read_text("utf-8")), "utf-8")
    draw(named or STUDIES, options.out, ["png", *["pdf"] * options.pdf], on_cpu)


if __name__ == "__main__":
    main()
