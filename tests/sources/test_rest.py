"""The kind `rest`, against a real server on loopback."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import dlt
import pytest
from dlt.sources.helpers.rest_client.auth import BearerTokenAuth

from lakemill.warehouse import connect
from lakemill_sources.rest.cursor import Cursor
from lakemill_sources.rest.source import Api, Endpoint, Plan, rest_rows
from tests.sources.contract import Driver, check_contract
from tests.sources.fake_api import SAP, SECRET, serving

DAY = datetime(2026, 1, 10, 12, tzinfo=UTC)
TABLES = "table,connection,object,load,cursor,where,options,keys\n"


@pytest.fixture
def api(monkeypatch):
    for name in ("token", "password", "api_key", "client_secret"):
        for connection in ("api", "sap", "v4", "keyed", "asked", "oauth"):
            monkeypatch.setenv(f"SOURCES__{connection}__{name}".upper(), SECRET)
    with serving() as served:
        for id_ in range(1, 6):
            served.put(id_, f"n{id_}", DAY + timedelta(days=id_))
        yield served


def declare(lake, api, *tables):
    lake.write(
        "seeds/connections.csv",
        f"""
        connection,kind,location,options
        api,rest,{api.url}/api,auth=bearer; paginator=single_page
        sap,rest,{api.url}{SAP}?sap-client=100,auth=http_basic; username=ana; paginator=odata
        v4,rest,{api.url}/v4/,auth=bearer; paginator=odata
        keyed,rest,{api.url}/api,auth=api_key; api_key_name=X-Key; paginator=single_page
        asked,rest,{api.url}/api,auth=api_key; api_key_name=key; api_key_in=query; paginator=header_link
        oauth,rest,{api.url}/api,auth=oauth2_client_credentials; client_id=app; scope=read; access_token_url={api.url}/token
        bare,rest,{api.url}/api,
        """,  # noqa: E501
    )
    lake.seed("d", tables=TABLES + "".join(f"{row}{',' * (6 - row.count(','))},id\n" for row in tables))


def names(lake, table, layer="bronze"):
    gone = f"select _row from d_bronze.{table} where _op = 'retract'"
    live = f" where _row not in ({gone})" * (layer == "bronze")
    return [name for (name,) in lake.rows(f"select name from d_{layer}.{table}{live} order by id, name")]


def test_every_paginator_and_sign_in_reads_every_row_once(lake, api):
    rows = {
        "single": "api,all",
        "json_link": "api,linked,,,,paginator=json_link; next_url_path=next; data_selector=items",
        "header_link": "asked,headed",
        "tokens": "api,tokens,,,,paginator=cursor; cursor_path=meta.after; cursor_param=from;"
        " data_selector=items",
        "headed": "api,headed_tokens,,,,paginator=header_cursor; cursor_key=X-After; cursor_param=from",
        # The server sends 2 rows where 100 are asked for.
        "offsets": "api,offsets,,,,paginator=offset; offset_param=from; data_selector=items",
        "totals": "api,offsets,,,,paginator=offset; offset_param=from; total_path=total; data_selector=items",
        "pages": "oauth,pages,,,,paginator=page_number; base_page=1; data_selector=items",
        "keyed": "keyed,all",
        "sap": "sap,Items",
        "windows": "sap,Items,,,,limit=3",
        "v4": "v4,Items",
    }
    declare(lake, api, *(f"{name},{row}" for name, row in rows.items()))
    lake.cli("ingest")
    assert {name: names(lake, name) for name in rows} == {
        name: ["n1", "n2", "n3", "n4", "n5"] for name in rows
    }
    assert lake.rows("select columns('^[^_]') from d_bronze.sap where id = 1") == [
        (1, "n1", datetime(2026, 1, 11, 12), '[{"line":10}]')
    ]
    assert lake.rows("select columns('^[^_]') from d_bronze.v4 where id = 1") == [
        (1, "n1", "2026-01-11T12:00:00Z")
    ]


def test_a_cursor_looks_back_ignores_the_future_and_reconciles(lake, api):
    def rows():
        return (
            "plain,api,all?since={cursor},incremental,changed,,",
            "sap,sap,Items,incremental,changed,name ne 'a+b',",
            "v4,v4,Items,incremental,changed,,",
        )

    api.put(9, "future", datetime(9999, 12, 31, tzinfo=UTC))
    declare(lake, api, *rows())
    lake.cli("run")
    api.put(6, "late", DAY + timedelta(days=5, hours=-1))
    api.put(7, "too late", DAY)
    api.put(5, "same second", DAY + timedelta(days=5))
    del api.items[1]
    api.requests.clear()
    lake.cli("run")
    assert [request for request in api.requests if "skiptoken" not in request] == [
        "/api/all?since=2026-01-15T10:00:00Z",
        f"{SAP}/Items?$filter=(name ne 'a+b') and (changed ge datetime'2026-01-15T10:00:00')&sap-client=100",
        "/v4/Items?$filter=changed ge 2026-01-15T10:00:00Z",
    ]
    for table in ("plain", "sap", "v4"):
        assert names(lake, table, "silver") == ["n1", "n2", "n3", "n4", "same second", "late", "future"]

    api.put(5, "n5", DAY + timedelta(days=5))
    plain, *odata = rows()
    declare(lake, api, f"{plain}missing=keep", *odata)
    with connect(lake.project) as warehouse:
        warehouse.execute(
            """update ops.loads set position = replace(position, '"reconciled": "2', '"reconciled": "1')"""
        )
    lake.cli("run")
    rest = ["n2", "n3", "n4", "n5", "late", "too late", "future"]
    assert [names(lake, table, "silver") for table in ("plain", "sap", "v4")] == [["n1", *rest], rest, rest]


def test_an_endpoint_is_read_for_each_parent_and_numbers_stay_exact(lake, api):
    api.fixed["/api/orders"] = 200, {}, [{"no": "A/1?"}, {"no": 2}]
    api.fixed["/api/orders/A%2F1%3F/lines"] = 200, {}, b'[{"id": 1, "kg": 0.12345678901234567890123}]'
    api.fixed["/api/orders/2/lines"] = 200, {}, [{"id": 2, "_lm_operation": "delete"}]
    declare(lake, api, "lines,api,orders/{parent.no}/lines?note={x},,,,parent=orders")
    lake.cli("run")
    assert lake.rows("select id, parent_no, kg from d_silver.lines order by id") == [
        (1, "A/1?", "0.12345678901234567890123"),
        (2, "2", None),
    ]
    assert "/api/orders/2/lines?note={x}" in api.requests


def test_a_wrong_answer_fails_its_table_and_removes_nothing(lake, api):
    elsewhere = api.url.replace("127.0.0.1", "localhost")
    answers = {
        "error": ((200, {}, {"error": "denied"}), "sent no records in a plain list. Its answer has: error."),
        "page": ((200, {"Content-Type": "text/html"}, b"<html>"), "did not answer with JSON (text/html)"),
        "more": ((200, {"Link": '</api/more?2>; rel="next"'}, [{}]), "has more pages (a Link header)"),
        "moved": ((302, {"Location": f"{elsewhere}/api/all"}, b""), "redirects to http://localhost"),
        "refused": (
            (403, {}, {"error": f"{SECRET} may not"}),
            'answered 403 Forbidden: {"error": "*** may not"}',
        ),
        "cut": ((200, {"Content-Length": 99}, b"[]"), "cannot be read: IncompleteRead"),
    }
    api.fixed = {f"/api/{name}": (200, {}, [{"id": 1, "name": "kept"}]) for name in [*answers, "endless"]}
    declare(
        lake,
        api,
        *(f"{name},api,{name}" for name in answers),
        "endless,api,endless,,,,paginator=offset",
        "total,api,offsets,,,,paginator=offset; offset_param=from; data_selector=items; total_path=count",
        "unsigned,bare,all,,,,paginator=single_page",
        "cursor,api,all?since={cursor},incremental,Changed",
    )
    said = lake.cli("ingest", expect=1).output
    assert "/api/endless sent the same page twice" in said
    assert "sent no number at total_path" in said and "n1" not in said
    assert "answered 401" in said and "Check the connection's option auth" in said
    assert 'No record has the field "Changed"' in said

    api.fixed |= {f"/api/{name}": answer for name, (answer, _) in answers.items()}
    said = lake.cli("ingest", expect=1).output
    for name, (_, message) in answers.items():
        assert message in said
        assert names(lake, name) == ["kept"]
    assert SECRET not in said + repr(lake.rows("select * from ops.loads"))


def test_throttling_is_waited_out(lake, api):
    refusals = [(429, {"Retry-After": 0}, b""), None, (503, {}, b"")]
    api.trouble = lambda path, query: refusals.pop() if refusals else None
    declare(lake, api, "items,sap,Items")
    lake.cli("ingest")
    assert len(names(lake, "items")) == 5 and not refusals


def test_check_names_each_mistake(lake, api):
    mistakes = {
        "bare,all": "needs the option paginator",
        "api,all,,,,paginator=cursor; cursor_path=a": "paginator=cursor needs the option cursor_param",
        "api,all,,,,paginator=page_number": "needs the option base_page",
        "api,all,,,,data_selector=a..[": "data_selector cannot be",
        "api,../admin": "object is a path under",
        "api,%2e%2e/admin": "object is a path under",
        f"api,{api.url}/other": "object is a path under",
        "api,all,,,id > 1": "only OData takes a where",
        "api,all,incremental": "needs a cursor",
        "api,all,incremental,changed": "say which parameter takes the cursor",
        "api,all,,changed": "Set load to incremental",
        "api,a/{parent.id}": "go together",
    }
    declare(lake, api, *(f"t{n},{row}" for n, row in enumerate(mistakes)))
    said = lake.cli("check", expect=2).output.splitlines()
    for line, message in enumerate(mistakes.values(), 2):
        assert any(f"d_tables.csv:{line}:" in each and message in each for each in said), message
    assert not api.requests


@pytest.mark.parametrize(
    ("values", "since"),
    [
        ([9, 1500, None], "500"),
        ([1_700_000_000_000], "1699992800000"),
        (["9", "10"], "10"),
        (["2026-01-10"], "2026-01-09"),
        (["2026-01-10 08:00:00.5"], "2026-01-10 06:00:00"),
        (["2026-01-10T08:00:00+02:00", "2026-01-10T07:00:00+00:00"], "2026-01-10T05:00:00+00:00"),
        (["0001-01-01T00:00:00Z"], "0001-01-01T00:00:00Z"),
    ],
)
def test_a_cursor_goes_back_in_the_form_of_its_values(values, since):
    cursor = Cursor("meta.at")
    for value in values:
        cursor.see({"meta": {"at": value}})
    assert cursor.since()[1] == since


def test_onboarding_drafts_a_table(lake, api):
    declare(lake, api)
    lake.cli("onboard", "sap", "--domain", "erp", "--tables", "Items")
    lake.cli("run", "--select", "erp")
    assert lake.rows("select count(*), max(changed) from erp_silver.items") == [
        (5, datetime(2026, 1, 15, 12))
    ]


def test_it_runs_in_a_plain_dlt_pipeline(api, tmp_path):
    pipeline = dlt.pipeline("plain", pipelines_dir=str(tmp_path))
    endpoint = Endpoint("all?since={cursor}", "single_page")
    for _ in range(2):
        pipeline.extract(rest_rows(Api(f"{api.url}/api", BearerTokenAuth(SECRET)), endpoint, Plan("changed")))
    pipeline.deactivate()
    assert api.requests == ["/api/all", "/api/all?since=2026-01-15T10:00:00Z"]
    assert "2026-01-15T12:00:00Z" in json.dumps(pipeline.state["sources"])


class Gateway(Driver):
    kills = 2

    def __init__(self, api, load):
        self.api, self.secrets = api, {"password": SECRET}
        options = "auth=http_basic; username=ana; paginator=odata"
        self.connection = {"kind": "rest", "location": f"{api.url}{SAP}?sap-client=100", "options": options}
        self.table = {"object": "Items", "load": load, "cursor": "changed" * (load != "full")}
        self.shows_deletes = load == "full"

    def put(self, items):
        for id_, name in items.items():
            self.api.put(id_, name)

    def delete(self, id_):
        del self.api.items[id_]

    @contextmanager
    def disturbed(self):
        self.api.trouble = lambda path, query: "$skiptoken" in query and (200, {"Content-Length": 99}, b"{")
        yield
        self.api.trouble = lambda path, query: None


@pytest.mark.parametrize("load", ["full", "incremental"])
def test_contract(lake, monkeypatch, load):
    with serving() as api:
        check_contract(lake, Gateway(api, load), monkeypatch)
