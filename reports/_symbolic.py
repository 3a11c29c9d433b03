"""A network whose edges are c f(ax + b), for named functions f, and the search for the best one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float


class Kind(NamedTuple):
    function: Callable[[Any, Any], Any]
    """Of a module, NumPy or SymPy, and an argument."""
    cost: int
    """Roughly its free parameters. Of two that fit alike, the cheaper wins."""


KINDS = [
    Kind(lambda m, x: x, 1),
    Kind(lambda m, x: x**2, 2),
    Kind(lambda m, x: m.exp(x), 2),
    Kind(lambda m, x: x**3, 3),
    Kind(lambda m, x: 1 / x, 3),
    Kind(lambda m, x: m.log(x), 3),
    Kind(lambda m, x: m.sqrt(x), 3),
    Kind(lambda m, x: m.sin(x), 3),
    Kind(lambda m, x: abs(x), 3),
    Kind(lambda m, x: x**4, 4),
    Kind(lambda m, x: m.tanh(x), 4),
    Kind(lambda m, x: m.atan(x), 4),
    Kind(lambda m, x: m.exp(-(x**2)), 4),
]
_EXACT = 1e-6


class Edge(NamedTuple):
    kind: Kind
    values: np.ndarray
    """a, b, c and an added constant."""

    def __call__(self, module: Any, x: Any) -> Any:
        a, b, c, d = self.values.tolist()
        return c * self.kind.function(module, a * x + b) + d


class Network(NamedTuple):
    edges: dict[tuple[int, int, int], Edge]
    """By layer, target and source."""
    biases: list[np.ndarray]
    """What the edges that were dropped add to each neuron."""
    error: float = np.inf

    def __call__(self, module: Any, x: list[Any]) -> list[Any]:
        for layer, biases in enumerate(self.biases):
            sums = [bias + 0 * x[0] for bias in biases.tolist()]
            for (own, target, source), edge in self.edges.items():
                if own == layer:
                    sums[target] = sums[target] + edge(module, x[source])
            x = sums
        return x

    @property
    def score(self) -> float:
        """Lower is better."""
        return np.log(max(self.error, _EXACT)) + 0.05 * sum(edge.kind.cost for edge in self.edges.values())

    def tuned(self, x: np.ndarray, y: np.ndarray) -> "Network":
        """With all its constants fitted together."""

        def with_values(values: np.ndarray) -> Network:
            rows = zip(self.edges.items(), values.reshape(-1, 4), strict=True)
            return self._replace(edges={place: edge._replace(values=row) for (place, edge), row in rows})

        start = np.ravel([edge.values for edge in self.edges.values()])
        values, error = _fit(lambda values: (np.array(with_values(values)(np, list(x))) - y).ravel(), start)
        return with_values(values)._replace(error=error)


def candidates(x: Float[np.ndarray, " points"], y: Float[np.ndarray, " points"]) -> list[Edge]:
    """Every kind with its best constants for a curve, the nearest first."""
    middle, radius = (x.max() + x.min()) / 2, np.ptp(x) / 2 or 1
    rates, centres = np.meshgrid(np.geomspace(0.2, 13, 48) * [[1], [-1]], np.sinh(np.linspace(-2.5, 2.5, 61)))
    a = rates.reshape(-1, 1) / radius
    b, found = -a * (middle + radius * centres.reshape(-1, 1)), []
    for kind in KINDS:
        curves = kind.function(np, a * x + b)
        spreads = curves.std(1)
        fits = np.nan_to_num(np.mean(curves * (y - y.mean()), axis=1) / spreads, posinf=0, neginf=0)
        best = np.argmax(np.abs(fits) * (spreads > 1e-6 * np.abs(curves).max(1)))
        c = fits[best] / spreads[best]
        start = np.array([a[best, 0], b[best, 0], c, y.mean() - c * curves[best].mean()])
        values, error = _fit(lambda values, kind=kind: Edge(kind, values)(np, x) - y, start)
        found.append((np.log(error + 3e-3 * y.std()) + 0.4 * kind.cost, Edge(kind, values)))
    return [edge for _, edge in sorted(found, key=lambda pair: pair[0])]


def search(options: dict[Any, list[Edge]], biases: list[np.ndarray], x: np.ndarray, y: np.ndarray) -> Network:
    """Start from each edge's first option, and keep any other that lowers the score, in two passes."""
    best, seen = Network({place: edges[0] for place, edges in options.items()}, biases), set()
    best = best.tuned(x, y) if options else best
    trials = [(place, edges[rank]) for rank in range(len(KINDS)) for place, edges in options.items()]
    for place, edge in trials * 2:
        kinds = tuple(edge.kind if p == place else own.kind for p, own in best.edges.items())
        if kinds not in seen and (best.error > _EXACT or edge.kind.cost < best.edges[place].kind.cost):
            seen.add(kinds)
            # Each starts from the KAN's own hidden units, in which the options were fitted.
            edges = {
                p: next(e for e in options[p] if e.kind is kind)
                for p, kind in zip(options, kinds, strict=True)
            }
            best = min(best, Network(edges, biases).tuned(x, y), key=lambda network: network.score)
    return best


def _fit(residuals: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> tuple[np.ndarray, float]:
    from scipy.optimize import least_squares

    def finite(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(residuals(values), nan=1e6).clip(-1e6, 1e6)

    values = least_squares(finite, np.nan_to_num(start), max_nfev=40).x
    return values, float(np.sqrt(np.mean(finite(values) ** 2)))
