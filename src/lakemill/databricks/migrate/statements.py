"""One statement of a script, and what its first words say of it."""

import re
from dataclasses import dataclass

SESSION = re.compile(
    r"(USE|SET(?! TAG )|RESET|DECLARE|PRAGMA|ATTACH|DETACH|LOAD(?! DATA )|PREPARE"
    r"|CREATE (OR REPLACE )?(GLOBAL )?TEMP(ORARY)?) "
)
HARMLESS_TWICE = re.compile(
    r"(GRANT|REVOKE|COMMENT|OPTIMIZE|VACUUM|ANALYZE|CHECKPOINT|SELECT"
    r"|CREATE OR REPLACE (VIEW|FUNCTION|PROCEDURE|MACRO)"
    r"|CREATE (\w+ ){1,2}IF NOT EXISTS|DROP (\w+ ){1,2}IF EXISTS) "
)
NO_TRANSACTION = re.compile(r"(CHECKPOINT|FORCE|VACUUM|INSTALL|EXPORT|IMPORT) ")


@dataclass(frozen=True)
class Statement:
    number: int
    line: int
    text: str
    parts: tuple[str, ...]
    """What is sent, in turn. It differs from `text` only for a transaction that the script opens itself."""
    opening: str
    """The first words, in capitals and with no comments."""

    @property
    def sets_session(self) -> bool:
        """Its effect ends with the session, so a resumed script needs it again."""
        return bool(SESSION.match(self.opening))

    @property
    def harmless_twice(self) -> bool:
        return self.sets_session or bool(HARMLESS_TWICE.match(self.opening))

    @property
    def fits_transaction(self) -> bool:
        return not self.sets_session and not NO_TRANSACTION.match(self.opening)
