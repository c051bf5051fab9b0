"""Times the Python readout alone, per experiment, through `dbt run`.

python -m benchmarks.readout [--experiments 1200] [--days 2]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.speed.warehouse import Warehouse
from benchmarks.speed.workload import Shape
from benchmarks.timing import time_dbt

RUN_COUNT = 5


def time_readout(warehouse: Warehouse, is_cached: bool) -> float:
    """Seconds for the whole dbt process. Without its table, the model analyses every experiment."""
    if not is_cached:
        warehouse.project.sql("drop table unlinked_readout")
    return time_dbt(warehouse.project.directory, "run", "--select", "unlinked_readout").seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--experiments", type=int, default=1200)
    parser.add_argument("--days", type=int, default=2)
    options = parser.parse_args()
    shape = Shape(4000, options.days, 1, options.experiments, is_overlapping=False)
    with tempfile.TemporaryDirectory() as directory:
        warehouse = Warehouse(Path(directory), shape)
        warehouse.add_days(1, shape.days)
        warehouse.time_run()
        differences = [
            time_readout(warehouse, is_cached=False) - time_readout(warehouse, is_cached=True)
            for _ in range(RUN_COUNT)
        ]
    milliseconds = 1000 * statistics.median(differences) / shape.experiments
    print(
        f"{shape.experiments:,} experiments of {shape.metrics} metrics over {shape.days} days: "
        f"{milliseconds:.1f} ms an experiment, the median of {RUN_COUNT} runs"
    )


if __name__ == "__main__":
    main()
