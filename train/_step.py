"""The compiled part of training: a run of steps that never leaves the device."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int, PyTree

from .._common.checks import Key
from ..problems import Problem
from ..problems._problem import Batch
from ..zoo import partition
from ._focus import Focus, Memory
from ._joint import unknowns_in
from ._split import AbstractSplit, unpadded

CHUNK = 1024
"""The most steps in one compiled call. The number taken is an argument, so that it never recompiles."""
BLOW_UP = 1e8
"""A loss this many times the first one, or than 1 if that is larger, has diverged."""


class Task(eqx.Module):
    """What stays the same throughout a run."""

    held: Problem
    """The problem as the devices hold it."""
    split: AbstractSplit = eqx.field(static=True)
    optimiser: optax.GradientTransformationExtraArgs = eqx.field(static=True)
    units: dict[str, Float[np.ndarray | Array, " _"]] | None
    """If given, the optimiser sees each component of each term's residual in these units."""
    key: Key
    fingerprint: str = eqx.field(static=True, default="")
    focus: Focus = eqx.field(default_factory=Focus)

    @property
    def problem(self) -> Problem:
        return unpadded(self.held)

    def field(self, model: Any) -> Any:
        return self.split.field(model, len(self.held.domain.names))

    @property
    def loss_units(self) -> Float[np.ndarray, " terms"]:
        """What recorded losses are multiples of, since their own size may be beyond float32."""
        return np.array([np.max(self.units[name]) ** 2 if self.units else 1.0 for name in self.held.names])

    def batch(self, step: Array, memory: Memory, fixed: Batch, rows: dict[str, Array]) -> Batch:
        key = jax.random.fold_in(self.key, step)
        drawn = self.focus.placed(self.problem, self.problem.sample(key), memory, step, key)
        return drawn | fixed | {name: fixed[name].select(index) for name, index in rows.items()}

    def losses(self, residuals: dict[str, Array], seen: bool) -> Float[Array, " terms"]:
        """Each term in the optimiser's units, or else as the problem defines it, in `loss_units`."""

        def scaled(name: str) -> Array:
            if self.units is None:
                return residuals[name]
            return residuals[name] / (self.units[name][:, None] if seen else self.units[name].max())

        return jnp.stack([term.loss(scaled(name)) for name, term in self.problem.terms.items()])


class State(eqx.Module):
    """Everything that a step changes."""

    params: PyTree
    rest: PyTree
    optimiser: PyTree
    sound: PyTree
    """The last parameters whose loss was seen to be sound."""
    step: Int[Array, ""]
    rate: Float[Array, ""]
    """Multiplies the optimiser's updates."""
    ceiling: Float[Array, ""]
    """The loss beyond which the run has diverged."""
    failed: Bool[Array, " terms"]
    memory: Memory

    @property
    def model(self) -> Any:
        return eqx.combine(self.params, self.rest)


def start(model: Any, task: Task) -> State:
    params, rest = partition(model)
    params = jax.tree.map(strong, params)
    step, rate, ceiling = map(jnp.asarray, (np.int32(0), np.float32(1), np.float32(np.inf)))
    failed, memory = jnp.asarray(np.zeros(len(task.held.names), bool)), task.focus.start(task.held)
    return State(
        params, rest, initial_state(task.optimiser, params), params, step, rate, ceiling, failed, memory
    )


@eqx.filter_jit
def initial_state(optimiser: Any, params: PyTree) -> PyTree:
    return jax.tree.map(strong, optimiser.init(params))


def strong(leaf: Any) -> Array:
    """A leaf without weak typing, which a first step would remove at the cost of a second compilation."""
    return jnp.asarray(leaf, jnp.result_type(leaf))


@eqx.filter_jit
def advance(
    state: State, task: Task, rows: dict[str, Int[Array, "chunk batch"]], count: Int[Array, ""]
) -> tuple[State, Float[Array, "chunk terms"]]:
    """Take `count` steps, or fewer if the loss diverges. `rows` holds the minibatches of fixed terms."""
    problem, first, rest = task.problem, state.step, state.rest
    fixed = {name: s for name, s in problem.sample(task.key).items() if not problem.terms[name].redraws}
    fixed |= problem.prepare(
        task.field(state.model), {name: s for name, s in fixed.items() if name not in rows}
    )

    def going(carry: tuple[State, Array]) -> Array:
        return (carry[0].step < first + count) & ~carry[0].failed.any()

    def step(carry: tuple[State, Array]) -> tuple[State, Array]:
        state, record = carry
        batch = task.batch(
            state.step, state.memory, fixed, {name: index[state.step - first] for name, index in rows.items()}
        )
        after, losses = _step(state, task, rest, batch)
        return after, record.at[state.step - first].set(losses.astype(record.dtype))

    bare = dataclasses.replace(state, rest=None)
    bare, record = jax.lax.while_loop(going, step, (bare, jnp.zeros((CHUNK, len(problem.names)))))
    return task.split.placed(dataclasses.replace(bare, rest=rest), state.model), task.split.devices.placed(
        record
    )


def _step(state: State, task: Task, rest: PyTree, batch: Batch) -> tuple[State, Array]:
    problem, focus = task.problem, task.focus

    def each(params: PyTree) -> tuple[Array, dict[str, Array]]:
        model = eqx.combine(params, rest)
        residuals = problem.residuals(task.field(model), batch, unknowns_in(model))
        return task.losses(
            focus.weighted(problem, batch, residuals, state.memory, state.step), True
        ), residuals

    memory = focus.balanced(problem, lambda params: each(params)[0], state.params, state.memory, state.step)

    def objective(params: PyTree) -> tuple[Array, tuple[Array, dict[str, Array]]]:
        terms, residuals = each(params)
        value = jnp.sum(terms if memory.balance is None else terms * memory.balance)
        return value.astype(jnp.result_type(*jax.tree.leaves(params))), (terms, residuals)

    (value, (terms, residuals)), grad = jax.value_and_grad(objective, has_aux=True)(state.params)
    updates, optimiser = task.optimiser.update(
        grad, state.optimiser, state.params, value=value, grad=grad, value_fn=lambda p: objective(p)[0]
    )
    params = optax.apply_updates(state.params, optax.tree.scale(state.rate, updates))
    ceiling = jnp.where(state.step == 0, BLOW_UP * jnp.maximum(value, 1), state.ceiling).astype(jnp.float32)
    failed = ~jnp.isfinite(terms) | (terms > ceiling)
    sound = optax.tree.where(failed.any(), state.sound, state.params)
    memory = focus.remembered(problem, batch, residuals, memory)
    after = State(params, None, optimiser, sound, state.step + 1, state.rate, ceiling, failed, memory)
    return after, task.losses(residuals, False)
