"""`seeds/connections.csv`."""

import re

from lakemill import kinds
from lakemill.seeds import cells
from lakemill.seeds.names import suggest
from lakemill.seeds.options import CONNECTION_OPTIONS, read_options
from lakemill.seeds.records import Connection
from lakemill.seeds.sheet import Row, Sheet

_SECRET = re.compile(
    r"://[^/@\s:]*:(?!\d+/)[^@\s]+@"
    r"|(?:^|[?&;\s]|%3b)(?:password|passwd|pwd|(?:client_?|aws_)?secret(?:_access)?(?:_?key)?|(?:access_|sas_)?token"
    r"|sig|(?:account|sharedaccess|api|access|private)_?key|sasl[._]password)\s*(?:=|%3d)\s*[^\s;&]",
    re.IGNORECASE,
)


def holds_secret(row: Row, header: str, connection: str) -> bool:
    """Refuse a cell with a password in it, without repeating the password."""
    if not row[header] or not _SECRET.search(row[header]):
        return False
    row.refuse(
        f"{header} holds a password or key, and seeds are shared. Move it to .dlt/secrets.toml under "
        f"[sources.{connection}], or to the environment, and change it if it was ever committed."
    )
    return True


def read_connections(sheet: Sheet) -> dict[str, Connection]:
    connections: dict[str, Connection] = {}
    known = kinds.kind_names()
    for row in sheet.rows:
        name, kind = row["connection"].lower(), row["kind"].lower()
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,99}", name):
            row.refuse(
                f'"{name}" cannot name a connection. Start with a letter; use a-z, digits and underscores.'
            )
        if name in connections:
            row.refuse(f'the connection "{name}" is also on line {connections[name].place.line}. Keep one.')
            continue
        location = "" if holds_secret(row, "location", name) else cells.text(row["location"])
        options = {}
        if kind not in known:
            row.refuse(f'no kind named "{kind}". {suggest(kind, known)}')
            kind = ""
        if not holds_secret(row, "options", name) and kind:
            options = read_options(row, CONNECTION_OPTIONS, kinds.kind(kind).connection_options)
        connections[name] = Connection(row.place, name, kind, location, options)
    return connections
