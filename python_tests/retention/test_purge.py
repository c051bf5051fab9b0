"""`purge` on raw tables and views as users have them: each refusal, and its documented fix."""

import json

import pytest
from retention.routine import (
    Routine,
    concat_datasets,
    create_project,
    generate_dataset,
    get_date,
    get_time,
)


@pytest.fixture
def routine(project):
    """Day 1 is rolled, and the rows of day 2 have landed."""
    routine = Routine(project, generate_dataset(day_count=3))
    routine.land(2)
    routine.settings["through"] = get_date(1)
    routine.roll()
    return routine


def assert_refused(routine, cause, table="raw.events", **arguments):
    row_count = routine.count_rows(table)
    outcome = routine.purge(table=table, check=False, **arguments)
    assert not outcome.success
    assert cause in outcome.log
    assert "unit-" not in outcome.log
    assert routine.count_rows(table) == row_count


def test_a_dry_run_and_a_wrong_table_delete_nothing(routine):
    row_count = (routine.dataset["events"].lands_on == 1).sum()
    assert f"would delete {row_count} rows of raw.events" in routine.purge(confirm="false").log
    routine.project.sql("create table raw.invoices as from raw.events")
    assert_refused(routine, "not a table that the events input reads", "raw.invoices")
    assert_refused(routine, "not counted yet or still needed", loaded_at_sql="date '2026-03-02'")

    routine.project.sql("insert into raw.metrics values ('exp', 'orders', 'exp', 'count')")
    assert "no events are safe to delete yet" in routine.purge().log
    assert routine.list_source_days() == [1, 2]


def test_a_lookup_table_and_filtered_rows_are_not_deleted_unasked(routine):
    routine.project.sql(
        "create table raw.users as select unit_id, loaded_at from raw.assignments;"
        "insert into raw.events select 'bot' as unit_id, * exclude (unit_id) from raw.events"
    )
    routine.define_view(
        "events",
        "select events.* from raw.events left join raw.users using (unit_id)"
        " where unit_id <> 'bot'",
    )
    assert_refused(routine, "the events input has 0 of them", "raw.users")
    assert_refused(routine, "add `include_filtered_rows: true`")
    routine.purge(include_filtered_rows=True)
    assert routine.list_source_days() == [2]


def test_local_times_in_the_raw_table_never_delete_an_uncounted_row(routine):
    routine.project.sql("update raw.events set loaded_at = loaded_at - interval 8 hours")
    converted = "loaded_at + interval 8 hours"
    routine.define_view("events", f"select * replace ({converted} as loaded_at) from raw.events")
    assert_refused(routine, "`loaded_at_sql`")
    routine.purge(loaded_at_sql=converted)
    assert routine.count_rows() == (routine.dataset["events"].lands_on == 2).sum()


def test_a_table_of_exposures_and_events_loses_only_events(routine):
    routine.project.sql(
        "create table raw.tracks as from raw.events union all by name from raw.assignments"
    )
    routine.define_view("events", "from raw.tracks where variant is null")
    routine.define_view("assignments", "from raw.tracks where variant is not null")
    assert_refused(routine, "holds assignments", "raw.tracks", include_filtered_rows=True)
    routine.purge(table="raw.tracks", where="variant is null")
    assert routine.count_rows("staging.assignments") == routine.count_rows("raw.assignments")
    assert routine.count_rows("staging.events") == (routine.dataset["events"].lands_on == 2).sum()


def test_a_unioned_table_that_is_a_day_late_is_counted_once(project):
    dataset = generate_dataset(day_count=3)
    events = dataset["events"]
    is_mobile = events.index % 4 == 0
    routine = Routine(project, dataset | {"events": events[~is_mobile]})
    project.sql("create table raw.mobile as from raw.events")
    routine.define_view("events", "from raw.events union all from raw.mobile")
    for day, mobile_days in [(1, [1]), (2, []), (3, [2, 3])]:
        routine.insert("raw.mobile", events[is_mobile & events.lands_on.isin(mobile_days)])
        routine.land(day)
        routine.finish(day) if day == 3 else routine.roll()
        routine.purge()
        routine.purge(table="raw.mobile")
        assert routine.count_rows("staging.events") == 0
    routine.dataset["events"] = events
    routine.assert_exact()


def test_event_names_are_purged_apart_when_their_column_is_renamed(project):
    dataset = concat_datasets(*(generate_dataset(name, 2) for name in ("exp", "orders")))
    routine = Routine(project, dataset, event_retention_days={"orders": 30})
    routine.land(2)
    project.sql("alter table raw.events rename event_name to name")
    routine.define_view("events", "select * rename (name as event_name) from raw.events")
    routine.roll()
    routine.purge()
    assert project.sql("select distinct name from raw.events") == [{"name": "orders"}]
    logged = project.sql(
        "select loaded_date, event_name, row_count from raw.unlinked_purge_log order by all"
    )
    row_counts = dataset["events"].query("event_name == 'exp'").lands_on.value_counts()
    assert [tuple(row.values()) for row in logged] == [
        (get_date(day), "exp", row_counts[day]) for day in (1, 2)
    ]


def test_a_running_experiment_keeps_its_events_while_its_row_is_missing(project):
    dataset = concat_datasets(*(generate_dataset(name, 3) for name in ("exp", "other")))
    routine = Routine(project, dataset)
    routine.run_days(1)
    project.sql(
        ";".join(
            f"delete from raw.{role} where experiment_id = 'exp'"
            for role in ("experiments", "variants", "metrics")
        )
    )
    routine.run_days(2)
    assert "missing from the experiments input" in routine.get_retention()["retention_reason"]
    routine.declare()
    routine.finish(3)
    routine.assert_exact()


def test_removed_duplicates_are_restated_when_confirmed(project):
    routine = Routine(project, generate_dataset(day_count=1))
    routine.land(1)
    project.sql("insert into raw.events from raw.events limit 100")
    routine.roll()
    project.sql("create or replace table raw.events as select distinct * from raw.events")
    routine.operate("restate_day", day=get_date(1), confirm=True)
    routine.finish(1)
    routine.assert_exact()
    routine.purge()
    assert routine.count_rows() == 0


def test_missed_rows_are_kept_until_they_are_acknowledged(project):
    dataset = generate_dataset(day_count=3)
    events = dataset["events"]
    events.loc[events.loaded_at.between(get_time(2, 23), get_time(3)), "lands_on"] = 3
    routine = Routine(project, dataset, event_retention_days=2)
    dataset["metrics"] = dataset["metrics"].assign(aggregation="conversion", window_end="1d")
    routine.declare()
    routine.run_days(1, 2)
    routine.finish(3)
    assert routine.get_result()["status"] != "ok"
    routine.purge()
    assert routine.list_source_days() == [2, 3]
    assert "unlinked.acknowledge" in routine.get_retention()["retention_reason"]
    routine.operate("acknowledge", check_name="missed_events", day=get_date(2))
    routine.purge()
    assert routine.list_source_days() == [3]


def test_events_deleted_by_the_operators_own_sql_are_counted_once(project):
    routine = Routine(project, generate_dataset(day_count=3))
    for day in (1, 2):
        routine.land(day)
        routine.roll()
        project.sql("delete from raw.events where loaded_at::date <= (from rolled_through)")
        assert routine.count_rows() == 0
    routine.finish(3)
    routine.assert_exact()


def test_a_skipped_purge_fails_only_a_project_that_means_to_purge(routine):
    routine.settings["through"] = get_date(2)
    routine.roll()
    outcome = routine.dbt("test", "--select", "event_retention_status")
    assert outcome.statuses["no_events_wait_for_a_purge"] == "warn"

    routine.roll(event_retention_days=1)
    status = routine.get_retention()
    assert (status["overdue_days"], status["overdue_severity"]) == (1, "error")
    routine.purge()
    assert routine.get_retention()["overdue_severity"] == "ok"


def test_an_experiment_ended_on_its_last_stored_day_closes_and_releases_its_assignments(project):
    routine = Routine(project, generate_dataset(day_count=2), event_retention_days=30)
    routine.run_days(2)
    assert routine.list_source_days() == [1, 2]
    routine.declare(experiments=routine.dataset["experiments"].assign(ends_on=get_date(2)))
    routine.land(9)
    routine.purge()
    assert routine.get_retention("(assignments of exp)")["deletable_through_date"] == get_date(2)
    routine.operate("purge_assignments", table="raw.assignments", confirm=True)
    assert routine.count_rows() == routine.count_rows("raw.assignments") == 0
    routine.finish(9)
    routine.assert_exact()


def test_a_table_that_dbt_copies_from_elsewhere_is_refused(tmp_path):
    project = create_project(tmp_path)
    source = {
        "name": "raw",
        "tables": [{"name": "events", "config": {"meta": {"plugin": "excel"}}}],
    }
    project.write("models/sources.yml", json.dumps({"sources": [source]}))
    project.write(
        "models/my_assignments.sql", "{{ config(materialized='table') }} from raw.assignments"
    )
    routine = Routine(project, generate_dataset(day_count=1))
    routine.land(1)
    routine.roll()
    assert_refused(routine, "is a copy that the plugin excel fills")
    outcome = routine.operate("purge_assignments", table="my_assignments", check=False)
    assert "is a copy that a model fills" in outcome.log
