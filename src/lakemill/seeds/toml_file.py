"""A TOML file of the project, however an editor saved it."""

import tomllib
from typing import Any

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill_sources.text import best_reading


def read_toml(project: Project, file: str) -> dict[str, Any]:
    """An absent file is empty."""
    path = project.root / file
    if not path.exists():
        return {}
    decoded = best_reading(path.read_bytes())
    if decoded is None:
        raise UsageError(f"{file}: this is not text. Save it as UTF-8.")
    try:
        return tomllib.loads(str(decoded))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f'{file}: {error}. Write each value as name = "text".') from error
