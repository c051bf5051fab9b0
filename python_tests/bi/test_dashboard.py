"""What the page shows for chosen figures."""

import re

import pytest
from bi.browser import EXPERIMENT_VIEWS, PHONE_WIDTH, assert_shows, build_fragment, open_dashboard
from bi.names import MARKUP, SCRIPT
from bi.scenarios import HYPOTHESIS
from playwright.sync_api import expect

MINUS = "\N{MINUS SIGN}"


@pytest.fixture(scope="module")
def dashboard(browser, synthetic_page):
    with open_dashboard(browser, synthetic_page) as dashboard:
        yield dashboard


def test_the_overview_lists_the_most_urgent_experiments_first(dashboard):
    dashboard.open("")
    titles = ["Needs attention", "Ready to close", "Running", "Planned", "Ended over 30 days ago"]
    assert dashboard.list_texts("h2") == titles
    attention, decided, running, planned, archived = map(dashboard.read_table, titles)
    assert list(attention) == ["failed", "guardrail", "free_shipping", "blocked"]
    assert list(decided)[:2] == ["accepted", "winner"]
    assert list(archived) == ["old"]
    assert "Roll back b Roll it back: latency is worse" in attention["guardrail"]["Decision"]
    assert running["aa"]["Outlook"] == "An answer is likely in about 9 days."
    assert attention["free_shipping"]["Decision"].startswith("Answer unlikely")
    assert attention["free_shipping"]["Outlook"].startswith("It ends in 3 days, and is unlikely")
    assert planned["upcoming"]["Experiment"] == "upcoming Mar 25, 2026 to Apr 7, 2026"
    assert "Deletion is overdue for 1 event name" in dashboard.get_text()


def test_goals_come_first_then_guardrails_with_their_margins(dashboard):
    dashboard.open(build_fragment("winner"))
    assert dashboard.list_texts("h3") == ["Goals", "Guardrails", "Other metrics"]
    assert dashboard.get_text(".decision").startswith("Ship\n\nShip it: revenue is better (+7.5%)")
    assert "margin 2%" in dashboard.read_table("Guardrails of b")["retention"]["Metric"]


@pytest.mark.parametrize(
    ("experiment_id", "table", "metric", "verdict", "tone"),
    [
        ("winner", "Goals of b", "revenue", "Better", "positive"),
        ("winner", "Other metrics of b", "errors", "Better", "positive"),
        ("winner", "Other metrics of b", "tiny_limit", "Worse", "negative"),
        ("winner", "Other metrics of b", "a_visits", "No clear change", "neutral"),
        ("winner", "Guardrails of b", "retention", "Within margin", "info"),
        ("guardrail", "Guardrails of b", "latency", "Beyond margin", "negative"),
        ("guardrail", "Guardrails of c", "latency", "May exceed margin", "neutral"),
        ("failed", "Goals of b", "revenue", "Unreliable", "warning"),
    ],
)
def test_colour_follows_the_desired_change_and_comes_with_text(
    dashboard, experiment_id, table, metric, verdict, tone
):
    dashboard.open(build_fragment(experiment_id))
    row = dashboard.read_table(table)[metric]
    assert (row["Verdict"], row["tone"]) == (verdict, tone)


def test_an_aa_test_has_one_verdict_in_every_view(dashboard):
    dashboard.open("experiments")
    assert "No clear change" in dashboard.read_table("Running")["aa"]["Decision"]
    dashboard.open(build_fragment("aa", "report"))
    assert dashboard.page.locator("svg.negative, .trend.negative").count() == 0
    assert not re.search("Worse|Better", dashboard.get_text())
    goal = dashboard.read_table("Goals of b")["revenue"]
    assert_shows(goal["Lift"], [-0.028, -0.058, 0.002], scale=100)

    methods = dashboard.read_table("Methods for revenue · b")
    assert methods["Adjusted"]["Lift"] == goal["Lift"]
    assert (methods["Weighted"]["Verdict"], methods["Weighted"]["tone"]) == ("Cross-check", "plain")
    assert "Only the primary method gives a verdict" in dashboard.get_text()


def test_a_limit_near_zero_keeps_its_sign(dashboard):
    dashboard.open(build_fragment("winner"))
    lift = dashboard.read_table("Other metrics of b")["tiny_limit"]["Lift"]
    assert lift.endswith(f"to {MINUS}0.0049%)")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("formatLift(0)", "0.0%"),
        ("formatLift(-0)", "0.0%"),
        ("formatLift(12.345)", "+1,235%"),
        ("formatLift(-0.0196, 0.02)", f"{MINUS}1.96%"),
        ("formatLift(-0.02, 0.02)", f"{MINUS}2.0%"),
        ("formatSignificant(1.5e100)", "1.5E100"),
        ("formatSignificant(1234567)", "1.235M"),
        ("formatSignificant(0.00012345)", "0.000123"),
        ("formatProbability(0.9999)", "> 99%"),
        ("formatDate('2026-03-02')", "Mar 2, 2026"),
        ("formatDate('2026-03-02 00:30:00')", "Mar 2, 2026, 00:30"),
    ],
)
def test_formatting(dashboard, call, expected):
    dashboard.open("retention")
    script = f"import('scripts/format.js').then(format => format.{call})"
    assert dashboard.page.evaluate(script) == expected


def test_an_effect_is_shown_in_its_own_units_with_its_interval(dashboard):
    dashboard.open(build_fragment("winner"))
    revenue = dashboard.read_table("Goals of b")["revenue"]
    assert revenue["Difference"].split() == ["+6.00", "USD", "(+3.60", "to", "+8.40)"]
    assert revenue["Control"].split() == ["80.00", "USD"]
    retention = dashboard.read_table("Guardrails of b")["retention"]
    assert (retention["Control"], retention["Difference"].split()[1]) == ("32.00%", "pp")


def test_a_bar_spans_its_interval_on_the_axis(dashboard):
    dashboard.open(build_fragment("winner"))
    table = dashboard.page.get_by_label("Goals of b")
    measure = "node => ['left', 'right'].map(side => node.getBoundingClientRect()[side])"
    zero, ten = (
        sum(table.locator(f"th [data-tick='{tick}']").evaluate(measure)) / 2
        for tick in ("0", "+10%")
    )
    limits = [10 * (x - zero) / (ten - zero) for x in table.locator(".bar").evaluate(measure)]
    assert limits == pytest.approx([4.5, 10.5], abs=0.1)


def test_copied_results_are_rows_of_tab_separated_cells(dashboard):
    dashboard.open(build_fragment("winner"))
    table = dashboard.page.get_by_role("table", name="Other metrics of b")
    text = table.evaluate(
        "table => (getSelection().selectAllChildren(table), getSelection().toString())"
    )
    assert table.get_by_role("row").count() == 5
    lines = [line.split("\t") for line in text.strip().splitlines()]
    assert len(lines) == 5
    assert lines[0][:5] == ["Metric", "Control", "Variant", "Difference", "Lift"]
    assert lines[1][0].startswith("a_visits")
    assert lines[1][1:3] == ["6.400", "6.406"]
    assert lines[1][-1] == "No clear change"


def test_days_without_events_are_blank_and_a_trend_shows_its_caveats(dashboard):
    dashboard.open(build_fragment("winner", "trends") + "&scale=difference")
    figure = dashboard.page.locator("figure", has=dashboard.page.get_by_text("late", exact=True))
    assert figure.locator("circle").count() == 12
    assert figure.locator("circle.hollow").count() == 1
    assert len(figure.locator("polyline").get_attribute("points").split()) == 12
    assert figure.locator(".caveats li").all_text_contents() == [
        "Mar 2 to Mar 3 no variation",
        "Mar 4 pooled days",
    ]
    figure.get_by_text("Daily figures").click()
    days = dashboard.read_table("late by day")
    assert_shows(days["Mar 3"]["Difference"], [])
    assert_shows(days["Mar 15"]["Difference"], [1.6, -1.6, 4.8])


def test_a_phase_is_marked_between_the_days_that_it_separates(dashboard):
    dashboard.open(build_fragment("winner", "trends"))
    assert dashboard.read_table("Phases")["Phase 2"]["From"] == "Mar 7, 2026"
    figure = dashboard.page.locator("figure").first
    marker_x = float(figure.locator(".marker").get_attribute("x1")[:-1])
    point_xs = figure.locator("circle").evaluate_all(
        "points => points.map(point => parseFloat(point.getAttribute('cx')))"
    )
    assert sum(x < marker_x for x in point_xs) == 5


def test_segments_come_with_a_statement_of_whether_they_differ(dashboard):
    dashboard.open(build_fragment("winner", "segments"))
    assert dashboard.get_text(".summary") == "The effect differs by platform for revenue."
    revenue, retention = dashboard.list_texts(".card .help")
    assert revenue.startswith("The effect differs between segments")
    assert retention.startswith("No evidence that the effect differs")
    assert dashboard.read_table("revenue · b by platform")["phone"]["Control units"] == "9,000"


@pytest.mark.parametrize(
    ("experiment_id", "expected_state", "expected_text"),
    [
        ("failed", "Unreliable", "can't be trusted, because the arms' sizes don't match"),
        ("blocked", "Unreliable", "can't be trusted, because a definition is invalid"),
        ("accepted", "Known issue", "The arms' sizes don't match the planned split (bots)."),
        ("empty", "Warning", "Nobody is enrolled."),
    ],
)
def test_an_experiment_has_one_trust_state_on_every_view(
    dashboard, experiment_id, expected_state, expected_text
):
    dashboard.open(f"experiments?query={experiment_id}")
    assert dashboard.get_text("td[data-title='Data health'] .label") == expected_state
    for view in EXPERIMENT_VIEWS:
        dashboard.open(build_fragment(experiment_id, view))
        assert dashboard.get_text("h1 + .help .label") == expected_state
        assert expected_text in dashboard.get_text(".trust")
        assert not re.search("sample_ratio|segment_by|regression_adjusted", dashboard.get_text())


def test_an_acknowledged_check_does_not_count_as_passing(dashboard):
    dashboard.open(build_fragment("accepted", "health"))
    assert "1 of 2 checks pass, with 1 known issue." in dashboard.get_text()
    assert dashboard.read_table("Findings")["Sample ratio"]["Status"] == "Known issue"


def test_unreliable_segments_are_not_said_to_differ(dashboard):
    dashboard.open(build_fragment("failed", "segments"))
    assert "can't be told while the results are unreliable" in dashboard.get_text(".summary")
    assert "The effect differs" not in dashboard.get_text()


def test_the_report_has_the_hypothesis_dates_decision_changes_and_caveats(dashboard):
    dashboard.open(build_fragment("winner", "report"))
    summary = dict(zip(dashboard.list_texts("dt"), dashboard.list_texts("dd"), strict=True))
    assert summary["Hypothesis"] == HYPOTHESIS
    assert summary["Dates"] == "Mar 2, 2026 to Mar 15, 2026. Data through Mar 15, 2026."
    assert "After the start, the goals changed on 2026-03-07." in summary["Decision"]
    change = dashboard.read_table("Changes")["Goals"]
    assert [change[title] for title in ("Date", "Before", "After")] == [
        "Mar 7, 2026",
        "late, errors",
        "revenue",
    ]
    assert "The band narrows on a planned last day" in dashboard.get_text()
    dashboard.open(build_fragment("accepted", "report"))
    assert "(bots)" in dashboard.list_texts("dd")[-1]


@pytest.mark.parametrize("view", [None, "report"])
def test_a_plan_says_how_many_weeks_reach_80_percent_power(dashboard, view):
    dashboard.open(build_fragment("upcoming", view))
    assert dashboard.list_texts("figcaption strong") == ["revenue", MARKUP, "latency"]
    assert dashboard.list_texts(".plan .summary") == [
        "It takes 4 weeks to reach 80% power for a lift of 2%.",
        "8 weeks are not enough to reach 80% power for a lift of 2%.",
    ]
    weeks = dashboard.read_table("Plan for latency")
    assert list(weeks) == ["1 week", *(f"{week} weeks" for week in range(2, 9))]
    titles = ("Units", "Power")
    assert [weeks["8 weeks"][title] for title in titles] == ["56,000", "79.7%"]
    assert {weeks["1 week"][title] for title in titles} == {"\N{EN DASH}"}


def test_a_plan_plots_every_week_against_the_target_lift(dashboard):
    dashboard.open(build_fragment("upcoming"))
    plot = dashboard.page.get_by_role("img", name="Detectable lift of revenue")
    zero, target = (
        float(plot.locator(selector).first.get_attribute("y1")[:-1])
        for selector in (".zero", ".reference")
    )
    point_ys = plot.locator("circle").evaluate_all(
        "points => points.map(point => parseFloat(point.getAttribute('cy')))"
    )
    lifts = [0.02 * (y - zero) / (target - zero) for y in point_ys]
    assert lifts == pytest.approx([0.04 / week**0.5 for week in range(1, 9)])
    assert plot.locator(".hollow").count() == 2
    plot.hover(position={"x": 3, "y": 50})
    assert dashboard.get_text(".readout") == "Detectable lift in 1 week: 4.0%"
    dashboard.page.mouse.move(0, 0)
    assert dashboard.get_text(".readout") == "Detectable lift in 8 weeks: 1.4%"


def test_a_plan_explains_its_caveats_and_a_missing_baseline(dashboard):
    dashboard.open(build_fragment("upcoming"))
    assert dashboard.get_text("figcaption .detail") == f"goal · baseline from {SCRIPT}"
    assert dashboard.list_texts(".caveats li") == [
        "note 1 shorter than the minimum duration, so it can't ship",
        "note 2 the baseline has caveats: few units, pooled; "
        "a rough estimate, because units are measured for longer than in the baseline",
        "note 1 no unit has been enrolled long enough to count",
    ]
    assert dashboard.list_texts(".plan:not(:has(svg, table)) > p") == [
        f"It can't be planned: there is no baseline. It needs {MARKUP} to have results."
    ]
    assert dashboard.page.locator("b, i").count() == 0


def test_a_planned_experiment_without_a_goal_says_that_it_has_no_plan(dashboard):
    dashboard.open(build_fragment("without_goal"))
    assert "There is no plan." in dashboard.get_text()


def test_a_percentile_cap_is_shown_with_its_metric(dashboard):
    dashboard.open(build_fragment("winner"))
    revenue = dashboard.read_table("Goals of b")["revenue"]
    assert revenue["Metric"] == "revenue total per unit · capped at 1,200 USD"
    others = dashboard.read_table("Other metrics of b")
    assert others["tiny_limit"]["Metric"].endswith("ratio to a_visits · capped at 0.25")
    assert "capped" not in others["a_visits"]["Metric"]


def test_a_metric_of_a_variant_has_a_link_that_the_tabs_keep(dashboard):
    dashboard.open(build_fragment("guardrail"))
    dashboard.page.get_by_label("Guardrails of c").get_by_role("link", name="latency").click()
    dashboard.wait_until_rendered()
    assert dashboard.page.url.endswith("guardrail?variant=c&metric=latency")
    assert dashboard.list_texts("h2") == ["c against control", "Over time"]
    dashboard.page.get_by_role("link", name="Over time").click()
    dashboard.wait_until_rendered()
    assert dashboard.list_texts("figcaption strong") == ["latency"]


@pytest.mark.parametrize(
    ("query", "expected_id"),
    [("free ship", "free_shipping"), ("OVER_25", "free_shipping"), ("shorter form", "winner")],
)
def test_search_matches_words_of_ids_variants_and_hypotheses(dashboard, query, expected_id):
    dashboard.open("experiments")
    dashboard.page.get_by_role("searchbox").fill(query)
    assert dashboard.list_texts("tbody th > a") == [expected_id]


def test_a_tap_selects_a_day_on_a_chart_whose_axis_has_a_unit(browser, synthetic_page):
    with open_dashboard(browser, synthetic_page, PHONE_WIDTH, has_touch=True) as dashboard:
        dashboard.open(build_fragment("winner", "trends") + "&scale=difference")
        dashboard.page.locator(".trend > svg").first.tap(position={"x": 3, "y": 50})
        assert dashboard.get_text(".readout").startswith("Difference on Mar 2:")
        assert dashboard.list_texts(".unit")[:3] == ["USD", "pp", "events per unit"]


def test_a_survey_has_estimates_comparisons_and_coefficients(dashboard):
    dashboard.open("surveys")
    assert dashboard.read_table("Surveys")["staff"]["Total ε"] == "2.08"
    dashboard.open("survey/staff")
    assert "90% confidence intervals" in dashboard.get_text()
    assert "Some answers were forced to yes or no" in dashboard.get_text()
    estimates = dashboard.read_table("Estimates for burnout")
    assert estimates["Everyone"]["Share of yes"] == "30.0% (25.0% to 35.0%)"
    assert_shows(estimates["team: (suppressed)"]["Share of yes"], [])
    comparison = dashboard.read_table("Comparisons for burnout")["team: sales against ops"]
    assert_shows(comparison["Difference"], [22, 15, 29])
    assert comparison["Finding"] == "Higher"
    tenure = dashboard.read_table("Coefficients for burnout")["tenure"]
    assert_shows(tenure["Odds ratio"], [1.2461, 1.1618, 1.3364])


def test_a_survey_mean_and_its_comparison_are_in_the_units_of_the_answer(dashboard):
    dashboard.open("survey/staff")
    [estimate] = dashboard.read_table("Estimates for days_ill").values()
    [comparison] = dashboard.read_table("Comparisons for days_ill").values()
    for text in (estimate["Mean"], comparison["Difference"]):
        assert_shows(text, [1.4, 0.7, 2.1])


@pytest.mark.parametrize(
    ("question_id", "expected_waves"),
    [
        ("dated", ["Baseline", "4 Mar 2026", "2 Nov 2026"]),
        ("numbered", ["9", "10"]),
        ("ambiguous", ["01/02/2026", "02/01/2026"]),
    ],
)
def test_waves_are_in_chronological_order(dashboard, question_id, expected_waves):
    dashboard.open("survey/tracker")
    for title in ("Estimates", "Comparisons", "Coefficients"):
        selector = f"[aria-label='{title} for {question_id}'] [data-title=Wave]"
        assert dashboard.list_texts(selector) == expected_waves


def test_retention_lists_overdue_event_names_first(dashboard):
    dashboard.open("retention")
    rows = dashboard.read_table("Retention by event name")
    assert [(name, row["Overdue"]) for name, row in rows.items()] == [
        (MARKUP, "3 days"),
        ("visit", "No"),
    ]
    assert rows["visit"]["Deletable through"] == "Mar 1, 2026"


@pytest.mark.parametrize(
    "fragment",
    [
        "experiment/gone",
        "experiment/100%",
        "experiment",
        "experiment/winner?view=gone",
        "experiment/winner?metric=gone",
        "experiment/winner?variant=gone",
        "survey/gone",
        "constructor",
    ],
)
def test_a_link_to_something_that_is_gone_says_not_found(dashboard, fragment):
    dashboard.open(fragment)
    assert dashboard.get_text("h1") == "Not found"


def test_names_with_markup_stay_text(dashboard):
    dashboard.open("experiments")
    dashboard.page.get_by_role("link", name=SCRIPT).click()
    dashboard.page.get_by_role("link", name="Report").click()
    dashboard.wait_until_rendered()
    assert dashboard.get_text("h1") == SCRIPT
    assert dashboard.page.title() == f"{SCRIPT} · Report · unlinked"
    assert list(dashboard.read_table(f"Goals of {MARKUP}")) == [MARKUP]
    assert dashboard.page.locator("b, i").count() == 0


def test_the_back_button_restores_the_view_its_filter_and_its_scroll_offset(dashboard):
    page = dashboard.page
    dashboard.open("experiments")
    page.get_by_role("searchbox").fill("C")
    link = page.get_by_role("link", name="many_charts")
    link.scroll_into_view_if_needed()
    scroll_offset = page.evaluate("scrollY")
    assert scroll_offset > 0
    link.click()
    page.get_by_role("link", name="Health", exact=True).click()
    expect(page.locator("h2")).to_have_text("Health")

    page.go_back()
    expect(page.locator("h2")).to_have_text("b against control")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("C")
    assert "winner" not in dashboard.get_text()
    assert page.evaluate("scrollY") == scroll_offset

    page.go_forward()
    page.reload()
    expect(page.locator("h1")).to_have_text("many_charts")


def test_the_keyboard_reaches_experiments_tabs_and_definitions(dashboard):
    page = dashboard.page
    focused = page.locator(":focus")

    def activate(text):
        for _ in range(30):
            page.keyboard.press("Tab")
            if focused.text_content() == text:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {text}")

    dashboard.open("experiments?query=winner")
    activate("winner")
    expect(page.locator("h1:focus")).to_have_text("winner")
    activate("Over time")
    expect(page.locator("[aria-current]:focus")).to_have_text("Over time")
    activate("lift")
    expect(page.locator(":popover-open")).to_contain_text("a share of the control's value")
    page.keyboard.press("Escape")
    expect(page.locator(":popover-open")).to_have_count(0)
