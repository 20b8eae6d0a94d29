"""What one cell of a seed can hold: text, a list, options, a duration, a type, or who it is active for."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache

from lakemill.errors import UsageError
from lakemill.seeds.names import nearest, suggest

YES = ("", "true", "yes", "y", "1", "x")
NO = ("false", "no", "n", "0")
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
TYPES = {
    "text": (
        "string",
        "varchar",
        "nvarchar",
        "char",
        "nchar",
        "varchar2",
        "nvarchar2",
        "str",
        "uuid",
        "character varying",
    ),
    "integer": (
        "int",
        "bigint",
        "smallint",
        "tinyint",
        "long",
        "short",
        "int2",
        "int4",
        "int8",
        "int32",
        "int64",
    ),
    "decimal": ("numeric", "number", "dec"),
    "double": ("float", "real", "double precision", "float4", "float8", "float32", "float64"),
    "boolean": ("bool", "bit"),
    "date": (),
    "timestamp": ("datetime", "datetime2", "timestamp_ntz", "timestamp without time zone"),
    "timestamptz": ("datetimeoffset", "timestamp_tz", "timestamp_ltz", "timestamp with time zone"),
    "json": ("jsonb", "variant"),
}
_CANONICAL = {synonym: name for name, synonyms in TYPES.items() for synonym in (name, *synonyms)}
_ITEM = re.compile(r'\s*(?:"((?:[^"]|"")*)"\s*(?:\||\Z)|([^|]*)\|?)')
_OPTION = re.compile(r'([^=;]*)(?:=\s*("[^"]*"\s*(?=;|$)|[^;]*))?(?:;|$)')
_NOT_TARGETS = (
    "on",
    "off",
    "active",
    "inactive",
    "enabled",
    "disabled",
    "ja",
    "nein",
    "oui",
    "non",
    "t",
    "f",
)


class CellError(UsageError):
    """A cell cannot be understood. The message lacks the place, which the caller knows."""


def text(cell: str) -> str:
    """The cell without stray spaces, or exactly what it holds inside double quotes."""
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def items(cell: str) -> tuple[str, ...]:
    """The items of `a|b|c`. An item inside double quotes is literal; `""` in it is one quote."""
    found = (match.groups() for match in _ITEM.finditer(cell))
    return tuple(
        plain.strip() if quoted is None else quoted.replace('""', '"')
        for quoted, plain in found
        if plain != ""
    )


def options(cell: str) -> dict[str, str]:
    """The pairs of `name=value; name=value`. A value inside double quotes may hold `;`."""
    found: dict[str, str] = {}
    for match in _OPTION.finditer(cell):
        name = match[1].strip().lower()
        if not name and match[2] is None:
            continue
        if not name or match[2] is None:
            raise CellError(
                f"option {len(found) + 1} is not name=value. Separate options with semicolons, "
                "and put a value that holds one inside double quotes."
            )
        if name in found:
            raise CellError(f'the option "{name}" is given twice. Keep one.')
        found[name] = text(match[2])
    return found


def spell_text(value: str) -> str:
    """The cell that `text` reads back as `value`."""
    return value if text(value) == value else f'"{value}"'


def spell_items(values: Iterable[str]) -> str:
    return "|".join(
        value
        if items(value) == (value,) and value[0] not in "\"'" and not {",", ";", "\n"} & set(value)
        else '"' + value.replace('"', '""') + '"'
        for value in values
    )


def spell_options(pairs: Mapping[str, str]) -> str:
    for name, value in pairs.items():
        if ";" in value and '"' in value:
            raise CellError(f"the option {name} cannot hold both a semicolon and a double quote: {value}")
    return "; ".join(
        f'{name}="{value}"' if ";" in value else f"{name}={spell_text(value)}"
        for name, value in pairs.items()
    )


def duration(cell: str) -> timedelta:
    """`90s`, `15m`, `12h`, `30d`, `4w` or `2y`. A year is 365 days."""
    match = re.fullmatch(r"([0-9]{1,9}) *([smhdwy])", cell.strip().lower())
    if not match or int(match[1]) * SECONDS[match[2]] > 1000 * SECONDS["y"]:
        raise CellError(f'"{cell}" is not a duration. Write one such as 90s, 15m, 12h, 30d or 2y.')
    return timedelta(seconds=int(match[1]) * SECONDS[match[2]])


def plain_time(cell: str) -> tuple[str, str]:
    """The type of a date or a time as people write them in ISO order, and its one spelling."""
    clock = r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)? ?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
    try:
        if not re.fullmatch(rf"\d{{4}}-\d\d-\d\d{clock}", cell := cell.strip(), re.ASCII):
            raise ValueError(cell)
        time = datetime.fromisoformat(re.sub(" (?=[Z+-])", "", cell))
        if time.tzinfo:
            return "timestamptz", f"{time.astimezone(UTC).replace(tzinfo=None)}Z"
    except (ValueError, OverflowError):
        raise CellError(f'"{cell}" is not a date. Write it like 2026-03-31, or 2026-03-31 14:30.') from None
    return ("date", cell) if len(cell) == 10 else ("timestamp", str(time))


def flag(cell: str) -> bool:
    """An option that is true or false."""
    word = cell.strip().lower()
    if not word or word not in YES + NO:
        raise CellError(f'"{cell}" is neither true nor false. Write one of those.')
    return word in YES


@cache
def active(cell: str, target: str) -> bool:
    word = cell.strip().lower()
    if word in YES + NO:
        return word in YES
    targets = items(word)
    for name in targets:
        # A misspelt "true" would pass for a target's name, and switch the row off without a word.
        mistaken = name in YES + NO + _NOT_TARGETS or nearest(name, ("true", "false", "yes"), 0.66)
        if mistaken or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise CellError(f'active is "{cell}". Write true, false, or a list of targets such as dev|prod.')
    return target in targets


def targets(cell: str) -> tuple[str, ...]:
    """Those that an `active` cell names."""
    return () if cell.strip().lower() in YES + NO else items(cell.lower())


@cache
def canonical_type(cell: str) -> str:
    """`NUMERIC(10, 2)` gives `decimal(10,2)`. Blank stays blank."""
    spelled = " ".join(cell.lower().split())
    if not spelled:
        return ""
    match = re.fullmatch(r"([a-z0-9_ ]+?) ?(?:\( ?([0-9]{1,9}|max) ?(?:, ?([0-9]{1,9}) ?)?\))?", spelled)
    name = _CANONICAL.get(match[1]) if match else None
    if not match or not name:
        raise CellError(f'no type named "{cell}". {suggest(spelled.partition("(")[0], TYPES)}')
    if name != "decimal":
        return name
    if (
        not (match[2] or "").isdigit()
        or not 0 <= int(match[3] or 0) <= int(match[2]) <= 38
        or match[2] == "0"
    ):
        raise CellError(
            f'"{cell}" needs its digits in all (up to 38) and after the point, as in decimal(10,2).'
        )
    return f"decimal({int(match[2])},{int(match[3] or 0)})"


def type_family(type_: str) -> str:
    """The catalogue's word for a canonical type: text, number, time or boolean. Blank when unknown."""
    if type_ in ("integer", "double") or type_.startswith("decimal"):
        return "number"
    return {"date": "time", "timestamp": "time", "timestamptz": "time", "json": "text"}.get(type_, type_)
