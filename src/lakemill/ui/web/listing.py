"""The project's tables, as the seeds list them."""

from collections.abc import Iterable
from dataclasses import dataclass

from lakemill.project import Project
from lakemill.seeds.layout import MARTS, TABLES
from lakemill.seeds.models import model_files
from lakemill.seeds.reading import domain_names
from lakemill.seeds.sheet import read_sheet


@dataclass(frozen=True, slots=True)
class Listed:
    domain: str
    name: str
    kind: str
    """`table`, `mart`, or `model` for a hand-written one."""
    source: str
    description: str

    @property
    def model(self) -> str:
        return f"{self.domain}__{self.name}"

    @property
    def schema(self) -> str:
        return f"{self.domain}_{'silver' if self.kind == 'table' else 'gold'}"


class Listing:
    """It reads the rows as typed, so that a domain with a mistake can still be opened and mended."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._known: dict[str, tuple[object, dict[str, Listed]]] = {}

    def all(self) -> list[Listed]:
        return [table for domain in domain_names(self.project) for table in self.of(domain).values()]

    def of(self, domain: str) -> dict[str, Listed]:
        root = self.project.root
        paths = root / TABLES.path(domain), root / MARTS.path(domain), root / "models" / domain
        stamp = [
            (found.st_mtime_ns, found.st_size) for path in paths if path.exists() and (found := path.stat())
        ]
        if domain not in self._known or self._known[domain][0] != stamp:
            self._known[domain] = (
                stamp,
                dict(sorted({table.name: table for table in self._read(domain)}.items())),
            )
        return self._known[domain][1]

    def _read(self, domain: str) -> Iterable[Listed]:
        root = self.project.root
        for file, is_generated in model_files(root, domain):
            if not is_generated:
                name = file.rpartition("/")[2].rpartition(".")[0].removeprefix(f"{domain}__")
                yield Listed(domain, name, "model", file, "")
        for row in read_sheet(root, MARTS.path(domain), MARTS).rows:
            if row["kind"].lower() == "from":
                yield Listed(domain, row["mart"].lower(), "mart", row["expression"], row["description"])
        for row in reversed(read_sheet(root, TABLES.path(domain), TABLES).rows):
            source = f"{row['connection']}: {row['object']}"
            yield Listed(domain, row["table"].lower(), "table", source, row["description"])
