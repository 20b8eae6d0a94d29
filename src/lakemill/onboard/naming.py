"""Names for tables and columns that every engine and file system takes."""

import re
import unicodedata
from collections.abc import Container
from itertools import count

from anyascii import anyascii

from lakemill.seeds.names import MAX_NAME, snake_case


def table_name(text: str) -> str:
    plain = snake_case(unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode())
    if not re.search("[a-z]", plain):
        plain = snake_case(in_latin(text))
    return (plain if plain[:1].isalpha() else f"table_{plain}")[: MAX_NAME - 5].rstrip("_")


def in_latin(text: str) -> str:
    """Letters of any script as a-z. Signs stay out of it."""
    letters = (anyascii(c).replace("'", "") if c.isalnum() else c for c in unicodedata.normalize("NFC", text))
    return "".join(letters).encode("ascii", "ignore").decode()


def column_name(text: str) -> str:
    return snake_case(text)[:MAX_NAME].rstrip("_") or "column"


def unused(name: str, taken: Container[str]) -> str:
    return next(n for number in count(1) if (n := f"{name}_{number}" if number > 1 else name) not in taken)


def has_word(name: str, words: str) -> bool:
    """Whether the name holds one of the space-separated words whole. `first_name` also fits `FIRSTNAME`."""
    padded = f"_{snake_case(name).rstrip('0123456789')}_"
    return any(f"_{word}_" in padded or f"_{word.replace('_', '')}_" in padded for word in words.split())


def ends_in(name: str, words: str) -> bool:
    return snake_case(name).rpartition("_")[2] in words.split()
