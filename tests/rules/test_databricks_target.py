"""The Databricks warehouse and its targets, on Sail."""

import json
import socket
import sqlite3
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from dbt.cli.main import dbtRunner

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.warehouse import WarehouseError, connect
from lakemill.warehouse.databricks import settings
from tests.support.sail import databricks_on_sail

AWKWARD = 'it\'s \\ "${x}" {{ y }} ? :name %s %(z)s\n-- `;'


@pytest.fixture(scope="module")
def sail(tmp_path_factory):
    with databricks_on_sail(tmp_path_factory.mktemp("sail"), ("dev", "test", "prod", "qa")) as sail:
        yield sail


def test_values_of_every_type_come_back_as_they_went_in(sail, lake):
    columns = {
        "order": ("text", AWKWARD),
        "n": ("integer", -(2**63)),
        "amount": ("decimal(10,2)", Decimal("-1.50")),
        "ratio": ("double", 1e-7),
        "ok": ("boolean", True),
        "day": ("date", date(2026, 4, 3)),
        "clock": ("timestamp", datetime(2026, 4, 3, 12, 0, 0, 5)),
        "instant": ("timestamptz", datetime(2026, 4, 3, 12, tzinfo=timezone(timedelta(hours=2)))),
        "bytes": ("binary", b"\x00\xff"),
        "names": ("list", ["a", "'"]),
    }
    types = {name: type_ for name, (type_, _) in columns.items()}
    row = {name: value for name, (_, value) in columns.items()}
    with connect(Project(lake.root, "test")) as warehouse:
        assert (warehouse.tables("things"), warehouse.columns("things", "all")) == ([], {})
        warehouse.execute("create schema things")
        warehouse.create("things", "all", types)
        [empty] = warehouse.batches("select * from things.`all`")
        assert (empty.num_rows, empty.schema.names) == (0, list(columns))

        # Far more parameters than Databricks binds.
        warehouse.insert("things", "all", [row] * 40 + [dict.fromkeys(row)])
        assert (warehouse.tables("things"), warehouse.columns("things", "all")) == (["all"], types)
        found = warehouse.rows(
            "select * from things.`all` where `order` = ? and '?' <> ? -- ?", [AWKWARD, "x"]
        )
        assert found == [row] * 40
        assert found[0]["instant"] == datetime(2026, 4, 3, 10, tzinfo=UTC)
        with pytest.raises(WarehouseError, match="TABLE_OR_VIEW_NOT_FOUND"):
            warehouse.rows("select * from things.absent")


def test_a_target_names_every_variable_that_it_lacks(lake, monkeypatch):
    for name in ("HOST", "HTTP_PATH", "TOKEN"):
        monkeypatch.delenv(f"DATABRICKS_{name}", raising=False)
    monkeypatch.setenv("DATABRICKS_CLIENT_ID", "half-of-a-pair")
    with pytest.raises(UsageError, match=r"(?s)LAKEMILL_STAGE_CATALOG.*_HOST.*_HTTP_PATH.*_CLIENT_SECRET"):
        settings(Project(lake.root, "stage"))


def test_a_host_that_is_not_there_is_named_at_once(sail, lake, monkeypatch):
    monkeypatch.setattr("lakemill.warehouse.databricks.getproxies", dict)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("LAKEMILL_DEV_HOST", host)
        assert (
            f"Cannot connect to {host}" in lake.cli("query", "select 1", "--target", "dev", expect=1).output
        )


@pytest.mark.parametrize("target", ["dev", "test", "stage", "prod", "qa"])
def test_dbt_and_lakemill_read_the_same_variables(lake, monkeypatch, target):
    from dbt.config.profile import Profile, read_profile
    from dbt.config.renderer import ProfileRenderer
    from dbt_common.context import set_invocation_context

    environment = {
        "LAKEMILL_TARGET": target,
        "DATABRICKS_HOST": "shared.example",
        "DATABRICKS_HTTP_PATH": "/sql/shared",
        "DATABRICKS_TOKEN": "",
        "DATABRICKS_CLIENT_ID": "client",
        f"LAKEMILL_{target.upper()}_HOST": "https://own.example/?o=1",
        f"LAKEMILL_{target.upper()}_HTTP_PATH": "",
        f"LAKEMILL_{target.upper()}_CATALOG": f"{target}_lake",
        f"LAKEMILL_{target.upper()}_CLIENT_SECRET": "hush",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    set_invocation_context(environment)
    raw = read_profile(str(lake.root))["lakemill"]
    _, theirs = Profile.render_profile(raw, "lakemill", None, ProfileRenderer({}))
    ours = settings(Project(lake.root, target))
    expected = ("own.example", "/sql/shared", f"{target}_lake", "", "client", "hush")
    names = ("host", "http_path", "catalog", "token", "client_id", "client_secret")
    assert tuple(theirs[name] for name in names) == tuple(getattr(ours, name) for name in names) == expected
    assert theirs["auth_type"] == "oauth"
    assert theirs["session_properties"] == ours.connect_arguments()["session_configuration"]
    assert "hush" not in repr(ours)


def written_by_dbt_with(lake, secret):
    written = [
        file for folder in ("logs", "target") for file in (lake.root / folder).rglob("*") if file.is_file()
    ]
    assert written
    return [file for file in written if secret in file.read_bytes()]


def test_dbt_builds_on_a_target_of_any_name_and_logs_no_token(sail, lake, monkeypatch):
    model = "select '{{ lakemill.target_name() }}' as name, {{ lakemill.literal(var('text')) }} as text"
    lake.write("models/named.sql", model)
    monkeypatch.chdir(lake.root)
    monkeypatch.setenv("LAKEMILL_TARGET", "qa")
    result = dbtRunner().invoke(["run", "--vars", json.dumps({"text": "it's \\ ${x}\n"})])
    assert result.success, result.exception
    with connect(Project(lake.root, "qa")) as warehouse:
        assert warehouse.rows("select * from default.named") == [{"name": "qa", "text": "it's \\ ${x}\n"}]
    assert not written_by_dbt_with(lake, b"dummy-token")


def test_plain_dbt_keeps_a_masked_value_out_of_its_log_when_sql_fails_on_it(sail, lake, monkeypatch):
    lake.write("seeds/connections.csv", "connection,kind,location\nin,files,in\n")
    lake.write("in/staff.csv", "iban\nDE44hidden\n")
    lake.seed(
        "pay",
        tables="table,connection,object,options\nstaff,in,staff.csv,columns=all\n",
        rules="table,column,rule,argument\nstaff,iban,mask,\nstaff,,check,cast(iban as int) > 0\n",
    )
    lake.cli("sync")
    lake.cli("ingest", "--target", "dev")
    monkeypatch.chdir(lake.root)
    monkeypatch.setenv("LAKEMILL_TARGET", "dev")
    [failed] = [each for each in dbtRunner().invoke(["build"]).result if each.node.resource_type == "model"]
    assert "A value cannot be cast to integer" in failed.message
    assert not written_by_dbt_with(lake, b"DE44hidden")


def test_dlt_loads_bronze_and_then_only_the_difference(sail, lake):
    lake.write("seeds/connections.csv", "connection,kind,location\nerp,sql,sqlite:///erp.db\n")
    lake.seed("sales", tables="table,connection,object,keys\norders,erp,orders,id\n")
    with sqlite3.connect(lake.root / "erp.db") as source:
        source.executescript(
            "create table orders (id integer, colour text); insert into orders values (1, 'red'), (2, 'blue')"
        )
        lake.cli("ingest", "--target", "dev")
        source.executescript("alter table orders add size real; update orders set size = 1.5 where id = 2")
        lake.cli("ingest", "--target", "dev")
    with connect(Project(lake.root, "dev")) as warehouse:
        found = warehouse.rows(
            "select _load, _op, id, colour, size from sales_bronze.orders order by 1, 2, 3"
        )
    assert [tuple(row.values()) for row in found] == [
        (1, "insert", 1, "red", None),
        (1, "insert", 2, "blue", None),
        (2, "insert", 2, "blue", 1.5),
        (2, "retract", 2, "blue", None),
    ]
