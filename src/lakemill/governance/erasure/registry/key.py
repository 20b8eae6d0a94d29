"""Keyed digests, which Python and both engines compute alike."""

import hashlib
import re
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

from lakemill.warehouse import Warehouse, ops
from lakemill.warehouse.base import Secret
from lakemill.warehouse.salt import SCHEMA

KEY = "erasure_key"
DIGITS = 32
MENTION_WORDS = 8
# A shorter number turns up everywhere, and says nothing of a person.
_COMMON = re.compile(r"\d{0,4}|.")
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Key:
    """It is not the salt of the `hash` rule, which may be absent or be changed."""

    secret: str = field(repr=False)
    sql: str = field(repr=False)

    @classmethod
    def read(cls, warehouse: Warehouse) -> Self | None:
        query = f"select max(secret) as secret from {SCHEMA}.{KEY}"
        secret = warehouse.rows(query)[0]["secret"] if warehouse.columns(SCHEMA, KEY) else None
        return cls(secret, f"({query})") if secret else None

    @classmethod
    def keep(cls, warehouse: Warehouse) -> Self:
        if key := cls.read(warehouse):
            return key
        ops.ensure(warehouse, KEY)
        warehouse.insert(SCHEMA, KEY, [{"secret": Secret(secrets.token_hex(32))}])
        return cls.keep(warehouse)

    @classmethod
    @contextmanager
    def throwaway(cls, warehouse: Warehouse) -> Iterator[Self]:
        """For a dry run. In a statement's text, it would let a reader of the history test guesses."""
        import pyarrow as pa

        secret = secrets.token_hex(32)
        with warehouse.private_rows(pa.table({"secret": [secret]})) as relation:
            yield cls(secret, f"(select max(secret) from {relation})")

    def digest(self, texts: Sequence[str]) -> str:
        joined = "".join(f"{len(text)}:{text}" for text in texts)
        return hashlib.sha256((self.secret + joined).encode(errors="replace")).hexdigest()[:DIGITS]

    def digest_sql(self, warehouse: Warehouse, texts: Sequence[str]) -> str:
        """Null if any of the texts is."""
        parts = [f"cast(length({sql}) as {warehouse.sql_type('text')}) || ':' || {sql}" for sql in texts]
        joined = " || ".join([self.sql, *parts])
        return f"left({warehouse.sql_sha256(joined)}, {DIGITS})"

    def mention(self, value: str) -> str | None:
        """The digest by which `is_mentioned` finds a value inside other text."""
        words = _WORD.findall(value.casefold())[:MENTION_WORDS]
        return None if _COMMON.fullmatch("".join(words)) else self.digest(words)

    def is_mentioned(self, mentions: Collection[str], text: str) -> bool:
        words = _WORD.findall(text.casefold()) if mentions else []
        return any(
            self.digest(words[start:end]) in mentions
            for start in range(len(words))
            for end in range(start + 1, min(start + MENTION_WORDS, len(words)) + 1)
        )
