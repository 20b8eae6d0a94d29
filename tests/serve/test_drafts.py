"""No edit is lost, in a browser: to a colleague, a restart, the network or a broken file."""

import csv

import openpyxl
from playwright.sync_api import expect

from tests.onboard.test_workbook import model
from tests.serve.shop import RULES, bearer, server
from tests.serve.test_editing import rules_file


def type_in(page, at, text):
    page.locator(f'[data-at="{at}"]').click()
    page.keyboard.type(f"{text}\n")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def save(page):
    press(page, "Save")
    page.keyboard.press("Enter")


def saved(lake, domain, seed, *headers):
    with (lake.root / f"seeds/{domain}/{domain}_{seed}.csv").open(encoding="utf-8") as file:
        return [tuple(row[header] for header in headers) for row in csv.DictReader(file)]


def test_a_clash_is_asked_and_discarding_one_seed_keeps_the_others(shop, page):
    with server(shop) as address:
        page.goto(f"{address}/#/edit?domain=shop&table=lots")
        type_in(page, "0,3", "200")
        type_in(page, "2,2", "mni")
        expect(page.locator(".problems")).to_contain_text("Rules, row 3, rule")
        expect(page.locator("td.wrong")).to_have_text("mni")
        press(page, "Undo")
        theirs = [line.strip() for line in RULES.replace("100", "120").strip().splitlines()]
        shop.seed("shop", rules="\n".join([theirs[0], theirs[4], *theirs[1:4]]))
        save(page)
        press(page, "Merge with theirs")
        expect(page.get_by_role("dialog")).to_contain_text("You both changed argument")
        page.get_by_label("Keep mine").check()
        press(page, "Merge")
        expect(page.get_by_role("dialog")).to_have_count(0)
        save(page)
        expect(page.get_by_role("status")).to_contain_text("Saved.")
        assert [row for row in saved(shop, "shop", "rules", "rule", "argument") if row[0] != "not_null"] == [
            ("min", "0"),
            ("max", "200"),
            ("trim", ""),
        ]

        expect(page.get_by_text("Unsaved changes")).to_have_count(0)
        type_in(page, "0,3", "1")
        page.get_by_role("link", name="Columns").click()
        type_in(page, "1,3", "double")
        shop.seed("shop", rules=RULES)
        save(page)
        press(page, "Discard my rules")
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(page.locator('[data-at="1,3"]')).to_have_text("double")


def test_a_draft_a_session_and_redo_outlast_a_restart_and_a_reload(shop, page):
    token = bearer(shop, "ana", "editor")["authorization"].split()[1]
    with server(shop, "--auth", "token") as address:
        page.goto(f"{address}/#/edit?domain=shop&table=lots")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        type_in(page, "0,3", "200")
        press(page, "Undo")
        page.get_by_role("link", name="Tables").click()
        page.get_by_role("link", name="shop / lots").click()
        press(page, "Redo")
    save(page)
    expect(page.get_by_role("dialog")).to_contain_text("does not answer")
    with server(shop, "--auth", "token", port=address.rpartition(":")[2]):
        page.reload()
        expect(page.locator('[data-at="0,3"]')).to_have_text("200")
        token = bearer(shop, "ana")["authorization"].split()[1]
        page.evaluate("dispatchEvent(new Event('hashchange'))")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        save(page)
        expect(page.get_by_role("status")).to_contain_text("Saved.")
    assert "max,200" in rules_file(shop)


def test_a_malformed_line_is_mended_on_its_page(shop, page):
    before = rules_file(shop)
    shop.seed("shop", rules=before.replace("ask Ana", "ask Ana, or Bo"))
    with server(shop) as address:
        page.goto(address)
        expect(page.locator("#page")).to_contain_text("have a mistake in their seeds")
        page.get_by_role("link", name="shop / lots").click()
        expect(page.locator("#page")).to_contain_text("Line 2 cannot be read")
        page.get_by_label("The file").fill(before.replace("ask Ana", '"ask Ana, or Bo'))
        expect(page.locator(".problems")).to_contain_text("never closed")
        page.get_by_label("The file").fill(mended := before.replace("ask Ana", '"ask Ana, or Bo"'))
        save(page)
        expect(page.locator(".grid")).to_contain_text("ask Ana, or Bo")
    assert rules_file(shop) == mended


def test_onboarding_twice_doubles_nothing_and_tables_can_be_left_out_or_renamed(shop, page):
    shop.write("drop/zones.csv", "code,area\na,1\n")
    book = openpyxl.Workbook()
    for name, rows in model().items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(shop.root / "Model.xlsx")
    with server(shop) as address:
        for is_first in (True, False):
            page.goto(f"{address}/#/onboard")
            page.get_by_label("Domain").fill("farm")
            page.get_by_label("Tables or files").fill("growers.csv|zones.csv")
            press(page, "Look at the source")
            page.get_by_label("Take zones").uncheck()
            if is_first:
                page.get_by_label("Name of growers").fill("farmers")
            else:
                expect(page.locator("#page")).to_contain_text("Already there as farmers")
            press(page, "Review in the editor")
            expect(page.locator(".problems")).to_contain_text("No mistakes")
        save(page)
        expect(page.get_by_role("status")).to_contain_text("Saved.")
        assert saved(shop, "farm", "tables", "table") == [("farmers",)]
        assert saved(shop, "farm", "columns", "table", "column") == [("farmers", "id"), ("farmers", "name")]

        for version in ("first", "newer"):
            page.goto(f"{address}/#/onboard")
            page.get_by_label("Domain").fill("sales")
            page.get_by_label("Or a workbook").set_input_files(shop.root / "Model.xlsx")
            press(page, "Read the workbook")
            if version == "first":
                page.get_by_label("Name of customers").fill("clients")
            expect(page.locator("#page")).to_contain_text("Suggested:")
            press(page, "Review in the editor")
            expect(page.locator(".notes")).to_contain_text("not read: Owner")
            save(page)
            expect(page.get_by_text("Unsaved changes")).to_have_count(0)
            book["Rules"]["E2"] = "drop"
            book.save(shop.root / "Model.xlsx")
    rules = saved(shop, "sales", "rules", "rule", "argument", "action")
    assert len(rules) == 4 and {("references", "clients.customer_id", ""), ("min", "0", "drop")} < set(rules)
