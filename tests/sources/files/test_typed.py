"""Workbooks, Parquet and Delta, which bring their own types."""

import io
import struct
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from deltalake import DeltaTable, write_deltalake

from lakemill_sources.contract import FAULT, Reading, SourceError
from lakemill_sources.files import files, workbook
from tests.sources.files.reading import live, read, rows_of

TABLE = [["id", "price"], [1, 2.5], [2, 3]]
ROWS = [{"id": 1, "price": 2.5}, {"id": 2, "price": 3.0}]


def xlsx(cells=None, **sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
        for address, value in (cells or {}).items():
            sheet[address] = value
    book.save(content)
    return content.getvalue()


def test_cells_keep_their_types(tmp_path):
    header = ["n", "code", "day", "at", "clock", "span", "ok", "ratio", 2026]
    first = [
        1,
        "007",
        date(2026, 1, 2),
        date(2026, 1, 2),
        time(8),
        timedelta(hours=26, seconds=5),
        True,
        "#DIV/0!",
        1,
    ]
    rows = read(tmp_path, "a.xlsx", xlsx(s=[header, first, [2, 8, None, datetime(2026, 1, 2, 3, 4)]]))
    expected = [1, "007", date(2026, 1, 2), datetime(2026, 1, 2), "08:00:00", "26:00:05", True, "#DIV/0!", 1]
    assert repr(rows[0]) == repr(dict(zip(map(str, header), expected, strict=True)))
    assert rows[1] == {"n": 2, "code": 8, "at": datetime(2026, 1, 2, 3, 4)}


@pytest.mark.parametrize(
    ("sheets", "layout"),
    [
        ({"s": [["Prices"], [], *TABLE[:2], [], TABLE[2]]}, {}),
        ({"s": [[], *([None, *row] for row in TABLE)]}, {}),
        ({"notes": [["Read me"], ["first"]], "s": TABLE, "blank": [], "hidden": [["a", "b"], [1, 2]]}, {}),
        ({"a": [["x", "y"], [1, 2]], "Prices": TABLE}, {"sheet": "prices"}),
        ({"s": [[], ["x", "y"], *TABLE, ["Total", 5.5]]}, {"header_row": 3, "footer_rows": 1}),
    ],
)
def test_the_table_is_found_in_a_workbook(tmp_path, sheets, layout):
    assert read(tmp_path, "a.xlsx", xlsx(**sheets), **layout) == ROWS


def test_totals_and_uncalculated_formulas_are_reported(tmp_path):
    reading = Reading()
    rows = read(tmp_path, "a.xlsx", xlsx(s=[*TABLE, [3, "=B2*2"], ["Total", 5.5]]), reading=reading)
    assert rows[-1][FAULT].startswith("row 5 looks like a row of totals")
    assert "never calculated" in reading.notes[0]


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        (xlsx(a=TABLE, b=TABLE), {}, 'several sheets have data: "a", "b". Set the option `sheet`'),
        (xlsx(a=TABLE), {"sheet": "z"}, 'no sheet "z". Its sheets are "a"'),
        (xlsx(a=TABLE), {"required": ("ID", "cost")}, 'no column "cost"'),
        (xlsx(a=TABLE)[:-100], {}, "cut off"),
        (xlsx({"XFD1048576": "stray"}, a=TABLE), {}, "spans 1,048,576 rows and 16,384 columns"),
    ],
    ids=range(5),
)
def test_a_workbook_is_refused_with_the_cause(tmp_path, content, layout, message):
    with pytest.raises(SourceError, match=message):
        read(tmp_path, "a.xlsx", content, **layout)


def test_a_workbook_may_not_unpack_without_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1000)
    with pytest.raises(SourceError, match="unpacks to over"):
        read(tmp_path, "a.xlsx", xlsx(a=TABLE))


def test_opendocument(tmp_path):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in TABLE)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr(
            "content.xml", f'<office:body><table:table table:name="s">{rows}</table:table></office:body>'
        )
    assert read(tmp_path, "a.ods", content.getvalue()) == ROWS


def test_a_folder_of_parquet_keeps_types_nesting_and_partitions(tmp_path):
    table = pa.table(
        {
            "n": [Decimal("1.50")],
            "o": [{"k": [1], "d": date(2026, 1, 2)}],
            "c": pa.array(["x"]).dictionary_encode(),
        }
    )
    (tmp_path / "t/year=2026").mkdir(parents=True)
    (tmp_path / "t/_SUCCESS").touch()
    pq.write_table(table, tmp_path / "t/year=2026/part-0.parquet")
    pq.write_table(table.slice(0, 0), tmp_path / "t/year=2026/part-1.parquet")
    assert rows_of(files(str(tmp_path), "t", reading=Reading())) == [
        {"n": Decimal("1.50"), "o": '{"d":"2026-01-02","k":[1]}', "c": "x", "year": "2026"}
    ]


def test_a_delta_folder_is_followed_from_version_to_version(lake):
    folder = lake.root / "data/orders"
    write_deltalake(folder, pa.table({"id": [1, 2], "region": ["n", "s"]}), partition_by=["region"])
    lake.write("seeds/connections.csv", "connection,kind,location\nc,files,data\n")
    lake.seed("d", tables="table,connection,object\nt,c,orders\n")
    lake.cli("ingest")
    DeltaTable(folder).delete("id = 1")
    write_deltalake(folder, pa.table({"id": [3], "region": ["s"]}), mode="append")
    lake.cli("ingest")
    lake.cli("ingest")
    assert live(lake, "t", "id, region") == [(2, "s"), (3, "s")]
    assert lake.rows("select rows_read from ops.loads order by load") == [(2,), (2,), (0,)]


# Each column's format and values, then what they are read as.
FORMATTED = {
    "zip": ("00000", [3220, 80331], ["03220", "80331"]),
    "part": ('"P"000\\-00', [1205, 1234567], ["P012-05", "P12345-67"]),
    "price": ('#,##0.00\\ "€"', [0.1 + 0.2, 7], [Decimal("0.30"), Decimal("7.00")]),
    "fine": ("0.00", [1.25, 0.004], [Decimal("1.250"), Decimal("0.004")]),
    "share": ("0.0%", [0.125, 1], [Decimal("0.125"), Decimal("1.000")]),
    "third": ("0.00", [1 / 3, 1], [1 / 3, 1.0]),
    "count": ("#,##0", [1200, 3], [1200, 3]),
}


def formatted(suffix):
    cells = [
        (row, column, value, code if row > 1 else "General")
        for column, (name, (code, values, _)) in enumerate(FORMATTED.items(), 2)
        for row, value in enumerate([name, *values], 1)
    ]
    if suffix == "xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("s")
        for row, column, value, code in cells:
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    else:
        book = openpyxl.Workbook()
        for row, column, value, code in cells:
            book.active.cell(row + 1, column + 1, value).number_format = code
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("suffix", ["xlsx", "xls"])
def test_number_formats_make_codes_and_decimals_and_never_round(tmp_path, suffix):
    rows = read(tmp_path, f"a.{suffix}", formatted(suffix))
    found = {name: [row[name] for row in rows] for name in FORMATTED}
    assert repr(found) == repr({name: column[2] for name, column in FORMATTED.items()})


def test_number_formats_of_opendocument(tmp_path):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    cell = '<table:table-cell office:value-type="{}" {}><text:p>{}</text:p></table:table-cell>'.format
    header = cell("string", "", "zip") + cell("string", "", "price")
    row = cell("float", 'office:value="3220"', "03220") + cell("currency", 'office:value="0.1"', "0,10 €")
    with zipfile.ZipFile(content := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr(
            "content.xml",
            f'<office:body {spaces}><table:table table:name="s"><table:table-row>{header}</table:table-row>'
            f'<table:table-row table:number-rows-repeated="2">{row}</table:table-row>'
            "</table:table></office:body>",
        )
    assert read(tmp_path, "a.ods", content.getvalue()) == [{"zip": "03220", "price": Decimal("0.10")}] * 2


def test_number_formats_of_a_binary_workbook(tmp_path):
    def record(type_, *parts):
        data = b"".join(
            struct.pack("<I", len(part)) + part.encode("utf-16-le") if isinstance(part, str) else part
            for part in parts
        )
        return bytes([type_] if type_ < 128 else [type_ & 127 | 128, type_ >> 7]) + bytes([len(data)]) + data

    def words(*numbers):
        return struct.pack(f"<{len(numbers)}I", *numbers)

    styles = [record(615, words(1)), record(44, struct.pack("<H", 164), "00000"), record(617, words(3))]
    styles += [record(47, struct.pack("<HH12x", 0, code)) for code in (0, 164, 4)]
    cells = [record(148, words(0, 1, 0, 1)), record(145), record(0, words(0))]
    cells += [record(6, words(0, 0), "zip"), record(6, words(1, 0), "price"), record(0, words(1))]
    cells += [record(5, words(n, n + 1), struct.pack("<d", value)) for n, value in enumerate([3220, 0.1])]
    with zipfile.ZipFile(content := io.BytesIO(), "w") as book:
        book.writestr("xl/workbook.bin", record(156, words(0, 1), "r1", "s") + record(144) + record(132))
        book.writestr(
            "xl/_rels/workbook.bin.rels",
            '<Relationships><Relationship Id="r1" Target="worksheets/sheet1.bin"/></Relationships>',
        )
        book.writestr("xl/styles.bin", b"".join(styles))
        book.writestr("xl/worksheets/sheet1.bin", b"".join([*cells, record(146)]))
    assert read(tmp_path, "a.xlsb", content.getvalue()) == [{"zip": "03220", "price": Decimal("0.10")}]


def test_a_table_that_was_loaded_without_number_formats_keeps_its_keys(tmp_path):
    earlier = Reading({"files": {}, "headings": {"zip": "zip"}})
    assert read(tmp_path, "a.xlsx", formatted("xlsx"), reading=earlier)[0]["zip"] == 3220
    fresh = Reading()
    read(tmp_path, "a.xlsx", formatted("xlsx"), reading=fresh)
    assert read(tmp_path, "b.xlsx", formatted("xlsx"), reading=Reading(fresh.position))[0]["zip"] == "03220"


def test_text_under_the_name_of_a_workbook(tmp_path):
    assert read(tmp_path, "a.xls", "lot\tkg\nA\t5\n".encode("utf-16")) == [{"lot": "A", "kg": "5"}]
    with pytest.raises(SourceError, match="web page"):
        read(tmp_path, "a.xls", "<html><table><tr><td>lot</td></tr></table></html>")


def test_parquet_whose_footer_counts_no_rows(tmp_path):
    pq.write_table(pa.table({"n": [1, 2, 3]}), content := io.BytesIO())
    data = content.getvalue()
    footer = len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]
    # In Thrift: the next field is a 64-bit 3, and a list of one struct follows.
    data = data[:footer] + data[footer:].replace(b"\x16\x06\x19\x1c", b"\x16\x00\x19\x1c", 1)
    assert pq.read_metadata(io.BytesIO(data)).num_rows == 0
    assert read(tmp_path, "a.parquet", data) == [{"n": 1}, {"n": 2}, {"n": 3}]


def test_nested_parquet_values_that_python_cannot_hold(tmp_path):
    times = pa.array([253_402_300_800_000_000, 0], pa.timestamp("us"))
    days = pa.array([[3_000_000], None], pa.list_(pa.date32()))
    pairs = pa.array([[("k", 1), ("k", 2)], [("k", 3)]], pa.map_(pa.string(), pa.int64()))
    table = pa.table({"o": pa.StructArray.from_arrays([times, days], ["at", "days"]), "m": pairs})
    pq.write_table(table, content := io.BytesIO())
    assert read(tmp_path, "a.parquet", content.getvalue()) == [
        {"o": '{"at":"10000-01-01T00:00:00.000000","days":["10183-09-21"]}', "m": '[["k",1],["k",2]]'},
        {"o": '{"at":"1970-01-01T00:00:00","days":null}', "m": '{"k":3}'},
    ]
