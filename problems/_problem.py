"""A problem: a domain, named loss terms, and perhaps a reference solution."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .._common.checks import Integer, Key, Table, as_table, checked
from .._common.field import AbstractField, Plan, as_field
from .._common.jets import Partials, order_of
from .._common.numerics import Bounds
from ._data import AbstractObserved, Data
from ._labels import Labels
from ._penalty import AbstractPenalty
from ._periodic import Periodic
from ._regions import AbstractDomain, Box, box_around
from ._term import AbstractTerm, Sample
from ._views import Point, Unknowns, evaluate

Batch = dict[str, Sample]
Reference = Callable[[Point], Any] | AbstractObserved | None

_TEST_POINTS = 8192


class Problem(eqx.Module):
    """What a model is trained to satisfy. It knows nothing of models, subdomains or optimisers.

    Args:
        domain: The region on which the solution is sought.
        terms: The parts of the loss, by name.
        unknowns: What is learned with the solution, by name: a first guess at a number or an array, or a
            model of a field. Terms read them from `p.unknowns`.
        reference: The exact solution as a function of `p`, or held-out rows. It only measures errors.
    """

    domain: AbstractDomain
    parts: tuple[AbstractTerm, ...]
    unknowns: dict[str, Any]
    reference: Reference
    names: tuple[str, ...] = eqx.field(static=True)

    @checked
    def __init__(
        self,
        domain: AbstractDomain,
        terms: Mapping[str, Any],
        *,
        unknowns: Mapping[str, Any] | None = None,
        reference: Reference = None,
    ) -> None:
        if not terms:
            raise ValueError("A problem needs at least one term.")
        for name, term in terms.items():
            if not isinstance(term, AbstractTerm):
                raise TypeError(
                    f"{name!r} is a {type(term).__name__}, not a term: wrap an equation in `Residual`."
                )
        if isinstance(reference, AbstractObserved):
            reference.bind(domain, "reference")
        self.domain, self.reference, self.names = domain, reference, tuple(terms)
        self.unknowns = {name: _as_guess(guess, name) for name, guess in (unknowns or {}).items()}
        self.parts = tuple(term.bind(domain, name) for name, term in terms.items())

    @property
    def terms(self) -> dict[str, AbstractTerm]:
        return dict(zip(self.names, self.parts, strict=True))

    @property
    def bounds(self) -> Bounds:
        """The domain's bounds, as a model's constructor takes them."""
        return self.domain.bounds

    def sample(self, key: Key) -> Batch:
        """Draw each term's points."""
        keys = jax.random.split(key, len(self.parts))
        return {name: term.sample(keys[index]) for index, (name, term) in enumerate(self.terms.items())}

    def with_terms(self, terms: Mapping[str, Any]) -> "Problem":
        """The same problem with other terms, and without its reference."""
        return Problem(self.domain, terms, unknowns=self.unknowns)

    def losses(self, model: Any, batch: Batch, unknowns: Any = None) -> dict[str, Float[Array, ""]]:
        """Each term's weighted loss, by default with the first guesses at any unknowns.

        The model is any function from one point to one vector.
        """
        return {name: self.terms[name].loss(r) for name, r in self.residuals(model, batch, unknowns).items()}

    def residuals(self, model: Any, batch: Batch, unknowns: Any = None) -> dict[str, Float[Array, "_ _"]]:
        """Each term's unweighted residuals, of shape (components, points)."""
        field = as_field(model, len(self.domain.names))
        batch = self._planned(field, field.plan, batch)
        jets = {name: field.evaluate(s.plan, self.terms[name].level) for name, s in batch.items() if s.plan}

        def residual(name: str) -> Array:
            if isinstance(term := self.terms[name], AbstractPenalty) and isinstance(model, eqx.Module):
                return term.of(model, batch[name]).reshape(1, 1)
            return term.residual(jets[name], self.informed(batch[name], unknowns))

        return {name: residual(name) for name in jets}

    def informed(self, sample: Sample, unknowns: Any) -> Sample:
        """A sample that knows the unknowns: those given, or else the first guesses."""
        unknowns = self.unknowns if unknowns is None else unknowns
        return eqx.tree_at(lambda s: s.unknowns, sample, unknowns, is_leaf=lambda part: part is None)

    def prepare(self, model: Any, batch: Batch) -> Batch:
        """Attach the work that no parameter affects to a batch that will be used many times.

        The result holds for as long as the model's grids and bounds stay the same.
        """
        field = as_field(model, len(self.domain.names))
        return self._planned(field, field.lasting_plan, batch)

    def partials(self, model: Any) -> Partials:
        """Every derivative that some term reads from a model, which must be smooth enough for them."""
        field, batch = as_field(model, len(self.domain.names)), jax.eval_shape(self.sample, jax.random.key(0))
        unknowns = Unknowns(self.unknowns)
        partials = {p for name in self.names for p in self._partials(name, field, batch[name], unknowns)}
        if unread := set(unknowns) - unknowns.read:
            raise ValueError(f"No term reads `p.unknowns[{min(unread)!r}]`, so it cannot be learned.")
        for name, term in self.terms.items():
            if (
                isinstance(term, Periodic)
                and (order := max(p.count(term.axis) for p in partials)) > term.order
            ):
                raise ValueError(
                    f"The equation has order {order} in {term.coordinate}: give {name!r} `order={order}`."
                )
        return tuple(sorted(partials))

    def order(self, model: Any) -> int:
        """The highest order of derivative that any term reads from a model."""
        return order_of(self.partials(model))

    def test_data(self) -> AbstractObserved:
        """The points and true values against which errors are measured."""
        if isinstance(self.reference, AbstractObserved):
            return self.reference
        xs = self.domain.scatter(_TEST_POINTS)
        return Data(xs, self.exact(xs))

    def exact(self, xs: Table) -> Float[np.ndarray, "points outputs"]:
        """The reference solution at each row of `xs`, in float64."""
        if not callable(self.reference):
            raise ValueError("This problem has no exact solution: give it a function as `reference`.")
        return evaluate(self.reference, self.domain.names, as_table(xs, "xs", len(self.domain.names)))

    def _planned(self, field: AbstractField, plan: Callable[..., Plan], batch: Batch) -> Batch:
        def planned(name: str, sample: Sample) -> Sample:
            partials = self._partials(name, field, sample, None)
            return dataclasses.replace(sample, plan=plan(jnp.asarray(sample.sites), partials, sample.origin))

        return {name: sample if sample.plan else planned(name, sample) for name, sample in batch.items()}

    def _partials(self, name: str, field: AbstractField, sample: Sample, unknowns: Any) -> Partials:
        with blaming(name):
            partials = self.terms[name].partials(field, self.informed(sample, unknowns))
        if (order := order_of(partials)) > field.highest_order:
            raise ValueError(
                f"The term {name!r} has order {order} and needs a C{order - 1} model, but this one can solve "
                f"order {field.highest_order} at most. Use a smooth activation, or B-splines of degree "
                f"{order} or more. An FBKAN allows order 4 at most, and a `Patch` its own, up to 2."
            )
        return partials


@checked
def regression(
    xs: Table,
    ys: Table,
    *,
    points: Integer | None = None,
    weight: ArrayLike | None = None,
    reference: Reference = None,
) -> Problem:
    """The problem of fitting data, with one `Data` term named "data" on the box around `xs`.

    Its coordinates are named x0, x1 and so on.
    """
    data = Data(xs, ys, points=points, weight=weight)
    return Problem(numbered_box(data.xs), {"data": data}, reference=reference)


@checked
def classification(
    xs: Table,
    labels: Table,
    *,
    classes: Table = None,
    points: Integer | None = None,
    weight: ArrayLike | None = None,
    reference: Labels | None = None,
) -> Problem:
    """The problem of classifying points, with one `Labels` term named "labels" on the box around `xs`."""
    term = Labels(xs, labels, classes=classes, points=points, weight=weight)
    if reference is not None and reference.classes != term.classes:
        raise ValueError(
            f"The reference's classes are {reference.classes}: give it `classes={term.classes}`."
        )
    return Problem(numbered_box(term.xs), {"labels": term}, reference=reference)


def _as_guess(guess: Any, name: str) -> Any:
    if isinstance(guess, eqx.Module):
        return guess
    if callable(guess):
        raise TypeError(f"The unknown {name!r} is a plain function, with nothing to learn: give a model.")
    return as_table(np.ravel(guess), f"The unknown {name!r}").astype(float).reshape(np.shape(guess))


def numbered_box(xs: np.ndarray) -> Box:
    return box_around(xs, [f"x{axis}" for axis in range(xs.shape[1])])


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Name the term in any error that its functions raise."""
    try:
        yield
    except Exception as error:
        if type(error) in (ValueError, TypeError, IndexError):
            raise type(error)(f"In the term {name!r}: {error}") from error
        error.add_note(f"In the term {name!r}.")
        raise
