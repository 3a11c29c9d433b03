import shutil
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import optax
import pytest

from kanzoo.problems import Box, Data, Initial, Problem, Residual, regression
from kanzoo.train import Attention, EarlyStopping, GridSchedule, Marching, Status, fit
from kanzoo.zoo import INN, BSplines, Constrained, Full, load, save

BOX, TS = Box(t=(0, 1), time="t"), np.linspace(0, 1, 30)
TERMS = {
    "ode": Residual(lambda u, p: u.d("t") + p.unknowns["k"] * u.value**2, points=32),
    "start": Initial(1.0, on=BOX.initial),
    "data": Data(TS, 1 / (1 + 2 * TS) + 0.01 * np.cos(99 * TS)),
}
INVERSE = Problem(BOX, TERMS, unknowns={"k": 1.0}, reference=lambda p: 1 / (1 + 2 * p.t))
CURVE, ADAM = regression(TS, np.sin(5 * TS)), optax.adam(0.05)


def line(segments=3, seed=0):
    shape = {"segments": segments, "basis": BSplines(), "core": Full(), "initial_range": (0, 1)}
    return INN(1, 1, bounds=BOX.bounds, key=jax.random.key(seed), **shape)


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        (
            INVERSE,
            {"optimiser": ADAM, "adapt": Attention(), "batch_size": 8, "early_stopping": EarlyStopping(99)},
        ),
        (CURVE, {"optimiser": optax.lbfgs()}),
        (INVERSE, {"adapt": Marching(2)}),
    ],
    ids=["Adam", "L-BFGS", "Gauss-Newton"],
)
@pytest.mark.thorough(always=[0])
def test_a_run_in_pieces_is_the_whole_run(problem, options, key, tmp_path):
    options = options | {"schedule": GridSchedule({6: 6}), "steps": 16, "key": key}
    whole, path = fit(line(), problem, every=1, **options), tmp_path / "run.npz"
    for stop in (3, 6, 11):
        callbacks = [lambda result, stop=stop: result.steps == stop]
        assert fit(line(), problem, every=1, callbacks=callbacks, checkpoint=path, **options).steps == stop
    for _ in range(2):  # The second call finds the run finished.
        pieces = fit(line(), problem, every=1, checkpoint=path, **options)
        assert eqx.tree_equal(pieces.model, whole.model) and pieces.unknowns == whole.unknowns
        assert np.array_equal(pieces.history.total, whole.history.total) and pieces.message == whole.message
        assert (pieces.history.measured, pieces.history.extensions) == (
            whole.history.measured,
            whole.history.extensions,
        )


def test_an_interrupt_or_a_failed_write_loses_nothing(key, tmp_path, monkeypatch):
    def interrupt(result):
        raise KeyboardInterrupt

    def cut_off(file, **arrays):
        file.write(b"PK")
        raise OSError("The disk is full")

    path, options = tmp_path / "run.npz", {"optimiser": ADAM, "every": 5, "key": key}
    first = fit(line(), CURVE, steps=9, callbacks=[interrupt], checkpoint=path, **options)
    assert first.status == Status.INTERRUPTED and eqx.tree_equal(load(path), first.model)
    monkeypatch.setattr(np, "savez", cut_off)
    assert fit(line(), CURVE, steps=9, checkpoint=path, **options).steps == 9
    assert eqx.tree_equal(load(path), first.model) and list(tmp_path.iterdir()) == [path]


def test_another_run_is_refused_and_its_file_kept(key, tmp_path):
    path, usual = tmp_path / "run.npz", {"model": line(), "problem": CURVE, "optimiser": ADAM, "key": key}
    fit(steps=2, checkpoint=path, **usual)
    stored = path.read_bytes()
    others = [
        ("problem", regression(TS, np.sin(5 * TS) + 1e-3 * (TS == 1))),
        ("problem", regression(TS, np.sin(5 * TS), weight=2)),
        ("model", line(4)),
        ("model", line(seed=1)),
        ("optimiser", optax.sgd(0.1)),
        ("key", jax.random.key(1)),
    ]
    for name, value in others:
        with pytest.raises(ValueError, match=f"of another {name}"):
            fit(steps=4, checkpoint=path, **usual | {name: value})
    assert path.read_bytes() == stored
    fit(
        steps=2,
        checkpoint=tmp_path / "hard.npz",
        **usual | {"model": Constrained(line(), lambda x, u: x * u)},
    )
    with pytest.raises(ValueError, match="of another model"):
        fit(
            steps=4,
            checkpoint=tmp_path / "hard.npz",
            **usual | {"model": Constrained(line(), lambda x, u: 5 + u)},
        )
    save(path, line())
    with pytest.raises(ValueError, match="holds a model"):
        fit(steps=4, checkpoint=path, **usual)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        fit(steps=4, checkpoint=tmp_path / "no" / "run.npz", **usual)


@pytest.mark.parametrize(("name", "optimiser"), [("Descent", ADAM), ("Newton", None)])
def test_checkpoints_of_format_1_still_resume(name, optimiser, key, tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "zoo" / "format-1" / f"checkpoint-{name}.npz", tmp_path)
    steps, model = [], INN(1, 1, bounds=BOX.bounds, segments=3, basis=BSplines(), core=Full(), key=key)
    options = {"steps": 5, "every": 1, "key": key}
    resumed = fit(
        model, CURVE, optimiser, callbacks=[lambda r: steps.append(r.steps)], checkpoint=path, **options
    )
    assert steps == [4, 5] and np.allclose(
        resumed.history.total, fit(model, CURVE, optimiser, **options).history.total, 1e-4
    )


@pytest.mark.thorough
def test_a_kill_during_a_write_leaves_the_last_checkpoint(python, tmp_path):
    code = """
import os, signal, jax, numpy as np, optax
from kanzoo.problems import regression
from kanzoo.train import fit
from kanzoo.zoo import MLP
key, xs = jax.random.key(0), np.linspace(0, 1, 9)
def run(steps, **options):
    model = MLP([1, 1], bounds=(0, 1), key=key)
    return fit(model, regression(xs, xs), optax.adam(0.1), steps=steps, key=key, **options)
"""
    kill = (
        "np.savez = lambda file, **_: (file.write(b'PK'), file.flush(), os.kill(os.getpid(), signal.SIGKILL))"
    )
    with pytest.raises(AssertionError):
        python(f"{code}run(3, checkpoint='run.npz')\n{kill}\nrun(6, checkpoint='run.npz')")
    assert len(list(tmp_path.glob(".*.part"))) == 1
    python(f"{code}assert np.array_equal(run(6, checkpoint='run.npz').history.total, run(6).history.total)")
