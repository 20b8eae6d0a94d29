"""Only `warehouse` knows which engine it is on, and only `kinds` and `onboard` know a kind by its name."""

import ast

import pytest

from lakemill.kinds import kind_names
from tests.support.lake import REPOSITORY

SOURCE = REPOSITORY / "src" / "lakemill"


def comparisons(*but):
    """Each comparison outside these packages: where, its text, and the names and texts in it."""
    for file in SOURCE.rglob("*.py"):
        if file.relative_to(SOURCE).parts[0] not in but:
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Compare):
                    words = {getattr(each, "id", getattr(each, "value", "")) for each in ast.walk(node)}
                    yield f"{file.relative_to(SOURCE)}:{node.lineno}", ast.unparse(node), words


@pytest.mark.parametrize(
    ("homes", "subjects", "names"),
    [
        (["warehouse"], (".dialect", "traits"), {"duckdb", "databricks", "DUCKDB", "DATABRICKS"}),
        (["kinds", "onboard"], ("connection.kind", "].kind"), set(kind_names())),
    ],
    ids=["engine", "kind"],
)
def test_the_rest_asks_for_what_differs(homes, subjects, names):
    found = [
        f"{place}: {text}"
        for place, text, words in comparisons(*homes)
        if words & names and any(subject in text for subject in subjects)
    ]
    assert not found
