from datetime import UTC, datetime, timedelta

import pytest

from lakemill.governance.erasure.traces import remove_reports
from lakemill.seeds import select_tables
from lakemill.ui.report import gather
from lakemill.warehouse.duck import DuckWarehouse
from tests.report.past import invent_past
from tests.support.lake import Lake

MARKUP = "</script><b id=bold>$data &amp;"
SECTIONS = (
    "Overview",
    "Tables",
    "Rules",
    "Quarantine",
    "Validation",
    "Freshness",
    "Drift",
    "Lineage",
    "Runs",
)
RULES = """table,column,rule,argument,action
orders,qty,min,0,
orders,card,mask,,
orders,,row_count,100..,warn
old,day,freshness,2d,
recent,day,freshness,2h,
"""
MARTS = """mart,kind,name,expression,on
totals,from,o,orders,
totals,measure,qty,sum(o.qty),
doubled,from,o,orders,
doubled,join,t,twice,t.id = o.id
doubled,column,id,o.id,
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Two runs, an hour apart. The second meets a new column, a missing file and more bad rows."""
    lake = Lake.create(tmp_path_factory.mktemp("report") / "shop")
    lake.write("seeds/connections.csv", "connection,kind,location\nerp,files,data\n")
    rows = "".join(f"{name},erp,{name}.csv,,\n" for name in ("old", "recent", "gone", "twice"))
    lake.seed(
        "shop",
        tables=f"table,connection,object,options,description\norders,erp,orders*.csv,columns=all,{MARKUP}\n{rows}",
        columns="table,column,type,tags\norders,qty,integer,\norders,buyer,,pii\nold,day,date,\nrecent,day,timestamptz,\n",
        rules=RULES,
        marts=MARTS,
    )
    lake.write("models/shop/shop__by_hand.sql", "select count(*) as n from {{ ref('shop__totals') }}")
    lake.write("models/shop/shop__after_gone.sql", "select * from {{ ref('shop__gone') }}")
    lake.write(
        "data/orders1.csv",
        f"id,qty,card,buyer,note\n1,5,4111222233334444,Ann Lee,\n2,-1,5500111122223333,Bo Quist,{MARKUP}\n",
    )
    lake.write("data/old.csv", "id,day\n1,2020-01-01\n")
    lake.write("data/recent.csv", f"id,day\n1,{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}\n")
    lake.write("data/twice.csv", "id,n\n1,1\n1,2\n")
    gone = lake.write("data/gone.csv", "id,n\n1,1\n")
    lake.cli("run", expect=1)
    lake.rows("update ops.builds set built_at = built_at - interval 1 hour")
    lake.rows("update ops.loads set loaded_at = loaded_at - interval 1 hour")
    gone.unlink()
    lake.write(
        "data/orders2.csv", "id,qty,card,buyer,note,colour\n3,-2,1,Cy,,red\n4,-3,1,Cy,,red\n5,x,1,Cy,,red\n"
    )
    lake.cli("run", expect=1)
    return lake


def tables(lake):
    return {t["id"].partition(".")[2]: t for t in gather(lake.project, select_tables(lake.project))["tables"]}


def page_of(lake, *options):
    lake.cli("report", *options)
    return lake.root / "reports" / "local" / "index.html"


def visit(page, section):
    page.click(f"nav >> text={section}")
    page.wait_for_selector(f"nav [aria-current] >> text={section}")
    return page.inner_text("main")


def test_each_table_has_its_health_and_the_reason(shop):
    found = tables(shop)
    assert {name: table["health"] for name, table in found.items()} == {
        "orders": "warning",
        "old": "stale",
        "gone": "failed",
        "after_gone": "stale",
        "doubled": "failed",
        **dict.fromkeys(("recent", "twice", "totals", "by_hand"), "healthy"),
    }
    assert "gone.csv" in found["gone"]["problems"][0][1]
    assert "twice" in found["doubled"]["problems"][0][1]
    assert found["by_hand"]["parents"] == ["shop.totals"]


def test_reasons_trends_and_drift_are_counted(shop):
    orders = tables(shop)["orders"]
    assert orders["quarantined"] == 4
    assert {reason: n for reason, (n, *_) in orders["reasons"].items()} == {
        "qty: min 0": 3,
        "qty: type integer": 1,
    }
    assert orders["rules"]["qty: min 0"] == ["quarantine", 0, 1, 29, 3]
    assert [change[2:4] for change in orders["drift"]] == [["colour", "added"]]


def test_a_table_goes_stale_when_runs_stop(shop, monkeypatch):
    class Later(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(hours=3)

    monkeypatch.setattr("lakemill.ui.report.datetime", Later)
    assert tables(shop)["recent"]["health"] == "stale"


def test_masked_and_personal_values_are_not_in_the_file(shop):
    text = page_of(shop).read_text("utf-8")
    assert "orders1.csv" in text and "5500111122223333" not in text and "Quist" not in text
    assert "orders1.csv" not in page_of(shop, "--no-samples").read_text("utf-8")


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("seeds/shop/shop_rules.csv", RULES + "orders,note,mask,,\n"),
        ("seeds/access.csv", "object,column,kind,principals\nshop.silver.orders,note,mask,auditors\n"),
    ],
)
def test_protection_counts_before_a_run_applies_it(shop, file, content):
    try:
        shop.write(file, content)
        orders = tables(shop)["orders"]
    finally:
        (shop.root / file).unlink()
        shop.seed("shop", rules=RULES)
    assert orders["reasons"]["qty: min 0"] == [3] and "left out" in orders["unsampled"]


def test_the_page_shows_each_section_and_keeps_text_as_text(shop, opened):
    with opened(page_of(shop)) as page:
        shown = {section: visit(page, section) for section in SECTIONS}
        assert "Of 9 tables, 2 failed and 2 are stale." in shown["Overview"]
        assert "qty: min 0\tset aside\t4" in shown["Rules"]
        assert MARKUP in shown["Quarantine"] and "colour\tadded" in shown["Drift"]
        assert "row_count 100..\twarning" in shown["Validation"]
        assert "shop.old\tstale\t2d" in shown["Freshness"] and shown["Runs"].count("\tfailed\t") == 2
        visit(page, "Lineage")
        page.click(".graph a:has-text('orders')")
        page.wait_for_selector("h2:has-text('shop.orders')")
        assert MARKUP in page.inner_text(".verdict") and not page.query_selector("#bold")


def test_reports_of_a_part_stand_beside_the_whole_and_all_can_be_removed(shop):
    page_of(shop)
    assert "Tables: 1 stale." in shop.cli("report", "--select", "shop.old").output
    assert [page.name for page in remove_reports(shop.project)] == ["index.html", "only-shop.old.html"]
    assert not list((shop.root / "reports").rglob("*.html"))
    assert "ends in .html" in shop.cli("report", "-o", "seeds/connections.csv", expect=2).output


def test_an_empty_project_has_a_page(lake, opened):
    with opened(page_of(lake)) as page:
        assert "no tables yet" in page.inner_text("main")
        assert all(visit(page, section) for section in SECTIONS)
    assert not lake.project.database.exists()


def test_5000_tables_and_1000_runs_stay_small_and_can_be_searched(lake, opened, monkeypatch):
    invent_past(lake, domains=86, tables=58, runs=1000)
    statements, batches = [], DuckWarehouse.batches
    monkeypatch.setattr(DuckWarehouse, "batches", lambda *given: statements.append(given) or batches(*given))
    path = page_of(lake)
    assert len(statements) <= 20 and path.stat().st_size < 1_000_000
    with opened(path) as page:
        assert "Of 5,160 tables, 52 failed" in page.inner_text("main")
        for section in SECTIONS:
            visit(page, section)
            assert page.evaluate("document.querySelectorAll('*').length") < 5000
        page.fill("#search", "d85 table_57")
        page.wait_for_selector("main >> text=d85.table_57")
        assert page.locator("tbody tr").count() == 1
