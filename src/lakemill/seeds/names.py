"""Names: their default spelling, patterns over them, and the nearest one to a typo."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

MAX_NAME = 100
OTHER_WORDS = {
    "separator": "delimiter sep",
    "sheet": "worksheet tab",
    "header_row": "skip_rows skiprows",
    "encoding": "charset",
    "in_list": "accepted_values allowed_values one_of in enum",
    "not_null": "required mandatory",
    "matches": "regex regexp pattern like",
    "between": "range",
    "pad_left": "pad lpad zero_pad padding",
    "pad_right": "rpad",
    "country_code": "iso_country country",
    "currency_code": "iso_currency",
    "references": "foreign_key relationships",
    "default": "coalesce fill_null",
    "trim": "strip",
    "title_case": "initcap proper",
    "strip_accents": "unaccent",
    "scale": "multiply",
    "check": "sql assert",
    "full": "replace overwrite snapshot",
    "incremental": "append merge upsert",
    "filter": "where having",
    "column": "group_by dimension select",
    "join": "left_join",
    "measure": "metric aggregate",
    "decimal": "money currency",
}
"""What other tools call ours. Spelling alone would suggest nothing for these, or the wrong thing."""
_OURS = {other: ours for ours, others in OTHER_WORDS.items() for other in others.split()}
_IDENTIFIER = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")


@lru_cache(maxsize=65536)
def snake_case(name: str) -> str:
    """`OrderID` and `Order ID` give `order_id`. Letters of any script stay. The result may be empty."""
    name = unicodedata.normalize("NFC", name)
    spelled = []
    for index, character in enumerate(name):
        # Scripts such as Devanagari and Thai write their vowels as marks.
        if not (character.isalnum() or unicodedata.category(character).startswith("M")):
            spelled.append("_")
            continue
        if character.isupper() and index:
            before, after = name[index - 1], name[index + 1 : index + 2]
            if before.islower() or before.isdigit() or (before.isupper() and after.islower()):
                spelled.append("_")
        spelled.append(character.lower())
    return re.sub("_+", "_", "".join(spelled)).strip("_")


def is_identifier(name: str) -> bool:
    """Whether a domain or table can have this name in file names, dbt and both engines."""
    return len(name) <= MAX_NAME and _IDENTIFIER.fullmatch(name) is not None


def identifier_advice(what: str, name: str) -> str:
    plain = snake_case(unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode())
    return (
        f'"{name}" cannot name a {what}. Start with a letter, and use up to {MAX_NAME} letters a-z, digits '
        "and single underscores" + (f', such as "{plain}".' if is_identifier(plain) else ".")
    )


def matches(pattern: str, name: str) -> bool:
    """Whether `name` fits a pattern in which `*` stands for any text."""
    first, *rest = pattern.split("*")
    if not rest:
        return name == pattern
    if not name.startswith(first):
        return False
    position = len(first)
    for part in rest[:-1]:
        position = name.find(part, position)
        if position < 0:
            return False
        position += len(part)
    return name[position:].endswith(rest[-1])


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(get_close_matches(name, list(known), 1, cutoff)), None)


def suggest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """The sentence that follows "no such name": the nearest name, else `otherwise`, else the choices."""
    names = sorted(known)
    if "|" in name and all(part.strip() in names for part in name.split("|")):
        return "This cell takes no list, so give each its own row."
    ours = _OURS.get(name.replace(" ", "_"))
    if found := ours if ours in names else nearest(name, names):
        return f'Did you mean "{found}"?'
    if otherwise or not names:
        return otherwise or "There are none."
    return f"Use one of: {', '.join(names[:30])}{', ...' if len(names) > 30 else '.'}"
