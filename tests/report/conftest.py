import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """A page that reaches only files and loopback; any error in it fails the test."""
    page, errors = browser.new_page(), []
    page.blocked = []
    page.route(
        lambda url: not url.startswith(("file:", "http://127.0.0.1:")),
        lambda route: (page.blocked.append(route.request.url), route.abort()),
    )
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []
