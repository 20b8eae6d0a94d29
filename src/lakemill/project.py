"""Where a project's files are, and which target a command works on."""

import re
from dataclasses import dataclass
from pathlib import Path

from lakemill.errors import UsageError

LOCAL = "local"


@dataclass(frozen=True)
class Project:
    root: Path
    target: str = LOCAL

    @classmethod
    def find(cls, target: str = LOCAL, start: Path | None = None) -> "Project":
        """The project that holds `start`, by default the current folder."""
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", target):
            raise UsageError(f'"{target}" is not a target name. Use letters, digits and underscores.')
        here = (start or Path.cwd()).resolve()
        for folder in (here, *here.parents):
            if (folder / "dbt_project.yml").is_file():
                return cls(folder, target.lower())
        raise UsageError(f"{here} is not inside a lakemill project. Make one with `lakemill init DIR`.")

    @property
    def seeds(self) -> Path:
        return self.root / "seeds"

    @property
    def database(self) -> Path:
        """The DuckDB file of the local target."""
        return self.root / "warehouse" / "lakehouse.duckdb"

    @property
    def store(self) -> Path:
        """Files that must last, such as spools and archives."""
        return self.root / "warehouse" / self.target

    @property
    def reports(self) -> Path:
        return self.root / "reports" / self.target

    @property
    def work(self) -> Path:
        """Scratch files. Deleting this folder between runs loses nothing."""
        return self.root / ".lakemill" / self.target
