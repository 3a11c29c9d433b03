"""One shape of network, trained for every fold and every smoothness in a single run."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from ..._common.checks import Key
from ..._common.field import AbstractField, Plan
from ..._common.jets import Jet, Partials
from ..._common.numerics import ZERO, Origin, einsum
from ...problems import Problem
from ...problems._problem import numbered_box
from ...problems._regions import AbstractDomain
from ...problems._term import AbstractTerm, Sample
from ...zoo import AbstractModel, partition
from ...zoo._finite_basis import stacked
from ...zoo._model import cube
from ...zoo._predict import map_chunks
from ...zoo._splines import splines_of
from .._fit import fit
from .._result import Result, Status
from ._folds import Folds
from ._objectives import AbstractObjective

_CHECKS = 16


class Smoothing(NamedTuple):
    waves: float
    """Splines learn ever more slowly what has more than this many half-waves."""
    rate: float
    decay: float
    """AdamW's weight decay."""


class Regime(NamedTuple):
    """How to train. It depends on the number of rows only in coarse steps, so that folds compile nothing."""

    rows: int
    steps: int
    batch: int
    folds: int
    smoothings: tuple[Smoothing, ...]


class Choice(NamedTuple):
    members: tuple[AbstractModel, ...]
    """One for each fold."""
    outputs: Float[np.ndarray, "outputs held"]
    smoothing: Smoothing
    steps: int
    interrupted: bool = False


class Committee(AbstractField):
    """Its parameters lie along two leading axes, for the smoothings and the folds. All share one plan."""

    members: AbstractModel
    smoothings: tuple[Smoothing, ...] = eqx.field(static=True)
    folds: int = eqx.field(static=True)
    continuity: ClassVar[float] = 0

    def __init__(self, members: AbstractModel, smoothings: tuple[Smoothing, ...], folds: int) -> None:
        self.members, self.smoothings, self.folds = members, smoothings, folds

    @property
    def in_size(self) -> int:
        return self.members.in_size

    @property
    def out_size(self) -> int:
        return len(self.smoothings) * self.folds * self.members.out_size

    def plan(self, x: Float[Array, "points inputs"], partials: Partials, x0: Origin = ZERO) -> Plan:
        params, rest = partition(self.members)
        return eqx.combine(jax.tree.map(lambda leaf: leaf[0, 0], params), rest).plan(x, partials, x0)

    def evaluate(self, plan: Plan, u0: Origin = ZERO) -> Jet:
        rest = partition(self.members)[1]
        flat = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), self.smoothed())
        values = jax.vmap(lambda params: eqx.combine(params, rest).evaluate(plan)[()])(flat)
        return {(): values.reshape(self.out_size, -1)}

    def smoothed(self) -> Any:
        """The members' parameters, whose splines are the trained values after a low-pass filter."""
        params = partition(self.members)[0]
        for of, axis, _ in splines_of(self.members):
            values = jnp.moveaxis(of(params), axis := axis + 2 * (axis >= 0), -1)
            filters = np.array([_low_pass(values.shape[-1], s.waves) for s in self.smoothings], values.dtype)
            params = eqx.tree_at(
                of, params, jnp.moveaxis(einsum("s...j,sjk->s...k", values, filters), -1, axis)
            )
        return params


class Rows(AbstractTerm):
    """The loss of all the members on a batch, each leaving out its own fold."""

    padded: Sample
    """Its extras are the targets, the weight and the fold."""
    count: Int[np.ndarray | Array, ""]
    objective: AbstractObjective
    batch: int = eqx.field(static=True)
    folds: int = eqx.field(static=True)
    weight: ClassVar[None] = None
    redraws: ClassVar[bool] = True

    def __init__(self, folds: Folds, regime: Regime, dtype: np.dtype) -> None:
        def padded(*columns: np.ndarray) -> np.ndarray:
            table = np.zeros((regime.rows, sum(part.shape[1] for part in columns)), dtype)
            np.concatenate(columns, 1, out=table[: len(folds.xs)])
            return table

        extras = padded(folds.targets, folds.weights[:, None], folds.fold[:, None])
        self.padded = Sample(np.zeros((2, folds.xs.shape[1])), padded(folds.xs), extras)
        self.count, self.objective = np.array(len(folds.xs), np.int32), folds.objective
        self.batch, self.folds = regime.batch, folds.turns

    @property
    def extent(self) -> np.ndarray:
        return cube(self.padded.offsets.shape[1]).T

    def bind(self, domain: AbstractDomain, name: str) -> AbstractTerm:
        return self

    def sample(self, key: Key) -> Sample:
        return self.padded.select(jax.random.randint(key, (self.batch,), 0, self.count))

    def partials(self, field: AbstractField, sample: Sample) -> Partials:
        return ((),)

    def residual(self, jet: Jet, sample: Sample) -> Float[Array, "components points"]:
        extras = jnp.asarray(sample.extras).T[None]
        targets, weights, fold = extras[:, :-2], extras[:, -2:-1], extras[:, -1:]
        losses = self.objective.losses(jet[()].reshape(-1, self.folds, *targets.shape[1:]), targets[None])
        kept = fold != np.arange(self.folds)[:, None, None]
        return (losses * (weights * kept)[None]).reshape(-1, self.batch)

    def loss(self, residual: Float[Array, "components points"]) -> Float[Array, ""]:
        """A member that blows up is left to fail its validation, and must not end the others' run."""
        return jnp.where(residual < 1e6, residual, 0).mean()


def best_members(build: Callable[[Key], AbstractModel], folds: Folds, regime: Regime, key: Key) -> Choice:
    """The smoothing and the step at which the held-out loss is least, and the models then."""
    shape, held, (key, members_key) = (len(regime.smoothings), folds.turns), folds.held, jax.random.split(key)
    parts = [partition(build(own)) for own in jax.random.split(members_key, folds.turns)]
    rest, params = parts[0][1], stacked([stacked([params for params, _ in parts])] * shape[0])
    committee, checks = Committee(eqx.combine(params, rest), regime.smoothings, folds.turns), []

    def check(result: Result) -> None:
        chunks = map_chunks(_outputs, result.model, folds.xs[held])
        outputs = np.concatenate([np.asarray(part)[:, : rows.stop - rows.start] for rows, part in chunks], 1)
        outputs = np.take_along_axis(
            outputs.reshape(*shape, -1, len(held)), folds.fold[None, None, None, held], 1
        )
        losses = folds.losses(outputs[:, 0].astype(float)).mean(1)
        if not checks or losses.min() < checks[0]:
            checks[:] = losses.min(), losses.argmin(), outputs[losses.argmin(), 0], result

    problem = Problem(numbered_box(cube(rest.in_size).T), {"rows": Rows(folds, regime, rest.dtype)})
    every = math.ceil(regime.steps / _CHECKS)
    options: dict[str, Any] = {"steps": regime.steps, "every": every, "progress": False, "key": key}
    last = fit(committee, problem, _adamw(regime), callbacks=[check], **options)
    if last.status != Status.FINISHED:
        check(last)
    _, index, outputs, best = checks
    smoothed = jax.device_get(_smoothed(best.model))
    members = (
        jax.device_put(jax.tree.map(lambda leaf, f=f: leaf[index, f], smoothed)) for f in range(shape[1])
    )
    members = tuple(eqx.combine(params, rest) for params in members)
    return Choice(members, outputs, regime.smoothings[index], best.steps, last.status == Status.INTERRUPTED)


@cache
def _adamw(regime: Regime) -> optax.GradientTransformation:
    _, rates, decays = np.array(regime.smoothings).T

    def decayed(update: Any, values: Any) -> Array:
        rate, decay = (
            own.astype(values.dtype).reshape(-1, *[1] * (values.ndim - 1)) for own in (rates, decays)
        )
        return rate * (update + decay * values)

    share = optax.warmup_cosine_decay_schedule(0, 1, regime.steps // 20, regime.steps + 1)
    return optax.chain(
        optax.scale_by_adam(b2=0.99, eps=1e-10),
        optax.stateless_with_tree_map(decayed),
        optax.scale_by_learning_rate(share),
    )


@cache
def _low_pass(size: int, waves: float) -> np.ndarray:
    """It keeps straight lines, and damps k half-waves by 1 / √(1 + (k / waves)⁴)."""
    differences = np.diff(np.eye(size), min(2, size - 1), axis=0) * (size / (np.pi * waves)) ** 2
    squares, modes = np.linalg.eigh(differences.T @ differences)
    return modes / np.sqrt(1 + np.abs(squares)) @ modes.T


@eqx.filter_jit
def _outputs(committee: Committee, x: Array, x0: Origin) -> Array:
    return committee.evaluate(committee.plan(x, ((),), x0))[()]


_smoothed = eqx.filter_jit(Committee.smoothed)
