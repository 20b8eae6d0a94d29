import csv
import io
import random
from datetime import date, timedelta
from decimal import Decimal

import openpyxl
import pytest

# Each column's values, then the type and format that they justify.
LOOKS = {
    "day_first": (["3/4/2026", "31/01/2026"], "date", "d/M/yyyy"),
    "month_first": (["3/4/2026 1:05 PM", "01/31/2026 11:00 AM"], "timestamp", "M/d/yyyy h:mm a"),
    "either": (["3/4/2026", "01/02/2026"], "text", ""),
    "both": (["31/01/2026", "01/31/2026"], "text", ""),
    "short_year": (["15/06/85", "16/06/85"], "text", ""),
    "named_month": (["03-Feb-2026", "2026-01-02"], "date", "d-MMM-yyyy|yyyy-MM-dd"),
    "ship_date": (["20260131", ""], "date", "yyyyMMdd"),
    "instant": (["2026-01-01T10:00:00Z", "2026-01-01 12:00+02:00"], "timestamptz", ""),
    "version": (["1.2.10", "1.3.11"], "text", ""),
    "lot": (["007", "12"], "text", ""),
    "zip": (["10115", "80331"], "text", ""),
    "huge": (["1" * 20, "2"], "text", ""),
    "price": (["1.50", "-20.00"], "decimal(18,2)", ""),
    "german": (["1.234,5", "7"], "decimal(18,4)", "1.234,5"),
    "french": (["1\u202f234,75", "7,25"], "decimal(18,2)", "1 234,5"),
    "grouped": (["1,234,567", "12"], "integer", "1,234.5"),
    "unclear": (["1,234", "12,500"], "text", ""),
    "moisture": (["12", "n/a"], "integer", ""),
    "organic": (["Yes", "no"], "boolean", ""),
    "edition": (["1.1", "1.10"], "text", ""),
    "release": (["1.1", "1.2"], "text", ""),
    "unit_price": (["1.5", "1.50"], "decimal(18,4)", ""),
    "long": (["0.10000000000000001", "0.2"], "decimal(38,19)", ""),
    "tiny": (["1.00000000000000001e-05", "1"], "decimal(23,22)", ""),
    "swiss": (["1'234.50", "+7.25"], "decimal(18,2)", "1'234.5"),
    "reach": (["+4930123", "+4940456"], "text", ""),
    "nanos": (["2026-01-01 10:00:00.123456789", ""], "text", ""),
    "wallet": (["$5", "€5"], "text", ""),
    "country": (["NA", "NO"], "text", ""),
}


@pytest.fixture(autouse=True)
def _connection(lake):
    lake.write("seeds/connections.csv", "connection,kind,location\ndrop,files,drop\n")


def write(lake, name, columns):
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
    lake.write(f"drop/{name}", text.getvalue().encode())


def test_types_and_formats_are_written_only_when_certain_and_then_convert(lake, seed_rows):
    write(lake, "looks.csv", {name: look[0] for name, look in LOOKS.items()})
    chance = random.Random(3)
    days = [date(1990, 1, 1) + timedelta(chance.randrange(20_000)) for _ in range(40)]
    spellings = ["%d.%m.%Y", "%m-%d-%Y", "%Y/%m/%d", "%d %b %Y"]
    write(lake, "days.csv", {f"d{n}": [f"{day:{form}}" for day in days] for n, form in enumerate(spellings)})
    output = lake.cli("onboard", "drop", "-d", "d").output
    found = seed_rows("columns", "column type format", table="looks")
    assert found == [(name, *look[1:]) for name, look in LOOKS.items()]
    assert "looks.either: either the day or the month" in output
    assert "looks.unclear: its mark" in output
    lake.cli("run")
    assert lake.rows(
        "select day_first, german, french, grouped, moisture from d_silver.looks order by 1"
    ) == [
        (date(2026, 1, 31), Decimal(7), Decimal("7.25"), 12, None),
        (date(2026, 4, 3), Decimal("1234.5"), Decimal("1234.75"), 1234567, 12),
    ]
    assert lake.rows("select d0, d1, d2, d3 from d_silver.days order by 1") == [
        (day,) * 4 for day in sorted(days)
    ]


def test_files_that_differ_by_a_date_make_one_table(lake, seed_rows):
    for name in ("sales_2026-01-01.csv", "sales_2026-01-02.csv", "sales_targets.csv", "lab/2026/01.csv"):
        write(lake, name, {"a": ["1"], "b": ["2"]})
    write(lake, "lab/2027/02.csv", {"a": ["1"], "b": ["2"], "extra": ["x"]})
    lake.write("drop/events.jsonl", '{"id": 1, "who": {"email": "x"}}\n{"id": 2, "qty": 1.5}\n')
    lake.write("drop/logo.png", b"\x89PNG")
    lake.write("drop/broken.parquet", b"nothing")
    book = openpyxl.Workbook()
    book.create_sheet("Crops").append(["crop", "kg"])
    book.create_sheet("Sites").append(["site", "ha"])
    book.save(lake.root / "drop/plan.xlsx")
    output = lake.cli("onboard", "drop", "-d", "d", expect=1).output
    assert "broken.parquet" in output
    assert "only some files have them: extra" in output
    assert sorted(seed_rows("tables", "table object keys options")) == [
        ("crops", "plan.xlsx", "", "columns=listed; sheet=Crops"),
        ("events", "events.jsonl", "id", "columns=listed"),
        ("lab", "lab/*/*.csv", "", "columns=listed"),
        ("sales", "sales_????-??-??.csv", "", "columns=listed"),
        ("sales_targets", "sales_targets.csv", "", "columns=listed"),
        ("sites", "plan.xlsx", "", "columns=listed; sheet=Sites"),
    ]
    assert seed_rows("columns", "column type tags", table="events") == [
        ("id", "integer", ""),
        ("who", "json", "pii"),
        ("qty", "double", ""),
    ]
    lake.cli("ingest")


def test_guesses_warn_give_evidence_and_quote_no_person(lake, seed_rows):
    people = range(60)
    write(
        lake,
        "growers.csv",
        {
            "grower_id": people,
            "name": [f"Zoltan{n % 3}" for n in people],
            "reach": [f"zoltan{n}@example.org" for n in people],
            "blood_type": ["Zoltan", "AB"] * 30,
            "looked_after_by": ["Zoltan", "Zoltana"] * 30,
            "status": ["open", "closed"] * 30,
        },
    )
    write(lake, "lots.csv", {"grower_id": [n // 2 for n in people], "weight": people})
    output = lake.cli("onboard", "drop", "-d", "d").output
    assert seed_rows("columns", "column", tags="pii") == [("name",), ("reach",), ("blood_type",)]
    rules = seed_rows("rules", "table column rule argument")
    for rule in [
        ("growers", "status", "in_list", "closed|open"),
        ("growers", "reach", "email", ""),
        ("lots", "weight", "min", "0"),
        ("lots", "grower_id", "references", "growers.grower_id"),
    ]:
        assert rule in rules
    assert {(action, why[:8]) for action, why in seed_rows("rules", "action description")} == {
        ("warn", "Guessed:")
    }
    written = "".join(file.read_text(encoding="utf-8") for file in lake.project.seeds.rglob("*.*"))
    assert "zoltan" not in (written + output).lower()


def test_an_array_in_files_makes_a_table_of_items(lake, seed_rows):
    lake.write("seeds/connections.csv", "connection,kind,location,options\ndrop,files,in,settle=0s\n")
    lake.write("in/orders.jsonl", '{"id": 1, "lines": [{"qty": 2}, {"qty": 3}]}\n{"id": 2, "lines": []}\n')
    lake.write("in/plain.csv", "id\n1\n")
    lake.cli("onboard", "drop", "-d", "d")
    output = lake.cli("onboard", "drop", "-d", "d", "--options", "explode=lines", expect=1).output
    assert "plain.csv: no sampled row has items in lines" in output
    assert seed_rows("tables", "table keys")[-1] == ("orders_lines", "id|lines_index")
    assert seed_rows("columns", "column", table="orders_lines") == [("id",), ("lines_index",), ("lines_qty",)]
    assert 'no column "sku"' in lake.cli("onboard", "drop", "-d", "e", "--keys", "sku", expect=1).output
    lake.cli("ingest")
    assert lake.rows("select id, lines_qty from d_bronze.orders_lines order by all") == [(1, 2), (1, 3)]
