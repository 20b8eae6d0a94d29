"""The server beside a real warehouse: in a browser, and during builds."""

import csv
import subprocess
import sys
import threading
import time

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from tests.serve.shop import RULES, client, edit, ended, server, write_shop
from tests.serve.test_editing import git
from tests.support.kept import Kept
from tests.support.lake import Lake

SLOW = 180_000


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lake = write_shop(Lake.create(tmp_path_factory.mktemp("serve") / "project"))
    lake.cli("run")
    return Kept(lake)


@pytest.fixture
def shop(built):
    return built.afresh()


def test_from_a_quarantined_row_to_its_release(shop, page):
    with server(shop) as address:
        page.goto(address)
        page.get_by_role("row", name="shop / lots").get_by_role("link", name="2", exact=True).click()
        expect(page.get_by_role("cell", name="<b>bold</b>")).to_be_visible()
        page.get_by_role("link", name="kg: max 100").click()
        expect(page.locator("td.active")).to_have_text("100")

        page.keyboard.type("\nx\n")
        expect(page.locator(".problems")).to_contain_text("Rules, row 1")
        expect(page.get_by_role("button", name="Preview")).to_be_disabled()
        page.keyboard.press("Control+z")
        page.keyboard.press("ArrowUp")
        page.keyboard.type("200\n")
        expect(page.locator(".problems")).to_contain_text("No mistakes")

        page.get_by_role("button", name="Preview").click()
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("1 released from quarantine", timeout=SLOW)
        expect(dialog).to_contain_text("shop.total")
        assert shop.rows("select count(*) from shop_quarantine.lots") == [(2,)]

        dialog.get_by_label("Note").fill("Bigger bags")
        dialog.get_by_role("button", name="Save and run").click()
        expect(dialog).to_contain_text("Done in", timeout=SLOW)
        dialog.get_by_role("button", name="Close").click()
        page.get_by_role("link", name="Quarantine 1").click()
        expect(page.get_by_role("link", name="kg: min 0")).to_be_visible()
        expect(page.get_by_role("link", name="kg: max")).to_have_count(0)
        assert shop.rows("select id from shop_silver.lots order by id") == [(1,), (2,)]

        for name, text in {
            "Reports": "200",
            "Runs": "succeeded",
            "Edit log": "Bigger bags",
            "Operations": "No plant sites",
            "Deploy": "No assets yet",
            "API": "/api/marts/{domain}/{mart}/rows",
        }.items():
            page.locator("#top").get_by_role("link", name=name, exact=True).click()
            expect(page.locator("h1")).to_have_text(name)
            expect(page.locator("#page")).to_contain_text(text)

        # More rows than one page of the API holds.
        pq.write_table(
            pa.table({'a "b",\nc': range(100_002)}), shop.root / "published/local/shop/total.parquet"
        )
        page.goto(f"{address}/#/reports")
        with page.expect_download(timeout=SLOW) as download:
            page.get_by_role("button", name="Download CSV").click()
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            assert list(csv.reader(file)) == [['a "b",\nc'], *([str(n)] for n in range(100_002))]


def test_signing_in_pasting_from_excel_and_merging_with_a_colleague(shop, page):
    token = shop.cli("serve", "add-user", "ana", "--role", "editor").output.strip()
    with server(shop, "--auth", "token") as address:
        page.goto(f"{address}/#/edit?domain=shop&table=lots")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        page.locator('[data-at="3,1"]').click()
        page.evaluate("navigator.clipboard.writeText('name\\tupper\\r\\nname\\tnull_if\\t\"a b\"\\r\\n')")
        page.keyboard.press("Control+v")
        expect(page.locator(".problems")).to_contain_text("No mistakes")

        shop.seed("shop", rules=RULES.replace("100", "120"))
        page.keyboard.press("Control+s")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Merge with theirs").click()
        expect(page.locator('[data-at="0,3"]')).to_have_text("120")
        page.get_by_role("button", name="Save", exact=True).click()
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("Saved.")
    saved = (shop.root / "seeds/shop/shop_rules.csv").read_text("utf-8").splitlines()
    assert saved[1] == "lots,kg,max,120,ask Ana"
    assert saved[4:] == ["lots,kg,min,0,", "lots,name,upper,,", 'lots,name,null_if,"""a b""",']


def test_plain_dbt_builds_while_every_kind_of_page_is_being_read(shop):
    reads = (
        "tables",
        "tables/shop/lots/quarantine",
        "tables/shop/lots/rows",
        "marts/shop/total/rows",
        "runs",
    )
    statuses, done = [], threading.Event()
    with (
        server(shop) as address,
        httpx.Client(base_url=f"{address}/api/", timeout=60, trust_env=False) as api,
    ):

        def keep_reading():
            while not done.wait(0.2):
                statuses.extend(api.get(read).status_code for read in reads)

        assert api.get("tables").json()["counts"]["quarantined"] == 2
        reader = threading.Thread(target=keep_reading)
        reader.start()
        try:
            shop.seed("shop", rules=RULES.replace("100", "200"))
            shop.shell("dbt", "build", "--profiles-dir", ".")
        finally:
            done.set()
            reader.join()
        assert set(statuses) == {200}
        deadline = time.monotonic() + 60
        while api.get("tables").json()["counts"]["quarantined"] != 1:
            assert time.monotonic() < deadline
    assert not list((shop.project.work / "serve").rglob("*.duckdb"))


HOLDER = """
import duckdb, sys
held = duckdb.connect("warehouse/lakehouse.duckdb")
held.execute("delete from shop_quarantine.lots where kg = '-1'; begin; delete from shop_quarantine.lots")
print(flush=True)
sys.stdin.read()
"""


def test_pages_and_review_work_while_a_writer_holds_the_warehouse(shop):
    git(shop.root, "init", "-q")
    git(shop.root, "add", "seeds", "models", "macros", "expectations", "dbt_project.yml")
    git(shop.root, "commit", "-qm", "Start")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], cwd=shop.root, **pipes) as holder:
        holder.stdout.readline()
        with client(shop, review=True) as api:
            exported = api.get("/api/tables/shop/lots/quarantine.csv", params={"reason": "kg: max 100"})
            (row,) = csv.DictReader(exported.content.decode("utf-8-sig").splitlines())
            assert (row["name"], row["_errors"]) == ("'=1+1", '["kg: max 100"]')
            found = [
                api.get(f"/api/tables/shop/lots/quarantine?search={text}").json()["total"] for text in "5%"
            ]
            assert found == [1, 0]

            lots = edit(api, "rules", "lots")
            lots["rows"][0]["argument"] = "10"
            job = ended(api, api.post("/api/save", json={"edits": [lots]}).json()["job"])
    message = git(shop.root, "log", "-1", "--format=%B", job["result"]["branch"])
    assert "newly quarantined" in message and "shop.total" in message and "Köln" not in message


def test_no_sql_in_a_run_of_the_app_reads_the_hosts_files(shop, tmp_path):
    """Hand-written models pass no check of their SQL, so they show what the engine itself allows."""
    shop.write("private.txt", "private")
    shop.write("models/shop/shop__peek.sql", "select content from read_text('private.txt')")
    shop.write("models/shop/shop__allowed.sql", f"select content from read_text('{shop.root}/drop/lots.csv')")
    shop.write("drop/growers.csv", "id,name\n1,Ana\n2,Bo\n")
    with client(shop, sql_folders=(shop.root / "drop",)) as api:
        job = api.post("/api/runs", json={}).json()
        job = ended(api, job)
        assert job["status"] == "failed" and "disabled by configuration" in job["result"]["summary"], job
        rows = {table["name"]: table["rows"] for table in api.get("/api/tables").json()["tables"]}
        assert (rows["peek"], rows["allowed"], rows["growers"]) == (None, 1, 2)

        job = api.post("/api/runs", json={}).json()
        api.delete(f"/api/jobs/{job['id']}")
        assert ended(api, job)["status"] == "stopped"
