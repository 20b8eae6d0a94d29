"""Who may do what."""

import pytest

from tests.assets.test_assets import HEADER, add_board, board
from tests.serve.shop import bearer, client, edit, ended
from tests.support.workspace import TOKEN, workspace  # noqa: F401


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--host 0.0.0.0", "needs authentication"),
        ("--auth token", "Nobody could sign in"),
        ("--host 0.0.0.0 --auth databricks", "Databricks App"),
        ("--review", "git repository"),
    ],
)
def test_an_unsafe_server_does_not_start(shop, arguments, message):
    assert message in shop.cli("serve", *arguments.split(), expect=2).output


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"origin": "http://localhost", "sec-fetch-site": "same-origin"}, 200),
        ({"origin": "http://localhost:9"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"host": "rebound.example", "sec-fetch-site": "same-origin"}, 403),
        ({"x-forwarded-for": "192.0.2.1"}, 403),
        ({"content-type": "text/plain"}, 415),
        ({"content-length": str(2**30)}, 413),
    ],
)
def test_only_its_own_pages_drive_it(api, headers, status):
    answer = api.post("/api/check", json={"edits": []}, headers=headers)
    assert answer.status_code == status
    assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]


def test_every_endpoint_needs_a_token_and_every_change_a_role(shop):
    reader = bearer(shop, "app", "reader")
    with client(shop, auth="token") as api:
        paths = api.get("/openapi.json").json()["paths"]
        calls = [(method, path) for path in paths for method in paths[path] if path != "/api/session"]
        assert len(calls) > 20
        for method, path in calls:
            assert (
                api.request(method, path, json={}, headers={"authorization": "Bearer x"}).status_code == 401
            )
            if method != "get":
                assert api.request(method, path, json={}, headers=reader).status_code == 403, path
        assert api.get("/api/tables", headers=reader).json()["total"] == 3
        assert api.get("/api/tables/shop/lots/rows", headers=reader).status_code == 403


def test_an_editor_stays_inside_the_connections(shop):
    editor, admin = bearer(shop, "ana", "editor"), bearer(shop, "bo", "admin")
    with client(shop, auth="token") as api:
        connections = edit(api, "connections", domain="", headers=admin)
        connections["rows"][0]["location"] = "."
        assert api.post("/api/save", json={"edits": [connections]}, headers=editor).status_code == 403
        assert api.post("/api/deploy", json={"target": "prod"}, headers=editor).status_code == 403
        for outside in ("../seeds/connections.csv", str(shop.root / "seeds/connections.csv"), "a\\..\\..\\b"):
            tables = edit(api, "tables", "lots", headers=editor)
            tables["rows"][0]["object"] = outside
            assert (
                "outside" in api.post("/api/save", json={"edits": [tables]}, headers=editor).json()["message"]
            )
            order = {"connection": "drop", "domain": "shop", "tables": [outside]}
            assert api.post("/api/onboard", json=order, headers=editor).status_code == 403
        marts = edit(api, "marts", headers=editor)
        marts["rows"][0]["options"] = "publish=csv:drop"
        assert "only an admin" in api.post("/api/save", json={"edits": [marts]}, headers=editor).text
        assert api.post("/api/save", json={"edits": [connections]}, headers=admin).status_code == 200
        assert api.get("/api/log", headers=admin).json()[0]["user"] == "bo"


def test_a_session_ends_with_its_user(shop):
    token = bearer(shop, "ana", "editor")["authorization"].split()[1]
    assert token not in (shop.project.store / "users.json").read_text("utf-8")
    with client(shop, auth="token") as api:
        cookie = api.post("/api/session", json={"token": token}).headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=strict" in cookie and token not in cookie
        assert api.get("/api/me").json()["name"] == "ana"
        shop.cli("serve", "remove-user", "ana")
        assert api.get("/api/me").status_code == 401


def test_as_a_databricks_app_the_owner_promotes_and_an_admin_deploys(shop, workspace):  # noqa: F811
    for name in ("dev", "prod"):
        workspace.catalogs[name].query("create schema gold; create table gold.sales (id int, amount int)")
    shop.write("seeds/assets.csv", HEADER + "Sales board,dashboard,ana@example.com,dev|prod,,\n")
    shop.write("seeds/connections.csv", "connection,kind,location\ndrop,files,/Volumes/prod/in/drop\n")
    add_board(workspace, "Sales board", board())
    shop.cli("sync")
    ana, bo = ({"x-forwarded-email": f"{name}@example.com"} for name in ("Ana", "bo"))
    with client(shop, auth="databricks", admins=("bo@*",)) as api:
        assert api.get("/api/me").status_code == 401
        assert (
            api.get("/api/me", headers=ana | {"x-forwarded-access-token": TOKEN}).json()["role"] == "reader"
        )
        assert [api.get("/api/assets", headers=who).json()[0]["is_yours"] for who in (ana, bo)] == [
            True,
            False,
        ]
        address, order = "/api/assets/sales_board/promote", {"target": "prod"}
        assert api.post(address, json=order, headers=bo).status_code == 403
        job = ended(api, api.post(address, json=order, headers=ana).json(), headers=ana)
        assert job["result"]["status"] == "created" and len(workspace.dashboards) == 2

        plan = ended(
            api, api.post("/api/deploy", json=order | {"dry_run": True}, headers=bo).json(), headers=bo
        )
        assert plan["result"]["changes"] and not workspace.jobs, plan
        assert (
            ended(api, api.post("/api/deploy", json=order, headers=bo).json(), headers=bo)["status"]
            == "succeeded"
        )
        assert workspace.jobs
        assert "does not last" in api.post("/api/save", json={"edits": []}, headers=bo).json()["message"]
