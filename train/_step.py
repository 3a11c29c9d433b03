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

CHUNK = 1024
"""The most steps in one compiled call. The number taken is an argument, so that it never recompiles."""
BLOW_UP = 1e8
"""A loss this many times the first one, or than 1 if that is larger, has diverged."""


class Task(eqx.Module):
    """What stays the same throughout a run."""

    problem: Problem
    optimiser: optax.GradientTransformationExtraArgs = eqx.field(static=True)
    units: dict[str, Float[np.ndarray | Array, " _"]] | None
    """If given, the optimiser sees each component of each term's residual in these units."""
    key: Key
    fingerprint: str = eqx.field(static=True, default="")

    @property
    def loss_units(self) -> Float[np.ndarray, " terms"]:
        """What recorded losses are multiples of, since their own size may be beyond float32."""
        return np.array([np.max(self.units[name]) ** 2 if self.units else 1.0 for name in self.problem.names])

    def batch(self, step: Array, fixed: Batch, rows: dict[str, Array]) -> Batch:
        drawn = self.problem.sample(jax.random.fold_in(self.key, step))
        return drawn | fixed | {name: fixed[name].select(index) for name, index in rows.items()}

    def objectives(self, model: Any, batch: Batch) -> tuple[Float[Array, " terms"], Float[Array, " terms"]]:
        """Each term as the optimiser sees it, and as the problem defines it, in `loss_units`."""
        residuals = self.problem.residuals(model, batch)
        terms = [(term, residuals[name], name) for name, term in self.problem.terms.items()]
        if self.units is None:
            return (losses := jnp.stack([term.loss(r) for term, r, _ in terms])), losses
        seen = jnp.stack([term.loss(r / self.units[name][:, None]) for term, r, name in terms])
        return seen, jnp.stack([term.loss(r / self.units[name].max()) for term, r, name in terms])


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

    @property
    def model(self) -> Any:
        return eqx.combine(self.params, self.rest)


def start(model: Any, task: Task) -> State:
    params, rest = partition(model)
    params = jax.tree.map(strong, params)
    scalars = np.int32(0), np.float32(1), np.float32(np.inf), np.zeros(len(task.problem.names), bool)
    return State(params, rest, initial_state(task, params), params, *map(jnp.asarray, scalars))


@eqx.filter_jit
def initial_state(task: Task, params: PyTree) -> PyTree:
    return jax.tree.map(strong, task.optimiser.init(params))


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
    fixed |= problem.prepare(state.model, {name: s for name, s in fixed.items() if name not in rows})

    def going(carry: tuple[State, Array]) -> Array:
        return (carry[0].step < first + count) & ~carry[0].failed.any()

    def step(carry: tuple[State, Array]) -> tuple[State, Array]:
        state, record = carry
        batch = task.batch(
            state.step, fixed, {name: index[state.step - first] for name, index in rows.items()}
        )
        after, losses = _step(state, task, rest, batch)
        return after, record.at[state.step - first].set(losses.astype(record.dtype))

    bare = dataclasses.replace(state, rest=None)
    bare, record = jax.lax.while_loop(going, step, (bare, jnp.zeros((CHUNK, len(problem.names)))))
    return dataclasses.replace(bare, rest=rest), record


def _step(state: State, task: Task, rest: PyTree, batch: Batch) -> tuple[State, Array]:
    def objective(params: PyTree) -> tuple[Array, tuple[Array, Array]]:
        terms, losses = task.objectives(eqx.combine(params, rest), batch)
        return terms.sum().astype(jnp.result_type(*jax.tree.leaves(params))), (terms, losses)

    (value, (terms, losses)), grad = jax.value_and_grad(objective, has_aux=True)(state.params)
    updates, optimiser = task.optimiser.update(
        grad, state.optimiser, state.params, value=value, grad=grad, value_fn=lambda p: objective(p)[0]
    )
    params = optax.apply_updates(state.params, optax.tree.scale(state.rate, updates))
    ceiling = jnp.where(state.step == 0, BLOW_UP * jnp.maximum(value, 1), state.ceiling).astype(jnp.float32)
    failed = ~jnp.isfinite(terms) | (terms > ceiling)
    sound = optax.tree.where(failed.any(), state.sound, state.params)
    return State(params, None, optimiser, sound, state.step + 1, state.rate, ceiling, failed), losses
