"""Reads the seeds into records, and gathers every mistake on the way."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds import layout
from lakemill.seeds.catalogue import read_catalogue
from lakemill.seeds.columns import read_columns
from lakemill.seeds.connections import read_connections
from lakemill.seeds.links import link_problems
from lakemill.seeds.marts import read_marts
from lakemill.seeds.models import model_files, moving_setting, parents_of, suite_files
from lakemill.seeds.names import identifier_advice, is_identifier, suggest
from lakemill.seeds.publishing import publishing_problems
from lakemill.seeds.records import Domain, Mart, Place, Problem, Seeds, Table
from lakemill.seeds.rules import TableRules, Vocabulary, read_blueprints, read_rules, references
from lakemill.seeds.sheet import Sheet, read_sheet
from lakemill.seeds.tables import read_tables

RESERVED_ON_WINDOWS = {
    "con",
    "prn",
    "aux",
    "nul",
    *(f"{port}{n}" for port in ("com", "lpt") for n in range(10)),
}


class SeedProblems(UsageError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(sorted(dict.fromkeys(problems), key=lambda p: (p.place.file, p.place.line)))
        super().__init__("\n".join(map(str, self.problems)))


def domain_names(project: Project) -> list[str]:
    """The folders of `seeds/`, but for those that start with `_` or a dot."""
    if not project.seeds.is_dir():
        return []
    return sorted(path.name for path in project.seeds.iterdir() if path.is_dir() and path.name[0] not in "_.")


def read_seeds(project: Project, domains: Iterable[str] | None = None) -> Seeds:
    """The named domains and those that they depend on; by default all. Raises `SeedProblems`."""
    known = domain_names(project)
    waiting = list(known if domains is None else domains)
    for name in waiting:
        if name not in known:
            raise UsageError(f'No domain named "{name}". {suggest(name, known)}')
    reader = _Reader(project)
    found: dict[str, Domain] = {}
    while waiting:
        if (name := waiting.pop()) not in found and name in known:
            found[name] = reader.domain(name)
            waiting += found[name].reads
    contents = {sheet.file: sheet.content for sheet in reader.sheets}
    seeds = Seeds(
        reader.connections, dict(sorted(found.items())), reader.catalogue, reader.rewrites(), contents
    )
    problems = reader.problems + [problem for sheet in reader.sheets for problem in sheet.problems]
    problems += link_problems(seeds, known, reader.unreadable)
    problems += publishing_problems(seeds)
    if problems:
        raise SeedProblems(problems)
    return seeds


class _Reader:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.sheets: list[Sheet] = []
        self.problems: list[Problem] = []
        self.needed: dict[str, set[str]] = {}
        self.unreadable: set[str] = set()
        """Domains of which only a part is known, so that a missing name there proves nothing."""
        self.catalogue = read_catalogue(project)
        connections, blueprints = self._sheet(layout.CONNECTIONS), self._sheet(layout.BLUEPRINTS)
        self.connections = read_connections(connections)
        self.all_connections = self.connections if connections.is_readable else None
        listed = read_blueprints(blueprints, self.catalogue)
        self.vocabulary = Vocabulary(self.catalogue, listed if blueprints.is_readable else None)

    def _sheet(self, file: layout.SeedFile, domain: str = "") -> Sheet:
        self.sheets.append(read_sheet(self.project.root, file.path(domain), file))
        return self.sheets[-1]

    def rewrites(self) -> dict[str, str]:
        return {sheet.file: sheet.render(sheet.rows) for sheet in self.sheets if not sheet.is_plain}

    def domain(self, name: str) -> Domain:
        if not is_identifier(name) or name in RESERVED_ON_WINDOWS:
            self.problems.append(Problem(Place(f"seeds/{name}", 1), identifier_advice("domain", name)))
            return Domain(name)
        self.problems += self._strays(name)
        sheets = {file: self._sheet(file, name) for file in layout.DOMAIN_FILES}
        if not all(sheet.is_readable for sheet in sheets.values()):
            self.unreadable.add(name)
        known = sheets[layout.TABLES].is_readable and sheets[layout.MARTS].is_readable
        target = self.project.target
        tables = read_tables(sheets[layout.TABLES], name, self.all_connections, target)
        marts = read_marts(sheets[layout.MARTS], name)
        for both in tables.keys() & marts.keys():
            message = f'"{both}" is already a table of this domain. Give the mart another name.'
            self.problems.append(Problem(marts[both].rows[0].place, message))
        names = dict.fromkeys([*tables, *marts])
        files = dict(self._hand_written(name, names))
        hand_written = tuple(files)
        columns = read_columns(sheets[layout.COLUMNS], tables, {*marts, *hand_written}, names_known=known)
        rules = read_rules(
            sheets[layout.RULES], self.vocabulary, columns, names, hand_written, target, names_known=known
        )
        own = [
            Mart(name, n, (), {}, "", (), (), ()) for n in hand_written if n in columns or rules[n].anywhere
        ]
        for model, file in files.items():
            if rules[model].active and (setting := moving_setting(self.project.root / file)):
                message = (
                    f'rules look for {name}_gold.{model}, and {file} has "{setting}" in its config. '
                    "Remove that, or use a dbt test."
                )
                self.problems.append(Problem(rules[model].active[0].place, message))
        for file, table in suite_files(self.project.root, name) if known else ():
            if table not in names and table not in hand_written:
                advice = suggest(table, [*names, *hand_written])
                message = f'a suite is named after its table, and this domain has no "{table}". {advice}'
                self.problems.append(Problem(Place(file, 1), message))
        sources = ((self.project.root / file).read_text("utf-8", "replace") for file in files.values())
        self.needed[name] = {model.partition("__")[0] for source in sources for model in parents_of(source)}

        def parts(table: Table | Mart) -> dict:
            return {
                "columns": tuple(columns.get(table.name, ())),
                "rules": tuple(rules[table.name].active),
                "all_rules": tuple(rules[table.name].anywhere),
                "depends_on": self._dependencies(table, rules[table.name]),
            }

        return Domain(
            name,
            {table.name: replace(table, **parts(table)) for table in tables.values()},
            {mart.name: replace(mart, **parts(mart)) for mart in marts.values()},
            hand_written,
            {model.name: replace(model, **parts(model)) for model in own},
            tuple(sorted(self.needed[name] - {name})),
        )

    def _dependencies(self, table: Table | Mart, rules: TableRules) -> tuple[str, ...]:
        models = set(table.depends_on)
        for rule in rules.anywhere:
            entry = self.catalogue[rule.name]
            for model, _ in references(rule, entry, table.domain) if rule.argument else ():
                self.needed[table.domain].add(model.partition("__")[0])
                # Table-level rules run after the build, so they set no order for it.
                if entry.stage != "table" and model != table.model:
                    models.add(model)
        self.needed[table.domain].update(model.partition("__")[0] for model in models)
        return tuple(sorted(models))

    def _strays(self, domain: str) -> Iterator[Problem]:
        expected = [PurePosixPath(file.path(domain)).name for file in layout.DOMAIN_FILES]
        for path in sorted((self.project.seeds / domain).iterdir()):
            looks_like_one = any(file.name in path.name.lower() for file in layout.DOMAIN_FILES)
            is_sheet = path.suffix.lower() == ".csv" or (
                looks_like_one and path.suffix.lower() in (".xlsx", ".xls", ".txt")
            )
            if is_sheet and path.name not in expected and not path.name.startswith(("~", ".")):
                yield Problem(
                    Place(f"seeds/{domain}/{path.name}", 1),
                    f"this file is never read, so edits to it do nothing. {suggest(path.name, expected)} "
                    "Rename it, or move it to a folder whose name starts with _.",
                )

    def _hand_written(self, domain: str, generated: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Each one's name and file."""
        for file, is_generated in model_files(self.project.root, domain):
            if is_generated:
                continue
            stem = PurePosixPath(file).stem
            name = stem.removeprefix(f"{domain}__")
            if name == stem or not is_identifier(name):
                message = (
                    f"a model of this domain is named {domain}__<name>, in a-z, digits and _. Rename it."
                )
            elif name in generated:
                message = (
                    f'the seeds also define "{name}", and this file is not generated. Rename or delete it.'
                )
            else:
                yield name, file
                continue
            self.problems.append(Problem(Place(file, 1), message))
