"""The catalogue, the macros and the manual describe the same rules."""

import re
import runpy

from lakemill.project import Project
from lakemill.seeds.catalogue import read_catalogue
from tests.support.lake import REPOSITORY

PREFIXES = {"text": "clean", "typed": "adjust", "check": "check", "mask": "hide"}


def test_the_manual_is_current():
    page = runpy.run_path(str(REPOSITORY / "docs/write_rules.py"))["page"]()
    assert (REPOSITORY / "docs/rules.md").read_text("utf-8") == page, "run python docs/write_rules.py"


def test_each_rule_has_its_macro_and_each_macro_its_rule():
    sources = "".join(file.read_text("utf-8") for file in (REPOSITORY / "macros").rglob("*.sql"))
    macros = set(re.findall(r"macro ((?:clean|adjust|check|hide)_\w+)\(column, rule\)", sources))
    entries = read_catalogue(Project(REPOSITORY)).values()
    rendered = [entry for entry in entries if entry.stage != "table" and entry.name != "declassify"]
    assert macros == {f"{PREFIXES[entry.stage]}_{entry.name}" for entry in rendered}
