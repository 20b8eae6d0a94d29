"""Drafts as seed rows, under the names that the seeds already give their tables and columns."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from lakemill.onboard.drafts import FILE_NAME, Draft
from lakemill.onboard.links import Parent, parents_in
from lakemill.onboard.merge import Merge, Row, table_id
from lakemill.onboard.naming import column_name, in_latin, table_name, unused
from lakemill.onboard.suggestions import Suggestion
from lakemill.seeds import cells
from lakemill.seeds.names import snake_case
from lakemill.seeds.records import Seeds
from lakemill_sources.sql.catalogue import ForeignKey

_ENOUGH_LINKS = 5
_FORMULA_STARTS = "=+-@"


@dataclass
class _Onboarding:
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

    def as_parent(self, domain: str) -> Parent:
        draft = self.draft
        return Parent(domain, self.name, self.id, draft.schema, draft.name, tuple(draft.keys), self.columns)


class Writer:
    def __init__(self, merge: Merge, connection: str, seeds: Sequence[Seeds]) -> None:
        """`seeds` are those of the domain, and of others that a foreign key may lead to."""
        self.merge, self.connection, self.seeds = merge, connection, seeds
        domains = {name: domain for each in seeds for name, domain in each.domains.items()}
        self.reads = defaultdict(
            set,
            {table.model: set(table.depends_on) for domain in domains.values() for table in domain.defined},
        )
        own = domains.get(merge.domain)
        self.names = {*own.tables, *own.marts, *own.hand_written} if own else set()
        self.tables = merge.index("tables", lambda row: (row["connection"].lower(), _table_id(row)))
        self.rules = merge.index("rules", _rule_key)
        self.columns: defaultdict[str, list[Row]] = defaultdict(list)
        for row in merge.rows["columns"]:
            self.columns[row["table"].lower()].append(row)

    def write(self, drafts: list[Draft], options: Mapping[str, str], asked_for: Collection[str]) -> None:
        """A table that was deleted from the seeds comes back only when it is `asked_for` by its own name."""
        named = {name.casefold() for name in asked_for}
        wanted = Counter(table_name(in_latin(draft.name)) for draft in drafts)
        tables = []
        for draft in drafts:
            name = table_name(in_latin(draft.name))
            # Of several that want one name, each says which it is.
            if wanted[name] > 1 or name in self.names:
                name = table_name(in_latin(draft.long_name))
            if table := self._table(draft, name, options, draft.object.casefold() in named):
                tables.append(table)
        by_key = defaultdict(list)
        for table in tables:
            self._columns(table)
            if len(table.draft.keys) == 1 and table.draft.identifiers:
                key = snake_case(table.draft.keys[0])
                own = f"{table_name(table.draft.name).removesuffix('s')}_id"
                by_key[own if key == "id" else key].append(table)
        parents = defaultdict(list)
        sampled = [table.as_parent(self.merge.domain) for table in tables if table.draft.is_declared]
        for parent in (*sampled, *(parents_in(self.seeds, self.connection) if sampled else ())):
            parents[parent.object.casefold()].append(parent)
        for table in tables:
            for suggestion in table.draft.suggestions:
                self._suggest(table, suggestion)
            for foreign_key in table.draft.foreign_keys:
                self._follow(table, foreign_key, parents)
            for name, other, evidence in _likely_links(table, by_key):
                self._link(table, name, other.as_parent(self.merge.domain), other.draft.keys[0], evidence)
        self._follow_waiting(parents, {table.id for table in tables})

    def _table(
        self, draft: Draft, name: str, options: Mapping[str, str], is_named: bool
    ) -> _Onboarding | None:
        listed = {"columns": "listed"} if draft.looks else {}
        row = {
            "table": unused(name, self.names),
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
        self.names.add(name)
        self.merge.result.notes += [f"{name}: {note}." for note in draft.notes if not present]
        return _Onboarding(draft, id_, name)

    def _columns(self, table: _Onboarding) -> None:
        rows, draft = self.columns[table.name], table.draft
        listed = {cells.text(row.get("source_column") or row["column"]): row for row in rows}
        by_case = {name.casefold(): row for name, row in listed.items() if name not in draft.looks}
        taken = {cells.text(row["column"]).lower() for row in rows}
        names = {}
        # Of fields that want one name, that which is spelled so gets it, whatever their order.
        for name in sorted(draft.looks, key=lambda name: (name != column_name(name), name)):
            names[name] = unused("source_file" if name == FILE_NAME else column_name(name), taken)
            taken.add(names[name])
        for name, look in draft.looks.items():
            row = {
                "table": table.name,
                "column": names[name],
                "source_column": _inert(name),
                "type": look.type,
                "format": look.format,
                # Only a type that a person chose may round.
                "exact": "true" if look.type not in ("", "text", "json") else "",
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

    def _suggest(self, table: _Onboarding, suggestion: Suggestion) -> None:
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
        # An amount in another currency must not lose its symbol. It then fails to convert.
        when = f"""contains("{column}", '{suggestion.only_with}')""" if suggestion.only_with else ""
        self._rule(
            id_,
            table,
            column,
            rule,
            argument,
            suggestion.action,
            suggestion.evidence,
            value=suggestion.value,
            when=when,
        )

    def _follow(self, table: _Onboarding, key: ForeignKey, parents: Mapping[str, list[Parent]]) -> None:
        waiting, id_ = (
            self.merge.offered.setdefault("links", {}),
            f"{table.id} {' '.join(key.columns)} {key.table}",
        )
        if parent := self._parent(key, table.draft.schema, parents):
            waiting.pop(id_, None)
            # A rule can only say that each part of a key with several exists in its own right.
            for ours, theirs in zip(key.columns, key.referred or parent.keys, strict=False):
                self._link(table, ours, parent, theirs, "A foreign key in the source.")
        elif id_ not in waiting and (ours := table.column(key.columns[0])):
            waiting[id_] = {
                "table": table.id,
                "own_schema": table.draft.schema,
                "columns": cells.spell_items(key.columns),
                "schema": key.schema,
                "parent": key.table,
                "referred": cells.spell_items(key.referred),
            }
            self.merge.result.notes.append(
                f"{table.name}.{ours}: it refers to {key.table}, which no seed reads yet. It gets its rule "
                "when that is onboarded into this domain, or when this table is onboarded again."
            )

    def _follow_waiting(self, parents: Mapping[str, list[Parent]], done: Collection[str]) -> None:
        """The foreign keys of earlier tables, whose parents may have come now."""
        for link in list(self.merge.offered.get("links", {}).values()):
            row = self.tables.get((self.connection, link["table"]))
            if row and link["table"] not in done:
                name = row["table"].lower()
                table = _Onboarding(Draft("", "", {}, {}, [], link["own_schema"]), link["table"], name)
                for column in self.columns[name]:
                    source = cells.text(column.get("source_column") or column["column"])
                    table.columns[source] = cells.text(column["column"]).lower()
                columns, referred = cells.items(link["columns"]), cells.items(link["referred"])
                self._follow(table, ForeignKey(columns, link["schema"], link["parent"], referred), parents)

    def _parent(self, key: ForeignKey, schema: str, parents: Mapping[str, list[Parent]]) -> Parent | None:
        named, schema = parents.get(key.table.casefold(), []), (key.schema or schema).casefold()
        fitting = [parent for parent in named if parent.schema.casefold() == schema]
        # A catalogue and a seed may each leave the default schema unsaid.
        fitting = fitting or [parent for parent in named if not parent.schema]
        if not fitting and not key.schema and len({parent.schema.casefold() for parent in named}) == 1:
            fitting = named
        return min(fitting, key=lambda parent: parent.domain != self.merge.domain, default=None)

    def _link(self, table: _Onboarding, name: str, parent: Parent, referred: str, evidence: str) -> None:
        ours, theirs = table.column(name), parent.column(referred)
        id_ = f"{table.id} {name} references {parent.id}"
        if not ours or id_ in self.merge.offered["rules"]:
            return
        child, model = f"{self.merge.domain}__{table.name}", f"{parent.domain}__{parent.name}"
        target = parent.name if parent.domain == self.merge.domain else f"{parent.domain}.{parent.name}"
        if not theirs or (model != child and self._leads_to(model, child)):
            why = f"already waits for {table.name}" if theirs else f"does not publish {referred}"
            self.merge.result.notes.append(
                f"{table.name}.{ours}: no rule checks it against {target}, which {why}."
            )
            return
        self.reads[child].add(model)
        # Tables are read at different moments, and the source may match texts in any case. So it only warns.
        self._rule(id_, table, ours, "references", f"{target}.{theirs}", "warn", evidence)

    def _rule(
        self,
        id_: str,
        table: _Onboarding,
        column: str,
        rule: str,
        argument: str,
        action: str,
        why: str,
        **others: str,
    ) -> None:
        row = {"table": table.name, "column": column, "rule": rule, "argument": argument, **others}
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


def _likely_links(
    table: _Onboarding, by_key: Mapping[str, list[_Onboarding]]
) -> Iterator[tuple[str, _Onboarding, str]]:
    for name, values in table.draft.identifiers.items():
        for parent in by_key.get(snake_case(name), []) if name in table.new else ():
            key = parent.draft.keys[0]
            known = len(values & parent.draft.identifiers.get(key, set()))
            is_alike = table.draft.looks[name].type == parent.draft.looks[key].type
            if parent is not table and is_alike and known >= max(_ENOUGH_LINKS, 0.9 * len(values)):
                yield (
                    name,
                    parent,
                    f"Guessed: {known:,} of {len(values):,} distinct sampled values are there.",
                )


def _table_id(row: Row) -> str:
    return table_id(cells.text(row["object"]), cells.options(row.get("options", "")))


def _rule_key(row: Row) -> tuple[str, ...]:
    return tuple(row.get(header, "").lower() for header in ("table", "column", "rule"))


def _description(comment: str) -> str:
    return _inert(" ".join(comment.split()))


def _inert(text: str) -> str:
    """In quotes where a spreadsheet would run it as a formula."""
    return f'"{text}"' if text and text[0] in _FORMULA_STARTS else cells.spell_text(text)
