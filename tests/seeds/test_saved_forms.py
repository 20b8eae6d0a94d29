"""Seeds as spreadsheets and editors save them."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lakemill.seeds import cells, editing, read_seeds
from lakemill.seeds.names import snake_case

FILE = "seeds/sales/sales_rules.csv"
PLAIN = """table,column,rule,argument,value,limit
orders,customer,map,Cologne,Köln,
orders,amount,between,0.5..1234.5,,2.5%
orders,customer,null_if,null|007,,
"""
GERMAN = PLAIN.replace(",", ";").replace("0.5..1234.5", "0,5..1.234,5").replace("2.5%", "2,5 %")
FORMS = {
    "german excel": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "title": ("Rules, as of May\n\n" + PLAIN).encode(),
    "separator hint": ("sep=;\n" + GERMAN).encode(),
    "blank rows and columns": (PLAIN.replace("\n", ",,\n") + ",,,,,,,\n").encode(),
    "stray spaces": PLAIN.replace(",", " , ").encode(),
    "old mac": PLAIN.replace("\n", "\r").encode("utf-8-sig"),
}
QUICK = settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def rules(lake):
    found = read_seeds(lake.project).domains["sales"].tables["orders"].rules
    return [(rule.column, rule.name, rule.argument, rule.value, rule.limit) for rule in found]


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_as_the_plain_file_and_sync_makes_it_that(shop, form):
    shop.write(FILE, PLAIN)
    expected = rules(shop)
    file = shop.write(FILE, FORMS[form])
    assert rules(shop) == expected
    assert file.read_bytes() == FORMS[form]
    shop.cli("sync")
    assert file.read_bytes() == PLAIN.encode()


def test_order_and_case_of_headers_and_extra_columns_do_not_matter(shop):
    content = b"Rule,My notes,ARGUMENT,Column,Table\r\nmin,ask Ana,007,Amount,Orders\r\n"
    file = shop.write(FILE, content)
    assert rules(shop) == [("amount", "min", "007", "", "")]
    shop.cli("sync")
    assert file.read_bytes() == content


@pytest.mark.parametrize(
    "row", ["orders;amount;max;1.234", "orders;amount;max;1,234", "customers;weight;default;2,5"]
)
def test_an_ambiguous_number_is_refused(shop, row):
    shop.write(FILE, f"table;column;rule;argument\n{row}\n")
    assert f"{FILE}:2: " in (output := shop.cli("sync", expect=2).output)
    assert " may " in output


def test_a_comma_in_text_stays(shop):
    shop.write(FILE, "table;column;rule;argument;active\norders;customer;default;2,5;WAHR\n")
    shop.cli("sync")
    assert (shop.root / FILE).read_text(encoding="utf-8").endswith('default,"2,5",true\n')


def test_editing_keeps_unknown_columns_and_adds_new_ones(shop):
    shop.write(FILE, "Table,Rule,Owner\norders,row_count,Ana\n")
    editing.append_rows(
        shop.project, "rules", "sales", [{"table": "orders", "rule": "trim", "column": "a,b"}]
    )
    expected = 'Table,Rule,Owner,column\norders,row_count,Ana,\norders,trim,,"a,b"\n'
    assert (shop.root / FILE).read_text(encoding="utf-8") == expected


@QUICK
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r")).map(str.strip))
def test_any_text_survives_a_write_and_a_read(shop, text):
    editing.write_rows(shop.project, "rules", "sales", [{"table": "t", "rule": "r", "value": text}])
    assert editing.read_rows(shop.project, "rules", "sales")[0]["value"] == text
    assert next(csv.DictReader(io.StringIO((shop.root / FILE).read_bytes().decode())))["value"] == text


@QUICK
@given(st.lists(st.text('a |"')))
def test_any_list_can_be_spelled(values):
    assert cells.items(cells.spell_items(values)) == tuple(values)


def test_options_may_quote_a_semicolon():
    assert cells.options(' Separator = ";" ; x=a=b;') == {"separator": ";", "x": "a=b"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("OrderID", "order_id"),
        ("HTTPStatus2xx", "http_status2xx"),
        ("Unit Price (€)", "unit_price"),
        ("Größe", "größe"),
        ("数量", "数量"),
        ("मात्रा", "मात्रा"),
        ("_%_", ""),
    ],
)
def test_snake_case(name, expected):
    assert snake_case(name) == expected
