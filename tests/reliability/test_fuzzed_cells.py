"""Whatever is typed into a cell is refused, or becomes SQL that the engine takes as one expression."""

import duckdb
import pytest

from lakemill.errors import UsageError
from lakemill.seeds import cells, json_paths, regex
from lakemill.seeds.plans.jinja import Macros
from lakemill.seeds.sql import values
from lakemill.seeds.sql.cells import compile_cell
from tests.reliability.fuzzing import assert_none, attempt, texts
from tests.support.lake import REPOSITORY

SQL_WORDS = [
    "a",
    "n",
    "d",
    " ",
    " ",
    " + ",
    " - ",
    " * ",
    " / ",
    " = ",
    " < ",
    " and ",
    " || ",
    "1",
    "2.5",
    "'x'",
    "'it''s'",
    "'\\'",
    '"a"',
    "`a`",
    "(",
    ")",
    ",",
    "null",
    "not ",
    "upper(",
    "round(",
    "coalesce(",
    "now()",
    "select ",
    "--",
    "/*",
    "$$",
    "e'",
    "'{{ x }}'",
    " in (1, 2)",
    " like '%'",
    "?",
    "[1]",
    "::text",
    "::int",
    " is null",
]
REGEX_WORDS = [
    r"a",
    r"b",
    r".",
    r"*",
    r"+",
    r"?",
    r"(",
    r")",
    r"(?:",
    r"(?i)",
    r"[",
    r"]",
    r"[^",
    r"-",
    r"^",
    r"$",
    r"|",
    r"{2}",
    r"{1,3}",
    r"{99}",
    r"\d",
    r"\s",
    r"\S",
    r"\b",
    r"\z",
    r"\p{L}",
    r"\x41",
    r"\u00e9",
    r"[:alpha:]",
    r"(?P<n>",
    r"\.",
]


@pytest.fixture(scope="module")
def macros():
    return Macros(REPOSITORY).lakemill


def read(function, *arguments):
    return attempt(function, *arguments, refusal=UsageError)


def test_what_is_written_into_a_cell_reads_back():
    values = [value for value in texts("spelling", ('"', ";", "|", " ", "a")) if value]
    assert_none(v for v in values if cells.text(cells.spell_text(v)) != v)
    assert_none(v for v in values if cells.items(cells.spell_items([v, "x", v])) != (v, "x", v))

    def again(value):
        written = read(cells.spell_options, {"a": value, "b": "c"})
        return written and read(cells.options, *written)

    assert_none(
        v for v in values if read(cells.spell_options, {"a": v}) and again(v) != ({"a": v, "b": "c"},)
    )


def test_a_literal_is_its_text(macros):
    given = list(texts("literals", ("%s", "${", "{#", "\r", "\\'"), 500))
    with duckdb.connect() as engine:
        for spelled in (map(macros.literal, given), (values.text(each).duckdb for each in given)):
            assert engine.execute(f"select [{', '.join(spelled)}]").fetchone()[0] == given


def test_sql_cells():
    """A cell that compiles binds in the engine, and cannot reach beyond its own brackets."""
    types, wrong, taken = {"a": "text", "n": "integer", "d": "date"}, [], 0
    with duckdb.connect() as engine:
        engine.execute("create table t (a varchar, n bigint, d date)")
        for cell in filter(None, map(str.strip, ("and (1", *texts("sql", SQL_WORDS, 6000, 5)))):
            if compiled := read(compile_cell, cell, types):
                taken += 1
                query = f"select ({compiled[0].duckdb}) as only_one from t"
                described = attempt(engine.execute, f"describe {query}", refusal=duckdb.Error)
                if not described or [row[0] for row in engine.fetchall()] != ["only_one"]:
                    wrong.append(cell)
    assert_none(wrong)
    assert taken > 100
    assert not read(compile_cell, "e'\\' || '); drop table t; --'", types)


def test_regular_expressions(macros):
    """A pattern that `check` takes runs in the engine."""
    refused = []
    with duckdb.connect() as engine:
        for cell in filter(None, ("[\\b]", "(a{99}){99}", *texts("regex", REGEX_WORDS, 2000, 6))):
            if ours := read(regex.portable_regex, cell):
                query = "select " + macros.regex_matches("'a'", ours[0].duckdb)
                if not attempt(engine.execute, query, refusal=duckdb.Error):
                    refused.append(cell)
    assert_none(refused)


def test_json_paths(macros):
    refused = []
    with duckdb.connect() as engine:
        for cell in texts("paths", ("a", "b", ".", ".", "[0]", '"', "$", " "), 1000, 5):
            if ours := read(json_paths.read_path, cell):
                query = "select " + macros.json_at("'{}'", ours[0])
                if not attempt(engine.execute, query, refusal=duckdb.Error):
                    refused.append(cell)
    assert_none(refused)
