import json
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from lakemill.onboard import onboard
from lakemill_sources.sql.sessions import close_idle
from tests.sources.sql import oracle_model, tds
from tests.sources.sql.sqlserver_model import PASSWORD, SqlServerModel
from tests.support import needs
from tests.support.postgres import postgres


def connect(lake, kind, location):
    lake.write("seeds/connections.csv", f"connection,kind,location\ndb,{kind},{location}\n")


def shop(lake, script):
    connect(lake, "sql", "sqlite:///shop.db")
    with closing(sqlite3.connect(lake.root / "shop.db")) as db:
        db.executescript(script)


def edit(lake, seed, old, new):
    file = lake.root / f"seeds/d/d_{seed}.csv"
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new), encoding="utf-8")


def drop_lines(lake, seed, words):
    lines = (lake.root / f"seeds/d/d_{seed}.csv").read_text(encoding="utf-8").splitlines(keepends=True)
    lake.write(f"seeds/d/d_{seed}.csv", "".join(line for line in lines if words not in line))


def test_chinook_reaches_silver_with_no_hand_edits(lake, seed_rows):
    connect(lake, "sql", f"sqlite:///{needs.shared_data('chinook') / 'chinook.sqlite'}")
    lake.cli("onboard", "db", "--domain", "d")
    lake.cli("run")
    tables = [name for (name,) in seed_rows("tables", "table")]
    counts = lake.rows(" union all ".join(f"select count(*) from d_silver.{name}" for name in tables))
    assert (len(tables), sum(count for (count,) in counts)) == (11, 15_607)
    assert lake.rows("select sum(total), sum(len(_warnings)) from d_silver.invoice")[0][0] == Decimal(
        "2328.60"
    )
    assert seed_rows("rules", "argument", column="reports_to") == [("employee.employee_id",)]


def test_postgres_catalogue(lake, seed_rows, monkeypatch):
    with postgres() as pg:
        pg.execute("""
            create schema sales;
            create table sales."Customers" ("Code" text not null unique, "Notes" text, seen text, score real);
            insert into sales."Customers" values ('a', 'ann@example.org', '31.01.2026');
            comment on column sales."Customers".seen is '=last visit';
            create type sales.mood as enum ('ok', 'so;so');
            create table sales.orders (
                mood sales.mood,
                id serial primary key, customer text references sales."Customers" ("Code"),
                status varchar(9) not null check (status in ('new', 'a|b')),
                qty int check (qty > 0 and qty <= 99),
                total numeric(9,2) check (total between -1.5 and 100), tags text[], updated_at timestamptz,
                unique (customer, id)
            );
            insert into sales.orders (status, updated_at) select 'new', now() from generate_series(1, 10001);
            create table sales.events (at date) partition by range (at);
            create table sales.events_rest partition of sales.events default;
            create view sales.broken as select 1 / (id - 1) as n from sales.orders
        """)
        monkeypatch.setenv("SOURCES__DB__PASSWORD", pg.password)
        connect(lake, "sql", pg.location())
        assert "schema.*" in lake.cli("onboard", "db", "-d", "d", expect=1).output
        output = lake.cli("onboard", "db", "-d", "d", "--tables", "SALES.*", expect=1).output
        assert "sales.broken: Cannot read" in output
        lake.cli("ingest")
        close_idle()
    assert seed_rows("tables", "table object load keys cursor options") == [
        ("customers", "sales.Customers", "full", "Code", "", "columns=listed"),
        ("events", "sales.events", "full", "", "", "columns=listed"),
        ("orders", "sales.orders", "incremental", "id", "updated_at", "columns=listed"),
    ]
    assert seed_rows("columns", "column type format tags description", table="customers") == [
        ("code", "text", "", "", ""),
        ("notes", "text", "", "pii", ""),
        ("seen", "date", "d.M.yyyy", "", '"=last visit"'),
        ("score", "double", "", "", ""),
    ]
    assert set(seed_rows("rules", "column rule argument action", table="orders")) == {
        ("status", "not_null", "", "quarantine"),
        ("status", "in_list", 'new|"a|b"', "warn"),
        ("customer", "unique", "id", "quarantine"),
        ("customer", "references", "customers.code", "warn"),
        ("qty", "check", '("qty" > 0)', "quarantine"),
        ("qty", "max", "99", "quarantine"),
        ("total", "min", "-1.5", "quarantine"),
        ("total", "max", "100", "quarantine"),
        ("mood", "in_list", 'ok|"so;so"', "warn"),
    }


def test_a_numeric_with_no_precision_keeps_its_digits(lake, monkeypatch):
    with postgres() as pg:
        pg.execute("create table t (n numeric); insert into t values (0.000000000001234), (12345.5)")
        monkeypatch.setenv("SOURCES__DB__PASSWORD", pg.password)
        connect(lake, "sql", pg.location())
        lake.cli("onboard", "db", "-d", "d")
        lake.cli("run")
        close_idle()
    assert lake.rows("select n from d_silver.t order by 1") == [
        (Decimal("1.234e-12"),),
        (Decimal("12345.5"),),
    ]


def test_sql_server_catalogue(lake, seed_rows, monkeypatch):
    model = SqlServerModel()
    model.create("Lots", cdc=True, grade="nvarchar(9)")
    model.create("Tests", lot="int", rv="timestamp")
    model.sql("""
        update state set tracked = false;
        insert into sys.foreign_key_columns values (7, 1, 2, 2, 1, 1);
        insert into sys.check_constraints values
            (1, 'grades', '([grade]=N''B'' OR [grade]=''A'')', 0, 0), (2, 'untrusted', '([lot]>=(5))', 0, 1);
        insert into sys.extended_properties values (1, 1, 0, 'MS_Description', 'Seed lots')
    """)
    monkeypatch.setenv("SOURCES__DB__PASSWORD", PASSWORD)
    with tds.serve(PASSWORD, model.session) as port:
        connect(lake, "sqlserver", f"reader@127.0.0.1:{port}/erp?Encrypt=no")
        lake.cli("onboard", "db", "-d", "d")
        close_idle()
    assert seed_rows("tables", "table load keys cursor description") == [
        ("lots", "cdc", "id", "", "Seed lots"),
        ("tests", "full", "id", "rv", ""),
    ]
    assert seed_rows("rules", "column rule argument") == [
        ("grade", "in_list", "B|A"),
        ("lot", "references", "lots.id"),
    ]


def test_columns_that_cdc_does_not_capture_are_left_out(lake, seed_rows, monkeypatch):
    model = SqlServerModel()
    for table in ("Lots", "Loose"):
        model.create(table, cdc=True, grade="nvarchar(9)")
        model.add_column(table, "late", "int")
        model.put(table, id=1, grade="A", late=1)
    model.sql("""
        delete from cdc.captured_columns where object_id = 102 and column_name = 'id';
        insert into sys.foreign_key_columns values (7, 1, 1, 3, 2, 1);
        insert into sys.check_constraints values (1, 'positive', '([late]>=(0))', 0, 0);
        insert into sys.extended_properties values (1, 1, 3, 'MS_Description', 'Of the column')
    """)
    monkeypatch.setenv("SOURCES__DB__PASSWORD", PASSWORD)
    with tds.serve(PASSWORD, model.session) as port:
        connect(lake, "sqlserver", f"reader@127.0.0.1:{port}/erp?Encrypt=no")
        output = " ".join(lake.cli("onboard", "db", "-d", "d").output.split())
        lake.cli("ingest")
        close_idle()
    assert "CDC does not capture them: late" in output
    assert seed_rows("tables", "table load description") == [("loose", "full", ""), ("lots", "cdc", "")]
    assert seed_rows("columns", "table", column="late") == [("loose",)]
    assert seed_rows("rules", "column") == []


def test_oracle_catalogue(lake, seed_rows, monkeypatch, tmp_path):
    server, number, text = oracle_model.OracleModel(tmp_path, monkeypatch), ("NUMBER", 9, 0), ("VARCHAR2",)
    server.create("LOTS", LOT_ID=number, CODE=text, KG=("NUMBER", 9, 2), LAST_UPDATE_DATE=("DATE",))
    server.create("TESTS", ID=number, LOT=number)
    server.create("DR$LOTS$I", TOKEN=text)
    server.put("LOTS", 1, "a", "2.5", "2026-01-01 10:00:00")
    server.constrain("TESTS", "OF_LOT", "R", "LOT", r_constraint_name="LOTS_PK")
    server.constrain("LOTS", "SYS_C1", "C", "CODE", search_condition='"CODE" IS NOT NULL')
    server.constrain("LOTS", "WEIGHS", "C", "KG", search_condition="kg >= 0")
    server.constrain("LOTS", "LATE", "C", "KG", search_condition="kg <= 1", validated="NOT VALIDATED")
    server.sql("update all_tab_columns set nullable = 'N' where column_name = 'CODE'")
    server.sql("insert into all_indexes (table_name, index_name) values ('LOTS', 'LOTS_U1')")
    server.sql("insert into all_ind_columns values ('LOTS_U1', 'CODE', 1, 'ERP')")
    server.sql("insert into all_tab_comments values ('ERP', 'LOTS', 'Seed lots'), ('ERP', 'TESTS', null)")
    server.sql("insert into all_col_comments values ('ERP', 'LOTS', 'KG', 'Net')")
    server.sql("""insert into all_synonyms values
        ('APPS', 'LOTS', 'ERP', 'LOTS', null), ('APPS', 'A_PACKAGE', 'ERP', 'BILLING', null)""")
    monkeypatch.setenv("SOURCES__DB__PASSWORD", oracle_model.PASSWORD)
    connect(lake, "oracle", "erp@127.0.0.1/orcl")
    lake.cli("onboard", "db", "-d", "d")
    lake.cli("ingest")
    connect(lake, "oracle", "apps@127.0.0.1/orcl")
    by_synonym = onboard(lake.project, "db", "e", dry_run=True)
    close_idle()
    assert [(row["object"], row["keys"]) for row in by_synonym.added["tables"]] == [("LOTS", "LOT_ID")]
    assert not by_synonym.failures
    assert seed_rows("tables", "table keys cursor description") == [
        ("lots", "LOT_ID", "LAST_UPDATE_DATE", "Seed lots"),
        ("tests", "ID", "", ""),
    ]
    assert seed_rows("columns", "type description", column="kg") == [("decimal(9,2)", "Net")]
    assert seed_rows("rules", "column rule argument") == [
        ("code", "not_null", ""),
        ("code", "unique", ""),
        ("kg", "min", "0"),
        ("lot", "references", "lots.lot_id"),
    ]


def test_running_again_keeps_edits_and_deletions(lake, seed_rows):
    shop(
        lake,
        """create table Farms (Id integer primary key, Name text not null, Size int not null, Secret text);
        create table Junk (x)""",
    )
    lake.cli("onboard", "db", "-d", "d")
    for seed in ("tables", "columns", "rules"):
        drop_lines(lake, seed, "junk") if seed != "rules" else drop_lines(lake, seed, "size")
        edit(lake, seed, "farms,", "sites,")
    drop_lines(lake, "columns", "secret")
    edit(lake, "columns", "sites,id,Id,integer", "sites,site_id,Id,text")
    edit(lake, "rules", "quarantine", "fail")
    before = {file: file.read_bytes() for file in (lake.root / "seeds/d").iterdir()}
    assert "Nothing new" in lake.cli("onboard", "db", "-d", "d").output
    assert before == {file: file.read_bytes() for file in before}

    shop(
        lake,
        """alter table Farms add Region text not null default 'n';
        create table Fields (Id integer primary key, Farm integer references farms)""",
    )
    lake.cli("onboard", "db", "-d", "d")
    assert seed_rows("columns", "column", table="sites") == [("site_id",), ("name",), ("size",), ("region",)]
    assert seed_rows("rules", "table column rule argument action") == [
        ("sites", "name", "not_null", "", "fail"),
        ("sites", "region", "not_null", "", "quarantine"),
        ("fields", "farm", "references", "sites.site_id", "warn"),
    ]
    lake.cli("onboard", "db", "-d", "d", "--tables", "junk")
    assert seed_rows("columns", "column", table="junk") == [("x",)]


def test_cycles_and_awkward_names(lake, seed_rows):
    shop(
        lake,
        """create table a (id integer primary key, b references b, boss references a);
        create table b (id integer primary key, a references a);
        create table "2026 Préis.liste" ("OrderId", "order_id", "数量", "%", "=cmd", "a,b" text primary key);
        create table "価格" (x); create table "数量" (x)""",
    )
    result = onboard(lake.project, "db", "d")
    assert not result.failures
    assert seed_rows("rules", "table argument") == [("a", "a.id"), ("a", "b.id")]
    assert any("already waits for b" in note for note in result.notes)
    assert seed_rows("columns", "column", table="table_2026_preis_liste") == [
        (name,) for name in ("order_id_2", "order_id", "数量", "column", "cmd", "a_b")
    ]
    lake.cli("ingest")


def test_nothing_is_written_on_a_dry_run_or_a_mistake(lake):
    shop(lake, "create table t (id integer primary key)")
    assert "Would add" in lake.cli("onboard", "db", "-d", "d", "--dry-run").output
    assert 'Did you mean "db"' in lake.cli("onboard", "dbb", "-d", "d", expect=2).output
    assert "cannot name a domain" in lake.cli("onboard", "db", "-d", "../d", expect=2).output
    lake.cli("onboard", "db", "-d", "d", "--options", "parallel=many", expect=2)
    assert [path.name for path in lake.project.seeds.iterdir()] == ["connections.csv"]


@pytest.mark.parametrize(
    ("memory", "words"), [(json.dumps({"format": 2}), "newer lakemill"), ("<<<", "damaged")]
)
def test_a_memory_that_cannot_be_read_is_refused(lake, memory, words):
    shop(lake, "create table t (id integer primary key)")
    lake.cli("onboard", "db", "-d", "d")
    lake.write("seeds/_onboarded/d.json", memory)
    assert words in lake.cli("onboard", "db", "-d", "d", expect=2).output


def test_a_table_that_is_already_in_the_warehouse(lake, seed_rows):
    from lakemill.warehouse import connect as warehouse_of

    with warehouse_of(lake.project) as warehouse:
        warehouse.execute("create schema landing; create table landing.lots as select 1 as lot_id, 2.5 as kg")
    connect(lake, "table", "landing")
    lake.cli("onboard", "db", "-d", "d")
    lake.cli("ingest")
    assert seed_rows("tables", "object keys") == [("lots", "lot_id")]
    assert lake.rows("select kg from d_bronze.lots") == [(Decimal("2.5"),)]


def test_a_name_with_a_dot_goes_in_brackets(lake, seed_rows):
    shop(lake, 'create table "a.b]" (id int primary key); insert into "a.b]" values (1)')
    lake.cli("onboard", "db", "-d", "d")
    assert seed_rows("tables", "table object") == [("a_b", "[a.b]]]")]
    lake.cli("ingest")
    assert lake.rows("select id from d_bronze.a_b") == [(1,)]
