"""A SymPy formula from a KAN."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._common.checks import Number, Table, as_table, checked
from .._common.numerics import relative_distance
from ..problems import Data
from ..zoo import KAN, edge_importance, predict
from ..zoo._importance import edge_values, neuron_values
from ._symbolic import candidates, search

_MOST_EDGES, _MOST_ROWS = 16, 512


class Formula(NamedTuple):
    expressions: tuple[Any, ...]
    """A SymPy expression for each output, in the user's units."""
    symbols: tuple[Any, ...]
    error: float
    """The relative L2 error of exactly these expressions, on all the rows given."""


@checked
def formula(
    model: KAN, xs: Table, ys: Table = None, *, names: Sequence[str] | None = None, threshold: Number = 0.01
) -> Formula:
    """Replace each edge of a small KAN by a named function, and fit all the constants again.

    Args:
        model: A KAN, trained with `Sparsity` and pruned.
        xs: The points at which the formula should hold.
        ys: The values there. By default, the KAN's own.
        names: The inputs' symbols. By default x0, x1 and so on.
        threshold: An edge whose importance is below this becomes a constant.
    """
    try:
        import sympy
    except ImportError as error:
        raise ImportError('Formulas need SymPy: install kanzoo with ".[symbolic]".') from error
    xs = as_table(xs, "xs", model.in_size).astype(float)
    ys = as_table(Data(xs, predict(model, xs) if ys is None else ys).ys, "ys", model.out_size)
    names = [f"x{axis}" for axis in range(model.in_size)] if names is None else names
    if len(set(names)) != len(names) or len(names) != model.in_size:
        raise ValueError(f"`names` needs {model.in_size} different names, but is {names}.")
    (low, high), (floor, ceiling) = np.array(model.bounds).T, np.array(model.outputs.bounds).T
    rows = np.random.default_rng(0).permutation(len(xs))[:_MOST_ROWS]
    symbols = tuple(sympy.Symbol(name, real=True) for name in names)
    with np.errstate(all="ignore"):
        z, targets = 2 * (xs[rows] - low) / (high - low) - 1, 2 * (ys[rows] - floor) / (ceiling - floor) - 1
        network = search(*_options(model, xs[rows], float(threshold)), z.T, targets.T)
        outputs = network(sympy, list(2 * (np.array(symbols) - low) / (high - low) - 1))
        raw = floor + (ceiling - floor) * (np.array(outputs) + 1) / 2
        tidy, values = zip(
            *(_tidied(sympy.sympify(e), symbols, xs, y) for e, y in zip(raw, ys.T, strict=True)), strict=True
        )
    return Formula(tidy, symbols, relative_distance(np.stack(values, axis=1), ys))


def _options(model: KAN, xs: np.ndarray, threshold: float) -> tuple[dict[Any, Any], list[np.ndarray]]:
    """The candidates for each edge that matters, and the constants that the others add."""
    kept = [share >= threshold for share in edge_importance(model, xs)]
    if (count := sum(mask.sum() for mask in kept)) > _MOST_EDGES:
        raise ValueError(
            f"{count} edges matter, and a formula takes {_MOST_EDGES}. Train with `Sparsity` first."
        )
    options, biases = {}, []
    for depth, (layer, x, mask) in enumerate(zip(model.layers, neuron_values(model, xs), kept, strict=True)):
        curves = edge_values(layer, x).astype(float)
        biases.append((curves.mean(2) * ~mask).sum(1))
        for target, source in np.argwhere(mask).tolist():
            even = np.argsort(x[source])[np.linspace(0, len(xs) - 1, 64).astype(int)]
            options[depth, target, source] = candidates(
                x[source, even].astype(float), curves[target, source, even]
            )
    return options, biases


def _tidied(
    expression: Any, symbols: tuple[Any, ...], xs: np.ndarray, ys: np.ndarray
) -> tuple[Any, np.ndarray]:
    """With each constant dropped or shortened as far as that costs no accuracy, and its values then."""
    import sympy

    def values(expression: Any) -> np.ndarray:
        return np.broadcast_to(sympy.lambdify(symbols, expression, "numpy")(*xs.T), ys.shape)

    def turned(angle: Any) -> Any:
        turns = round(float(angle.as_coeff_Add()[0]) / (np.pi / 2))
        return sympy.sin(angle - turns * np.pi / 2 + turns * sympy.pi / 2)

    def lead(terms: Any) -> float:
        """The largest coefficient of a sum, which a logarithm or a power can give up."""
        return max(abs(float(t.as_coeff_Mul()[0])) for t in sympy.Add.make_args(terms) if not t.is_number)

    allowed = 1.05 * relative_distance(values(expression), ys) + 1e-6
    expanded = sympy.powsimp(sympy.expand(expression, power_exp=False, log=False))
    if (
        sympy.count_ops(expanded) <= 2 * sympy.count_ops(expression)
        and relative_distance(values(expanded), ys) <= allowed
    ):
        expression = expanded
    expression = expression.replace(sympy.sin, turned)
    expression = expression.replace(sympy.log, lambda x: sympy.log(x / lead(x)) + np.log(lead(x)))
    expression = expression.replace(
        sympy.Pow, lambda x, n: lead(x) ** n * (x / lead(x)) ** n if x.is_Add else x**n
    )
    for digits in (0, 1, 2, 3, 4, 6):
        for number in sorted(expression.atoms(sympy.Float)):
            short = float(f"{float(number):.{digits}g}") if digits else 0.0
            tried = expression.xreplace(
                {number: sympy.Integer(short) if short.is_integer() else sympy.Float(short)}
            )
            if (
                not tried.has(sympy.zoo, sympy.nan, sympy.I)
                and relative_distance(values(tried), ys) <= allowed
            ):
                expression = tried
    return expression, values(expression)
