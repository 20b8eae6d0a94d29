"""Values for `${name}` in a script, which differ by target."""

import os
import re
from dataclasses import dataclass

from lakemill.databricks.migrate.scripts import Script
from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.toml_file import read_toml

FILE = "migrations/placeholders.toml"
PREFIX = "LAKEMILL_PLACEHOLDER_"
PLACEHOLDER = re.compile(r"\$(?P<escaped>\$)?\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)\}")


@dataclass(frozen=True)
class Placeholders:
    target: str
    values: dict[str, str]
    private: dict[str, str]
    """The values that came from the environment. They may be secrets."""

    @classmethod
    def read(cls, project: Project, catalog: str) -> "Placeholders":
        written = read_toml(project, FILE)
        shared = {name: value for name, value in written.items() if not isinstance(value, dict)}
        sections = {name.lower(): value for name, value in written.items() if isinstance(value, dict)}
        values = {"target": project.target, "catalog": catalog}
        for name, value in {**shared, **sections.get(project.target, {})}.items():
            if isinstance(value, list | dict):
                raise UsageError(f"{FILE}: {name} must be one value, such as a text in quotes.")
            values[name.lower()] = str(value).lower() if isinstance(value, bool) else str(value)
        private = {
            name.removeprefix(PREFIX).lower(): value
            for name, value in os.environ.items()
            if name.startswith(PREFIX)
        }
        return cls(project.target, values | private, private)

    def check(self, script: Script, text: str, line: int) -> None:
        """Refuse a placeholder with no value in `text`, which starts at `line` of the script."""
        for found in PLACEHOLDER.finditer(text):
            name = found["name"]
            if not found["escaped"] and name.lower() not in self.values:
                line += text.count("\n", 0, found.start())
                raise UsageError(
                    f"{script.file}:{line}: {found[0]} has no value for {self.target}. Set it in {FILE}"
                    f" or as {PREFIX}{name.upper()}, or write ${found[0]} for the text itself."
                )

    def fill(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            return found[0][1:] if found["escaped"] else self.values.get(found["name"].lower(), found[0])

        return PLACEHOLDER.sub(value, text)

    def hide(self, message: str) -> str:
        """An engine's error quotes the statement, so put back the names of private values."""
        for name, value in sorted(self.private.items(), key=lambda item: -len(item[1])):
            if value:
                message = message.replace(value, f"${{{name}}}")
        # An excerpt of the statement may cut a value in two, where it would not be found.
        return re.split(r"\n+(?:LINE \d|== SQL)", message)[0] if self.private else message
