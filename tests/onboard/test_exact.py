"""What onboarding guesses never alters a value, and leaves nothing to mend."""

import struct
from decimal import Decimal

import openpyxl
import pytest
import xlwt

from lakemill.onboard import onboard
from tests.onboard.test_databases import shop
from tests.onboard.test_files import write
from tests.sources.files.test_typed import formatted, xlsx


@pytest.fixture(autouse=True)
def _connection(lake):
    lake.write("seeds/connections.csv", "connection,kind,location\ndrop,files,drop\n")


def test_real_files_reach_silver_as_they_are(lake, seed_rows):
    money = {
        "paid": ["$378.87", "-$1,200.00", "$ -"],
        "change": ["(12.50)", "3.00", "n/a"],
        "sap": ["1.000,50-", "2,25", "0,00"],
        "share": ["12%", "0.5 %", "0"],
    }
    write(lake, "money.csv", money)
    lake.write(
        "drop/report.csv",
        "Account,DE-77\nPeriod,January\n\nlot,kg\nA,5\nB,6\nTotal,11\n,\nSource: scale 2,\n",
    )
    lake.write("drop/quotes.csv", 'id,text\n1,"say \\"hi\\""\n')
    lake.write("drop/cells.xlsx", formatted("xlsx"))
    for site, year in (("north", 2025), ("south", 2026)):
        lake.write(f"drop/yields/site={site}/part-0.csv", "kg\n5\n")
        lake.write(f"drop/budget_{year}.csv", "item,eur\nseed,5\n")
    output = " ".join(lake.cli("onboard", "drop", "-d", "d").output.split())
    assert "report: took row 4 as the header" in output
    assert "report: 1 of the sampled rows will be quarantined. Each looks like a row of totals" in output
    assert seed_rows("rules", "column rule argument value", table="money") == [
        ("paid", "currency", "1,234.5", ""),
        ("change", "null_if", "n/a", ""),
        ("change", "currency", "", ""),
        ("sap", "currency", "1.234,5", ""),
        ("share", "percent", "fraction", ""),
    ]
    assert {exact for type_, exact in seed_rows("columns", "type exact") if type_ != "text"} == {"true"}
    lake.cli("run")
    assert lake.rows("select source_file from d_silver.budget order by 1") == [
        ("budget_2025.csv",),
        ("budget_2026.csv",),
    ]
    assert lake.rows("select paid, change, sap, share from d_silver.money order by paid") == [
        (Decimal(-1200), Decimal(3), Decimal("2.25"), Decimal("0.005")),
        (0, None, 0, 0),
        (Decimal("378.87"), Decimal("-12.5"), Decimal("-1000.5"), Decimal("0.12")),
    ]
    assert lake.rows("select sum(kg) from d_silver.report") == [(11,)]
    assert lake.rows("select text from d_silver.quotes") == [('say "hi"',)]
    assert lake.rows("select min(zip), sum(price) from d_silver.cells") == [("03220", Decimal("7.30"))]
    assert lake.rows("select site, kg from d_silver.yields order by 1") == [("north", 5), ("south", 5)]


@pytest.mark.parametrize(
    ("separator", "cells", "look"),
    [
        (",", ["2"] * 39 + ['"2,4"'], ("text", "")),
        (",", ['"1,234"', '"5,678"', '"9,012"', '"2,4"'], ("text", "")),
        (",", ['"2,5"', '"3,25"', "2"], ("decimal(18,4)", "1.234,5")),
        (";", ["2"] * 39 + ["2,4"], ("decimal(18,4)", "1.234,5")),
    ],
)
def test_one_cell_does_not_choose_a_decimal_comma(lake, separator, cells, look):
    lake.write("drop/a.csv", f"lot{separator}n\n" + "".join(f"A{separator}{cell}\n" for cell in cells))
    row = onboard(lake.project, "drop", "d", dry_run=True).added["columns"][1]
    assert (row["type"], row["format"]) == look


def test_tables_get_useful_names_and_notes_get_none(lake):
    table = [["lot", "kg"], ["A", 5]]
    lake.write("drop/Продажи.csv", "lot,kg\nA,5\n")
    lake.write("drop/Größen.csv", "lot,kg\nA,5\n")
    lake.write("drop/stock.xlsx", xlsx(Sheet1=table, Notes=[["Author", "Ann"], ["Unit", "kg"]]))
    lake.write("drop/plan.xlsx", xlsx(Sheet1=table, Sheet2=table, Crops=table, Help=[["Read me"], ["first"]]))
    lake.write("drop/actual.xlsx", xlsx(**{"Crops": table, "2026": table}))
    for folder in ("east", "west"):
        lake.write(f"drop/{folder}/orders.csv", "lot,kg\nA,5\n")
    result = onboard(lake.project, "drop", "d")
    assert sorted(row["table"] for row in result.added["tables"]) == [
        *(
            "actual_2026",
            "actual_crops",
            "east_orders",
            "grossen",
            "plan_crops",
            "plan_sheet1",
            "plan_sheet2",
        ),
        *("prodazhi", "stock", "west_orders"),
    ]
    assert any("plan.xlsx: left out, as they hold only notes: Help" in note for note in result.notes)


def test_a_pattern_takes_no_file_of_another_table(lake):
    for name in ("sales_2026.csv", "sales_plan.csv"):
        lake.write(f"drop/{name}", "lot,kg\nA,5\n")
    tables = onboard(lake.project, "drop", "d").added["tables"]
    assert [row["object"] for row in tables] == ["sales_2026.csv", "sales_plan.csv"]


def test_chart_sheets_are_passed_over(lake):
    old = xlwt.Workbook()
    for name in ("Chart", "Data"):
        sheet = old.add_sheet(name)
        for row, cells in enumerate([["lot", "kg"], ["A", 5]] if name == "Data" else []):
            for column, cell in enumerate(cells):
                sheet.write(row, column, cell)
    file = lake.write("drop/old.xls", b"")
    old.save(file)
    # A sheet's entry has its visibility and its type before its name. Type 2 is a chart.
    entry = struct.pack("<BBBB", 0, 0, 5, 0) + b"Chart"
    assert entry in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(entry, struct.pack("<BBBB", 0, 2, 5, 0) + b"Chart"))
    new = openpyxl.Workbook()
    new.active.append(["lot", "kg"])
    new.create_chartsheet("Chart")
    new.save(lake.root / "drop/new.xlsx")
    result = onboard(lake.project, "drop", "d")
    assert (result.failures, [row["table"] for row in result.added["tables"]]) == ([], ["new", "old"])


def test_a_location_may_be_a_workbook_itself(lake, seed_rows):
    lake.write("seeds/connections.csv", "connection,kind,location\ndrop,files,drop/plan_2026.xlsx\n")
    lake.write(
        "drop/plan_2026.xlsx", xlsx(Crops=[["crop", "kg"], ["rye", 5]], Sites=[["site", "ha"], ["N", 3]])
    )
    lake.write("drop/other.csv", "a,b\n1,2\n")
    lake.cli("onboard", "drop", "-d", "d")
    assert seed_rows("tables", "table object") == [("crops", "plan_2026.xlsx"), ("sites", "plan_2026.xlsx")]
    lake.cli("ingest")
    assert lake.rows("select crop, kg from d_bronze.crops") == [("rye", 5)]


def test_foreign_keys_find_tables_of_earlier_runs_and_other_domains(lake, seed_rows):
    shop(
        lake,
        """create table Farms (FarmId integer primary key);
        create table Crops (Code text primary key);
        create table Seasons (Year integer primary key);
        create table Fields (
            Id integer primary key, Farm references farms, Crop references Crops (Code),
            Season references Seasons
        )""",
    )
    onboard(lake.project, "db", "other", ["Crops"])
    onboard(lake.project, "db", "d", ["Farms"])
    notes = onboard(lake.project, "db", "d", ["Fields"]).notes
    assert any(note.startswith("fields.season: it refers to Seasons, which no seed") for note in notes)
    onboard(lake.project, "db", "d", ["Seasons"])
    onboard(lake.project, "db", "d", ["Fields"])
    assert sorted(seed_rows("rules", "column argument")) == [
        ("crop", "other.crops.code"),
        ("farm", "farms.farm_id"),
        ("season", "seasons.year"),
    ]


def test_a_declared_decimal_grows_to_hold_what_sqlite_has(lake, seed_rows):
    shop(
        lake,
        "create table t (a DECIMAL(10,2), b DECIMAL(3,1)); insert into t values (1.25, 1), (0.004, 1000)",
    )
    lake.cli("onboard", "db", "-d", "d")
    assert seed_rows("columns", "type exact") == [("decimal(11,3)", "true"), ("decimal(5,1)", "true")]
    shop(lake, "insert into t values (0.0004, 2)")
    lake.cli("run")
    assert lake.rows("select a from d_silver.t order by 1") == [(Decimal("0.004"),), (Decimal("1.25"),)]
    assert lake.rows("select count(*) from d_quarantine.t") == [(1,)]


def test_a_value_past_the_sample_is_never_altered(lake):
    usual = {
        "price": "1.25",
        "n": "7",
        "day": "2026-01-02",
        "at": "2026-01-02 10:00",
        "paid": "$1.25",
        "cut": "5%",
    }
    odd = [
        *(("price", "0.004"), ("price", "01.25"), ("n", "007"), ("n", "7.5"), ("day", "2026-01-02 10:00")),
        *(("at", "2026-01-02 10:00+02:00"), ("at", "2026-01-02 10:00:00.1234567")),
        *(("paid", "$0.004"), ("paid", "€1.25"), ("cut", "0.00001%")),
    ]
    rows = [usual] * 10_000 + [usual | {name: value} for name, value in odd]
    write(lake, "late.csv", {name: [row[name] for row in rows] for name in usual})
    lake.cli("onboard", "drop", "-d", "d")
    lake.cli("run")
    assert lake.rows("select price, n, paid, cut, count(*) from d_silver.late group by all") == [
        (Decimal("1.25"), 7, Decimal("1.25"), Decimal("0.05"), 10_000)
    ]
    assert lake.rows("select count(*) from d_quarantine.late") == [(len(odd),)]


def test_onboarding_again_reads_a_file_as_its_row_does(lake):
    lake.write("drop/plain.csv", "crop,ha,t,ha,t\nrye,1,2,3,4\n")
    lake.write("drop/told.csv", "Account,DE-77\nlot,kg\nA,5\n")
    assert "may be row 1 or row 2" in onboard(lake.project, "drop", "d").failures[0]
    onboard(lake.project, "drop", "d", ["told.csv"], options={"header_row": "2"})
    lake.write("drop/plain.csv", ",2025,,2026,\ncrop,ha,t,ha,t\nrye,1,2,3,4\n")
    again = onboard(lake.project, "drop", "d")
    assert (again.failures, again.added["columns"]) == ([], [])
