"""A new project with the example, through two days, as a newcomer meets it."""

import json
import shutil
import subprocess
import tomllib

import pytest

from lakemill.authoring.preview.previewing import preview
from tests.manual.following import follow
from tests.support.lake import REPOSITORY, Lake
from tests.support.needs import missing


def init(folder, *options):
    Lake(folder.parent).cli("init", folder, *options)
    return Lake(folder)


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """The project after day 2, and what day 1 had printed and quarantined."""
    lake = init(tmp_path_factory.mktemp("example") / "demo")
    summary = lake.cli("run").output
    held = lake.rows("select sample_id from laboratory_quarantine.germination_tests")
    shutil.copytree(lake.root, lake.root.with_name("day_one"))
    lake.cli("example", "--day", "2")
    lake.cli("run")
    return lake, summary, {sample for (sample,) in held}


def test_the_first_run_says_what_was_quarantined_and_why(days):
    line = next(line for line in days[1].splitlines() if line.startswith("production.lots"))
    assert line.split()[3:6] == ["240", "233", "6"]
    assert "net_kg: between 1..30000 (2)" in line
    assert "passed" in days[1]


def test_the_first_screen_of_the_readme(days):
    lake = Lake(days[0].root.with_name("day_one"))
    output, _ = follow(lake, (REPOSITORY / "README.md").read_text("utf-8").partition("\n## ")[0])
    assert "moisture_pct: max 14" in output
    assert lake.rows("select domain, table_name from ops.builds where reason = 'rules changed'") == [
        ("laboratory", "germination_tests")
    ]


def test_day_two_releases_rows_and_keeps_history(days):
    lake, _, held = days
    published = {
        sample for (sample,) in lake.rows("select sample_id from laboratory_silver.germination_tests")
    }
    # A retest, a lot whose weight was corrected, a lot whose grower arrived, and a lot that was booked late.
    assert held & published == {"P-0012", "P-0017", "P-0140", "P-0230"}
    assert lake.rows(
        "select list_price::text, _is_current from production_silver.varieties"
        " where variety_code = 'MZ-101' order by _valid_from"
    ) == [("6.40", False), ("6.90", True)]
    assert lake.rows("select count(*) from shipping_gold.stock where lot_number = 'L250030'") == [(0,)]
    assert lake.rows("select count(*) from production_silver.growers where iban not like '****%'") == [(0,)]


def test_a_preview_of_an_unsaved_edit_reaches_the_other_domains(days):
    lake, file = days[0], "seeds/production/production_rules.csv"
    assert "No table would change" in lake.cli("preview").output
    edited = (lake.root / file).read_bytes().replace(b"1..30000,,,10%", b"1..5000,,,")
    effects = {effect.table: effect for effect in preview(lake.project, None, {file: edited})}
    assert "production.growers" not in effects
    assert effects["laboratory.germination_tests"].quarantined.count > 0
    assert effects["shipping.sales_by_region"].removed.count > 0


def test_lint_passes_on_rendered_sql_and_finds_a_fault_in_a_hand_written_model(days):
    file = days[0].write("models/shipping/shipping__untidy.sql", "SELECT 1 as a\n")
    faults = days[0].cli("lint", expect=1).output.splitlines()[:-1]
    file.unlink()
    assert [fault.partition(" Keywords")[0] for fault in faults] == [
        "models/shipping/shipping__untidy.sql:1: CP01"
    ]


def test_docs_work_with_no_warehouse_and_keep_descriptions_as_text(tmp_path):
    lake = init(tmp_path / "demo")
    columns = lake.root / "seeds/production/production_columns.csv"
    columns.write_bytes(columns.read_bytes().replace(b"ISO 3166 code.", b"{{ 1 + 1 }} {% if <b>"))
    lake.cli("docs")
    nodes = json.loads((lake.root / "target/manifest.json").read_bytes())["nodes"]
    assert nodes["model.lakehouse.production__growers"]["columns"]["country"]["description"] == (
        "{{ 1 + 1 }} {% if &lt;b>\n\nRules: `trim`, `upper`, `country_code`"
    )
    stock = nodes["model.lakehouse.shipping__stock"]
    assert (stock["schema"], stock["alias"], stock["tags"]) == ("shipping_gold", "stock", ["domain_shipping"])
    assert {path.name for path in (lake.root / "models").rglob("*.yml")} == {"_seeds.yml"}
    assert lake.rows("show all tables") == []


def test_an_empty_project_is_in_order(tmp_path):
    lake = init(tmp_path / "bare", "--empty")
    assert "0 domains" in lake.cli("check").output
    lake.cli("sync", "--check")
    assert "domain_shipping" not in (lake.root / "dbt_project.yml").read_text(encoding="utf-8")


def test_the_version_is_that_of_the_package(tmp_path):
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
    assert Lake(tmp_path).cli("--version").output == f"lakemill {project['version']}\n"


def test_another_dbt_project_is_left_alone(tmp_path):
    Lake(tmp_path).write("dbt_project.yml", "name: theirs\n")
    for command in ("sync", "run"):
        assert "but not lakemill's" in Lake(tmp_path).cli(command, expect=2).output
    assert [path.name for path in tmp_path.iterdir()] == ["dbt_project.yml"]


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "Makefile").write_text("mine", encoding="utf-8")
    assert "already has Makefile" in Lake(tmp_path).cli("init", ".", expect=2).output
    assert [path.name for path in tmp_path.iterdir()] == ["Makefile"]


def test_touched_domains_come_with_their_readers_and_what_those_need(tmp_path):
    if not shutil.which("git"):
        missing("git", "apt-get install git")
    lake = init(tmp_path / "demo")
    for command in ("init", "add .", "-c user.name=t -c user.email=t@example.com commit -m start"):
        subprocess.run(["git", *command.split()], cwd=lake.root, check=True, capture_output=True)

    def touched(file):
        path = lake.write(file, "")
        domains = lake.cli("touched", "HEAD").output.split()
        path.unlink()
        return domains

    assert touched("notes.md") == []
    assert touched("models/shipping/shipping__new.sql") == ["production", "shipping"]
    assert touched("seeds/production/notes.md") == ["laboratory", "production", "shipping"]
    assert touched("macros/mine.sql") == ["laboratory", "production", "shipping"]
    assert "Cannot compare" in lake.cli("touched", "nowhere", expect=2).output
