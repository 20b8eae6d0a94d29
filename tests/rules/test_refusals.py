"""A rule that cannot mean anything is refused, with what is wrong and what to do."""

import pytest

from lakemill.databricks.conformance.cases import Case
from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.catalogue import read_catalogue
from lakemill.seeds.formats import read_format
from lakemill.seeds.plans.jinja import Macros
from lakemill.seeds.sql.cells import compile_cell
from tests.rules.sql_cells import TYPES
from tests.support.lake import REPOSITORY

MACROS, CATALOGUE = Macros(REPOSITORY).lakemill, read_catalogue(Project(REPOSITORY))


@pytest.mark.parametrize(
    ("type_", "rule", "argument", "value", "message"),
    [
        ("text", "min", "0", "", "Declare its type in the columns seed"),
        ("text", "round", "", "", "suits a number column"),
        ("integer", "not_in_future", "", "", "suits a time column"),
        ("integer", "min", "0 or 1=1", "", "is not a number"),
        ("integer", "max", "1,000", "", "is not a number"),
        ("integer", "default", "1.5", "", "does not fit the type integer"),
        ("decimal(4,2)", "default", "100", "", "does not fit"),
        ("date", "min", "2026-02-30", "", "is not a date"),
        ("date", "max", "31/12/2026", "", "Write it like 2026-03-31"),
        ("boolean", "default", "maybe", "", "Write true or false"),
        ("integer", "between", "0-100", "", "is not a range"),
        ("date", "max_age", "a month", "", "is not a duration"),
        ("text", "length", "10..3", "", "Put the lower end first"),
        ("timestamptz", "from_timezone", "UTC", "", "already holds instants"),
        ("integer", "compare", "<", "loaded", "suits a number column"),
        ("date", "compare", "<", "absent", 'no column named "absent"'),
        ("text", "in_list", "|", "", "needs a list"),
        ("text", "split", "/", "1001", "from -1000 to 1000"),
        ("text", "json_path", "a[*]", "", "is not a path"),
        ("text", "currency", "1,234", "", "may be decimal or may group thousands"),
        ("text", "matches", "a(?=b)", "", "lookahead and lookbehind"),
        ("text", "matches", "(?<!b)a", "", "lookahead and lookbehind"),
        ("text", "matches", r"(a)\1", "", "backreferences"),
        ("text", "matches", "a*+", "", "possessive"),
        ("text", "matches", "*.csv", "", "nothing to repeat"),
        ("text", "matches", "a)|(b", "", "not a valid pattern"),
        ("text", "regex_replace", "a", r"\1", "names group 1"),
    ],
)
def test_a_rule_is_refused(type_, rule, argument, value, message):
    with pytest.raises(UsageError, match=message):
        Case((), type=type_, rule=rule, argument=argument, value=value).render(MACROS, CATALOGUE)


@pytest.mark.parametrize(
    ("type_", "format_", "message"),
    [
        ("date", "dd/mm/yyyy", "mm the minute"),
        ("date", "DD/MM/YYYY", 'has "DD"'),
        ("timestamp", "yyyy-MM-dd hh:mm", "Use H for 24 hours"),
        ("timestamp", "yyyy-MM-dd HH:MM", "no field twice"),
        ("double", "money", "not the look of a number"),
        ("boolean", "ja", "words for true and false"),
    ],
)
def test_a_format_is_never_guessed(type_, format_, message):
    with pytest.raises(UsageError, match=message):
        read_format(format_, type_)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("t = 5", "values of one kind"),
        ("t + 1", "needs a number"),
        ("d > '31/12/2026'", "is not a date"),
        ("lenght(t)", 'Did you mean "length"'),
        ("log(n)", "Use log10 or ln"),
        ("age(d)", "reads the clock"),
        ("unix_timestamp()", "reads the clock"),
        ("current_user()", "from outside"),
        ("t || x", "Cast it to a decimal first"),
        ("regexp_replace(t, 'a', 'b')", "Add the argument 'g'"),
        ("regexp_matches(t, 'a(?=b)')", "lookahead"),
        ("cast(n as decimal)", "needs its digits"),
        ("cast(d as integer)", "cannot be cast"),
        ("t[1]", "no one meaning"),
        ("n and b", "needs true or false"),
        ("round(m, n)", "written out"),
        ("length(t, t)", "takes 1 argument,"),
        ("strftime(d, '%U')", "no %U"),
        ("any_value(n)", "Use min, max"),
        ("row_number() over ()", "Add order by"),
        ("sum(max(n))", "cannot hold another"),
        ("round(" * 20 + "x" + ", 1)" * 20, "nests too deep"),
    ],
)
def test_a_cell_with_no_one_meaning_is_refused(cell, message):
    with pytest.raises(UsageError, match=message):
        compile_cell(cell, TYPES)
