"""The speed targets, for 4M events a day. Jobs alternate, and ratios are taken within a round."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks.speed import peers
from benchmarks.speed.warehouse import Warehouse
from benchmarks.speed.workload import Shape
from benchmarks.timing import compute_median, create_worker, run_in_new_process

SHAPE = Shape()
ADDED_DAYS = 6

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


def measure_days(directory: Path, shape: Shape, added_days: int, round_count: int) -> Rounds:
    """Runs of the second day, of `added_days` more, and of none, beside the baseline query."""
    warehouse = Warehouse(directory, shape)
    warehouse.add_days(1, 1)
    warehouse.time_run()
    first_day = warehouse.save_state("first_day")
    warehouse.add_days(2, 2 + added_days)
    later_files = sorted((directory / "events").iterdir())[2:]

    def time_second_day() -> float:
        for path in later_files:
            path.rename(path.with_suffix(".later"))
        seconds = warehouse.time_run_from(first_day).seconds
        for path in later_files:
            path.with_suffix(".later").rename(path)
        return seconds

    with create_worker() as peer:

        def time_baseline() -> float:
            query = peers.select_arm_totals(shape, 2, 2)
            return peer.submit(peers.time_query, warehouse.raw, query).result()

        time_baseline()
        jobs = {"Baseline query": time_baseline, "One day's run": time_second_day}
        if added_days:
            jobs["A run of more days"] = lambda: warehouse.time_run_from(first_day).seconds
        jobs["Idle run"] = lambda: warehouse.time_run().seconds
        rounds = take_rounds(jobs, round_count)
    print_rounds(rounds)
    ratios = [(r["One day's run"] - r["Idle run"]) / r["Baseline query"] for r in rounds]
    print_figure("One day's run less an idle run / baseline", ratios, "x")
    if not added_days:
        ratios = [r["One day's run"] / r["Baseline query"] for r in rounds]
        print_figure("One day's whole run / baseline", ratios, "x")
    else:
        added = [(r["A run of more days"] - r["One day's run"]) / added_days for r in rounds]
        ratios = [cost / r["Baseline query"] for cost, r in zip(added, rounds, strict=True)]
        print_figure("An added day / baseline", ratios, "x")
    return rounds


def measure_added_day(directory: Path, round_count: int) -> None:
    measure_days(directory, SHAPE, ADDED_DAYS, round_count)


def measure_overlapping(directory: Path, round_count: int) -> None:
    measure_days(directory, replace(SHAPE, experiments=20), 0, round_count)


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
