"""Each job at two sizes, ten times apart: rows, tables, columns, rules, files and past loads."""

import sqlite3
from contextlib import closing

from benchmarks.history import export, source_rows
from benchmarks.measure import report_growth, rows, run, session, write

TABLES = "table,connection,object,load,keys,cursor\n"
RULES = "table,column,rule,argument\n"


def project(folder, tables, rules="", connection="files,data,settle=0s"):
    run(folder.parent, "lakemill", "init", "--empty", folder)
    files = {
        "seeds/connections.csv": f"connection,kind,location,options\nerp,{connection}\n",
        "seeds/d/d_tables.csv": TABLES + tables,
        "seeds/d/d_rules.csv": RULES + rules,
    }
    write(folder, files)
    run(folder, "lakemill", "sync")
    run(folder, "dbt", "parse")


def steps(folder, expected, when=""):
    costs = {f"ingest{when}": run(folder, "lakemill", "ingest"), f"build{when}": run(folder, "dbt", "build")}
    assert rows(folder, "select count(*) from d_silver.t0") == [(expected,)]
    return costs


def numbers(columns, changed=0):
    values = ", ".join(
        f"(i * {n + 1}) % 997 + (i % 100 = 0)::int * {changed} as c{n}" for n in range(columns)
    )
    return f"select i as id, {values} from range(1000) as made(i)"


def first_and_changed(folder, expected, query):
    export(folder, query(False), "t.parquet")
    costs = steps(folder, expected)
    export(folder, query(True), "t.parquet")
    return costs | steps(folder, expected, " after 1% changed")


def many_rows(folder, count):
    project(folder, "t0,erp,t.parquet,full,id,\n", "t0,name,trim,\n")
    return first_and_changed(folder, count, lambda changed: source_rows(count, changed))


def many_tables(folder, count):
    project(folder, "".join(f"t{n},erp,t.parquet,full,id,\n" for n in range(count)), "*,c0,min,0\n")
    export(folder, numbers(10), "t.parquet")
    costs = steps(folder, 1000) | {"validate": run(folder, "lakemill", "validate")}
    run(folder, "lakemill", "run")
    return costs | {"run with nothing changed": run(folder, "lakemill", "run")}


def many_columns(folder, count):
    project(folder, "t0,erp,t.parquet,full,id,\n", "t0,c0,min,0\n")
    return first_and_changed(folder, 1000, lambda changed: numbers(count, int(changed)))


def many_rules(folder, count):
    """Over 50 columns, half of them cleansing and half of them checks."""
    kinds = ("default,{}", "min,-{}", "round,0", "max,{}000")
    rules = "".join(f"t0,c{n // 4 % 50},{kinds[n % 4].format(n + 1)}\n" for n in range(count))
    project(folder, "t0,erp,t.parquet,full,id,\n", rules)
    export(folder, numbers(50), "t.parquet")
    build = steps(folder, 1000)["build"]
    return {"build": build, "validate": run(folder, "lakemill", "validate")}


def many_files(folder, count):
    def file(n):
        return {f"data/{n:06}.csv": "id,note\n" + "".join(f"{n * 10 + i},row {i}\n" for i in range(10))}

    project(folder, "t0,erp,*.csv,incremental,id,\n")
    for n in range(count):
        write(folder, file(n))
    first = run(folder, "lakemill", "ingest")
    write(folder, file(count))
    return {"ingest": first, "ingest of one more": steps(folder, (count + 1) * 10)["ingest"]}


# In one process, since starting a thousand would take longer than every other benchmark.
LOADS = """
import sqlite3, sys
from lakemill.seeds import select_tables
from lakemill.pipeline.ingest import ingest
from lakemill.project import Project

project, source = Project.find(), sqlite3.connect("erp.sqlite", isolation_level=None)
selection = select_tables(project)
for n in range(int(sys.argv[1])):
    source.execute("update t set version = ? where id % 100 = ?", (n + 1, n % 100))
    assert all(load.status == "loaded" for load in ingest(project, selection, str(n)))
"""


def many_loads(folder, count):
    project(folder, "t0,erp,t,full,id,\n", connection="sql,sqlite:///erp.sqlite,")
    with closing(sqlite3.connect(folder / "erp.sqlite", isolation_level=None)) as source:
        source.execute("create table t (id integer, version integer)")
        source.execute(f"insert into t values {', '.join(f'({n}, 0)' for n in range(400))}")
        run(folder, "python", "-c", LOADS, count)
        run(folder, "dbt", "build")
        source.execute("update t set version = -1 where id < 4")
    return steps(folder, 400, " of one more")


LARGEST = {
    "rows": (many_rows, 5_000_000),
    "tables": (many_tables, 300),
    "columns": (many_columns, 1000),
    "rules": (many_rules, 1000),
    "files": (many_files, 10_000),
    "past loads": (many_loads, 1000),
}


def main():
    with session(__doc__) as (scratch, scale):
        for what, (job, largest) in LARGEST.items():
            few = max(round(largest * scale / 10), 1)
            small, large = (job(scratch / f"{job.__name__}_{count}", count) for count in (few, few * 10))
            for step in small:
                report_growth(f"{what.capitalize()}: {step}", few, small[step], few * 10, large[step])


if __name__ == "__main__":
    main()
