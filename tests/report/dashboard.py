"""The page in a browser, used as a person would use it."""

import io
import re
import shutil

import numpy as np
from PIL import Image

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
IDLE = "Object.values(Bokeh.index).every((view) => view.is_idle)"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


def launch(playwright):
    return playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


class Dashboard:
    def __init__(self, browser, path, width=1280, height=900, **options):
        self.complaints, self.requests = [], []
        self.page = page = browser.new_page(
            viewport={"width": width, "height": height}, offline=True, **options
        )
        page.on(
            "console", lambda note: note.type in ("error", "warning") and self.complaints.append(note.text)
        )
        page.on("pageerror", lambda error: self.complaints.append(error.stack))
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or self.requests.append(request.url))
        page.set_default_timeout(120_000)
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-showing]")

    def text(self, selector):
        return self.page.inner_text(selector)

    def amount(self, selector):
        return float(re.search(r"[\d,.]+", self.text(selector))[0].replace(",", ""))

    def sheet(self, index):
        self.page.select_option("#sheet", index=index)
        self.page.wait_for_selector(f"body[data-showing='{index}']")

    def queue(self):
        return [row.split("\t") for row in self.page.locator("#queue tbody tr").all_inner_texts()]

    def export(self, kind):
        with self.page.expect_download() as download:
            self.page.click(f"#export-{kind}")
        return download.value.path()

    def settle(self):
        self.page.wait_for_selector("#map:not([aria-busy='true'])")
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        self.page.wait_for_function(IDLE)

    def picture(self, selector="#map"):
        """What is on the screen there, once it has been drawn."""
        self.settle()
        return np.array(Image.open(io.BytesIO(self.page.locator(selector).screenshot())).convert("RGB"), int)


def near(picture, colour, tolerance=40):
    """The pixels of about this colour."""
    rgb = list(bytes.fromhex(colour[1:])) if isinstance(colour, str) else colour
    return np.abs(picture - rgb).max(-1) <= tolerance


def bounds(found):
    """Top, bottom, left and right of the rows and columns that hold more than a few pixels."""
    rows, cols = (np.flatnonzero(found.sum(axis) > 5) for axis in (1, 0))
    return np.array([rows[0], rows[-1] + 1, cols[0], cols[-1] + 1])
