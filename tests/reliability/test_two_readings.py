"""Python reads the seeds for `check` and loading, and the macros read them for dbt. The two must agree."""

from types import SimpleNamespace

import agate
import duckdb
import pytest

from lakemill.databricks.conformance.macros import load_macros
from lakemill.errors import UsageError
from lakemill.seeds import cells, formats, layout, names, regex, sql
from lakemill.seeds.sheet import read_sheet
from tests.reliability.fuzzing import assert_none, attempt, mutations, texts
from tests.support.lake import REPOSITORY

SQL_WORDS = (
    *(
        "a",
        "b",
        " ",
        " ",
        " + ",
        " = ",
        " and ",
        " || ",
        "1",
        "'x'",
        "'it''s'",
        "'\\'",
        '"a"',
        "`a`",
        "(",
        ")",
    ),
    *(
        "upper(",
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
    ),
)
REGEX_WORDS = (
    *(
        "a",
        "b",
        ".",
        "*",
        "+",
        "?",
        "(",
        ")",
        "(?:",
        "(?i)",
        "[",
        "]",
        "[^",
        "-",
        "^",
        "$",
        "|",
        "{2}",
        "{1,3}",
    ),
    *("{99}", "\\d", "\\s", "\\S", "\\b", "\\z", "\\p{L}", "\\x41", "\\u00e9", "[:alpha:]", "(?P<n>", "\\."),
)


def load(folder=""):
    def or_refuse(message, function, *arguments, **named):
        try:
            return function(*arguments, **named)
        except Exception as error:
            raise UsageError(message) from error

    return load_macros(
        REPOSITORY,
        "duckdb",
        "seeds",
        zip=zip,
        run_cache=dict,
        store_result=lambda *_, **__: None,
        load_result=lambda _: SimpleNamespace(table=agate.Table([])),
        try_or_compiler_error=or_refuse,
        invocation_args_dict={"project_dir": str(folder)},
    )


@pytest.fixture(scope="module")
def macros():
    return load()


def read(function, *arguments):
    return attempt(function, *arguments, refusal=UsageError)


def disagreements(cells_, python, macro):
    """Cells that `check` takes, and that dbt refuses or reads in another way."""
    readings = ((cell, read(python, cell), read(macro, cell)) for cell in map(str.strip, cells_))
    return [(cell, ours, theirs) for cell, ours, theirs in readings if ours and ours != theirs]


def test_texts_and_lists(macros):
    assert_none(disagreements(texts("text"), cells.text, macros.cell_text))
    lists = texts("lists", ('"', '""', "|", "|", " ", "a", "b"))
    assert_none(disagreements(lists, cells.items, lambda cell: tuple(macros.split_list(cell))))


def test_options(macros):
    def macro(cell):
        return macros.cell_options({"options": cell, "place": "here"})

    def python(cell):
        found = cells.options(cell)
        if not all(map(str.isidentifier, found)):
            raise UsageError("no such option")
        return found

    assert_none(disagreements(texts("options", ("a=", "B =", '"', '"', ";", "; ", " ", "x")), python, macro))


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


def test_durations_types_and_patterns(macros):
    durations = texts("durations", (*"0159smhdwyD ",), longest=4)
    assert_none(
        disagreements(
            durations, lambda c: cells.duration(c).total_seconds(), lambda c: macros.duration_seconds(c, None)
        )
    )
    words = ("decimal", "NUMERIC", "varchar", "int", "double precision", "(", ")", "10", ",", "2", " ", "max")
    types = [cell for cell in texts("types", words, 4000, 6) if cell.strip()]
    assert_none(disagreements(types, cells.canonical_type, macros.canonical_type))
    assert macros.names_matching("*a" * 40 + "b", ["a" * 200]) == []
    known = ["a", "ab", "b_a", "a.b", "é", "a[1]"]
    assert_none(
        disagreements(
            texts("patterns", ("*", "a", "B", "_", "?"), longest=4),
            lambda cell: [name for name in known if names.matches(cell.lower(), name)],
            lambda cell: macros.names_matching(cell, known),
        )
    )


def test_a_literal_is_its_text(macros):
    values = list(texts("literals", ("%s", "${", "{#", "\r", "\\'"), 500))
    with duckdb.connect() as engine:
        found = engine.execute(f"select [{', '.join(map(macros.literal, values))}]").fetchone()[0]
    assert found == values


def test_sql_cells(macros):
    """What `check` takes, dbt takes. And what dbt takes cannot reach beyond its own brackets."""
    differing, escaped = [], []
    with duckdb.connect() as engine:
        for cell in filter(None, map(str.strip, ("and (1", *texts("sql", SQL_WORDS, 2500, 6)))):
            ours, theirs = read(sql.read_expression, cell), read(macros.user_sql, cell, None)
            if ours and not theirs:
                differing.append(cell)
            parsed = theirs and attempt(
                engine.extract_statements, f"select {theirs[0]} as a", refusal=duckdb.Error
            )
            if parsed and len(parsed[0]) != 1:
                escaped.append(cell)
    assert_none(escaped)
    assert not read(macros.user_sql, "e'\\' || '); drop table t; --'", None)
    assert_none(differing)


def test_regular_expressions(macros):
    """A pattern that `check` takes runs in the engine, with the same groups."""
    differing = []
    with duckdb.connect() as engine:
        for cell in filter(None, ("[\\b]", "(a{99}){99}", *texts("regex", REGEX_WORDS, 2000, 6))):
            ours, theirs = read(regex.group_count, cell), read(macros.user_regex, cell, None)
            if ours and not (theirs and ours[0] == theirs[0]["groups"]):
                differing.append(cell)
            elif ours:
                query = "select " + macros.regex_matches("'a'", theirs[0]["pattern"])
                if not attempt(engine.execute, query, refusal=duckdb.Error):
                    differing.append((cell, "engine"))
    assert_none(differing)


def test_json_paths(macros):
    differing = []
    with duckdb.connect() as engine:
        for cell in texts("paths", ("a", "b", ".", ".", "[0]", '"', "$", " "), 1000, 5):
            ours, theirs = read(formats.check_json_path, cell), read(macros.json_at, "'{}'", cell)
            runs = theirs and attempt(engine.execute, f"select {theirs[0]}", refusal=duckdb.Error)
            if bool(ours) != bool(runs):
                differing.append(cell)
    assert_none(differing)


def test_whole_files(tmp_path):
    """A file that `sync` leaves alone, and any that dbt takes, has the same rows for both."""
    macros, rules, file = load(tmp_path), layout.RULES, tmp_path / "rules.csv"
    optional = [header for header in rules.known if header not in rules.required]
    sample = 'table,column,rule,argument\nt,a,in_list,"x,y|""z"""\nt,b,min,1\n\nu,c,map,"two\nlines"\n'
    differing = []
    for text in mutations(
        "files", sample, ("\r\n", "\r", ', "', "\ufeff", "\x0c", "\x1c", "\x85", "null"), 400
    ):
        file.write_bytes(text.encode())
        sheet = read_sheet(tmp_path, file.name, rules)
        if sheet.problems or not all(row[name] for row in sheet.rows for name in rules.required):
            continue
        ours = [[row[name] for name in rules.known] for row in sheet.rows]
        theirs = read(macros.read_seed, file.name, list(rules.required), optional)
        if (theirs or sheet.is_plain) and (
            not theirs or ours != [[row[n] for n in rules.known] for row in theirs[0]]
        ):
            differing.append(text)
    assert_none(differing)
