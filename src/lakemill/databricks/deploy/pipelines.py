"""Lakeflow Connect pipelines for managed connections.

Deleting a pipeline drops its tables, and so can taking a table out of one. Neither is ever done here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from databricks.sdk.errors import DatabricksError, InvalidState, ResourceConflict
from databricks.sdk.service.pipelines import GetPipelineResponse, PipelineSpec, PipelineState

from lakemill.databricks.changes import Report, holds
from lakemill.databricks.deploy.layout import active_feeds
from lakemill.errors import LakemillError
from lakemill.kinds._managed import by_cursor, by_query, exact, is_managed, landing, source_name
from lakemill.seeds.cells import duration
from lakemill.seeds.records import Feed, Seeds
from lakemill.warehouse import Warehouse
from lakemill.warehouse.workspace import Workspace

Spec = dict[str, Any]
Landing = tuple[str, str]

TABLE_LIMIT = 250
STAGING = "lakeflow_staging"
QUERY, INTERVAL = "query_based_connector_config", "hard_deletion_sync_min_interval_in_seconds"
FIXED = ("source_catalog", "source_schema", "source_table", "primary_keys")


def managed_feeds(seeds: Seeds) -> Iterator[Feed]:
    for table in (table for domain in seeds.domains.values() for table in domain.tables.values()):
        yield from filter(is_managed, active_feeds(table))


def table_spec(feed: Feed, catalog: str) -> Spec:
    # Silver keeps the history. Type 2 would need CDC at the source, and would see no deletes by a cursor.
    configuration: Spec = {"scd_type": "SCD_TYPE_1", "primary_keys": [exact(feed, key) for key in feed.keys]}
    if by_cursor(feed):
        query: Spec = {"cursor_columns": [exact(feed, feed.cursor)]}
        interval = feed.options.get("reconcile", "1d").lower()
        # Without the interval Lakeflow never sees a delete.
        if interval != "never" and feed.options.get("missing", "").lower() != "keep":
            query[INTERVAL] = int(duration(interval).total_seconds())
        configuration[QUERY] = query
    names = zip(FIXED, source_name(feed), strict=False)
    schema, table = landing(feed)
    destination = {"destination_catalog": catalog, "destination_schema": schema, "destination_table": table}
    return {**dict(names), **destination, "table_configuration": configuration}


@dataclass
class _Pipeline:
    name: str
    tables: dict[Landing, Spec] = field(default_factory=dict)
    others: list[Spec] = field(default_factory=list)
    """Objects that someone added by hand."""
    feed: Feed | None = None
    """One of its feeds, which all share a connection and a way of reading. None when it has none left."""

    def takes(self, table: Spec) -> bool:
        names = {each["source_table"].lower() for each in self.tables.values()}
        return (
            len(self.tables) + len(self.others) < TABLE_LIMIT and table["source_table"].lower() not in names
        )


class Pipelines:
    """Planning reads only, and refuses what would need a table to be dropped."""

    def __init__(
        self, workspace: Workspace, seeds: Seeds, label: str, recipients: list[str], report: Report
    ) -> None:
        self.workspace, self.api = workspace, workspace.client.pipelines
        self.label, self.recipients, self.report = label, recipients, report
        self.live = self._read()
        self.planned = {name: self._existing(name) for name in self.live if not name.endswith(" gateway")}
        self.homes = {place: each for each in self.planned.values() for place in each.tables}
        wanted = set(map(self._place, managed_feeds(seeds)))
        for place in sorted(self.homes.keys() - wanted):
            report.notes.append(
                f"{'.'.join(place)} has left the seeds, but stays in the pipeline {self.homes[place].name},"
                " since taking it out could drop its data. Remove it there when you no longer need it."
            )

    def _read(self, name: str = "") -> dict[str, GetPipelineResponse]:
        own = re.compile(rf"{re.escape(self.label)} \S+ (cdc|query) \d+( gateway)?")
        listed = self.api.list_pipelines(filter=f"name LIKE '{name or self.label}%'")
        found = [each for each in listed if own.fullmatch(each.name or "") and name in ("", each.name)]
        if len({each.name for each in found}) < len(found):
            raise LakemillError(
                f"Two pipelines of {self.label} have one name. Rename the one that is not in use."
            )
        return {each.name or "": self.api.get(each.pipeline_id or "") for each in found}

    def _existing(self, name: str) -> _Pipeline:
        objects = _spec(self.live[name]).get("ingestion_definition", {}).get("objects", [])
        tables = [each["table"] for each in objects if "table" in each]
        places = [(t["destination_schema"], t.get("destination_table", t["source_table"])) for t in tables]
        return _Pipeline(
            name, dict(zip(places, tables, strict=True)), [o for o in objects if "table" not in o]
        )

    def _place(self, feed: Feed) -> Landing:
        """A table stays in the pipeline that has it, since moving it would mean dropping it."""
        table, place = table_spec(feed, self.workspace.catalog), landing(feed)
        family = f"{self.label} {feed.connection.name} {'query' if by_query(feed) else 'cdc'} "
        if home := self.homes.get(place):
            old, new = ({**t, **t.get("table_configuration", {})} for t in (home.tables[place], table))
            changed = [name for name in FIXED if old.get(name) != new[name]]
            if changed := changed + ["connection or load"] * (not home.name.startswith(family)):
                raise LakemillError(
                    f"{feed.place}: Lakeflow cannot change the {', '.join(changed)} of {'.'.join(place)}"
                    " without dropping it. Undo the change, or land it anew with the option source=NAME."
                )
            if _cursor(old) != _cursor(new):
                undo = "Undo the change" if _cursor(new) else "If none can, add the option strict_cursor=true"
                risk = "" if _cursor(new) else ", and so misses rows whose cursor is null or that commit late"
                raise LakemillError(
                    f"{feed.place}: Lakeflow has been reading {'.'.join(place)} by"
                    f" {', '.join(_cursor(old)) or 'no cursor'}{risk}. {undo},"
                    " or land it anew with the option source=NAME."
                )
            if old.get("scd_type") == "SCD_TYPE_2":
                self._keep_type_2(feed, table["table_configuration"])
        number = 0
        while not home:
            number += 1
            candidate = self.planned.setdefault(f"{family}{number}", _Pipeline(f"{family}{number}"))
            home = candidate if candidate.takes(table) else None
        home.tables[place], home.feed, self.homes[place] = table, feed, home
        return place

    def _keep_type_2(self, feed: Feed, configuration: Spec) -> None:
        """Lakeflow cannot change the type of a table that it has landed."""
        configuration["scd_type"] = "SCD_TYPE_2"
        if configuration.get(QUERY, {}).pop(INTERVAL, None) and "deleted_when" not in feed.options:
            self.report.notes.append(
                f"{feed.place}: Lakeflow does not see deleted rows of a table that it landed as SCD type 2."
                " Land it anew with the option source=NAME."
            )

    def ids(self) -> dict[Landing, str]:
        """A pipeline that does not exist yet has its name for an id."""
        return {
            place: self.live[home.name].pipeline_id or "" if home.name in self.live else home.name
            for place, home in self.homes.items()
        }

    def apply(self, warehouse: Warehouse) -> None:
        for pipeline in self.planned.values():
            if (feed := pipeline.feed) is None:
                continue
            source = {"connection_name": feed.connection.options["managed"]}
            schemas = sorted({schema for schema, _ in pipeline.tables})
            for schema in [*schemas, *[STAGING] * (not by_query(feed))] if not self.report.dry_run else ():
                warehouse.execute(f"create schema if not exists {warehouse.quote(schema)}")
            if by_query(feed):
                source["connector_type"] = "QUERY_BASED"
            else:
                # A gateway serves one pipeline, and must keep running to keep up with the source's log.
                storage = {
                    "gateway_storage_catalog": self.workspace.catalog,
                    "gateway_storage_schema": STAGING,
                }
                gateway = {"schema": STAGING, "continuous": True, "gateway_definition": source | storage}
                source = {"ingestion_gateway_id": self._ensure(f"{pipeline.name} gateway", gateway)}
            objects = [*({"table": table} for table in pipeline.tables.values()), *pipeline.others]
            definition = {**source, "objects": objects}
            self._ensure(pipeline.name, {"serverless": True, "ingestion_definition": definition}, schemas[0])

    def _ensure(self, name: str, own: Spec, first_schema: str = STAGING) -> str:
        alerts = [{"email_recipients": self.recipients, "alerts": ["on-update-failure", "on-flow-failure"]}]
        wanted = {"name": name, "catalog": self.workspace.catalog, "notifications": alerts, **own}
        live = self.live.get(name)
        changed = live is None or not holds(_spec(live), wanted) or _lost_interval(_spec(live), wanted)
        if live is None:
            live = self.report.make(
                "create", f"pipeline {name}", self._create, {"schema": first_schema, **wanted}
            )
        elif changed:
            # An update replaces everything, so what an administrator added is sent back with it.
            fields = _arguments(_spec(live) | wanted)
            id_, stamp = live.pipeline_id, live.last_modified
            self.report.make(
                "update", f"pipeline {name}", self.api.update, id_, expected_last_modified=stamp, **fields
            )
        id_ = live.pipeline_id or "" if live else name
        is_idle = live is None or live.state in (PipelineState.IDLE, PipelineState.FAILED, None)
        if is_idle and (changed or own.get("continuous") or not (live and live.latest_updates)):
            self.report.make("start", f"pipeline {name}", self._start, id_)
        return id_

    def _create(self, spec: Spec) -> GetPipelineResponse:
        name = spec["name"]
        try:
            self.live[name] = self.api.get(self.api.create(**_arguments(spec)).pipeline_id or "")
        except DatabricksError:
            # The SDK repeats a request whose answer was lost, and the workspace refuses a name twice.
            self.live |= self._read(name)
            if name not in self.live:
                raise
        return self.live[name]

    def _start(self, id_: str) -> None:
        try:
            self.api.start_update(id_)
        except (ResourceConflict, InvalidState):
            if self.api.get(id_).state in (PipelineState.IDLE, PipelineState.FAILED):
                raise


def _spec(pipeline: GetPipelineResponse) -> Spec:
    return pipeline.spec.as_dict() if pipeline.spec else {}


def _lost_interval(live: Spec, wanted: Spec) -> bool:
    """The one setting that a table can lose, which `holds` would take for a default of the workspace."""
    return str(live).count(INTERVAL) != str(wanted).count(INTERVAL)


def _cursor(configuration: Spec) -> list[str]:
    return list(configuration.get(QUERY, {}).get("cursor_columns", ()))


def _arguments(spec: Spec) -> Spec:
    return PipelineSpec.from_dict(spec).as_shallow_dict()
