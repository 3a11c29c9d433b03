"""A weak form as coefficients: what multiplies each derivative of u and each of v, and where it varies."""

import dataclasses
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import jaxpr_as_fun
from jax.interpreters.partial_eval import dce_jaxpr
from jaxtyping import Array, Float

from ..._common.jets import Partial
from ..._common.numerics import detached
from ...problems import Box, Point, Solution
from ...problems._views import as_vector

Integrand = Callable[[Solution, Solution, Point], Any]
PROBES = 1024
_CHUNK = 4096


class Slot(NamedTuple):
    partial: Partial
    output: int


class Entry(NamedTuple):
    """The coefficient of `trial` times `test` or, without a trial, the load on `test`."""

    test: Slot
    trial: Slot | None


class Group(NamedTuple):
    """The entries that depend on the same coordinates, which are compiled together."""

    entries: list[Entry]
    axes: tuple[int, ...]
    compiled: Callable[..., Array]
    term: str = ""

    def __call__(
        self, x: Sequence[np.ndarray], normal: np.ndarray | None
    ) -> Float[np.ndarray, "entries ..."]:
        """The entries at coordinates that broadcast together, with one normal or one for each point."""
        own = [x[axis] for axis in self.axes] + ([] if normal is None else list(np.moveaxis(normal, -1, 0)))
        shape = np.broadcast_shapes(*(part.shape for part in own))
        if np.prod(shape) > 512 * _CHUNK and (normal is None or normal.ndim == 1):
            axis = int(np.argmax(shape))
            halves = [np.array_split(c, 2, axis) if c.ndim and c.shape[axis] > 1 else (c, c) for c in x]
            return np.concatenate([self(half, normal) for half in zip(*halves, strict=True)], axis + 1)
        count = int(np.prod(shape))
        length = _CHUNK if self.axes or count > 1 else 1
        rows = np.empty((len(own), count + -count % length))
        for row, part in zip(rows, own, strict=True):
            row[:count].reshape(shape)[...], row[count:] = part, part.flat[0]
        chunks = [self.compiled(rows[:, start : start + length]) for start in range(0, count, length)]
        values = np.concatenate([np.asarray(chunk) for chunk in chunks], axis=1)[:, :count]
        if not np.isfinite(values).all():
            spot = rows[: len(self.axes), np.isfinite(values).all(0).argmin()]
            raise ValueError(
                f"The term {self.term!r} is not finite where the coordinates numbered {list(self.axes)} "
                f"are {spot.tolist()}."
            )
        return values.reshape(-1, *shape)


class Form(NamedTuple):
    groups: list[Group]
    nonlinearity: Callable[..., Array]
    """At `PROBES` rows of coordinates and normals, the share of the integrand that the entries miss."""

    @property
    def entries(self) -> list[Entry]:
        return [entry for group in self.groups for entry in group.entries]


@dataclasses.dataclass(frozen=True)
class _Traced:
    """An integrand, known by what it computes now: a global that it reads may have changed."""

    digest: str
    reads: tuple[tuple[int, Partial], ...]
    box: Box = dataclasses.field(compare=False)
    outputs: int
    sided: bool
    integrand: Integrand = dataclasses.field(compare=False)

    def __call__(self, read: Callable[[int, Partial], Array], x: Sequence[Array], normal: Any) -> Array:
        u, v = (Solution(self.box.names, self.outputs, partial(read, which)) for which in (0, 1))
        point = Point(self.box.names, tuple(x), jnp.stack(normal) if normal else None)
        return as_vector(self.integrand(u, v, point), "The form", 1)[0].astype(float)

    @property
    def arguments(self) -> tuple[list[float], list[float]]:
        """A point and a normal to trace with."""
        return [0.0] * len(self.box.names), [0.0] * len(self.box.spatial) * self.sided


def form_of(integrand: Integrand, box: Box, outputs: int, sided: bool, name: str) -> Form:
    """Split an integrand, which has a normal if it is `sided`. The same computation is compiled once."""
    reads, traced = [], _Traced("", (), box, outputs, sided, integrand)

    def recorded(x: list[Array], normal: list[Array], seed: Array) -> Array:
        return traced(lambda *read: reads.append(read) or jax.lax.neg(seed), x, normal)

    closed = jax.make_jaxpr(recorded)(*traced.arguments, np.zeros(outputs))
    digest = hashlib.sha256(b" ".join(_contents(closed))).hexdigest()
    form = _split(dataclasses.replace(traced, digest=digest, reads=tuple(reads)))
    return form._replace(groups=[group._replace(term=name) for group in form.groups])


def _contents(program: Any) -> Iterator[bytes]:
    """All that a program does, with the arrays that its text would leave out."""
    inner, numbers = getattr(program, "jaxpr", program), {}

    def name(atom: Any) -> Any:
        return (
            np.asarray(atom.val).tobytes() if hasattr(atom, "val") else numbers.setdefault(atom, len(numbers))
        )

    yield from (np.asarray(array).tobytes() for array in getattr(program, "consts", ()))
    yield repr([(name(atom), atom.aval) for atom in (*inner.constvars, *inner.invars)]).encode()
    for equation in inner.eqns:
        yield repr((equation.primitive.name, [*map(name, (*equation.invars, *equation.outvars))])).encode()
        for label, value in equation.params.items():
            parts = value if isinstance(value, tuple) else (value,)
            programs = [part for part in parts if hasattr(part, "eqns")]
            yield from chain(*map(_contents, programs)) if programs else [f"{label}={value}".encode()]
    yield repr([*map(name, inner.outvars)]).encode()


@lru_cache(64)
def _split(traced: _Traced) -> Form:
    trials, tests = (
        [
            Slot(name, i)
            for name in sorted({n for w, n in traced.reads if w == which})
            for i in range(traced.outputs)
        ]
        for which in (0, 1)
    )
    if not tests:
        raise ValueError("The form never reads the test function `v`.")

    def integrand(u: list[Any], v: list[Any], x: list[Any], normal: list[Any]) -> Array:
        def read(which: int, name: Partial) -> Array:
            pairs = zip((trials, tests)[which], (u, v)[which], strict=True)
            return jnp.stack([value for slot, value in pairs if slot.partial == name])

        return detached(lambda: traced(read, x, normal))

    def coefficients(x: list[Array], normal: list[Array]) -> list[Array]:
        zeros = [[jnp.zeros(())] * len(slots) for slots in (trials, tests)]
        loads, linear = jax.linearize(lambda u: jax.grad(integrand, 1)(u, zeros[1], x, normal), zeros[0])
        columns = jax.vmap(linear)(list(jnp.eye(len(trials)))) if trials else []
        return [*(-load for load in loads), *(column[j] for j in range(len(trials)) for column in columns)]

    closed, axes = jax.make_jaxpr(coefficients)(*traced.arguments), len(traced.box.names)
    entries, members = [Entry(test, trial) for trial in (None, *trials) for test in tests], defaultdict(list)
    for index in range(len(entries)):
        used = dce_jaxpr(closed.jaxpr, [other == index for other in range(len(entries))])[1]
        members[tuple(np.flatnonzero(used[:axes]).tolist())].append(index)

    def at(own: tuple[int, ...], chosen: list[int], row: Array) -> Array:
        x = [row[own.index(axis)] if axis in own else jnp.zeros(()) for axis in range(axes)]
        values = jaxpr_as_fun(closed)(*x, *row[len(own) :])
        return jnp.stack([values[index] for index in chosen])

    def nonlinearity(row: Array, u: Any, v: Any) -> Array:
        parts = jnp.stack(jaxpr_as_fun(closed)(*row)) * jnp.outer(jnp.append(-1, u), v).ravel()
        whole = jaxpr_as_fun(exact)(*u, *v, *row)[0]
        return jnp.abs(whole - parts.sum()) / (jnp.abs(parts).sum() + jnp.abs(whole))

    exact = jax.make_jaxpr(integrand)([0.0] * len(trials), [0.0] * len(tests), *traced.arguments)
    random, sizes = np.random.default_rng(0), np.resize([1e-6, 1.0, 1e2, 1e6], (PROBES, 1))
    probes = random.normal(size=(PROBES, len(trials))) * sizes, random.normal(size=(PROBES, len(tests)))
    groups = [
        Group([entries[i] for i in chosen], own, jax.jit(jax.vmap(partial(at, own, chosen), 1, 1)))
        for own, chosen in members.items()
    ]
    return Form(groups, jax.jit(lambda rows: jax.vmap(nonlinearity)(rows, *probes)))
