"""Every view at both widths, in both themes, and in print."""

import io

import pytest
from bi.browser import DESKTOP_WIDTH, EXPERIMENT_VIEWS, PHONE_WIDTH, build_fragment, open_dashboard
from bi.names import LONG_NAME, SCRIPT
from pypdf import PdfReader

PAGES = ["experiments", "surveys", "survey/staff", "retention", "experiment/gone"]


@pytest.mark.parametrize("width", [320, PHONE_WIDTH, 768, 960, DESKTOP_WIDTH])
def test_no_view_scrolls_horizontally_or_logs_an_error(browser, synthetic_page, width):
    experiment_ids = [
        "winner",
        "guardrail",
        "failed",
        "blocked",
        "empty",
        "old",
        "upcoming",
        SCRIPT,
    ]
    fragments = [
        *PAGES,
        f"survey/{LONG_NAME}",
        f"experiment/{LONG_NAME}_gone",
        *(build_fragment(LONG_NAME, view) for view in EXPERIMENT_VIEWS),
        *(build_fragment(experiment_id, "report") for experiment_id in experiment_ids),
    ]
    with open_dashboard(browser, synthetic_page, width) as dashboard:
        for fragment in fragments:
            dashboard.open(fragment)
            assert dashboard.measure_overflow() == 0, fragment


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_axe_finds_no_violation(browser, synthetic_page, width, color_scheme):
    fragments = [
        *PAGES,
        build_fragment("winner", "report"),
        *map(build_fragment, ["guardrail", "failed", "blocked", "upcoming", SCRIPT]),
    ]
    with open_dashboard(browser, synthetic_page, width, color_scheme) as dashboard:
        for fragment in fragments:
            dashboard.open(fragment)
            assert dashboard.find_accessibility_violations() == [], fragment


def test_printing_includes_all_of_64_charts_and_the_definitions(browser, synthetic_page):
    with open_dashboard(browser, synthetic_page, color_scheme="dark") as dashboard:
        dashboard.open(build_fragment("many_charts", "trends"))
        pdf = PdfReader(io.BytesIO(dashboard.page.pdf(format="A4")))
        dashboard.page.emulate_media(media="print")
        assert dashboard.page.evaluate("getComputedStyle(document.body).color") == "rgb(24, 29, 39)"
    texts = [page.extract_text().replace(" ", "") for page in pdf.pages]
    # Each chart's title and date axis are on the same sheet.
    assert [text.count("metric_") for text in texts] == [text.count("Mar4") for text in texts]
    assert sum(text.count("metric_") for text in texts) == 64
    assert "Therangeoftruevalues" in texts[-1]


def test_printed_axis_labels_do_not_collide(browser, synthetic_page):
    measure_gaps = """axes => axes.flatMap(axis => {
        const boxes = [...axis.children].map(tick => tick.getBoundingClientRect());
        const visible = boxes.filter(box => box.width > 0);
        return visible.slice(1).map((box, i) => box.left - visible[i].right);
    })"""
    # The width of A4 within its margins.
    with open_dashboard(browser, synthetic_page, 703) as dashboard:
        dashboard.page.emulate_media(media="print")
        for fragment in (build_fragment("winner", "report"), "survey/staff"):
            dashboard.open(fragment)
            assert min(dashboard.page.locator("th .axis").evaluate_all(measure_gaps)) > 2
