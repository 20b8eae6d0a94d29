"""Each action does what was shown, and says what it did."""

import json

import pytest
from playwright.sync_api import expect

from lakemill.ui.web import git as git_calls
from tests.assets.test_assets import HEADER, add_board, board, in_prod
from tests.serve.shop import RULES, client, edit, ended, server
from tests.serve.test_drafts import press, type_in
from tests.serve.test_editing import git, rules_file, save
from tests.support.workspace import workspace  # noqa: F401

SLOW = 180_000


def test_save_and_run_runs_all_that_a_pattern_touches_even_behind_another_run(shop, page):
    shop.write("drop/lots.csv", "id,grower\n1,7\n")
    shop.write("drop/growers.csv", "id,grower\n1,7\n")
    rules = (
        "table,column,rule,argument,value\n*,grower,pad_left,5,0\nlots,grower,references,growers.grower,\n"
    )
    shop.seed("shop", columns="table,column\n", marts="", rules=rules)
    with server(shop) as address:
        page.goto(f"{address}/#/edit?domain=shop&table=lots")
        type_in(page, "0,3", "6")
        page.request.post(f"{address}/api/runs", data={})
        press(page, "Save")
        press(page, "Save and run")
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("Run shop.growers, shop.lots")
        page.context.set_offline(True)
        expect(dialog).to_contain_text("Trying again")
        page.context.set_offline(False)
        press(page, "Close")
        expect(page.get_by_role("status")).to_contain_text("succeeded", timeout=SLOW)
        page.get_by_role("link", name="Show").click()
        expect(page.locator("#page")).to_contain_text("Done in")
    assert shop.rows("select grower from shop_silver.lots") == [("000007",)]


def test_a_table_is_run_with_the_rest_of_the_save_that_changed_it(shop, api):
    rules = edit(api, "rules", "lots")
    rules["rows"][1]["rule"] = "upper"
    assert save(api, rules).status_code == save(api, rules).status_code == 200
    job = api.post("/api/runs", json={"select": ["shop.lots"]}).json()
    api.delete(f"/api/jobs/{job['id']}")
    assert job["title"] == "shop.growers, shop.lots, shop.total"


def test_only_the_plan_that_was_read_is_delivered(shop, workspace):  # noqa: F811
    for name in ("dev", "prod"):
        workspace.catalogs[name].query("create schema gold; create table gold.sales (id int, amount int)")
    shop.write("seeds/assets.csv", HEADER + "Sales board,dashboard,ana@example.com,dev|prod,,\n")
    shop.write("seeds/connections.csv", "connection,kind,location\ndrop,files,/Volumes/prod/in/drop\n")
    add_board(workspace, "Sales board", board())
    shop.cli("sync")
    with client(shop, auth="databricks", admins=("ana@*",)) as api:
        api.headers["x-forwarded-email"] = "ana@example.com"

        def deliver(address, **order):
            return ended(api, api.post(f"/api/{address}", json={"target": "prod", **order}).json())

        def logged():
            return [entry["action"] for entry in api.get("/api/log").json()]

        plan = deliver("deploy", dry_run=True)["result"]["plan"]
        shop.seed("shop", rules=RULES.replace("100", "200"))
        shop.cli("sync")
        outdated = deliver("deploy", plan=plan)
        assert "has changed since" in outdated["message"] and not workspace.jobs and not logged()
        workspace.before["create_job"] = lambda: workspace.refused.update(create_job=403)
        partly = deliver("deploy", plan=outdated["result"]["plan"])
        assert partly["status"] == "failed" and partly["result"]["changes"], partly
        workspace.refused.clear()
        assert [deliver("deploy")["status"] for _ in range(2)] == ["succeeded"] * 2
        assert logged() == ["had nothing to deploy", "deployed", "partly deployed"]

        address = "assets/sales_board/promote"
        plan = deliver(address, dry_run=True)["result"]["plan"]
        (draft,) = workspace.dashboards.values()
        assert not list(shop.root.glob("assets/*.json"))
        draft["serialized_dashboard"] = json.dumps(board(" and id > 17"))
        outdated = deliver(address, plan=plan)
        assert "has changed since" in outdated["message"] and len(workspace.dashboards) == 1
        assert deliver(address, plan=outdated["result"]["plan"])["result"]["status"] == "created"
        assert "id > 17" in in_prod(workspace.dashboards)["serialized_dashboard"]


@pytest.mark.parametrize("is_clone", [True, False])
def test_a_proposal_is_followed_through_a_remote_that_rejects_lags_and_merges(
    shop, tmp_path, monkeypatch, is_clone
):
    shop.cli("sync")
    git(shop.root, "init", "-q", "-b", "main")
    git(shop.root, "add", "seeds", "models", "macros", "expectations", "dbt_project.yml")
    git(shop.root, "commit", "-qm", "Start")
    git(tmp_path, "clone", "-q", shop.root, remote := tmp_path / "remote")
    if not is_clone:
        (shop.root / ".git").rename(tmp_path / "unused")
    hook = remote / ".git/hooks/pre-receive"
    # What a preview adds to the commit has a test of its own.
    monkeypatch.setattr("lakemill.ui.web.routes.seeds._preview", lambda *given, **more: {"text": ""})
    with client(shop, review=True, remote=str(remote)) as api:

        def propose(argument):
            lots = edit(api, "rules", "lots")
            lots["rows"][0]["argument"] = argument
            return ended(api, save(api, lots).json()["job"])

        def states():
            assert api.post("/api/proposals/refresh", json={}).json() == {"notice": ""}
            return [entry["state"] for entry in api.get("/api/log").json()]

        hook.write_text("#!/bin/sh\necho No pushes today >&2\nexit 1\n", "utf-8")
        hook.chmod(0o755)
        assert "No pushes today" in propose("1")["message"]
        hook.write_text("#!/bin/sh\nexec >/dev/null 2>&1\nsleep 8\nexit 1\n", "utf-8")
        with monkeypatch.context() as hurried:
            hurried.setattr(git_calls, "GIT_SECONDS", 3)
            assert "did not end" in propose("1")["message"]
        hook.unlink()
        assert states() == []

        taken, refused = (propose(argument)["result"]["branch"] for argument in ("200", "300"))
        assert states() == ["proposed", "proposed"]
        git(remote, "merge", "--squash", taken)
        git(remote, "commit", "-qm", "Bigger bags")
        git(remote, "branch", "-D", taken, refused)
        assert states() == ["closed", "merged"] and "max,200" in rules_file(shop)

        (remote / "seeds/shop/shop_rules.csv").write_text(rules_file(shop).replace("200", "400"), "utf-8")
        git(remote, "commit", "-qam", "Bigger still")
        shop.seed("shop", rules=RULES.replace("100", "7"))
        assert "behind the main line" in api.post("/api/proposals/refresh", json={}).json()["notice"]
        assert "nothing was sent" in propose("8")["message"] and "max,7" in rules_file(shop)
