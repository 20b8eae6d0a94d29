"""What a build asks of Databricks, on Sail: its statements, files, views, masks and lock."""

import json
import re
import time
from contextlib import contextmanager

import pytest
from dbt.cli.main import dbtRunner

from lakemill.project import Project
from lakemill.warehouse import WarehouseError, connect
from lakemill.warehouse.lease import domain_leases
from tests.support.lake import Lake
from tests.support.sail import databricks_on_sail

WIDE = [f"c{number}" for number in range(36)]
COLUMNS = "table,column,type,description\nt,id,integer,The key\nt,c0,,First\nt,pay,{},\n"
MARTS = """mart,kind,name,expression,options
copied,from,t,t,
copied,column,id,t.id,
copied,column,pay,t.pay,
shown,from,t,t,materialized=view
shown,column,{},t.id,
"""


class Shop:
    """One project for all the tests, each of which leaves it built."""

    def __init__(self, lake, sail):
        self.lake, self.sail, self.files = lake, sail, 0
        self.project = Project(lake.root, "dev")

    def load(self, ids, pay="1"):
        self.files += 1
        rows = [["id", "pay", *WIDE], *([str(id_), pay, *["hush"] * len(WIDE)] for id_ in ids)]
        self.lake.write(f"in/t{self.files:03}.csv", "".join(",".join(row) + "\n" for row in rows))
        self.lake.cli("ingest", "--target", "dev")

    def build(self):
        """The statements that each model sent, by its table."""
        self.sail.statements.clear()
        self.lake.cli("sync")
        self.dbt(success=True)
        sent = {}
        for sql in self.sail.statements:
            if (
                model := re.search(r'"node_id": "model\.\w+\.d__(\w+)"', sql)
            ) and "'loads' as part" not in sql:
                sent.setdefault(model[1], []).append(re.sub(r"(?s)/\*.*?\*/", "", sql).strip())
        return sent

    def dbt(self, success):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.lake.root)
            outcome = dbtRunner().invoke(["build", "--target", "dev", "--log-level", "none"])
        said = str(outcome.exception or [each.message for each in outcome.result])
        assert outcome.success == success, said
        return said

    def rows(self, sql):
        with connect(self.project) as warehouse:
            return [tuple(row.values()) for row in warehouse.rows(sql)]

    @contextmanager
    def watching(self, watcher):
        self.sail.watchers.append(watcher)
        try:
            yield
        finally:
            self.sail.watchers.remove(watcher)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("shop"))
    lake.write("seeds/connections.csv", "connection,kind,location\nin,files,in\n")
    lake.seed(
        "d",
        tables="table,connection,object,load,keys,options\nt,in,t*.csv,incremental,id,columns=all\n",
        columns=COLUMNS.format('"decimal(9,0)"'),
        rules="table,column,rule,argument,limit\nt,pay,min,0,50%\n",
        marts=MARTS.format("id"),
    )
    with databricks_on_sail(tmp_path_factory.mktemp("sail"), ["dev"]) as sail:
        shop = Shop(lake, sail)
        lake.cli("sync")
        shop.load(range(10))
        shop.first = shop.build()
        yield shop


def verbs(statements):
    return [sql.split()[0].replace("with", "select") for sql in statements]


def commits(folder):
    logs = sorted((folder / "_delta_log").glob("*.json"))
    return [[json.loads(line) for line in log.read_text().splitlines()] for log in logs]


def test_a_small_change_takes_four_statements_and_touches_one_file_of_a_wide_table(shop):
    for start in (10, 20):
        shop.load(range(start, start + 10))
        shop.build()
    (location,) = re.findall(
        r"Location: (?:file://)?(\S+)", str(shop.rows("show table extended in d_silver like 't'")[0][-1])
    )
    folder = shop.sail.folder / location
    added = [action["add"] for commit in commits(folder) for action in commit if "add" in action]
    loads = {add["path"]: json.loads(add["stats"])["minValues"]["_row"] >> 36 for add in added}
    assert sorted(loads.values()) == [1, 2, 3]

    shop.load([15], pay="7")
    sent = shop.build()
    assert verbs(sent["t"]) == verbs(sent["copied"]) == ["select", "select", "merge", "insert"]
    assert [loads[action["remove"]["path"]] for action in commits(folder)[-1] if "remove" in action] == [2]
    assert shop.rows("select count(*), sum(pay) from d_gold.copied") == [(30, 36)]
    assert not any("hush" in sql for sql in shop.sail.statements)

    # Sail skips files in a query, though not in a merge. So its condition is tried without the others.
    (condition,) = re.findall(r"on old._row = new._stale and (.*)", sent["t"][2])
    others = {path: (folder / path).read_bytes() for path, load in loads.items() if load != 2}
    try:
        for path in others:
            (folder / path).unlink()
        assert shop.rows(f"select id, pay from d_silver.t as old where {condition}") == [(15, 7)]
        with pytest.raises(WarehouseError):
            shop.rows("select sum(pay) from d_silver.t")
    finally:
        for path, content in others.items():
            (folder / path).write_bytes(content)


def test_a_rebuild_clusters_by_row_and_sends_its_columns_comments_together(shop):
    (made,) = [sql for sql in shop.first["t"] if sql.startswith("create or replace table `main`.`d_silver`")]
    assert "cluster by (_row)" in made
    (comments,) = [sql for sql in shop.first["t"] if "'The key'" in sql and not sql.startswith("insert")]
    assert "`c0` comment 'First'" in comments


def test_a_large_change_uses_scratch_tables_and_leaves_none(shop):
    before = shop.rows("select count(*) from d_gold.copied")[0][0]
    shop.load([0, *range(1000, 2001)], pay="2")
    assert verbs(shop.build()["t"])[:2] == ["create", "create"]
    assert shop.rows("select count(*), count(case when pay = 2 then 1 end) from d_gold.copied") == [
        (before + 1001, 1002)
    ]
    assert [row[1] for row in shop.rows("show tables in d_bronze") if not row[2]] == ["t"]


def test_a_view_keeps_its_grants_and_is_left_alone_until_its_query_changes(shop):
    grants = shop.sail.workspaces["dev"].grants
    grants["d_gold.shown"] = {"analysts"}
    shop.load([1], pay="3")
    assert verbs(shop.build()["shown"]) == ["select", "insert"]
    shop.lake.seed("d", marts=MARTS.format("renamed"))
    shop.build()
    assert shop.rows("select min(renamed) from d_gold.shown") == [(0,)]
    assert grants == {"d_gold.shown": {"analysts"}}


def test_a_mart_reads_a_widened_column_whole_through_its_mask(shop):
    shop.rows(
        "create function if not exists ops.lakemill_mask_old(cell decimal(9,0))"
        " returns decimal(9,0) return cell"
    )
    shop.rows("alter table d_silver.t alter column pay set mask ops.lakemill_mask_old")
    shop.lake.seed("d", columns=COLUMNS.format('"decimal(9,2)"'))
    shop.load([2], pay="1.25")
    shop.build()
    assert shop.rows("select cast(pay as double) from d_gold.copied where id = 2") == [(1.25,)]
    assert shop.sail.workspaces["dev"].masks.pop("d_silver.t")["pay"].startswith("ops.lakemill_mask_")


def test_plain_dbt_respects_the_lock_of_a_live_run_and_takes_that_of_a_dead_one(shop):
    shop.load([3], pay="9")
    with domain_leases(shop.project, "build", ["d"]) as leases:
        assert f"The build_d lock is held by {leases['d'].holder}" in shop.dbt(success=False)
    shop.rows("update ops.lock_build_d set holder = 'slow run 1234', expires = 1")
    beat = shop.sail.folder / "dev/Volumes/main/ops/locks/1234"
    beat.parent.mkdir(parents=True, exist_ok=True)
    beat.touch()
    assert "lock is held by slow run 1234" in shop.dbt(success=False)
    assert shop.rows("select pay from d_silver.t where id = 3") == [(1,)]
    beat.unlink()
    shop.build()
    assert shop.rows("select pay from d_silver.t where id = 3") == [(9,)]
    assert shop.rows("select holder like 'dbt %', expires from ops.lock_build_d") == [(True, 0)]


def test_a_build_renews_its_lock_and_writes_nothing_once_it_has_lost_it(shop):
    def meanwhile(change):
        def watcher(workspace, sql):
            if "fact_1" in sql:
                workspace.sail(f"update ops.lock_build_d set {change}")

        return shop.watching(watcher)

    shop.load([4], pay="9")
    with meanwhile("holder = 'another'"):
        said = shop.lake.cli("run", "--target", "dev", expect=1).output
    assert "this run does not hold the build_d lock" in said
    assert shop.rows("select pay from d_silver.t where id = 4") == [(1,)]
    shop.rows("update ops.lock_build_d set expires = 0")
    with meanwhile(f"expires = {int(time.time())}"):
        assert "update" in verbs(shop.build()["t"])
