"""Publishing and the pages' queries, through the Databricks connector's path."""

from dataclasses import replace

from lakemill.warehouse import connect
from tests.serve.shop import client
from tests.support.sail import databricks_on_sail


def test_a_databricks_target_is_published_and_browsed(shop, tmp_path):
    shop.seed("shop", marts="mart,kind,expression,options\nall_lots,from,lots,publish=parquet\n")
    shop.project = replace(shop.project, target="dev")
    with databricks_on_sail(tmp_path / "sail"):
        assert "Copies: 1 published" in shop.cli("run", "-t", "dev", "-s", "shop.*lots").output
        with connect(shop.project) as warehouse:
            assert warehouse.rows("select row_count from ops.publications") == [{"row_count": 1}]
        assert "1 unchanged" in shop.cli("publish", "-t", "dev").output
        with client(shop) as api:
            assert api.get("/api/marts/shop/all_lots/rows").json()["rows"] == [
                {"id": 1, "kg": 50, "name": "Köln"}
            ]
            listed = api.get("/api/tables?show=quarantined").json()
            assert [(t["name"], t["rows"], t["quarantined"]) for t in listed["tables"]] == [("lots", 1, 2)], (
                listed
            )
            asked = {"reason": "kg: max 100", "search": "150"}
            page = api.get("/api/tables/shop/lots/quarantine", params=asked).json()
            assert [row[:2] for row in page.get("rows", ())] == [["2", "150"]] and len(
                page["reasons"]
            ) == 2, page
            assert "'=1+1" in api.get("/api/tables/shop/lots/quarantine.csv").text
            assert api.get("/api/runs").json()["history"][0]["status"] == "succeeded"
            assert listed["tables"][0]["status"] == "warning"

            shop.write(
                "seeds/access.csv",
                "object,column,kind,principals,value\nshop.silver.lots,name,mask,buyers,***\n",
            )
            rows = [
                api.get(f"/api/tables/shop/lots/{part}").json()["rows"] for part in ("rows", "quarantine")
            ]
            assert [row[2] for page in rows for row in page] == ["***"] * 3
            assert api.get("/api/marts/shop/all_lots/rows").json()["rows"][0]["name"] is None
