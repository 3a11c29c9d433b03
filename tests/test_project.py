import ast
import re
from pathlib import Path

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
        others = {node.module.split(".")[0] for node in imports if node.level == depth}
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


def test_the_results_page_shows_the_stored_results(python):
    code = "from kanzoo.reports.__main__ import *; page = PAGE.read_text('utf-8'); assert '| --- |' in page"
    python(f"import os; os.environ['JAX_PLATFORMS'] = 'cpu'; {code} and with_current_tables(page) == page")
