"""Minibatches that pass over every row once in each epoch."""

from functools import lru_cache

import jax
import numpy as np
from jaxtyping import Int

from .._common.checks import Key
from .._common.numerics import generator
from ..problems import Problem

_MOST_INDICES = 2**20


class Minibatches:
    """The rows that each step takes from the fixed terms that have more than `size`.

    They are a function of the key and the step alone. Shuffling is done on the host, between chunks, where it
    is many times faster than the sorts that a device would need.
    """

    def __init__(self, problem: Problem, size: int | None, most_steps: int, key: Key) -> None:
        self.size = size or 1
        self.steps = max(1, min(most_steps, _MOST_INDICES // self.size))
        """The most steps that one call provides for."""
        lengths = {name: len(jax.eval_shape(term.sample, key)) for name, term in problem.terms.items()}
        self._lengths = {
            name: n for name, n in lengths.items() if size and n > size and not problem.terms[name].redraws
        }
        self.counts = lengths | dict.fromkeys(self._lengths, self.size)
        """Each term's points in a step."""
        self._shuffle = lru_cache(2 * len(lengths))(lambda n, epoch: generator(key, n, epoch).permutation(n))

    def rows(self, step: int, count: int) -> dict[str, Int[np.ndarray, "steps size"]]:
        """The rows for `count` steps from `step` on, followed by unused zeros."""
        return {name: self._stream(length, step, count) for name, length in self._lengths.items()}

    def _stream(self, length: int, step: int, count: int) -> np.ndarray:
        begin, end = step * self.size, (step + count) * self.size
        epochs = range(begin // length, (end - 1) // length + 1)
        runs = [self._shuffle(length, e)[max(begin - e * length, 0) : end - e * length] for e in epochs]
        rows = np.zeros((self.steps, self.size), np.int32)
        rows[:count] = np.concatenate(runs).reshape(count, self.size)
        return rows
