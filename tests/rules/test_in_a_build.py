"""The rules as dbt runs them: the catalogue's own examples, a user's rule, and the salt of `hash`."""

import csv
import hmac
import io
import re

import pytest

from lakemill.project import Project
from lakemill.seeds.catalogue import read_catalogue
from lakemill.warehouse import connect
from tests.support.lake import REPOSITORY
from tests.support.sail import databricks_on_sail

SALT = "correct horse battery staple"
HEADER = "table,column,rule,argument\n"


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


@pytest.fixture
def people(lake):
    lake.write("seeds/connections.csv", "connection,kind,location\nin,files,in\n")
    lake.seed("hr", tables="table,connection,object,options\npeople,in,people.csv,columns=all\n")
    lake.write("in/people.csv", "email,bags\na@example.com,24\n,25\n")
    return lake


def test_every_example_in_the_catalogue_builds_alike_on_both_targets(people, tmp_path, monkeypatch):
    entries = [
        entry
        for entry in read_catalogue(people.project).values()
        if entry.stage != "table"
        and not {entry.argument.kind, entry.value.kind} & {"sql", "reference", "column"}
    ]
    values = {"text": "B-12/ ölf.x", "decimal(9,2)": "12.35", "timestamp": "2026-01-02 03:04:05"}
    types = {
        entry.name: {"number": "decimal(9,2)", "time": "timestamp"}[entry.types[0]] if entry.types else "text"
        for entry in entries
    }
    cells = {name: values[type_] for name, type_ in types.items()} | {
        "currency": "1.234,5 €",
        "percent": "5%",
    }
    rules = [
        (
            "people",
            f"a_{e.name}",
            e.name,
            e.example.get("argument"),
            e.example.get("value"),
            "warn" * (e.stage == "check"),
        )
        for e in entries
    ]
    people.write("in/people.csv", as_csv([[f"a_{name}" for name in cells], cells.values()]))
    people.seed(
        "hr",
        columns=as_csv(
            [
                ("table", "column", "type"),
                *(("people", f"a_{name}", type_) for name, type_ in types.items() if type_ != "text"),
            ]
        ),
        rules=as_csv([("table", "column", "rule", "argument", "value", "action"), *rules]),
    )
    monkeypatch.setenv("LAKEMILL__HASH_SALT", SALT)
    found = []
    with databricks_on_sail(tmp_path / "sail"):
        for target in ("local", "dev"):
            people.cli("run", "--target", target)
            with connect(Project(people.root, target)) as warehouse:
                [row] = warehouse.rows("select * from hr_silver.people")
            found.append(row | {"_loaded_at": None})
    assert found[0] == found[1]
    expected = {"a_regex_extract": "12", "a_split": " ölf.x", "a_currency": 1234.5, "a_mask": "****lf.x"}
    assert {name: row[name] for name in expected} == expected
    assert "a_email: email" in row["_warnings"]


def test_the_rule_that_the_manual_adds(people):
    manual = (REPOSITORY / "docs/extending.md").read_text("utf-8")
    for path, content in re.findall(r"```\w+\n(?:--|#) (macros/\S+)\n(.*?)```", manual, re.S):
        people.write(path, content)
    people.seed(
        "hr", columns="table,column,type\npeople,bags,int\n", rules=HEADER + "people,bags,multiple_of,12\n"
    )
    people.cli("run")
    assert people.rows("select bags, _errors from hr_quarantine.people") == [("25", ["bags: multiple_of 12"])]


def test_the_salt_is_made_then_configured_then_kept(people, monkeypatch):
    def hashes():
        return [value for (value,) in people.rows("select email from hr_silver.people order by bags")]

    monkeypatch.delenv("LAKEMILL__HASH_SALT", raising=False)
    people.seed("hr", rules=HEADER + "people,email,hash,\n")
    people.cli("run")
    configured = hmac.digest(SALT.encode(), b"a@example.com", "sha256").hex()
    generated, nothing = hashes()
    assert re.fullmatch("[0-9a-f]{64}", generated)
    assert (generated != configured, nothing) == (True, None)

    people.write(".dlt/secrets.toml", f'[lakemill]\nhash_salt = "{SALT}"\n')
    people.cli("run")
    assert hashes() == [configured, None]

    [(pad,)] = people.rows("select inner_pad from ops_private.hash_key")
    written = [
        file for folder in ("logs", "target") for file in (people.root / folder).rglob("*") if file.is_file()
    ]
    assert written
    assert not [file for file in written for secret in (SALT, pad) if secret.encode() in file.read_bytes()]

    for salt, message in [(SALT + "!", "Put the old one back"), ("short", "too short")]:
        monkeypatch.setenv("LAKEMILL__HASH_SALT", salt)
        assert message in people.cli("ingest", expect=2).output


def test_with_no_salt_databricks_publishes_nothing(people, tmp_path, monkeypatch):
    monkeypatch.delenv("LAKEMILL__HASH_SALT", raising=False)
    people.seed("hr", rules=HEADER + "people,email,hash,\n")
    with databricks_on_sail(tmp_path / "sail"):
        output = people.cli("run", "--target", "dev", expect=None)
        with connect(Project(people.root, "dev")) as warehouse:
            assert warehouse.tables("hr_silver") == []
    assert output.status != 0
    assert "The rule hash needs a salt" in " ".join(output.output.split())
