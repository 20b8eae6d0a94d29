"""Finding a connection's objects and sampling them. Nothing is saved, and nothing is acknowledged."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial

from dlt.extract.exceptions import ResourceExtractionError

from lakemill.errors import LakemillError, UsageError
from lakemill.kinds import Request, kind, sql
from lakemill.kinds._layout import LAYOUT_OPTIONS
from lakemill.onboard import feeds
from lakemill.onboard.merge import Merge, table_id
from lakemill.onboard.naming import table_name
from lakemill.onboard.sample import MAX_ROWS, Exploder, Field, Items, Sample, type_name
from lakemill.project import Project
from lakemill.secrets import Secrets
from lakemill.seeds import cells
from lakemill.seeds.records import Connection, Feed
from lakemill.warehouse import connect
from lakemill_sources.contract import Reading, SourceError
from lakemill_sources.files.delimited import ESCAPE_FAULT
from lakemill_sources.sql.catalogue import catalogue
from lakemill_sources.sql.database import Database
from lakemill_sources.sql.names import join_object, split_object
from lakemill_sources.sql.sessions import session


@dataclass
class Survey:
    project: Project
    connection: Connection
    domain: str
    patterns: Sequence[str]
    options: Mapping[str, str]
    progress: Callable[[str], None]
    secrets: Secrets
    exploder: Callable[[Feed], Exploder] | None
    merge: Merge
    failures: list[str] = field(default_factory=list)
    """The objects that could not be read, each with the reason."""
    notes: list[str] = field(default_factory=list)

    def samples(self) -> Iterator[Sample]:
        """One at a time, so that the caller can let go of each one's values."""
        read = kind(self.connection.kind).open
        method = self._databases if read is sql.open_table else self._objects if read else self._warehouse
        try:
            yield from method()
        except SourceError as error:
            raise LakemillError(self.secrets.redact(str(error))) from None

    def request(self, sample: Sample) -> Request:
        connection = self.connection
        feed = Feed(
            place=connection.place,
            domain=self.domain,
            table=table_name(sample.name),
            source=connection.name,
            connection=connection,
            object=sample.object,
            load=kind(connection.kind).loads[0],
            keys=(),
            cursor="",
            order_by=(),
            where="",
            active=True,
            options={**sample.options, **self.options},
        )
        secret = partial(self.secrets.get, connection.name)
        return Request(self.project, feed, Reading(), self.secrets.location(connection), "", (), secret)

    def _databases(self) -> Iterator[Sample]:
        login, schema = sql.login(self.request(Sample("", ""))), self.connection.options.get("schema", "")
        with session(login) as database:
            samples = self._matching(database.schemas, lambda s: _tables(database, s or schema))
        # A failure can end a session, so the tables after it get a new one.
        while samples:
            sample = None
            try:
                with session(login) as database, catalogue(database) as declared:
                    while samples:
                        sample = samples.pop(0)
                        self._begin(sample)
                        table = database.table(sample.object, schema)
                        sample.fields = {
                            c.name: Field(c.name, type_name(c.type, c.is_json)) for c in table.columns
                        }
                        query = database.limited(database.select(table), MAX_ROWS + 1)
                        with closing(database.batches(query, table.columns)) as batches:  # type: ignore[type-var]
                            sample.take(batches)
                        sample.schema, sample.declared = table.schema, declared(table)
                        sample.is_nullable = True
                        yield sample
            except SourceError as error:
                if sample is None:
                    raise
                self.fail(sample, error)

    def _warehouse(self) -> Iterator[Sample]:
        location = self.secrets.location(self.connection)
        schemas = [split_object(pattern)[0] for pattern in self.patterns or ["*"]]
        if any("*" in schema or not (schema or location) for schema in schemas):
            raise UsageError("Say which schema holds the tables, such as --tables 'landing.*'.")
        with connect(self.project) as warehouse:
            for sample in self._matching(lambda: schemas, lambda s: warehouse.tables(s or location)):
                self._begin(sample)
                sample.is_nullable = True
                name = warehouse.table(split_object(sample.object)[0] or location, sample.name)
                sample.take(list(warehouse.batches(f"select * from {name} limit {MAX_ROWS + 1}")))
                yield sample

    def _matching(self, schemas: Callable[[], list[str]], tables: Callable[[str], list[str]]) -> list[Sample]:
        found: dict[str, Sample] = {}
        for pattern in self.patterns or ["*"]:
            outer, inner = split_object(pattern)
            names = [
                (schema, name)
                for schema in ([name for name in sorted(schemas()) if _fits(name, outer)] if outer else [""])
                if not (_is_system(schema) and "*" in outer)
                for name in sorted(tables(schema))
                if _fits(name, inner)
            ]
            if not names:
                raise SourceError(
                    f'{self.connection.name} has no table like "{pattern}" that this user can see. '
                    "For another schema, write --tables 'schema.*'."
                )
            found |= {join_object(*name): Sample(join_object(*name), name[1]) for name in names}
        return list(found.values())

    def _objects(self) -> Iterator[Sample]:
        for sample in feeds.objects(self.request(Sample("", "")), self.patterns, self.notes):
            try:
                unread = deepcopy(sample)
                self._read(sample)
                if sample.faults[ESCAPE_FAULT] and "escape" in kind(self.connection.kind).table_options:
                    unread.options["escape"] = "backslash"
                    with suppress(SourceError, ResourceExtractionError):
                        self._read(unread)
                        sample = min(sample, unread, key=lambda each: each.faults.total())
            except Exception as error:
                self.fail(sample, error)
            else:
                yield sample

    def _read(self, sample: Sample) -> None:
        self._begin(sample)
        request = self.request(sample)
        id_ = table_id(sample.object, request.feed.options)
        # Someone may have told the seeds how to read it, and its columns must keep their names.
        feed = replace(request.feed, options={**self._earlier_options.get(id_, {}), **request.feed.options})
        offered = self.merge.offered["columns"] if id_ in self._earlier_options else ()
        headings = [column.removeprefix(f"{id_} ") for column in offered if column.startswith(f"{id_} ")]
        feeds.read(replace(request, feed=feed), sample, headings)

    @cached_property
    def _earlier_options(self) -> dict[str, dict[str, str]]:
        rows = (row for row in self.merge.rows["tables"] if row["connection"].lower() == self.connection.name)
        given = ((cells.text(row["object"]), cells.options(row.get("options", ""))) for row in rows)
        return {
            table_id(object_, options): {name: options[name] for name in options if name in LAYOUT_OPTIONS}
            for object_, options in given
        }

    def _begin(self, sample: Sample) -> None:
        self.progress(sample.object)
        if self.exploder:
            exploder = self.exploder(self.request(sample).feed)
            exploder.check()
            name = f"{sample.name}_{exploder.prefix}"
            child = Sample(sample.object, name, sample.options, is_complete=False, is_sparse=True)
            sample.items = Items(exploder, child)

    def fail(self, sample: Sample, error: BaseException) -> None:
        while error.__cause__ and not isinstance(error, SourceError):
            error = error.__cause__
        sheet = f" (sheet {sample.options['sheet']})" if "sheet" in sample.options else ""
        cause = str(error).removeprefix(f"{sample.object}: ")
        self.failures.append(self.secrets.redact(f"{sample.object}{sheet}: {cause}"))


def _tables(database: Database, schema: str) -> list[str]:
    tables, partitions = database.tables(database.schema_named(schema)), database.partitions()
    return [name for name, owner in tables.items() if (owner, name) not in partitions]


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]"))


def _is_system(schema: str) -> bool:
    return schema.lower().startswith("pg_") or schema.lower() in (
        "information_schema",
        "sys",
        "system",
        "cdc",
    )
