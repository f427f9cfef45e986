import pytest
from playwright.sync_api import sync_playwright

from tests.report.dashboard import CHROMIUM, Dashboard, launch


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser):
    """Open a page offline. The test fails if the page logs an error, runs injected markup or asks for anything."""
    opened = []

    def open_page(path, **options):
        opened.append(Dashboard(browser, path, **options))
        return opened[-1]

    yield open_page
    for dashboard in opened:
        injected = dashboard.page.evaluate("window.hit")
        dashboard.page.context.close()
        assert (dashboard.complaints, dashboard.requests, injected) == ([], [], None)
