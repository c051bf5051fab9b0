"""Five days of the routine in one project. Each case has its own experiment and event name."""

import pandas as pd
import pytest
from retention.routine import (
    DAY,
    Routine,
    concat_datasets,
    delay_rows,
    generate_dataset,
    get_date,
    get_day_numbers,
    get_time,
)

POLICY = {"assigned_late": 3, "orders": 30, "converted": 30}
CASES = (
    *("clean", "before_purge", "after_purge", "backfilled", "assigned_late", "assigned_too_late"),
    *("slipped", "erased", "accepted", "ended", "orders", "repeated", "converted"),
)


def generate_cases():
    cases = {name: generate_dataset(name) for name in CASES}
    for name, lands_on in [("before_purge", 2.5), ("after_purge", 3)]:
        events = cases[name]["events"]
        events.loc[events.loaded_at.between(get_time(2, 14), get_time(3)), "lands_on"] = lands_on

    assignments = cases["backfilled"]["assignments"]
    assignments.loc[assignments.lands_on < 4, ["loaded_at", "lands_on"]] = get_time(4), 4
    for name in ("assigned_late", "assigned_too_late"):
        assignments = cases[name]["assignments"]
        delay_rows(assignments, assignments.lands_on > 1, 1)
    cases["slipped"]["assignments"]["lands_on"] = 99

    cases["straggler"] = generate_dataset("straggler", ends_on=get_date(2))
    events = cases["straggler"]["events"]
    delay_rows(events, events.index == events.query("lands_on == 2").index[0], 2)

    orders = cases["orders"]
    orders["events"] = pd.concat([orders["events"], orders["events"].assign(event_name="click")])
    first = cases["repeated"]["assignments"]
    repeats = first.assign(
        assigned_at=first.assigned_at + DAY,
        loaded_at=first.loaded_at + DAY,
        lands_on=first.lands_on + 1,
    )
    cases["repeated"]["assignments"] = pd.concat([first, repeats])
    cases["converted"]["metrics"]["aggregation"] = "conversion"
    cases["converted"]["events"] = cases["converted"]["events"].sample(frac=0.3, random_state=0)
    return concat_datasets(*cases.values())


def declare_click_metrics(routine):
    """Adds a click metric to a running experiment, and a new experiment on the same units."""
    dataset = routine.dataset
    added = {
        role: dataset[role].query("experiment_id == 'orders'").assign(experiment_id="added")
        for role in ("experiments", "variants", "assignments")
    }
    routine.insert("raw.assignments", added["assignments"].query("lands_on <= 3"))
    added["metrics"] = pd.DataFrame(
        {"experiment_id": ["orders", "added"], "metric": "clicks"}
        | {"event_name": "click", "aggregation": "sum"}
    )
    routine.declare(**{role: pd.concat([dataset[role], rows]) for role, rows in added.items()})


@pytest.fixture(scope="module")
def routine(parsed_project):
    project = parsed_project
    project.reset()
    routine = Routine(project, generate_cases(), event_retention_days=POLICY)
    routine.run_days(1)
    routine.land(2)
    routine.roll()
    routine.land(2.5)
    routine.purge()
    routine.days_after_second_purge = {name: routine.list_source_days(name) for name in CASES}

    project.sql(
        "delete from raw.assignments where experiment_id = 'erased' and unit_id = 'unit-7'"
        " or experiment_id in ('accepted', 'ended') and unit_id[6:]::int < 230"
    )
    routine.run_days(3)
    routine.third_report = project.frame(
        "select experiment_id, check_name from unlinked_store_report where is_hold"
    )
    routine.third_retention = {name: routine.get_retention(name) for name in CASES}

    routine.operate(
        "acknowledge", experiment_id="accepted", check_name="assignments_changed", day=get_date(3)
    )
    experiments = routine.dataset["experiments"]
    experiments.loc[experiments.experiment_id == "ended", "ends_on"] = get_date(2)
    declare_click_metrics(routine)
    routine.run_days(4)
    routine.operate("purge_assignments", table="raw.assignments", confirm=True)
    routine.finish(5)
    routine.purge()
    return routine


@pytest.mark.parametrize(
    "name",
    [
        *("clean", "before_purge", "after_purge", "backfilled", "assigned_late"),
        *("straggler", "repeated", "converted", "orders"),
    ],
)
def test_every_event_is_counted_once(routine, name):
    routine.assert_exact(name)


def test_the_source_keeps_only_what_the_policy_allows_and_a_metric_reads(routine):
    kept = {"assigned_late": [4, 5], "slipped": [1, 2, 3, 4, 5]}
    kept |= dict.fromkeys(["orders", "converted"], kept["slipped"])
    names = [*CASES, "straggler", "click"]
    assert {name: routine.list_source_days(name) for name in names} == {
        name: kept.get(name, []) for name in names
    }
    assert routine.get_retention("assigned_late")["deletable_through_date"] == get_date(3)
    earliest_date = get_date(5 - (POLICY["orders"] - 1))
    assert routine.project.sql("from rolled_through") == [{"rolled_through": earliest_date}]


def test_rows_that_land_between_run_and_purge_keep_their_partition(routine):
    assert routine.days_after_second_purge["before_purge"] == [2]
    assert routine.days_after_second_purge["clean"] == []


def test_events_wait_for_an_experiments_first_assignments(routine):
    status = routine.third_retention["backfilled"]
    assert (status["deletable_through_date"], status["overdue_days"]) == (get_date(0), 2)


def test_late_assignments_beyond_the_policy_are_reported(routine):
    row = routine.get_result("assigned_too_late")
    assert row["effect"] != routine.compute_effect("assigned_too_late")
    assert row["status"] != "ok"


def test_a_slipped_launch_is_named_and_fails_the_test(routine):
    overdue = routine.project.sql("from event_retention_status where overdue_days > 0")
    assert [(row["event_name"], row["overdue_days"]) for row in overdue] == [("slipped", 4)]
    assert "Experiment slipped started on 2026-03-02" in overdue[0]["retention_reason"]
    outcome = routine.dbt("test", "--select", "event_retention_status", check=False)
    assert outcome.statuses["event_deletion_is_not_overdue"] == "fail"


def test_no_event_is_reported_missed(routine):
    assert routine.project.sql("from unlinked_run_report where check_name = 'missed_events'") == []
    assert (
        routine.project.sql(
            "from experiment_health where check_name = 'missed_events' and status <> 'pass'"
        )
        == []
    )


@pytest.mark.parametrize("experiment", ["orders", "added"])
def test_a_later_metric_is_measured_from_the_first_day_that_has_its_events(routine, experiment):
    row = routine.get_result(experiment, "clicks")
    events = routine.dataset["events"].query("lands_on >= 4")
    assert row["measured_from"] == get_date(4)
    assert row["effect"] == routine.compute_effect(experiment, "clicks", events=events)


def drop_later_events(routine, name, unit_indexes):
    """The events, less those that the erased units had after their erasure."""
    events = routine.dataset["events"]
    is_erased = events.unit_id.isin([f"unit-{index}" for index in unit_indexes])
    return events[
        ~(is_erased & (events.event_name == name) & (get_day_numbers(events.loaded_at) >= 3))
    ]


def test_an_erased_unit_stays_counted_and_adds_nothing_more(routine):
    events = drop_later_events(routine, "erased", [7])
    row = routine.get_result("erased")
    assert (row["effect"], row["status"]) == (routine.compute_effect("erased", events=events), "ok")
    (check,) = routine.project.sql(
        "from experiment_health where experiment_id = 'erased' and check_name = 'erased_units'"
    )
    assert check["value"] == 1


def test_a_bulk_loss_of_assignments_is_held_until_it_is_accepted_or_ended(routine):
    assert sorted(routine.third_report.itertuples(index=False, name=None)) == [
        ("accepted", "assignments_changed"),
        ("ended", "assignments_changed"),
    ]
    assert routine.third_retention["accepted"]["deletable_through_date"] == get_date(2)
    row = routine.get_result("accepted")
    events = drop_later_events(routine, "accepted", range(230))
    assert row["effect"] == routine.compute_effect("accepted", events=events)
    assert row["status"] != "ok"
    assert routine.get_result("ended")["effect"] == routine.compute_effect("ended")
    assert routine.project.sql("from unlinked_run_report where is_hold") == []


def test_repeated_exposures_are_purged_and_the_status_says_when_the_rest_can_go(routine):
    rows = routine.project.frame("from raw.assignments where experiment_id = 'repeated'")
    assert rows[rows.loaded_at < get_time(5)].unit_id.is_unique
    status = routine.get_retention("(assignments of repeated)")
    assert status["deletable_through_date"] is None
    assert str(get_date(35)) in status["retention_reason"]
