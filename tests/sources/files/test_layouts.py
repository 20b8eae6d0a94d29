"""Exports that were made to be printed or joined: what is data in them, and what is not."""

import csv
import io
import random

import pytest

from lakemill_sources.contract import FAULT, Reading, SourceError
from lakemill_sources.files import delimited, not_data, streams
from tests.sources.files.reading import read
from tests.sources.files.test_typed import xlsx

LOTS = "lot,kg / A,5 / B,6"


@pytest.fixture(params=["by record", "with arrow", "workbook"])
def load(request, tmp_path, monkeypatch):
    """Reads lines that ` / ` separates. Gives the data in the same form, and the other rows' first cells."""
    if request.param == "with arrow":
        monkeypatch.setattr(delimited, "SMALL", 0)

    def load(text, **layout):
        text = "\n".join(line.strip() for line in text.split(" /")) + "\n"
        if request.param == "workbook":
            cells = [
                [int(c) if c.isdigit() else c or None for c in row] for row in csv.reader(io.StringIO(text))
            ]
            rows = read(tmp_path, "a.xlsx", xlsx(s=cells), **layout)
        else:
            rows = read(tmp_path, "a.csv", text, **layout)
        data = [row for row in rows if FAULT not in row]
        names = list(max(data, key=len))
        lines = [names, *([str(row.get(name, "")) for name in names] for row in data)]
        return " / ".join(map(",".join, lines)), [str(next(iter(r.values()))) for r in rows if FAULT in r]

    return load


@pytest.mark.parametrize(
    "preamble",
    [
        "Account,DE-77 / Period,January / ",
        "Account,DE-77 / ,",
        "Account,4711 / Date,2026-01-31 / ",
        "Account:,DE-77 / Balance:,500",
        "# scale 2, firmware 3",
        "# scale 2, firmware 3 / # site, north",
        "Weights / Account,DE-77 /  / In kg",
        "Weights / ------,------",
    ],
)
def test_a_preamble_is_no_header(load, preamble):
    assert load(f"{preamble} / {LOTS}") == (LOTS, [])


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (
            "Region,Sales,,Cost, / ,Q1,Q2,Q1,Q2 / N,1,2,3,4",
            "Region,Sales Q1,Sales Q2,Cost Q1,Cost Q2 / N,1,2,3,4",
        ),
        (
            "Yields / ,2025,,2026, / crop,ha,t,ha,t / rye,1,2,3,4",
            "crop,2025 ha,2025 t,2026 ha,2026 t / rye,1,2,3,4",
        ),
        ("Source,WDI /  / land,2019,2020 / Peru,5,6 / Chad,7,8", "land,2019,2020 / Peru,5,6 / Chad,7,8"),
        ("# by, me / # at, noon / name,city / Ann,Rome / Bo,Oslo", "name,city / Ann,Rome / Bo,Oslo"),
        ("Owner:,Ann /  / name,city / Ann,Rome / Bo,Oslo", "name,city / Ann,Rome / Bo,Oslo"),
        ("lot,kg / ---,--- / A,5 / B,6 / ---,---", LOTS),
        ("lot,kg / A,5 / Lot,KG / B,6", LOTS),
    ],
)
def test_the_header_is_found(load, text, data):
    assert load(text) == (data, [])


@pytest.mark.parametrize(
    ("text", "data", "others"),
    [
        (f"{LOTS} / Total,11 / , / Source: scale 2,", LOTS, ["Total", "Source: scale 2"]),
        (f"{LOTS} / Total,12 / Checked by Ann,", LOTS, ["Total", "Checked by Ann"]),
        ("lot,kg / Total,11 / A,5 / B,6", LOTS, ["Total"]),
        (
            "lot,kg / A,5 / Subtotal,5 / B,6 / Subtotal,6 / Grand Total,11",
            LOTS,
            ["Subtotal"] * 2 + ["Grand Total"],
        ),
        ("lot,kg / A,5 / A Total,5 / B,6 / Total B,6 / Итого,11", LOTS, ["A Total", "Total B", "Итого"]),
        (
            "lot,kg / North, / A,5 / Summe,5 / South, / B,6 / Summe,6",
            LOTS,
            ["North", "Summe", "South", "Summe"],
        ),
        (
            "land,a,b / Peru,600,111 / N,100,1 / S,200,10 / W,300,100",
            "land,a,b / N,100,1 / S,200,10 / W,300,100",
            ["Peru"],
        ),
        (
            "sex,a,b / First wave,, / m,1,2 / f,3,4 / Second wave,, / m,5,6",
            "sex,a,b / m,1,2 / f,3,4 / m,5,6",
            ["First wave", "Second wave"],
        ),
        (f"{LOTS} / ,11", LOTS, ["11"]),
        (f"{LOTS} / (1) Weighed when wet, / * estimated,", LOTS, ["(1) Weighed when wet", "* estimated"]),
        (f"{LOTS} /  / All rights reserved, / Ann,", LOTS, ["All rights reserved", "Ann"]),
        (f"{LOTS} / Rows:,2 / Exported by,Ann", LOTS, ["Rows:", "Exported by"]),
        (f"{LOTS} / Figures may not add up exactly,", LOTS, ["Figures may not add up exactly"]),
        ("lot,kg / A,5 / Page 1 of 2, / lot,kg / B,6", LOTS, ["Page 1 of 2"]),
        (
            "Account,DE-77 / Period,May /  / lot,kg / A,5 / Account,DE-77 / Period,June /  / lot,kg / B,6",
            LOTS,
            ["Account", "Period"],
        ),
        (
            "site,lot,kg / N,A,5 / N,B,6 / N,Total,11 / S,C,1 / S,D,2 / S,Total,3",
            "site,lot,kg / N,A,5 / N,B,6 / S,C,1 / S,D,2",
            ["N", "S"],
        ),
        (
            "site,lot,kg / N,A,5 / N,B,6 / N,,11 / S,C,1 / S,,1 / ,,12",
            "site,lot,kg / N,A,5 / N,B,6 / S,C,1",
            ["N", "S", "12"],
        ),
        (
            "day,text,eur / ,Opening balance,42 / 2026-01-02,Rent,40 / 2026-01-03,Pay,7 / ,Closing balance,9",
            "day,text,eur / 2026-01-02,Rent,40 / 2026-01-03,Pay,7",
            ["Opening balance", "Closing balance"],
        ),
        (
            'lot,kg / A,"1.000,5" / B,"2,5" / Summe,"1.003,0" / C,7',
            "lot,kg / A,1.000,5 / B,2,5 / C,7",
            ["Summe"],
        ),
    ],
)
def test_totals_and_notes_are_no_data(load, text, data, others):
    assert load(text) == (data, others)


@pytest.mark.parametrize(
    "text",
    [
        "firm,sales / Shell,10 / Total,12 / BP,9",
        "film,year,score / Heat,1995,8 / Total Recall,1990,7 / Alien,1979,9 / The Sum,2002,6",
        "day,shop,eur / 2026-01-01,Aral,5 / 2026-01-02,Total,5 / 2026-01-03,Total,7 / 2026-01-04,Total,9",
        "lot,kg / A,5 / B, / C,6 / New York,",
        "lot,kg / A,5 / ,9 / B,1 / ,3 / C,2 / ,2",
        "lot,kg / A,n/a / B,6 / C,7",
        "lot,kg / A,100 / B,200 / C,300 / D,600",
        "quiz,1,2 / Ann,yes,no / Bo,no,no",
        "id,email / 1,a / 2,a / 3, / 4, / 5,b",
        "id,name,kg / 1,a,10 / 2,b,20 / 3,,30",
        "a,b / x-y,z / x,y-z / 1,2 / 1,2",
        "lot,kg / A,heavy / B,6 / C,7",
        "lot,site,crop / A,n,rye / B,s,oat / E,s,oat / C,, / D,,",
        "lot,kg / A,2020 / B,6 / C,7",
        "lot,kg / A,5 / B,6 / C,heavy",
        "id,note / 1,Source: web / 2,Note: call back / 3,Total",
        "# lot,kg / A,5 / B,6",
        "name,city / Ann,Rome / Bo, / Cy,Oslo",
        "name,born,died / Ann,1950,2020 / Bo,1940,2001",
    ],
)
def test_data_that_only_resembles_them_stays(load, text):
    assert load(text) == (text, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"Account,DE-77 / {LOTS}", "may be row 1 or row 2. Set `header_row`"),
        ("day,Sydney / Unit,Index / Series,A23K / 2026-01-01,3 / 2026-02-01,4", "may be row 1 or row 3"),
        ("Account,DE-77 / Period,May /  / name,city / Ann,Rome / Bo,Oslo", "may be row 1 or row 4"),
        (f"{LOTS} /  / site,ha / N,3", ":5: a second table .* `header_row=5`"),
        ("24.12.2009,Check,122,-$76.00, / 24.12.2009,Shop,,,$327.49", "first row looks like data"),
        ("DEBIT,20121231,Shop,-123.45", "first row looks like data"),
        (f"{LOTS} / kg,lot / 7,C", ":4: the header comes again"),
    ],
)
def test_an_ambiguous_layout_stops_and_names_the_option(load, text, message):
    with pytest.raises(SourceError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("text", "layout", "data"),
    [
        ("lot,net / id,kg / A,5", {"header_row": 1, "header_rows": 2}, "lot id,net kg / A,5"),
        ("lot,kg / A,no weight / B,6", {"required": ("kg",)}, "lot,kg / A,no weight / B,6"),
        (
            ",Sales,,Cost, / ,a,b,a,b / N,1,2,3,4",
            {"required": ("column_1", "Cost b")},
            "column_1,Sales a,Sales b,Cost a,Cost b / N,1,2,3,4",
        ),
        (f"{LOTS} / Total,11", {"keep_totals": True}, f"{LOTS} / Total,11"),
        (f"{LOTS} / lot,kg / Note: x,", {"footer_rows": 0}, f"{LOTS} / lot,kg / Note: x,"),
        (f"{LOTS} / ---,---", {"footer_rows": 1}, LOTS),
        (f"{LOTS} /  / site,ha / N,3", {"footer_rows": 2}, LOTS),
    ],
)
def test_options_settle_it(load, text, layout, data):
    assert load(text, **layout) == (data, [])


def test_headings_that_were_loaded_before_keep_their_names(load):
    earlier = Reading({"headings": {name: name for name in ("crop", "ha", "t", "ha_2", "t_2")}})
    assert load(",2025,,2026, / crop,ha,t,ha,t / rye,1,2,3,4", reading=earlier)[0].startswith(
        "crop,ha,t,ha_2"
    )
    earlier = Reading({"headings": {"lot": "lot", "kg": "kg"}})
    assert load("lot,kg / A,no weight / B,6", reading=earlier)[0] == "lot,kg / A,no weight / B,6"


def test_ordinary_tables_with_blank_cells_are_all_data(tmp_path):
    chance = random.Random(0)
    makers = [
        lambda n: str(n + 1),
        lambda n: str(chance.randrange(5)),
        lambda n: f"{chance.uniform(-50, 500):.2f}",
        lambda n: f"2026-01-{chance.randint(1, 28):02}",
        lambda n: chance.choice(["Ann", "New York", "x", "n/a", "A-17", "rye", "call back next week"]),
        lambda n: chance.choice(["12", "12", "7", "8", "n/a", "about 3"]),
    ]
    for _ in range(300):
        columns, blank = chance.choices(makers, k=chance.randint(2, 6)), chance.choice([0, 0.1, 0.4])
        rows = [
            [make(n) if not index or chance.random() >= blank else "" for index, make in enumerate(columns)]
            for n in range(chance.choice([2, 4, 8, 30]))
        ]
        text = "".join(",".join(row) + "\n" for row in ["abcdef"[: len(columns)], *rows])
        found = read(tmp_path, "a.csv", text)
        assert (len(found), [row for row in found if FAULT in row]) == (len(rows), []), text


def test_a_printed_sap_list(tmp_path):
    rule = "-" * 26
    page = f"31.01.2026  Dynamic List Display  {{}}\n{rule}\n|  |Material|Plnt|   Qty |\n|{rule[2:]}|\n"
    text = page.format(1) + f"|  |100-1   |N190| 1,500 |\n|* |100-1   |    | 1,500 |\n{rule}\n\n"
    text += page.format(2) + "|  |100-2   |N190| 2,250-|\n|  |100-2   |N191| 1,000 |\n"
    text += f"|* |100-2   |    | 1,250-|\n|**|        |    | 0,250 |\n{rule}"
    rows = read(tmp_path, "a.txt", text)
    assert [row["Qty"].strip() for row in rows if FAULT not in row] == ["1,500", "2,250-", "1,000"]
    assert len(rows) == 7


def test_totals_are_found_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK", 300)
    monkeypatch.setattr(not_data, "_HELD_ROWS", 20)
    groups = "".join(f"A{n},{n}\nB{n},7\nC{n},1\nG{n} Total,{n + 8}\n" for n in range(200))
    rows = read(tmp_path, "a.csv", f"lot,kg\n{groups}\nAll rights reserved,\n")
    assert len(rows) == 801
    assert [row["lot"] for row in rows if FAULT not in row] == [f"{c}{n}" for n in range(200) for c in "ABC"]
    assert rows[-2][FAULT].startswith("line 801 looks like a row of totals")


@pytest.mark.parametrize("small", [0, 4096])
@pytest.mark.parametrize(
    ("text", "good", "rows"),
    [
        ('code,crop,kg\n1,corn,5\n2,",6\n3,",7\n4,rye,8\n', "14", 4),
        ('code,kg,crop\n1,5,corn\n2,6,"\n3,7,oat\n4,8,"\n', "13", 4),
        ('code,pipe,kg\n1,"big,5\n2,"a, b",6\n3,5",7\n4,x,8\n', "234", 4),
        ('code,pipe,kg\n1,"big,5\n2,small,6\n3,5",7\n4,x,8\n', "24", 4),
        ('code,crop,site\na,corn,n\nb,",n\nc,",s\n', "a", 3),
        ('code,address,kg\n1,"Main St, 2\nRome, IT",5\n2,x,6\n', "12", 2),
    ],
)
def test_stray_quotes_swallow_no_row(tmp_path, monkeypatch, small, text, good, rows):
    monkeypatch.setattr(delimited, "SMALL", small)
    found = read(tmp_path, "a.csv", text)
    assert ("".join(row["code"] for row in found if FAULT not in row), len(found)) == (good, rows)


def test_options_say_what_quotes_mean(tmp_path):
    dittos = 'code,crop,kg\n2,",6\n3,",7\n'
    assert "`quote=none`" in read(tmp_path, "a.csv", dittos)[0][FAULT]
    assert [row["crop"] for row in read(tmp_path, "a.csv", dittos, quote="")] == ['"', '"']
    assert [row["crop"] for row in read(tmp_path, "a.csv", dittos, multiline=True)] == [",6\n3,"]
    escaped = 'id,text\n1,"say \\"hi\\", then go"\n2,C:\\temp\n3,"ends in \\\\"\n4,a\\,b\n'
    assert "`escape=backslash`" in read(tmp_path, "a.csv", escaped)[0][FAULT]
    texts = [row["text"] for row in read(tmp_path, "a.csv", escaped, escape="\\")]
    assert texts == ['say "hi", then go', "C:\\temp", "ends in \\", "a,b"]
