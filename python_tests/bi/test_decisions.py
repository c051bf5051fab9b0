"""The models of verdicts, decisions and summaries, over estimates with chosen figures."""

import shutil
from datetime import date

import duckdb
import pytest
from bi.scenarios import GOAL, NO_EVENTS, SUSPECT, declare_guardrail
from bi.synthetic import Export

from unlinked.relations import read_rows

DAY_MICROS = 86_400_000_000
# The last rolled day is 2026-03-15, and the target lift is 2%. Each metric is (lift, half-width).
BETTER, WORSE, FLAT, OPEN = (0.05, 0.04), (-0.05, 0.04), (0.0, 0.01), (0.0, 0.03)
FEW = {"status_codes": "few_contributors", "status_severity": "warning"}
WEEK = {"window_end_micros": 7 * DAY_MICROS}
WHOLE_WEEK = WEEK | {"entry_offset_micros": 7 * DAY_MICROS - 1}
NO_DECISION_INTERVAL = {
    f"decision_{part}ci_{limit}": None for part in ("", "lift_") for limit in ("lower", "upper")
}
EMPTY = NO_DECISION_INTERVAL | NO_EVENTS
NO_UNITS = EMPTY | {"effect": None, "control_units": 0, "treatment_units": 0}


def define_case(goal, guardrail=None, margin=0.02, experiment=None, **goal_columns):
    """`guardrail` may have a third item, the columns that it overrides."""
    metrics = [("m", *goal, GOAL | goal_columns)]
    if guardrail:
        lift, half_width, *columns = guardrail
        metrics.append(("g", lift, half_width, declare_guardrail(margin) | dict(*columns)))
    return experiment or {}, metrics


def end_on(day, **columns):
    return {"ends_on": date(2026, 3, day), **columns}


DECISION_CASES = {
    "better": (define_case(BETTER), "ship"),
    "worse": (define_case(WORSE), "rollback"),
    "lower is better": (define_case(WORSE, desired_change="decrease"), "ship"),
    "higher is worse": (define_case(BETTER, desired_change="decrease"), "rollback"),
    "target ruled out": (define_case(FLAT), "futile"),
    "one of two goals open": (define_case(FLAT, (*OPEN, GOAL)), "continue"),
    "before min_days": (define_case(BETTER, experiment={"day_count": 6}), "continue"),
    "early harm": (define_case(WORSE, experiment={"day_count": 1}), "rollback"),
    "ended": (define_case(OPEN, experiment=end_on(15)), "inconclusive"),
    "no goal": (define_case(BETTER, metric_role="secondary"), "no_goal_metric"),
    "within margin": (define_case(BETTER, (-0.01, 0.005)), "ship"),
    "spans margin": (define_case(BETTER, (-0.01, 0.02)), "continue"),
    "beyond margin": (define_case(BETTER, (-0.05, 0.02)), "rollback"),
    "no margin": (define_case(BETTER, (-0.2, 0.3), None), "ship"),
    "harm with no margin": (define_case(BETTER, (-0.01, 0.005), None), "rollback"),
    "rising guardrail": (
        define_case(BETTER, (*BETTER, {"desired_change": "decrease"}), 0.005),
        "rollback",
    ),
    "empty guardrail": (define_case(BETTER, (*FLAT, EMPTY), None), "continue"),
    "empty guardrail with a margin": (define_case(BETTER, (*FLAT, EMPTY)), "continue"),
    "median of 0": (
        define_case(BETTER, (*FLAT, EMPTY | {"aggregation": "event_quantile"})),
        "ship",
    ),
    "no decision interval": (define_case(BETTER, **NO_DECISION_INTERVAL), "continue"),
    "few contributors rule out no lift": (define_case(FLAT, **FEW), "continue"),
    "few contributors prove no margin": (define_case(BETTER, (*FLAT, FEW)), "continue"),
    "few contributors show harm": (define_case(WORSE, **FEW), "rollback"),
    "open windows": (define_case(BETTER, completed_window_fraction=0.89), "continue"),
    "open windows, flat": (define_case(FLAT, completed_window_fraction=0.89), "continue"),
    "open guardrail windows": (
        define_case(BETTER, (*FLAT, {"completed_window_fraction": 0.5}), None),
        "continue",
    ),
    "closed windows": (define_case(BETTER, completed_window_fraction=0.9), "ship"),
    "error": (define_case(WORSE, **SUSPECT), "unhealthy"),
    "events without a unit": (
        define_case(
            BETTER,
            experiment={"checks": [("unattributed_events", "warn", "")]},
            status_codes="unattributed_events",
        ),
        "unhealthy",
    ),
    "acknowledged error": (define_case(BETTER, **SUSPECT | {"status_severity": "warning"}), "ship"),
    "secondary error": (
        define_case(BETTER, (*WORSE, SUSPECT | {"metric_role": "secondary"})),
        "ship",
    ),
    "invalid guardrail": (define_case(BETTER, (*FLAT, {"validation_error": "x"})), "unhealthy"),
}

# 30,000 units count, and 1,000 enroll a day. Each case has its days_needed and part of its outlook.
FAR = {"units_needed": 1_216_000}
CLOSED = {"enrollment_ends_on": date(2026, 3, 14)}
FORECAST_CASES = {
    "soon": (define_case(OPEN), 9, True, "in about 9 days."),
    "ends first": (
        define_case(OPEN, experiment=end_on(18), **FAR),
        1186,
        False,
        "It ends in 3 days, and is unlikely to give an answer: m needs about 1,220,000 units",
    ),
    "too slow": (define_case(OPEN, **FAR), 1186, False, "That would take 1,186 more days."),
    "enrollment closed": (
        define_case(OPEN, experiment=CLOSED, **FAR),
        None,
        False,
        "no new units are arriving",
    ),
    "nobody arrives": (
        define_case(OPEN, experiment={"daily_units": 0}, **FAR),
        None,
        False,
        "no new units are arriving",
    ),
    "activity accumulates": (
        define_case(OPEN, experiment=CLOSED),
        None,
        None,
        "more days of activity",
    ),
    "enrollment ends first": (
        define_case(OPEN, experiment={"enrollment_ends_on": date(2026, 3, 20)}),
        9,
        False,
        "enrollment ends on 2026-03-20",
    ),
    "the last look suffices": (
        define_case(OPEN, experiment=end_on(20), units_needed_at_end=34_000),
        5,
        True,
        "5 days, when it ends.",
    ),
    "the slower guardrail": (
        define_case(OPEN, (*OPEN, {"units_needed": 50_000})),
        20,
        True,
        "20 days",
    ),
    "only the guardrail": (
        define_case(BETTER, (*OPEN, {"units_needed": 32_000}), **FAR),
        2,
        True,
        "2 days",
    ),
    # The half-width must fall from 0.015 to 0.01, which takes 2.25 times the units.
    "between thresholds": (define_case((0.01, 0.015), units_needed=20_000), 38, True, "38 days"),
    "min_days": (define_case(BETTER, experiment={"day_count": 4}), 3, True, "3 days"),
    "launch day": (define_case(OPEN, experiment={"day_count": 1}), None, None, "too little data"),
    "whole windows": (
        define_case(OPEN, control_units=11_500, treatment_units=11_500, **WHOLE_WEEK),
        16,
        True,
        "16 days",
    ),
    "first windows": (
        define_case(OPEN, experiment={"day_count": 3}, **WHOLE_WEEK | NO_UNITS),
        None,
        None,
        "count on 2026-03-08",
    ),
    "window too long": (
        define_case(OPEN, experiment=end_on(6, day_count=3, min_days=1), **WHOLE_WEEK | NO_UNITS),
        None,
        False,
        "longer than the experiment",
    ),
    # 7,000 windows are open at any time, which is a tenth of 70,000.
    "open windows": (
        define_case(BETTER, completed_window_fraction=0.77, units_needed=100, **WEEK),
        40,
        True,
        "40 days",
    ),
    "windows open at the end": (
        define_case(
            BETTER, experiment=end_on(20), completed_window_fraction=0.77, units_needed=100, **WEEK
        ),
        40,
        False,
        "will still be open",
    ),
    "misspelled guardrail": (
        define_case(BETTER, (*FLAT, EMPTY), None),
        None,
        False,
        "Check its event name.",
    ),
}


@pytest.fixture(scope="module")
def read_model(published, tmp_path_factory):
    export = Export()
    for prefix, cases in (("", DECISION_CASES), ("forecast ", FORECAST_CASES)):
        for name, ((experiment, metrics), *_) in cases.items():
            export.add_experiment(prefix + name, **experiment)
            for metric, lift, half_width, columns in metrics:
                export.add_metric(metric, lift, half_width, **columns)
    for name, held_metric in (("held", None), ("secondary held", "s")):
        export.add_experiment(name, checks=[("definition", "fail", ""), ("held", "fail", "")])
        export.add_metric("m", *BETTER, **GOAL)
        export.add_metric("s", *BETTER)
        hold = {"check_name": "definition", "metric": held_metric, "is_hold": True}
        export.add_to_experiment("unlinked_run_report", **hold)
    database = export.load(shutil.copy(published.database, tmp_path_factory.mktemp("decisions")))
    with duckdb.connect(database) as connection:
        return {
            name: {row["experiment_id"]: row for row in read_rows(connection.table(name))}
            for name in ("experiment_decisions", "experiment_summaries")
        }.get


@pytest.mark.parametrize("name", DECISION_CASES)
def test_decision(read_model, name):
    row = read_model("experiment_decisions")[name]
    assert row["decision"] == DECISION_CASES[name][1], row["decision_reason"]
    assert row["decision_reason"].endswith(".")


@pytest.mark.parametrize("name", FORECAST_CASES)
def test_forecast(read_model, name):
    _, days_needed, is_reachable, outlook = FORECAST_CASES[name]
    row = read_model("experiment_decisions")[f"forecast {name}"]
    assert (row["decision"], row["days_needed"]) == ("continue", days_needed)
    assert row["is_decision_reachable"] is is_reachable
    assert outlook in row["outlook"]


def test_estimated_days_remaining_stop_at_the_end(read_model):
    rows = read_model("experiment_decisions")
    expected = {
        "forecast soon": 9,
        "forecast ends first": 3,
        "ended": 0,
        "better": 0,
        "error": None,
    }
    assert {name: rows[name]["estimated_days_remaining"] for name in expected} == expected


def test_a_hold_affects_the_decision_only_through_a_goal_or_guardrail(read_model):
    decisions, summaries = read_model("experiment_decisions"), read_model("experiment_summaries")
    assert [
        (decisions[name]["decision"], summaries[name]["trust_state"])
        for name in ("held", "secondary held", "better")
    ] == [("unhealthy", "unreliable"), ("ship", "partly_unreliable"), ("ship", "healthy")]
    assert summaries["secondary held"]["trust_reason"] == (
        "The results for s can't be trusted, because a definition is invalid, or changed after "
        "the start. No decision uses them."
    )
