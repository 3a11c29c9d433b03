"""A run of an optax optimiser."""

import dataclasses
import math
from functools import lru_cache
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
from jaxtyping import Float

from .._common.checks import Key
from ..problems import Problem
from ..zoo import partition
from ..zoo._parts import Carrier
from ._divergence import diagnose
from ._fingerprint import fingerprint
from ._focus import Focus
from ._joint import joined
from ._minibatches import Minibatches
from ._moments import carry
from ._result import Recipe, Status
from ._scales import Scales, weights_of
from ._split import AbstractSplit
from ._step import CHUNK, State, Task, advance, initial_state, start
from ._stepper import AbstractStepper, Ending


@dataclasses.dataclass(frozen=True)
class Descent(AbstractStepper):
    state: State
    task: Task
    minibatches: Minibatches
    chosen: Recipe
    anneals: bool
    """Whether the learning rate follows the clock down, since the number of steps is not known."""
    ending: Ending | None = None

    @staticmethod
    def begin(
        model: Any,
        problem: Problem,
        optimiser: Any,
        scales: Scales | None,
        batch_size: int | None,
        key: Key,
        recipe: Recipe,
        anneals: bool,
        focus: Focus,
        split: AbstractSplit,
    ) -> "Descent":
        """Start a run, and fill in the points and the weights of `recipe`."""
        trained = joined(model, problem)
        units: Any = None if scales is None else {name: 1 / scale for name, scale in scales.items()}
        task = Task(
            split.held(problem),
            split,
            _extended(optimiser),
            units,
            key,
            fingerprint(problem, model, key),
            focus,
        )
        minibatches = Minibatches(problem, batch_size, CHUNK, key)
        recipe = recipe._replace(points=minibatches.counts, weights=weights_of(problem, scales))
        return Descent(split.placed(start(trained, task), trained), task, minibatches, recipe, anneals)

    @property
    def model(self) -> Any:
        params = self.state.sound if self.ending else self.state.params
        return self.task.split.devices.fetched(eqx.combine(params, self.state.rest))

    @property
    def recipe(self) -> Recipe:
        if (balance := self.state.memory.balance) is None:
            return self.chosen
        pairs = zip(self.chosen.weights.items(), np.asarray(balance).tolist(), strict=True)
        return self.chosen._replace(weights={n: tuple(w * share for w in own) for (n, own), share in pairs})

    @property
    def horizon(self) -> float:
        return float(self.task.focus.share(np.asarray(self.state.step))) if self.task.focus.horizon else 1

    def advance(self, count: int, spent: float) -> tuple["Descent", Float[np.ndarray, "steps terms"]]:
        state, step, count = self.state, int(self.state.step), min(count, self.minibatches.steps)
        if self.anneals:
            share = 1e-3 + math.cos(math.pi / 2 * min(spent, 1)) ** 2
            state = dataclasses.replace(state, rate=jax.device_put(np.float32(float(state.rate) * share)))
        if self.task.focus.horizon:
            self = dataclasses.replace(
                self, task=eqx.tree_at(lambda t: t.focus.spent, self.task, np.array(spent, np.float32))
            )
        rows = jax.device_put(self.minibatches.rows(step, count))
        state, record = advance(state, self.task, rows, jax.device_put(np.int32(count)))
        state = dataclasses.replace(state, rate=self.state.rate)
        losses = np.asarray(record)[: int(state.step) - step].astype(float) * self.task.loss_units
        if not np.asarray(state.failed).any():
            return dataclasses.replace(self, state=state), losses
        ending = Ending(Status.DIVERGED, diagnose(state, self.task, losses[-1]))
        return dataclasses.replace(self, state=state, ending=ending), losses[:-1]

    def moved(self, model: Any, carriers: dict[str, Carrier], rate_scale: float) -> "Descent":
        state, (params, rest) = self.task.split.devices.fetched(self.state), partition(model)
        fresh = initial_state(self.task.optimiser, params)
        order = eqx.filter_eval_shape(lambda task: task.problem.order(model), self.task)
        optimiser = carry(state.optimiser, fresh, type(model), carriers, order)
        state = dataclasses.replace(
            state, params=params, rest=rest, sound=params, optimiser=optimiser, rate=state.rate * rate_scale
        )
        return dataclasses.replace(self, state=self.task.split.placed(state, model))

    def stored(self) -> tuple[dict[str, Any], Any]:
        state = self.task.split.devices.fetched(self.state)
        return {"trained": state.model}, _leaves(state)

    def restored(self, models: dict[str, Any], state: Any) -> "Descent":
        fresh = start(models["trained"], self.task)
        if jax.tree.map(np.shape, state) != jax.tree.map(np.shape, _leaves(fresh)):
            raise ValueError("The checkpoint is of another optimiser, or of other adaptive methods.")
        state = jax.tree.map_with_path(lambda path, leaf: state.get(jax.tree_util.keystr(path), leaf), fresh)
        return dataclasses.replace(self, state=self.task.split.placed(state, state.model))

    def verified(self) -> "Descent":
        """By a step that is then thrown away."""
        probe, _ = self.advance(1, 1)
        return probe if probe.ending else self


def _leaves(state: State) -> dict[str, Any]:
    """Every array but the model's, by its path."""
    leaves = jax.tree.leaves_with_path(dataclasses.replace(state, params=None, rest=None))
    return {jax.tree_util.keystr(path): leaf for path, leaf in leaves}


# Cached so that the same optimiser is the same object, and a second `fit` compiles nothing.
_extended = lru_cache(32)(optax.with_extra_args_support)
