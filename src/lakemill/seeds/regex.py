"""Regular expressions must mean the same in RE2 (DuckDB) and Java (Databricks).

What the two only write differently is respelled, and what one of them lacks is refused.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from lakemill.seeds.cells import CellError

_TOKEN = re.compile(
    r"\\[pP](?:\{[^}]*\}|.)|\\x\{[0-9a-fA-F]+\}|\\u[0-9a-fA-F]{4}|\\.|\[:[a-z]+:\]|\[\^?"
    r"|\(\?(?:<?[=!]|P?<\w+>|[a-zA-Z-]*[:)]|.)|(?:\{\d*,\d+\}|\{\d+,?\}|[*+?])[+?]?|.",
    re.DOTALL,
)
_PROPERTY = re.compile(r"\\[pP](?:[CLMNPSZ]|\{(?:[LMNPSZ][a-z]?|C[cfos]|(?!I[sn][A-Z])[A-Z][a-z]{2,})\})")
KNOWN_PROPERTIES = "Use a general category such as \\p{L}, or a script such as \\p{Greek}."
FEW_COUNTS = 20
"""A pattern with up to this many counts, and no property, is too small to pass RE2's limit."""
_NAMED_CLASSES = {
    **{"alpha": "A-Za-z", "digit": "0-9", "alnum": "0-9A-Za-z", "upper": "A-Z", "lower": "a-z"},
    **{"xdigit": "0-9A-Fa-f", "space": r"\t-\r ", "blank": r"\t ", "punct": r"!-/:-@\[-`{-~", "word": r"\w"},
}
# Before Java 19, accented letters counted as word characters for a boundary, but not in \w.
_JAVA_BOUNDARIES = {r"\b": r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))", r"\B": r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))"}


@dataclass(frozen=True, slots=True)
class Regex:
    duckdb: str
    databricks: str
    groups: int

    @property
    def databricks_replacing(self) -> str:
        """After a match, Java takes an empty one at the same place and RE2 does not: `.*` matches twice."""
        may_be_empty = re.search(r"[*|]|[^(]\?|\{0", self.databricks)
        return rf"(?>{self.databricks})(?:(?!\G)|\A)" if may_be_empty else self.databricks


@lru_cache(maxsize=4096)
def portable_regex(pattern: str) -> Regex:
    groups = group_count(pattern)
    return Regex(_respelled(pattern, java=False), _respelled(pattern, java=True), groups)


def replacement_parts(replacement: str, groups: int) -> list[str | int]:
    """Texts and group numbers. `\\1` and `$1` are both a group, but `$5` is text if there is no fifth."""
    parts: list[str | int] = []
    for index, part in enumerate(re.split(r"(\\[0-9\\$]|\$[1-9])", replacement)):
        if not index % 2 or (part[0] == "$" and int(part[1]) > groups):
            parts.append(part)
        elif part[1].isdigit() and int(part[1]) > groups:
            raise CellError(f"it names group {part[1]}, and the pattern has {groups}. Put the part in (...).")
        else:
            parts.append(int(part[1]) if part[1].isdigit() else part[1])
    return [part for part in parts if part != ""]


def _tokens(pattern: str) -> Iterator[tuple[str, bool, bool]]:
    """Each token, whether it stands in a [...] class, and whether it closes that. A first ] does not."""
    in_class = is_first = False
    for token in _TOKEN.findall(pattern):
        closes = in_class and token == "]" and not is_first
        yield token, in_class, closes
        is_first = not in_class and token in ("[", "[^")
        in_class = is_first or (in_class and not closes)


def _respelled(pattern: str, *, java: bool) -> str:
    start = re.match(r"\(\?([ims]+)\)", pattern)
    flags, written = start[1] if start else "", []
    operators = {"{": r"\{", "}": r"\}", "]": r"\]"}
    if java:
        operators |= {"(?i:": "(?iu:"} | ({} if "s" in flags else {".": r"[^\n]"})
        operators |= {"^": r"(?<![^\n])"} if "m" in flags else {"$": r"\z"}
    for token, in_class, closes in _tokens(pattern[start.end() if start else 0 :]):
        if token[0] == "\\":
            written.append(_respelled_escape(token, java=java, in_class=in_class))
        elif token.startswith("[:"):
            written.append(_NAMED_CLASSES[token[2:-2]])
        elif in_class:
            written.append(token if closes else re.sub(r"([\[\]&])", r"\\\1", token))
        else:
            written.append("(" if token.endswith(">") and len(token) > 1 else operators.get(token, token))
    flags = flags.replace("i", "iu").replace("m", "md") if java else flags
    return (f"(?{flags})" if flags else "") + "".join(written)


def _respelled_escape(token: str, *, java: bool, in_class: bool) -> str:
    if token[1] == "u":
        return f"\\x{{{token[2:]}}}"
    if token[1] in "pP" and java and len(token) > 6:
        return f"{token[:3]}Is{token[3:]}"
    if token == r"\s":
        return r"\s\x0b" if in_class else r"[\s\x0b]"
    if token == r"\S" and not java:
        return "[:^space:]" if in_class else r"[^\s\x0b]"
    plain = {r"\Z": r"\z", r"\v": r"\x0b", **(_JAVA_BOUNDARIES if java else {})}
    return plain.get(token, token if token.isascii() else token[1:])


def _refuse(feature: str, remedy: str) -> CellError:
    return CellError(f"DuckDB and Databricks do not agree on {feature}. {remedy}")


class _Repeats:
    """RE2 multiplies the counts of nested repeats, and takes up to 1,000."""

    def __init__(self) -> None:
        self.open, self.closed = [1], 1

    def note(self, token: str, previous: str) -> None:
        if token[0] == "(":
            self.open.append(1)
        elif token == ")" and len(self.open) > 1:
            self.closed = self.open.pop()
            self.open[-1] = max(self.open[-1], self.closed)
        elif token[0] == "{" and (counts := re.findall("[0-9]+", token)):
            product = int(counts[-1]) * (self.closed if previous == ")" else 1)
            if product > 1000:
                raise _refuse("nested counts that multiply to over 1,000", "Use + or * for one of them.")
            self.open[-1] = max(self.open[-1], product)


@lru_cache(maxsize=4096)
def group_count(pattern: str) -> int:
    """How many groups the pattern captures. Raises `CellError` unless both engines can read it alike."""
    python, previous = [], ""
    tokens = list(_tokens(re.sub(r"^\(\?[ims]+\)", "", pattern)))
    repeats = _Repeats()
    for token, in_class, _ in tokens:
        if token[0] == "\\" and len(token) > 1:
            if in_class and token[1] in "bBAzZ":
                raise _refuse(f"{token} inside [...]", "Put it outside the brackets.")
            python.append(_escape(token))
        elif token.startswith("[:"):
            if not in_class or token[2:-2] not in _NAMED_CLASSES:
                raise _refuse(token, "Write one such as [[:alpha:]], or list the characters.")
            python.append("\\w")
        elif in_class:
            python.append(token)
            if token == previous == "&":
                raise _refuse("&& inside [...]", "List the characters, as in [b-df-h].")
        else:
            python.append(_operator(token))
            repeats.note(token, previous)
        previous = token
    try:
        with warnings.catch_warnings(action="ignore"):
            groups = re.compile("".join(python)).groups
    except (re.error, RecursionError) as error:
        raise CellError(
            f"it is not a valid pattern ({getattr(error, 'msg', 'it nests too deep')})."
        ) from None
    properties = sorted({token for token, *_ in tokens if token.startswith(("\\p", "\\P"))})
    if properties or pattern.count("{") > FEW_COUNTS:
        _ask_duckdb(pattern, properties)
    return groups


def _ask_duckdb(pattern: str, properties: list[str]) -> None:
    """Only the engine knows its scripts, and how large each grows. Few patterns need this slow import."""
    import duckdb

    def complaint(text: str) -> str:
        try:
            engine.execute("select regexp_full_match('', ?)", [text]).fetchall()
        except duckdb.Error as error:
            return str(error)
        return ""

    with duckdb.connect() as engine:
        for token in filter(complaint, properties):
            raise _refuse(token, KNOWN_PROPERTIES)
        # Escapes that are respelled each take the room of one character.
        plain = re.sub(r"\\(\\)|\\[uZ\x80-\U0010ffff]", lambda found: found[0] if found[1] else "u", pattern)
        if "too large" in complaint(plain):
            raise CellError(
                "it repeats too much for DuckDB, which takes about 400 of \\p{L} in one pattern. "
                "Use + or *, and a rule on the length."
            )


def _escape(token: str) -> str:
    """The escape as Python, which is asked about the syntax, would take it."""
    letter = token[1]
    if letter in "pP":
        if not _PROPERTY.fullmatch(token):
            raise _refuse(token, KNOWN_PROPERTIES)
        return "\\w"
    if token.startswith("\\x{") and int(token[3:-1], 16) <= 0x10FFFF:
        return re.escape(chr(int(token[3:-1], 16)))
    if letter in "123456789k":
        raise _refuse(f"backreferences such as {token}", "Use a check rule to compare parts.")
    if letter.isascii() and letter.isalnum() and letter not in "dDwWsSbBAzZfnrtuvx":
        raise _refuse(token, "Write the character itself, or its code as \\x{00A0}.")
    return "\\Z" if letter == "z" else token


def _operator(token: str) -> str:
    if token in ("(?=", "(?!", "(?<=", "(?<!"):
        raise _refuse(
            f"lookahead and lookbehind, here {token}", "Use two rules, such as matches and not_matches."
        )
    if token.startswith(("(?<", "(?P<")) and token.endswith(">"):
        return "("
    if token.startswith("(?") and token not in ("(?:", "(?i:"):
        raise _refuse(f'"{token}" here', "Use (?:...), and put the flags i, m and s at the very start.")
    if token.startswith("{,"):
        raise _refuse(token, f"Write {{0{token[1:]}.")
    if token[0] in "*+?{" and token[1:].endswith("+"):
        raise _refuse(f"possessive repeats such as {token}", "Leave out the last +.")
    if token[0] == "{" and re.search(r"\d{4}", token):
        raise _refuse("counts above 999", "Use + or *, and a rule on the length.")
    return token
