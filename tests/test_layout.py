"""What book/contributing.md says about the shape of rslib."""

import ast
import re
from pathlib import Path

import pytest

import rslib

ROOT = Path(rslib.__file__).parent
FILES = sorted(path for path in ROOT.rglob("*.py") if path != ROOT / "__init__.py")
# Each part may import from itself, and from those in the layers before its own.
LAYERS = "engines", "ids scales", "table", "repeats", "splits folds metrics simulate", "lists"
LAYERS += "files model", "datasets", "book"
LAYER_OF = {part: n for n, parts in enumerate(LAYERS) for part in parts.split()}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_imports_run_one_way_and_files_stay_short(path):
    part = path.relative_to(ROOT).parts[0].removesuffix(".py")
    for name in imported(path):
        package, other, *_ = [*name.split("."), ""]
        if package == "rslib" and other != part:
            assert LAYER_OF[other] < LAYER_OF[part], name
            assert (part, other) != ("datasets", "model")
        assert not (part == "engines" and re.match(r"pandas|sklearn\.base", name))
    assert len(path.read_text(encoding="utf-8").splitlines()) <= 260


def test_the_contributing_page_names_every_part_and_no_other():
    page = (Path(__file__).parents[1] / "book/contributing.md").read_text(encoding="utf-8")
    section = page.partition("## Finding your way")[2].partition("\n## ")[0]
    named = set(re.findall(r"`([\w/]+(?:\.py|/))`", section))
    assert {name for name in named if not (ROOT / name).exists()} == set()
    assert {re.split(r"[./]", name)[0] for name in named} == set(LAYER_OF)
