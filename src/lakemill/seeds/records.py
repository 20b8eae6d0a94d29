"""The seeds as frozen records. Names of domains, tables, columns, rules and options are lower case."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lakemill.display import printable
from lakemill.seeds.catalogue import Entry


@dataclass(frozen=True, slots=True)
class Place:
    """A line of a seed file, for messages."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class Problem:
    """A mistake in a seed: what is wrong, then what to do."""

    place: Place
    message: str

    def __str__(self) -> str:
        # Messages quote cells, in which a line break or an invisible character may be the very mistake.
        said = self.message if len(self.message) < 1000 else f"{self.message[:300]} ... {self.message[-500:]}"
        return printable(f"{self.place}: {said}")


@dataclass(frozen=True, slots=True)
class Connection:
    place: Place
    name: str
    kind: str
    location: str
    options: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Feed:
    """One row of a tables seed: what one source brings to a table."""

    place: Place
    domain: str
    table: str
    source: str
    """The value of `_source` in bronze: the option `source`, else the connection's name."""
    connection: Connection
    object: str
    load: str
    """`full`, `incremental` or `cdc`, with the kind's default filled in."""
    keys: tuple[str, ...]
    cursor: str
    order_by: tuple[str, ...]
    where: str
    active: bool
    """For the target that the seeds were read for."""
    options: Mapping[str, str]
    targets: tuple[str, ...] = ()
    """The only targets on which it is active, if it names any."""


@dataclass(frozen=True, slots=True)
class Column:
    place: Place
    name: str
    source_column: str
    """Blank when the source's column has the same name, or when a rule derives the column."""
    type: str
    """Canonical, such as `decimal(10,2)`. Blank for the source's own type."""
    format: str
    tags: tuple[str, ...]
    description: str
    connection: str
    """The source that this row is about. Blank for all."""
    formerly: tuple[str, ...] = ()
    """The source's earlier names for it, under which old rows are read."""
    exact: bool = False
    """A value that the type would alter in any way is quarantined."""


@dataclass(frozen=True, slots=True)
class Rule:
    """A rule as it applies to one table, with blueprints expanded. `column` may be a pattern or a tag."""

    place: Place
    column: str
    name: str
    argument: str
    """Without its enclosing double quotes, unless it is SQL or a list (see `cells.items`). So is `value`."""
    value: str
    action: str
    limit: str
    when: str
    description: str
    is_broad: bool = False
    """Its table is a pattern, so it passes over the tables that lack its column."""
    targets: tuple[str, ...] = ()
    """The only targets on which it is active, if it names any."""


@dataclass(frozen=True, slots=True)
class Table:
    domain: str
    name: str
    feeds: tuple[Feed, ...]
    history: str
    description: str
    columns: tuple[Column, ...]
    rules: tuple[Rule, ...]
    """Active rules only, in file order."""
    depends_on: tuple[str, ...]
    """The models, as `<domain>__<table>`, that its rules read."""
    formerly: tuple[str, str] | None = None
    """Its earlier domain and name."""
    all_rules: tuple[Rule, ...] = ()
    """With those that are active only on other targets."""

    @property
    def model(self) -> str:
        return f"{self.domain}__{self.name}"

    @property
    def active(self) -> bool:
        return any(feed.active for feed in self.feeds)

    def option(self, name: str) -> str:
        """An option of the whole table, from whichever of its rows gives it."""
        return next((feed.options[name] for feed in self.feeds if name in feed.options), "")


@dataclass(frozen=True, slots=True)
class MartRow:
    place: Place
    kind: str
    name: str
    expression: str
    on: str
    as_of: str
    valid_from: str
    valid_to: str
    options: Mapping[str, str]
    description: str
    limit: str = ""
    """Of a join: more unmatched rows than this fail the mart."""


@dataclass(frozen=True, slots=True)
class Mart:
    domain: str
    name: str
    rows: tuple[MartRow, ...]
    options: Mapping[str, str]
    """The options of its `from` row."""
    description: str
    columns: tuple[Column, ...]
    rules: tuple[Rule, ...]
    depends_on: tuple[str, ...]
    all_rules: tuple[Rule, ...] = ()

    @property
    def model(self) -> str:
        return f"{self.domain}__{self.name}"


@dataclass(frozen=True, slots=True)
class Domain:
    name: str
    tables: Mapping[str, Table] = field(default_factory=dict)
    marts: Mapping[str, Mart] = field(default_factory=dict)
    hand_written: tuple[str, ...] = ()
    """Tables that the project's own dbt models make in this domain's gold schema."""
    described: Mapping[str, Mart] = field(default_factory=dict)
    """Hand-written models that the seeds give descriptions or table-level rules, as marts with no rows."""
    reads: tuple[str, ...] = ()
    """The domains whose tables its rules, marts and hand-written models read."""

    @property
    def defined(self) -> tuple[Table | Mart, ...]:
        """Its tables, then its marts."""
        return (*self.tables.values(), *self.marts.values())


@dataclass(frozen=True, slots=True)
class Seeds:
    connections: Mapping[str, Connection]
    domains: Mapping[str, Domain]
    catalogue: Mapping[str, Entry] = field(default_factory=dict)
    rewrites: Mapping[str, str] = field(default_factory=dict)
    """The plain text of each seed file that is absent, or saved in another form than plain UTF-8 CSV."""
    contents: Mapping[str, bytes | None] = field(default_factory=dict, repr=False)
    """Each seed file as it was read. None for one that is absent."""


@dataclass(frozen=True, slots=True)
class Selection:
    """What `--select` chose, out of `seeds`."""

    seeds: Seeds
    domains: tuple[str, ...]
    tables: tuple[Table, ...]
    marts: tuple[Mart, ...]
    whole_domains: tuple[str, ...]
    """The domains that were chosen whole, hand-written models included."""
    hand_written: tuple[str, ...] = ()
    """The chosen hand-written models, as `<domain>__<name>`."""
