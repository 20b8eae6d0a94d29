"""Expires superseded changes. It proposes rows, then proves by a trial rebuild that nothing in use moves."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from lakemill.governance.retention import Expired
from lakemill.governance.retention.later import compared_columns, revocable_rows
from lakemill.governance.retention.readers import Readers
from lakemill.seeds.records import Table
from lakemill.warehouse import Warehouse
from lakemill.warehouse.bronze import EXPIRED, Bronze, Scratch

# Sparing one key can change another, through `unique`.
TRIALS = 6
KEPT_OF_A_MESSAGE = ("_row", "_op", "_load", "_loaded_at", "_source", "_message")


class Expiry:
    def __init__(
        self,
        warehouse: Warehouse,
        table: Table,
        bronze: Bronze,
        trace: Mapping[str, Any],
        readers: Readers | None,
        *,
        accept_change: bool,
    ) -> None:
        """With `accept_change`, what only marts or a later fallback would use goes too."""
        self.warehouse, self.table, self.bronze, self.trace = warehouse, table, bronze, trace
        self.readers, self.accept_change = readers, accept_change
        self.scratch = Scratch(warehouse, bronze)
        self.key = ", ".join(map(warehouse.quote, trace["key"]))

    def run(self, before: datetime, run_id: str, *, dry_run: bool, is_rekeyed: bool) -> Expired:
        """Remove the changes that were superseded before that time."""
        place, scratch = f"{self.bronze.schema}.{self.bronze.table}", self.scratch
        load = self.warehouse.rows(
            "select max(load) as load from ops.loads"
            " where domain = ? and table_name = ? and status = 'loaded' and loaded_at < ?",
            [self.table.domain, self.table.name, before],
        )[0]["load"]
        if not load:
            return Expired(place, 0, "rows")
        if is_rekeyed and not self.accept_change:
            note = (
                "its keys or their order changed lately, so it waits. If that is right, add --accept-change"
            )
            return Expired(place, 0, "rows", note)
        with scratch:
            old = self._superseded(load)
            ids = self._proven(scratch.store("proposed", f"select * from {old} where not _may_return"))
            rows = f"{self.bronze.relation} where _row in (select _row from {ids})"
            count, kept = scratch.count(rows), scratch.count(old) - scratch.count(ids)
            if count and not dry_run:
                self._remove(ids, run_id)
        notes, readers = [], ", ".join(self.readers.names) if self.readers else ""
        if kept:
            users = f"{readers} or current rows" if readers and not self.accept_change else "current rows"
            notes.append(f"{kept:,} stay: {users} rest on them or may yet, or the source may send them again")
        if count and readers and self.accept_change:
            notes.append(f"this may change {readers}")
        return Expired(place, count, "rows", "; ".join(notes))

    def _superseded(self, load: int) -> str:
        """A table of the rows that were past as of that load, with what decides whether they can go."""
        evaluated, timeline = self._replay("then", load, self.trace["bronze"])
        is_past, was_version, joined = "_gone_load is not null", "false", ""
        if self.key:
            is_past = "case when _event_row is null then _gone_load is not null else _stood = 0 end"
            was_version = "coalesce(_shown = 1, false)"
            joined = f"left join ({_fates(timeline)}) as fates on _row = _event_row"
        # A source that still shows a row may send it again, and only its own order puts it back in place.
        is_ordered = "_sequence is not null"
        if self.key and (order := self.trace["order"]):
            oldest_current = f"min(case when _stood = 1 then {order} end)"
            is_ordered += f" or {order} < {oldest_current} over (partition by {self.key})"
        snapshots = ", ".join(self.warehouse.literal(f.source) for f in self.table.feeds if f.load == "full")
        is_compared = f"_source in ({snapshots})" if snapshots else "false"
        with_id = f"select _row as _known from {self.bronze.relation}"
        with_id += " where _message is not null and _op <> 'retract'"
        needed = [*self._behind_revocable_rows(load, evaluated), *self._fallbacks(load, evaluated, timeline)]
        if needed:
            each_once = f"select distinct _row as _needed from ({' union all '.join(needed)}) as needed"
            joined += f" left join ({each_once}) as needed on _row = _needed"
        return self.scratch.store(
            "old",
            f"""select _row, _load, _was_version, _may_return from (
                select _row, _load, {was_version} as _was_version, {is_past} as _is_past,
                    {"_needed is not null or" if needed else ""} _gone_load is null and _known is null
                    and ({is_compared} or not coalesce({is_ordered}, false)) as _may_return
                from {evaluated} {joined}
                left join ({with_id}) as messages on _row = _known
            ) as rows_then where _is_past""",
        )

    def _behind_revocable_rows(self, load: int, evaluated: str) -> list[str]:
        """A query for the live rows that would count again if a file in sight took its rows back."""
        if not (self.key and (revocable := revocable_rows(self.warehouse, self.table, self.bronze))):
            return []
        lasting = f"(select * from {self.bronze.relation} where not ({revocable})) as lasting"
        _, timeline = self._replay("lasting", load, lasting)
        past = f"select _event_row from ({_fates(timeline)}) as fates where _stood = 0"
        return [f"select _row from {evaluated} where _gone_load is null and _row not in ({past})"]

    def _fallbacks(self, load: int, evaluated: str, timeline: str) -> list[str]:
        """A query for the versions that a key would fall back to, if a rule about other rows came to fail it.

        Of the versions that such rules cannot tell apart, only the last can be one.
        """
        columns = [] if self.accept_change else compared_columns(self.table, list(self.trace["columns"]))
        if not (self.key and set(columns) - set(self.trace["key"])):
            return []
        every = f"(select * from {self.bronze.relation} where _op <> 'retract') as every_row"
        alone = self._evaluate("alone", load, every)
        good = self._filled("published", alone, f"(select * from {timeline} limit 0) as no_events")
        alike = ", ".join(dict.fromkeys(map(self.warehouse.quote, [*self.trace["key"], *columns])))
        among = f"partition by {alike} order by _stood desc"
        order = f"{self.trace['order']} desc nulls last, " if self.trace["order"] else ""
        versions = f"""select _row, {self.key}, _stood,
                row_number() over ({among}, {order}_sequence desc nulls last, _row desc) as _by_order,
                row_number() over ({among}, _row desc) as _by_arrival,
                max(_stood) over (partition by {self.key}) as _is_live
            from {evaluated} join ({_fates(timeline)}) as fates on _row = _event_row
            where _row in (select _row from ({good}) as good)"""
        fallbacks = self.scratch.store(
            "fallbacks",
            f"select _row as _fallback, {self.key} from ({versions}) as versions"
            " where _is_live = 1 and _stood = 0 and (_by_order = 1 or _by_arrival = 1)",
        )
        # Where retracted versions went from between, the key would seem to have been deleted.
        return [
            f"select _row from {evaluated} join {fallbacks} using ({self.key})"
            " where _row = _fallback or (_row > _fallback and _gone_load is not null)"
        ]

    def _proven(self, ids: str) -> str:
        """The proposed rows, less those without which a rebuild would publish or quarantine otherwise."""
        scratch, last = self.scratch, self.bronze.committed
        if not scratch.count(ids):
            return ids
        evaluated, timeline = self._replay("now", last, self.trace["bronze"])
        wanted = [
            scratch.store(f"wanted{n}", query) for n, query in enumerate(self._in_use(evaluated, timeline))
        ]
        ids = scratch.store("unused", f"select * from {ids} where _row not in (select _row from {wanted[0]})")
        own = f"min(_row) over (partition by {self.key})" if self.key else "_row"
        keys = scratch.store("keys", f"select _row, {own} as _key from {evaluated}")
        for trial in range(TRIALS):
            kept = (
                f"(select * from {self.bronze.relation} where _row not in (select _row from {ids})) as kept"
            )
            found = self._in_use(*self._replay("trial", last, kept))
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

    def _evaluate(self, name: str, load: int, rows: str) -> str:
        query = self.trace["judged"].replace("@load@", str(load)).replace(self.trace["bronze"], rows)
        return self.scratch.store(f"{name}_evaluated", query)

    def _replay(self, name: str, load: int, rows: str) -> tuple[str, str]:
        evaluated = self._evaluate(name, load, rows)
        timeline = self._filled("timeline", evaluated, "")
        return evaluated, timeline and self.scratch.store(f"{name}_timeline", timeline)

    def _filled(self, part: str, evaluated: str, timeline: str) -> str:
        return str(self.trace[part].replace("@judged@", evaluated).replace("@timeline@", timeline))

    def _in_use(self, evaluated: str, timeline: str) -> list[str]:
        """Queries for the rows of silver that must not change, and for the rows in quarantine."""
        published = f"select * from ({self._filled('published', evaluated, timeline)}) as published"
        if self.readers and not self.accept_change:
            # Without its last version, a key that returned would seem to have been there all along.
            last = f"_valid_from = max(_valid_from) over (partition by {self.key})"
            since = f"cast('{self.readers.since.isoformat(' ')}' as {self.warehouse.sql_type('timestamptz')})"
            versions = f"(select *, {last} as _is_last from ({published}) as every_version) as versions"
            published = f"select * from {versions} where _is_last or _valid_to > {since}"
        elif self.table.history == "scd2":
            published += " where _is_current"
        outcomes = self._filled("outcomes", evaluated, timeline)
        return [published, f"select _row from {outcomes} where _outcome = 'quarantined'"]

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


def _fates(timeline: str) -> str:
    """For each row, whether its key's state rests on it, and whether it is a published version."""
    return f"""select _event_row, max(case when _is_judged then 1 else 0 end) as _stood,
        max(case when _is_published then 1 else 0 end) as _shown
        from {timeline} where _event_row is not null group by _event_row"""
