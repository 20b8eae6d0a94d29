"""Cells that hold SQL: one expression, whose result depends on nothing but the data."""

import logging
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from lakemill.seeds.cells import CellError
from lakemill.seeds.sql import habits
from lakemill.seeds.sql.functions import AGGREGATES

if TYPE_CHECKING:
    from sqlglot import exp

MAX_LENGTH = 20_000
CLOCK = re.compile(
    r"now|today|curdate|getdate|sysdate|current_?(date|time|timestamp|localtime|localtimestamp|timezone)"
    r"|localtime(stamp)?|get_current_\w+|transaction_timestamp|ago"
)
CLOCK_WORDS = re.compile(r"current_(date|time|timestamp)|localtime(stamp)?", re.IGNORECASE)
RANDOM = re.compile(
    r"rand|randn|random|randstr|uniform|uuid|uuidv\d|gen_random_uuid|shuffle|nextval|monotonically_\w+"
)
OUTSIDE = re.compile(
    r"read_\w+|\w+_scan|glob|getenv|getvariable|current_(setting|user|database|catalog|schema)|session_user|query"
    r"|query_table|sniff_csv|http_request|remote_query|(try_)?(secret|reflect)|list_secrets|java_method|ai_\w+"
    r"|input_file_\w+|identifier"
)
# Functions that read the clock when their last argument is left out.
CLOCK_WHEN_SHORT = {"age": 1, "unix_timestamp": 0}
QUOTED = re.compile(r"""'(?:[^']|'')*+'|"(?:[^"]|"")*+"|`[^`]*`""")
UNITS = {"year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"}


@dataclass(frozen=True, slots=True)
class Expression:
    columns: tuple[tuple[str, str], ...]
    """What it reads, as lower-case (qualifier, name)."""
    aggregates: bool
    windows: bool
    tree: "exp.Expr"


@lru_cache(maxsize=65536)
def read_expression(cell: str) -> Expression:
    from sqlglot import exp

    tree = _parse(cell)
    if isinstance(tree, exp.Alias):
        raise CellError(f'"{tree.alias}" is left over at its end. Write one expression, with no "as".')
    if not isinstance(
        tree, exp.Condition | exp.Star | exp.Interval | exp.AtTimeZone | exp.IgnoreNulls | exp.Filter
    ):
        raise CellError("it is not one expression. Write one such as net_kg > 0, with no select.")
    columns, aggregates, windows = [], False, False
    for node in tree.walk():
        if isinstance(node, exp.Query | exp.Table):
            raise CellError(
                "it may not hold a query. To use another table, use references, lookup or a join."
            )
        if isinstance(node, exp.Placeholder | exp.Parameter):
            raise CellError("it may not hold a parameter. Write the value itself.")
        habits.refuse_node(node)
        if isinstance(node, exp.Func):
            _refuse_function(node)
        if isinstance(node, exp.Column) and node.name.lower() not in UNITS:
            if not node.table and not node.this.args.get("quoted") and CLOCK_WORDS.fullmatch(node.name):
                raise _clock(node.name)
            columns.append((node.table.lower(), node.name.lower()))
        windows |= isinstance(node, exp.Window)
        aggregates |= _is_aggregate(node)
    _check_quoting(cell)
    return Expression(tuple(dict.fromkeys(columns)), aggregates, windows, tree)


def read_row_expression(cell: str) -> Expression:
    """An expression about one row, as rules take."""
    found = read_expression(cell)
    if found.aggregates or found.windows:
        raise CellError(
            "it sees one row at a time, so it cannot aggregate. Use a table-level rule or a mart."
        )
    return found


def _is_aggregate(node: "exp.Expr") -> bool:
    """Whether it makes one value of a group. The function of a window does not."""
    from sqlglot import exp

    if not (isinstance(node, exp.Anonymous) and node.name.lower() in AGGREGATES):
        return False
    while isinstance(node.parent, exp.Filter | exp.IgnoreNulls) and node.arg_key == "this":
        node = node.parent
    return not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def _parse(cell: str) -> "exp.Expr":
    from sqlglot.errors import ParseError, TokenError

    from lakemill.seeds.sql.dialect import Cell

    if len(cell) > MAX_LENGTH:
        raise CellError(f"it is over {MAX_LENGTH:,} characters long. Split it, or write a model.")
    habits.refuse_signs(QUOTED.sub("''", cell))
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    dialect, failure = Cell(), ""
    try:
        tokens = dialect.tokenize(cell)
        if any(token.token_type.name == "SEMICOLON" for token in tokens):
            raise CellError("it holds a semicolon. Write one expression, with commas between arguments.")
        if any(token.comments for token in tokens):
            raise CellError("it holds a comment. Put that in the description.")
        if any(token.token_type.name == "VAR" and re.search("[‘’“”„]", token.text) for token in tokens):
            raise CellError("it holds curly quotes, as a word processor types them. Use straight ones.")
        if tree := dialect.parser().parse(tokens, cell)[0]:
            return tree
    except ParseError as error:
        failure = f' near "{near}"' if error.errors and (near := error.errors[0].get("highlight")) else ""
    except TokenError:
        failure = ": a quote is never closed"
    except RecursionError:
        failure = ": it nests too deep"
    raise CellError(f"it is not valid SQL{failure}. Text goes in single quotes, as in status = 'open'.")


def _check_quoting(cell: str) -> None:
    """Each engine has more ways to write text, which the other reads differently."""
    code = QUOTED.sub("\n", cell.replace("\n", " ")).lower()
    if re.search(r"""['"`$]|\b[er]\n|\b(select|pivot)\b""", code):
        raise CellError(
            "put text in plain single quotes, with '' for a quote, and a name that holds $ or is a keyword "
            "in double quotes. A backslash escapes nothing."
        )
    if code.count("(") != code.count(")"):
        raise CellError("its brackets do not pair up. Close each one.")


def _clock(name: str) -> CellError:
    return CellError(
        f"{name.lower()} reads the clock, so a rebuild would give another answer. "
        "Compare with _loaded_at, or use not_in_future or max_age."
    )


def _refuse_function(call: "exp.Func") -> None:
    from sqlglot import exp

    name = (call.name if isinstance(call, exp.Anonymous) else call.sql_name()).lower()
    if CLOCK.fullmatch(name) or CLOCK_WHEN_SHORT.get(name) == len(call.expressions):
        raise _clock(name)
    if RANDOM.fullmatch(name):
        raise CellError(f"{name} is random, so a rebuild would give another answer. Use a hash of the key.")
    if OUTSIDE.fullmatch(name) and not isinstance(call, exp.Binary):
        raise CellError(f"{name} reads from outside the table. Load that data as a table of its own.")
