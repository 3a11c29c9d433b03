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
from ._regions import AbstractDomain, Box, box_named
from ._term import AbstractTerm, Sample
from ._views import Point, evaluate

Batch = dict[str, Sample]
Reference = Callable[[Point], Any] | AbstractObserved | None

_TEST_POINTS = 8192


class Problem(eqx.Module):
    """What a model is trained to satisfy. It knows nothing of models, subdomains or optimisers.

    Args:
        domain: The region on which the solution is sought.
        terms: The parts of the loss, by name.
        reference: The exact solution as a function of `p`, or held-out rows. It only measures errors.
    """

    domain: AbstractDomain
    parts: tuple[AbstractTerm, ...]
    reference: Reference
    names: tuple[str, ...] = eqx.field(static=True)

    @checked
    def __init__(
        self, domain: AbstractDomain, terms: Mapping[str, Any], *, reference: Reference = None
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

    def losses(self, model: Any, batch: Batch) -> dict[str, Float[Array, ""]]:
        """Each term's weighted loss. The model is any function from one point to one vector."""
        return {name: self.terms[name].loss(r) for name, r in self.residuals(model, batch).items()}

    def residuals(self, model: Any, batch: Batch) -> dict[str, Float[Array, "_ _"]]:
        """Each term's unweighted residuals, of shape (components, points)."""
        field, batch = as_field(model, len(self.domain.names)), self.prepare(model, batch)
        jets = {name: field.evaluate(s.plan, self.terms[name].level) for name, s in batch.items() if s.plan}
        return {name: self.terms[name].residual(jet, batch[name]) for name, jet in jets.items()}

    def prepare(self, model: Any, batch: Batch) -> Batch:
        """Attach the work that no parameter affects to a batch that will be used many times.

        The result holds for as long as the model's grids and bounds stay the same.
        """
        field = as_field(model, len(self.domain.names))
        return {
            name: sample if sample.plan else dataclasses.replace(sample, plan=self._plan(name, field, sample))
            for name, sample in batch.items()
        }

    def partials(self, model: Any) -> Partials:
        """Every derivative that some term reads from a model, which must be smooth enough for them."""
        field, batch = as_field(model, len(self.domain.names)), jax.eval_shape(self.sample, jax.random.key(0))
        return tuple(sorted({p for name in self.names for p in self._partials(name, field, batch[name])}))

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

    def _plan(self, name: str, field: AbstractField, sample: Sample) -> Plan:
        return field.plan(jnp.asarray(sample.offsets), self._partials(name, field, sample), sample.origin)

    def _partials(self, name: str, field: AbstractField, sample: Sample) -> Partials:
        with blaming(name):
            partials = self.terms[name].partials(field, sample)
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
    return Problem(box_around(data.xs), {"data": data}, reference=reference)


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
    return Problem(box_around(term.xs), {"labels": term}, reference=reference)


def box_around(xs: np.ndarray) -> Box:
    """The smallest box that holds the points, widened on axes where they do not vary beyond round-off."""
    low, high = xs.min(0), xs.max(0)
    constant = high - low <= 4 * np.spacing(np.abs(high))
    margin = np.where(constant, np.maximum(np.abs(high), 1), 0)
    return box_named([f"x{i}" for i in range(len(low))], np.stack([low - margin, high + margin], axis=1))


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
