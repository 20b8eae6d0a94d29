"""Whatever the text, each of the project's own parsers gives a result or a proper refusal."""

import io
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from croniter import croniter

from lakemill.databricks.migrate.splitter import split
from lakemill.errors import UsageError
from lakemill.seeds import cells, formats, options, publishing
from lakemill.seeds.quartz import quartz
from lakemill.warehouse.traits import DATABRICKS, DUCKDB
from lakemill_sources.cdc_files.framing import Framing
from lakemill_sources.contract import SourceError
from lakemill_sources.files.layout import Unreadable
from lakemill_sources.records import BadJson, parse_json, to_arrow
from tests.reliability.fuzzing import assert_none, attempt, mutations, texts
from tests.sources.files.reading import read

CELL_PARSERS = {
    "active": lambda cell: cells.active(cell, "dev"),
    "date format": lambda cell: formats.read_format(cell, "date"),
    "number format": lambda cell: formats.read_format(cell, "double"),
    "destinations": publishing.read_destinations,
    "time zone": options.timezone,
}


@pytest.mark.parametrize("name", CELL_PARSERS)
def test_cells(name):
    words = ("dev", "yyyy", "MM", "d", "'", "1,234", ".5", "csv", "sql:", "Europe", "/", "..", "UTC")
    for cell in texts(name, words, 40 if name == "time zone" else 1000, 5):
        attempt(CELL_PARSERS[name], cell, refusal=UsageError)


def test_a_schedule_that_is_taken_has_a_next_time():
    def follow(cell):
        options.VALUES["schedule"](cell)
        return croniter(cell, datetime(2026, 1, 1, tzinfo=UTC)).get_next()

    words = (*"0123456789*/-,#?LWRH", "31", "mon", "feb", "@daily")
    for sample in ("0 6 * * *", "*/5 1-3 30 1 *", "0 0 * * mon"):
        for cell in (*mutations(sample, sample, words * 5, 400), "0 0 31 2 *", "0 6 * * *,3", "@reboot"):
            attempt(follow, cell, refusal=UsageError)
            attempt(quartz, cell, refusal=UsageError)


@pytest.mark.parametrize("engine", [DUCKDB, DATABRICKS], ids=lambda engine: engine.dialect)
def test_migration_scripts(engine):
    words = (
        "begin",
        "end",
        "commit",
        ";",
        ";",
        " ",
        " ",
        "select 1",
        "'",
        "$$",
        "--",
        "/*",
        "*/",
        "\n",
        "${x}",
    )
    words += ("create procedure p() ", "atomic", "a:", "case", "if", "0x", "1e", "x'", "e'")
    for text in texts(engine.dialect, words, 2000, 10):
        found = attempt(split, SimpleNamespace(text=text, file="V1__x.sql"), engine, refusal=UsageError)
        at = 0
        for statement in found[0] if found else ():
            assert statement.text and statement.text in text[at:], text
            at = text.index(statement.text, at) + len(statement.text)


@pytest.mark.parametrize("framing", [Framing(), Framing("|", "\n", '"')], ids=["plain", "quoted"])
def test_replication_records(framing):
    def records(text):
        batches = framing.records(io.BytesIO(text.encode()), lambda note: None)
        return [record for batch, _ in batches for record in batch.to_pylist()]

    for text in texts("framing", ("\x01", "\x02", "|", '"', "\r\n", "a"), 500):
        attempt(records, text, refusal=Unreadable)
        if framing.quote:
            fields = ["first", text, text[::-1]]
            assert records(framing.spell(fields) + "\n") == [fields]


def test_delimited_text_loses_no_line_in_silence(tmp_path):
    sample = "id,name,note\n" + "".join(f'{n},mark{n},"a, b"\n' for n in range(6))
    lost = []
    for text in mutations("csv", sample, ("\r", "\r\n", "\ufeff", "#", "sep=;\n"), 100):
        found = attempt(read, tmp_path, "a.csv", text, refusal=SourceError)
        # Title lines above the header are skipped on purpose, so only those below the first two count.
        marks = [f"mark{n}" for n in range(2, 6) if f"mark{n}" in text]
        if found and "_fault" not in repr(found) and not all(mark in repr(found) for mark in marks):
            lost.append(text)
    assert_none(lost)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_json_files(tmp_path, name):
    lines = ['{"id": 1, "a": {"b": [1.50, null]}}', '{"id": 2, "a": "\\u00e9"}']
    sample = "\n".join(lines) if name.endswith("l") else f"[{','.join(lines)}]"
    for text in mutations(name, sample, ("1e999", "NaN", "\\ud800", "\\u0000", "9" * 50, '"":1,', "-"), 60):
        attempt(read, tmp_path, name, text, refusal=SourceError)


def test_payloads():
    words = (
        "1e999",
        "-0",
        "\\ud800",
        "\\u0000",
        "9" * 50,
        "0." + "1" * 50,
        '"":1,',
        "1e-999999999999999999999",
    )
    for text in mutations(
        "payloads", '{"id": 1, "a": {"b": [1.5, null]}, "c": "x", "d": 2.5}', words * 4, 1000
    ):
        parsed = attempt(parse_json, text.encode(), refusal=BadJson)
        if parsed and isinstance(parsed[0], dict):
            attempt(to_arrow, [parsed[0], {"id": "x", "d": 1}], refusal=SourceError)
