"""Reading, checking and saving seeds."""

import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serve.shop import client, edit, ended
from tests.support.needs import missing


def rules_file(lake):
    return (lake.root / "seeds/shop/shop_rules.csv").read_text("utf-8")


def save(api, *edits, **more):
    return api.post("/api/save", json={"edits": edits, **more})


def test_a_save_changes_only_what_was_edited_and_is_logged(shop, api):
    before, lots = rules_file(shop), edit(api, "rules", "lots")
    assert [row["rule"] for row in lots["rows"]] == ["max", "trim", "min"]
    lots["rows"][0]["argument"] = "200"
    assert save(api, lots, note="Bigger bags").json() == {"saved": ["seeds/shop/shop_rules.csv"]}
    assert rules_file(shop) == before.replace("100", "200")
    (entry,) = api.get("/api/log", params={"search": "bigger"}).json()
    assert entry["user"] == api.get("/api/me").json()["name"] and entry["at"]
    assert [row["argument"] for side in ("removed", "added") for row in entry["changes"][0][side]] == [
        "100",
        "200",
    ]


def test_edits_of_different_tables_both_land_and_of_one_table_conflict(shop, api):
    first, second, other = (
        edit(api, "rules", "lots"),
        edit(api, "rules", "lots"),
        edit(api, "rules", "growers"),
    )
    first["rows"][0]["argument"], second["rows"][0]["argument"] = "111", "222"
    other["rows"][1]["action"] = "warn"
    with ThreadPoolExecutor() as pool:
        statuses = [answer.status_code for answer in pool.map(lambda e: save(api, e), (first, second, other))]
    assert sorted(statuses[:2]) == [200, 409] and statuses[2] == 200
    assert "warn" in rules_file(shop) and ("111" if statuses[0] == 200 else "222") in rules_file(shop)


def test_a_change_made_in_excel_is_a_conflict_too(shop, api):
    mine = edit(api, "rules", "lots")
    saved = "table;column;rule;argument;description\r\nlots;kg;max;2,5;Köln\r\n".encode("cp1252")
    shop.write("seeds/shop/shop_rules.csv", saved)
    assert save(api, mine).status_code == 409
    assert edit(api, "rules", "lots")["rows"][0]["description"] == "Köln"


def test_rows_read_back_as_saved_and_other_tables_keep_theirs(api):
    dice, others = random.Random(5), edit(api, "rules", "growers")["rows"]
    for _ in range(25):
        lots = edit(api, "rules", "lots")
        rows = [row for row in lots["rows"] if row["table"] == "*" or dice.random() < 0.7]
        for _ in range(dice.randrange(3)):
            text = dice.choice(['a,"b"', "x\ny", "数量", "007", "null"])
            new = {
                "table": "lots",
                "column": "kg",
                "rule": "min",
                "argument": str(dice.randrange(9)),
                "description": text,
            }
            rows.insert(dice.randint(0, len(rows)), new)
        assert save(api, lots | {"rows": rows}).status_code == 200
        assert edit(api, "rules", "lots")["rows"] == rows
        assert sorted(map(str, edit(api, "rules", "growers")["rows"])) == sorted(map(str, others))


def test_mistakes_are_placed_in_the_edit_and_stop_all_of_a_save(shop, api):
    before, lots, columns = rules_file(shop), edit(api, "rules", "lots"), edit(api, "columns", "lots")
    lots["rows"][0]["description"] = "two\nlines"
    lots["rows"] += [{}, {"table": "lots", "column": "kg", "rule": "not_nul"}]
    columns["rows"][0]["description"] = "Fine"
    (problem,) = api.post("/api/check", json={"edits": [lots], "domain": "shop"}).json()["problems"]
    assert (problem["seed"], problem["row"]) == ("rules", 4) and '"not_null"' in problem["message"]
    assert save(api, columns, lots).status_code == 422
    assert problem["header"] == "rule"
    assert rules_file(shop) == before and "Fine" not in str(edit(api, "columns"))
    assert api.post("/api/check", json={"edits": []}).json()["problems"] == []


def test_a_mistake_that_shows_only_against_the_columns_is_placed_too(api):
    lots = edit(api, "rules", "lots")
    lots["rows"].append({"table": "lots", "rule": "check", "argument": "lenght(name) > 3"})
    (problem,) = api.post("/api/check", json={"edits": [lots], "domain": "shop"}).json()["problems"]
    assert (problem["row"], problem["header"]) == (3, "argument")


def test_an_older_mistake_stops_no_save_but_breaking_another_domain_does(shop, api):
    shop.seed("other", marts="mart,kind,expression\nm,from,shop.growers\n", rules="table,rule\nm,nonsense\n")
    lots = edit(api, "rules", "lots")
    assert save(api, lots | {"rows": lots["rows"][1:]}).status_code == 200
    growers = edit(api, "rules", "growers")
    refused = save(
        api, edit(api, "tables", "growers") | {"rows": []}, growers | {"rows": growers["rows"][:1]}
    )
    assert refused.status_code == 422 and "other_marts.csv" in refused.text


@pytest.mark.parametrize(
    ("seed", "cells"),
    [
        ("rules", {"rule": "check", "argument": "(select 1 from read_text('drop/lots.csv')) = 1"}),
        ("rules", {"rule": "expression", "column": "x", "argument": "getenv('HOME')"}),
        ("marts", {"kind": "filter", "expression": "kg in (from 'drop/lots.csv')"}),
        ("tables", {"where": "exists (select 1 from read_text('drop/lots.csv'))"}),
        ("tables", {"where": "pg_catalog.pg_read_file('a') <> ''"}),
        ("tables", {"where": "1 = 1); copy lots to 'out.csv'; --"}),
    ],
)
def test_sql_that_leaves_its_table_is_refused(api, seed, cells):
    draft = edit(api, seed)
    start = {"tables": draft["rows"][0], "marts": {"mart": "total"}, "rules": {"table": "lots"}}[seed]
    draft["rows"] = [*draft["rows"][seed == "tables" :], start | cells]
    assert (
        save(api, draft).status_code == api.post("/api/preview", json={"edits": [draft]}).status_code == 422
    )


def test_an_ordinary_filter_is_taken(api):
    tables = edit(api, "tables", "lots")
    tables["rows"][0] |= {
        "load": "incremental",
        "where": "upper([name]) <> 'O''B #1' and id > ${today - 30d}",
    }
    assert save(api, tables).status_code == 200


@pytest.mark.parametrize("domain", ["../shop", "a/b", "_hidden", ""])
def test_a_domain_is_a_plain_name(api, domain):
    assert api.get("/api/seeds/rules", params={"domain": domain}).status_code == 400


def test_onboarding_suggests_rows_that_save_as_a_new_domain(shop, api):
    order = {"connection": "drop", "domain": "farm", "tables": ["growers.csv"]}
    result = ended(api, api.post("/api/onboard", json=order).json())["result"]
    added = result["added"]
    added["columns"].pop()
    assert not (shop.root / "seeds/farm").exists()
    edits = [edit(api, seed, domain="farm") | {"rows": rows} for seed, rows in added.items()]
    assert api.post("/api/save", json={"edits": edits, "offers": [result["offer"]]}).status_code == 200
    assert (
        "Nothing new"
        in shop.cli("onboard", "drop", "-d", "farm", "--tables", "growers.csv", "--dry-run").output
    )
    shop.cli("onboard", "drop", "-d", "typed", "--tables", "growers.csv")
    remembered = [
        (shop.root / f"seeds/_onboarded/{domain}.json").read_bytes() for domain in ("farm", "typed")
    ]
    assert remembered[0] == remembered[1]
    assert "1 table" in shop.cli("check", "-s", "farm").output
    assert [table["name"] for table in api.get("/api/tables?search=farm").json()["tables"]] == ["growers"]


def test_onboarding_asks_for_fields_and_not_for_flags(shop, api):
    shop.write("changes/1.dat", "op\x01id\x021\x017\x02")
    shop.write("seeds/connections.csv", "connection,kind,location,options\nsap,cdc_files,changes,codes=hvr")
    os.utime(shop.root / "changes/1.dat", (0, 0))
    order = {"connection": "sap", "domain": "erp"}
    unnamed = ended(api, api.post("/api/onboard", json=order).json())
    assert unnamed["message"].endswith('Name one with the field "tables".')
    keyless = ended(api, api.post("/api/onboard", json=order | {"tables": ["*.dat"]}).json())
    assert keyless["result"]["failures"][0].endswith('Name them with the field "keys".')


def git(folder, *arguments):
    if not shutil.which("git"):
        missing("git", "apt-get install git")
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(
        ["git", *who, *arguments], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


@pytest.mark.parametrize("has_repository", [True, False])
def test_review_commits_to_a_branch_and_leaves_the_project_alone(shop, tmp_path, has_repository):
    shop.cli("sync")
    # With a repository of its own the project is one folder of it. Without, only a remote knows it.
    top = tmp_path if has_repository else shop.root
    git(top, "init", "-q")
    git(top, "add", shop.root)
    git(top, "commit", "-qm", "Start")
    remote = ""
    if not has_repository:
        top = remote = (top / ".git").rename(tmp_path / "remote.git")
    before = rules_file(shop)
    with client(shop, review=True, remote=str(remote)) as api:
        marts = edit(api, "marts")
        marts["rows"].append({"mart": "people", "kind": "from", "expression": "growers"})
        answer = save(api, marts, note="Add people")
        assert answer.status_code == 202
        job = ended(api, answer.json()["job"])
        assert job["status"] == "succeeded", job
        branch = job["result"]["branch"]
        assert api.get("/api/log").json()[0]["branch"] == branch
        assert "people" not in str(edit(api, "marts"))
    files = [
        name.removeprefix("project/") for name in git(top, "diff", "--name-only", "HEAD", branch).split()
    ]
    assert {"models/shop/shop__people.sql", "seeds/shop/shop_marts.csv"} <= set(files) and len(files) <= 3
    assert git(top, "log", "-1", "--format=%s", branch) == "Add people\n"
    assert rules_file(shop) == before
    if has_repository:
        assert git(top, "status", "--porcelain", "-uno") == ""


def test_every_kind_of_connection_is_explained(api):
    kinds = api.get("/api/catalogue").json()["kinds"]
    assert len(kinds) > 10 and all(kind["about"] and kind["location"] for kind in kinds.values())
