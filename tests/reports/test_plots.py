import os

import numpy as np
import pytest
from matplotlib import pyplot

from kanzoo.problems import catalogue
from kanzoo.reports import demo, plot_solution
from kanzoo.zoo import MLP, predict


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
