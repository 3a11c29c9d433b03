"""One Levenberg-Marquardt update, bent to follow the curvature of the residuals.

A damped Gauss-Newton step d solves Jᵀ(r + Jd) + λDd = 0. Here d goes on to solve Jᵀr(θ + d) + λDd = 0, with
the same J and the same factorisation. The first correction is geodesic acceleration, and the later ones carry
it to higher orders. Each costs far less than the normal equations, and they allow a much lower λ.
"""

from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import sparse

from ...zoo import partition
from ...zoo._jacobians import AbstractJacobian
from .._joint import Joint, model_in
from .._scales import Scales
from ._bordered import Bordered, Solver, Vector
from ._normal import Gram
from ._residuals import Residuals, Squares
from ._roughness import penalised

LINEAR_FALL = 30
"""What λ is divided by after a step that went just as J predicted."""
_ATTEMPTS = 8
_MOST_SMOOTHING = 1e3
"""Beyond this multiple of the data's own weight, splines are straight already."""
_WORTHWHILE = 0.02
"""Corrections end when one adds less than this share to the step's gain."""


class Update(NamedTuple):
    model: Any
    loss: float
    """The loss afterwards, on the points that the update saw."""
    damping: float
    """The λ that gave it."""
    fall: float
    """By how much λ can be divided for the next one."""
    smoothing: float
    """The weight on roughness that the data now suggest."""
    before: Squares
    singular: list[str]


class Trial(NamedTuple):
    step: Vector
    model: Any
    residuals: Float[np.ndarray, " _"]
    roughness: Float[np.ndarray, " _"]
    """The residuals of the penalty."""

    @property
    def loss(self) -> float:
        return float(np.sum(self.residuals**2) + np.sum(self.roughness**2))


class Step(NamedTuple):
    trial: Trial
    share: float
    """Its gain in the loss, over the gain that J predicts."""
    linear: bool
    """Whether that prediction was all but exact."""
    smoothing: float


class Group(NamedTuple):
    """Parameters that are updated together."""

    layout: AbstractJacobian
    differences: sparse.csr_array
    """Their roughness. It has no rows unless all terms are data."""


class Linearised:
    """The least-squares problem around one model, with `smoothing` as the weight on its roughness."""

    def __init__(
        self, group: Group, model: Any, residuals: Residuals, scales: Scales, smoothing: float
    ) -> None:
        self._layout, self._residuals, self._scales, linear = (
            group.layout,
            residuals,
            scales,
            residuals(model),
        )
        self._jacobian = Bordered(
            group.layout, model_in(model), residuals.rows(model, linear, scales), residuals.split
        )
        gram = self._jacobian.gram
        diagonal, values = jax.device_get(
            residuals.split.devices.fetched(_diagonal_and_values(group.layout, gram, model))
        )
        mean = diagonal.mean() or 1
        diagonal = np.append(diagonal, self._jacobian.unknowns_diagonal)
        # D lies between Levenberg's identity and Marquardt's diagonal, which lets idle parameters run off.
        self._metric = mean * np.sqrt(diagonal / mean + 1e-3)
        self._differences = group.differences * np.sqrt(smoothing)
        self._unweighted, self._values, self._most = group.differences, values, _MOST_SMOOTHING * mean
        self._gram = penalised(group.layout.stencil, gram, self._differences)
        self.start = Trial(0 * values, model, residuals.vector(linear, scales), self._differences @ values)
        self._gradient, self.squares = self._pull(self.start), residuals.squares(linear)
        named = [
            name
            for name, term in linear.items()
            if not all(np.isfinite(s).all() for s in term.slopes.values())
        ]
        self.singular = named or ([] if np.isfinite(mean) else list(linear))
        """The terms whose derivatives are not finite, or all of them if the model's are not."""

    def descend(self, damping: float) -> Step:
        solver = self._jacobian.solver(self._gram, penalty := damping * self._metric)
        plain = self._attempt(-solver.solve(self._gradient))
        gain = float(np.sum((penalty * plain.step - self._gradient) * plain.step))
        error = abs(self.start.loss - gain - plain.loss)
        trial = plain if error <= 1e-3 * plain.loss else self._corrected(plain, penalty, solver)
        share = (self.start.loss - trial.loss) / max(gain, np.finfo(float).tiny)
        return Step(trial, share, bool(error <= 1e-3 * min(plain.loss, gain)), self._evidence(trial, solver))

    def _evidence(self, trial: Trial, solver: Solver) -> float:
        """The weight on roughness under which the data are likeliest, by MacKay's fixed-point formula.

        The fit's degrees of freedom, the trace of its hat matrix, are estimated from one random probe.
        """
        if not (roughness := np.sum((self._unweighted @ (self._values + trial.step)) ** 2)) > 0:
            return 0.0
        rows = len(np.unique(trial.residuals))  # A row that is repeated is no further evidence.
        probe = self._jacobian.pull(np.random.default_rng(0).choice([-1.0, 1.0], len(trial.residuals)))
        freedom = min(np.sum(probe * solver.solve(probe)), 0.9 * rows)
        return float(min(freedom / (rows - freedom) * np.sum(trial.residuals**2) / roughness, self._most))

    def _corrected(self, best: Trial, penalty: Vector, solver: Solver) -> Trial:
        """The chord method with Anderson's mixing, for as long as the loss falls."""
        targets, imbalances, corrections = [], [], []
        for _ in range(solver.corrections):
            imbalances.append(self._pull(best) + penalty * best.step)
            corrections.append(solver.solve(imbalances[-1]))
            targets.append(best.step - corrections[-1])
            products = np.einsum("ip,jp->ij", corrections, imbalances)
            if not (np.isfinite(products).all() and np.diag(products).min() > 0):
                break
            mix = np.linalg.solve(products + 1e-10 * np.diag(np.diag(products)), np.ones(len(targets)))
            trial = self._attempt(np.einsum("i,ip->p", mix / mix.sum(), targets))
            if not trial.loss < best.loss:
                break
            gain, best = best.loss - trial.loss, trial
            if gain < _WORTHWHILE * (self.start.loss - best.loss):
                break
        return best

    def _attempt(self, step: Vector) -> Trial:
        model = _move(self._layout, self.start.model, step)
        residuals = self._residuals.vector(self._residuals(model), self._scales)
        return Trial(step, model, residuals, self.start.roughness + self._differences @ step)

    def _pull(self, trial: Trial) -> Vector:
        return self._jacobian.pull(trial.residuals) + trial.roughness @ self._differences


def update(
    group: Group, model: Any, residuals: Residuals, scales: Scales, damping: float, smoothing: float
) -> Update:
    """Raise λ from `damping` until a step lowers the loss. If none does, the model stays as it is."""
    local = Linearised(group, model, residuals, scales, smoothing)

    def outcome(trial: Trial, damping: float, fall: float, smoothing: float) -> Update:
        return Update(
            trial.model,
            float(np.sum(trial.residuals**2)),
            damping,
            fall,
            smoothing,
            local.squares,
            local.singular,
        )

    for attempt in range(_ATTEMPTS if 0 < local.start.loss < np.inf and not local.singular else 0):
        raised = damping * 2 ** (attempt * (attempt + 3) / 2)
        if (step := local.descend(raised)).share > 0:
            return outcome(
                step.trial, raised, LINEAR_FALL if step.linear else _fall(step.share, attempt), step.smoothing
            )
    return outcome(local.start, min(1e4 * damping, 1), 1, smoothing)


def extrapolate(before: Any, last: Update, residuals: Residuals, scales: Scales) -> Any:
    """Go on in the direction of a sweep while the loss falls, since alternation zigzags along valleys."""
    model, loss = last.model, last.loss
    for _ in range(5):
        further = _doubled(before, model)
        if not (lower := np.sum(residuals.vector(residuals(further), scales) ** 2)) < loss:
            break
        model, loss = further, lower
    return model


def _fall(share: float, failures: int) -> float:
    """What to divide λ by, after a step that made this share of its predicted gain."""
    return 3 if share > 0.9 and not failures else 2 if share > 0.4 else 1 if share > 0.15 else 0.7


@eqx.filter_jit
def _diagonal_and_values(layout: AbstractJacobian, gram: Gram, model: Any) -> tuple[Array, Array]:
    return jnp.diagonal(gram[:, 0], axis1=1, axis2=2).ravel(), _vector(layout, partition(model)[0])


def _vector(layout: AbstractJacobian, params: Any) -> Array:
    unknowns = jax.tree.leaves(params.values) if isinstance(params, Joint) else []
    return jnp.concatenate([leaf.ravel() for leaf in (layout.blocks(model_in(params)), *unknowns)])


@eqx.filter_jit
def _move(layout: AbstractJacobian, model: Any, step: np.ndarray | Array) -> Any:
    (change,) = jax.linear_transpose(partial(_vector, layout), partition(model)[0])(step)
    return eqx.apply_updates(model, change)


@eqx.filter_jit
def _doubled(start: Any, end: Any) -> Any:
    return eqx.apply_updates(end, jax.tree.map(jnp.subtract, partition(end)[0], partition(start)[0]))
