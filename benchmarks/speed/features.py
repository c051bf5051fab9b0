"""What each feature of an experiment's life adds to the third day's `dbt run`."""

import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.speed.targets import take_rounds
from benchmarks.speed.warehouse import Warehouse
from benchmarks.speed.workload import Shape, connect, get_date
from benchmarks.timing import compute_median

HEADER = "| Feature | Units | Third day | Over a plain run |\n|---|---|---|---|"
# Statements on the inputs: before the first day, or before the third.
FROM_THE_START = {
    "Percentile cap": "update metrics set cap = 'p99' where aggregation = 'sum'",
    "Text filter": "update metrics set event_filter = 'event_name starts with buy'"
    " where event_name = 'buy_0'",
    # A fifth of the units have their events under an alias, which is linked on one of the days.
    "Identities": f"""
        create table devices as
        select * replace (if(hash(unit_id) % 5 = 0, 'device_' || unit_id, unit_id) as unit_id)
        from assignments;
        create table identities as
        select unit_id[8:] as alias_id, unit_id,
            timestamp '{get_date(1)}' + to_days((hash(unit_id) % 3)::int) as loaded_at
        from devices where unit_id like 'device%';
        create or replace view assignments as from devices
    """,
}
ON_THE_DAY = {
    "Plain": "select 1",
    "A planned experiment": f"""
        insert into experiments by name
        select 'next' as experiment_id, date '{get_date(30)}' as starts_on,
            'metric_0' as goal_metrics;
        insert into variants select * replace ('next' as experiment_id) from variants
    """,
    "A corrected metric": "update metrics set event_filter = 'value > 2' where metric = 'metric_0'",
    "An added segment column": "update experiments set segment_by = 'device'",
    "A split declared a day late": "insert into variants"
    f" select * replace ('{get_date(2)}' as phase_starts_at) from variants",
}
OPTIONAL_COLUMNS = [
    ("metrics", "cap"),
    ("metrics", "event_filter"),
    ("experiments", "goal_metrics"),
    ("variants", "phase_starts_at"),
]


def prepare_warehouse(directory: Path, units: int, statement: str) -> Warehouse:
    """Two days are rolled, and the third is loaded."""
    directory.mkdir()
    warehouse = Warehouse(directory, Shape(units=units, days=3), "identities" in statement)
    with connect(warehouse.raw) as connection:
        for table, column in OPTIONAL_COLUMNS:
            connection.execute(f"alter table {table} add column {column} text")
        connection.execute(statement)
    warehouse.add_days(1, 2)
    warehouse.time_run()
    warehouse.add_days(3, 3)
    shutil.copy(warehouse.raw, directory / "inputs.duckdb")
    warehouse.save_state("second_day")
    return warehouse


def create_job(warehouse: Warehouse, statement: str) -> Callable[[], float]:
    def time_third_day() -> float:
        shutil.copy(warehouse.raw.with_name("inputs.duckdb"), warehouse.raw)
        with connect(warehouse.raw) as connection:
            connection.execute(statement)
        return warehouse.time_run_from(warehouse.raw.with_name("second_day.duckdb")).seconds

    return time_third_day


def measure_features(directory: Path, units: int, round_count: int) -> None:
    plain = prepare_warehouse(directory / "plain", units, "select 1")
    jobs = {name: create_job(plain, statement) for name, statement in ON_THE_DAY.items()}
    for index, (name, statement) in enumerate(FROM_THE_START.items()):
        warehouse = prepare_warehouse(directory / str(index), units, statement)
        jobs[name] = create_job(warehouse, "select 1")
    rounds = take_rounds(jobs, round_count)
    for name in jobs:
        seconds = compute_median([times[name] for times in rounds])
        ratio = compute_median([times[name] / times["Plain"] for times in rounds])
        print(f"| {name} | {units:,} | {seconds:.1f} s | {ratio - 1:+.0%} |", flush=True)
