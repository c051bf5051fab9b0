"""What a run transfers from PostgreSQL, and that its results are those of a DuckDB source."""

import numpy as np
import pandas as pd
import pytest
from postgres.harness import ROLE_PASSWORD, PostgresRoutine
from retention.routine import Routine, create_project, get_date, get_day_numbers
from support import datasets
from support.project import KEY, NOISELESS_RHO

DAY_COUNT = 10
METRICS = [
    {"metric": "revenue", "event_name": "buy", "aggregation": "sum"},
    {"metric": "visits", "event_name": "visit", "aggregation": "count"},
    {"metric": "days", "event_name": "visit", "aggregation": "active_days"},
    {"metric": "web", "event_name": "visit", "aggregation": "count", "event_filter": "app = web"},
]
LOOKBACK_METRICS = [
    {"metric": "bought", "event_name": "buy", "aggregation": "conversion"},
    {"metric": "early", "event_name": "buy", "aggregation": "sum", "window_end": "2d"},
    {"metric": "tips", "event_name": "buy", "aggregation": "sum", "value_column": "tip"},
]
RESULTS = """
    select metric, variant, control_units, treatment_units, control_mean, treatment_mean, effect
    from experiment_results
    where method = 'cluster' and segment_name = 'all'
    order by all
"""
CELLS = """
    select metric, period, variant, segment_name, segment_value, cluster, units, total
    from cluster_moments
    order by all
"""


def generate_dataset(metrics, day_count=DAY_COUNT, **options):
    """Units enroll every day, and have events in a pre-period."""
    newcomers = (1500,) + (50,) * (day_count - 1)
    dataset = datasets.generate_dataset(newcomers=newcomers, **options)
    rng = np.random.default_rng(1)
    events = dataset["events"]
    events["app"] = rng.choice(["web", "ios"], len(events))
    events["tip"] = rng.integers(0, 5, len(events))
    events["payload"] = "unread"
    for role in ("assignments", "events"):
        dataset[role]["lands_on"] = get_day_numbers(dataset[role].loaded_at).clip(lower=1)
    return dataset | {"metrics": pd.DataFrame(metrics)}


def count_day_rows(routine, day):
    events, assignments = routine.dataset["events"], routine.dataset["assignments"]
    return (events.lands_on == day).sum(), (assignments.lands_on <= day).sum()


def assert_oracle_effects(routine):
    for metric in routine.dataset["metrics"].metric:
        effect = routine.get_result(metric=metric)["effect"]
        assert effect == routine.compute_effect(metric=metric), metric


@pytest.mark.parametrize(
    "view",
    [
        "from shop.raw.events_view",
        """
        with kept as (from shop.raw.events as e where e.app in ('web', 'ios') and tip < 9)
        select * replace (value * 1 as value) from kept where unit_id <> 'it''s a bot'
        """,
    ],
)
def test_a_daily_run_transfers_little_more_than_the_new_events(project, database, view):
    routine = PostgresRoutine(
        project, database, generate_dataset(METRICS, pre_days=7), event_retention_days=60
    )
    database.sql(
        "create view raw.events_view as select * from raw.events;"
        " create schema archive; create table archive.events (loaded_at date)"
    )
    routine.define_view("events", view)
    routine.land(DAY_COUNT - 1)
    routine.roll()
    routine.land(DAY_COUNT + 1)
    routine.day = DAY_COUNT
    log_start = database.server.log_file.stat().st_size
    outcomes = []
    row_count = database.count_transferred_rows(lambda: outcomes.append(routine.finish(DAY_COUNT)))

    event_count, assignment_count = count_day_rows(routine, DAY_COUNT)
    assert event_count + assignment_count <= row_count <= 1.5 * event_count + assignment_count
    assert "defeats pushdown" not in outcomes[0].log
    assert_oracle_effects(routine)
    statements = database.server.log_file.read_text()[log_start:]
    assert "COPY" in statements
    assert "payload" not in statements
    assert KEY not in statements
    assert "unit-" not in statements


def test_results_equal_those_of_the_same_rows_in_duckdb(project, database, tmp_path):
    """With late rows, repeated event ids, lookbacks, segments, a time zone and an erasure."""
    dataset = generate_dataset(METRICS + LOOKBACK_METRICS, 5, late=0.05, segment_by="device")
    events = dataset["events"].assign(event_id=lambda rows: "event-" + rows.index.astype(str))
    repeats = events[::40].assign(
        loaded_at=lambda rows: rows.loaded_at + datasets.DAY,
        lands_on=lambda rows: get_day_numbers(rows.loaded_at).clip(lower=1),
    )
    dataset["events"] = pd.concat([events, repeats], ignore_index=True)
    settings = {
        "event_retention_days": 60,
        "timezone": "America/New_York",
        "privacy_rho": NOISELESS_RHO,
    }
    local = Routine(create_project(tmp_path), dataset, **settings)
    remote = PostgresRoutine(project, database, dataset, is_partitioned=True, **settings)
    erasure = "delete from raw.events where unit_id = 'unit-7' and loaded_at < '2026-03-03'"
    for routine, execute in ((local, local.project.sql), (remote, database.sql)):
        routine.land(9)
        routine.roll(through=get_date(3))
        routine.roll(through=get_date(4))
        execute(erasure)
        routine.dbt("run", "--log-level-file", "debug", through=get_date(5))

    expected = local.project.frame(RESULTS)
    assert len(expected.dropna()) == len(dataset["metrics"])
    pd.testing.assert_frame_equal(project.frame(RESULTS), expected, rtol=1e-12)
    cells = [routine.project.frame(CELLS) for routine in (local, remote)]
    assert len(cells[0]) > 500
    pd.testing.assert_frame_equal(*cells, rtol=1e-9, atol=1e-6)
    logs = [project.directory / "logs/dbt.log", database.server.log_file, project.database]
    for secret in (KEY, ROLE_PASSWORD[:11], "unit-1", "event-1"):
        assert [path for path in logs if secret.encode() in path.read_bytes()] == []


def test_a_view_that_defeats_pushdown_is_reported_and_read_once(project, database):
    routine = PostgresRoutine(
        project, database, generate_dataset(METRICS, 3), event_retention_days=60
    )
    routine.define_view(
        "events", "select * replace (timezone('UTC', loaded_at) as loaded_at) from shop.raw.events"
    )
    routine.land(2)
    assert "the events input (my_events) defeats pushdown" in routine.roll().log
    routine.land(3)
    row_count = database.count_transferred_rows(lambda: routine.finish(3))
    assert row_count < 1.01 * (routine.count_rows() + routine.count_rows("raw.assignments"))
    assert_oracle_effects(routine)


def test_a_backfill_larger_than_memory_is_read_in_place(project, database):
    dataset = generate_dataset(METRICS[3:], 2)
    routine = PostgresRoutine(project, database, dataset, event_retention_days=60)
    routine.land(2)
    database.sql(
        "insert into raw.events (unit_id, event_name, app, occurred_at, loaded_at)"
        " select 'bot', 'scroll', repeat('x', 4000), '2026-03-02 12:00', '2026-03-02 12:00'"
        " from generate_series(1, 60000)"
    )
    project.set_profile(settings={"temp_directory": "", "memory_limit": "200MB", "threads": 1})
    routine.finish(2)
    assert_oracle_effects(routine)
