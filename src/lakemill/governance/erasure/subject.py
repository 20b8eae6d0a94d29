"""Works out the digests that stand for a person, in their own table and in those that reference it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lakemill.errors import LakemillError, UsageError
from lakemill.governance.erasure.given import Given, column_meant
from lakemill.governance.erasure.identifiers import naming
from lakemill.governance.erasure.registry import ErasureFilter, Key, Probe, Registry
from lakemill.governance.erasure.registry.filters import MENTION, Matcher
from lakemill.governance.erasure.traced import Traced, reference_name
from lakemill.warehouse import Warehouse


@dataclass(frozen=True)
class Request:
    table: str
    people: Sequence[Mapping[str, str]] = field(repr=False)
    """For each person, the value of each column. All name the same columns."""
    cascade: bool = False
    absent: bool = False
    """Go on though no row has the value."""


@dataclass
class Subject:
    columns: tuple[str, ...]
    values: list[str] = field(repr=False)
    """The values that name the person, to search for. They are never stored."""
    filters: dict[str, ErasureFilter] = field(default_factory=dict)
    keys: int = 0
    """How many keys of the named table are the person's."""
    referencing: dict[str, int] = field(default_factory=dict)
    """The bronze rows that reference the person and would stay, by `domain.table.column`."""


class Finder:
    def __init__(
        self, warehouse: Warehouse, key: Key, registry: Registry, tables: Mapping[str, Traced]
    ) -> None:
        self.warehouse, self.key, self.registry, self.tables = warehouse, key, registry, tables

    def find(self, root: Traced, request: Request) -> Subject:
        columns, people = self._people(root, request)
        subject = Subject(columns, [])
        digests = {self.key.digest(values) for values in people}
        matcher = self._add(subject, root, Probe("clean", columns), digests)
        key = tuple(root.trace["key"])
        subject.keys = (
            len(matcher.distinct(matcher.digest(Probe("clean", key)), matcher.matches())) if key else 0
        )
        # A part of a name, such as a first name, is many people's.
        if len(places := [place for place, name in enumerate(columns) if name != "_source"]) == 1:
            subject.values += [values[places[0]] for values in people]
        # An earlier erasure may have taken the rows that would give these identifiers.
        for values in people if "_source" not in columns else ():
            for probe, identifiers in naming(self.key, columns, values).items():
                matcher.erasure_filter.digests[probe] |= identifiers
        if len(own := [name for name in key if name != "_source"]) == 1 and not self._points(root, columns):
            subject.values += matcher.distinct(matcher.text("clean", own[0]), matcher.matches())
        self._follow(subject, root, request.cascade)
        for erasure_filter in subject.filters.values():
            erasure_filter.digests[MENTION] = {
                digest for value in subject.values if (digest := self.key.mention(value))
            }
        return subject

    def _people(self, root: Traced, request: Request) -> tuple[tuple[str, ...], list[list[str]]]:
        given = Given(self.warehouse, self.key, self.registry, root)
        columns = tuple(column_meant(root, typed) for typed in request.people[0])
        if set(columns) == {"_source"}:
            raise UsageError("_source only narrows another --key. Name a column that tells who it is, too.")
        people = []
        for number, person in enumerate(request.people, 1):
            people.append([given.meaning(*pair) for pair in zip(columns, person.values(), strict=True)])
            if not (request.absent or given.is_known(columns, people[-1])):
                which = (
                    f"value {number} of {len(request.people)}" if len(request.people) > 1 else "that value"
                )
                raise LakemillError(
                    f"No row of {request.table} has {which} in {', '.join(columns)}, so nothing was erased."
                    " Check its spelling. To keep it out of future loads all the same, add --absent."
                )
        return columns, people

    def _add(self, subject: Subject, traced: Traced, probe: Probe, digests: set[str]) -> Matcher:
        """Take the rows that have these values, and every other version of their keys."""
        erasure_filter = subject.filters.setdefault(traced.table.model, traced.erasure_filter())
        matcher = traced.matcher(self.warehouse, self.key, erasure_filter)
        erasure_filter.digests[probe] |= digests
        key, matching = Probe("clean", tuple(traced.trace["key"])), matcher.matches([probe])
        if key.columns and key != probe:
            keys = matcher.distinct(matcher.digest(key), f"_has_key and {matching}")
            if self._points(traced, probe.columns):
                keys -= self._passed_on(traced, matcher, probe, key)
            erasure_filter.digests[key] |= keys
        for raw, spellings in matcher.spellings().items():
            erasure_filter.digests[raw] |= spellings
        # What is spooled but not loaded yet may spell it as silver does, unless a rule makes that another's.
        raw = Probe("raw", probe.columns)
        listed = ", ".join(f"'{digest}'" for digest in digests)
        others = matcher.distinct(
            matcher.digest(raw), f"{matcher.digest(raw)} in ({listed}) and not {matching}"
        )
        erasure_filter.digests[raw] |= digests - others
        return matcher

    def _points(self, traced: Traced, columns: tuple[str, ...]) -> bool:
        """Whether the columns say whose a row is, rather than who it is."""
        references = traced.trace["references"]
        return any({found["column"], reference_name(found)} & set(columns) for found in references)

    def _passed_on(self, traced: Traced, matcher: Matcher, probe: Probe, key: Probe) -> set[str]:
        """The keys that are someone else's now, such as an order that moved to another customer."""
        schema, name = f"{traced.table.domain}_silver", traced.table.name
        if not (columns := self.warehouse.columns(schema, name)):
            return set()
        current = f"select _row from {self.warehouse.table(schema, name)}"
        current += " where _is_current" if "_is_current" in columns else ""
        return matcher.distinct(
            matcher.digest(key),
            f"_row in ({current}) and {matcher.digest(probe)} is not null and not {matcher.matches([probe])}",
        )

    def _follow(self, subject: Subject, parent: Traced, cascade: bool) -> None:
        for child in self.tables.values():
            for reference in child.trace["references"]:
                is_key = [reference["target"]] == parent.trace["key"][-1:]
                if reference["model"] != parent.table.model or (reference["rule"] == "lookup" and not is_key):
                    continue
                if not (digests := self._held_alone(parent, subject.filters[parent.table.model], reference)):
                    continue
                probe = Probe("clean", (reference_name(reference),))
                if cascade:
                    self._add(subject, child, probe, digests)
                    self._follow(subject, child, cascade)
                    continue
                matcher = child.matcher(self.warehouse, self.key, child.erasure_filter())
                matcher.erasure_filter.digests[probe] = digests
                if rows := len(matcher.distinct("_row", matcher.matches())):
                    subject.referencing[f"{child.table.domain}.{child.table.name}.{reference['column']}"] = (
                        rows
                    )

    def _held_alone(
        self, parent: Traced, erasure_filter: ErasureFilter, reference: dict[str, str]
    ) -> set[str]:
        """The referenced values of the erased rows. One that a remaining row has too is not the person's."""
        # Silver shows a hashed column as its hash, and here both sides are still clear.
        widened = parent.erasure_filter(
            _theirs=reference["theirs"] or erasure_filter.columns[reference["target"]]["clean"]
        )
        widened.digests = erasure_filter.digests
        matcher = parent.matcher(self.warehouse, self.key, widened)
        value = self.key.digest_sql(self.warehouse, [matcher.text("clean", "_theirs")])
        # The rows themselves are gone if an erasure without --cascade came first.
        digests = matcher.distinct(value, matcher.matches())
        digests |= erasure_filter.digests.get(Probe("clean", (reference["target"],)), set())
        listed = ", ".join(f"'{digest}'" for digest in digests) or "'-'"
        return digests - matcher.distinct(value, f"{value} in ({listed}) and not {matcher.matches()}")
