import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serve.shop import client, write_shop
from tests.support import needs

OWN = ("http://127.0.0.1:", "blob:http://127.0.0.1:", "file:")


@pytest.fixture
def shop(lake):
    return write_shop(lake)


@pytest.fixture
def api(shop):
    with client(shop) as started:
        yield started


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or needs.missing("Chromium", "apt-get install chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as started:
        expect.set_options(timeout=30_000)
        yield started


@pytest.fixture
def page(browser):
    """A script error, or a request to another site, fails the test."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(OWN) or faults.append(sent.url))
        page.on("dialog", lambda question: question.accept())
        yield page
        assert not faults
