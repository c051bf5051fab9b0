"""Decisions that are easy to get wrong, through dbt. Each case is an experiment."""

import numpy as np
import pandas as pd
import pytest
from metrics.daily_runs import assert_matches_oracle, fetch_results, run_daily
from support.datasets import generate_times, get_date

LAST_DAY = 14
SETTINGS = {"event_retention_days": 8}
CONVERSION = {"event_name": "order", "aggregation": "conversion", "window_end": "7d"}


def generate_timing_shift(rng, experiment_ids, daily_units):
    """30% of each arm converts within 7 days: b within 2, and a at any time."""
    size = len(experiment_ids) * daily_units * LAST_DAY
    assignments = pd.DataFrame(
        {
            "experiment_id": np.repeat(experiment_ids, daily_units * LAST_DAY),
            "unit_id": np.arange(size),
            "variant": rng.choice(["a", "b"], size),
            "assigned_at": generate_times(rng, np.arange(size) % LAST_DAY + 1),
        }
    )
    buyers = assignments[rng.random(size) < 0.3]
    seconds = rng.integers(0, np.where(buyers.variant == "b", 2, 7) * 86400)
    times = buyers.assigned_at + pd.to_timedelta(seconds, unit="s")
    events = buyers[["unit_id"]].assign(event_name="order", occurred_at=times, loaded_at=times)
    return assignments.assign(loaded_at=assignments.assigned_at), events


def build_dataset(experiments, metrics, assignments, events):
    """`experiments` maps an id to the cells that differ from the defaults."""
    defaults = {"starts_on": get_date(1), "pre_period_days": 0, "goal_metrics": "converted"}
    return {
        "experiments": pd.DataFrame(
            defaults | cells | {"experiment_id": name} for name, cells in experiments.items()
        ),
        "variants": pd.DataFrame(
            {"experiment_id": name, "variant": arm, "is_control": arm == "a"}
            for name in experiments
            for arm in "ab"
        ),
        "metrics": pd.DataFrame(metrics),
        "assignments": assignments,
        "events": events,
    }


@pytest.fixture(scope="module")
def outcome(metrics_project):
    """Runs through day 5, edits the definitions, and runs through day 6 and the last day."""
    assignments, events = generate_timing_shift(np.random.default_rng(0), [""], 1000)
    # Every unit of b has a bonus, and a tenth of those of a.
    recipients = assignments.query("variant == 'b' or unit_id % 10 == 0")
    bonuses = recipients[["unit_id", "loaded_at"]].assign(
        event_name="bonus", occurred_at=recipients.assigned_at
    )
    experiments = {
        "whole": {},
        "open": {"goal_metrics": "opened"},
        "misspelled": {"goal_metrics": "bonus", "guardrail_metrics": "errors"},
        "swapped": {"guardrail_metrics": "rate"},
        "held": {"goal_metrics": "bonus"},
        "planned": {"starts_on": get_date(LAST_DAY + 10), "description": "It's <b>better</b>"},
    }
    orders = {"event_name": "order", "aggregation": "count"}
    metrics = [
        {"metric": "converted", **CONVERSION},
        {"metric": "bonus", "event_name": "bonus", "aggregation": "count"},
        {"metric": "opened", "experiment_id": "open", "include_open_windows": "true", **CONVERSION},
        {"metric": "errors", "experiment_id": "misspelled", **orders, "event_name": "eror"},
        {
            "metric": "rate",
            "experiment_id": "swapped",
            **CONVERSION,
            "non_inferiority_margin": "2%",
        },
        {"metric": "orders", "experiment_id": "held", **orders, "window_end": "7d"},
    ]
    assignments = pd.concat(
        assignments.assign(experiment_id=name) for name in list(experiments)[:-1]
    )
    dataset = build_dataset(experiments, metrics, assignments, pd.concat([events, bonuses]))
    project = metrics_project
    project.reset()
    project.load(**dataset)
    project.dbt("run", "--select", "+unlinked_store", through=get_date(5), **SETTINGS)

    for update in (
        "experiments set goal_metrics = 'bonus' where experiment_id = 'swapped'",
        "experiments set goal_metrics = 'bonus' where experiment_id = 'planned'",
        "metrics set non_inferiority_margin = '0.25' where metric = 'rate'",
        "metrics set window_end = 'soon' where metric = 'orders'",
        # The store now holds what release 0.2.0 stored, which had no such column.
        "metrics set include_open_windows = null",
    ):
        project.sql(f"update raw.{update}")
    project.sql(
        "insert into raw.metrics (metric, experiment_id, event_name, aggregation) "
        "values ('added', 'whole', 'bonus', 'count')"
    )
    project.dbt("run", "--select", "+unlinked_store", through=get_date(6), **SETTINGS)
    project.dbt("run", through=get_date(LAST_DAY), check=False, **SETTINGS)
    return {
        "dataset": dataset,
        "results": fetch_results(project),
        "changes": project.sql("from experiment_changes order by all"),
        "holds": project.sql("select message from unlinked_run_report where is_hold"),
        **{
            name: {row["experiment_id"]: row for row in project.sql(f"from experiment_{name}")}
            for name in ("decisions", "summaries")
        },
    }


def test_converting_sooner_is_no_effect(outcome):
    result = outcome["results"].loc["whole", "converted"]
    assert_matches_oracle(result, outcome["dataset"], get_date(LAST_DAY))
    assert result.lift_ci_lower < 0 < result.lift_ci_upper
    assert outcome["decisions"]["whole"]["decision"] == "continue"


def test_a_metric_that_was_stored_with_open_windows_goes_on_and_does_not_ship(outcome):
    result = outcome["results"].loc["open", "opened"]
    assert_matches_oracle(result, outcome["dataset"], get_date(LAST_DAY))
    assert result.decision_lift_ci_lower > 0
    reason = outcome["decisions"]["open"]["decision_reason"]
    assert reason == "Keep it running: the goal opened is complete for only 50% of its units."


def test_a_guardrail_without_events_does_not_pass(outcome):
    row = outcome["decisions"]["misspelled"]
    assert row["decision"] == "continue"
    assert row["decision_reason"].endswith("but the guardrail errors has no data.")


def test_changes_are_listed_once_in_the_users_units(outcome):
    assert [tuple(row.values()) for row in outcome["changes"]] == [
        ("swapped", get_date(6), "rate", "non_inferiority_margin", "2%", "25%"),
        ("swapped", get_date(6), None, "goal_metrics", "converted", "bonus"),
        ("whole", get_date(6), "added", "metric", None, "added"),
    ]


def test_a_decision_says_that_its_goals_and_margins_changed(outcome):
    row = outcome["decisions"]["swapped"]
    assert row["decision"] == "ship"
    assert row["decision_reason"].endswith(
        f"After the start, the goals changed on {get_date(6)}, "
        f"and the margin of rate changed on {get_date(6)}."
    )


def test_a_held_secondary_metric_is_named_and_leaves_the_decision_alone(outcome):
    [hold] = outcome["holds"]
    assert "window_end" in hold["message"]
    assert outcome["decisions"]["held"]["decision"] == "ship"
    assert "changed" not in outcome["decisions"]["held"]["decision_reason"]
    summary = outcome["summaries"]["held"]
    assert summary["trust_state"] == "partly_unreliable"
    assert summary["trust_reason"].startswith("The results for orders can't be trusted")


def test_an_experiment_that_starts_in_ten_days_is_planned(outcome):
    assert outcome["decisions"]["planned"]["decision"] == "not_started"
    summary = outcome["summaries"]["planned"]
    assert (summary["stage"], summary["description"]) == ("planned", "It's <b>better</b>")


def test_a_window_across_a_change_of_clocks_needs_one_more_day_and_is_then_exact(metrics_project):
    """New York's clocks go forward on day 7, so some windows of day 1 close on day 9."""
    assignments, events = generate_timing_shift(np.random.default_rng(2), ["exp"], 1000)
    metrics = [{"metric": "converted", **CONVERSION}]
    dataset = build_dataset({"exp": {}}, metrics, assignments, events)
    zone = "America/New_York"
    metrics_project.reset()
    run_daily(metrics_project, dataset, [8, 9], timezone=zone, event_retention_days=9)
    [(_, result)] = fetch_results(metrics_project).iterrows()
    assert_matches_oracle(result, dataset, get_date(9), zone)

    command = ["run", "--select", "unlinked_store"]
    metrics_project.dbt(*command, through=get_date(10), timezone=zone, **SETTINGS)
    [hold] = metrics_project.sql("select message from unlinked_run_report where is_hold")
    assert hold["message"].startswith("It needs 9 days of its events")


@pytest.mark.long
def test_a_treatment_that_only_shifts_timing_ships_at_most_5_percent_of_the_time(metrics_project):
    experiment_ids = [f"e{number}" for number in range(200)]
    dataset = build_dataset(
        {name: {"ends_on": get_date(LAST_DAY)} for name in experiment_ids},
        [{"metric": "converted", **CONVERSION}],
        *generate_timing_shift(np.random.default_rng(1), experiment_ids, 200),
    )
    metrics_project.reset()
    metrics_project.load(**dataset)
    metrics_project.dbt("run", through=get_date(LAST_DAY), **SETTINGS)
    decisions = metrics_project.frame("from experiment_decisions")
    days = metrics_project.frame("from experiment_results_daily where is_primary")
    # A team that reads every day ships on the first one whose interval is above 0.
    shipped_ids = set(days[days.decision_ci_lower > 0].experiment_id)
    shipped_ids |= set(decisions[decisions.decision == "ship"].experiment_id)
    print(f"{len(shipped_ids)} of {len(experiment_ids)} shipped on some day")
    assert days.dropna(subset="decision_ci_lower").experiment_id.nunique() == len(experiment_ids)
    assert len(shipped_ids) <= 0.05 * len(experiment_ids)
