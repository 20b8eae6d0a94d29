"""Statements sent to Databricks, where each is a round trip. Sail stands in for the workspace.

A run of few tables and a run of more tell what each table costs from what each run costs.
"""

import os
import sqlite3
from contextlib import closing

from benchmarks.measure import session
from lakemill.pipeline.build import build
from lakemill.pipeline.ingest import ingest
from lakemill.pipeline.run.identity import new_run_id
from lakemill.pipeline.validate import validate
from lakemill.project import Project
from lakemill.seeds import select_tables
from lakemill.seeds.sync import sync
from lakemill.ui.cli import NO_TELEMETRY
from tests.support.lake import Lake
from tests.support.sail import databricks_on_sail

SIZES = {"few": 1, "more": 3}
RULES = (
    "name,trim,",
    "name,not_null,",
    "qty,min,0",
    "qty,max,100",
    "name,matches,[a-z]+",
    ",row_count,1..99",
)
ROUNDS = {
    "first load": "create table {0} (id integer, name text, qty integer);"
    " insert into {0} values (1, 'a', 1), (2, 'b', 2), (3, 'c', -3)",
    "changed": "update {0} set qty = 7 where id = 1",
    "unchanged": "",
}
STEPS = {
    "ingest": ingest,
    "build": lambda *arguments: build(*arguments, skip_settled=True),
    "validate": lambda *arguments: validate(*arguments, skip_unchanged=True),
}


def make_project(root):
    lake = Lake.create(root)
    # Threads that start together each read a domain's state, which would pass for a cost of each table.
    lake.write("profiles.yml", (root / "profiles.yml").read_text("utf-8").replace("threads: 8", "threads: 1"))
    lake.write("seeds/connections.csv", "connection,kind,location\nerp,sql,sqlite:///erp.sqlite\n")
    for domain, size in SIZES.items():
        lake.seed(
            domain,
            tables="table,connection,object,keys\n"
            + "".join(f"t{n},erp,{domain}{n},id\n" for n in range(size)),
            rules="table,column,rule,argument\n" + "".join(f"*,{rule}\n" for rule in RULES),
        )
    project = Project(root, "dev")
    sync(project, select_tables(project))
    return project


def count(sail, project, domain, log):
    """The statements of each step of `lakemill run`. They go to `log` too."""
    selection, run_id, counts = select_tables(project, [domain]), new_run_id(), {}
    for name, step in STEPS.items():
        sail.statements.clear()
        results = step(project, selection, run_id)
        assert all(found.status != "failed" if name == "build" else found.ok for found in results), results
        counts[name] = len(sail.statements)
        print(f"-- {domain}: {name}", *(" ".join(sql.split()) for sql in sail.statements), sep="\n", file=log)
    return counts


def main():
    os.environ.update(NO_TELEMETRY)
    with (
        session(__doc__) as (scratch, _),
        databricks_on_sail(scratch / "sail", ["dev"]) as sail,
        (scratch / "statements.sql").open("w", encoding="utf-8") as log,
    ):
        project = make_project(scratch / "project")
        tables = [f"{domain}{n}" for domain, size in SIZES.items() for n in range(size)]
        for title, script in ROUNDS.items():
            with closing(sqlite3.connect(project.root / "erp.sqlite")) as source:
                source.executescript(";".join(map(script.format, tables)))
            few, more = (count(sail, project, domain, log) for domain in SIZES)
            if title == "first load":  # its first run makes `ops` too, so the two do not compare
                continue
            for name in STEPS:
                each = (more[name] - few[name]) / (SIZES["more"] - SIZES["few"])
                print(
                    f"{name}, {title}: {each:g} statements a table, and {few[name] - each:g} a run",
                    flush=True,
                )


if __name__ == "__main__":
    main()
