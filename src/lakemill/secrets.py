"""A connection's location and secrets, from dlt's configuration, and keeping them out of messages."""

import re
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_plus, unquote

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.records import Connection

if TYPE_CHECKING:
    from dlt.common.configuration.providers import ConfigProvider

HIDDEN = "***"
# Hiding a shorter value would garble messages, and show where its letters are.
SHORTEST_HIDDEN = 4

_EMBEDDED = (
    re.compile(r"(://[^/:@\s]*:)(\S+)(?=@)"),
    re.compile(
        r"""(\b\w*(?:password|passwd|pwd|secret|token|(?:account|access|api)_?key|signature|sig)(?:=|%3D))"""
        r"""(\{[^}]*\}|'[^']*'|"[^"]*"|[^;&\s'"]+)""",
        re.IGNORECASE,
    ),
)
_PUBLIC = {"user", "username", "client_id", "tenant_id", "account_name"}


def without_passwords(text: str) -> str:
    """The text with the passwords of its URLs and connection strings hidden."""
    for pattern in _EMBEDDED:
        text = pattern.sub(rf"\g<1>{HIDDEN}", text)
    return text


class Secrets:
    """Looks in the environment, then `.dlt/secrets.toml`, then `.dlt/config.toml`.

    `[prod.sources.erp]` (`PROD__SOURCES__ERP__PASSWORD`) is for one target, and wins over `[sources.erp]`.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self._given: set[str] = set()

    def get(self, connection: str, name: str) -> str | None:
        """A secret of a connection, such as `password`."""
        return self.setting(name, "sources", connection)

    def setting(self, name: str, *sections: str) -> str | None:
        """A secret in any section."""
        value = self._find(name, sections)
        if value and name not in _PUBLIC:
            self._given.add(value)
        return value

    def location(self, connection: Connection) -> str:
        """Where the connection points on this target: the configured `location`, else the seed's."""
        location = self._find("location", ("sources", connection.name)) or connection.location
        for pattern in _EMBEDDED:
            for _, password in pattern.findall(location):
                self._given.update((password, unquote(password), password.strip("{}'\"")))
        return location

    def redact(self, text: str) -> str:
        """The text without any secret that was looked up, nor anything that looks like a password."""
        forms = {form for value in self._given for form in (value, quote(value, safe=""), quote_plus(value))}
        for form in sorted(forms, key=len, reverse=True):
            if len(form) >= SHORTEST_HIDDEN:
                text = text.replace(form, HIDDEN)
        return without_passwords(text)

    def _find(self, name: str, sections: tuple[str, ...]) -> str | None:
        for target in (self.project.target, ""):
            for provider in self._providers:
                value, key = provider.get_value(name, str, target, *sections)
                if isinstance(value, dict):
                    raise UsageError(f"{key} in {provider.name} is a section. Make it one value, in quotes.")
                if value not in (None, ""):
                    return "|".join(map(str, value)) if isinstance(value, list) else str(value)
        return None

    @cached_property
    def _providers(self) -> list["ConfigProvider"]:
        from dlt.common.configuration.providers import (
            ConfigTomlProvider,
            EnvironProvider,
            SecretsTomlProvider,
        )
        from dlt.common.configuration.providers.toml import TomlProviderReadException

        folder = str(self.project.root / ".dlt")
        try:
            return [EnvironProvider(), SecretsTomlProvider(folder), ConfigTomlProvider(folder)]
        except TomlProviderReadException as error:
            # The parser's own words may quote a secret.
            line = re.search(r"line (\d+)", str(error))
            place = f".dlt/{error.file_name}" + (f":{line[1]}" if line else "")
            raise UsageError(
                f'{place}: this is not valid TOML. Write each value as name = "value", and save it as UTF-8.'
            ) from None
