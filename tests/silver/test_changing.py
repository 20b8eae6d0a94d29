"""Sources and seeds change between three builds of one project. No row, version or mask is lost unsaid."""

import pytest

from tests.support.cases import Cases, Stage
from tests.support.lake import Lake

SCD2 = {"keys": "id", "history": "scd2"}
MASKED = {"options": "columns=all", "keys": "id"}


def numbered(count, form="{}"):
    return "id,v\n" + "\n".join(f"{form.format(n)},{n}" for n in range(count))


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("changing") / "project")
    cases = Cases(lake)
    cases.table("gains", "id,region\n1,north", **SCD2)
    cases.table(
        "renamed", "id,first_name\n1,Ann", [{"column": "name", "source_column": "first_name"}], **SCD2
    )
    cases.table("unkeyed", numbered(3), ["id integer"], keys="id")
    cases.table("flattened", "id,v\n1,a", **SCD2)
    cases.table("counted", numbered(5), rules=[("", "row_count", "4..", "", "fail")], keys="id")
    cases.mart("over_counted", ("from", "", "counted"), ("measure", "n", "count(*)"))
    cases.table("jumping", numbered(4), rules=[("", "row_count_change", "25%")], keys="id")
    cases.mart("summed", ("from", "", "gains"), ("measure", "n", "count(*)"))
    cases.describe("summed", rules=[("n", "sum_between", "..1")])
    cases.table("edited", numbered(4), ["v integer"], [("v", "min", "0")], **SCD2)
    cases.table(
        "guessed", "id,v\n1,1.25\n2,0.004\n3,007", [{"column": "v", "type": "decimal(9,2)", "exact": "true"}]
    )
    cases.table("budgets", "v\n1", [{"column": "file", "source_column": "_origin"}])
    secrets = [("email", "mask"), ("iban", "hash"), ("both", "expression", "concat(email, iban)")]
    secrets += [
        ("twice", "expression", "upper(both)"),
        ("bank", "expression", "left(iban, 2)"),
        ("id", "not_in_list", "2"),
    ]
    secrets += [("host", "expression", "split_part(email, '@', 2)"), ("host", "declassify")]
    copy = [{"column": "email"}, {"column": "contact", "source_column": "email"}]
    cases.table("people", "id,email,iban\n1,ann@a.org,DE44\n2,bo@b.org,DE55", copy, secrets, **MASKED)
    cases.table(
        "bodies",
        'id,body\n1,"{""pin"": 1234}"',
        [{"column": "pin", "source_column": "body.pin"}],
        [("pin", "mask")],
        **MASKED,
    )
    cases.mart(
        "shown", ("from", "r", "renamed"), ("column", "", "r.name"), ("column", "loud", "upper(r.name)")
    )
    cases.describe("shown", rules=[("name", "mask")])
    cases.table(
        "failing",
        "id,pin\n1,secret",
        rules=[("pin", "mask"), ("n", "expression", "cast(pin as integer)")],
        **MASKED,
    )
    lake.write("models/d/d__opaque.sql", "select {{ dbt.length('region') }} as n from {{ ref('d__gains') }}")
    cases.mart("over_opaque", ("from", "o", "opaque"), ("measure", "n", "sum(o.n)"))
    first = cases.run()

    cases.file("gains", "id,region,owner\n1,south,Bo\n2,east,\n3,west,Cy")
    cases.describe("gains", rules=[("owner", "not_null")])
    cases.file("renamed", "id,given_name\n1,Anna")
    next(row for row in cases.rows["columns"] if row["table"] == "renamed").update(
        source_column="given_name", formerly="first_name"
    )
    cases.file("unkeyed", numbered(3, "K{}"))
    cases.file("flattened", "id,v\n1,b")
    cases.file("counted", numbered(3))
    cases.file("jumping", numbered(8))
    cases.file("edited", numbered(4).replace("0,0", "0,1"))
    second = cases.run()

    cases.edit_rule("edited", "min", argument="3")
    next(row for row in cases.rows["tables"] if row["table"] == "flattened")["history"] = "scd1"
    third = cases.run()
    lake.shell(
        "dbt",
        "build",
        "--select",
        "d__unkeyed d__jumping d__counted",
        "--vars",
        "accept_change: true",
        expect=1,
    )
    return first, second, third, Stage(lake, {})


def test_a_rule_spares_the_rows_from_before_its_column_came(stages):
    assert stages[2].silver("gains", "id, region, _is_current") == [
        ("1", "north", False),
        ("1", "south", True),
        ("3", "west", True),
    ]
    assert stages[2].quarantine("gains", "id") == [("2", ["owner: not_null"])]


def test_formerly_keeps_the_versions_of_a_renamed_column(stages):
    assert stages[1].silver("renamed", "name, _is_current") == [("Ann", False), ("Anna", True)]


@pytest.mark.parametrize(
    ("table", "message", "kept"),
    [("unkeyed", "lose 3 of its 3 current rows", 3), ("flattened", "lose 1 of its 1 closed versions", 2)],
)
def test_a_large_loss_is_held_whatever_its_cause(stages, table, message, kept):
    built = stages[2].built[table]
    assert built.status == "held" and message in built.message
    assert len(stages[2].silver(table, "id")) == kept


def test_a_table_level_rule_stops_the_table_before_it_is_published(stages):
    for stage in stages[1:3]:
        assert 'the table breaks "row_count 4..": found 3' in stage.built["counted"].message
        assert stage.gold("over_counted", "n") == [(5,)]
        assert "it had 4 rows, and found 8" in stage.built["jumping"].message
        assert len(stage.silver("jumping", "id")) == 4
        assert (stage.built["summed"].status, stage.gold("summed", "n")) == ("failed", [(1,)])


def test_accepting_passes_a_loss_and_a_jump_but_no_other_rule(stages):
    assert [len(stages[3].silver(table, "id")) for table in ("unkeyed", "jumping", "counted")] == [0, 8, 5]


def test_a_build_says_what_it_removed_and_a_rule_edit_is_not_held(stages):
    assert "removed" not in stages[1].built["edited"].message
    assert stages[2].last_build("edited", "status, message") == (
        "built",
        "removed 3 current rows and 1 closed version",
    )


def test_each_build_is_tied_to_the_rules_that_it_used(stages):
    used = """
        select b.build, r.argument, r.is_current
        from ops.builds as b join ops.rules as r using (domain, table_name)
        where table_name = 'edited'
        and b.build >= r.from_build and b.build < coalesce(r.to_build, b.build + 1)
        order by 1
        """
    assert stages[2].rows(used) == [(1, "0", False), (2, "0", False), (3, "3", True)]


def test_a_guessed_type_alters_nothing_and_a_column_may_name_its_file(stages):
    assert stages[0].quarantine("guessed", "v") == [(v, ["v: type decimal(9,2)"]) for v in ("0.004", "007")]
    assert stages[0].silver("budgets", "file") == [("budgets/1.csv",)]


def test_masks_follow_lineage_unless_declassified(stages):
    first = stages[0]
    assert first.silver("people", 'contact, "both", twice, length(bank), host') == [
        ("****", "****", "****", 64, "a.org")
    ]
    [row] = first.quarantine("people", "*")
    assert "bo@" not in str(row) and "DE" not in str(row)
    assert first.silver("bodies", "body, pin") == [("****", "****")]
    assert first.gold("shown", "name, loud") == [("****", "****")]
    assert "cannot be cast to integer" in first.built["failing"].message
    assert "secret" not in first.built["failing"].message


def test_a_mart_may_read_a_model_that_only_the_warehouse_can_describe(stages):
    assert stages[0].gold("over_opaque", "n") == [(5,)]
