"""The speed targets, for 4M events a day. Jobs alternate, and ratios are taken within a round."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks.speed import peers
from benchmarks.speed.warehouse import Warehouse
from benchmarks.speed.workload import Shape
from benchmarks.timing import compute_median, create_worker, run_in_new_process, time_dbt

SHAPE = Shape()
OVERLAPPING = replace(SHAPE, experiments=20)
MANY_EXPERIMENTS = replace(
    SHAPE, units=4000, events_per_unit=1, experiments=1200, is_overlapping=False
)
ONE_MODEL_PROJECT = {
    "dbt_project.yml": "{name: one_model, profile: one_model}",
    "profiles.yml": "one_model: {target: dev, outputs: {dev: {type: duckdb, path: one.duckdb}}}",
    "models/one.sql": "select 1 as one",
}

type Rounds = list[dict[str, float]]


def take_rounds(jobs: dict[str, Callable[[], float]], round_count: int) -> Rounds:
    """A machine's speed drifts, so each round runs every job once."""
    return [{name: job() for name, job in jobs.items()} for _ in range(round_count)]


def print_figure(label: str, values: list[float], unit: str = "s") -> None:
    spread = f"{min(values):.2f} to {max(values):.2f}"
    print(f"| {label} | {compute_median(values):.2f} {unit} ({spread}) |", flush=True)


def print_rounds(rounds: Rounds) -> None:
    for name in rounds[0]:
        print_figure(name, [seconds[name] for seconds in rounds])


def measure_idle(directory: Path, round_count: int) -> None:
    """A run with nothing new, beside that of a project with one model and no package."""
    warehouse = Warehouse(directory, replace(SHAPE, units=30_000))
    warehouse.add_days(1, 2)
    warehouse.time_run()
    (directory / "models").mkdir()
    for name, text in ONE_MODEL_PROJECT.items():
        (directory / name).write_text(text)
    time_dbt(directory, "run")
    jobs = {
        "One model": lambda: time_dbt(directory, "run").seconds,
        "Idle run": lambda: warehouse.time_run().seconds,
    }
    rounds = take_rounds(jobs, round_count)
    print_rounds(rounds)
    print_figure("Idle run / one model", [r["Idle run"] / r["One model"] for r in rounds], "x")


def compare_day(warehouse: Warehouse, state: Path, query: str, round_count: int) -> None:
    """The run that follows `state` and an idle one, beside the non-private `query`."""
    with create_worker() as peer:

        def time_baseline() -> float:
            return peer.submit(peers.time_query, warehouse.raw, query).result()

        time_baseline()
        rounds = [
            (time_baseline(), warehouse.time_run_from(state), warehouse.time_run().seconds)
            for _ in range(round_count)
        ]
    print_figure("Baseline query", [baseline for baseline, _, _ in rounds])
    print_figure("One day's run", [day.seconds for _, day, _ in rounds])
    print_figure("Its peak memory", [day.gigabytes for _, day, _ in rounds], "GB")
    print_figure("Idle run", [idle for _, _, idle in rounds])
    ratios = [(day.seconds - idle) / baseline for baseline, day, idle in rounds]
    print_figure("One day's run less an idle run / baseline", ratios, "x")


def measure_second_day(
    directory: Path, round_count: int, shape: Shape = SHAPE, is_first_day_deleted: bool = False
) -> None:
    warehouse = Warehouse(directory, shape)
    warehouse.add_days(1, 1)
    warehouse.time_run()
    first_day = warehouse.save_state("first_day")
    deleted_files = list((directory / "events").iterdir()) if is_first_day_deleted else []
    warehouse.add_days(2, 2)
    for path in deleted_files:
        path.unlink()
    compare_day(warehouse, first_day, peers.select_arm_totals(shape, 2, 2), round_count)


def measure_day_28(
    directory: Path, round_count: int, shape: Shape = SHAPE, resamples: int | None = None
) -> None:
    """A whole `dbt run` on the last day, beside the non-private recompute of all days."""
    warehouse = Warehouse(directory, shape)
    warehouse.add_days(1, shape.days - 1)
    print(f"| Backfill of {shape.days - 1} days | {warehouse.time_run()} |", flush=True)
    day_before = warehouse.save_state("day_before")
    warehouse.add_days(shape.days, shape.days)
    query = peers.select_arm_totals(shape, 1, shape.days)
    with create_worker() as peer:
        jobs = {
            "Recompute": lambda: peer.submit(peers.time_query, warehouse.raw, query).result(),
            "Day 28": lambda: warehouse.time_run_from(day_before).seconds,
        }
        rounds = take_rounds(jobs, round_count)
    print_rounds(rounds)
    print_figure("Recompute / day 28", [r["Recompute"] / r["Day 28"] for r in rounds], "x")
    if resamples:
        seconds = run_in_new_process(peers.time_tea_tasting, warehouse.raw, shape, resamples)
        print(f"| tea-tasting: analytic, bootstrap | {seconds[0]:.1f} s, {seconds[1]:.1f} s |")


def measure_large_day_28(directory: Path, round_count: int) -> None:
    measure_day_28(directory, round_count, replace(SHAPE, units=10_000_000))


def measure_tea_tasting(directory: Path, round_count: int) -> None:
    measure_day_28(directory, round_count, replace(SHAPE, size=1024), resamples=1024)


def measure_memory(directory: Path, round_count: int) -> None:
    """A day of 10M units under a memory limit of 1 GB, with spilling off."""
    warehouse = Warehouse(directory, replace(SHAPE, units=10_000_000))
    warehouse.edit_profile(config_options={"memory_limit": "1GB"})
    warehouse.add_days(1, 1)
    costs = [warehouse.time_run_from(None) for _ in range(round_count)]
    print(f"| 10M units in 1 GB | {compute_median(costs)} |", flush=True)
