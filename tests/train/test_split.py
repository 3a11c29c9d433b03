import json
import os
import socket
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

from kanzoo.problems import Data, Problem, catalogue
from kanzoo.train import GridSchedule, Smoothness, SplitPoints, SplitSubdomains, Status, fit
from kanzoo.train._descent import Descent
from kanzoo.train._newton import _bordered
from kanzoo.train._newton._iterative import Iterative
from kanzoo.train._newton._normal import Jacobian
from kanzoo.zoo import FBKAN, INN, KAN, MLP, Constrained, FiniteBasis, partition

KEY, ADAM, FOUR = jax.random.key(0), optax.adam(1e-2), jax.devices("cpu")
SPLITS = [SplitSubdomains(FOUR), SplitPoints(FOUR)]
pytestmark = pytest.mark.usefixtures("x64")


@cache
def problem():
    """Its counts do not divide by four, and its data all lie in the first device's subdomains."""
    ode, xs = catalogue.two_scales(points=203), np.linspace(-4, -3.5, 51)
    return Problem(ode.domain, ode.terms | {"data": Data(xs, ode.exact(xs))}, reference=ode.reference)


def model(subdomains=8):
    return FBKAN([1, 2, 1], bounds=[(-4, 4)], subdomains=subdomains, grid=6, key=KEY)


@cache
def alone(optimiser, steps):
    return fit(model(), problem(), optimiser, steps=steps, key=KEY)


def distance(first, second):
    ours, theirs = (ravel_pytree(partition(result.model)[0])[0] for result in (first, second))
    return float(np.abs(ours - theirs).max())


def shares(array):
    return {shard.data.size / array.size for shard in array.addressable_shards}


@pytest.fixture
def spy(monkeypatch):
    """Collects the objects on which a method is called, each with what it returned."""

    def on(kind, name):
        seen, method = [], getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda self, *a: seen.append((self, method(self, *a))) or seen[-1][1])
        return seen

    return on


@pytest.mark.parametrize("split", SPLITS, ids=["subdomains", "points"])
def test_adam_matches_one_device_and_each_holds_its_share(split, spy):
    seen = spy(Descent, "advance")
    assert distance(fit(model(), problem(), ADAM, steps=1, split=split, key=KEY), alone(ADAM, 1)) < 1e-9
    result = fit(model(), problem(), ADAM, steps=30, split=split, key=KEY)
    assert result.error == pytest.approx(alone(ADAM, 30).error, rel=1e-8)
    assert np.allclose(result.history.total, alone(ADAM, 30).history.total, rtol=1e-8)
    state, task = seen[0][1][0].state, seen[0][1][0].task
    parts = (
        [state.params, state.optimiser[0].nu] if split is SPLITS[0] else task.held.terms["data"].rows.offsets
    )
    assert all(shares(leaf) == {0.25} for leaf in jax.tree.leaves(parts))
    assert len(result.model.layers[0].coefficients.devices()) == 1


@pytest.mark.thorough(always=[0])
@pytest.mark.parametrize("split", SPLITS, ids=["subdomains", "points"])
def test_gauss_newton_matches_one_device_and_each_holds_its_share(split, spy):
    grams, solvers = spy(Jacobian, "gram"), spy(_bordered.Bordered, "solver")
    result = fit(model(), problem(), steps=1, split=split, key=KEY)
    assert all(shares(tiles) == {0.25} for tiles in grams[0][0]._tiles)
    if split is SPLITS[0]:
        assert shares(grams[0][1]) == shares(solvers[0][1]._inner.squares) == {0.25}
    assert distance(result, alone(None, 1)) < 1e-9
    result = fit(model(), problem(), steps=8, split=split, key=KEY)
    assert result.error == pytest.approx(alone(None, 8).error, rel=1e-4)


@pytest.mark.thorough
def test_conjugate_gradients_are_shared_too(monkeypatch):
    monkeypatch.setattr(_bordered, "solver_for", lambda _: Iterative)
    assert distance(*(fit(model(), problem(), steps=1, split=s, key=KEY) for s in (None, SPLITS[0]))) < 1e-5


def _plane(kind, **options):
    return kind(bounds=[(0, 1), (0, 1)], key=KEY, **options)


def _small_fbkan(**options):
    return _plane(partial(FBKAN, [2, 2, 1], grid=3, **options))


@pytest.mark.thorough
@pytest.mark.parametrize("optimiser", [None, ADAM, optax.lbfgs()], ids=["default", "adam", "lbfgs"])
@pytest.mark.parametrize(
    ("build", "split"),
    [
        (_small_fbkan, SPLITS[0]),
        (lambda: Constrained(_small_fbkan(subdomains=4), lambda x, u: x[0] * u), SPLITS[0]),
        (lambda: _plane(partial(FiniteBasis, partial(MLP, [2, 3, 1]))), SplitSubdomains(FOUR[2:])),
        (lambda: _plane(partial(INN, 2, 1, segments=4, modes=2)), SplitPoints(FOUR[:3])),
    ],
)
def test_other_models_with_an_unknown(build, split, optimiser):
    inverse = catalogue.inverse_diffusion(points=50, key=KEY)
    one, many = (fit(build(), inverse, optimiser, steps=2, split=s, key=KEY) for s in (None, split))
    assert distance(one, many) < 1e-6 and one.unknowns["k"] == pytest.approx(many.unknowns["k"], rel=1e-6)


@pytest.mark.thorough
@pytest.mark.parametrize("split", SPLITS, ids=["subdomains", "points"])
def test_minibatches_penalties_extension_and_divergence(split):
    terms = problem().with_terms(problem().terms | {"smooth": Smoothness(1e-4)})
    options = {"steps": 12, "batch_size": 14, "schedule": GridSchedule({6: 12}), "key": KEY}
    assert distance(*(fit(model(), terms, ADAM, split=s, **options) for s in (None, split))) < 1e-7
    result = fit(model(), problem(), optax.sgd(1e6), steps=9, split=split, key=KEY)
    assert result.status == Status.DIVERGED and np.isfinite(result.error)


@pytest.mark.thorough
@pytest.mark.parametrize("optimiser", [ADAM, None], ids=["adam", "default"])
def test_a_checkpoint_moves_between_layouts(optimiser, tmp_path):
    last = 30 if optimiser else 8
    for steps, split in zip((2, 4, 6, last), (SPLITS[0], None, SPLITS[1], SPLITS[0]), strict=True):
        result = fit(
            model(), problem(), optimiser, steps=steps, split=split, checkpoint=tmp_path / "run", key=KEY
        )
    assert np.allclose(result.history.total, alone(optimiser, last).history.total, rtol=1e-4)


def test_what_cannot_be_split_is_refused():
    with pytest.raises(ValueError, match="6 subdomains cannot be shared evenly among 4"):
        fit(model(6), problem(), split=SPLITS[0], key=KEY)
    with pytest.raises(TypeError, match="KAN has no subdomains"):
        fit(KAN([1, 1], bounds=[(-4, 4)], key=KEY), problem(), split=SPLITS[0], key=KEY)
    with pytest.raises(ValueError, match="once each"):
        SplitPoints([FOUR[0], FOUR[0]])


@pytest.mark.thorough
@pytest.mark.parametrize("cases", ["adam-subdomains", "adam-points default-points default-subdomains"])
def test_two_processes_match_one(cases, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    script, env = Path(__file__).with_name("two_hosts.py"), os.environ | {"JAX_PLATFORMS": "cpu"}
    commands = [[sys.executable, script, address, str(index), *cases.split()] for index in range(2)]
    hosts = [subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE) for command in commands]
    try:
        errors = [host.communicate(timeout=280)[1].decode() for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    assert not any(host.returncode for host in hosts), errors
    first, second = (json.loads((tmp_path / f"{index}.json").read_text()) for index in range(2))
    assert first == second and list(first) == cases.split()
    for case, (losses, error, held) in first.items():
        one = alone(ADAM, 30) if "adam" in case else alone(None, 8)
        assert np.allclose(losses[:2], one.history.total[:2], rtol=1e-9) and held == 0.5
        assert error == pytest.approx(one.error, rel=1e-4)
