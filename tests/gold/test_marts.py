"""Two builds of one project, with changed facts and late lookup rows between them."""

import re
from decimal import Decimal

import pytest

from tests.support.cases import Cases
from tests.support.lake import Lake

SALES = """id,item,qty,at
1,a,2,2026-01-01 12:00
2,a,3,2026-01-03 12:00
3,b,1,2026-01-03 12:00
4,c,9,2026-01-09 23:30"""
SALE = ("from", "s", "sales")


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("marts") / "project")
    cases = Cases(lake, "files,files,data,\ndenver,files,data,timezone=America/Denver")
    cases.table("sales", SALES, ["qty integer", "at timestamp"], keys="id", connection="denver")
    cases.table(
        "prices",
        "item,price,since\na,10,2026-01-01 00:00\na,20,2026-01-03\nc,1,2026-01-01\nc,2,2026-01-10",
        ["price decimal(6,2)", "since timestamp"],
        load="incremental",
        keys="item",
        order_by="since",
        history="scd2",
    )
    cases.table("items", "item,label\na,Apple\nb,Bean", keys="item", history="scd2")
    cases.table(
        "shifts",
        "crew,starts,ends\nred,,2026-01-03 12:00\nblue,2026-01-03 12:00,",
        ["starts timestamp", "ends timestamp"],
    )
    cases.table("colours", "item,colour\na,red\nb,green")

    cases.mart(
        "priced",
        SALE,
        ("join", "p", "prices", "s.item = p.item", "s.at"),
        ("join", "i", "items", "item", "s.at"),
        ("filter", "", "s.qty > 0"),
        ("column", "", "s.id"),
        ("column", "amount", "s.qty * p.price"),
        ("column", "", "i.label"),
    )
    cases.mart(
        "crewed",
        SALE,
        ("join", "c", "shifts", "true", "s.at", "starts", "ends"),
        ("column", "", "s.id"),
        ("column", "", "c.crew"),
    )
    cases.mart(
        "totals",
        ("from", "", "priced"),
        ("column", "", "label"),
        ("measure", "amount", "sum(amount)", "", "", "", "", "", "Takings"),
    )
    cases.mart("live", ("from", "", "items", "", "", "", "", "materialized=view"))
    cases.mart(
        "coloured",
        SALE,
        ("join", "c", "colours", "s.item = c.item"),
        ("column", "", "s.id"),
        ("column", "", "c.colour"),
    )
    cases.mart("misspelt", SALE, ("column", "", "s.item"), ("measure", "n", "sum(s.quantity)"))
    cases.mart("small", SALE)
    cases.describe("small", rules=[("qty", "max", "3")])
    cases.describe("*", rules=[("item", "trim")])
    lake.write("models/d/d__by_hand.sql", "select count(*) as n from {{ ref('d__priced') }}")
    cases.mart("over_hand", ("from", "", "by_hand"))
    lake.write("models/d/d__inlined.sql", "{{ config(materialized='ephemeral') }} select 1 as a")
    cases.mart("over_inlined", ("from", "", "inlined"))
    cases.table("untyped", "n,kept\n9,9\n20,20", ["kept text"])
    cases.mart("greatest", ("from", "u", "untyped"), ("measure", "top", "max(u.n)"))
    cases.mart("last", ("from", "", "untyped"), ("measure", "top", "max(kept)"))
    cases.mart(
        "running",
        SALE,
        ("measure", "sold", "sum(s.qty)"),
        ("column", "day", "cast(s.at as date)"),
        ("measure", "so_far", "sum(sum(s.qty)) over (order by cast(s.at as date))"),
        ("measure", "share", "round(sold / sum(sold) over (), 2)"),
    )
    for name, limit in (("strict_join", "20%"), ("lenient_join", "1")):
        cases.mart(name, SALE, ("join", "i", "items", "item", "", "", "", "", "", limit))
    cases.mart(
        "shares",
        SALE,
        ("column", "", "s.id"),
        ("column", "per_extra", "6 / (s.qty - 1) + 0 % s.qty"),
        ("column", "share", "s.qty / sum(s.qty) over (partition by s.item) * 10"),
    )
    first = cases.run()

    cases.file(
        "sales",
        SALES.replace("1,a,2,2026-01-01 12:00\n", "").replace("2,a,3", "2,a,4") + "\n5,a,0,2026-01-05",
    )
    cases.file("prices", "item,price,since\nb,7,2026-01-02 00:00", "2.csv")
    cases.file("items", "item,label\na,Apfel\nb,Bean")
    cases.file("colours", "item,colour\na,red\nb,green\nb,yellow")
    return first, cases.run()


def test_as_of_takes_the_version_valid_at_the_facts_time_in_its_own_zone(stages):
    assert stages[0].gold("priced", "id, amount, label") == [
        ("1", 20, "Apple"),
        ("2", 60, "Apple"),
        ("3", None, "Bean"),
        ("4", 18, None),
    ]


def test_unmatched_rows_are_counted(stages):
    counts = "select rule, violations from ops.rule_counts where table_name = 'priced' order by 1"
    assert stages[0].rows(counts) == [("join i: unmatched", 1), ("join p: unmatched", 1)]


def test_as_of_by_declared_columns_with_open_ends(stages):
    assert stages[0].gold("crewed", "id, crew") == [("1", "red"), ("2", "blue"), ("3", "blue"), ("4", "blue")]


def test_a_row_level_mart_follows_changed_facts_and_late_lookups_incrementally(stages):
    second = stages[1]
    assert "incrementally" in second.built["priced"].message
    assert second.gold("priced", "id, amount, label") == [
        ("2", 80, "Apple"),
        ("3", 7, "Bean"),
        ("4", 18, None),
    ]


def test_measures_over_another_mart(stages):
    assert stages[1].gold("totals", "*") == [
        ("Apple", Decimal(80)),
        ("Bean", Decimal(7)),
        (None, Decimal(18)),
    ]
    assert stages[1].rows("select comment from duckdb_columns() where comment <> ''") == [("Takings",)]


def test_a_view_shows_current_rows(stages):
    assert stages[1].gold("live", "*") == [("a", "Apfel"), ("b", "Bean")]
    assert stages[1].rows("select view_name from duckdb_views() where schema_name = 'd_gold'") == [("live",)]


def test_a_join_that_multiplies_shows_the_key_and_leaves_the_mart(stages):
    first, second = stages
    assert second.built["coloured"].status == "failed"
    assert "colours has 2 rows for item = b" in second.built["coloured"].message
    assert second.gold("coloured", "*") == first.gold("coloured", "*")


def test_sql_that_does_not_fit_is_named_by_its_line(stages):
    assert re.match(
        r'seeds/d/d_marts.csv:\d+: .* no column named "quantity"', stages[0].built["misspelt"].message
    )


def test_marts_take_rules(stages):
    assert stages[1].gold("small", "id") == [("3",), ("5",)]
    assert stages[1].quarantine("small", "id") == [("2", ["qty: max 3"]), ("4", ["qty: max 3"])]


def test_hand_written_models_stand_between_generated_ones(stages):
    assert [stage.gold("over_hand", "n") for stage in stages] == [[(4,)], [(3,)]]


def test_an_ephemeral_model_is_no_failure_until_a_mart_reads_it(stages):
    assert "inlined" not in stages[0].built
    assert "d.inlined is an ephemeral model" in stages[0].built["over_inlined"].message


def test_numbers_are_never_compared_by_their_spelling_unless_declared_as_text(stages):
    assert 'max would order "n" as text' in stages[0].built["greatest"].message
    assert stages[0].gold("last", "*") == [("9",)]


def test_a_measure_may_use_a_window_and_another_measure(stages):
    assert stages[0].gold("running", "sold, so_far, share") == [(2, 2, 0.13), (4, 6, 0.27), (9, 15, 0.6)]


def test_a_join_says_how_many_rows_it_did_not_match_and_takes_a_limit(stages):
    built = stages[0].built
    assert "join i: 1 of 4 rows unmatched" in built["lenient_join"].message
    assert '1 row breaks "join i: unmatched", over its limit of 20%' in built["strict_join"].message
    assert (built["lenient_join"].status, built["strict_join"].status) == ("built", "failed")


def test_dividing_by_zero_gives_null(stages):
    assert stages[0].gold("shares", "id, per_extra, share")[:3] == [("1", 6, 4), ("2", 3, 6), ("3", None, 10)]
