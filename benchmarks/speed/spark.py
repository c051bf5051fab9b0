"""The figures of docs/speed.md, on local Spark: python -m benchmarks.speed.spark [UNITS ...]"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import duckdb

from benchmarks.speed import peers
from benchmarks.speed.workload import Shape, add_events, create_inputs
from benchmarks.timing import compute_median, run_in_new_process
from python_tests.support.project import EXPERIMENT_ROLES
from python_tests.support.spark_project import SparkProject

HEADER = (
    "| Units | Events a day | Baseline query | One day's run | Each added day"
    " | Shuffled: baseline, run, added day | Stored a day |\n|---|---|---|---|---|---|---|"
)


def load_day(raw: Path, shape: Shape, day: int) -> None:
    """One more day of events, as a Parquet file. The first day brings the other inputs."""
    with tempfile.TemporaryDirectory() as directory:
        database = Path(directory) / "day.duckdb"
        create_inputs(database, shape)
        add_events(database, shape, day, day)
        with duckdb.connect(database) as connection:
            connection.execute("set enable_progress_bar = false")
            for role in EXPERIMENT_ROLES if day == 1 else ["events"]:
                (raw / role).mkdir(parents=True, exist_ok=True)
                connection.execute(f"copy {role} to '{raw / role / f'{day}.parquet'}'")


def get_session() -> Any:
    from pyspark.sql import SparkSession

    return SparkSession.builder.getOrCreate()


def count_shuffled_bytes() -> int:
    status = get_session().sparkContext._jsc.sc().statusStore()
    return status.executorSummary("driver").totalShuffleWrite()


def measure_cost(job: Any, *arguments: str) -> tuple[float, float]:
    """Seconds, and megabytes shuffled."""
    before, started = count_shuffled_bytes(), time.perf_counter()
    job(*arguments)
    seconds = time.perf_counter() - started
    time.sleep(1)  # Spark counts in the background.
    return seconds, (count_shuffled_bytes() - before) / 1e6


def measure_size(project: SparkProject, raw: Path, shape: Shape) -> None:
    """Day 1 warms Spark up. Then day 2 is rolled alone, and days 3 and 4 together."""

    def roll(*days: int) -> tuple[float, float]:
        for day in days:
            run_in_new_process(load_day, raw, shape, day)
        get_session().sql("refresh table moments.my_events")
        return measure_cost(project.on_spark, "run", "--select", "unlinked_store")

    run_in_new_process(load_day, raw, shape, 1)
    project.on_spark("run", "--select", "+unlinked_store")
    files = set((project.tables / "unlinked_store").glob("*.parquet"))
    one, two = roll(2), roll(3, 4)
    files = set((project.tables / "unlinked_store").glob("*.parquet")) - files
    for role in ("assignments", "events"):
        get_session().sql(
            f"create or replace temporary view {role} as select * from moments.my_{role}"
        )
    query = peers.select_arm_totals(shape, 4, 4)
    baseline = compute_median(
        [measure_cost(lambda: get_session().sql(query).collect()) for _ in range(3)]
    )
    added = two[0] - one[0]
    print(
        f"| {shape.units:,} | {shape.events_per_day:,} | {baseline[0]:.1f} s"
        f" | {one[0]:.0f} s, {one[0] / baseline[0]:.1f} x"
        f" | {added:.0f} s, {added / baseline[0]:.1f} x"
        f" | {baseline[1]:,.0f}, {one[1]:,.0f}, {two[1] - one[1]:,.0f} MB"
        f" | {sum(path.stat().st_size for path in files) / 3e6:.2f} MB |",
        flush=True,
    )
    get_session().sql("drop schema moments cascade")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("units", type=int, nargs="*", default=[400_000, 4_000_000])
    sizes = parser.parse_args().units
    print(HEADER)
    with tempfile.TemporaryDirectory() as directory:
        project = SparkProject(Path(directory) / "project")
        for units in sizes:
            with tempfile.TemporaryDirectory(dir=directory) as raw:
                project.read_from(Path(raw))
                measure_size(project, Path(raw), Shape(units=units, days=4, source="table"))


if __name__ == "__main__":
    main()
