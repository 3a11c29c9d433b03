import json
import os
from functools import wraps
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kanzoo.zoo import FBKAN, KAN, MLP, extend_grid, load, predict, save

pytestmark = pytest.mark.optimised
XS = np.random.default_rng(0).uniform((-1, 0), (2, 5), (20, 2))
WITNESSES = Path(__file__).parent / "format-1"


@pytest.fixture
def saved(tmp_path, key):
    save(tmp_path / "model.npz", KAN([2, 3, 1], bounds=[(0, 1)] * 2, key=key))
    return tmp_path / "model.npz"


def test_a_model_comes_back_whole(build, tmp_path):
    model = build()
    save(tmp_path / "any.name", model)
    assert os.listdir(tmp_path) == ["any.name"]
    assert eqx.tree_equal(load(tmp_path / "any.name"), model, typematch=True)


def test_an_extended_model_loads_in_a_new_process(tmp_path, python, key):
    model = extend_grid(FBKAN([2, 3, 1], bounds=[(-1, 2), (0, 5)], key=key), (7, 10))
    save(tmp_path / "model.npz", model)
    np.save(tmp_path / "xs.npy", XS)
    python(
        "from kanzoo.zoo import *; import numpy as np\n"
        "np.save('ys', predict(load('model.npz'), np.load('xs.npy')))"
    )
    np.testing.assert_array_equal(np.load(tmp_path / "ys.npy"), predict(model, XS))


@pytest.mark.parametrize("name", json.loads((WITNESSES / "values.json").read_text()))
def test_files_of_format_1_still_predict_the_same(name):
    expected = json.loads((WITNESSES / "values.json").read_text())[name]
    np.testing.assert_allclose(predict(load(WITNESSES / f"{name}.npz"), XS[:3]), expected, atol=1e-5)


def test_float64_is_never_cast_silently(tmp_path, key):
    with jax.enable_x64():
        save(tmp_path / "model.npz", KAN([1, 1], bounds=(0, 1), key=key))
        assert load(tmp_path / "model.npz").dtype == np.float64
    with pytest.raises(ValueError, match=r"float64.*jax_enable_x64"):
        load(tmp_path / "model.npz")


def test_cut_off_and_damaged_files_are_refused(saved):
    whole = saved.read_bytes()
    at = whole.index(np.asarray(load(saved).layers[0].coefficients).tobytes())
    for content in (b"", b"x,y\n1,2\n", whole[: len(whole) // 2], whole[:at] + b"????" + whole[at + 4 :]):
        saved.write_bytes(content)
        with pytest.raises(ValueError, match="not a kanzoo model, or is cut off or damaged"):
            load(saved)


def test_foreign_and_newer_files_are_refused(saved):
    arrays = dict(np.load(saved))
    np.savez(saved, **arrays | {"kanzoo": json.dumps({"format": 99})})
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        load(saved)
    for foreign in ({"weights": np.ones(3)}, {"kanzoo": np.array([{}], object)}):
        np.savez(saved, **foreign)
        with pytest.raises(ValueError, match="not a kanzoo model"):
            load(saved)


def test_a_crash_while_saving_spares_the_previous_file(saved, monkeypatch):
    def crash(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez", crash)
    with pytest.raises(OSError, match="No space"):
        save(saved, load(saved))
    assert saved.read_bytes() == before and os.listdir(saved.parent) == [saved.name]


def test_a_users_function_needs_like(tmp_path, key):
    def snake(x):
        return x + jnp.sin(x) ** 2

    def build(activation, seed):
        return MLP([2, 3, 1], bounds=[(0, 1)] * 2, activation=activation, key=jax.random.key(seed))

    save(tmp_path / "model.npz", build(snake, 0))
    for like in (None, build(jnp.tanh, 1), build(wraps(snake)(lambda x: snake(2 * x)), 1)):
        with pytest.raises(ValueError, match=r"`snake`.*like=model"):
            load(tmp_path / "model.npz", like=like)
    assert eqx.tree_equal(load(tmp_path / "model.npz", like=build(snake, 1)), build(snake, 0))


class Own(eqx.Module):
    network: eqx.nn.Sequential
    scale: np.float64
    key: jax.Array


def test_a_users_module_loads_with_like(tmp_path):
    def build(seed):
        key = jax.random.key(seed)
        layers = [KAN([2, 3], bounds=[(-1, 2), (0, 5)], key=key), eqx.nn.MLP(3, 1, 4, 2, key=key)]
        return Own(eqx.nn.Sequential(layers), np.float64(seed + 0.1), key)

    save(tmp_path / "model.npz", model := build(0))
    loaded = load(tmp_path / "model.npz", like=build(1))
    assert loaded.network(XS[0]) == model.network(XS[0]) and loaded.key == model.key and loaded.scale == 0.1
