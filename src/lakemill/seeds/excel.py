"""What Excel does to cells: the changes that can be undone, and those that can only be reported."""

import re

from lakemill.seeds import cells
from lakemill.seeds.cells import CellError
from lakemill.seeds.sheet import Row

TRUTHS = {
    **dict.fromkeys(
        ("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "sand", "sant", "prawda"), "true"
    ),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar", "falsk", "falskt", "fałsz"), "false"),
}
_MONTH = "(?:jan|feb|mar|mrz|mär|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
_DAMAGE = re.compile(
    r"(?P<rounded>-?\d[.,]\d{3,}E\+(?:1[1-9]|[2-9]\d))"
    rf"|(?P<date>\d\d?(?:-|\. ){_MONTH}|{_MONTH}[- ]\d\d)"
    r"|(?P<formula>#(?:NAME|NOM|VALUE|WERT|REF|BEZUG|DIV/0|NUM|ZAHL)[?!])",
    re.IGNORECASE,
)
_CAUSES = {
    "rounded": "a long number that Excel rounded",
    "date": "something like 1-5 that Excel took for a date",
    "formula": "text that Excel took for a formula",
}
_NUMBER = re.compile(r"(?<![\d,])[-+]?\d+(?:[.,]\d+)*")


def refuse_damage(row: Row, *headers: str) -> bool:
    damaged = False
    for header in headers:
        if row[header] and (match := _DAMAGE.fullmatch(row[header])):
            damaged = True
            row.refuse(
                f'{header} is "{row[header]}", which looks like {_CAUSES[str(match.lastgroup)]}. Format the '
                "cell as Text and type it again. If it is right, put it inside double quotes."
            )
    return damaged


def read_active(row: Row, target: str) -> bool:
    if not row["active"]:
        return True
    row.repair("active", TRUTHS.get(row["active"].lower(), row["active"]))
    return row.parse("active", lambda cell: cells.active(cell, target), True)


def with_points(cell: str) -> str:
    """A cell of numbers from a file with semicolons, where the decimal sign is usually a comma."""
    return _NUMBER.sub(lambda match: _with_point(match[0]), cell)


def _with_point(number: str) -> str:
    if match := re.fullmatch(r"([-+]?[1-9]\d{0,2})([.,])(\d{3})", number):
        whole, _, rest = match.groups()
        raise CellError(
            f'"{number}" may mean {whole}{rest} or a little over {whole}, in a file with semicolons. '
            f"Write {whole}{rest} or {whole}.{rest}0."
        )
    if re.fullmatch(r"[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+", number):
        return number.replace(".", "").replace(",", ".")
    return number
