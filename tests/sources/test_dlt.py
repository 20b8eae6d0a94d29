"""The kind `dlt`, with sources written as dlt's users write them."""

import json
from contextlib import contextmanager

from lakemill.databricks.deploy.release import project_files
from lakemill.project import Project
from tests.erase.clinic import MARK, traces
from tests.serve.shop import client, edit, write_shop
from tests.serve.test_access import bearer
from tests.sources.contract import Driver, check_contract

CRM = """
    import json
    import os
    from pathlib import Path

    import dlt

    from .data import rows


    @dlt.source
    def crm(api_key: str = dlt.secrets.value, region: str = "us", top: int = 100):
        print("signing in")

        @dlt.resource(primary_key="id", write_disposition="merge")
        def people(changed=dlt.sources.incremental("changed")):
            Path("asked.txt").write_text(json.dumps([api_key, region, top, changed.last_value]))
            for row in rows():
                if row["name"] == "boom":
                    raise ConnectionError(f"no entry for {api_key}")
                yield row

        @dlt.transformer(data_from=people)
        def notes(person):
            yield {"id": person["id"], "name": person["name"].upper()}

        @dlt.resource(write_disposition="replace")
        def everyone():
            yield rows()

        @dlt.resource
        def log():
            state = dlt.current.resource_state()
            yield [{"name": row["name"]} for row in rows()[state.get("read", 0) :]]
            state["read"] = len(rows())

        return people, notes, everyone, log
"""
DATA = "import json\n\ndef rows():\n    with open('people.json') as file:\n        return json.load(file)\n"
KEY = "key-of-the-crm"


def write_crm(lake, tables, options=""):
    lake.write("ingestion/crm/__init__.py", CRM)
    lake.write("ingestion/crm/data.py", DATA)
    lake.write(".dlt/secrets.toml", f'[sources.crm]\napi_key = "{KEY}"\n')
    lake.write(
        "seeds/connections.csv",
        f"connection,kind,location,options\nsales,dlt,ingestion/crm/__init__.py:crm,{options}\n",
    )
    lake.seed("d", tables="\n".join(["table,connection,object,keys,history", *tables]))


def put(lake, *people):
    lake.write(
        "people.json",
        json.dumps([dict(zip(("id", "name", "changed"), each, strict=True)) for each in people]),
    )


def asked(lake):
    return json.loads((lake.root / "asked.txt").read_text("utf-8"))


def silver(lake, table):
    return [name for (name,) in lake.rows(f"select name from d_silver.{table} order by name")]


def test_each_resource_loads_by_its_own_state_and_disposition(lake):
    tables = [
        "notes,sales,notes,id",
        "everyone,sales,everyone,id",
        "log,sales,log,",
        "people,sales,people,id",
    ]
    write_crm(lake, tables, "arguments=region=eu|top=7")
    lake.seed("d", rules="table,column,rule,argument\npeople,name,not_in_list,cy\n")
    put(lake, (1, "ana", 10), (2, "bo", 20))
    assert "signing in" not in lake.cli("run").output
    assert asked(lake) == [KEY, "eu", 7, None]

    # Bo changes with no new cursor value, which dlt alone would drop.
    put(lake, (2, "bob", 20), (3, "cy", 30), (4, "ana", 40))
    lake.cli("run")
    assert asked(lake)[-1] == 20
    assert silver(lake, "people") == ["ana", "ana", "bob"]
    assert lake.rows("select name from d_quarantine.people") == [("cy",)]
    assert silver(lake, "everyone") == ["ana", "bob", "cy"]
    assert silver(lake, "notes") == ["ANA", "ANA", "BOB", "CY"]
    assert silver(lake, "log") == ["ana", "ana", "bo"]


def test_a_row_that_changes_back_is_no_repeat(lake):
    write_crm(lake, ["people,sales,people,id,scd2"])
    for name in ("blocked", "released", "blocked"):
        put(lake, (1, name, 10), (2, "same", 10))
        lake.cli("ingest")
    lake.cli("run")
    versions = lake.rows("select name, _is_current from d_silver.people order by id, _valid_from")
    assert versions == [("blocked", False), ("released", False), ("blocked", True), ("same", True)]


def test_state_moves_only_with_the_rows_and_a_failure_shows_no_secret(lake, monkeypatch):
    write_crm(lake, ["people,sales,people,id"])
    put(lake, (1, "ana", 10))
    lake.cli("ingest")
    put(lake, (2, "bo", 20), (3, "boom", 30))
    said = lake.cli("ingest", expect=1).output
    assert "ingestion/crm/__init__.py:19: ConnectionError: no entry for ***" in said
    assert KEY not in said + repr(lake.rows("select * from ops.loads"))
    put(lake, (2, "bo", 20))
    lake.cli("ingest")
    assert asked(lake)[-1] == 10
    # The connection's own secret for the target wins over the source's.
    monkeypatch.setenv("SOURCES__SALES__API_KEY", "for-any")
    monkeypatch.setenv("LOCAL__SOURCES__SALES__API_KEY", "00123")
    lake.cli("ingest", "--reload")
    assert asked(lake) == ["00123", "us", 100, None]
    assert lake.rows("select name, _op from d_bronze.people order by id") == [
        ("ana", "insert"),
        ("bo", "insert"),
    ]


def test_an_erased_person_stays_out_of_the_rows_and_of_the_state(lake):
    write_crm(lake, ["people,sales,people,id"])
    put(lake, ("a", "ana", "a"), (MARK, "zed", MARK))
    lake.cli("run")
    lake.cli("erase", "d.people", "--key", f"id={MARK}", "--yes")
    lake.cli("run")
    assert silver(lake, "people") == ["ana"]
    assert set(traces(lake.root)) <= {"people.json", "asked.txt"}


def test_rows_may_be_of_any_shape_and_mistakes_are_named(lake):
    lake.write(
        "ingestion/odd.py",
        """
        import dataclasses, decimal, os
        import dlt, pandas, pyarrow, pydantic
        from dlt.common import pendulum

        class Model(pydantic.BaseModel):
            id: int

        @dataclasses.dataclass
        class Plain:
            id: int

        @dlt.resource
        def mixed():
            row = {"kg": decimal.Decimal("1.10"), "day": pendulum.date(2026, 1, 2), "tags": ["a"]}
            for row["id"] in (1, 2):
                yield row
            yield from (Model(id=3), Plain(4), pandas.DataFrame({"id": [5]}, index=["x"]))
            yield pyarrow.table({"id": [6], "_lm_operation": ["delete"]})

        @dlt.resource
        async def later():
            yield {"id": 1}

        def nothing():
            return 1

        def dies():
            os._exit(3)
        """,
    )
    rows = {
        "mixed": ("odd:mixed", "mixed", ""),
        "later": ("ingestion/odd.py:later", "later", ""),
        "typo": ("odd:mixed", "mixd", 'no resource named "mixd". Use one of: mixed.'),
        "nothing": ("odd:nothing", "x", "Decorate it with @dlt.source"),
        "dies": ("odd:dies", "x", "odd:dies ended its process, with the status 3."),
        "absent": ("ingestion/none.py:f", "x", "There is no file ingestion/none.py"),
    }
    lake.write(
        "seeds/connections.csv",
        "connection,kind,location\n" + "".join(f"{n},dlt,{r[0]}\n" for n, r in rows.items()),
    )
    lake.seed("d", tables="table,connection,object\n" + "".join(f"{n},{n},{r[1]}\n" for n, r in rows.items()))
    said = lake.cli("ingest", expect=1).output
    assert [message for *_, message in rows.values() if message not in said] == []
    assert lake.rows("select id from d_bronze.later") == [(1,)]
    assert lake.rows("select id from d_bronze.mixed where _op = 'insert' order by id") == [
        (n,) for n in range(1, 7)
    ]
    assert lake.rows("select kg, typeof(day), tags from d_bronze.mixed where id = 1") == [
        ("1.10", "DATE", '["a"]')
    ]

    lake.write("seeds/connections.csv", "connection,kind,location\nup,dlt,../odd.py:mixed\n")
    lake.seed("d", tables="table,connection,object\nt,up,mixed\n")
    assert "names no function" in lake.cli("check", expect=2).output


def test_the_app_lets_nobody_name_code(lake):
    shop = write_shop(lake)
    shop.write(
        "seeds/connections.csv", "connection,kind,location\ndrop,files,drop\ncrm,dlt,ingestion/crm.py:crm\n"
    )
    editor, admin = bearer(shop, "ana", "editor"), bearer(shop, "bo", "admin")
    with client(shop, auth="token") as api:

        def save(row, who, **cells):
            connections = edit(api, "connections", domain="", headers=admin)
            connections["rows"][row] |= cells
            return api.post("/api/save", json={"edits": [connections]}, headers=who)

        assert save(1, editor, location="other:crm").status_code == 403
        for cells in ({"location": "other:crm"}, {"options": "arguments=path=x"}, {"connection": "new"}):
            assert "names code to run" in save(1, admin, **cells).json()["message"]
        assert save(0, admin, location="inbox").status_code == 200
        tables = edit(api, "tables", headers=editor)
        tables["rows"].append(
            {"table": "people", "connection": "crm", "object": "people", "options": "arguments=a=1"}
        )
        assert api.post("/api/save", json={"edits": [tables]}, headers=editor).status_code == 422
        del tables["rows"][-1]["options"]
        assert api.post("/api/save", json={"edits": [tables]}, headers=editor).status_code == 200


def test_a_release_ships_the_code_and_no_secret(lake):
    write_crm(lake, [])
    lake.write("ingestion/crm/token.json", "{}")
    shipped = [name for name in project_files(Project(lake.root)) if name.startswith(("ingestion", ".dlt"))]
    assert shipped == ["ingestion/crm/__init__.py", "ingestion/crm/data.py"]


class Crm(Driver):
    kills, shows_deletes = 1, False

    def __init__(self, lake):
        self.lake, self.people, self.clock = lake, {}, 0
        write_crm(lake, [])
        self.connection = {"kind": "dlt", "location": "ingestion/crm/__init__.py:crm"}
        self.table, self.secrets = {"object": "people"}, {"api_key": "another-key"}

    def put(self, items):
        self.clock += 1
        self.people |= {id_: (id_, name, self.clock) for id_, name in items.items()}
        put(self.lake, *self.people.values())

    @contextmanager
    def disturbed(self):
        put(self.lake, *self.people.values(), (0, "boom", self.clock))
        yield
        self.put({})


def test_contract(lake, monkeypatch):
    check_contract(lake, Crm(lake), monkeypatch)
