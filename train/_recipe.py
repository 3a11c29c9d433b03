"""Choosing how to train, from the model and the problem alone."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import optax

from .._common.checks import Key
from .._common.numerics import generator
from ..problems import Problem
from ..problems._collocation import AbstractCollocated
from ..problems._data import AbstractObserved
from ..problems._term import AbstractTerm
from ..zoo import AbstractModel, Constrained, count_parameters, extend_grid, partition
from ..zoo._parts import replace
from ._adaptive import Methods
from ._descent import Descent
from ._fingerprint import fingerprint
from ._focus import focus_of
from ._holdout import hold_out
from ._horizon import require_rate
from ._joint import joined
from ._newton._method import AbstractLeastSquares, AlternatingLeastSquares, GaussNewton, is_least_squares
from ._newton._precision import in_float64, widened
from ._newton._residuals import Posed, Residuals
from ._newton._setting import Setting
from ._newton._sources import evenly, sources_for, unknowns_of
from ._newton._stepper import STAGE, Newton
from ._result import Recipe
from ._scales import Scales, gauge_of
from ._split import AbstractSplit
from ._stepper import AbstractStepper
from ._stopping import EarlyStopping, Watch
from ._units import match_data, match_equations

_STEP_OPERATIONS = 4e12
"""A step that needs more than this is left to Adam. It is about half a minute on two cores."""
_RUN_OPERATIONS = 2e13
_ADAM_STEPS = 5000
_ADAM_BATCH = 1024


class Request(NamedTuple):
    """What the user settled, with `None` for what is left open."""

    optimiser: Any
    steps: int | None
    timed: bool
    batch_size: int | None
    grids: dict[int, Any]
    early_stopping: EarlyStopping | None
    methods: Methods
    split: AbstractSplit


class Choice(NamedTuple):
    stepper: AbstractStepper
    steps: float
    """The most steps, which is infinite if only time limits them."""
    every: int
    watch: Watch | None


def choose(model: Any, problem: Problem, request: Request, key: Key) -> Choice:
    if not jax.tree.leaves(partition(model)[0]):
        raise ValueError("The model has no floating-point arrays to train.")
    problem = replace(problem, reference=None)  # Training never sees the reference.
    given, watch = request.optimiser, request.early_stopping and request.early_stopping.watch(model, key)
    model, scales = match_data(model, problem)
    partials = problem.partials(model)
    if isinstance(model, AbstractModel) and not isinstance(model, Constrained):
        require_rate(problem, partials)
    if given is not None and not isinstance(given, AbstractLeastSquares):
        labels = Recipe("an optax optimiser", "it was given", {}, {}, {})
        focus = focus_of(request.methods, problem, _steps(request, _ADAM_STEPS))
        stepper = Descent.begin(
            model, problem, given, scales, request.batch_size, key, labels, False, focus, request.split
        )
        return Choice(stepper, _steps(request, _ADAM_STEPS), 200, watch)
    posed = Posed(problem, fingerprint(problem, model, key), partials)
    models = [model, *(extend_grid(model, grid) for grid in request.grids.values())]
    method, reason = _least_squares(models, problem, request)
    if scales is None and is_least_squares(problem):
        model, scales = _scaled(model, posed, method is None, key)
    if method is None:
        choice = _adam(model, problem, scales, request, reason, key)
        return choice._replace(watch=watch or choice.watch)
    steps = round(np.clip(_RUN_OPERATIONS / method.operations(models[-1], problem), 40, 400))
    stages = math.ceil(math.log(max(_most_rows(problem) / 8192, 1), 4))
    steps += STAGE * stages + max(request.grids, default=0)
    stepper = Newton.begin(
        Setting(method, reason, posed._replace(split=request.split), key), joined(model, problem)
    )
    stepper = stepper.marching(request.methods.marching) if request.methods.marching else stepper
    return Choice(stepper, _steps(request, steps), 10, watch)


@in_float64
def _scaled(model: Any, posed: Posed, for_adam: bool, key: Key) -> tuple[Any, Scales | None]:
    """The model in the solution's units, and for Adam the terms' scales. Gauss-Newton finds its own."""
    sources = sources_for(posed.problem, 0 if for_adam else unknowns_of(posed.problem, model), key)
    points = {name: evenly(source.fresh(0, generator(key))) for name, source in sources.items()}
    model = match_equations(model, posed, points)
    if not for_adam:
        return model, None
    gauge, wide = gauge_of(posed.problem, model), widened(model)
    scales = gauge.scales(posed.problem, Residuals(posed, wide, points)(wide))
    return model, {name: scale / gauge.amplitudes.max() for name, scale in scales.items()}


def _steps(request: Request, default: int) -> float:
    return request.steps or (math.inf if request.timed else default)


def _least_squares(
    models: list[Any], problem: Problem, request: Request
) -> tuple[AbstractLeastSquares | None, str]:
    """The method that suits the model on all its grids, if one does, and why."""

    def objection(method: AbstractLeastSquares) -> str | None:
        batches = "`batch_size` asks for minibatches" if request.batch_size else None
        if names := request.methods.first_order:
            return f"`{names[0]}` is for optax optimisers"
        return batches or next(filter(None, (method.objection(model, problem) for model in models)), None)

    def cost(method: AbstractLeastSquares) -> float:
        return math.inf if objection(method) else max(method.operations(model, problem) for model in models)

    if (given := request.optimiser) is not None:
        if cause := objection(given):
            raise ValueError(f"{given} cannot be used, since {cause}. Let `fit` choose, or use optax.")
        return given, "it was given"
    joint, alternating = GaussNewton(), AlternatingLeastSquares()
    if cost(joint) > _STEP_OPERATIONS / 20 and cost(alternating) < min(cost(joint), _STEP_OPERATIONS):
        return alternating, "the model is linear in each axis, and too large to update at once"
    if cost(joint) <= _STEP_OPERATIONS:
        return joint, "every term is a sum of squares"
    return None, objection(joint) or f"a Gauss-Newton step would take {cost(joint):.0e} operations"


def _adam(
    model: Any, problem: Problem, scales: Scales | None, request: Request, reason: str, key: Key
) -> Choice:
    """Adam on a schedule. Unless the user watches for overfitting, held-out rows pick the model."""
    rows, inside = _most_rows(problem), min(count_parameters(model) // 4, 8 * _ADAM_BATCH)
    size = request.batch_size or (_ADAM_BATCH if rows > 8 * _ADAM_BATCH else None)
    usual = max(_ADAM_STEPS, 20 * rows // (size or rows or 1)) + max(request.grids, default=0)
    terms, held, watch = {n: _with_points(term, inside) for n, term in problem.terms.items()}, {}, None
    if request.early_stopping is None:
        terms, held = hold_out(terms, 10, generator(key))
    if held:
        validation = Problem(problem.domain, {name: replace(term, count=None) for name, term in held.items()})
        watch = EarlyStopping(target=-math.inf, validation=validation).watch(model, key, scales)
    counts, steps = {name: len(term.rows) for name, term in held.items()}, _steps(request, usual)
    labels, problem = (
        Recipe("Adam with a cosine decay", reason, {}, {}, counts),
        problem.with_terms(terms),
    )
    stepper = Descent.begin(
        model,
        problem,
        scheduled_adam(steps),
        scales,
        size,
        key,
        labels,
        request.timed,
        focus_of(request.methods, problem, steps),
        request.split,
    )
    return Choice(stepper, steps, 50 if held else 200, watch)


def _most_rows(problem: Problem) -> int:
    return max((len(term.rows) for term in problem.parts if isinstance(term, AbstractObserved)), default=0)


def _with_points(term: AbstractTerm, inside: int) -> AbstractTerm:
    if not isinstance(term, AbstractCollocated):
        return term
    return eqx.tree_at(lambda term: term.collocation, term, term.collocation.covering(inside))


@lru_cache(32)
def scheduled_adam(steps: float) -> optax.GradientTransformation:
    """Cached so that the same optimiser is the same object, and a second `fit` compiles nothing."""
    if steps == math.inf:
        return optax.adam(optax.linear_schedule(1e-3, 1e-2, _ADAM_STEPS // 20))
    return optax.adam(optax.warmup_cosine_decay_schedule(1e-3, 1e-2, int(steps) // 20, int(steps), 1e-5))
