import json

import pytest

from kanzoo.reports import __main__ as reports
from kanzoo.reports._records import rerun


def test_a_rerun_resumes_and_replaces_the_results_only_when_whole(tmp_path):
    calls, failing = [], [True]

    def run(label):
        calls.append(label)
        if label == "b" and failing and failing.pop():
            raise KeyboardInterrupt
        return {"error": len(calls)}

    runs = {label: lambda label=label: run(label) for label in "abc"}
    with pytest.raises(KeyboardInterrupt):
        rerun("study", runs, tmp_path)
    assert [path.suffix for path in tmp_path.iterdir()] == [".draft"]
    rerun("study", runs, tmp_path)
    (path,) = tmp_path.iterdir()
    stored = json.loads(path.read_text("utf-8"))
    assert calls == list("abbc") and [record["error"] for record in stored.values()] == [1, 3, 4]
    assert all({"hardware", "versions"} <= set(record) for record in stored.values())


def test_the_quick_mode(tmp_path):
    reports.main(["--quick", "--out", str(tmp_path)])
    stored = {
        path.name.split(".")[0]: json.loads(path.read_text("utf-8")) for path in tmp_path.glob("*.json")
    }
    assert stored["galerkin"]["Q = 1"]["error"] == pytest.approx(0.2363, rel=1e-3)
    assert stored["fbkan"]["Test 1, L = 4"]["error"] < 0.5 and stored["inn"]["Tuned MLP"]["epochs"] == 1


@pytest.mark.thorough(always=[0])
@pytest.mark.parametrize(("names", "count"), [(["comparison", "galerkin"], 2), (["fbkan", "inn"], 15)])
def test_figures_are_redrawn_with_labelled_axes(names, count, monkeypatch):
    monkeypatch.setattr("kanzoo.reports._records._path", lambda name, folder: folder / f"{name}.cpu.json")
    figures = [figure for name in names for figure in reports.EXPERIMENTS[name].figures().values()]
    drawn = [ax for figure in figures for ax in figure.axes if ax.axison and ax.get_label() != "<colorbar>"]
    assert len(figures) == count and all(ax.get_xlabel() and ax.get_ylabel() for ax in drawn)


def test_each_stored_model_has_a_file_of_its_own():
    stored = json.loads((reports.RESULTS / "fbkan.cpu.json").read_text("utf-8"))
    paths = sorted(reports.RESULTS / record["trained"] for record in stored.values() if "trained" in record)
    assert paths == sorted(reports.RESULTS.glob("fbkan.cpu/*"))


def test_every_stored_run_is_one_that_the_code_would_make():
    for name, module in reports.EXPERIMENTS.items():
        assert set(json.loads((reports.RESULTS / f"{name}.cpu.json").read_text("utf-8"))) == set(
            module.runs()
        )
