import hashlib
import re

import pytest

from tests.support.cases import Cases
from tests.support.lake import Lake

SNAPSHOT = """
    snapshots:
      - name: lots_then
        relation: ref('d__untouched')
        config: {unique_key: id, strategy: check, check_cols: all}
"""


def digests(lake):
    files = [path for path in lake.root.rglob("*") if path.is_file() and ".lakemill" not in path.parts]
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


@pytest.fixture(scope="module")
def previewed(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("preview") / "project")
    cases = Cases(lake)
    cases.table(
        "lots",
        "id,kg,name\n1,5,ann\n2,-1,<b>@x|y</b>\n3,50,cy",
        ["kg integer"],
        [("kg", "between", "0..100"), ("name", "lower")],
        keys="id",
    )
    cases.table("bags", "id,lot\n1,2\n2,1", rules=[("lot", "references", "lots.id")], keys="id")
    cases.table("people", "id,mail\n1,ann@secret.example", rules=[("mail", "mask")], options="columns=all")
    cases.table("idle", "id,lot\n1,9")
    cases.table("untouched", "id\n1")
    cases.mart("mails", ("from", "", "people"), ("column", "address", "mail"))
    cases.table("sales", "id,kg,code\n1,1,07\n2,1,8\n3,1,8\n4,2,x", ["kg integer"], keys="id")
    cases.mart("weights", ("from", "", "sales"), ("column", "", "kg"))
    cases.mart("total", ("from", "", "sales"), ("measure", "kg", "sum(kg)"))
    cases.table("codes", "id,n\n1,07\n2,8", keys="id")
    cases.table("capped", "id,kg\n1,1\n2,2\n3,3\n4,4", ["kg integer"], keys="id")
    lake.write("snapshots/lots.yml", SNAPSHOT)
    lake.write("models/staging/past_lots.sql", "select * from {{ ref('lots_then') }}")
    cases.run()
    assert "No table would change" in lake.cli("preview").output

    cases.edit_rule("lots", "between", argument="-5..10")
    cases.edit_rule("lots", "lower", rule="upper")
    cases.edit_rule("people", "mask", rule="trim")
    cases.describe("idle", rules=[("lot", "references", "lots.id", "", "fail")])
    cases.describe("sales", rules=[("id", "not_in_list", "3", "", "drop"), ("kg", "clamp", "..1")])
    cases.mart("numbers", ("from", "", "sales"), ("column", "n", "cast(code as integer)"))
    cases.describe("codes", ["n integer"])
    cases.describe("capped", rules=[("kg", "max", "2", "", "", "50%"), ("kg", "min", "3", "", "warn", "49%")])
    cases.save()
    before = digests(lake)
    text, markdown = (lake.cli("preview", *options, expect=1).output for options in ([], ["--markdown"]))
    assert digests(lake) == before
    return text, markdown, cases.run()


def test_the_counts_are_those_that_the_build_then_gives(previewed):
    _, markdown, after = previewed
    assert "| d.lots | edited | 2 | 2 | 1 | 1 | 1 | 0 | 0 |" in markdown
    assert "| d.bags | reads d.lots | 1 | 2 | 0 | 1 | 0 | 0 | 0 |" in markdown
    assert "untouched" not in markdown
    assert after.silver("lots", "id") == after.silver("bags", "id") == [("1",), ("2",)]


def test_equal_rows_of_a_mart_cancel_one_for_one(previewed):
    _, markdown, after = previewed
    assert "| d.sales | edited | 4 | 3 | 0 | 0 | 1 | 0 | 1 |" in markdown
    assert "| d.weights | reads d.sales | 4 | 3 | 0 | 0 | 0 | 0 | 1 |" in markdown
    assert "| d.total | reads d.sales | 1 | 1 | 0 | 0 | 0 | 1 | 1 |" in markdown
    assert after.gold("weights", "kg") == [(1,), (1,), (1,)]


def test_a_new_type_changes_only_the_values_that_then_read_otherwise(previewed):
    text, markdown, _ = previewed
    assert "| d.codes | edited | 2 | 2 | 0 | 0 | 1 | 0 | 0 |" in markdown
    assert "d.codes, columns: n retyped" in text
    assert ["id", "=", "1", "n", "07", "7"] in [line.split() for line in text.splitlines()]


def test_samples_say_why_and_what_changes(previewed):
    lines = [line.split() for line in previewed[0].splitlines()]
    assert ["kg:", "between", "-5..10", "3", "50", "cy"] in lines
    assert ["id", "=", "1", "name", "ann", "ANN"] in lines


def test_a_build_that_would_fail_is_named(previewed):
    text, _, after = previewed
    assert "d.idle would fail" in text
    assert re.search("d.numbers would fail: .*A value cannot be cast to integer", text)
    assert after.built["idle"].status == after.built["numbers"].status == "failed"


def test_a_limit_is_judged_in_the_words_of_the_build(previewed):
    text, _, after = previewed
    [failure] = re.findall("d.capped would fail: (.*)", text)
    assert failure == '2 rows break "kg: min 3", over its limit of 49%'
    assert f"was not published: {failure}. " in after.built["capped"].message


def test_masked_values_and_markup_stay_out(previewed):
    text, markdown, _ = previewed
    assert "secret" not in text + markdown
    assert "<B>" in text and "<B>" not in markdown and "@X" not in markdown
