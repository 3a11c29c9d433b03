"""Jets: a function's value and some of its partial derivatives, carried through a computation together.

A partial derivative is named by its sorted axes: `()` is the value and `(0, 0, 1)` is ∂³/∂x₀²∂x₁. A jet
maps such names to arrays whose last axis runs over points. A name that is missing stands for zero.
"""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations

import jax
import jax.numpy as jnp
from jaxtyping import Array

Partial = tuple[int, ...]
Partials = tuple[Partial, ...]
Jet = dict[Partial, Array]


def total(arrays: Iterable[Array]) -> Array:
    return reduce(operator.add, arrays)


def product(arrays: Iterable[Array]) -> Array:
    return reduce(operator.mul, arrays)


def order_of(partials: Iterable[Partial]) -> int:
    return max(map(len, partials), default=0)


def closure(partials: Iterable[Partial]) -> Partials:
    """The given partials and all the lower ones that the chain and product rules need for them."""
    return tuple(sorted({(), *(part for name in partials for part, _ in _splits(name))}))


def identity(z: Array, partials: Partials) -> Jet:
    """The jet of the coordinates themselves, which are the rows of `z`."""
    basis = jnp.eye(len(z), dtype=z.dtype)
    return {(): z} | {name: basis[:, name[0], None] for name in partials if len(name) == 1}


def derivatives(function: Callable[[Array], Array], x: Array, order: int) -> list[Array]:
    """An elementwise function and its derivatives up to `order`."""
    if order == 0:
        return [function(x)]
    lower, higher = jax.jvp(lambda x: derivatives(function, x, order - 1), (x,), (jnp.ones_like(x),))
    return [*lower, higher[-1]]


def compose(outer: Sequence[Array], inner: Jet, partials: Partials) -> Jet:
    """The jet of f(g) by Faà di Bruno's formula, where `outer[r]` is the r-th derivative of f at g."""
    jet: Jet = {(): outer[0]}
    for name in filter(None, partials):
        counts = Counter(blocks for blocks in _partitions(name) if all(b in inner for b in blocks))
        if counts:
            jet[name] = total(
                outer[len(blocks)] * (count * product(inner[b] for b in blocks))
                for blocks, count in counts.items()
            )
    return jet


def multiply(left: Jet, right: Jet, partials: Partials) -> Jet:
    """The jet of a product by Leibniz's rule."""
    jet = {}
    for name in partials:
        counts = Counter((a, b) for a, b in _splits(name) if a in left and b in right)
        if counts:
            jet[name] = total(count * left[a] * right[b] for (a, b), count in counts.items())
    return jet


def stretch(jet: Jet, slopes: Array) -> Jet:
    """Turn derivatives in z into derivatives in x, where `slopes[i]` is dzᵢ/dxᵢ."""
    return {name: product([value, *(slopes[axis] for axis in name)]) for name, value in jet.items()}


def _splits(name: Partial) -> Iterator[tuple[Partial, Partial]]:
    """Every way of sharing a partial's differentiations between two factors."""
    for size in range(len(name) + 1):
        for chosen in combinations(range(len(name)), size):
            yield tuple(name[i] for i in chosen), tuple(a for i, a in enumerate(name) if i not in chosen)


def _partitions(name: Partial) -> Iterator[Partials]:
    """Every way of grouping a partial's differentiations into non-empty blocks."""
    if not name:
        yield ()
        return
    for companions, rest in _splits(name[1:]):
        for blocks in _partitions(rest):
            yield tuple(sorted(((name[0], *companions), *blocks)))
