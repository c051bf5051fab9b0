"""A daily run over events in PostgreSQL: rows transferred, and its time beside a full recompute."""

import argparse
import os
import shutil
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from postgres.harness import PASSWORD_VARIABLE, ROLE_PASSWORD, Database, PostgresProject

from benchmarks.timing import compute_median, time_dbt
from examples.postgres.server import run_server

START = date(2025, 1, 6)
SERVER_SETTINGS = {
    "shared_preload_libraries": "pg_stat_statements",
    # Each range of 1,000 pages is a statement, and the rows of an evicted one are not counted.
    "pg_stat_statements.max": "200000",
    "shared_buffers": "2GB",
    "work_mem": "256MB",
    "max_wal_size": "4GB",
    "fsync": "off",
    "timezone": "UTC",
}
DEFINITIONS = f"""
    create schema staging;
    create view staging.events as from shop.raw.events;
    create view staging.assignments as from shop.raw.assignments;
    create schema raw;
    create table raw.experiments as select 'exp' as experiment_id, date '{START}' as starts_on;
    create table raw.variants as
    from (values ('exp', 'a', true), ('exp', 'b', false)) as t(experiment_id, variant, is_control);
    create table raw.metrics as
    from (values
        ('revenue', 'buy', 'sum'), ('orders', 'buy', 'count'),
        ('clicks', 'click', 'count'), ('days', 'view', 'active_days')
    ) as t(metric, event_name, aggregation)
"""
RAW_TABLES = """
    create table raw.assignments (
        experiment_id text, unit_id text, variant text, assigned_at timestamp, loaded_at timestamp
    );
    create table raw.events (
        unit_id text, event_name text, value float8, occurred_at timestamp, loaded_at timestamp
    );
    create index on raw.events (loaded_at)
"""
ADD_ASSIGNMENTS = """
    insert into raw.assignments
    select 'exp', 'user_' || unit, case when random() < 0.5 then 'a' else 'b' end, %(day)s, %(day)s
    from generate_series(%(first_unit)s, %(unit_count)s - 1, %(step)s) as units(unit)
"""
ADD_EVENTS = """
    insert into raw.events
    select
        'user_' || floor(random() * %(unit_count)s)::int,
        (array['buy', 'click', 'view'])[1 + floor(random() * 3)::int],
        exp(3 * random()), time, time
    from generate_series(0, %(event_count)s - 1) as events(n),
        lateral (select %(day)s + n::float8 / %(event_count)s * interval '1 day') as times(time)
"""
RECOMPUTE = """
    select
        variant, count(*), sum(revenue), sum(revenue ^ 2), sum(orders), sum(orders ^ 2),
        sum(clicks), sum(clicks ^ 2), sum(days), sum(days ^ 2)
    from (
        select
            variant,
            sum(value) filter (where event_name = 'buy') as revenue,
            count(*) filter (where event_name = 'buy') as orders,
            count(*) filter (where event_name = 'click') as clicks,
            bit_count(
                (bit_or(1::bigint << (occurred_at::date - %(start)s))
                    filter (where event_name = 'view'))::bit(64)
            ) as days
        from raw.events
        inner join raw.assignments using (unit_id)
        where occurred_at >= assigned_at
        group by variant, unit_id
    ) as units
    group by variant
"""


def load_day(database: Database, options: argparse.Namespace, day_index: int) -> None:
    parameters = {
        "day": START + timedelta(days=day_index),
        "unit_count": options.units,
        "event_count": 4 * options.units,
        "first_unit": day_index,
        "step": options.days if options.enroll_daily else 1,
    }
    if options.enroll_daily or day_index == 0:
        database.sql(ADD_ASSIGNMENTS, parameters)
    database.sql(ADD_EVENTS, parameters)


def measure_daily_run(database: Database, directory: Path, options: argparse.Namespace) -> None:
    database.reset()
    database.sql(RAW_TABLES)
    project = PostgresProject(directory, database.server, event_retention_days=400)
    project.set_profile(settings={"temp_directory": ""})
    project.sql(DEFINITIONS)
    for day_index in range(options.days - 1):
        load_day(database, options, day_index)
    database.sql("vacuum analyze")
    print(f"Backfill: {time_dbt(directory, 'run')}", flush=True)
    load_day(database, options, options.days - 1)
    database.sql("vacuum analyze")

    state = shutil.copy(project.database, directory / "day_before.duckdb")
    runs, recomputes = [], []
    for _ in range(options.rounds):
        project.reset()
        project.set_profile(settings={"temp_directory": ""})
        shutil.copy(state, project.database)
        row_count = database.count_transferred_rows(lambda: runs.append(time_dbt(directory, "run")))
        started = time.perf_counter()
        database.sql(RECOMPUTE, {"start": START})
        recomputes.append(time.perf_counter() - started)
        print(f"Daily run: {runs[-1]}. PostgreSQL's recompute: {recomputes[-1]:.1f} s", flush=True)

    event_count = 4 * options.units
    print(f"{options.units:,} units, {event_count:,} events a day, day {options.days}")
    print(f"Rows transferred: {row_count:,}")
    print(f"  less the assignments, per new event: {(row_count - options.units) / event_count:.3f}")
    print(f"Medians: {compute_median(runs)} against {compute_median(recomputes):.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=1_000_000, help="each has 4 events a day")
    parser.add_argument("--days", type=int, default=28, choices=range(2, 64), metavar="2..63")
    parser.add_argument("--enroll-daily", action="store_true", help="instead of all on day 1")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each timed job")
    arguments = parser.parse_args()
    os.environ[PASSWORD_VARIABLE] = ROLE_PASSWORD
    with run_server(SERVER_SETTINGS) as server, tempfile.TemporaryDirectory() as scratch:
        measure_daily_run(Database(server), Path(scratch), arguments)
