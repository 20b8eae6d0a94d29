"""`<domain>_tables.csv`: each row is a feed, and the feeds of one name make a table."""

import re
from collections.abc import Mapping

from lakemill import kinds
from lakemill.seeds import cells, excel
from lakemill.seeds.connections import holds_secret
from lakemill.seeds.names import identifier_advice, is_identifier, suggest
from lakemill.seeds.options import TABLE_OPTIONS, read_options
from lakemill.seeds.records import Connection, Feed, Table
from lakemill.seeds.sheet import Row, Sheet

WHOLE_TABLE_OPTIONS = ("columns", "deleted_when", "untracked", "partial", "retention")
MOVING = re.compile(
    r"\$\{|\b(current_date|current_timestamp|localtimestamp|sysdate|systimestamp)\b"
    r"|\b(now|today|getdate|getutcdate|sysdatetime|sysutcdatetime|curdate)\s*\(|\(\s*'now'",
    re.IGNORECASE,
)


def read_tables(
    sheet: Sheet, domain: str, connections: Mapping[str, Connection] | None, target: str
) -> dict[str, Table]:
    """Tables as yet without columns and rules. `connections` is None when their file is unreadable."""
    grouped: dict[str, list[tuple[Row, Feed]]] = {}
    for row in sheet.rows:
        name = row["table"].lower()
        if not is_identifier(name):
            row.refuse(
                identifier_advice("table", row["table"]) if name else "table is blank. Name the table."
            )
        grouped.setdefault(name, []).append((row, _feed(row, domain, name, connections, target)))
    return {name: _table(domain, name, feeds) for name, feeds in grouped.items()}


def _feed(
    row: Row, domain: str, table: str, connections: Mapping[str, Connection] | None, target: str
) -> Feed:
    before = len(row.sheet.problems)
    name, load = row["connection"].lower(), row["load"].lower()
    connection = (connections or {}).get(name)
    if connection is None:
        connection = Connection(row.place, name, "", "", {})
        if not name:
            row.refuse("connection is blank. Name one of seeds/connections.csv.")
        elif connections is not None:
            advice = suggest(name, connections, "Add it to seeds/connections.csv.")
            row.refuse(f'no connection named "{name}". {advice}')
    if not row["object"]:
        row.refuse("object is blank. Name the source's table, file pattern, list, container or topic.")
    excel.refuse_damage(row, "where", "options")
    holds_secret(row, "object", name)
    kind = kinds.kind(connection.kind) if connection.kind else None
    options: dict[str, str] = {}
    if not kind:
        # Which options it takes is unknown, but those that it has still explain other rows.
        options = row.parse("options", cells.options, {})
    elif not holds_secret(row, "options", name):
        options = read_options(row, TABLE_OPTIONS, kind.table_options)
        load = load or kind.loads[0]
        if load not in kind.loads:
            row.refuse(f'a {connection.kind} connection has no load "{load}". {suggest(load, kind.loads)}')
    if load == "full" and MOVING.search(row["where"]):
        row.refuse(
            "where moves with the clock, so a full load would delete rows as they age. "
            "Use load incremental, or a fixed date."
        )
    feed = Feed(
        place=row.place,
        domain=domain,
        table=table,
        source=options.get("source") or name,
        connection=connection,
        object=cells.text(row["object"]),
        load=load,
        keys=_names(row, "keys"),
        cursor=cells.text(row["cursor"]),
        order_by=_names(row, "order_by"),
        where=row["where"],
        active=excel.read_active(row, target),
        options=options,
        targets=cells.targets(row["active"]),
    )
    if kind and len(row.sheet.problems) == before:
        for message in kind.check(feed):
            row.refuse(message)
    return feed


def _names(row: Row, header: str) -> tuple[str, ...]:
    if not row[header]:
        return ()
    names = cells.items(row[header])
    if '"' not in row[header] and re.search("[,;]", row[header]):
        row.refuse(
            f"separate {header} with |, as in a|b. Put a name that holds a comma inside double quotes."
        )
    elif len({name.lower() for name in names}) < len(names):
        row.refuse(f"{header} names a column twice. Keep one.")
    return names


def _table(domain: str, name: str, feeds: list[tuple[Row, Feed]]) -> Table:
    first_row, first = feeds[0]
    history = next((row["history"].lower() for row, _ in feeds if row["history"]), "scd1")
    sources: dict[str, int] = {}
    for row, feed in feeds:
        own = row["history"].lower()
        if own not in ("", "scd1", "scd2"):
            row.refuse(f'no history named "{own}". Use scd1 or scd2.')
        elif own not in ("", history):
            row.refuse(
                f"another row of {name} has history {history}. A table has one history; make them agree."
            )
        if sources.setdefault(feed.source.lower(), row.place.line) != row.place.line:
            row.refuse(
                f'line {sources[feed.source.lower()]} also feeds {name} from "{feed.source}". '
                "Remove one row, or give each its own option source=."
            )
        if len(feed.keys) != len(first.keys):
            row.refuse(f"line {first.place.line} gives {name} {len(first.keys)} keys. Give each row as many.")
        if not feed.keys:
            needy = ["history scd2"] * (history == "scd2") + ["the option deleted_when"] * (
                "deleted_when" in feed.options
            )
            for what in needy + ["the option partial"] * (
                feed.options.get("partial", "no").lower() in cells.YES
            ):
                row.refuse(f"{what} needs keys, to tell which rows are versions of one thing. Fill in keys.")
    for option in WHOLE_TABLE_OPTIONS if len(feeds) > 1 else ():
        if len({feed.options[option] for _, feed in feeds if option in feed.options}) > 1:
            first_row.refuse(
                f"the rows of {name} differ in the option {option}, which is the table's. Make them agree."
            )
    description = next((cells.text(row["description"]) for row, _ in feeds if row["description"]), "")
    formerly = next((_former_name(row, domain, name) for row, _ in feeds if row["formerly"]), None)
    return Table(domain, name, tuple(feed for _, feed in feeds), history, description, (), (), (), formerly)


def _former_name(row: Row, domain: str, name: str) -> tuple[str, str] | None:
    earlier, _, table = row["formerly"].lower().rpartition(".")
    if not all(map(is_identifier, former := (earlier or domain, table))):
        row.refuse("formerly is the table's one earlier name. Write table or domain.table.")
    elif former == (domain, name):
        row.refuse("formerly is the table's present name. Write its earlier one, or clear the cell.")
    else:
        return former
    return None
