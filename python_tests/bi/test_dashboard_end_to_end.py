"""The page of a real `dbt build`, against its exported tables."""

import duckdb
import pytest
from bi.browser import (
    DESKTOP_WIDTH,
    PHONE_WIDTH,
    assert_shows,
    build_fragment,
    open_dashboard,
    write_dashboard,
)
from bi.names import EXPORT, MARKUP, SCRIPT

from unlinked.dashboard.payload import build_payload
from unlinked.dashboard.source import open_source
from unlinked.relations import read_rows

ROLE_TITLES = {"goal": "Goals", "guardrail": "Guardrails", "secondary": "Other metrics"}


@pytest.fixture(scope="module")
def export_directory(published):
    return published.database.parent / EXPORT


@pytest.fixture(scope="module")
def read_export(export_directory):
    def read(name, **values):
        path = str(export_directory / f"{name}.parquet")
        rows = read_rows(duckdb.read_parquet(path, hive_partitioning=False))
        matches = [row for row in rows if values.items() <= row.items()]
        assert matches
        return matches

    return read


@pytest.fixture(scope="module", params=[DESKTOP_WIDTH, PHONE_WIDTH])
def dashboard(request, browser, export_directory, tmp_path_factory):
    path = write_dashboard(export_directory, tmp_path_factory.mktemp("page"))
    with open_dashboard(browser, path, request.param) as dashboard:
        yield dashboard


def assert_shows_estimate(cells, row, prefix="decision"):
    for title, column, scale in (("Difference", "effect", 1), ("Lift", "lift", 100)):
        interval = f"{prefix}_lift_ci" if column == "lift" else f"{prefix}_ci"
        values = [row[column], row[f"{interval}_lower"], row[f"{interval}_upper"]]
        assert_shows(cells[title], [value for value in values if value is not None], scale)


def test_the_overview_shows_the_exported_decisions(dashboard, read_export):
    dashboard.open("experiments")
    rows = dashboard.read_table("Needs attention") | dashboard.read_table("Ready to close")
    assert list(rows) == ["skewed", SCRIPT]
    assert rows["skewed"]["Decision"].startswith("Fix the data")
    assert rows[SCRIPT]["Decision"].startswith("Ship")
    for decision in read_export("experiment_decisions"):
        assert decision["decision_reason"] in rows[decision["experiment_id"]]["Decision"]


@pytest.mark.parametrize("experiment_id", [SCRIPT, "skewed"])
def test_results_and_health_equal_the_export(dashboard, read_export, experiment_id):
    dashboard.open(build_fragment(experiment_id, "report"))
    assert dashboard.measure_overflow() == 0
    keys = {"experiment_id": experiment_id, "is_primary": True, "segment_name": "all"}
    for row in read_export("experiment_results", **keys):
        title = ROLE_TITLES[row["metric_role"]]
        cells = dashboard.read_table(f"{title} of {MARKUP}")[row["metric"]]
        assert_shows(cells["Control"], [row["control_mean"]])
        assert_shows(cells["Variant"], [row["treatment_mean"]])
        if experiment_id == "skewed":
            assert cells["Verdict"] == "Unreliable"
            assert "sample ratio failed" in dashboard.get_text()
        else:
            assert_shows_estimate(cells, row)
            assert cells["Verdict"] == ("Better" if title == "Goals" else "No clear change")
    checks = dashboard.read_table("Checks that pass")
    if experiment_id == "skewed":
        checks |= dashboard.read_table("Findings")
    for check in read_export("experiment_health", experiment_id=experiment_id):
        assert (
            checks[check["check_name"].replace("_", " ").capitalize()]["Details for the data team"]
            == check["message"]
        )


def test_daily_figures_equal_the_export(dashboard, read_export):
    dashboard.open(build_fragment(SCRIPT, "trends"))
    dashboard.page.get_by_text("Daily figures").first.click()
    days = dashboard.read_table("revenue by day")
    keys = {"experiment_id": SCRIPT, "metric": "revenue", "is_primary": True, "segment_name": "all"}
    rows = read_export("experiment_results_daily", **keys)
    assert len(days) == len(rows)
    for row in rows:
        assert_shows_estimate(days[f"Mar {row['as_of_date'].day}"], row)


def test_segments_show_their_sizes_and_an_empty_one_has_no_estimate(dashboard, read_export):
    dashboard.open(build_fragment(SCRIPT, "segments"))
    segments = dashboard.read_table(f"revenue · {MARKUP} by device")
    keys = {"experiment_id": SCRIPT, "metric": "revenue", "is_primary": True}
    for row in read_export("experiment_results", **keys, segment_name="device"):
        cells = segments[row["segment_value"]]
        assert_shows(cells["Control units"], [row["control_units"]])
        assert_shows(cells["Variant units"], [row["treatment_units"]])
        assert_shows_estimate(cells, row, "sequential")
    assert (segments["other"]["Control units"], segments["other"]["Lift"]) == ("0", "No estimate")


def test_a_survey_equals_the_export(dashboard, read_export):
    dashboard.open("surveys")
    dashboard.page.get_by_role("link", name=MARKUP).click()
    cells = dashboard.read_table(f"Estimates for {SCRIPT}")["Everyone"]
    [row] = read_export("survey_results")
    # 38% said yes under Warner's design at 0.8, so the share is 30% and epsilon is ln 4.
    assert_shows(cells["Share of yes"], [0.3, row["ci_lower"], row["ci_upper"]], scale=100)
    assert "ε per answer: 1.39" in dashboard.get_text()


def test_the_warehouse_gives_the_same_payload_as_its_export(published, export_directory):
    payloads = []
    for path in (published.database, export_directory):
        with open_source(path, None, {"experiment": [], "survey": []}) as source:
            payloads.append(build_payload(source))
    from_warehouse, from_export = payloads
    assert from_warehouse.details == from_export.details
    assert from_warehouse.index == from_export.index | {"exported_at": {}}
