"""Results as Markdown."""

from collections.abc import Sequence

import numpy as np


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def spread(values: Sequence[float], form: str = ".1e") -> str:
    """The median and the range."""
    if len(values) == 1:
        return f"{values[0]:{form}} (one seed)"
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
