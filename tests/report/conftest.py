import shutil

import pytest
from playwright.sync_api import sync_playwright

from modelprofile.report.page import render_page


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """A page that reaches only files and loopback; any error in it fails the test."""
    page = browser.new_page()
    page.blocked, page.errors = [], []
    page.route(
        lambda url: not url.startswith(("file:", "http://127.0.0.1:")),
        lambda route: (page.blocked.append(route.request.url), route.abort()),
    )
    page.on("pageerror", lambda error: page.errors.append(error))
    # Chromium only logs a shape that it cannot draw.
    page.on("console", lambda message: "attribute" in message.text and page.errors.append(message.text))
    yield page
    page.close()
    assert page.errors == []


@pytest.fixture
def show(page, tmp_path):
    """Opens a report's page, and gives its file."""

    def show(report):
        file = tmp_path / "report.html"
        file.write_text(render_page(report))
        page.goto(file.as_uri())
        page.wait_for_selector("h1")
        return file

    return show
