import ast
import re
from pathlib import Path

import jax
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]
MAY_IMPORT = {
    "_common": set(),
    "zoo": {"_common"},
    "problems": {"_common"},
    "train": {"_common", "zoo", "problems"},
    "reports": {"_common", "zoo", "problems", "train"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    for path in (ROOT / folder).rglob("*.py"):
        depth = len(path.relative_to(ROOT).parts)
        imports = [
            node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)
        ]
        others = {
            (node.module or node.names[0].name).split(".")[0] for node in imports if node.level == depth
        }
        assert others <= MAY_IMPORT[folder], path


def test_importing_changes_nothing(python, tmp_path):
    code = """
import logging, os, random, sys, jax, numpy
def state():
    seeds = random.getstate(), numpy.random.get_state()[1].tolist()
    return dict(jax.config.values), seeds, os.getcwd(), logging.root.handlers[:]
before = state()
import kanzoo.zoo, kanzoo.problems, kanzoo.train, kanzoo.reports
after = state()
assert before[0].items() <= after[0].items() and before[1:] == after[1:] and "matplotlib" not in sys.modules
"""
    assert python(code) == "" and not list(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_run_and_show_what_they_claim(page, python):
    """A page's blocks run as one script. Its `assert` lines are the claims."""
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert any("assert " in block for block in blocks)
    python("\n".join(["import gc; gc.disable()", *blocks]))


def test_the_docs_show_the_stored_results_and_the_docstrings(monkeypatch):
    from kanzoo.reports import __main__ as reports
    from kanzoo.reports import reference

    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    pages = [page.read_text("utf-8") for page in ROOT.glob("docs/*.md")]
    assert all(any(f"<!-- {name} -->\n|" in page for page in pages) for name in reports.EXPERIMENTS)
    assert all(reports.with_current_tables(page) == page for page in pages), "run `nox -s reports`"
    assert reference.page() == reference.PAGE.read_text("utf-8"), "run `nox -s docs`"


def test_the_docs_link_to_what_exists():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"(`+).*?\1", "", page.read_text("utf-8"), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], (
                page,
                anchor,
            )
