"""The kinds of connection. Each module here turns a row of the seeds into one source's arguments.

A module defines `KIND`, and imports its source inside `open`, so that `check` stays instant.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from lakemill.project import Project
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    import pyarrow as pa
    from dlt.extract import DltResource

    from lakemill_sources.contract import Reading


@dataclass(frozen=True)
class Request:
    """Everything that a kind needs to open one feed."""

    project: Project
    feed: Feed
    reading: "Reading"
    location: str
    """The connection's location for this target: from dlt's configuration, else from the seed."""
    where: str
    """The feed's filter, with run-time values such as `${today}` filled in."""
    required: tuple[str, ...]
    """Source columns that the seeds name. A file that lacks one is an error."""
    secret: Callable[[str], str | None]
    """Looks up a secret of the connection, such as `password`, in dlt's configuration."""
    renamed: tuple[tuple[str, ...], ...] = ()
    """For each column that the source has renamed, all its names. Any will do, so none is `required`."""


@dataclass(frozen=True)
class Kind:
    loads: tuple[str, ...]
    """The values of `load` that it takes. The first is the default, and is `full` only if its module is
    named in `macros/lakemill/seeds/default_load.sql`."""
    open: Callable[[Request], "DltResource"] | None
    """None when the warehouse reads the source itself."""
    connection_options: Mapping[str, str] = field(default_factory=dict)
    """Each option's name, with one sentence of help."""
    table_options: Mapping[str, str] = field(default_factory=dict)
    check: Callable[[Feed], Iterable[str]] = lambda feed: ()
    """What is wrong with a row and what to do, found without touching the source."""
    sparse: bool = False
    """Records omit their empty fields, as JSON does, so an absent column is null and no error."""
    about: str = ""
    """What it reads, in one sentence for the web app."""
    location: str = ""
    """What a connection's location holds, with an example."""
    extra: str = ""
    """The package extra that holds its driver."""
    runs_code: bool = False
    """Its connection names code to run, which only the author of the project's files may do."""
    is_database: bool = False
    """A server evaluates the feed's `where`."""
    is_stream: bool = False
    """Messages come when something happens, so a long silence is a sign of a fault."""
    is_pushed: bool = False
    """Senders post to `lakemill receive`."""
    reads_folder: bool = False
    """Its location may be a folder of this machine."""
    read_is_delivery: bool = False
    """The source counts each read against a message, even one that is not acknowledged."""
    spools: bool = False
    """Messages are stored in a spool before they are acknowledged."""
    keeps_copies: bool = False
    """What it reads may stay in the project's store: a spool, an archive or documents."""
    needs_store: Callable[[Feed, int], bool] = lambda feed, readers: False
    """Whether data would be lost with the project's store, when so many feeds read the same object."""
    holds: tuple[str, ...] = ()
    """The formats that a mart can be published in, to such a connection."""
    peek: Callable[[Request], Iterable["pa.Table"]] | None = None
    """Reads a sample, where `open` would take messages or store files."""
    keys_of: Callable[[Request], list[str]] = lambda request: []
    """The fields by which the source itself knows a record."""
    names_paths: bool = False
    """An object is the path of files, or a pattern of them."""
    replays_files: bool = False
    """Its files hold updates and deletes, so its keys repeat, and the seeds have to name them."""

    @property
    def is_in_warehouse(self) -> bool:
        return self.open is None


def kind_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


@cache
def kind(name: str) -> Kind:
    found: Kind = importlib.import_module(f"{__name__}.{name}").KIND
    return found


def kind_of(feed: Feed) -> Kind:
    return kind(feed.connection.kind)
