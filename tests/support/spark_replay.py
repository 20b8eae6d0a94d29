"""Shows JVM Spark each statement before Sail runs it, since Sail takes SQL that Databricks would not."""

import re

from databricks.sql.exc import ServerOperationError

from tests.support.sail_statements import NAME, STORAGE

SCHEMA = r"ops|ops_private|\w+_(?:bronze|silver|quarantine|gold)|lakemill_landing_\w+"
TABLE = re.compile(rf"(?:`?main`?\.)?`?({SCHEMA})`?\.(`[^`]+`|\w+)")
STRING = r"(?<!\w)r'[^']*'|'(?:[^'\\]|\\.)*'|--[^\n]*"
QUERY = re.compile(
    rf"(?:create (?:or replace )?(?:table|view) {NAME}{STORAGE} as"
    rf"|insert into {NAME}(?:\s*\([^)]*\))?|describe query)?"
    rf"\s*((?:select|with)\b.*)|merge into \S+ as old\s+using \((.*)\) as new\b.*",
    re.I | re.S,
)
ONLY_DATABRICKS = re.compile(
    r"(?i)put |remove |list |copy into|create volume|comment on column"
    r"|.*(information_schema|parquet\.`/Volumes)",
    re.S,
)


class Replay:
    """Spark parses every statement, and plans every query against the tables as they are at that moment."""

    def __init__(self, spark):
        self.session = spark.session
        self.faults = []
        self.planned = 0
        self._views = {}

    def __call__(self, workspace, sql):
        if ONLY_DATABRICKS.match(sql):
            return
        try:
            self.session._jsparkSession.sessionState().sqlParser().parsePlan(sql)
            if found := QUERY.fullmatch(sql):
                query = re.sub(
                    f"{STRING}|{TABLE.pattern}",
                    lambda name: self._view(workspace, name),
                    found[3] or found[4],
                )
                self.session.sql(query)._jdf.queryExecution().optimizedPlan()
                self.planned += 1
        except ServerOperationError:
            pass  # a table is missing, as Sail will say
        except Exception as error:
            self.faults.append(f"{str(error)[:600]}\nin: {sql[:300]}")

    def _view(self, workspace, name):
        if not name[1]:
            return name[0]
        view = f"`{name[1]}__{name[2].strip('`')}`"
        fields = ", ".join(f"`{column}` {type_}" for column, type_ in workspace.columns(name[0]).items())
        if self._views.get(view) != fields:
            self._views[view] = fields
            self.session.sql(f"create or replace temporary view {view} ({fields}) using parquet")
        return view
