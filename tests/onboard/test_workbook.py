import openpyxl
import pytest

from lakemill.seeds import editing


@pytest.fixture(autouse=True)
def _connection(lake):
    lake.write("seeds/connections.csv", "connection,kind,location\nerp,sql,sqlite:///erp.db\n")


def model():
    return {
        "Read me": [["Draft 3"]],
        "Tables": [
            ["Sales model"],
            [],
            ["Table Name", "Source Table", "SCD Type", "Owner"],
            ["Customers", "CUST", "Type 2", "sales"],
            ["Order Lines", None, None],
        ],
        "Columns": [
            ["Table", "Column Name", "Source Column", "Data Type", "PK", "Nullable", "PII", "References"],
            ["Customers", "Customer ID", "CUST_NO", "INT", "Y"],
            [None, "Email", None, "NVARCHAR(100)", None, "No", "Yes"],
            ["Order Lines", "Customer ID", None, "int", 1, None, None, "Customers.Customer ID"],
            [None, "Unit Price", None, "NUMERIC(10, 2)", 2],
        ],
        "Rules": [
            ["Table", "Column", "Rule", "Argument", "Action", "Limit"],
            ["Order Lines", "Unit Price", "Min", 0, "warn", 0.025],
            ["Order Lines", "Unit Price", "max", 1e15],
        ],
    }


def load(lake, sheets, expect=0):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(lake.root / "D.xlsx")
    return lake.cli("import", "D.xlsx", expect=expect).output


def test_an_architects_workbook_becomes_seeds(lake, seed_rows):
    output = load(lake, model())
    assert "not read: Owner" in output
    assert seed_rows("tables", "table connection object keys history options") == [
        ("customers", "erp", "CUST", "CUST_NO", "scd2", "columns=listed"),
        ("order_lines", "erp", "Order Lines", "Customer ID|Unit Price", "", "columns=listed"),
    ]
    assert seed_rows("columns", "column source_column tags", table="customers") == [
        ("customer_id", "CUST_NO", ""),
        ("email", "Email", "pii"),
    ]
    assert seed_rows("rules", "column rule argument limit") == [
        ("email", "not_null", "", ""),
        ("customer_id", "references", "customers.customer_id", ""),
        ("unit_price", "min", "0", "2.5%"),
        ("unit_price", "max", "1000000000000000", ""),
    ]
    assert "Nothing new" in load(lake, model())


def test_a_newer_workbook_changes_only_what_nobody_edited(lake, seed_rows):
    load(lake, model())
    rules = editing.read_rows(lake.project, "rules", "d")
    rules[2]["action"] = "fail"
    editing.write_rows(lake.project, "rules", "d", rules[1:])
    newer = model()
    newer["Columns"][4][3] = "decimal(12,4)"
    newer["Rules"][1][4:] = ["drop", 100]
    newer["Rules"][2][3] = 500
    load(lake, newer)
    assert seed_rows("columns", "type", column="unit_price") == [("decimal(12,4)",)]
    assert seed_rows("rules", "rule argument action limit") == [
        ("references", "customers.customer_id", "", ""),
        ("min", "0", "fail", "100"),
        ("max", "500", "", ""),
    ]


def test_mistakes_are_placed_in_the_workbook_and_nothing_is_written(lake):
    wrong = model()
    wrong["Columns"][2][3] = "txet"
    wrong["Rules"][2][2] = "maxx"
    output = load(lake, wrong, expect=2)
    assert 'D.xlsx[Columns]:3: no type named "txet"' in output
    assert 'D.xlsx[Rules]:3: no rule named "maxx". Did you mean "max"?' in output
    assert [path.name for path in lake.project.seeds.iterdir()] == ["connections.csv"]


def test_what_is_no_workbook_is_refused(lake):
    lake.write("text.xlsx", "a,b\n")
    for name, words in [
        ("text.xlsx", "as a workbook"),
        ("gone.xlsx", "Cannot read"),
        ("a.doc", "ends in .xlsx"),
    ]:
        assert words in lake.cli("import", name, expect=2).output
    assert "no rows on a sheet named" in load(lake, {"Notes": [["x"]]}, expect=2)
