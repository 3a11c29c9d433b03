"""A problem's residuals at one set of points, for one model after another."""

from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..._common.field import Plan, as_field
from ..._common.jets import Jet, Partials
from ..._common.numerics import locate
from ...problems import Problem
from ...problems._term import Sample
from .._joint import Joint, model_in, unknowns_in
from .._linearise import Linear, linearise, unknowns_slopes
from .._scales import Scales, weight_of
from .._split import AbstractSplit, ByPoints, Unsplit
from ._kept import Kept

Squares = dict[str, Float[np.ndarray, " _"]]
"""The weighted mean square of each component of each term."""


class Points(NamedTuple):
    """A term's points, with the share of the term's mean that each stands for."""

    sample: Sample
    shares: Float[np.ndarray, " points"]


class Rows(NamedTuple):
    """The scaled residuals, linearised. Each changes by `Σ weights[name] · δjet[name]` at its point."""

    x: Float[np.ndarray, "legs inputs"]
    weights: dict[tuple[int, ...], Float[np.ndarray, "outputs legs"]]
    paired: np.ndarray = np.zeros(0, int)
    """The rows that read a second point too. Those points follow the rows' own, in this order."""
    unknowns: np.ndarray = np.zeros((0, 0))
    """Each row's derivatives in the problem's unknowns."""


class Posed(NamedTuple):
    """A problem, and what it asks of a model."""

    problem: Problem
    fingerprint: str
    partials: Partials
    split: AbstractSplit = Unsplit()


def piece_length() -> int:
    """The points in one compiled call. It does not depend on the problem, so more points compile nothing."""
    return 1024 if jax.default_backend() == "cpu" else 8192


class Residuals:
    """All the terms go through the model together, since each set of partials would compile it again."""

    def __init__(self, posed: Posed, model: Any, points: dict[str, Points]) -> None:
        self._posed, terms = posed, posed.problem.terms
        self._points = {n: p._replace(shares=p.shares * weight_of(terms[n])) for n, p in points.items()}
        self._batch = jax.device_put({name: term.sample for name, term in points.items()})
        self._sites = {
            name: locate(p.sample.origin) + np.asarray(p.sample.sites) for name, p in points.items()
        }
        x = np.concatenate(list(self._sites.values()))
        self.split, length = posed.split, piece_length() * len(posed.split.devices)
        pieces = np.pad(x, ((0, -len(x) % length), (0, 0)), "edge").reshape(-1, length, x.shape[1])
        self._plans = Kept(partial(_plan, self._field(model), posed.partials), list(pieces))

    def __call__(self, model: Any) -> dict[str, Linear]:
        problem, fingerprint, *_ = self._posed
        return jax.device_get(
            linearise(fingerprint, problem, self._batch, self._jets(model), unknowns_in(model))
        )

    def squares(self, linear: dict[str, Linear]) -> Squares:
        return {
            name: np.sum(np.square(linear[name].residual) * term.shares, 1)
            for name, term in self._points.items()
        }

    def vector(self, linear: dict[str, Linear], scales: Scales) -> Float[np.ndarray, " rows"]:
        """The residuals whose sum of squares is the loss."""
        return np.concatenate([(linear[n].residual * f).ravel() for n, f in self._factors(scales).items()])

    def rows(self, model: Any, linear: dict[str, Linear], scales: Scales) -> Rows:
        """The linearisation of `vector`."""
        factors, (problem, fingerprint, partials, _) = self._factors(scales), self._posed
        twice = {name: p.sample.shift is not None for name, p in self._points.items()}
        legs = [(name, slice(f.shape[1])) for name, f in factors.items()]
        legs += [(name, slice(f.shape[1], None)) for name, f in factors.items() if twice[name]]

        def weights(partial: tuple[int, ...]) -> np.ndarray:
            parts = [linear[n].slopes[partial][..., leg].swapaxes(0, 1) * factors[n] for n, leg in legs]
            return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)

        x = np.concatenate([np.tile(self._sites[name][leg], (len(factors[name]), 1)) for name, leg in legs])
        paired = np.concatenate([np.full(f.size, twice[name]) for name, f in factors.items()])
        unknowns = np.zeros((len(paired), 0))
        if isinstance(model, Joint):
            slopes = jax.device_get(
                unknowns_slopes(fingerprint, problem, self._batch, self._jets(model), model)
            )
            none = np.zeros(next(iter(slopes.values())).shape[-1])
            unknowns = np.concatenate(
                [(slopes.get(n, none) * f[..., None]).reshape(f.size, -1) for n, f in factors.items()]
            )
        return Rows(x, {name: weights(name) for name in partials}, np.flatnonzero(paired), unknowns)

    def _jets(self, model: Any) -> list[Jet]:
        field, inputs = self._field(model), len(self._posed.problem.bounds)
        return self.split.devices.fetched([_evaluate(field, plan, inputs) for plan in self._plans])

    def _field(self, model: Any) -> Any:
        """Under either split the devices share the points, since the model is tiny beside its Jacobian."""
        devices, inputs = self.split.devices, len(self._posed.problem.bounds)
        return ByPoints(model_in(model), inputs, devices) if devices.members else model_in(model)

    def _factors(self, scales: Scales) -> dict[str, Float[np.ndarray, "_ _"]]:
        return {
            n: np.outer(scales[n] / len(scales[n]) ** 0.5, p.shares**0.5) for n, p in self._points.items()
        }


def loss_of(squares: Squares, scales: Scales) -> float:
    """The sum of the scaled terms, or infinity if one is not finite."""
    return float(
        np.nan_to_num(sum(np.mean(s * scales[n] ** 2) for n, s in squares.items()), nan=np.inf, posinf=np.inf)
    )


@eqx.filter_jit
def _plan(model: Any, partials: Partials, x: Float[np.ndarray | Array, "points inputs"]) -> Plan:
    return as_field(model, x.shape[1]).plan(jnp.asarray(x), tuple(sorted({(), *partials})))


@eqx.filter_jit
def _evaluate(model: Any, plan: Plan, inputs: int) -> Jet:
    return as_field(model, inputs).evaluate(plan)
