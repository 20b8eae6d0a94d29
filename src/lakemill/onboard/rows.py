"""Drafts as seed rows, under the names that the seeds already give their tables and columns."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from lakemill.onboard.drafts import Draft
from lakemill.onboard.merge import Merge, Row
from lakemill.onboard.naming import column_name, table_name, unused
from lakemill.onboard.suggestions import Suggestion
from lakemill.seeds import cells
from lakemill.seeds.names import snake_case

_ENOUGH_LINKS = 5
_FORMULA_STARTS = "=+-@"


@dataclass
class _Placed:
    """A draft whose table is in the seeds."""

    draft: Draft
    id: str
    name: str
    columns: dict[str, str] = field(default_factory=dict)
    """The published name of each field that is still listed."""
    new: set[str] = field(default_factory=set)

    def column(self, name: str) -> str:
        alike = (column for field, column in self.columns.items() if field.casefold() == name.casefold())
        return self.columns.get(name) or next(alike, "")


class Writer:
    def __init__(self, merge: Merge, connection: str, reads: Mapping[str, Collection[str]]) -> None:
        """`reads` has each table and mart of the domain, with the others of the domain that it reads."""
        self.merge, self.connection = merge, connection
        self.reads = defaultdict(set, {name: set(others) for name, others in reads.items()})
        self.tables = merge.index("tables", lambda row: (row["connection"].lower(), _table_id(row)))
        self.rules = merge.index("rules", _rule_key)
        self.columns: defaultdict[str, list[Row]] = defaultdict(list)
        for row in merge.rows["columns"]:
            self.columns[row["table"].lower()].append(row)

    def write(self, drafts: list[Draft], options: Mapping[str, str], asked_for: Collection[str]) -> None:
        """A table that was deleted from the seeds comes back only when it is `asked_for` by its own name."""
        named = {name.casefold() for name in asked_for}
        placed = [
            table
            for draft in drafts
            if (table := self._table(draft, options, draft.object.casefold() in named))
        ]
        for table in placed:
            self._columns(table)
        by_name, by_key = defaultdict(list), defaultdict(list)
        for table in placed:
            by_name[table.draft.name.casefold()].append(table)
            if len(table.draft.keys) == 1 and table.draft.identifiers:
                key = snake_case(table.draft.keys[0])
                by_key[f"{table_name(table.draft.name).removesuffix('s')}_id" if key == "id" else key].append(
                    table
                )
        for table in placed:
            for suggestion in table.draft.suggestions:
                self._suggest(table, suggestion)
            for link in (*_foreign_keys(table, by_name), *_likely_links(table, by_key)):
                self._link(table, *link)

    def _table(self, draft: Draft, options: Mapping[str, str], is_named: bool) -> _Placed | None:
        listed = {"columns": "listed"} if draft.looks else {}
        row = {
            "table": unused(table_name(draft.name), self.reads),
            "connection": self.connection,
            "object": _inert(draft.object),
            "load": draft.load,
            "keys": "|".join(f'"{key}"' if set(key) & set(",;|") else _inert(key) for key in draft.keys),
            "cursor": _inert(draft.cursor),
            "options": cells.spell_options({**listed, **draft.options, **options}),
            "description": _description(draft.comments.get("", "")),
        }
        id_ = _table_id(row)
        present = self.tables.get((self.connection, id_))
        if present and id_ not in self.merge.offered["tables"]:
            self.merge.result.notes.append(
                f"{present['table']}: its row was written by hand, so it is left as it is."
            )
            return None
        if is_named and not present and id_ in self.merge.offered["tables"]:
            self.merge.forget(id_)
        if not (kept := self.merge.offer("tables", id_, row, present)):
            return None
        name = kept["table"].lower()
        self.reads.setdefault(name, set())
        self.merge.result.notes += [f"{name}: {note}." for note in draft.notes if not present]
        return _Placed(draft, id_, name)

    def _columns(self, table: _Placed) -> None:
        rows, draft = self.columns[table.name], table.draft
        listed = {cells.text(row.get("source_column") or row["column"]): row for row in rows}
        by_case = {name.casefold(): row for name, row in listed.items() if name not in draft.looks}
        taken = {cells.text(row["column"]).lower() for row in rows}
        names = {}
        # Of fields that want one name, that which is spelled so gets it, whatever their order.
        for name in sorted(draft.looks, key=lambda name: (name != column_name(name), name)):
            names[name] = unused(column_name(name), taken)
            taken.add(names[name])
        for name, look in draft.looks.items():
            row = {
                "table": table.name,
                "column": names[name],
                "source_column": _inert(name),
                "type": look.type,
                "format": look.format,
                "tags": "pii" if name in draft.personal else "",
                "description": _description(draft.comments.get(name, "")),
            }
            present = listed.get(name) or by_case.get(name.casefold())
            if kept := self.merge.offer("columns", f"{table.id} {name}", row, present):
                table.columns[name] = cells.text(kept["column"]).lower()
            if kept is row:
                table.new.add(name)
                if look.doubt:
                    self.merge.result.notes.append(f"{table.name}.{names[name]}: {look.doubt}.")

    def _suggest(self, table: _Placed, suggestion: Suggestion) -> None:
        fields = (suggestion.field, *suggestion.others)
        # People have had their say on an older column, and a new sample is no reason to guess again.
        if any(name not in table.columns for name in fields) or (
            suggestion.is_guess and fields[0] not in table.new
        ):
            return
        column, *others = (table.columns[name] for name in fields)
        rule, argument = suggestion.rule, suggestion.argument or cells.spell_items(others)
        if rule in ("<", ">"):
            rule, argument = "check", f'("{column}" {rule} {argument})'
        id_ = " ".join((table.id, *fields, suggestion.rule))
        self._rule(id_, table, column, rule, argument, suggestion.action, suggestion.evidence)

    def _link(self, table: _Placed, name: str, parent: _Placed, referred: str, evidence: str) -> None:
        ours, theirs = table.column(name), parent.column(referred)
        id_ = f"{table.id} {name} references {parent.id}"
        if not ours or not theirs or id_ in self.merge.offered["rules"]:
            return
        if parent is not table and self._leads_to(parent.name, table.name):
            self.merge.result.notes.append(
                f"{table.name}.{ours}: no rule checks it against {parent.name}, "
                f"which already waits for {table.name}."
            )
            return
        self.reads[table.name].add(parent.name)
        # Tables are read at different moments, and the source may match texts in any case. So it only warns.
        self._rule(id_, table, ours, "references", f"{parent.name}.{theirs}", "warn", evidence)

    def _rule(
        self, id_: str, table: _Placed, column: str, rule: str, argument: str, action: str, why: str
    ) -> None:
        row = {"table": table.name, "column": column, "rule": rule, "argument": argument}
        self.merge.offer(
            "rules", id_, row | {"action": action, "description": why}, self.rules.get(_rule_key(row))
        )

    def _leads_to(self, start: str, goal: str) -> bool:
        seen, waiting = {start}, [start]
        while waiting and goal not in seen:
            fresh = self.reads[waiting.pop()] - seen
            seen |= fresh
            waiting += fresh
        return goal in seen


_Link = tuple[str, _Placed, str, str]


def _foreign_keys(table: _Placed, by_name: Mapping[str, list[_Placed]]) -> Iterator[_Link]:
    for key in table.draft.foreign_keys:
        named = {other.draft.schema.casefold(): other for other in by_name.get(key.table.casefold(), [])}
        parent = named.get((key.schema or table.draft.schema).casefold())
        if not parent and not key.schema and len(named) == 1:
            (parent,) = named.values()
        if not parent:
            continue
        referred = key.referred or parent.draft.keys
        # Each part of a key with several must exist in its own right, which is the most that a rule can say.
        for ours, theirs in zip(key.columns, referred, strict=False):
            yield ours, parent, theirs, "A foreign key in the source."


def _likely_links(table: _Placed, by_key: Mapping[str, list[_Placed]]) -> Iterator[_Link]:
    for name, values in table.draft.identifiers.items():
        for parent in by_key.get(snake_case(name), []) if name in table.new else ():
            key = parent.draft.keys[0]
            known = len(values & parent.draft.identifiers.get(key, set()))
            is_alike = table.draft.looks[name].type == parent.draft.looks[key].type
            if parent is not table and is_alike and known >= max(_ENOUGH_LINKS, 0.9 * len(values)):
                yield (
                    name,
                    parent,
                    key,
                    f"Guessed: {known:,} of {len(values):,} distinct sampled values are there.",
                )


def _table_id(row: Row) -> str:
    options = cells.options(row.get("options", ""))
    parts = (cells.text(row["object"]), options.get("sheet"), options.get("explode"))
    return "#".join(filter(None, parts)).casefold()


def _rule_key(row: Row) -> tuple[str, ...]:
    return tuple(row.get(header, "").lower() for header in ("table", "column", "rule"))


def _description(comment: str) -> str:
    return _inert(" ".join(comment.split()))


def _inert(text: str) -> str:
    """In quotes where a spreadsheet would run it as a formula."""
    return f'"{text}"' if text and text[0] in _FORMULA_STARTS else cells.spell_text(text)
