"""Scripts never import tests, nor tests scripts. What both need lives in testbed/, which imports neither."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("tests", {"scripts", "runpy"}),  # runpy would load a script by its path.
        ("scripts", {"tests"}),
        ("testbed", {"scripts", "tests"}),
        ("manga109story", {"scripts", "tests", "testbed"}),
        ("reference_model", {"scripts", "tests", "testbed"}),
    ],
)
def test_a_folder_imports_nothing_that_is_forbidden_to_it(folder, forbidden):
    found = {path: forbidden.intersection(imported_packages(path)) for path in (ROOT / folder).rglob("*.py")}
    assert found
    assert not {path: names for path, names in found.items() if names}
