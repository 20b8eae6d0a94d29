"""A naming convention for dlt that changes no name. Its own `direct` replaces quotes."""

from typing import ClassVar

from dlt.common.normalizers.naming import direct


class NamingConvention(direct.NamingConvention):
    PATH_SEPARATOR: ClassVar[str] = "\0"

    def normalize_identifier(self, identifier: str) -> str:
        return identifier
