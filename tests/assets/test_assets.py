"""`lakemill assets`, through the real SDK, against the workspace fake."""

import json
import time
from dataclasses import replace

import pytest

from lakemill.databricks import assets
from tests.support.sail import databricks_on_sail
from tests.support.workspace import fake_workspace

HEADER = "asset,kind,owner,environments,permissions,options\n"
SPACE_ROW = "Sales questions,genie,ana@example.com,dev|test|prod,analysts=run|Bo@example.com=edit,\n"
BOARD_ROW = "Sales board,dashboard,sales team,dev|prod,analysts=view,\n"
QUERY = (
    "select 'dev.x' as tag, s.amount -- from dev\nfrom dev.gold.sales s\njoin dev_archive.gold.old using (id)"
)


def space(advice="Prefer dev.gold.sales to dev_archive.gold.old; see dev.example.com."):
    join = {"left": {"identifier": "dev.gold.sales"}, "right": {"identifier": "dev_archive.gold.old"}}
    return {
        "version": 2,
        "data_sources": {
            "tables": [{"identifier": "dev.gold.sales"}, {"identifier": "dev_archive.gold.old"}]
        },
        "instructions": {
            "text_instructions": [{"id": "a" * 32, "content": [advice]}],
            "example_question_sqls": [{"id": "b" * 32, "question": ["How much?"], "sql": [QUERY]}],
            "join_specs": [{"id": "c" * 32, **join, "sql": ["`sales`.id =\n`old`.id", "--rt=MANY_TO_ONE--"]}],
        },
        "benchmarks": {
            "questions": [
                {
                    "id": "d" * 32,
                    "question": ["All?"],
                    "answer": [{"format": "SQL", "content": ["select * from `dev`.gold.sales"]}],
                }
            ]
        },
    }


def board(extra=""):
    query = {"datasetName": "whole", "fields": [{"name": "total", "expression": "SUM(`amount`)"}]}
    widget = {
        "queries": [{"query": query}],
        "spec": {"version": 2, "encodings": {"value": {"fieldName": "total"}}},
    }
    return {
        "datasets": [
            {"name": "whole", "query": f"select *\nfrom DEV.gold.sales where id = :id{extra}"},
            {"name": "short", "queryLines": ["select * ", "from gold.sales"]},
        ],
        "pages": [{"name": "first", "layout": [{"widget": widget}]}],
    }


@pytest.fixture
def authored(lake, workspace):
    """A space and a dashboard in dev, registered and pulled."""
    workspace.catalogs["dev_archive"] = type(workspace.catalogs["dev"])("dev_archive", "")
    for name, table in (("dev", "sales"), ("prod", "sales"), ("dev_archive", "old")):
        workspace.catalogs[name].query(f"create schema gold; create table gold.{table} (id int, amount int)")
    lake.write("seeds/assets.csv", HEADER + SPACE_ROW + BOARD_ROW)
    drafts = add_space(workspace, "Sales questions", space()), add_board(workspace, "Sales board", board())
    lake.cli("assets", "pull")
    return drafts


def add_space(workspace, title, body):
    request = {"title": title, "serialized_space": json.dumps(body), "warehouse_id": "dev_warehouse"}
    return workspace.create_space(request | {"parent_path": "/Workspace/Users"})


def add_board(workspace, title, body):
    request = {
        "display_name": title,
        "serialized_dashboard": json.dumps(body),
        "warehouse_id": "dev_warehouse",
    }
    return workspace.create_dashboard(request | {"parent_path": "/Workspace/Users"})


def in_prod(things):
    (only,) = [each for each in things.values() if each["parent_path"] == "/lakemill/prod/assets"]
    return only


def advice(workspace):
    return json.loads(in_prod(workspace.spaces)["serialized_space"])["instructions"]["text_instructions"][0][
        "content"
    ]


def edit(thing, text):
    body = json.loads(thing["serialized_space"])
    body["instructions"]["text_instructions"][0]["content"] = [text]
    thing.update(serialized_space=json.dumps(body), etag=text)


def promote(lake, *arguments, expect=0):
    return lake.cli("assets", "promote", "--target", "prod", *arguments, expect=expect).output


def test_a_space_promoted_twice_is_mapped_once_and_exists_once(lake, workspace, authored):
    assert "would be created" in promote(lake, "--dry-run")
    assert workspace.writes == [] and "ops" not in workspace.catalogs["prod"].schemas()
    output = promote(lake)
    assert "dev_archive.gold.old was left as it is" in output
    workspace.writes.clear()
    assert promote(lake).count(": unchanged in prod") == 2
    assert workspace.writes == []

    promoted = in_prod(workspace.spaces)
    body = json.loads(promoted["serialized_space"])
    assert promoted["warehouse_id"] == "prod_warehouse"
    assert [t["identifier"] for t in body["data_sources"]["tables"]] == [
        "dev_archive.gold.old",
        "prod.gold.sales",
    ]
    assert "".join(body["instructions"]["example_question_sqls"][0]["sql"]) == QUERY.replace(
        "dev.gold", "prod.gold"
    )
    assert advice(workspace) == ["Prefer prod.gold.sales to dev_archive.gold.old; see dev.example.com."]
    assert body["instructions"]["join_specs"][0]["left"] == {"identifier": "prod.gold.sales"}
    assert body["benchmarks"]["questions"][0]["answer"][0]["content"] == ["select * from `prod`.gold.sales"]
    assert workspace.permissions[promoted["space_id"]] == [
        {"user_name": "ana@example.com", "permission_level": "CAN_RUN"},
        {"group_name": "analysts", "permission_level": "CAN_RUN"},
        {"user_name": "bo@example.com", "permission_level": "CAN_EDIT"},
        {"user_name": "deployer@example.com", "permission_level": "CAN_MANAGE"},
    ]
    assert lake.cli("assets", "pull").output.count("unchanged") == 2


def test_both_datasets_of_a_dashboard_read_production_with_the_viewers_rights(lake, workspace, authored):
    promote(lake, "sales_board")
    published = in_prod(workspace.published)
    whole, short = json.loads(published["serialized_dashboard"])["datasets"]
    assert whole["queryLines"] == ["select *\n", "from prod.gold.sales where id = :id"]
    assert short == {"name": "short", "catalog": "prod", "queryLines": ["select * ", "from gold.sales"]}
    assert (published["embed_credentials"], published["warehouse_id"]) == (False, "prod_warehouse")

    before = (lake.root / "assets/sales_board.dashboard.json").read_text().splitlines()
    authored[1].update(workspace._draft({"serialized_dashboard": json.dumps(board(" limit 5"))}))
    lake.cli("assets", "pull")
    after = (lake.root / "assets/sales_board.dashboard.json").read_text().splitlines()
    assert sum(old != new for old, new in zip(before, after, strict=True)) == 1

    workspace.refused["publish"] = 403
    assert "Databricks refused" in promote(lake, "Sales board", expect=1)
    workspace.refused.clear()
    promote(lake, "Sales board")
    assert "limit 5" in in_prod(workspace.published)["serialized_dashboard"]


def test_a_missing_table_refuses_that_asset_before_anything_is_written(lake, workspace, authored):
    output = lake.cli("assets", "promote", "--target", "test", expect=1).output
    assert "test lacks test.gold.sales" in output and "Sales board" not in output
    assert workspace.writes == []


def test_an_edit_in_the_target_is_kept_pulled_or_overwritten_and_then_restored(lake, workspace, authored):
    promote(lake, "sales_questions")
    edit(in_prod(workspace.spaces), "Mended in prod.gold.sales.")
    assert "it was edited in prod" in promote(lake, "sales_questions", expect=1)
    assert advice(workspace) == ["Mended in prod.gold.sales."]

    promote(lake, "sales_questions", "--force")
    assert advice(workspace)[0].startswith("Prefer")
    lake.cli("assets", "rollback", "sales_questions", "-t", "prod")
    assert advice(workspace) == ["Mended in prod.gold.sales."]

    edit(in_prod(workspace.spaces), "Again in prod.gold.sales.")
    lake.cli("assets", "pull", "sales_questions", "--target", "prod")
    assert "Again in dev.gold.sales." in (lake.root / "assets/sales_questions.genie.json").read_text()
    assert "adopt" in promote(lake, "sales_questions")


def test_an_edit_made_during_the_promotion_survives(lake, workspace, authored):
    promote(lake, "sales_questions")
    edit(authored[0], "Second.")
    lake.cli("assets", "pull")
    workspace.before["update_space"] = lambda: edit(in_prod(workspace.spaces), "Just now.")
    assert "it has changed" in promote(lake, "sales_questions", expect=1)
    assert "it was edited in prod" in promote(lake, "sales_questions", expect=1)
    assert advice(workspace) == ["Just now."]


def test_rollback_twice_changes_nothing_and_the_history_names_each_step(lake, workspace, authored):
    for text in ("First.", "Second.", "Third."):
        edit(authored[0], text)
        lake.cli("assets", "pull")
        promote(lake, "sales_questions")
    rollback = ("assets", "rollback", "Sales questions", "--target", "prod")
    lake.cli(*rollback)
    assert "unchanged" in lake.cli(*rollback).output
    assert advice(workspace) == ["Second."]
    first = assets.history(replace(lake.project, target="prod"), "sales_questions")[0]
    lake.cli(*rollback, "--to", first.entry)
    assert advice(workspace) == ["First."]
    assert "no such earlier version" in lake.cli(*rollback, "--to", "99", expect=1).output
    history = lake.cli("assets", "history", "sales_questions", "-t", "prod").output.splitlines()[1:]
    assert [line.split()[1] for line in history] == ["promote"] * 3 + ["rollback"] * 2


def test_the_button_is_the_owners_and_takes_the_latest_draft(lake, workspace, authored):
    prod = replace(lake.project, target="prod")
    with pytest.raises(assets.NotOwner):
        assets.promote_as_owner(prod, "sales_questions", "bo@example.com", ["sales team"])
    edit(authored[0], "Fresh.")
    assert assets.promote_as_owner(prod, "sales_questions", "Ana@example.com").status == "created"
    assert advice(workspace) == ["Fresh."]
    assert [entry.run_by for entry in assets.history(prod, "sales_questions")] == ["Ana@example.com"]
    assert assets.promote_as_owner(prod, "sales_board", "bo@example.com", ["sales team"]).status == "created"

    workspace.permissions[in_prod(workspace.spaces)["space_id"]] += [
        {"group_name": "x", "permission_level": "CAN_RUN"}
    ]
    assert assets.promote(prod, ["sales_questions"])[0].changes == ("take CAN_RUN from x",)


def test_inventory(lake, workspace, authored):
    promote(lake)
    lake.write(
        "seeds/assets.csv", HEADER + SPACE_ROW + "Sales board,dashboard,,dev|prod,,\nGone,genie,x,dev,,\n"
    )
    workspace.conversations[authored[0]["space_id"]] = [1, 2, 3, round(time.time() * 1000)]
    add_space(workspace, "Bo's experiment", space())
    add_board(workspace, "Copy of Sales board", {"datasets": []})
    findings = {each.title: each.findings for each in assets.inventory(replace(lake.project, target="dev"))}
    stray, unknown = ["not registered", "no owner"], "use unknown without access to system.access.audit"
    assert findings == {
        "Sales questions": [],
        "Gone": ["absent"],
        "Bo's experiment": [*stray, "unused for 90 days", 'looks like a copy of "Sales questions"'],
        "Sales board": ["no owner", unknown],
        "Copy of Sales board": [*stray, unknown, 'looks like a copy of "Sales board"'],
    }
    assert "Sales questions  " not in lake.cli("assets", "inventory", "-t", "dev").output

    listed = assets.inventory(replace(lake.project, target="prod"))
    twins = {each.id: each.findings for each in listed if each.title == "Sales questions"}
    assert twins == {
        authored[0]["space_id"]: ["not promoted: the author's original, or made by hand"],
        in_prod(workspace.spaces)["space_id"]: ["unused for 90 days"],
    }


def test_a_title_that_is_misspelt_or_shared_is_explained(lake, workspace, authored):
    twin = add_space(workspace, "Sales questions", space("Another."))
    lake.write("seeds/assets.csv", HEADER + SPACE_ROW + BOARD_ROW.replace("board,dash", "bord,dash"))
    output = lake.cli("assets", "pull", expect=1).output
    assert f"id={twin['space_id']}" in output and 'Did you mean "Sales board"?' in output
    lake.write("seeds/assets.csv", HEADER + SPACE_ROW.strip() + f"id={twin['space_id']}")
    assert "changed" in lake.cli("assets", "pull").output


def test_check_reports_every_mistake_of_the_seed(lake):
    rows = "A,report,x,dev,,\nB,genie,x,dev|local,,\nC,genie,x,dev,analysts=rn,\nc,genie,x,dev,analysts,\n"
    lake.write("seeds/assets.csv", HEADER + rows)
    lines = lake.cli("check", expect=2).output.splitlines()
    assert [line.split(":")[1] for line in lines] == ["2", "3", "4", "5", "5"]
    assert 'Did you mean "run"?' in lines[2]


def test_a_wrong_token_is_not_shown(lake, workspace, authored, monkeypatch):
    monkeypatch.setenv("DATABRICKS_TOKEN", "stale-secret")
    output = lake.cli("assets", "pull", expect=1).output
    assert "Invalid access token" in output and "stale-secret" not in output


def test_the_log_and_its_lock_work_on_sail(lake, tmp_path):
    lake.write("seeds/assets.csv", HEADER + BOARD_ROW)
    with databricks_on_sail(tmp_path / "sail"), fake_workspace(tmp_path, sql=False) as workspace:
        add_board(workspace, "Sales board", {"datasets": [{"name": "d", "query": "select 'Köln'"}]})
        lake.cli("assets", "pull")
        promote(lake)
        (entry,) = assets.history(replace(lake.project, target="prod"), "sales_board")
        output = lake.cli(
            "assets", "rollback", "sales_board", "-t", "prod", "--to", entry.entry, "--dry-run"
        ).output
    assert "unchanged in prod" in output


def test_a_space_of_the_same_title_that_cannot_be_edited_is_passed_over(lake, workspace, authored):
    workspace.run_only.add(add_space(workspace, "Sales questions", space("Someone else's."))["space_id"])
    assert "failed" not in lake.cli("assets", "pull").output
    lake.cli("assets", "promote", "--target", "prod")
    workspace.run_only.add(authored[0]["space_id"])
    assert "may not edit" in lake.cli("assets", "pull", expect=1).output
