"""Work that is stored if it is small, and otherwise repeated, so that memory stays bounded."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import jax

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_MOST_BYTES = 160 * 2**20


class Kept(Generic[_Out]):
    """`map(function, items)`, to go through many times. The first results are kept, as far as they fit."""

    def __init__(self, function: Callable[[_In], _Out], items: Sequence[_In]) -> None:
        self._function, self._items, first = function, items, function(items[0])
        room = _MOST_BYTES // max(1, sum(leaf.nbytes for leaf in jax.tree.leaves(first)))
        self._results = [first, *map(function, items[1:room])]

    def __iter__(self) -> Iterator[_Out]:
        yield from self._results
        for item in self._items[len(self._results) :]:
            # Without the wait, dispatch would run ahead and allocate them all.
            yield jax.block_until_ready(self._function(item))
