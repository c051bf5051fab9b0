"""`purge` and `purge_assignments` on PostgreSQL tables."""

import pandas as pd
import pytest
from postgres.harness import ROLE_PASSWORD, PostgresRoutine
from retention.routine import concat_datasets, generate_dataset, get_date, get_time

LOCK_A_ROW = "select from raw.events order by loaded_at limit 1 for update"


@pytest.fixture
def routine(project, database):
    return PostgresRoutine(project, database, generate_dataset(day_count=3))


def get_next_transaction_id(database):
    """It grows with every transaction that writes, even if that is rolled back."""
    return database.fetch_value("select pg_snapshot_xmax(pg_current_snapshot())::text")


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_daily_purges_delete_exactly_the_counted_rows(project, database, is_partitioned):
    dataset = concat_datasets(generate_dataset(day_count=3), generate_dataset("it's", 3))
    dataset["metrics"].loc[1, "aggregation"] = "conversion"
    policy = {"default": 1, "it's": 40}
    routine = PostgresRoutine(
        project, database, dataset, is_partitioned, event_retention_days=policy
    )
    # DuckDB then scans a plain table through several connections.
    project.set_profile(settings={"temp_directory": "", "threads": 2, "pg_pages_per_task": 1})
    routine.land(3)
    database.sql("analyze")
    events = dataset["events"]
    for day in (1, 2, 3):
        routine.day = day
        routine.roll()
        routine.purge()
        is_kept = (events.lands_on > day) | (events.event_name == "it's")
        assert routine.count_rows() == is_kept.sum()
    logged = database.fetch_value("select sum(row_count)::int from raw.unlinked_purge_log")
    assert logged == (events.event_name == "exp").sum()
    routine.finish(3)
    for experiment in ("exp", "it's"):
        assert routine.get_result(experiment)["effect"] == routine.compute_effect(experiment)


def test_a_dry_run_writes_nothing_and_a_purge_transfers_only_its_days(routine, database):
    database.sql("create view raw.events_view as select * from raw.events")
    routine.define_view("events", "from shop.raw.events_view")
    routine.land(3)
    routine.day = 1
    routine.roll()
    row_count = (routine.dataset["events"].lands_on == 1).sum()
    transaction_id = get_next_transaction_id(database)
    assert f"would delete {row_count} rows" in routine.purge(confirm=False).log
    routine.operate("purge_assignments", table="shop.raw.assignments")
    assert get_next_transaction_id(database) == transaction_id

    transferred = database.count_transferred_rows(routine.purge)
    assert transferred <= 1.1 * row_count + routine.count_rows("raw.assignments")
    assert routine.count_rows() == len(routine.dataset["events"]) - row_count


def test_a_delete_of_other_rows_is_rolled_back(routine):
    routine.land(2)
    routine.day = 1
    routine.roll()
    row_count = routine.count_rows()
    outcome = routine.purge(
        loaded_at_sql="loaded_at - interval '6 hours'", include_filtered_rows=True, check=False
    )
    assert "would remove or change events that are not counted yet" in outcome.log
    outcome = routine.purge(loaded_at_sql="cast(loaded_at as text)", check=False)
    assert "must compare it as a date or timestamp" in outcome.log
    assert routine.count_rows() == row_count


def test_rows_that_a_loader_commits_during_a_purge_are_kept_and_counted(routine, database):
    events = routine.dataset["events"]
    events.loc[events[events.lands_on == 1].index[::20], "lands_on"] = 1.5
    routine.land(1)
    routine.roll()
    with database.block(LOCK_A_ROW, routine.purge) as [purge]:
        routine.land(2)
    assert "deleted" in purge.result().log
    assert routine.count_rows() == events.lands_on.between(1.5, 2).sum()
    routine.finish(2)
    assert routine.get_result()["effect"] == routine.compute_effect()


def test_a_server_that_is_killed_during_a_purge_loses_nothing(routine, database):
    routine.run_days(1)
    routine.land(2)
    routine.roll()
    row_count = routine.count_rows()
    # The purge has deleted and verified its rows by the time that it writes its log.
    lock = "lock table raw.unlinked_purge_log in share mode"
    with database.block(lock, lambda: routine.purge(check=False)) as [purge]:
        database.server.kill()
    outage = routine.roll(check=False)
    database.server.start()
    assert not purge.result().success
    assert "server closed the connection" in purge.result().log
    assert not outage.success
    assert "Unable to connect to Postgres" in outage.log
    assert ROLE_PASSWORD[:11] not in purge.result().log + outage.log
    assert routine.count_rows() == row_count

    routine.purge()
    assert routine.count_rows() == 0
    routine.finish(3)
    routine.assert_exact()


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_assignments_lose_only_repeats_and_closed_experiments(project, database, is_partitioned):
    closed = generate_dataset("closed", 1, ends_on=get_date(1))
    dataset = concat_datasets(generate_dataset(day_count=9), closed)
    firsts = dataset["assignments"].query("experiment_id == 'exp'")
    repeats = firsts[::3].assign(assigned_at=get_time(9, 5), loaded_at=get_time(9, 5), lands_on=9)
    dataset["assignments"] = pd.concat([dataset["assignments"], repeats], ignore_index=True)
    routine = PostgresRoutine(project, database, dataset, is_partitioned)
    routine.land(1)
    routine.roll()
    routine.land(9)
    routine.roll()
    arguments = {"table": "shop.raw.assignments", "confirm": True}
    outcome = routine.operate(
        "purge_assignments", **arguments, columns={"unit_id": "left(unit_id, 6)"}, check=False
    )
    assert "a unit would lose its first assignment" in outcome.log
    deleted_count = len(dataset["assignments"]) - len(firsts)
    assert f"deleted {deleted_count} rows" in routine.operate("purge_assignments", **arguments).log
    kept = database.sql("select unit_id, loaded_at at time zone 'UTC' from raw.assignments")
    assert sorted(kept) == sorted(zip(firsts.unit_id, firsts.loaded_at, strict=True))


def test_a_missing_privilege_is_named_with_its_grant(routine, database):
    routine.land(1)
    database.sql("revoke all on raw.events from analyst; revoke create on schema raw from analyst")
    assert "grant select on raw.events to analyst;" in routine.roll(check=False).log
    database.sql("grant select on raw.events to analyst")
    routine.roll()
    assert "grant delete on raw.events to analyst;" in routine.purge(check=False).log
    database.sql("grant delete on raw.events to analyst")
    assert "grant create on schema raw to analyst;" in routine.purge(check=False).log
    assert routine.count_rows() > 0

    database.sql("grant create on schema raw to analyst")
    routine.purge()
    database.sql("revoke create on schema raw from analyst")
    routine.run_days(2)
    assert routine.count_rows() == 0
