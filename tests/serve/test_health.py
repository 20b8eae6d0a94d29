"""The run's summary, the app and the report say the same of a project in trouble, at any width."""

import pytest
from playwright.sync_api import expect

from lakemill.seeds import select_tables
from lakemill.ui.report import gather
from tests.serve.shop import client, server
from tests.support.lake import Lake

MARTS = """mart,kind,name,expression,options
weights,from,,lots,publish=parquet
sizes,from,,bins,publish=parquet
odd,from,,growers,
odd,column,n,{},
after_odd,from,,odd,
"""
HEALTH = {
    "lots": "held",
    "weights": "stale",
    "odd": "failed",
    "after_odd": "stale",
    "growers": "warning",
    "by_hand": "healthy",
    "bins": "healthy",
    "sizes": "failed",
}


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """All is well. Then a source empties, a mart's SQL fails, and a copy cannot be written."""
    lake = Lake.create(tmp_path_factory.mktemp("health") / "project")
    lake.write("seeds/connections.csv", "connection,kind,location\ndrop,files,drop\n")
    lake.write("drop/lots.csv", "id,kg\n" + "".join(f"{n},5\n" for n in range(300)))
    lake.write("drop/growers.csv", "id,name,age\n1,Ana,30\n2,,40\n3,Cy,-1\n")
    lake.write("drop/bins.csv", "id,size\n1,1\n")
    lake.seed(
        "shop",
        tables="table,connection,object,keys\n"
        + "".join(f"{t},drop,{t}.csv,id\n" for t in ("lots", "growers", "bins")),
        columns="table,column,type\ngrowers,age,integer\n",
        rules="table,column,rule,argument,action\ngrowers,name,not_null,,warn\ngrowers,age,min,0,\n",
        marts=MARTS.format("age"),
    )
    lake.write("models/shop/shop__by_hand.sql", "select count(*) as n from {{ ref('shop__growers') }}")
    lake.cli("run")
    lake.write("drop/lots.csv", "id,kg\n1,5\n")
    lake.write("drop/bins.csv", "id,size\n1,2\n")
    lake.seed("shop", marts=MARTS.format("cast(name as integer)"))
    copy = lake.root / "published/local/shop/sizes.parquet"
    kept = copy.rename(copy.with_name("kept"))
    lake.write("published/local/shop/sizes.parquet/in_the_way", "")
    lake.summaries = [lake.cli("run", expect=1).output for _ in range(2)]
    copy.rename(copy.with_name("gone"))
    kept.rename(copy)
    return lake


def test_each_says_the_same_with_the_reason_and_since_when(troubled):
    report = {t["id"]: t for t in gather(troubled.project, select_tables(troubled.project))["tables"]}
    with client(troubled) as api:
        listed, copy = (api.get(f"/api/{page}").json() for page in ("tables", "marts/shop/sizes"))
        last, before, _ = api.get("/api/runs").json()["history"]
    app = {table["name"]: table for table in listed["tables"]}
    assert {name: table["status"] for name, table in app.items()} == HEALTH
    assert {name: report[f"shop.{name}"]["health"] for name in app} == HEALTH
    assert "Health (2 failed, 1 held, 2 stale, 1 warning, 2 healthy)" in troubled.summaries[1]
    assert listed["counts"] == {"tables": 8, "troubled": 5, "quarantined": 1, "warned": 1}
    for name in ("lots", "weights", "odd", "after_odd", "sizes"):
        first = app[name]["problems"][0]
        assert report[f"shop.{name}"]["problems"][0][1].startswith(first["reason"])
        assert f"shop.{name}: {first['reason']} Since 20" in troubled.summaries[1]
        assert before["started_at"] < first["since"] < last["started_at"], name
    assert (
        "cast to integer" in app["odd"]["message"] and app["after_odd"]["problems"][0]["cause"] == "shop.odd"
    )
    assert "--" not in app["lots"]["message"] and "Accept and run" in app["lots"]["message"]
    assert "shop.growers: name: not_null (1)" in troubled.summaries[0]
    assert report["shop.growers"]["warnings"] == {"name: not_null": 1}
    assert app["by_hand"]["built_at"] and (copy["is_current"], last["tables_failed"]) == (False, 2)


def test_on_a_phone_a_failure_leads_to_its_cause_and_nothing_overflows(troubled, page):
    def fits():
        return page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.set_viewport_size({"width": 390, "height": 800})
    with server(troubled) as address:
        page.goto(address)
        page.get_by_role("row", name="after_odd").get_by_role("link", name="Open it").click()
        expect(page.locator(".notice.bad")).to_contain_text("The build failed.")
        for name, text in {
            "tables": "need attention",
            "edit?domain=shop&table=growers&tab=rows": "name: not_null",
            "edit?domain=shop&table=growers&tab=quarantine": "age: min 0",
            "edit?tab=connections": "Files in a folder",
            "edit?domain=shop&table=lots": "Accept and run",
            "runs": "shop.odd failed",
            "onboard": "Or a workbook",
            "reports?mart=shop.nothing": "No such mart",
            "reports?mart=shop.weights": "may be out of date",
        }.items():
            page.goto(f"{address}/#/{name}")
            expect(page.locator("#page")).to_contain_text(text)
            assert fits(), name

        page.get_by_label("is", exact=True).fill("7")
        expect(page.get_by_role("button", name="Download CSV")).to_be_hidden()
        page.get_by_role("button", name="Show").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert len(download.value.path().read_text("utf-8-sig").splitlines()) == 2

    troubled.cli("report")
    report = (troubled.root / "reports/local/index.html").as_uri()
    for view, text in {
        "Overview": "It reads shop.odd",
        "Quarantine": "age: min 0",
        "Lineage": "after_odd",
    }.items():
        page.goto(f"{report}#view={view}")
        box = page.get_by_text(text).first.bounding_box()
        assert fits() and box["x"] + box["width"] <= 390 and box["height"] < 90, view
