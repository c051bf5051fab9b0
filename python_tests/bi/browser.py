"""Drives a dashboard file in headless Chromium."""

import re
import shutil
from contextlib import contextmanager
from urllib.parse import quote

from playwright.sync_api import expect
from support.project import CHECKOUT

from unlinked.dashboard.__main__ import main

BROWSER_PATH = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
AXE_PATH = CHECKOUT / "node_modules/axe-core/axe.min.js"
DESKTOP_WIDTH, PHONE_WIDTH = 1280, 360
EXPERIMENT_VIEWS = (None, "trends", "segments", "methods", "health", "report")

READ_TABLE = """table => {
    const readCells = row => [...row.cells].map(cell => cell.textContent);
    const titles = readCells(table.tHead.rows[0]);
    return [...table.tBodies[0].rows].map(row => ({
        ...Object.fromEntries(readCells(row).map((text, i) => [titles[i], text])),
        name: row.cells[0].firstChild.textContent,
        tone: row.querySelector(".interval")?.classList[1],
    }));
}"""


def write_dashboard(source, directory, *options):
    path = directory / "new" / "page.html"
    main([str(source), "--output", str(path), *options])
    return path


def build_fragment(experiment_id, view=None):
    return f"experiment/{quote(experiment_id, safe='')}" + (f"?view={view}" if view else "")


def assert_shows(text, expected_values, scale=1):
    """Each number in `text` is the matching value to its last digit, and has its sign."""
    numbers = re.findall(r"[+\N{MINUS SIGN}]?\d[\d,]*\.?\d*", text)
    assert len(numbers) == len(expected_values), text
    for number, value in zip(numbers, expected_values, strict=True):
        shown = float(number.replace("\N{MINUS SIGN}", "-").replace(",", ""))
        tolerance = 0.5 * 10 ** -len(number.partition(".")[2]) + 1e-6 * abs(scale * value)
        assert abs(shown - scale * value) <= tolerance, (text, value)
        assert (shown > 0, shown < 0) == (value > 0, value < 0), (text, value)


class Dashboard:
    def __init__(self, page, path):
        self.page, self.path = page, path

    def open(self, fragment):
        self.page.goto(f"{self.path.as_uri()}#{fragment}")
        self.wait_until_rendered()

    def wait_until_rendered(self):
        fragment = self.page.evaluate("location.hash")
        expect(self.page.locator("main")).to_have_attribute("data-url", fragment)

    def get_text(self, selector="main"):
        return self.page.locator(selector).first.inner_text()

    def list_texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def read_table(self, label):
        """Rows by their header's first text. A row maps column titles to cell text."""
        rows = self.page.get_by_label(label, exact=True).evaluate(READ_TABLE)
        return {row["name"]: row for row in rows}

    def measure_overflow(self):
        return self.page.evaluate(
            "document.documentElement.scrollWidth - document.documentElement.clientWidth"
        )

    def find_accessibility_violations(self):
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE_PATH.read_text(encoding="utf-8"))
        violations = self.page.evaluate(
            "axe.run({resultTypes: ['violations']}).then(result => result.violations)"
        )
        return [(item["id"], item["impact"], item["nodes"][0]["html"]) for item in violations]


@contextmanager
def open_dashboard(browser, path, width=DESKTOP_WIDTH, color_scheme="light", has_touch=False):
    """Fails on exit if the page logged a message, threw an error or requested another file."""
    # West of Greenwich, where a date parsed as local time would show as the day before.
    context = browser.new_context(
        viewport={"width": width, "height": 800},
        color_scheme=color_scheme,
        timezone_id="America/Los_Angeles",
        has_touch=has_touch,
        offline=True,
    )
    page = context.new_page()
    messages, urls = [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(error.stack))
    page.on("request", lambda request: urls.append(request.url))
    try:
        yield Dashboard(page, path)
    finally:
        context.close()
    assert messages == []
    assert all(url.startswith((path.as_uri(), "data:")) for url in urls)
