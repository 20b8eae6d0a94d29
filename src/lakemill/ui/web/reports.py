"""Finds a mart's Parquet copy from the seeds alone, so that it needs no warehouse."""

from contextlib import suppress

from lakemill.pipeline.publish.copy import copy_of
from lakemill.pipeline.publish.files import FileCopy
from lakemill.project import Project
from lakemill.secrets import Secrets
from lakemill.seeds import cells
from lakemill.seeds.cells import CellError
from lakemill.seeds.connections import read_connections
from lakemill.seeds.layout import CONNECTIONS, MARTS
from lakemill.seeds.publishing import destinations, read_copy_name
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Mart, Seeds
from lakemill.seeds.sheet import read_sheet
from lakemill.ui.web.refusals import Refusal

Report = tuple[Mart, FileCopy]


class Reports:
    """A mistake elsewhere in the seeds, or a file that is being saved, must not stop the answers."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._known: dict[str, tuple[object, dict[str, Report]]] = {}

    def all(self) -> list[Report]:
        return [report for domain in domain_names(self.project) for report in self._of(domain).values()]

    def copy(self, domain: str, mart: str) -> FileCopy:
        domain, mart = domain.lower(), mart.lower()
        is_known = domain in self._known or domain in domain_names(self.project)
        if not is_known or mart not in (reports := self._of(domain)):
            raise Refusal(404, f"{domain}.{mart} is not a mart with the option publish=parquet.")
        return reports[mart][1]

    def _of(self, domain: str) -> dict[str, Report]:
        root = self.project.root
        paths = root / MARTS.path(domain), root / CONNECTIONS.path()
        stamp = [
            (found.st_mtime_ns, found.st_size) for path in paths if path.exists() and (found := path.stat())
        ]
        earlier, reports = self._known.get(domain, (None, {}))
        if stamp != earlier:
            sheet = read_sheet(root, MARTS.path(domain), MARTS)
            if sheet.is_readable:
                reports = {}
                seeds = Seeds(read_connections(read_sheet(root, CONNECTIONS.path(), CONNECTIONS)), {})
                secrets = Secrets(self.project)
                for row in (row for row in sheet.rows if row["kind"].lower() == "from" and row["options"]):
                    with suppress(CellError, KeyError, StopIteration):
                        options = cells.options(row["options"])
                        options["publish_as"] = (
                            options.get("publish_as") and read_copy_name(options["publish_as"])
                        ) or ""
                        mart = Mart(domain, row["mart"].lower(), (), options, row["description"], (), (), ())
                        wanted = next(each for each in destinations(mart) if each.format == "parquet")
                        if isinstance(copy := copy_of(mart, wanted, seeds, secrets), FileCopy):
                            reports[mart.name] = mart, copy
            self._known[domain] = stamp, reports
        return reports
