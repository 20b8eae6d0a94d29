"""Three builds of one project: the first load, changes at the source, then edited rules."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.support.cases import Cases
from tests.support.lake import Lake

HOSTILE = "it's \\ {{ 1 + 1 }} -- ${x}\n\"; drop table x"


def at(day, hour=0):
    return datetime(2026, 1, day, hour, tzinfo=UTC)


def keys_and_history(cases):
    changes = {"load": "incremental", "keys": "id", "order_by": "at"}
    cases.table(
        "ties", "id,colour,at\n1,red,1\n1,red,1\n2,red,1\n2,blue,1\n,green,1", ["at integer"], **changes
    )
    cases.table(
        "snapshot", "id,colour\n2,red\n2,blue\n3,old\n4,stays", keys="id", rules=[("colour", "not_null")]
    )
    loose = [
        ("9", "10"),
        ("9.5", "10.25"),
        ("1000001A", "10000020"),
        ("2026-01-01T12:00:00+02:00", "2026-01-01 11:00:00Z"),
    ]
    versions = "".join(f"{n},{new},new\n{n},{old},old\n" for n, (old, new) in enumerate(loose))
    cases.table("loose", f"id,at,v\n{versions}", **changes)
    cases.table("loose_patches", "id,at,v\n1,9,a\n1,10,b\n1,11,", **changes, options="partial=true")
    cases.table("loose_days", "id,at\n1,9/1/2026\n2,3 Apr 2026\n3,2026/4/3\n4,2026/04/03", **changes)
    cases.table("misnamed", "id,IsGone\n1,y", keys="id", options="deleted_when=Gone = 'y'")
    cases.table("keyless", "a\nx\nx\ny")
    cases.table("merged", "id,v\nK1 ,a\nK1,a", keys="id", rules=[("id", "trim")])
    cases.table(
        "history",
        """
        id,price,note,at,gone
        1,10,a,2026-01-01 00:00,
        1,30,a,2026-01-05 00:00,
        1,30,b,2026-01-06 00:00,
        2,5,a,2026-01-01 00:00,
        2,,,2026-01-02 00:00,y
        """,
        ["price integer", "at timestamp"],
        [("price", "not_null")],
        **changes,
        history="scd2",
        options="untracked=note; deleted_when=gone = 'y'",
    )
    cases.table(
        "same_load",
        "id,v,n\n1,a,1\n1,b,2\n1,c,10",
        ["n integer"],
        **changes | {"order_by": "n"},
        history="scd2",
    )
    cases.table(
        "patches",
        "id,name,qty,at,gone\n1,ann,5,1,\n1,,6,2,\n2,bob,1,1,",
        ["qty integer", "at integer"],
        [("name", "not_null")],
        **changes,
        options="partial=true; deleted_when=gone = 'y'",
    )


def actions_and_limits(cases):
    cases.table(
        "actions",
        "id,a,b,c\n1,1,1,1\n2,-1,1,1\n3,1,-1,1\n4,1,1,-1\n5,x,1,1",
        ["a integer", "b integer", "c integer"],
        [("a", "min", "0"), ("b", "min", "0", "", "warn"), ("c", "min", "0", "", "drop"), ("a", "not_null")],
        keys="id",
    )
    cases.table("strict", "id,q\n1,1\n2,-1", ["q integer"], [("q", "min", "0", "", "fail")], keys="id")
    cases.mart("after_strict", ("from", "", "strict"))
    hundred = "id,q\n" + "".join(f"{n},{-1 if n < 2 else 1}\n" for n in range(100))
    for name in ("within", "beyond"):
        rule = ("q", "min", "0", "", "drop", "3%")
        cases.table(name, hundred, ["q integer"], [rule], keys="id", load="incremental")
    cases.table(
        "either",
        "a,b,c\n1,0,1\n0,1,0\n0,0,1",
        ["a integer", "b integer", "c integer"],
        [("", "check", "a = 1 or b = 1"), ("", "check", "c = 1")],
    )


def relations(cases):
    cases.table("customers", "id,name\n1,Ann", ["id integer"], keys="id")
    cases.table(
        "orders", "id,customer\n1,1\n2,2\n3,", rules=[("customer", "references", "customers.id")], keys="id"
    )
    cases.table(
        "named",
        "id,customer\n1,1\n2,2",
        rules=[("who", "lookup", "customers.name", "id=customer")],
        keys="id",
    )
    cases.table("emails", "id,email\n1,a\n2,a\n3,\n4,\n5,b", rules=[("email", "unique")], keys="id")
    cases.table("pairs", "a,b\nx-y,z\nx,y-z\n1,2\n1,2", rules=[("a", "unique", "b")], options="header_row=1")
    listed = [("a | b", "upper"), ("a|b", "unique"), ("a|b", "not_null")]
    cases.table("lists", "a,b\nx,y\nx,z\np,q\nP,Q\nw,", rules=listed)
    cases.table("members", "no\n7", ["no integer"], [("no", "hash")], keys="no", options="columns=all")
    visits = [("member", "references", "members.no"), ("member", "hash")]
    cases.table("visits", "id,member\n1,7\n2,8", rules=visits, keys="id", options="columns=all")
    cases.table("staff", "id,boss\n1,\n2,1\n3,9", rules=[("boss", "references", "staff.id")], keys="id")


def columns_and_text(cases):
    cases.table("accents", "Pru\u0308fdatum\n2026-01-02", ["Prüfdatum date"], keys="Prüfdatum")
    guarded = "case when b <> 0 then a / -b end"
    cases.table(
        "ratios",
        "id,a,b\n1,10,4\n2,10,0\n3,10,\n4,,0",
        ["a integer", "b integer"],
        [
            ("ratio", "expression", "a / case when b > 0 then b else 0 * b end + 1e-0"),
            ("safe", "expression", guarded),
        ],
    )
    cases.table(
        "cut_json",
        'id,body,more\n1,"{""a"": 1}",[2]\n2,"{""a"": 1",[2]\n3,n/a,\n4,{},[2',
        [{"column": "a", "source_column": "body.a"}],
        [("more", "json_path", "[0]")],
    )
    cases.table(
        "words",
        "order,select,Unit Price (€)\n1,null,2.505\n2,A B,1\n3,NA,",
        [
            {"column": "unit price (€)", "source_column": "Unit Price (€)", "type": "decimal(6,2)"},
            "order integer",
        ],
        [
            ("select", "null_if", "null"),
            ("select", "replace", '" "', ""),
            ("twice", "expression", '"order" * "unit price (€)"'),
            ("twice", "default", "0"),
        ],
        keys="order",
    )
    cases.table(
        "hostile",
        "v\nx\ny",
        rules=[("v", "map", "x", HOSTILE), ("v", "in_list", HOSTILE)],
        description=HOSTILE,
    )
    cases.table(
        "people",
        "id,mail,age,added\n1,ann@example.com,30,s\n2,bob@example.com,x,s\n3,cy@example.com,1,s,surplus",
        ["id text", {"column": "mail", "tags": "pii", "description": "Where to write"}, "age integer"],
        [("tag:pii", "mask"), ("mail", "email")],
        options="columns=listed",
    )
    cases.table(
        "conditional",
        "land,code\nDE, ab \nFR, cd \nDE,",
        rules=[
            {"column": "code", "rule": "tidy", "when": "land = 'DE'"},
            {"column": "code", "rule": "not_null", "when": "land = 'DE'"},
        ],
    )
    cases.table(
        "nested",
        None,
        [
            {"column": "sku", "source_column": "order.items[0].sku"},
            {"column": "rooted", "source_column": "$.order.items[0].sku"},
            "qty decimal(5,1)",
            {"column": "never", "source_column": "order.nope"},
        ],
    )
    lines = [f'{{"qty": {qty}, "order": {{"items": [{{"sku": "s"}}]}}}}' for qty in ("4", '"four"', "2.5")]
    cases.file("nested", "\n".join(lines), "1.jsonl")
    for plant, key, day, look in (("north", "Nr", "Tag", "d.M.yyyy"), ("south", "ID", "Day", "M/d/yyyy")):
        columns = [
            {"column": "id", "source_column": key, "connection": plant},
            {"column": "day", "source_column": day, "type": "date", "format": look, "connection": plant},
        ]
        cases.table("plants", None, columns, object=f"{plant}/*", keys=key, options=f"source={plant}")
    cases.file("north", "Nr,Tag\n1,3.4.2026")
    cases.file("south", "ID,Day\n1,3/4/2026")
    cases.table("dormant", None, ["n integer"], active="false")
    cases.table("own_rule", "n\n2\n3", ["n integer"], [("n", "even")])


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("cases") / "project")
    lake.write("seeds/blueprints.csv", "blueprint,rule\ntidy,trim\ntidy,upper\n")
    lake.write(
        "macros/even.sql", "{% macro check_even(column, rule) %}{{ column.sql }} % 2 = 0{% endmacro %}"
    )
    lake.write(
        "macros/catalogue.toml", '[even]\nstage = "check"\nmeaning = "Is even."\nexample = {column = "n"}'
    )
    cases = Cases(lake)
    for add in (keys_and_history, actions_and_limits, relations, columns_and_text):
        add(cases)
    first = cases.run()

    cases.file("ties", "id,colour,at\n2,blue,2", "2.csv")
    cases.file("snapshot", "id,colour\n2,blue\n4,")
    cases.file("keyless", "a\nx\ny")
    cases.file("merged", "id,v\nK1,a")
    cases.file("history", "id,price,note,at,gone\n1,20,a,2026-01-03 00:00,\n2,6,a,2026-01-04 00:00,", "2.csv")
    cases.file("patches", "id,name,qty,at,gone\n1,anna,,3,\n2,,,2,y\n2,,7,3,", "2.csv")
    cases.file("strict", "id,q\n1,1\n2,2")
    cases.file("within", "id,q\n0,1\n50,-1\n51,-1", "2.csv")
    cases.file("beyond", "id,q\n50,-1\n51,-1\n200,1", "2.csv")
    cases.file("customers", "id,name\n1,Anna\n2,Bob")
    cases.file("emails", "id,email\n1,a\n2,c\n3,\n4,\n5,b")
    second = cases.run()

    cases.edit_rule("actions", "min", argument="-5")
    cases.edit_rule("strict", "min", argument="1")
    cases.edit_rule("history", "not_null", action="warn")
    cases.rows["tables"][0]["description"] = "Now described"
    return first, second, cases.run()


def test_copies_collapse_and_ties_wait_for_a_later_change(stages):
    first, second, _ = stages
    assert first.silver("ties", "id, colour") == [("1", "red")]
    assert first.quarantine("ties", "id, colour") == [
        ("2", "blue", ["duplicate_key"]),
        ("2", "red", ["duplicate_key"]),
        (None, "green", ["id: null_key"]),
    ]
    assert first.last_build("ties", "rows_read, applied, quarantined, duplicate") == (5, 1, 3, 1)
    assert second.silver("ties", "id, colour") == [("1", "red"), ("2", "blue")]
    assert second.quarantine("ties", "id") == [(None, ["id: null_key"])]


def test_a_snapshot_deletes_what_is_missing_and_keeps_the_last_good_version(stages):
    _, second, _ = stages
    assert second.silver("snapshot", "id, colour") == [("2", "blue"), ("4", "stays")]
    assert second.quarantine("snapshot", "id") == [("4", ["colour: not_null"])]
    assert second.silver("merged", "id, v") == [("K1", "a")]


def test_an_order_with_no_declared_type_is_read_or_refused_but_never_wrong(stages):
    first = stages[0]
    assert first.silver("loose", "v") == [("new",)] * 4
    assert first.silver("loose_patches", "v") == [("b",)]
    assert '3 rows break "at: order_by needs its type' in first.built["loose_days"].message


def test_a_wrong_name_in_deleted_when_is_named_at_its_row(stages):
    message = stages[0].built["misnamed"].message
    assert "_tables.csv:" in message
    assert 'Did you mean "is_gone"?' in message


def test_equal_rows_without_keys_stay_apart(stages):
    assert [stage.silver("keyless", "a") for stage in stages[:2]] == [
        [("x",), ("x",), ("y",)],
        [("x",), ("y",)],
    ]


def test_history_places_late_changes_and_returning_keys_and_survives_a_rebuild(stages):
    for stage in stages[1:]:
        assert stage.silver("history", "id, _valid_from, _valid_to, price, note, _is_current") == [
            ("1", at(1), at(3), 10, "a", False),
            ("1", at(3), at(5), 20, "a", False),
            ("1", at(5), None, 30, "b", True),
            ("2", at(1), at(2), 5, "a", False),
            ("2", at(4), None, 6, "a", True),
        ]


def test_changes_in_one_load_each_get_a_span(stages):
    spans = stages[0].silver("same_load", "_valid_from, _valid_to, v, _start_unknown")
    assert [span[2:] for span in spans] == [("a", True), ("b", False), ("c", False)]
    assert spans[0][0] < spans[0][1] == spans[1][0] < spans[1][1] == spans[2][0]


def test_partial_updates_keep_columns_until_a_delete(stages):
    first, second, _ = stages
    assert first.silver("patches", "id, name, qty") == [("1", "ann", 6), ("2", "bob", 1)]
    assert second.silver("patches", "id, name, qty") == [("1", "anna", 6)]
    assert second.quarantine("patches", "id") == [("2", ["name: not_null"])]


def test_each_action_and_its_counts(stages):
    first = stages[0]
    assert first.silver("actions", "id, _warnings") == [("1", []), ("3", ["b: min 0"])]
    assert first.quarantine("actions", "a") == [("-1", ["a: min 0"]), ("x", ["a: type integer"])]
    assert first.last_build("actions", "rows_read, applied, quarantined, dropped") == (5, 2, 2, 1)
    assert first.rows(
        "select rule, action from ops.rule_counts where table_name = 'actions' and violations = 1 order by 1"
    ) == [
        ("a: min 0", "quarantine"),
        ("a: type integer", "quarantine"),
        ("b: min 0", "warn"),
        ("c: min 0", "drop"),
    ]


def test_an_edited_rule_rebuilds_its_table_alone_and_releases_rows(stages):
    third = stages[2]
    assert third.silver("actions", "id") == [("1",), ("2",), ("3",)]
    built = {name for name, found in third.built.items() if found.status == "built"}
    assert built == {"actions", "strict", "after_strict", "history", "ties"}
    assert third.last_build("ties", "reason") == ("descriptions changed",)


def test_a_fail_rule_stops_only_what_depends_on_it_until_the_source_is_mended(stages):
    first, second, third = stages
    assert '1 row breaks "q: min 0"' in first.built["strict"].message
    assert {name: found.status for name, found in first.built.items() if found.status != "built"} == {
        "strict": "failed",
        "after_strict": "skipped",
        "loose_days": "failed",
        "misnamed": "failed",
    }
    assert first.quarantine("strict", "id") == [("2", ["q: min 0"])]
    assert second.silver("strict", "q") == third.silver("strict", "q") == [(1,), (2,)]


def test_a_limit_judges_the_whole_table_and_a_failed_table_keeps_its_last_state(stages):
    first, second, third = stages
    assert second.built["within"].status == "built"
    assert '4 rows break "q: min 0", over its limit of 3%' in second.built["beyond"].message
    assert second.silver("beyond", "*") == first.silver("beyond", "*")
    assert third.built["beyond"].status == "failed"


def test_sql_checks_are_judged_one_by_one(stages):
    assert stages[0].quarantine("either", "a, b") == [
        ("0", "0", ["check a = 1 or b = 1"]),
        ("0", "1", ["check c = 1"]),
    ]


def test_an_order_is_released_by_the_build_that_brings_its_customer(stages):
    first, second, _ = stages
    assert first.quarantine("orders", "id") == [("2", ["customer: references customers.id"])]
    assert second.silver("orders", "id") == [("1",), ("2",), ("3",)]
    assert second.quarantine("orders", "id") == []
    assert second.last_build("orders", "reason") == ("references changed",)


def test_lookups_follow_their_table(stages):
    assert [stage.silver("named", "who") for stage in stages[:2]] == [[("Ann",)], [("Anna",), ("Bob",)]]


def test_all_holders_of_a_duplicate_fail_and_nulls_pass(stages):
    first, second, _ = stages
    assert first.silver("emails", "id") == [("3",), ("4",), ("5",)]
    assert len(second.silver("emails", "id")) == 5
    assert first.silver("pairs", "a") == [("x",), ("x-y",)]


def test_a_list_of_columns_means_each_and_for_unique_the_combination(stages):
    assert stages[0].silver("lists", "a, b") == [("X", "Y"), ("X", "Z")]


def test_a_reference_to_a_hashed_key_compares_real_values(stages):
    assert stages[0].silver("visits", "member") == stages[0].silver("members", "no") != [("7",)]
    assert stages[0].quarantine("visits", "id") == [("2", ["member: references members.no"])]


def test_a_table_may_reference_itself(stages):
    assert stages[0].quarantine("staff", "id") == [("3", ["boss: references staff.id"])]


def test_awkward_names_and_words(stages):
    assert stages[0].silver("words", '"order", "select", "unit price (€)", twice') == [
        (1, None, Decimal("2.51"), Decimal("2.51")),
        (2, "AB", Decimal(1), Decimal(2)),
        (3, "NA", None, Decimal(0)),
    ]


def test_arguments_and_descriptions_stay_text(stages):
    first = stages[0]
    assert first.silver("hostile", "v") == [(HOSTILE,)]
    assert first.rows(
        "select comment from duckdb_tables() where table_name = 'hostile' and comment <> ''"
    ) == [(HOSTILE,)]
    assert first.rows("select comment from duckdb_columns() where comment <> ''") == [("Where to write",)]


def test_masks_come_after_checks_and_hold_in_quarantine(stages):
    first = stages[0]
    assert first.silver("people", "columns('^[^_]')") == [("1", "****", 30)]
    assert [row[:2] for row in first.quarantine("people", "mail, age")] == [("****", "x"), (None, None)]


def test_blueprints_under_a_condition(stages):
    assert stages[0].silver("conditional", "land, code") == [("DE", "AB"), ("FR", " cd ")]


def test_json_paths_and_values_that_change_type(stages):
    first = stages[0]
    assert first.silver("nested", "qty, sku, never") == [(Decimal("2.5"), "s", None), (Decimal(4), "s", None)]
    assert first.silver("nested", "rooted") == [("s",), ("s",)]
    assert first.quarantine("nested", "qty") == [("four", ["qty: type decimal(5,1)"])]
    assert "never" in first.last_build("nested", "message")[0]


def test_a_name_matches_however_its_accents_are_encoded(stages):
    assert stages[0].silver("accents", "prüfdatum") == [(date(2026, 1, 2),)]


def test_broken_json_is_not_taken_for_an_absent_path(stages):
    assert stages[0].silver("cut_json", "id, a, more") == [("1", "1", "2"), ("3", None, None)]
    assert stages[0].quarantine("cut_json", "id") == [
        ("2", ["unreadable: body is not valid JSON"]),
        ("4", ["more: json_path [0]"]),
    ]


def test_only_a_value_lost_to_a_division_by_zero_is_quarantined(stages):
    assert stages[0].silver("ratios", "id, ratio, safe") == [
        ("1", 3.5, -2.5),
        ("3", None, None),
        ("4", None, None),
    ]
    [(key, [error])] = stages[0].quarantine("ratios", "id")
    assert key == "2" and error.startswith("ratio: expression")


def test_several_sources_each_with_its_own_names_and_formats(stages):
    assert stages[0].silver("plants", "_source, id, day") == [
        ("north", "1", date(2026, 4, 3)),
        ("south", "1", date(2026, 3, 4)),
    ]


def test_an_inactive_table_that_never_loaded_is_empty(stages):
    assert stages[0].silver("dormant", "n") == []


def test_a_users_own_rule(stages):
    assert stages[0].quarantine("own_rule", "n") == [("3", ["n: even"])]
