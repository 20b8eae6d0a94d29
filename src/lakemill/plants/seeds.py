"""Reads seeds/sites.csv and seeds/tags.csv into each site's configuration, gathering every mistake."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from lakemill.plants import layout
from lakemill.project import Project
from lakemill.seeds import SeedProblems, cells
from lakemill.seeds.excel import read_active, refuse_damage, with_points
from lakemill.seeds.names import matches, suggest
from lakemill.seeds.options import choice, read_options
from lakemill.seeds.sheet import Row, read_sheet
from lakemill_sources.edge import config
from lakemill_sources.edge.protocols import node_ids

SILENT_AFTER = timedelta(minutes=5)
OPTIONS = dict.fromkeys([*layout.SERVER_OPTIONS, *layout.SITE_OPTIONS], "")

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Site:
    name: str
    description: str
    silent_after: timedelta
    agent: config.Site
    labels: Mapping[str, tuple[str, str]]
    """Each tag's unit and description."""


@dataclass
class _Draft:
    row: Row
    settings: dict[str, str] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)
    """The row that gave each of `settings`."""
    servers: dict[str, config.Server | None] = field(default_factory=dict)
    """None for one whose row has a mistake."""
    tags: dict[str, tuple[Row, str, config.Tag]] = field(default_factory=dict)
    """Each with its row and its server."""


def read_sites(project: Project) -> dict[str, Site]:
    """The sites that are active for the project's target, by lower-case name. Raises `SeedProblems`."""
    sites, tags = (read_sheet(project.root, file.path(), file) for file in (layout.SITES, layout.TAGS))
    drafts: dict[str, _Draft] = {}
    for row in sites.rows:
        if read_active(row, project.target):
            _add_server(drafts.setdefault(row["site"].lower(), _Draft(row)), row)
    named = {(row["site"].lower(), row["server"].lower() or "main") for row in sites.rows}
    for row in tags.rows if sites.is_readable else ():
        if read_active(row, project.target):
            _add_tag(drafts, named, row)
    found = {name: site for name, draft in drafts.items() if (site := _finish(project, draft))}
    if problems := sites.problems + tags.problems:
        raise SeedProblems(problems)
    return found


def _given(row: Row, cells_: Mapping[str, str]) -> dict[str, str]:
    """The cells that are not blank, with a spreadsheet's decimal commas undone."""
    found = {name: cell for name, cell in cells_.items() if cell}
    for name, cell in list(found.items()):
        if name.endswith(layout.NUMBERS) and row.sheet.delimiter != ",":
            try:
                found[name] = with_points(cell)
            except cells.CellError as error:
                row.refuse(str(error))
                del found[name]
    return found


def _checked(
    model: type[Model], settings: Mapping[str, Any], row: Row, cells_: Mapping[Any, tuple[str, Row]]
) -> Model | None:
    """The agent's own models check the values. `cells_` gives the seed's word and row for a place in them."""
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        for place, what in config.mistakes(error):
            path = tuple(part for part in place if part not in layout.DESTINATIONS)
            name, source = cells_.get(path, (".".join(map(str, path)), row))
            source.refuse(f"{name}: {what}." if name else f"{what}.")
        return None


def _add_server(draft: _Draft, row: Row) -> None:
    options = _given(row, read_options(row, OPTIONS, {}))
    shared = {name: cells.text(row[name]) for name in layout.SITE_CELLS}
    for name, value in (shared | {name: options.get(name, "") for name in layout.SITE_OPTIONS}).items():
        if value and name not in draft.settings:
            draft.settings[name], draft.rows[name] = value, row
        elif value and draft.settings[name] != value:
            row.refuse(f"{name} differs from an earlier row of this site. Give it once, or the same in each.")
    settings = _given(row, {name: cells.text(row[header]) for header, name in layout.SERVER_CELLS.items()})
    settings |= {name: options[name] for name in layout.SERVER_OPTIONS if name in options}
    for name in settings.keys() & {"security", "mode"}:
        words = {word.lower(): word for word in get_args(config.Server.model_fields[name].annotation)}
        settings[name] = words.get(settings[name].lower().replace("_", ""), settings[name])
    name = settings.get("name", "main").lower()
    if name in draft.servers:
        row.refuse(f'this site already has a server "{name}". Name each one in the column `server`.')
    draft.servers[name] = _checked(config.Server, settings, row, {("name",): ("server", row)})


def _add_tag(drafts: Mapping[str, _Draft], named: set[tuple[str, str]], row: Row) -> None:
    refuse_damage(row, "tag", "deadband")
    settings = {name: cells.text(row[name]) for name in ("node", "sampling_ms", "deadband")}
    tag = _checked(
        config.Tag, _given(row, settings | {"name": cells.text(row["tag"])}), row, {("name",): ("tag", row)}
    )
    sites, wanted = {site for site, _ in named}, row["server"].lower()
    chosen: set[str] = set()
    for pattern in cells.items(row["site"].lower()) or ("*",):
        fitting = {site for site in sites if matches(pattern, site)}
        if not fitting:
            row.refuse(f'no site named "{pattern}". {suggest(pattern, sites, "Add it to seeds/sites.csv.")}')
        chosen |= fitting
    for site in sorted(chosen & drafts.keys()):
        draft = drafts[site]
        server = wanted or (next(iter(draft.servers)) if len(draft.servers) == 1 else "")
        if (site, server) not in named:
            advice = suggest(server, draft.servers)
            row.refuse(f"the column `server` must name a server of {site}. {advice}")
        elif tag and server in draft.servers:
            _attach(draft, server, tag, row)


def _attach(draft: _Draft, server: str, tag: config.Tag, row: Row) -> None:
    if tag.name in draft.tags:
        line = draft.tags[tag.name][0].place.line
        row.refuse(f'line {line} already gives {draft.row["site"]} a tag "{tag.name}". Rename or remove one.')
    draft.tags.setdefault(tag.name, (row, server, tag))
    if (known := draft.servers[server]) and known.endpoint.startswith("opc.tcp:"):
        try:
            node_ids.parse(tag.node)
        except ValueError as error:
            row.refuse(f"{error}.")


def _finish(project: Project, draft: _Draft) -> Site | None:
    row, given = draft.row, {"site": draft.row["site"], **draft.settings}
    try:
        kind = given["sink"] = choice(*layout.DESTINATIONS)(given.get("sink", "folder"))
        silent_after = cells.duration(given.pop("silent_after")) if "silent_after" in given else SILENT_AFTER
    except cells.CellError as error:
        row.refuse(str(error))
        return None
    if kind == "folder":
        given["destination"] = str(project.root / given.get("destination", "plant_data"))
    places = layout.SITE_SETTINGS | {"destination": layout.DESTINATIONS[kind]}
    settings: dict[str, Any] = {}
    for name, value in given.items():
        *section, key = places[name]
        (settings.setdefault(section[0], {}) if section else settings)[key] = value
    settings["servers"] = [
        server.model_copy(update={"tags": tuple(tag for _, on, tag in draft.tags.values() if on == name)})
        for name, server in draft.servers.items()
        if server
    ] or [config.Server(endpoint="opc.tcp://refused")]  # so that the site's other cells are still checked
    sources = {place: (name, draft.rows.get(name, row)) for name, place in places.items()}
    agent = _checked(config.Site, settings, row, sources)
    if agent is None:
        return None
    if silent_after.total_seconds() < 2 * agent.heartbeat_seconds + agent.sink.flush_seconds:
        row.refuse("silent_after would pass between two heartbeats. Raise it, or lower heartbeat_seconds.")
    labels = {
        name: (cells.text(source["unit"]), cells.text(source["description"]))
        for name, (source, _, _) in draft.tags.items()
    }
    return Site(agent.site, row["description"], silent_after, agent, labels)
