"""Two people's edits of the same rows."""

import random

import pytest

from lakemill.ui.web.merging import merge


def rules(text):
    return [dict(zip(("column", "rule", "argument"), row.split(), strict=False)) for row in text.split(",")]


BASE = "a trim, a upper, b max 1, c min 0"


@pytest.mark.parametrize(
    ("mine", "theirs", "merged"),
    [
        (
            "a trim, a upper, b max 2, c min 0",
            "a upper, a trim, b max 1, c min 0",
            "a upper, a trim, b max 2, c min 0",
        ),
        (
            "a upper, a trim, b max 1, c min 0",
            "a trim, a upper, b max 3, c min 0",
            "a upper, a trim, b max 3, c min 0",
        ),
        ("a trim, b max 1, c min 0", "a trim, a upper, b max 1", "a trim, b max 1"),
        (
            "a trim, a upper, b max 2, c min 0",
            "a trim, a upper, d max 1, c min 0",
            "a trim, a upper, d max 2, c min 0",
        ),
        (f"{BASE}, e lower", f"f trim, {BASE}, e lower", f"f trim, {BASE}, e lower"),
    ],
)
def test_what_does_not_clash_is_all_kept(mine, theirs, merged):
    found = merge("rules", rules(BASE), rules(mine), rules(theirs), {})
    assert (found.rows, found.conflicts) == (rules(merged), [])


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        ("a trim, a upper, b max 2, c min 0", "a trim, a upper, b max 3, c min 0"),
        ("a trim, a upper, c min 0", "a trim, a upper, b max 3, c min 0"),
        ("a trim, a upper, b max 2, c min 0", "a trim, a upper, c min 0"),
        ("a upper, a trim, b max 1, c min 0", "a trim, a upper, c min 0, b max 1"),
    ],
)
def test_a_clash_is_asked_and_the_answer_holds(mine, theirs):
    sides = {"mine": rules(mine), "theirs": rules(theirs)}
    (conflict,) = merge("rules", rules(BASE), *sides.values(), {}).conflicts
    for side, rows in sides.items():
        found = merge("rules", rules(BASE), *sides.values(), {conflict.id: side})
        assert (found.rows, found.conflicts) == (rows, [])


def test_a_column_that_both_added_is_one_row():
    mine, theirs = {"column": "a", "type": "date"}, {"column": "a", "tags": "pii"}
    assert merge("columns", [], [mine], [theirs], {}).rows == [mine | theirs]


def test_random_edits_of_different_rows_all_survive():
    dice = random.Random(1)
    for _ in range(300):
        base = [{"column": f"c{n}", "rule": f"r{n}", "argument": str(n)} for n in range(8)]
        sides, expected = [list(base), list(base)], []
        for row in base:
            own, newer = dice.choice(sides), dice.choice([[], [row], [row | {"argument": "new"}]])
            own[own.index(row) : own.index(row) + 1] = newer
            expected += newer
        for number, own in enumerate(sides):
            expected.append({"column": f"new{number}", "rule": f"rule{number}"})
            own.insert(dice.randint(0, len(own)), expected[-1])
        dice.shuffle(moved := dice.choice(sides))
        found = merge("rules", base, *sides, {})
        assert not found.conflicts and sorted(map(str, found.rows)) == sorted(map(str, expected))
        shared = {row["column"] for row in sides[0]} & {row["column"] for row in sides[1]}
        orders = [[row["column"] for row in rows if row["column"] in shared] for rows in (found.rows, moved)]
        assert orders[0] == orders[1]
