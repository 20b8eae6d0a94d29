"""Where a mart is published: the options `publish`, `publish_as` and `time` of its `from` row."""

from collections.abc import Iterator
from dataclasses import dataclass

from lakemill import kinds
from lakemill.seeds import cells
from lakemill.seeds.cells import CellError
from lakemill.seeds.names import identifier_advice, is_identifier, suggest
from lakemill.seeds.records import Mart, Problem, Seeds

FORMATS = ("parquet", "delta", "csv", "sql")


@dataclass(frozen=True, slots=True)
class Destination:
    format: str
    connection: str
    """Blank for the project's own folder, `published/`."""


def read_destinations(cell: str) -> tuple[Destination, ...]:
    """`parquet|csv:finance|sql:reporting`."""
    found = []
    for item in cells.items(cell.lower()):
        format_, _, connection = (part.strip() for part in item.partition(":"))
        if format_ not in FORMATS:
            raise CellError(f'no format named "{format_}". {suggest(format_, FORMATS)}')
        if format_ == "sql" and not connection:
            raise CellError("sql needs a connection. Write it like sql:reporting.")
        found.append(Destination(format_, connection))
    return tuple(dict.fromkeys(found))


def read_copy_name(cell: str) -> str:
    if not is_identifier(cell.lower()):
        raise CellError(identifier_advice("copy", cell))
    return cell.lower()


def destinations(mart: Mart) -> tuple[Destination, ...]:
    return read_destinations(mart.options.get("publish", ""))


def copy_name(mart: Mart, destination: Destination) -> str:
    """The table, or the path below the connection's folder."""
    if destination.format == "sql":
        return mart.options.get("publish_as") or mart.model
    return f"{mart.domain}/{mart.options.get('publish_as') or mart.name}.{destination.format}"


def publishing_problems(seeds: Seeds) -> Iterator[Problem]:
    owners: dict[tuple[str, str], str] = {}
    for mart in (mart for domain in seeds.domains.values() for mart in domain.marts.values()):
        try:
            wanted = destinations(mart)
        except CellError:
            continue  # reported with the row's options
        for destination in wanted:
            place = next(row.place for row in mart.rows if row.kind == "from")
            name, format_ = destination.connection, destination.format
            copy = copy_name(mart, destination)
            if name and name not in seeds.connections:
                yield Problem(place, f'no connection named "{name}". {suggest(name, seeds.connections)}')
            elif name and (given := seeds.connections[name].kind) and format_ not in kinds.kind(given).holds:
                kind = next(each for each in kinds.kind_names() if format_ in kinds.kind(each).holds)
                yield Problem(place, f"{format_} goes to a connection of kind {kind}. Name one.")
            elif (owner := owners.setdefault((name, copy), mart.name)) != mart.name:
                yield Problem(place, f"the mart {owner} is also published as {copy}. Change publish_as.")
