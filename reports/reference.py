"""Write the API reference from the docstrings: `python -m kanzoo.reports.reference`."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..zoo import AbstractModel

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
MODULES = {
    "zoo": (),
    "zoo.kernels": ("cubic", "gaussian", "exponential", "cosine"),
    "problems": (),
    "problems.catalogue": (),
    "train": ("Classifier", "Regressor"),
    "reports": (),
}
"""Each with the public names that its `__all__` leaves out."""


def page() -> str:
    parts = ["# API reference", "`nox -s docs` writes this page from the docstrings."]
    for name, more in MODULES.items():
        module = import_module(f"..{name}", __package__)
        parts += [f"## kanzoo.{name}", inspect.getdoc(module)]
        for member in sorted([*getattr(module, "__all__", ()), *more], key=str.lower):
            if not inspect.ismodule(thing := getattr(module, member)):
                parts += [f"### {member}", *_entry(member, thing)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _entry(name: str, thing: Any) -> Iterator[str]:
    trees = [
        _tree(base) for base in getattr(thing, "__mro__", [thing]) if base.__module__.startswith("kanzoo")
    ]
    nodes, text = [node for tree in trees for node in tree.body], ast.get_docstring(trees[0]) or ""
    call = next(
        (
            node
            for node in [trees[0], *nodes]
            if getattr(node, "name", "") in (name, "__init__") and hasattr(node, "args")
        ),
        None,
    )
    fields = [] if call or name.startswith("Abstract") else list(_fields(trees[0]))
    if call or "Args:" in text:
        arguments = _arguments(call) if call else ", ".join(label for label, _ in fields)
        yield "    " + "\n        ".join(textwrap.wrap(f"{name}({arguments})", 100))
    yield _markdown(text)
    if inspect.isclass(thing):
        own = trees[0].body if issubclass(thing, AbstractModel) else nodes
        members = dict([*([] if "Args:" in text else fields), *_methods(own[::-1])])
        yield "\n".join(f"- `.{label}`" + f": {text}" * bool(text) for label, text in members.items())


def _tree(thing: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def _arguments(function: Any) -> str:
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return re.sub(r"^self(, )?", "", ast.unparse(function.args))


def _fields(tree: Any) -> Iterator[tuple[str, str]]:
    for node, after in pairwise([*tree.body, None]):
        if isinstance(node, ast.AnnAssign) and "Var" not in ast.unparse(node.annotation):
            text = ast.literal_eval(after.value) if isinstance(after, ast.Expr) else ""
            default = (
                f"={node.value.value}"
                if isinstance(node.value, ast.Constant) and "Args:" in ast.unparse(tree)
                else ""
            )
            yield ast.unparse(node.target) + default, " ".join(text.split())


def _methods(nodes: list[Any]) -> Iterator[tuple[str, str]]:
    """Those that the manual names. By the others, the library's parts talk to each other."""
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and node.name in _named() and (text := ast.get_docstring(node)):
            is_property = any(ast.unparse(decorator) == "property" for decorator in node.decorator_list)
            call = "" if is_property else f"({_arguments(node)})"
            yield node.name + call, " ".join(text.split("\n\n")[0].split())


@cache
def _named() -> set[str]:
    pages = (path for path in PAGE.parent.glob("*.md") if path.stem not in ("api", "architecture"))
    return {"predict", "predict_proba"}.union(
        *(re.findall(r"\w\.(\w+)", path.read_text("utf-8")) for path in pages)
    )


def _markdown(docstring: str) -> str:
    """Google's sections, as lists."""
    text = re.sub(r"\n {8}", " ", docstring)
    text = re.sub(r"^ {4}(\*{0,2}\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(
        r"^(Args|Attributes):\n",
        lambda m: "" if m[1] == "Args" else "Attributes:\n\n",
        text,
        flags=re.MULTILINE,
    )
    return re.sub(r"\n {4}", " ", text)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
