"""How to read a file, where its content cannot tell."""

from collections.abc import Callable
from dataclasses import dataclass

Note = Callable[[str], None]
"""Tells the operator of a choice that a reader made."""


@dataclass(frozen=True)
class Layout:
    format: str = ""
    """`csv`, `excel`, `json`, `jsonl` or `parquet`. Blank goes by the file's name."""
    encoding: str = ""
    separator: str = ""
    quote: str = '"'
    """Blank when quotes are ordinary text."""
    escape: str = ""
    """What makes the next quote or separator plain text, usually a backslash."""
    multiline: bool = False
    """A quoted cell spans lines even where each of those lines would make a whole row."""
    sheet: str = ""
    header_row: int | None = None
    """Counted from 1. With 0 there is no header, and columns are numbered."""
    header_rows: int = 1
    data_row: int | None = None
    footer_rows: int | None = None
    """With 0, every row below the header is data, whatever it looks like."""
    keep_totals: bool = False
    required: tuple[str, ...] = ()
    """Columns that every file with a header must have."""
    known: tuple[str, ...] = ()
    """The headings of files that were read before. They settle a header that is in doubt."""
    number_formats: bool = True
    """Whether a workbook's number formats make codes and decimals of its numbers."""


class Unreadable(Exception):
    """What is wrong with a file and what to do. The message quotes no cell, as cells may be masked later."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line
