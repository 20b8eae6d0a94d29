"""`lakemill sync` writes what is generated, and leaves what is the user's."""

import hashlib
import json

import yaml

MACRO = "macros/lakemill/sql/text.sql"
RECORD = "macros/lakemill/installed.json"


def stamps(lake):
    return {path: path.stat().st_mtime_ns for path in lake.root.rglob("*") if path.is_file()}


def text(lake, file):
    return (lake.root / file).read_text(encoding="utf-8")


def as_installed(lake, file, content):
    """As if an older lakemill had written this file."""
    lake.write(file, content)
    record = json.loads(text(lake, RECORD))
    record["files"][file] = hashlib.sha256(content).hexdigest()[:16]
    lake.write(RECORD, json.dumps(record))


def test_a_model_names_itself_and_what_it_reads_on_any_target(shop):
    shop.add("rules", "orders,customer,references,customers.id,,,,,prod", "orders,day,references,orders.day")
    shop.add("marts", "m,from,,orders")
    shop.cli("sync")
    orders = text(shop, "models/sales/sales__orders.sql")
    assert "lakemill.silver(" in orders
    assert "ref('sales__customers')" in orders
    assert "ref('sales__orders')" not in orders
    assert "lakemill.gold(" in text(shop, "models/sales/sales__m.sql")


def test_only_what_changed_is_written_and_check_writes_nothing(shop):
    shop.cli("sync")
    shop.add("tables", "more,erp,More")
    before = stamps(shop)
    assert "would be created: models/sales/sales__more.sql" in shop.cli("sync", "--check", expect=1).output
    assert stamps(shop) == before
    shop.cli("sync")
    assert {path.name for path, _ in stamps(shop).items() - before.items()} == {
        "sales__more.sql",
        "_seeds.yml",
    }
    shop.cli("sync", "--check")


def test_an_empty_folder_becomes_a_domain(shop):
    (shop.root / "seeds/hr").mkdir()
    shop.cli("sync")
    assert text(shop, "seeds/hr/hr_tables.csv").startswith("table,connection,object,")
    assert len(list((shop.root / "seeds/hr").iterdir())) == 4


def test_stale_generated_files_go_and_hand_written_ones_stay(shop):
    shop.seed("hr", tables="table,connection,object,keys\nstaff,erp,Staff,Id\n")
    own = shop.write("models/sales/sales__own.sql", "select 1")
    shop.add("marts", "m,from,,orders")
    shop.cli("sync")
    shop.cli("sync", "--select", "sales")
    assert (shop.root / "expectations/hr/staff.generated.json").exists()
    (shop.root / "seeds/hr").rename(shop.root / "seeds/_hr")
    shop.seed("sales", marts="mart,kind,expression\n")
    shop.cli("sync")
    gone = ("models/hr", "expectations/hr", "models/sales/sales__m.sql")
    assert not any((shop.root / path).exists() for path in gone)
    assert own.exists()


def test_hand_written_models_get_their_domains_tag(shop):
    (shop.root / "seeds/no").mkdir()
    for domain in ("sales", "no"):
        shop.write(f"models/{domain}/{domain}__own.sql", "select 1")
        shop.cli("sync", "--select", domain)
    settings = yaml.safe_load(text(shop, "dbt_project.yml"))["models"]["lakehouse"]
    assert (settings["sales"], settings["no"]) == ({"+tags": "domain_sales"}, {"+tags": "domain_no"})


def test_an_upgrade_refreshes_lakemills_macros_and_no_others(shop):
    shop.cli("sync")
    shipped = text(shop, MACRO)
    as_installed(shop, MACRO, b"old")
    as_installed(shop, "macros/lakemill/retired.sql", b"old")
    own = shop.write("macros/lakemill/mine.sql", "mine")
    shop.cli("sync")
    assert text(shop, MACRO) == shipped
    assert own.exists()
    assert not (shop.root / "macros/lakemill/retired.sql").exists()


def test_an_edited_macro_is_never_overwritten(shop):
    shop.cli("sync")
    shop.write(MACRO, "edited")
    shop.cli("sync")
    assert text(shop, MACRO) == "edited"
    as_installed(shop, MACRO, b"old")
    shop.write(MACRO, "edited")
    assert "was edited here" in shop.cli("sync", expect=2).output
    assert text(shop, MACRO) == "edited"


def test_a_newer_record_is_refused(shop):
    shop.write(RECORD, '{"format": 99}')
    assert "Upgrade lakemill" in shop.cli("sync", expect=2).output


def test_a_users_rule_joins_the_vocabulary(shop):
    shop.add("rules", "orders,order_id,multiple_of,x")
    entry = '[multiple_of]\nstage = "check"\nargument = "count"\n'
    shop.write("macros/mine/catalogue.toml", entry)
    assert "is not a whole number" in shop.cli("check", expect=2).output
