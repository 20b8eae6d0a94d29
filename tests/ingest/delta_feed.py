"""DESCRIBE HISTORY and `table_changes`, which Sail lacks, worked out from a table's Delta log."""

import re
from pathlib import Path

from databricks.sql.exc import ServerOperationError

from tests.support.sail_statements import Workspace


def emulate(monkeypatch):
    run, has_feed = Workspace.run, {}

    def spelled_out(workspace, sql):
        if created := re.match(r"create table (\S+)", sql):
            has_feed[created[1]] = "'delta.enableChangeDataFeed' = 'true'" in sql
        read = re.search(r"table_changes\('(\S+)',", sql)
        if read and not has_feed[read[1].replace("`", "")]:
            raise ServerOperationError("[DELTA_MISSING_CHANGE_DATA] Change data was not recorded.")
        sql = re.sub(r"\(describe history (\S+)\)", lambda found: _history(workspace, found[1]), sql)
        sql = re.sub(
            r"table_changes\('(\S+)', (\d+), (\d+)\)", lambda f: _changes(workspace, *f.groups()), sql
        )
        return run(workspace, sql)

    monkeypatch.setattr(Workspace, "run", spelled_out)


def _commits(workspace, table):
    described = workspace.sail(f"describe table extended {table}").to_pylist()
    folder = next(row["data_type"] for row in described if row["col_name"] == "Location")
    return {int(file.stem): file for file in Path(folder, "_delta_log").glob("*.json")}


def _history(workspace, table):
    rows = [
        f"({version}, timestamp_micros({file.stat().st_mtime_ns // 1000}))"
        for version, file in _commits(workspace, table).items()
    ]
    return f"(values {', '.join(rows)}) as history (version, timestamp)"


def _changes(workspace, table, first, last):
    commits, first, last = _commits(workspace, table), int(first), int(last)
    if not first <= last <= max(commits):
        raise ServerOperationError("[DELTA_INVALID_CDC_RANGE]")
    parts = [
        f"select *, '{change}' as _change_type, {version} as _commit_version from ("
        f"select * from {table} version as of {one}"
        f" except select * from {table} version as of {other}) as rows"
        for version in range(first, last + 1)
        for change, one, other in (("insert", version, version - 1), ("delete", version - 1, version))
    ]
    return f"({' union all '.join(parts)}) as changes"
