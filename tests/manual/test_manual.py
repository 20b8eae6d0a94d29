"""The manual, followed word for word."""

import re

import pytest

from tests.manual.following import follow
from tests.support.lake import REPOSITORY, Lake

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


def test_the_tutorial(tmp_path):
    _, checked = follow(Lake(tmp_path), (REPOSITORY / "docs/tutorial.md").read_text("utf-8"))
    assert checked == 4
    assert "135.5" in (tmp_path / "shop/published/local/sales/by_country.csv").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.M) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
        ]
