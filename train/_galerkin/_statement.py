"""A problem's terms, sorted into integrals and Dirichlet data, and checked."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ...problems import Box, Dirichlet, Initial, Point, Problem, Residual, Solution, Weak
from ...problems._mesh import Facets
from ...problems._problem import blaming
from ...problems._regions import AbstractRegion, Faces
from ...problems._term import AbstractTerm
from ...problems._views import as_vector
from ._forms import PROBES, Entry, Form, Integrand, form_of


class Part(NamedTuple):
    name: str
    form: Form
    boundary: Faces | Facets | None
    """Where it applies, or `None` for the domain."""
    fixes: tuple[int, ...] = ()
    """For Dirichlet data, the outputs that it gives. Their values are the form's loads."""

    def require_linear(self, x: np.ndarray, normals: np.ndarray | None) -> None:
        """Try the form at some of its points, on solutions of very different sizes."""
        rows = x if normals is None else np.c_[x, normals]
        if np.any(np.asarray(self.form.nonlinearity(rows[np.arange(PROBES) * len(rows) // PROBES])) > 1e-8):
            raise ValueError(
                f"The term {self.name!r} is not linear: each part of a form needs one factor of `v`, and at "
                "most one of `u`. `fit` takes nonlinear equations, as a `Residual`."
            )


class Statement(NamedTuple):
    box: Box
    outputs: int
    integrals: list[Part]
    data: list[Part]

    def require_determined(self, entries: list[Entry]) -> None:
        """Refuse operators that are singular by their structure, given the entries that are not zero."""
        operator = [(entry.test, entry.trial) for entry in entries if entry.trial]
        for output in range(self.outputs):
            reads = {trial.partial for _, trial in operator if trial.output == output}
            if not reads or all(test.output != output for test, _ in operator):
                raise ValueError(f"The problem is singular: no form has u[{output}] or none has v[{output}].")
            starts = [part.boundary for part in self.data if output in part.fixes]
            if () not in reads and not starts:
                raise ValueError(
                    f"The problem is singular: any constant can be added to u[{output}]. Give it a "
                    "`Dirichlet` condition, a Robin term or a reaction."
                )
            time = self.box.time_axis if self.box.time else None
            if any(time in name for name in reads):
                given = [*starts, *(part.boundary for part in self.integrals)]
                starting = [on for on in given if any(axis == time for axis, _ in getattr(on, "faces", ()))]
                if not starting:
                    raise ValueError(f"The problem is singular: u[{output}] has no `Initial` condition.")
                orders = ((*t.partial, *u.partial).count(time) for t, u in operator if u.output == output)
                if max(orders) > 1 and sum(len(getattr(on, "faces", ())) for on in starting) < 2:
                    raise ValueError(
                        f"The problem is singular: u[{output}] is of second order in time, with one "
                        "condition. Write it as a first-order system."
                    )

    def require_closed(self, name: str) -> None:
        """A strong form has no natural conditions, so it is right only with values on every face it needs."""
        (part,) = (part for part in self.integrals if part.name == name)
        for trial in {
            entry.trial for entry in part.form.entries if entry.trial and len(entry.trial.partial) > 1
        }:
            faces = {
                f
                for data in self.data
                if trial.output in data.fixes
                for f in getattr(data.boundary, "faces", ())
            }
            if len(trial.partial) > 2 or not faces >= {
                (axis, side) for axis in trial.partial for side in (0, 1)
            }:
                raise ValueError(
                    f"The `Residual` {name!r} can be solved as it is only up to second order, with "
                    "`Dirichlet` data at both ends of each axis. Integrate it by parts, as a `Weak` term."
                )


def statement_of(problem: Problem, outputs: int) -> Statement:
    box, parts = problem.domain.box, []
    for name, term in problem.terms.items():
        with blaming(name):
            integrand, region, fixes = _read(term, problem, outputs)
            boundary = region if isinstance(region, Faces | Facets) else None
            if region.box.bounds != box.bounds or (
                boundary is None and type(region) is not type(problem.domain)
            ):
                raise ValueError(
                    "`solve` takes terms on the whole domain or on its own boundary. Confine a coefficient "
                    "or a source with `jnp.where`."
                )
            if fixes and boundary is None:
                raise ValueError("`solve` takes conditions only on a boundary.")
            parts.append(
                Part(name, form_of(integrand, box, outputs, boundary is not None, name), boundary, fixes)
            )
    statement = Statement(box, outputs, [p for p in parts if not p.fixes], [p for p in parts if p.fixes])
    for name in (name for name, term in problem.terms.items() if isinstance(term, Residual)):
        statement.require_closed(name)
    return statement


def _read(
    term: AbstractTerm, problem: Problem, outputs: int
) -> tuple[Integrand, AbstractRegion, tuple[int, ...]]:
    if isinstance(term, Weak):
        return term.form, term.region or problem.domain, ()
    region: Any = getattr(getattr(term, "collocation", None), "region", None)
    if isinstance(term, Dirichlet | Initial):
        chosen, fixes = term.outputs, tuple(i % outputs for i in term.outputs or range(outputs))
    elif isinstance(term, Residual) and type(region) is type(problem.domain):
        chosen, fixes = None, ()
    else:
        raise ValueError(
            "`solve` takes `Weak`, `Dirichlet` and `Initial` terms, and a `Residual` in the domain. Give a "
            "flux as `Weak(lambda u, v, p: -flux * v.value, on=...)`, and data to `fit`."
        )

    def tested(u: Solution, v: Solution, p: Point) -> Any:
        residual, v = as_vector(term(u, p), "The residual"), v.only(chosen)
        if len(residual) != len(v):
            raise ValueError(f"The residual has {len(residual)} components, but the model {len(v)} outputs.")
        return residual @ jnp.atleast_1d(v.value)

    return tested, region, fixes
