"""Data that breaks without an error is blocked or flagged, repaired or acknowledged.

All scenarios share three runs: through day 2, through day 4, and after the operator's response.
"""

import json
import re
from dataclasses import dataclass

import pandas as pd
import pytest
from quality.scenarios import (
    BLOCKED,
    CLEAN,
    FLAGGED,
    build_dataset,
    generate_scenarios,
)
from support.datasets import DAY, get_date, get_time
from support.oracle import compute_estimates
from support.project import CHECKOUT, Outcome, Project

BLOCKED_LATER = {
    "updated": (3, "updated_events"),
    "purged_replay": (3, "duplicate_events"),
    "year_2062": (None, "unreadable_input"),
}
REPAIRED = ("float_ids", "name_case", "replay")
NOTE = "the tracker's bug; known"


@dataclass
class Snapshot:
    outcome: Outcome
    results: pd.DataFrame
    health: pd.DataFrame
    errors: pd.DataFrame
    decisions: pd.DataFrame


@dataclass
class Runs:
    project: Project
    scenarios: dict
    blocked: Snapshot
    answered: Snapshot


def run_through(project, number):
    outcome = project.dbt("run", through=get_date(number), check=False)
    assert outcome.statuses["unlinked_readout"] == "success", outcome.log
    queries = [
        ("from experiment_results where method = 'cluster'", ["experiment_id"]),
        ("from experiment_health", ["experiment_id", "check_name"]),
        ("from unlinked_run_report where is_hold", ["experiment_id"]),
        ("from experiment_decisions", ["experiment_id"]),
    ]
    return Snapshot(outcome, *(project.frame(q).set_index(key).sort_index() for q, key in queries))


def acknowledge(project, check=True, **arguments):
    return project.dbt(
        "run-operation", "unlinked.acknowledge", "--args", json.dumps(arguments), check=check
    )


def compute_effect(scenario, through=4):
    dataset = build_dataset([scenario])
    estimates = compute_estimates(dataset, "revenue", get_date(through), scenario.name).estimate
    return estimates["b"] - estimates["a"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    project, scenarios = Project(tmp_path_factory.mktemp("quality")), generate_scenarios()
    dataset = build_dataset(scenarios.values())
    events = dataset["events"]
    is_second_day = events.loaded_at.dt.date == get_date(2)
    is_late_half = is_second_day & (events.event_name == "late_half") & (events.index % 2 == 0)
    project.load(**dataset | {"events": events[(events.loaded_at < get_time(3)) & ~is_late_half]})
    project.dbt("run", "--select", "+unlinked_store", through=get_date(2))

    # Two names are purged, and a run records that before rows land for their day 2.
    is_purged = events.event_name.isin(["purged_replay", "late_half"]) & (
        events.loaded_at < get_time(3)
    )
    project.load(events=events[(events.loaded_at < get_time(3)) & ~is_purged])
    project.dbt("run", "--select", "unlinked_store", through=get_date(2))
    is_kept = ~is_purged | is_late_half | is_second_day & (events.event_name == "purged_replay")
    is_updated = is_second_day & (events.event_name == "updated") & (events.index % 2 == 0)
    events.loc[is_updated, "loaded_at"] += DAY
    is_misdated = (events.loaded_at.dt.date == get_date(3)) & (events.event_name == "year_2062")
    events.loc[is_misdated, "loaded_at"] += 13149 * DAY
    project.load(events=events[is_kept])
    blocked = run_through(project, 4)

    is_replayed = f"loaded_at::date = '{scenarios['replay'].get_date(3)}'"
    project.sql(f"""
        update raw.events set unit_id = replace(unit_id, '.0', '');
        update raw.events set event_name = 'name_case' where event_name = 'Name_Case';
        create or replace table raw.events as
            select distinct * from raw.events where {is_replayed}
            union all from raw.events where not {is_replayed}
    """)
    acknowledge(project, check_name="missing_values", experiment_id="null_values", note=NOTE)
    acknowledge(project, check_name="placeholder_unit_id", experiment_id="nil_id")
    acknowledge(project, check_name="multiple_variants", experiment_id="restart")
    return Runs(project, scenarios, blocked, run_through(project, 4))


@pytest.mark.parametrize("name", [*BLOCKED, *BLOCKED_LATER])
def test_a_fault_blocks_its_day_and_names_the_cause(runs, name):
    scenario, snapshot = runs.scenarios[name], runs.blocked
    first_day, check_name = BLOCKED[name][1:] if name in BLOCKED else BLOCKED_LATER[name]
    errors = snapshot.errors.loc[[name]]
    assert errors.check_name.tolist() == [check_name]
    assert snapshot.health.status[name, check_name] == "fail"
    assert errors.message.item() in snapshot.outcome.log or "More are in" in snapshot.outcome.log
    assert snapshot.decisions.decision[name] == "unhealthy"
    if first_day is not None:
        assert errors.from_date.item().date() == scenario.get_date(first_day)
        assert "likely" in errors.message.item()
    if first_day == 1:
        assert name not in snapshot.results.index
    else:
        row = snapshot.results.loc[name]
        assert row.as_of_date.date() == scenario.get_date(2)
        assert row.status_severity == "error" and check_name in row.status


def test_no_message_shows_a_value_from_the_inputs(runs):
    text = runs.blocked.outcome.log + " ".join(runs.blocked.health.message)
    assert not [
        value for value in ("<nil>", "d41d8cd9", "user:", "order_completed") if value in text
    ]


@pytest.mark.parametrize("name", FLAGGED)
def test_a_fault_that_blocking_would_not_save_is_flagged(runs, name):
    check_name, snapshot = FLAGGED[name][1], runs.blocked
    assert name not in snapshot.errors.index
    assert snapshot.health.status[name, check_name] != "pass"
    assert check_name in snapshot.results.status_codes[name].split("|")


@pytest.mark.parametrize("name", [*CLEAN, "late_half"])
def test_unusual_but_complete_data_is_exact_and_ok(runs, name):
    row = runs.blocked.results.loc[name]
    assert row.status == "ok"
    assert row.effect == pytest.approx(compute_effect(runs.scenarios[name]))
    assert set(runs.blocked.health.loc[name].status) == {"pass"}


@pytest.mark.parametrize("name", REPAIRED)
def test_a_repaired_day_is_rolled_without_a_caveat(runs, name):
    scenario = runs.scenarios[name]
    events = scenario.events.drop_duplicates()
    scenario.events = events.assign(unit_id=events.unit_id.str.removesuffix(".0"), event_name=name)
    row = runs.answered.results.loc[name]
    assert (row.status, row.effect) == ("ok", pytest.approx(compute_effect(scenario)))


@pytest.mark.parametrize(
    ("name", "check_name"),
    [
        ("null_values", "missing_values"),
        ("nil_id", "placeholder_unit_id"),
        ("restart", "multiple_variants"),
    ],
)
def test_an_acknowledged_incident_passes_and_keeps_its_caveat(runs, name, check_name):
    row, health = runs.answered.results.loc[name], runs.answered.health.loc[name]
    assert row.as_of_date.date() == runs.scenarios[name].get_date(4)
    assert check_name in row.status and "acknowledged" in row.status
    assert row.status_severity == "warning"
    assert health.status[check_name] == "pass" and "fail" not in set(health.status)
    assert health.query("is_acknowledged").index.tolist() == [check_name]
    assert runs.answered.decisions.decision[name] != "unhealthy"


def test_an_acknowledgement_covers_only_its_own_experiment_and_days(runs):
    assert {"null_amounts", "anonymous_id"} <= set(runs.answered.errors.index)
    daily = runs.project.frame(
        "from experiment_results_daily where experiment_id = 'null_values' and method = 'cluster' "
        "order by as_of_date"
    )
    assert (daily.status == "ok").tolist() == [True, True, False, False]
    assert "the tracker's bug, known" in daily.status.iloc[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"check_name": "unreadable_input"}, "until its cause is fixed"),
        ({"check_name": "duplicate_event"}, "These can be: duplicate_events"),
        ({"check_name": "future_events", "experiment_id": "replay"}, "not reported for that"),
    ],
)
def test_acknowledge_refuses_what_it_cannot_accept(runs, arguments, message):
    query = "select count(*) from unlinked_acknowledgements"
    expected_count = runs.project.sql(query)
    outcome = acknowledge(runs.project, check=False, **arguments)
    assert not outcome.success and message in outcome.log
    assert runs.project.sql(query) == expected_count


def test_the_health_page_lists_the_registry_and_every_detector_exists(runs):
    page = (CHECKOUT / "docs/health.md").read_text()
    blocking_section = page.split("\n## ")[1]
    rows = re.findall(r"^\| `(\w+)` \| ?(warning|error|) \| ?(\w*) \| .* \|$", page, re.M)
    checks = runs.project.sql("from unlinked_checks")
    assert sorted((*row, f"| `{row[0]}` |" in blocking_section) for row in rows) == sorted(
        (c["check_name"], c["severity"] or "", c["acknowledgement"] or "", c["is_blocking"])
        for c in checks
    )
    paths = [*CHECKOUT.glob("macros/**/*.sql"), *CHECKOUT.glob("src/**/health/*.py")]
    names = {
        name for path in paths for name in re.findall(r"(?:macro|def) (\w+)", path.read_text())
    }
    assert {check["detector"] for check in checks} <= names
