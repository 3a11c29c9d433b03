import os

import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib import pyplot

from kanzoo.problems import Ball, Box, Initial, Problem, catalogue
from kanzoo.reports import demo, plot_factors, plot_history, plot_kan, plot_solution, plot_windows
from kanzoo.train import History, Recipe, Result
from kanzoo.train._result import Extension
from kanzoo.zoo import FBKAN, INN, KAN, MLP, BSplines, edge_importance, input_importance, predict
from kanzoo.zoo._parts import replace


def test_a_plot_shows_the_error_on_given_axes_and_writes_nothing(key, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    problem = catalogue.two_scales()
    model = MLP([1, 4, 1], bounds=problem.bounds, key=key)
    figure, axes = pyplot.subplots(1, 3)
    assert plot_solution(model, problem, name=r"$5 to $6_\x", axes=axes) is figure
    figure.canvas.draw()
    x, error = axes[2].lines[0].get_data()
    np.testing.assert_allclose(error, (predict(model, x) - problem.exact(x))[:, 0])
    assert axes[1].get_title() == r"$5 to $6_\x" and not os.listdir()
    pyplot.close(figure)


def test_a_plot_of_two_coordinates_is_the_right_way_up(key):
    problem = catalogue.wave(2)
    figure = plot_solution(MLP([2, 4, 1], bounds=problem.bounds, key=key), problem, resolution=9)
    ax = figure.axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "t")
    assert ax.collections[0].get_array()[0, 4] == pytest.approx(1)
    pyplot.close(figure)


@pytest.mark.thorough
def test_the_demo_prints_errors_and_writes_its_figure(tmp_path, capsys):
    demo.main(["--steps", "12", "--figure", str(tmp_path / "new" / "demo.png")])
    kan, fbkan = (float(line.split()[4][:-1]) for line in capsys.readouterr().out.splitlines()[1:3])
    assert max(fbkan, kan) < 0.2 and pyplot.imread(tmp_path / "new" / "demo.png").std() > 0.1


def test_a_slice_is_drawn_inside_its_domain_only():
    ring = (Ball(1, x=0, y=0) - Ball(0.5, x=0, y=0)) * Box(t=(0, 1), time="t")
    problem = Problem(ring, {"start": Initial(0.0, on=ring.initial)})
    figure = plot_solution(lambda x: x[2] + x[0], problem, at={"t": 0.25}, resolution=5)
    values = figure.axes[0].collections[0].get_array()
    assert values[2, 4] == 1.25 and values.mask[2, 2] and values.mask[0, 0] and len(figure.axes) == 2
    with pytest.raises(ValueError, match="misses the domain"):
        plot_solution(lambda x: x[0], problem, at={"t": 2})


def test_the_history_shows_terms_as_typed_and_marks_extensions():
    history = History(("_a$b", "c"), (np.array([[4.0, 2], [3, 1]]),), ((0, 0.5),), (Extension(1, (9,), 0.0),))
    (ax,) = plot_history(Result(None, history, Recipe("", "", {}, {}, {}))).axes
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        "_a$b",
        "c",
        "relative error",
        "grid extension",
    ]
    assert ax.lines[0].get_ydata().tolist() == [4, 3] and ax.lines[-1].get_xdata() == [1, 1]
    ax.figure.canvas.draw()


def test_windows_add_up_to_one_and_factors_to_the_model(key):
    figure = plot_windows(FBKAN([1, 1], bounds=[(0, 3)], subdomains=4, key=key))
    assert np.allclose(sum(line.get_ydata() for line in figure.axes[0].lines), 1, atol=1e-6)
    inn = INN(1, 1, bounds=[(2, 5)], modes=2, basis=BSplines(), initial_range=(0, 1), key=key)
    first, second, _ = plot_factors(inn).axes[0].lines
    assert np.allclose(
        first.get_ydata() + second.get_ydata(), predict(inn, first.get_xdata())[:, 0], atol=1e-5
    )


def test_importance_and_the_diagram_follow_the_edges(key):
    kan = KAN([2, 2, 1], bounds=[(0, 1), (0, 1)], key=key)
    weights = (
        np.array([[1, 1], [1, 0]], np.float32),
        np.array([[0, 1]], np.float32),
    )  # Only input 0 gets through.
    layers = [
        replace(x, spline_weights=w, base_weights=w)
        for x, w in zip(kan.layers, map(jnp.asarray, weights), strict=True)
    ]
    kan = replace(kan, layers=tuple(layers))
    assert np.allclose(input_importance(kan), [1, 0]) and np.allclose(
        edge_importance(kan)[0], [[0, 0], [1, 0]]
    )
    insets = plot_kan(kan).axes[0].child_axes
    assert [inset.lines[0].get_alpha() > 0.5 for inset in insets] == [False, True, False, False, False, True]
