"""The figures of docs/speed.md. Run from the checkout: python -m benchmarks.speed [PART ...]"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed import features, metric_kinds, shapes, targets
from benchmarks.speed.workload import SEED

TARGETS: dict[str, Callable[..., None]] = {
    "idle": targets.measure_idle,
    "one_day": targets.measure_second_day,
    "day_28": targets.measure_day_28,
    "overlapping_20": partial(targets.measure_second_day, shape=targets.OVERLAPPING),
    "overlapping_20_purged": partial(
        targets.measure_second_day, shape=targets.OVERLAPPING, is_first_day_deleted=True
    ),
    "experiments_1200": partial(targets.measure_second_day, shape=targets.MANY_EXPERIMENTS),
    "memory": targets.measure_memory,
}
SLOW_TARGETS = {
    "day_28_large": targets.measure_large_day_28,
    "tea_tasting": targets.measure_tea_tasting,
}
UNIT_COUNTS = (100_000, 1_000_000)


def run_part(measure: Callable[..., None], *arguments: Any) -> None:
    with tempfile.TemporaryDirectory() as directory:
        measure(Path(directory), *arguments)


def main() -> None:
    default_parts = [*TARGETS, *shapes.SHAPES, "metric_kinds", "features", "purge"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        choices=[*default_parts, *SLOW_TARGETS],
        metavar="PART",
        help=f"any of {', '.join(default_parts)} (the default), or {', '.join(SLOW_TARGETS)}",
    )
    parser.add_argument("--rounds", type=int, default=5, help="runs of each timed job")
    options = parser.parse_args()
    parts = options.parts or default_parts

    print(f"Seed {SEED}")
    for name, measure in (TARGETS | SLOW_TARGETS).items():
        if name in parts:
            print(f"\n| {name} | Median (lowest to highest) |\n|---|---|")
            run_part(measure, options.rounds)
    if shape_names := [name for name in parts if name in shapes.SHAPES]:
        print(f"\n{shapes.HEADER}")
    for name in shape_names:
        run_part(shapes.measure_shape, name, options.rounds)
    if "metric_kinds" in parts:
        run_part(metric_kinds.measure_kinds, options.rounds)
    if "features" in parts:
        print(f"\n{features.HEADER}")
        for units in UNIT_COUNTS:
            run_part(features.measure_features, units, options.rounds)
    if "purge" in parts:
        print()
        for units in UNIT_COUNTS:
            run_part(shapes.measure_purge, units, options.rounds)


if __name__ == "__main__":
    main()
