"""Saying what went wrong when a run diverges."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PyTree

from ..zoo import partition
from ._joint import unknowns_in
from ._step import State, Task


def diagnose(state: State, task: Task, losses: np.ndarray) -> str:
    """Describe the failed step that led to `state`, whose terms had the given losses."""
    step, names = int(state.step) - 1, task.held.names
    failed = np.flatnonzero(state.failed)
    if step > 0 and np.isnan(losses[failed]).all():
        # One term's gradient can spoil the parameters, and through them every term.
        broken = np.flatnonzero(_broken_gradients(state.sound, state.rest, task, state.step - 2))
        if len(broken):
            terms = ", ".join(repr(names[index]) for index in broken)
            return f"Diverged at step {step}: the gradient of {terms} was not finite."
    terms = ", ".join(f"{names[index]!r} ({losses[index]:.3g})" for index in failed)
    advice = "Try a lower learning rate." if step else "Check that the term is finite on its whole region."
    return f"Diverged at step {step}, in the loss of {terms}. {advice}"


@eqx.filter_jit
def _broken_gradients(params: PyTree, rest: PyTree, task: Task, step: Array) -> Bool[Array, " terms"]:
    def broken(name: str) -> Array:
        batch = {name: task.batch(step, task.focus.start(task.problem), {}, {})[name]}
        grad = eqx.filter_grad(lambda m: task.problem.losses(m, batch, unknowns_in(m))[name])(
            eqx.combine(params, rest)
        )
        grad = partition(grad)[0]
        return ~jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(grad)]).all()

    return task.split.devices.placed(jnp.stack([broken(name) for name in task.held.names]))
