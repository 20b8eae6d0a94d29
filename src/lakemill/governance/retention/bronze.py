"""Expires superseded changes. It proposes rows, then proves by a trial rebuild that nothing current moves."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from lakemill.governance.retention import Expired
from lakemill.seeds.records import Table
from lakemill.warehouse import Warehouse
from lakemill.warehouse.bronze import EXPIRED, Bronze, Scratch

# Sparing one key can change another, through `unique`.
TRIALS = 6
KEPT_OF_A_MESSAGE = ("_row", "_op", "_load", "_loaded_at", "_source", "_message")


class Expiry:
    def __init__(self, warehouse: Warehouse, table: Table, bronze: Bronze, trace: Mapping[str, Any]) -> None:
        self.warehouse, self.table, self.bronze, self.trace = warehouse, table, bronze, trace
        self.scratch = Scratch(warehouse, bronze)
        self.key = ", ".join(map(warehouse.quote, trace["key"]))

    def run(self, before: datetime, run_id: str, *, dry_run: bool) -> Expired:
        """Remove the changes that were superseded before that time."""
        place, scratch = f"{self.bronze.schema}.{self.bronze.table}", self.scratch
        load = self.warehouse.rows(
            "select max(load) as load from ops.loads"
            " where domain = ? and table_name = ? and status = 'loaded' and loaded_at < ?",
            [self.table.domain, self.table.name, before],
        )[0]["load"]
        if not load:
            return Expired(place, 0, "rows")
        with scratch:
            old = self._superseded(load)
            ids = self._proven(scratch.store("proposed", f"select * from {old} where not _may_return"))
            rows = f"{self.bronze.relation} where _row in (select _row from {ids})"
            count, kept = scratch.count(rows), scratch.count(old) - scratch.count(ids)
            if count and not dry_run:
                self._remove(ids, run_id)
        note = f"{kept:,} stay: current rows rest on them, or the source may send them again" if kept else ""
        return Expired(place, count, "rows", note)

    def _superseded(self, load: int) -> str:
        """A table of the rows that were past as of that load, with what decides whether they can go."""
        judged, timeline = self._replay("then", load, self.trace["bronze"])
        is_past, was_version, joined = "_gone_load is not null", "false", ""
        if self.key:
            is_past = "case when _event_row is null then _gone_load is not null else _stood = 0 end"
            was_version = "coalesce(_shown = 1, false)"
            joined = f"""left join (
                select _event_row, max(case when _is_judged then 1 else 0 end) as _stood,
                    max(case when _is_published then 1 else 0 end) as _shown
                from {timeline} group by _event_row
            ) as fates on _row = _event_row"""
        # A source that still shows a row may send it again, and only its own order puts it back in place.
        is_placed = "_sequence is not null"
        if self.key and (order := self.trace["order"]):
            standing = f"min(case when _stood = 1 then {order} end)"
            is_placed += f" or {order} < {standing} over (partition by {self.key})"
        snapshots = ", ".join(self.warehouse.literal(f.source) for f in self.table.feeds if f.load == "full")
        is_compared = f"_source in ({snapshots})" if snapshots else "false"
        with_id = f"select _row as _known from {self.bronze.relation}"
        with_id += " where _message is not null and _op <> 'retract'"
        return self.scratch.store(
            "old",
            f"""select _row, _load, _was_version, _may_return from (
                select _row, _load, {was_version} as _was_version, {is_past} as _is_past,
                    _gone_load is null and _known is null
                    and ({is_compared} or not coalesce({is_placed}, false)) as _may_return
                from {judged} {joined}
                left join ({with_id}) as messages on _row = _known
            ) as rows_then where _is_past""",
        )

    def _proven(self, ids: str) -> str:
        """The proposed rows, less those without which a rebuild would publish or quarantine otherwise."""
        scratch, last = self.scratch, self.bronze.committed
        if not scratch.count(ids):
            return ids
        judged, timeline = self._replay("now", last, self.trace["bronze"])
        wanted = [
            scratch.store(f"wanted{n}", query) for n, query in enumerate(self._standing(judged, timeline))
        ]
        own = f"min(_row) over (partition by {self.key})" if self.key else "_row"
        keys = scratch.store("keys", f"select _row, {own} as _key from {judged}")
        for trial in range(TRIALS):
            kept = (
                f"(select * from {self.bronze.relation} where _row not in (select _row from {ids})) as kept"
            )
            found = self._standing(*self._replay("trial", last, kept))
            differences = " union all ".join(
                f"select _row from (select * from ({a}) as a except select * from ({b}) as b) as unequal"
                for table, query in zip(wanted, found, strict=True)
                for a, b in ((f"select * from {table}", query), (query, f"select * from {table}"))
            )
            moved = scratch.store("moved", f"select distinct _key from {keys} where _row in ({differences})")
            if not scratch.count(moved):
                return ids
            # A current version may only need the one before it, to know when it began.
            first = "max(case when _was_version then _load end) over (partition by _key)"
            is_enough = f"_load < {first}" if trial == 0 and self.table.history == "scd2" else "false"
            ids = scratch.store(
                f"proposed{trial}",
                f"""select _row, _load, _was_version from (
                    select *, {is_enough} as _can_go from {ids} join {keys} using (_row)
                ) as proposed where _can_go or _key not in (select _key from {moved})""",
            )
        return scratch.store("nothing", f"select * from {ids} limit 0")

    def _replay(self, name: str, load: int, rows: str) -> tuple[str, str]:
        query = self.trace["judged"].replace("@load@", str(load)).replace(self.trace["bronze"], rows)
        judged = self.scratch.store(f"{name}_judged", query)
        timeline = self.trace["timeline"].replace("@judged@", judged)
        return judged, timeline and self.scratch.store(f"{name}_timeline", timeline)

    def _standing(self, judged: str, timeline: str) -> list[str]:
        """Queries for the current rows of silver, and for the rows in quarantine."""
        published, outcomes = (
            self.trace[part].replace("@judged@", judged).replace("@timeline@", timeline)
            for part in ("published", "outcomes")
        )
        current = " where _is_current" if self.table.history == "scd2" else ""
        return [
            f"select * from ({published}) as published{current}",
            f"select _row from {outcomes} where _outcome = 'quarantined'",
        ]

    def _remove(self, ids: str, run_id: str) -> None:
        """A message leaves its id behind, as a retraction of nothing, so that a repeat is still known."""
        warehouse, relation = self.warehouse, self.bronze.relation
        columns = warehouse.columns(self.bronze.schema, self.bronze.table)
        blanks = [f"{warehouse.quote(name)} = null" for name in columns if name not in KEPT_OF_A_MESSAGE]
        with self.bronze.rewriting(warehouse, run_id, EXPIRED):
            # One statement, since half of the rows gone is a state that no trial has tested.
            warehouse.execute(
                f"merge into {relation} as old using {ids} as gone on old._row = gone._row"
                " when matched and old._message is not null and old._op <> 'retract'"
                f" then update set _op = 'retract', {', '.join(blanks)} when matched then delete"
            )
