"""Checks the estimators' calibration.

    python -m benchmarks.calibration [part ...] [--scale 0.1] [--retail FILE]

Prints the tables of docs/calibration.md, and exits with 1 if a figure misses its target.
"""

import argparse
import sys
import time
import zlib
from pathlib import Path

import numpy as np

from benchmarks.calibration import (
    coverage_parts,
    dbt_parts,
    declared_parts,
    planning_parts,
    simulated_parts,
)
from benchmarks.calibration.bench import Bench

PARTS = {
    part.__name__: part
    for module in (coverage_parts, declared_parts, simulated_parts, dbt_parts, planning_parts)
    for part in module.PARTS
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="part", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of tests")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--retail", type=Path, help="the Online Retail data, as a Parquet file")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(sorted(unknown))}")

    missed_targets = []
    for name in options.parts or PARTS:
        start_time = time.process_time()
        rng = np.random.default_rng([options.seed, zlib.crc32(name.encode())])
        bench = Bench(rng, options.scale, options.retail)
        rows = list(PARTS[name](bench))
        print(f"## {name}\n\n{PARTS[name].__doc__}\n")
        for cells in [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]:
            print("|", " | ".join(map(str, cells)), "|")
        cpu_seconds = time.process_time() - start_time
        print("", *bench.notes, f"{cpu_seconds:.0f} CPU seconds\n", sep="\n", flush=True)
        missed_targets += [f"{name}: {target}" for target in bench.missed_targets]
    print(
        "\n".join(["Targets missed:", *missed_targets]) if missed_targets else "No target missed."
    )
    sys.exit(bool(missed_targets))


if __name__ == "__main__":
    main()
