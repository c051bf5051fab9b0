"""Other shapes of input, each at two sizes ten times apart."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import peers
from benchmarks.speed.warehouse import Warehouse
from benchmarks.speed.workload import Shape, connect
from benchmarks.timing import Cost, compute_median, run_in_new_process

BASE = Shape(units=100_000, days=2)

# Each is a shape, and the field that grows tenfold.
SHAPES = {
    "parquet_text_ids": (BASE, "units"),
    "table_integer_ids": (replace(BASE, source="table", id_type="bigint"), "units"),
    "declared_sizes": (replace(BASE, size=1024), "units"),
    "late_events": (replace(BASE, late_share=0.1), "units"),
    "few_events": (replace(BASE, units=500_000, events_per_unit=0.02), "units"),
    "overlapping": (replace(BASE, units=30_000, experiments=30), "units"),
    "many_experiments": (
        replace(BASE, units=4000, events_per_unit=1, experiments=120, is_overlapping=False),
        "experiments",
    ),
    "many_metrics": (replace(BASE, metrics=50), "units"),
    "segments": (replace(BASE, segment_by="country|device"), "units"),
    "newcomers": (replace(BASE, units=30_000, days=7, pre_days=14), "units"),
    "exposure_log": (replace(BASE, exposures=20), "units"),
    "text_times": (replace(BASE, time_type="text"), "units"),
    "year": (replace(BASE, units=2000, days=365), "units"),
}
HEADER = (
    "| Shape | Larger size | Last day | At the larger size | Growth | Growth of the backfill"
    " | Baseline query |\n|---|---|---|---|---|---|---|"
)


@dataclass(frozen=True)
class Timings:
    backfill: Cost
    last_day: Cost
    baseline_seconds: float


def time_shape(directory: Path, shape: Shape, round_count: int) -> Timings:
    """Backfills all days but the last, once, and then runs that one."""
    warehouse = Warehouse(directory, shape)
    warehouse.add_days(1 - shape.pre_days, shape.days - 1)
    backfill = warehouse.time_run()
    day_before = warehouse.save_state("day_before")
    warehouse.add_days(shape.days, shape.days)
    last_day = compute_median([warehouse.time_run_from(day_before) for _ in range(round_count)])
    query = peers.select_arm_totals(shape, shape.days, shape.days)
    baseline = run_in_new_process(peers.time_repeated_query, warehouse.raw, query, round_count)
    return Timings(backfill, last_day, baseline)


def measure_shape(directory: Path, name: str, round_count: int) -> None:
    small_shape, field = SHAPES[name]
    shape = replace(small_shape, **{field: getattr(small_shape, field) * 10})
    with TemporaryDirectory(dir=directory) as small_directory:
        small = time_shape(Path(small_directory), small_shape, round_count)
    large = time_shape(directory, shape, round_count)
    print(
        f"| {name} | {shape.experiments:,} x {shape.units:,} units, {shape.events_per_day:,} events"
        f" | {small.last_day.seconds:.1f} s | {large.last_day}"
        f" | {large.last_day.seconds / small.last_day.seconds:.1f} x"
        f" | {large.backfill.seconds / small.backfill.seconds:.1f} x"
        f" | {large.baseline_seconds:.2f} s |",
        flush=True,
    )


def measure_purge(directory: Path, units: int, round_count: int) -> None:
    """Deleting one rolled day from a table, with its verification."""
    shape = replace(BASE, units=units, source="table")
    warehouse = Warehouse(directory, shape)
    warehouse.edit_project({"unlinked_event_retention_days": 1})
    warehouse.edit_profile(attach=[{"path": str(warehouse.raw)}])
    warehouse.add_days(1, 1)
    warehouse.time_run()
    rolled = warehouse.save_state("rolled")
    unpurged = shutil.copy(warehouse.raw, directory / "unpurged.duckdb")
    costs = []
    for _ in range(round_count):
        shutil.copy(unpurged, warehouse.raw)
        shutil.copy(rolled, warehouse.project.database)
        costs.append(warehouse.time_operation("purge", table="raw.main.events", confirm=True))
        with connect(warehouse.raw) as connection:
            if connection.execute("from events limit 1").fetchall():
                raise RuntimeError("purge left rows in the events table, expected none")
    print(f"| purge | {shape.events_per_day:,} events | {compute_median(costs)} |", flush=True)
