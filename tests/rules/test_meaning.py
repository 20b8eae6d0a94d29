"""Every rule and conversion gives one answer on DuckDB and JVM Spark, in odd time zones and locales."""

import hmac
import ipaddress
import json
import random
import re
from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from zoneinfo import ZoneInfo

import pytest

from lakemill.databricks.conformance import check_conformance
from lakemill.databricks.conformance.cases import Case, read_cases
from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.catalogue import read_catalogue
from lakemill.seeds.plans.jinja import Macros
from lakemill.seeds.regex import portable_regex
from lakemill.warehouse.salt import _pads
from tests.rules.sql_cells import CELLS, differences
from tests.support.lake import REPOSITORY
from tests.support.spark import jvm_spark

EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with jvm_spark(tmp_path_factory.mktemp("spark")) as warehouse:
        yield warehouse


@pytest.fixture(params=["duck", "spark"])
def engine(request):
    return request.getfixturevalue(request.param)


def agree(engine, *cases):
    differences = check_conformance(REPOSITORY, engine, cases).differences
    assert not differences, "\n".join(differences[:30])


def modelled(model, inputs, **case):
    """A case whose answers come from a plain Python function."""
    return Case(tuple((text, model(text)) for text in sorted(set(inputs))), **case)


def jumbles(pieces, count=400, longest=6, seed=1):
    chance = random.Random(seed)
    return ["".join(chance.choices(pieces, k=chance.randint(0, longest))) for _ in range(count)]


def doubles():
    chance = random.Random(2)
    near_ties = [round(chance.uniform(-1000, 1000), chance.randint(0, 4)) for _ in range(200)]
    return [
        repr(x)
        for x in near_ties + [chance.uniform(-1, 1) * 10 ** chance.randint(-9, 15) for _ in range(200)]
    ]


def rounded(text, places, limit):
    value = Decimal(text).quantize(Decimal(1).scaleb(-places), context=EXACT)
    return str(value) if abs(value) < limit else None


def test_the_conformance_cases(engine):
    agree(engine)


@pytest.mark.parametrize("group", CELLS)
def test_a_sql_cell_has_one_answer_and_one_type(engine, group):
    engine.execute("set time zone 'UTC'")
    try:
        assert not differences(engine, CELLS[group])
    finally:
        engine.execute("set time zone 'America/Denver'")


def test_a_wrong_answer_and_an_error_are_each_reported(duck):
    cases = [
        Case((("a", "a"),), rule="upper"),
        Case((("a", "A"),), rule="upper"),
        Case((("no date", None),), type="date", to="text"),
    ]
    wrong, error = check_conformance(REPOSITORY, duck, cases).differences
    assert wrong == "upper on text: 'a' gave 'A', not 'a'"
    assert error.startswith("date to text: Conversion Error")


def test_every_row_rule_has_a_case():
    needs_a_build = {"expression", "lookup", "unique", "references", "check", "required_when", "hash"}
    needs_a_build.add("declassify")
    row_rules = {name for name, rule in read_catalogue(Project(REPOSITORY)).items() if rule.stage != "table"}
    assert row_rules - {case.rule for case in read_cases()} == needs_a_build


def test_jumbled_text_converts_to_numbers_as_in_python(engine):
    texts = jumbles([*"0159.-+e_ x", "12", "00", "\t", "\xa0", "E", "d"], 1500, 5)

    def number(text):
        return re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", text.strip())

    def integer(text):
        found = re.fullmatch(r"([+-]?\d+)(\.0*)?", text.strip())
        return found and found[1]

    # Zero with a large exponent overflows on Spark alone.
    texts = [text for text in texts if not re.fullmatch(r"[+-]?[0.]+[eE].*", text.strip())]
    agree(
        engine,
        modelled(integer, texts, to="integer"),
        modelled(
            lambda t: (number(t) and abs(float(t)) < 1e99 and rounded(t.strip(), 1, 10**4)) or None,
            texts,
            to="decimal(5,1)",
        ),
        modelled(
            lambda t: (number(t) and abs(float(t)) < float("inf") and t.strip()) or None, texts, to="double"
        ),
    )


def test_a_time_with_one_wrong_character_converts_as_in_python(engine):
    clock = r"([T ]\d\d:\d\d(:\d\d(\.\d+)?)?( ?(Z|[+-](0\d|1[0-7])(:?[0-5]\d)?))?)?"

    def instant(text):
        text = re.sub(r"(?<=\d) (?=\d:)", " 0", text)
        if not re.fullmatch(rf"\d{{4}}-\d\d-\d\d{clock}", text.strip()):
            return None
        try:
            time = datetime.fromisoformat(re.sub(" (?=[Z+-])", "", text.strip()))
        except ValueError:
            return None
        return str(time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC))

    def day(text):
        return instant(text)[:10] if (instant(text) or "").endswith(" 00:00:00+00:00") else None

    texts = [
        good[:place] + wrong + good[place + 1 :]
        for good in ("2026-04-13", "2026-04-13 20:00:00", "2026-04-13T00:00:00Z", "2026-04-13 10:05+02:00")
        for place in range(len(good))
        for wrong in [*"049 \t-+:.TZ/", ""]
    ]
    agree(engine, modelled(instant, texts, to="timestamptz"), modelled(day, texts, to="date"))


def test_doubles_round_and_print_by_their_digits(engine):
    agree(
        engine,
        modelled(lambda x: rounded(x, 2, 10**10), doubles(), type="double", to="decimal(12,2)"),
        *(
            modelled(
                lambda x, n=n: rounded(x, n, 10**99), doubles(), type="double", rule="round", argument=str(n)
            )
            for n in (-1, 0, 2, 3)
        ),
        modelled(
            lambda x: x.removesuffix(".0").replace("-0", "0") if float(x) == 0 else x.removesuffix(".0"),
            doubles(),
            type="double",
            to="text",
        ),
    )


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Europe/London"])
def test_times_around_clock_changes_are_placed_as_in_python(engine, zone):
    hours = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(366 * 24)]
    offset = lambda instant: instant.astimezone(ZoneInfo(zone)).utcoffset()  # noqa: E731
    changes = [hour for hour in hours if offset(hour) != offset(hour + timedelta(hours=1))]
    texts = [
        f"{change + timedelta(minutes=30 * step):%F %T}" for change in changes for step in range(-60, 80)
    ]

    def later_instant(text):
        local = datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone))
        return str(max(local.replace(fold=fold).astimezone(UTC) for fold in (0, 1)))

    def clock(text):
        return f"{datetime.fromisoformat(text).astimezone(ZoneInfo(zone)):%F %T}"

    agree(
        engine,
        modelled(later_instant, texts, to="timestamptz", timezone=zone),
        modelled(
            clock, [f"{text}Z" for text in texts], type="timestamptz", rule="to_timezone", argument=zone
        ),
    )


def test_any_text_survives_as_a_literal(engine):
    pieces = [*"'\"\\`$%{}#?:;\n\r\t\0-/*sé😀\u2028", "${a}", "{{", "%(", "\\u0041", "--"]
    agree(engine, *(Case(((None, text),), rule="default", argument=text) for text in jumbles(pieces, 100)))


def test_jumbled_patterns_are_refused_or_match_as_in_python(engine):
    pieces = [*"ab.*+?|^()", "(a|b)", "[ab]", "[^a]", "\\d", "\\s", "\\w", "\\.", "{2}", "(?:b)", "$", "\\b"]
    texts = jumbles([*"aab1 .\n\ré"], 25, 4)
    cases = []
    for pattern in sorted(set(jumbles(pieces, 150, 4)) - {""}):
        try:
            portable_regex(pattern)
        except UsageError:
            continue
        python = re.compile(pattern.replace("$", r"\Z"), re.ASCII)
        cases.append(
            modelled(
                lambda t, p=python: str(bool(p.fullmatch(t))).lower(), texts, rule="matches", argument=pattern
            )
        )
    assert len(cases) > 30
    agree(engine, *cases)


def test_ip_addresses_and_json_are_judged_as_in_python(engine):
    def takes(parse):
        def judge(text):
            try:
                parse(text)
            except ValueError:
                return "false"
            return "true"

        return judge

    addresses = jumbles(["1:", "1:", "ab:", "::", ":", "f", "192.0.2.1", "0."], 800, 9)
    documents = jumbles([*"[]{},:1 '", '"a"', '"\'"', '"a":', "[1", "null"], 800, 4)
    agree(
        engine,
        modelled(takes(ipaddress.ip_address), addresses, rule="ip_address"),
        modelled(takes(json.loads), documents, rule="valid_json"),
    )


def test_the_hash_is_hmac_sha256_and_needs_its_key(engine):
    salt, text = "a salt of more than one block " * 3, "Jörg 😀"
    hashed = Macros(REPOSITORY, engine.traits.dialect).lakemill.keyed_hash("cell").replace("ops_private.", "")
    key = "with hash_key as (select ? as inner_pad, ? as outer_pad where ?)"
    query = f"{key} select {hashed} as hashed from (values (?), (null)) as cells (cell) order by 1 nulls last"
    found = engine.rows(query, [*_pads(salt), True, text])
    assert [row["hashed"] for row in found] == [
        hmac.digest(salt.encode(), text.encode(), "sha256").hex(),
        None,
    ]
    with pytest.raises(Exception, match="The hash rule has no salt"):
        engine.rows(query, [*_pads(salt), False, text])
