"""The README's picture of the dashboard: ``python -m recipes.screenshot``. It needs Chromium on PATH."""

import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from shrug_cube.cli import main
from tests.report.dashboard import Dashboard, launch

TARGET = Path(__file__).parents[1] / "docs" / "images" / "report.png"
WIDTH = 1200

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        main(["demo", "--out", folder])
        dashboard = Dashboard(launch(playwright), Path(folder, "report.html"), WIDTH)
        dashboard.settle()
        last = dashboard.page.locator(".explorer").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 11}
        dashboard.page.screenshot(path=TARGET, clip=clip, full_page=True)
