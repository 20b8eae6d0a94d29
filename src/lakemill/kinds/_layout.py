"""The options that say how to read a file, for every kind that reads files."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from lakemill.errors import UsageError
from lakemill.kinds import Request
from lakemill.seeds.records import Feed

if TYPE_CHECKING:
    from lakemill_sources.files.layout import Layout

Parsers = Mapping[str, tuple[Callable[[str], Any], str]]
"""For each option, what reads it, and what to write instead when that fails."""

LAYOUT_OPTIONS = {
    "format": "`csv`, `excel`, `json`, `jsonl` or `parquet`, when the files' names do not tell.",
    "encoding": "The text's encoding, such as `cp1250`, unless it is UTF-8, UTF-16 or Windows-1252.",
    "separator": "What separates cells: a character, `tab`, `semicolon`, `space`, `0x01`, or `none`.",
    "quote": 'What encloses a cell, if not `"`. `none` when quotes are plain text.',
    "escape": '`backslash` when a quote inside a cell is written `\\"`.',
    "multiline": "`true` when a quoted cell spans lines that each look like a whole row.",
    "sheet": "The sheet to read, when a workbook has several with data.",
    "header_row": "The row of the header, counted from 1. `0` when there is none.",
    "header_rows": "How many rows, from `header_row` on, are joined to name the columns.",
    "data_row": "The first row of data, when something lies between the header and it.",
    "footer_rows": "How many rows at the end are not data, such as totals. `0` when every row is data.",
    "totals": "`keep` when rows that look like totals are data.",
}
_CHARACTERS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " ", "newline": "\n"}
_CHARACTERS |= {"\\t": "\t", "\\n": "\n", "backslash": "\\"}


def options_of(feed: Feed) -> dict[str, str]:
    """A table's options, over those that its connection gives to all its tables."""
    return {**feed.connection.options, **feed.options}


def parsed(feed: Feed, parsers: Parsers) -> dict[str, Any]:
    return {name: parsers[name][0](text) for name, text in options_of(feed).items() if name in parsers}


def refusals(feed: Feed, parsers: Parsers) -> Iterator[str]:
    for name, text in options_of(feed).items():
        try:
            if name in parsers:
                parsers[name][0](text)
        except (ValueError, LookupError, UsageError):
            yield f'{name} cannot be "{text}". Use {parsers[name][1]}.'


def layout_of(request: Request) -> "Layout":
    from lakemill_sources.files.layout import Layout

    given = parsed(request.feed, LAYOUT)
    if given.get("header_rows", 1) > 1:
        given.setdefault("header_row", 1)
    return Layout(required=request.required, keep_totals=given.pop("totals", False), **given)


def character(text: str) -> str:
    """One character, by itself, by name or as 0x01."""
    code = re.fullmatch(r"(?:0x|\\x)([0-9a-f]{2})", text.lower())
    found = chr(int(code[1], 16)) if code else _CHARACTERS.get(text.lower(), text)
    if len(found) != 1:
        raise ValueError(text)
    return found


def _in_a_line(none: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        found = none if text.lower() == "none" else character(text)
        if found in ("\r", "\n"):
            raise ValueError(text)
        return found

    return parse


def _format(text: str) -> str:
    synonyms = {"xlsx": "excel", "xls": "excel", "ods": "excel", "tsv": "csv", "ndjson": "jsonl"}
    return {**{name: name for name in ("csv", "excel", "json", "jsonl", "parquet")}, **synonyms}[text.lower()]


def _encoding(text: str) -> str:
    # Codecs such as `zip` are not text encodings, which only their use reveals.
    "a".encode(text)
    return codecs.lookup(text).name


def _count(text: str) -> int:
    if not 0 <= int(text) <= 10_000:
        raise ValueError(text)
    return int(text)


_ROWS = (_count, "a whole number up to 10000")
LAYOUT: Parsers = {
    "format": (_format, "csv, excel, json, jsonl or parquet"),
    "encoding": (_encoding, "a name such as utf-8, cp1250 or shift_jis"),
    # No text holds the unit separator, so with it a line is one cell.
    "separator": (_in_a_line("\x1f"), "one character, tab, semicolon, space, a code such as 0x01, or none"),
    "quote": (_in_a_line(""), "one character, or none"),
    "escape": (_in_a_line(""), "backslash, one character, or none"),
    "multiline": (lambda text: {"true": True, "false": False}[text.lower()], "true or false"),
    "sheet": (str, "a sheet's name"),
    "header_row": _ROWS,
    "header_rows": (lambda text: range(1, 21).index(int(text)) + 1, "a whole number from 1 to 20"),
    "data_row": _ROWS,
    "footer_rows": _ROWS,
    "totals": (lambda text: {"keep": True, "quarantine": False}[text.lower()], "keep or quarantine"),
}
