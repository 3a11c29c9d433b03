"""Train a KAN and an FBKAN on the Helmholtz equation, and draw both: `python -m kanzoo.reports.demo`."""

import argparse
import time
from pathlib import Path

import jax
from matplotlib.figure import Figure

from ..problems import catalogue
from ..train import fit
from ..zoo import FBKAN, KAN, count_parameters
from ._plots import plot_solution


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", type=Path, default=Path("out/demo.png"))
    parser.add_argument("--steps", type=int, default=60)
    options = parser.parse_args(arguments)
    options.figure.parent.mkdir(parents=True, exist_ok=True)

    model_key, fit_key = jax.random.split(jax.random.key(0))
    problem = catalogue.helmholtz(4, 4, weight=None)
    models = [
        KAN([2, 4, 1], bounds=problem.bounds, grid=(12, 1), degree=(9, 5), key=model_key),
        FBKAN(
            [2, 4, 1], bounds=problem.bounds, subdomains=(2, 2), grid=(12, 1), degree=(9, 5), key=model_key
        ),
    ]
    figure = Figure(figsize=(10, 5.4), layout="constrained")
    print(f"Helmholtz with the solution sin 4πx sin 4πy, at most {options.steps} steps of the default `fit`")
    for model, axes in zip(models, figure.subplots(2, 3), strict=True):
        name, began = type(model).__name__, time.perf_counter()
        result = fit(model, problem, steps=options.steps, key=fit_key)
        size, seconds = count_parameters(model), time.perf_counter() - began
        print(f"{name:>6}: relative L2 error {result.error:.2e}, {size:,} parameters, {seconds:.0f} s")
        plot_solution(result.model, problem, name=name, axes=axes)
    figure.savefig(options.figure, dpi=90)
    print(f"Wrote {options.figure}")


if __name__ == "__main__":
    main()
