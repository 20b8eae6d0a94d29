"""The seed files: where each is, and its headers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SeedFile:
    name: str
    headers: tuple[str, ...]
    required: tuple[str, ...]
    rare: tuple[str, ...] = ()
    """Headers that are understood, but left out of a new file."""

    @property
    def known(self) -> tuple[str, ...]:
        return self.headers + self.rare

    def path(self, domain: str = "") -> str:
        """Relative to the project's root."""
        return f"seeds/{domain}/{domain}_{self.name}.csv" if domain else f"seeds/{self.name}.csv"


def _seed(name: str, headers: str, required: str, rare: str = "") -> SeedFile:
    return SeedFile(name, tuple(headers.split()), tuple(required.split()), tuple(rare.split()))


CONNECTIONS = _seed("connections", "connection kind location options", "connection kind", "description")
BLUEPRINTS = _seed(
    "blueprints", "blueprint rule argument value action limit when", "blueprint rule", "description"
)
TABLES = _seed(
    "tables",
    "table connection object load keys cursor order_by history where active options description",
    "table connection object",
    "formerly",
)
COLUMNS = _seed(
    "columns",
    "table column source_column type format tags description",
    "table column",
    "connection formerly exact",
)
RULES = _seed("rules", "table column rule argument value action limit when active description", "table rule")
MARTS = _seed(
    "marts",
    "mart kind name expression on as_of valid_from valid_to options description",
    "mart kind expression",
    "limit",
)

SHARED_FILES = (CONNECTIONS, BLUEPRINTS)
DOMAIN_FILES = (TABLES, COLUMNS, RULES, MARTS)
BY_NAME = {file.name: file for file in SHARED_FILES + DOMAIN_FILES}
