"""A staging task as a connection, a row of the tables seed, and its columns."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from lakemill.authoring.importing.config import NotCarried, Task
from lakemill.authoring.importing.landing import Landing, parts_of
from lakemill.authoring.importing.schema import Field, declared_fields, guessed_fields, matched_to_header
from lakemill.kinds._layout import LAYOUT
from lakemill_sources.files.layout import Layout

FILE_INPUTS = ("filestore", "autoloader", "deltalake", "azure_adls_gen1", "azure_adls_gen2")
FORMATS = ("csv", "json", "parquet", "delta")
READER_OPTIONS = {
    "sep": "separator",
    "delimiter": "separator",
    "quote": "quote",
    "encoding": "encoding",
    "charset": "encoding",
}
TIME_OPTIONS = {"dateformat": ("date",), "timestampformat": ("timestamp", "timestamptz")}
NEEDLESS_OPTIONS = ("inferschema", "multiline", "recursivefilelookup")
DATABASES = {"sqlserver": "", "postgresql": "postgresql://", "mysql": "mysql+pymysql://"}


@dataclass(frozen=True)
class Staged:
    kind: str
    location: str
    object: str
    load: str
    options: dict[str, str]
    fields: list[Field]
    formats: dict[str, str]
    """By type."""


def stage(task: Task, landing: Landing, *, is_chosen: bool) -> Staged:
    """`is_chosen` says that the user named the landing folder, which then wins over a task's own store."""
    take = task.fields
    modes = [take.text(name).lower() for name in ("input.read-type", "input.read_type", "input.type", "type")]
    kind = next((mode for mode in modes if mode not in ("", "batch", "streaming")), "filestore")
    task.outputs()
    schema = take.take("schema") or take.take("input.schema")
    take.take("input.schema")
    fields = declared_fields(task, schema)
    if kind == "jdbc":
        return _database(task, fields)
    if kind not in FILE_INPUTS:
        advice = "Add it as a connection of kind kafka" if "eventhub" in kind else "Onboard it by hand"
        raise NotCarried(f"its input is of type {kind}. {advice}, with the table {task.table}.")

    format_ = take.text("input.format", "format").lower() or ("delta" if kind == "deltalake" else "")
    if format_ and format_ not in FORMATS:
        raise NotCarried(f"its files are {format_}. lakemill reads {', '.join(FORMATS)} and workbooks.")
    options, formats = _reader_options(task)
    options |= {"format": format_} if format_ not in ("", "delta") else {}
    try:
        layout = Layout(**{name: LAYOUT[name][0](text) for name, text in options.items()})
    except (ValueError, LookupError):
        raise NotCarried("its separator, quote or encoding is not one that lakemill reads.") from None
    is_stream = ("streaming" in modes or kind == "autoloader") and format_ != "delta"
    staged = Staged(
        "files", landing.location, "", "incremental" if is_stream else "full", options, fields, formats
    )

    path = _path(task)
    url = urlsplit(path if re.match(r"(?!dbfs|file)\w\w+://", path) else "")
    if url.scheme and not is_chosen:
        task.notes.append("its store's secrets are not carried over. Put them in .dlt/secrets.toml.")
        store = url.netloc.rpartition("@")[2] if ":" in url.netloc.rpartition("@")[0] else url.netloc
        return replace(staged, location=f"{url.scheme}://{store}", object="/".join(parts_of(url.path)) or "*")
    path = url.path or path
    found = landing.find(task, path, [field.source for field in fields if not field.path], layout)
    if found is None and not is_chosen and Path(path).is_absolute() and Path(path).exists():
        landing, found = Landing(Path(path).parent.as_posix()), Path(path).name
    if found is None:
        parts = parts_of(path) or [task.name]
        # The framework's own paths are below a folder of this name.
        below = len(parts) - parts[::-1].index("landing") if "landing" in parts[:-1] else 0
        found = "/".join(parts[below:])
        where = f"{landing.location.partition('?')[0]}/{found}"
        task.notes.append(f"its files are expected in {where}. Put them there, or change the tables seed.")
    elif format_ != "delta":
        found = landing.narrowed(task, found, format_)
        fields = _as_in_files(task, fields, landing.sample(found, layout), format_)
    if layout.header_row == 0:
        fields = [replace(field, source=f"column_{number}") for number, field in enumerate(fields, 1)]
    return replace(staged, location=landing.location, object=found, fields=fields)


def _as_in_files(task: Task, fields: list[Field], tables: list, format_: str) -> list[Field]:
    if not fields:
        return guessed_fields(task, tables)
    return matched_to_header(task, fields, tables[0].column_names) if tables and format_ == "csv" else fields


def _path(task: Task) -> str:
    take = task.fields
    if account := take.text("input.storage_account", "storage_account"):
        container = take.text("input.container_name", "container_name")
        folder = take.text("input.data_folder", "data_folder")
        return f"abfss://{container}@{account}.dfs.core.windows.net/{folder}"
    return take.text("input.path", "input.location", "path", "location")


def _reader_options(task: Task) -> tuple[dict[str, str], dict[str, str]]:
    given = task.fields.take("input.options", "options") or {}
    if not isinstance(given, dict):
        raise NotCarried('its "options" must be names with values.')
    options: dict[str, str] = {}
    formats: dict[str, str] = {}
    for name, value in given.items():
        if name.lower() in READER_OPTIONS:
            spelled = {"\t": "tab", ";": "semicolon", " ": "space", "": "none", "\0": "none", "\x01": "0x01"}
            options[READER_OPTIONS[name.lower()]] = spelled.get(str(value), str(value))
        elif name.lower() in TIME_OPTIONS:
            formats |= dict.fromkeys(TIME_OPTIONS[name.lower()], str(value))
        elif name.lower() == "header":
            options |= {"header_row": "0"} if str(value).lower() == "false" else {}
        elif name.lower() not in NEEDLESS_OPTIONS:
            task.fields.left[f"options.{name}"] = value
    if options.get("quote") == '"':
        del options["quote"]
    return options, formats


def _database(task: Task, fields: list[Field]) -> Staged:
    take = task.fields
    url, table = take.text("input.jdbc_url", "jdbc_url"), take.text("input.table_name", "table_name")
    # Only the server and the database are kept, as the rest of the address may hold a password.
    found = re.match(r"jdbc:(\w+)://([\w.-]+(?::\d+)?)(?:/([\w-]+))?(?=$|[;?])", url)
    if not found or found[1] not in DATABASES or not table:
        raise NotCarried(
            f"a jdbc input needs a table_name, and a jdbc_url of {', '.join(DATABASES)} with no login in it. "
            "Add others with `lakemill onboard`."
        )
    named = re.search(r";\s*database(?:name)?=([\w-]+)", url, re.IGNORECASE)
    location = f"{DATABASES[found[1]]}{found[2]}/{found[3] or (named[1] if named else '')}"
    task.notes.append(
        "the login and the other settings of its jdbc_url are not carried over. "
        "Put its connection's user and password in .dlt/secrets.toml."
    )
    return Staged("sqlserver" if found[1] == "sqlserver" else "sql", location, table, "full", {}, fields, {})
