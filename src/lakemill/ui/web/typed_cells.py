"""What the app refuses that a file's author may write: cells that reach beyond their source.

`check` already confines the SQL of rules and marts. It lets by a `where`, which its source reads.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lakemill import kinds
from lakemill.seeds import cells
from lakemill.seeds.cells import CellError
from lakemill.seeds.connections import read_connections
from lakemill.seeds.layout import CONNECTIONS
from lakemill.seeds.publishing import read_destinations
from lakemill.seeds.records import Problem
from lakemill.seeds.sheet import read_sheet
from lakemill.seeds.sql import read_row_expression

SOURCE_ESCAPES = re.compile(
    r"(pg_|lo_|dblink|xp_|sp_|fn_|utl_|dbms_|sys_|load_|open(rowset|query|datasource)|httpuri|bfile|xml|extractvalue"
    r"|readfile|writefile|set_config|\w+_to_xml|ts_stat|ts_rewrite)",
    re.IGNORECASE,
)
ELSEWHERE = re.compile(r"""^["'\s]*([/\\~]|[a-z]:[/\\])|://|::|(^|[/\\"])\.\.([/\\"]|$)""", re.IGNORECASE)
NOT_PATHS = ("deleted_when", "delimiter", "quote", "escape", "schedule")


def escapes(row: Mapping[str, str], earlier: set[tuple[str, str]], is_admin: bool) -> Iterator[str]:
    """`earlier` are the headers and cells of the rows that this edit replaces, which someone else allowed."""
    typed = {header: cell for header, cell in row.items() if (header, cell) not in earlier}
    if "where" in typed:
        try:
            _check_where(typed["where"])
        except CellError as error:
            yield f"where: {error}"
    if is_admin:
        return
    named = {"object": typed.get("object", "")}
    try:
        named |= {
            f"option {n}": v for n, v in cells.options(typed.get("options", "")).items() if n not in NOT_PATHS
        }
    except CellError:
        return  # `check` names it
    for name, value in named.items():
        if ELSEWHERE.search(value):
            yield f"{name} points outside its connection. Give a name inside it, or ask an admin."


def exports(row: Mapping[str, str], earlier: set[tuple[str, str]], is_admin: bool) -> Iterator[str]:
    """A mart's row that would write to a connection, which may be someone's source."""
    if is_admin or {(header, row.get(header, "")) for header in ("mart", "options")} <= earlier:
        return
    with suppress(CellError):  # `check` names it
        wanted = read_destinations(cells.options(row.get("options", "")).get("publish", ""))
        if any(destination.connection for destination in wanted):
            yield "only an admin may publish to a connection. Leave out the part after the colon, or ask one."


def code_to_run(saved: Path, draft: Path) -> Iterator[Problem]:
    """Connections of the draft that name a function or its arguments anew. Even an admin has no shell."""
    before, after = (
        read_connections(read_sheet(root, CONNECTIONS.path(), CONNECTIONS)) for root in (saved, draft)
    )
    for name, new in after.items():
        is_same = name in before and replace(before[name], place=new.place) == new
        if new.kind and kinds.kind(new.kind).runs_code and not is_same:
            yield Problem(
                new.place,
                f"a {new.kind} connection names code to run, which the app does not take. Edit the file.",
            )


def _check_where(cell: str) -> None:
    # Dialects disagree on where such text ends, so it could hide anything from this check.
    plain = re.sub(r"\$\{[\w\s+-]*\}", "0", cell)
    code = re.sub(r"'[^']*'", "''", plain)
    if "\\" in plain or re.search(r"[$#&`]|\b[qQ]'|\w''", code):
        raise CellError(
            "it holds \\, $, #, & or a special quote, which the app does not take. Edit the file."
        )
    read_row_expression(re.sub(r"\[([A-Za-z_][\w ]*)\]", r'"\1"', plain))
    for name in re.findall(r"\w+", " ".join(re.findall(r"""([\w."\]\[]+)\s*\(""", code))):
        if SOURCE_ESCAPES.match(name):
            raise CellError(f"{name} reaches outside the table. Compare the row's own columns.")
