"""A rule that cannot mean anything stops the build, and says where, what, and what to do."""

import pytest

from lakemill.databricks.conformance.cases import Case
from lakemill.databricks.conformance.macros import load_macros
from lakemill.errors import UsageError
from lakemill.seeds import cells
from tests.support.lake import REPOSITORY


@pytest.fixture(scope="module", params=["duckdb", "databricks"])
def macros(request):
    return load_macros(REPOSITORY, request.param)


@pytest.mark.parametrize(
    ("type_", "rule", "argument", "value", "message"),
    [
        ("text", "min", "0", "", "Declare its type in the columns seed"),
        ("text", "round", "", "", "needs a number column"),
        ("integer", "not_in_future", "", "", "needs a time column"),
        ("integer", "min", "0 or 1=1", "", "is not a number"),
        ("integer", "max", "1,000", "", "is not a number"),
        ("integer", "default", "1.5", "", "does not fit the type integer"),
        ("decimal(4,2)", "default", "100", "", "does not fit"),
        ("date", "min", "2026-02-30", "", "is not a date"),
        ("date", "max", "31/12/2026", "", "Write it like 2026-03-31"),
        ("boolean", "default", "maybe", "", "Write true or false"),
        ("integer", "between", "0-100", "", "is not a range"),
        ("date", "max_age", "a month", "", "is not a duration"),
        ("timestamp", "from_timezone", "Berlin'", "", "is not a time zone"),
        ("timestamptz", "from_timezone", "UTC", "", "already holds instants"),
        ("integer", "compare", "<", "loaded", "needs a number column"),
        ("date", "compare", "<", "absent", 'no column "absent"'),
        ("text", "in_list", "|", "", "needs a list"),
        ("text", "split", "/", "0", "counts parts from 1"),
        ("text", "json_path", "a[*]", "", "is not a path"),
        ("text", "currency", "1,234", "", "may be a decimal mark or may group thousands"),
        ("text", "matches", "a(?=b)", "", "looks ahead or behind"),
        ("text", "matches", "(?<!b)a", "", "looks ahead or behind"),
        ("text", "matches", r"(a)\1", "", "do not read alike"),
        ("text", "matches", "a*+", "", "nothing to repeat"),
        ("text", "matches", "*.csv", "", "nothing to repeat"),
        ("text", "matches", "a)|(b", "", "do not pair up"),
        ("text", "regex_replace", "a", r"\1", "no such group"),
    ],
)
def test_a_rule_is_refused_with_its_place(macros, type_, rule, argument, value, message):
    case = Case((), type=type_, rule=rule, argument=argument, value=value)
    with pytest.raises(UsageError, match=message) as refused:
        case.render(macros)
    assert str(refused.value).startswith(f"the case {case}: ")


@pytest.mark.parametrize(
    ("type_", "format_", "message"),
    [
        ("date", "dd/mm/yyyy", "mm is the minute"),
        ("date", "DD/MM/YYYY", 'has "DD"'),
        ("timestamp", "yyyy-MM-dd hh:mm", "Use H for 24 hours"),
        ("timestamp", "yyyy-MM-dd HH:MM", "MM twice"),
        ("double", "money", "not the look of a number"),
        ("boolean", "ja", "words for true and false"),
    ],
)
def test_a_format_is_never_guessed(macros, type_, format_, message):
    with pytest.raises(UsageError, match=message):
        macros.convert("cell", "text", type_, format_)


def test_the_macros_read_cells_as_check_does(macros):
    for name in [*(name for names in cells.TYPES.values() for name in names), *cells.TYPES]:
        spelled = f"{name.upper()} (10, 2)" if name in ("decimal", *cells.TYPES["decimal"]) else name.upper()
        assert macros.canonical_type(spelled) == cells.canonical_type(spelled)
    for cell in ["a| b ||", '"a|b"|" "|""', '5" pipe|"a"b', '"a""b"|c', ""]:
        assert tuple(macros.split_list(cell)) == cells.items(cell)
    for cell in ["90s", "15 H", "2y"]:
        assert macros.duration_seconds(cell, None) == cells.duration(cell).total_seconds()
