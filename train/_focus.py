"""The adaptive methods within an optax step.

Points are redrawn at each step, so what attention and resampling remember is a map: the recent size of each
equation's residual in the cells of a grid.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PyTree

from .._common.checks import Key
from ..problems import Problem
from ..problems._collocation import AbstractCollocated
from ..problems._problem import Batch
from ..problems._term import Sample
from ._adaptive import Methods
from ._horizon import Horizon, unit_points

_CELLS = 4096
_RATE = 0.02
"""How far a visit moves a cell's entry towards what it sees."""
_CANDIDATES = 8


class Memory(NamedTuple):
    maps: dict[str, Float[Array, " cells"]]
    balance: Float[Array, " terms"] | None


class Focus(eqx.Module):
    """Which methods are in use. With none, each of its steps does nothing."""

    methods: Methods = eqx.field(static=True, default=Methods())
    horizon: Horizon | None = None
    pace: Int[np.ndarray | Array, ""] | None = None
    """The steps that each window of time gets."""
    spent: Float[np.ndarray | Array, ""] | None = None
    """The share of any time limit that is used. The march keeps ahead of it."""

    def start(self, problem: Problem) -> Memory:
        mapped = self.methods.attention or self.methods.resampling
        names = [n for n, term in problem.terms.items() if mapped and isinstance(term, AbstractCollocated)]
        balance = jnp.ones(len(problem.names)) if self.methods.balancing else None
        return Memory({name: jnp.ones(_CELLS) for name in names}, balance)

    def placed(self, problem: Problem, drawn: Batch, memory: Memory, step: Array, key: Key) -> Batch:
        """The redrawn terms' points, moved to where they are wanted."""

        def squeezed(name: str, sample: Sample) -> Sample:
            return self.horizon.squeeze(name, sample, self.share(step)) if self.horizon else sample

        batch = {name: squeezed(name, sample) for name, sample in drawn.items()}
        for index, (name, term) in enumerate(problem.terms.items()):
            if self.methods.resampling and isinstance(term, AbstractCollocated) and term.redraws:
                first, second = jax.random.split(jax.random.fold_in(key, len(drawn) + index))
                count, own = len(drawn[name]), term.collocation
                candidates = squeezed(
                    name, own.place(own.sampler(_CANDIDATES * count, len(problem.domain.names), first))
                )
                ends = jnp.cumsum(1 + _relative(memory.maps[name][_cells(problem, candidates)]))
                marks = (jnp.arange(count) + jax.random.uniform(second, (count,))) * ends[-1] / count
                batch[name] = candidates.select(jnp.searchsorted(ends[:-1], marks))
        return batch

    def weighted(
        self, problem: Problem, batch: Batch, residuals: dict[str, Array], memory: Memory, step: Array
    ) -> dict[str, Array]:
        """The residuals as the optimiser sees them."""

        def weigh(name: str, residual: Array) -> Array:
            if self.methods.attention and name in memory.maps:
                weights = jnp.sqrt((1 + _relative(memory.maps[name][_cells(problem, batch[name])])) / 2)
                residual = residual * weights[None].astype(residual.dtype)
            if self.horizon and name not in self.horizon.squeezed:
                residual = residual * self.horizon.reached(batch[name], self.share(step))[None]
            return residual

        return {name: weigh(name, residual) for name, residual in residuals.items()}

    def remembered(
        self, problem: Problem, batch: Batch, residuals: dict[str, Array], memory: Memory
    ) -> Memory:
        def update(name: str, old: Array) -> Array:
            cells, sizes = _cells(problem, batch[name]), _relative(jnp.abs(residuals[name]).mean(0))
            sums, visits = (
                jnp.zeros_like(old).at[cells].add(v.astype(old.dtype)) for v in (sizes, sizes * 0 + 1)
            )
            return old + _RATE * (sums - visits * old) / jnp.maximum(visits, 1)

        return memory._replace(maps={name: update(name, old) for name, old in memory.maps.items()})

    def balanced(
        self, problem: Problem, terms: Callable[[PyTree], Array], params: PyTree, memory: Memory, step: Array
    ) -> Memory:
        if not (method := self.methods.balancing):
            return memory

        def update(old: Array) -> Array:
            lengths = jax.vmap(optax.tree.norm)(jax.jacrev(terms)(params)).astype(old.dtype)
            free = np.array([term.weight is None for term in problem.parts]) & (lengths > 0)
            wanted = jnp.where(free, jnp.minimum(lengths.mean() / lengths, 1e6), old)
            return old**method.memory * wanted ** (1 - method.memory)

        return memory._replace(
            balance=jax.lax.cond(step % method.every == 0, update, lambda old: old, memory.balance)
        )

    def share(self, step: Any) -> Any:
        """How much of time counts at a step."""
        assert self.methods.marching and self.pace is not None and self.spent is not None
        windows = self.methods.marching.windows
        return (((step // self.pace).clip(1.5 * self.spent * windows // 1) + 1) / windows).clip(max=1)


def focus_of(methods: Methods, problem: Problem, steps: float) -> Focus:
    """Marching takes two thirds of the steps, and leaves the rest to the whole of time."""
    if not methods.marching:
        return Focus(methods)
    pace = 500 if steps == np.inf else max(1, int(steps / 1.5 / methods.marching.windows))
    return Focus(methods, Horizon(problem), np.array(pace, np.int32), np.zeros((), np.float32))


def _cells(problem: Problem, sample: Sample) -> Int[Array, " points"]:
    unit = jnp.asarray(unit_points(problem.domain.box, sample))[:, :12]
    along = int(_CELLS ** (1 / unit.shape[1]) + 1e-6)
    index = jnp.clip((unit * along).astype(jnp.int32), 0, along - 1)
    return jnp.sum(index * along ** np.arange(unit.shape[1], dtype=np.int32)[None], axis=1, dtype=jnp.int32)


def _relative(sizes: Array) -> Array:
    return sizes / jnp.maximum(sizes.mean(), jnp.finfo(sizes.dtype).tiny)
