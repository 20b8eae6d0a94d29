"""Works out the digests that stand for a person, in their own table and in those that reference it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lakemill.errors import LakemillError, UsageError
from lakemill.governance.erasure.given import Given, column_meant
from lakemill.governance.erasure.likeness import naming
from lakemill.governance.erasure.registry import Book, Key, Probe, Sieve
from lakemill.governance.erasure.registry.sieve import MENTION, Sifting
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
    sieves: dict[str, Sieve] = field(default_factory=dict)
    keys: int = 0
    """How many keys of the named table are the person's."""
    referencing: dict[str, int] = field(default_factory=dict)
    """The bronze rows that reference the person and would stay, by `domain.table.column`."""


class Finder:
    def __init__(self, warehouse: Warehouse, key: Key, book: Book, tables: Mapping[str, Traced]) -> None:
        self.warehouse, self.key, self.book, self.tables = warehouse, key, book, tables

    def find(self, root: Traced, request: Request) -> Subject:
        columns, people = self._people(root, request)
        subject = Subject(columns, [])
        digests = {self.key.digest(values) for values in people}
        sifting = self._add(subject, root, Probe("clean", columns), digests)
        key = tuple(root.trace["key"])
        subject.keys = (
            len(sifting.distinct(sifting.digest(Probe("clean", key)), sifting.matches())) if key else 0
        )
        # A part of a name, such as a first name, is many people's.
        if len(places := [place for place, name in enumerate(columns) if name != "_source"]) == 1:
            subject.values += [values[places[0]] for values in people]
        # An earlier erasure may have taken the rows that would give these signs.
        for values in people if "_source" not in columns else ():
            for probe, signs in naming(self.key, columns, values).items():
                sifting.sieve.marks[probe] |= signs
        if len(own := [name for name in key if name != "_source"]) == 1 and not self._points(root, columns):
            subject.values += sifting.distinct(sifting.text("clean", own[0]), sifting.matches())
        self._follow(subject, root, request.cascade)
        for sieve in subject.sieves.values():
            sieve.marks[MENTION] = {digest for value in subject.values if (digest := self.key.mention(value))}
        return subject

    def _people(self, root: Traced, request: Request) -> tuple[tuple[str, ...], list[list[str]]]:
        given = Given(self.warehouse, self.key, self.book, root)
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

    def _add(self, subject: Subject, traced: Traced, probe: Probe, digests: set[str]) -> Sifting:
        """Take the rows that have these values, and every other version of their keys."""
        sieve = subject.sieves.setdefault(traced.table.model, traced.sieve())
        sifting = traced.sifting(self.warehouse, self.key, sieve)
        sieve.marks[probe] |= digests
        key, matching = Probe("clean", tuple(traced.trace["key"])), sifting.matches([probe])
        if key.columns and key != probe:
            keys = sifting.distinct(sifting.digest(key), f"_has_key and {matching}")
            if self._points(traced, probe.columns):
                keys -= self._passed_on(traced, sifting, probe, key)
            sieve.marks[key] |= keys
        for raw, spellings in sifting.spellings().items():
            sieve.marks[raw] |= spellings
        # What is spooled but not loaded yet may spell it as silver does, unless a rule makes that another's.
        raw = Probe("raw", probe.columns)
        listed = ", ".join(f"'{digest}'" for digest in digests)
        others = sifting.distinct(
            sifting.digest(raw), f"{sifting.digest(raw)} in ({listed}) and not {matching}"
        )
        sieve.marks[raw] |= digests - others
        return sifting

    def _points(self, traced: Traced, columns: tuple[str, ...]) -> bool:
        """Whether the columns say whose a row is, rather than who it is."""
        references = traced.trace["references"]
        return any({found["column"], reference_name(found)} & set(columns) for found in references)

    def _passed_on(self, traced: Traced, sifting: Sifting, probe: Probe, key: Probe) -> set[str]:
        """The keys that are someone else's now, such as an order that moved to another customer."""
        schema, name = f"{traced.table.domain}_silver", traced.table.name
        if not (columns := self.warehouse.columns(schema, name)):
            return set()
        current = f"select _row from {self.warehouse.table(schema, name)}"
        current += " where _is_current" if "_is_current" in columns else ""
        return sifting.distinct(
            sifting.digest(key),
            f"_row in ({current}) and {sifting.digest(probe)} is not null and not {sifting.matches([probe])}",
        )

    def _follow(self, subject: Subject, parent: Traced, cascade: bool) -> None:
        for child in self.tables.values():
            for reference in child.trace["references"]:
                is_key = [reference["target"]] == parent.trace["key"][-1:]
                if reference["model"] != parent.table.model or (reference["rule"] == "lookup" and not is_key):
                    continue
                if not (digests := self._held_alone(parent, subject.sieves[parent.table.model], reference)):
                    continue
                probe = Probe("clean", (reference_name(reference),))
                if cascade:
                    self._add(subject, child, probe, digests)
                    self._follow(subject, child, cascade)
                    continue
                sifting = child.sifting(self.warehouse, self.key, child.sieve())
                sifting.sieve.marks[probe] = digests
                if rows := len(sifting.distinct("_row", sifting.matches())):
                    subject.referencing[f"{child.table.domain}.{child.table.name}.{reference['column']}"] = (
                        rows
                    )

    def _held_alone(self, parent: Traced, sieve: Sieve, reference: dict[str, str]) -> set[str]:
        """The referenced values of the erased rows. One that a remaining row has too is not the person's."""
        # Silver shows a hashed column as its hash, and here both sides are still clear.
        widened = parent.sieve(_theirs=reference["theirs"] or sieve.columns[reference["target"]]["clean"])
        widened.marks = sieve.marks
        sifting = parent.sifting(self.warehouse, self.key, widened)
        value = self.key.digest_sql(self.warehouse, [sifting.text("clean", "_theirs")])
        # The rows themselves are gone if an erasure without --cascade came first.
        digests = sifting.distinct(value, sifting.matches())
        digests |= sieve.marks.get(Probe("clean", (reference["target"],)), set())
        listed = ", ".join(f"'{digest}'" for digest in digests) or "'-'"
        return digests - sifting.distinct(value, f"{value} in ({listed}) and not {sifting.matches()}")
