"""Rows that appear, change or vanish for days that are already stored."""

import pandas as pd
import pytest
from support import oracle
from support.datasets import generate_dataset, get_date, get_time
from support.state import assert_same_moments, read_moments, run_operation, run_rollup


def get_notices(project):
    rows = project.sql("from unlinked_run_report where not is_hold and metric = 'revenue'")
    return {row["check_name"]: row["value"] for row in rows}


def assert_exact_totals(project, dataset, through, metric="revenue"):
    (row,) = project.sql(
        "select sum(total) as total from unlinked_moments"
        " where metric = ? and period = 'outcome' and segment_name = 'all'",
        [metric],
    )
    expected = oracle.compute_unit_values(dataset, metric, get_date(through)).total.sum()
    assert row["total"] == pytest.approx(expected, rel=1e-12)


def test_days_that_grew_are_restated_as_if_they_had_been_whole(project):
    dataset = generate_dataset(segment_by="device", late=0.05, subsets=16)
    project.load(**dataset)
    run_rollup(project, 4)
    expected = read_moments(project)

    project.reset()
    events, assignments = dataset["events"], dataset["assignments"]
    project.load(
        **dataset
        | {
            "events": events[~events.loaded_at.between(get_time(3, 10), get_time(3, 11))],
            "assignments": assignments[
                ~assignments.loaded_at.between(get_time(2, 4), get_time(2, 9))
            ],
        }
    )
    run_rollup(project, 3)
    project.load(events=events)
    run_rollup(project, 3)
    project.load(**dataset)
    run_rollup(project, 4)
    assert_same_moments(read_moments(project), expected)
    assert project.sql("from unlinked_run_report") == []
    assert "0 days rolled" in run_rollup(project, 4).log


def test_rows_for_a_deleted_day_join_the_next_batch_once(project):
    dataset = generate_dataset(newcomers=(500, 0, 0, 0), pre_days=0)
    events = dataset["events"]
    is_late = events.loaded_at.between(get_time(2, 14), get_time(3), inclusive="left")
    project.load(**dataset | {"events": events[~is_late]})
    run_rollup(project, 2)
    project.load(events=events[is_late | (events.loaded_at >= get_time(3))])
    run_rollup(project, 2)
    assert get_notices(project) == {
        "pending_events": (is_late & (events.event_name == "buy")).sum()
    }
    for through in (3, 4):
        run_rollup(project, through)
        assert_exact_totals(project, dataset, through)
        assert get_notices(project) == {}


def test_a_day_that_grew_after_its_history_was_deleted_is_reported(project):
    dataset = generate_dataset(newcomers=(500, 60, 0), pre_days=0)
    dataset["assignments"].loc[:19, "loaded_at"] = get_time(2, 9)
    project.load(**dataset)
    run_rollup(project, 2)
    before = read_moments(project)
    project.sql("delete from raw.events where loaded_at < ?", [get_time(2)])
    project.sql("insert into raw.events values ('unit-0', 'buy', 9, $1, $1)", [get_time(2, 9)])
    run_rollup(project, 2)
    assert get_notices(project) == {"missed_events": 1}
    assert_same_moments(read_moments(project), before)
    assert (
        "no longer in the source"
        in run_operation(project, "restate_day", False, day=get_date(2)).log
    )


def test_corrected_values_and_removed_duplicates_are_restated_on_request(project):
    dataset = generate_dataset()
    events = dataset["events"]
    third = events[events.loaded_at.between(get_time(3), get_time(4), inclusive="left")]
    project.load(**dataset | {"events": pd.concat([events, third[::3].assign(value=1.0)])})
    run_rollup(project, 4)
    before = read_moments(project)
    project.load(events=events)
    assert (
        "add `confirm: true`" in run_operation(project, "restate_day", False, day=get_date(3)).log
    )
    assert_same_moments(read_moments(project), before)
    run_operation(project, "restate_day", day=get_date(3), confirm=True)
    run_rollup(project, 4)
    assert_exact_totals(project, dataset, 4)
    assert get_notices(project) == {}

    events.loc[third.index, "value"] *= 2
    project.load(events=events)
    run_operation(project, "restate_day", day=get_date(3), experiment_id="exp")
    assert_exact_totals(project, dataset, 4)
    assert "nothing to restate" in run_operation(project, "restate_day", False, day=get_date(9)).log


def test_an_erased_unit_stays_in_the_counts_and_is_reported_once(project):
    project.load(**generate_dataset(segment_by="device"))
    run_rollup(project, 2)
    project.sql("delete from raw.assignments where unit_id = 'unit-3'")
    run_rollup(project, 3)
    project.sql("delete from raw.assignments where unit_id = 'unit-4'")
    run_rollup(project, 4)
    counts = project.frame(
        "select sum(units) as units, sum(deleted_units) as deleted,"
        " sum(backdated_units) as backdated_units"
        " from unlinked_enrolments where segment_name = 'all'"
        " group by batch_date order by batch_date"
    )
    assert counts.to_dict("list") == {
        "units": [500, 560, 620, 680],
        "deleted": [0, 0, 1, 1],
        "backdated_units": [0, 0, 0, 0],
    }


def test_units_that_turn_up_after_their_day_was_deleted_join_the_next_batch(project):
    dataset = generate_dataset()
    project.load(**dataset | {"assignments": dataset["assignments"][25:]})
    run_rollup(project, 3)
    project.load(assignments=dataset["assignments"])
    project.sql("delete from raw.events where loaded_at < ?", [get_time(4)])
    run_rollup(project, 3)
    (notice,) = project.sql("from unlinked_run_report")
    assert (notice["check_name"], notice["value"]) == ("pending_units", 25)
    run_rollup(project, 4)
    (row,) = project.sql(
        "select sum(units) as units, sum(backdated_units) as backdated_units"
        " from unlinked_enrolments where batch_date = ?",
        [get_date(4)],
    )
    assert row == {"units": 680, "backdated_units": 25}
    project.dbt("test", "--select", "unlinked.moments", "--indirect-selection", "empty")


def test_units_keep_the_phase_of_their_first_assignment(project):
    dataset = generate_dataset(newcomers=(300, 300, 300), arms=("a", "b"), late=0.1)
    later = dataset["variants"].assign(phase_starts_at=str(get_time(2, 12)))
    dataset["variants"] = pd.concat([dataset["variants"], later])
    project.load(**dataset)
    run_rollup(project, 1)
    run_rollup(project, 3)
    stored = project.frame("from unlinked_enrolments").groupby(["variant", "phase"])
    expected = oracle.select_units(dataset, get_date(3)).groupby(["variant", "phase"]).size()
    assert stored.units.max().to_dict() == expected.to_dict()
    assert stored.batch_date.min()["a", 1] == get_time(2)

    dataset["variants"] = dataset["variants"].replace({str(get_time(2, 12)): str(get_time(3))})
    project.load(variants=dataset["variants"])
    run_rollup(project, 3)
    stored = project.frame("from unlinked_enrolments").groupby(["variant", "phase"])
    expected = oracle.select_units(dataset, get_date(3)).groupby(["variant", "phase"]).size()
    assert stored.units.max().to_dict() == expected.to_dict()
    assert stored.batch_date.min()["a", 1] == get_time(3)
