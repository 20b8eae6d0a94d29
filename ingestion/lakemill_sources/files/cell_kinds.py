"""What a cell's text looks like. This tells headers, totals and notes from data, and never gives a type."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import zip_longest


class CellKind(Enum):
    EMPTY = auto()
    MARK = auto()
    """Stands where a value would, as `n/a` and `<5` do."""
    NUMBER = auto()
    DATE = auto()
    WORD = auto()


VALUES = (CellKind.NUMBER, CellKind.DATE)

_DATE = re.compile(
    r"(\d{1,4}([-/.])\d\d?\2(\d\d?|\d{4})\.?|\d\d?[- ][A-Za-z]{3}[- ]\d{2,4}|\d{4}-\d\d|\d\d?:\d\d(:\d\d)?)"
    r"([ T]\d\d?:[\d:. +-]*(Z|UTC|[AP]M)?)?"
)
_NUMBER = re.compile(r"[-+(\u2212$€£¥\s]*(\d[\d.,'\s]*|[.,]\d+)([eE][-+]?\d+)?[-)%$€£¥\s]*")
_MARK = re.compile(
    r"[-\u2013\u2014.:?*/\u2026x]+|n\.?/?a\.?|#\S+[!?A]|null|none|nan|-?inf|unknown|missing|pending|tb[acd]|\\n"
    r"|[(\[][a-z]{1,2}[)\]]|[<>~≤≥]=? ?[\d.,]+|[\d.,]+ ?[a-z*]{1,3}",
    re.I,
)
YEAR = re.compile(r"(19|20)\d\d")


@lru_cache(maxsize=8192)
def kind_of(cell: str) -> CellKind:
    if not (cell := cell.strip()):
        return CellKind.EMPTY
    if len(cell) > 40:
        return CellKind.WORD
    if _DATE.fullmatch(cell):
        return CellKind.DATE
    if _NUMBER.fullmatch(cell):
        return CellKind.NUMBER
    return CellKind.MARK if _MARK.fullmatch(cell) else CellKind.WORD


def column_kinds(rows: Iterable[Sequence[str]]) -> list[CellKind]:
    """What most cells of each column are."""
    kinds = []
    for cells in zip_longest(*rows, fillvalue=""):
        counts = Counter(map(kind_of, cells))
        del counts[CellKind.EMPTY], counts[CellKind.MARK]
        value = max(VALUES, key=counts.__getitem__)
        is_value = counts[value] > counts.total() / 2
        kinds.append(value if is_value else CellKind.WORD if counts else CellKind.EMPTY)
    return kinds


def filled(cells: Iterable[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]


def is_ruler(cells: Sequence[str]) -> bool:
    """A line that a printed list draws with dashes."""
    texts = filled(cells)
    return not any(text.strip("-=_+| ") for text in texts) and max(map(len, texts), default=0) > 2


@lru_cache(maxsize=4096)
def loose(name: str) -> str:
    """A heading without its case, accents, spaces and signs."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))
