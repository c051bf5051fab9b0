"""What purge, restate_day and acknowledge accept, and which store a command may write."""

import shutil

import pandas as pd
import pytest
from retention.routine import Routine, concat_datasets, generate_dataset, get_date, get_time


@pytest.fixture
def project(parsed_project):
    parsed_project.reset()
    return parsed_project


def get_total(project, experiment):
    (row,) = project.sql(
        "select sum(total) as total from unlinked_store where kind = 'moments'"
        " and period = 'outcome' and segment_name = 'all' and experiment_id = ?",
        [experiment],
    )
    return row["total"]


def test_purge_keeps_a_changed_partition_of_a_large_source_for_the_next_run(project):
    """Above a million rows, a run compares only the partitions that a window reads."""
    dataset = concat_datasets(generate_dataset(day_count=2), generate_dataset("large", 2))
    routine = Routine(project, dataset)
    routine.land(2)
    project.sql(
        "insert into raw.events select null, 'large', 1, time, time from"
        " (select ?::timestamp + to_milliseconds(range * 170) as time from range(1000000))",
        [get_time(1)],
    )
    routine.roll()
    project.sql("update raw.events set value = value + 1 where event_name = 'exp' and value = 7")
    expected = project.sql("select sum(value) as n from raw.events where event_name = 'exp'")[0][
        "n"
    ]
    assert "have changed since they were counted" in routine.purge().log
    assert (routine.list_source_days(), routine.list_source_days("large")) == ([1, 2], [])
    routine.roll()
    routine.purge()
    assert (get_total(project, "exp"), routine.count_rows()) == (expected, 0)


def test_a_loss_that_one_experiment_accepts_is_not_accepted_for_another(project):
    dataset = concat_datasets(generate_dataset(day_count=2), generate_dataset("other", 2))
    dataset["metrics"]["event_name"] = "exp"
    routine = Routine(project, dataset)
    routine.land(2)
    routine.roll()
    before = get_total(project, "other")
    project.sql("delete from raw.events where loaded_at >= ? and value < 8", [get_time(2)])
    routine.operate("restate_day", day=get_date(2), experiment_id="exp", confirm=True)
    routine.roll()
    expected = project.sql("select sum(value) as n from raw.events where event_name = 'exp'")[0][
        "n"
    ]
    assert (get_total(project, "exp"), get_total(project, "other")) == (expected, before)
    assert project.sql("from unlinked_store_report where experiment_id = 'exp'") == []


def test_an_acknowledged_loss_of_assignments_does_not_cover_the_next(project):
    routine = Routine(project, generate_dataset(day_count=3))
    routine.land(1)
    routine.roll()
    for day in (2, 3):
        project.sql("delete from raw.assignments where unit_id[6:]::int < ?", [50 * day])
        routine.land(day)
        routine.roll()
        holds = project.sql("select check_name, from_date from unlinked_store_report where is_hold")
        assert holds == [{"check_name": "assignments_changed", "from_date": get_date(day)}]
        if day == 2:
            routine.operate("acknowledge", check_name="assignments_changed")
            routine.roll()


def test_rows_that_a_joining_view_had_not_mapped_when_they_were_purged_are_flagged(project):
    dataset = generate_dataset(day_count=2)
    events = dataset["events"]
    is_unmapped = (events.lands_on == 1) & (events.index % 10 == 0)
    events["unit_id"] = events.unit_id.mask(is_unmapped, "account-" + events.unit_id)
    routine = Routine(project, dataset)
    project.load(logins=pd.DataFrame({"unit_id": dataset["assignments"].unit_id}))
    routine.define_view(
        "events",
        "select events.* replace (logins.unit_id as unit_id)"
        " from raw.events left join raw.logins on events.unit_id = logins.unit_id",
    )
    routine.run_days(1)
    routine.finish(2)
    row = routine.get_result()
    assert (row["status_codes"], row["status_severity"]) == ("unmapped_events", "warning")


def test_a_deferred_target_never_writes_to_the_store_that_it_reads(project, tmp_path, monkeypatch):
    dataset = generate_dataset(day_count=2)
    dataset["events"].loc[dataset["events"].lands_on == 2, "value"] *= 100
    routine = Routine(project, dataset)
    routine.land(2)
    monkeypatch.setattr(project, "writes_artifacts", True)
    assert routine.dbt("run", check=False).statuses["unlinked_holds"] == "error"
    shutil.copy(project.directory / "target" / "manifest.json", tmp_path)
    expected = project.sql("from unlinked_store order by all")

    profiles = (project.directory / "profiles.yml").read_text()
    project.write(
        "profiles.yml", profiles.replace("type: duckdb", "schema: ci\n      type: duckdb")
    )
    project.write("models/my_events.sql", "select * replace (1.0 as value) from staging.events")
    try:
        flags = ("--defer", "--state", str(tmp_path))
        outcome = routine.dbt("run", *flags, "-s", "my_events", "unlinked_holds", check=False)
        assert "these were not rolled" in outcome.log
        outcome = routine.operate("acknowledge", *flags, check=False, check_name="rescaled_values")
        assert "A target writes only its own store" in outcome.log
    finally:
        project.write("profiles.yml", profiles)
        project.write("models/my_events.sql", "select * from staging.events")
    assert project.sql("from main.unlinked_store order by all") == expected
