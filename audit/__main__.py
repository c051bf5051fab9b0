"""Prints the audit as a Markdown table, and exits with 1 if a limit is missed."""

import argparse
import io
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import duckdb

from audit.cases import CASES, LIMITS, QUICK_CASES, Case, Writer
from audit.dataset import Dataset, Metric, generate_dataset
from audit.measure import Shares, measure_disclosure
from audit.store import Store
from audit.warehouse import KEY, Warehouse

CHECKOUT = Path(__file__).resolve().parents[1]
FORMAT_1_COMMIT = "8868752"
COLUMNS = {
    "cell_amounts": "amounts read from cells",
    "arm_amounts": "amounts read from an arm's exact daily sums",
    "results": "amounts read from the daily change in a segment's result",
    "linkage": "repeat purchases linked to each other",
    "matched_populations": "buyers re-identified without the key, by matching amounts",
    "aligned_clusters": "buyers re-identified without the key, by aligning cluster numbers",
    "without_key": "buyers re-identified by either of those two",
    "matched_clusters": "buyers re-identified with the key, by matching amounts",
    "likelihood": "buyers re-identified with the key, from all cells' event counts on all days",
    "large_amounts": "buyers re-identified with the key, from the cells' sums of squares",
    "unit_weights": "buyers re-identified with the key, by correlating their subset weights",
    "with_key": "buyers re-identified by any of those six",
    "subsets": "a sampled batch's buyers re-identified with the key, from its subset sums",
    "unique_units": "units alone in their cells, as `measure_disclosure_risk` reports them",
}


def extract_format_1(directory: Path) -> bool:
    """Extracts the last commit that wrote format 1. Returns False if git doesn't have it."""
    archive = subprocess.run(
        ["git", "-C", CHECKOUT, "archive", FORMAT_1_COMMIT], capture_output=True
    )
    if archive.returncode:
        return False
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(directory)
    project = directory / "dbt_project.yml"
    project.write_text(re.sub("require-dbt-version:.*", "", project.read_text()))
    return True


def build_store(case: Case, dataset: Dataset, current: Warehouse, format_1: Warehouse) -> Path:
    day_count = dataset.scenario.day_count
    selection = () if case.is_detailed else ("--select", "+unlinked_store")
    writer = current if case.writer == Writer.CURRENT else format_1
    writer.load_dataset(dataset)
    writer.run_dbt(day_count, "run", *selection)
    if case.writer != Writer.COARSENED:
        return writer.database
    shutil.copy(format_1.database, current.database)
    current.run_dbt(day_count, "run", *selection)
    current.run_dbt(
        day_count, "run-operation", "unlinked.coarsen_store", "--args", "{confirm: true}"
    )
    return current.database


def measure_case(
    case: Case, current: Warehouse, format_1: Warehouse
) -> dict[tuple[Metric, str], list[Shares]]:
    """By metric and period: each seed's shares. Only the first seed is measured in detail."""
    shares = defaultdict(list)
    for seed in range(case.seed_count):
        seed_case = replace(case, is_detailed=case.is_detailed and seed == 0)
        dataset = generate_dataset(replace(case.scenario, seed=seed))
        with duckdb.connect(build_store(seed_case, dataset, current, format_1)) as connection:
            store = Store(connection, dataset.assignments, KEY)
            for metric in case.scenario.metrics:
                shares[metric, "outcome"].append(
                    measure_disclosure(
                        store, dataset, metric.name, "outcome", seed_case.is_detailed
                    )
                )
                if seed_case.is_detailed and not metric.is_same_day:
                    shares[metric, "newcomer_pre"].append(
                        measure_disclosure(store, dataset, metric.name, "newcomer_pre")
                    )
    return shares


def describe_purchases(metric: Metric, period: str) -> str:
    timing = "on the enrollment day" if metric.is_same_day else "a day"
    return (
        f"{100 * metric.purchase_rate:g}% {timing}{'' if period == 'outcome' else ', pre-period'}"
    )


def format_shares(values: list[float]) -> str:
    """The median in percent, then the largest value if seeds differ."""
    if not values:
        return ""
    median, largest = (f"{100 * share:.2f}" for share in (statistics.median(values), max(values)))
    return median if median == largest else f"{median} ({largest})"


def find_failures(case: Case, metric: Metric, period: str, seeds: list[Shares]) -> list[str]:
    """Format 1 is the positive control: the audit fails if it finds no fault there."""
    if metric.is_same_day or period != "outcome":
        return []
    failures = []
    for name, limit in LIMITS.items():
        share = statistics.median(shares[name] for shares in seeds)
        label = f"{case.describe()} | {describe_purchases(metric, period)}: {name} is {share:.2%}"
        if case.has_limits and share >= limit:
            failures.append(f"{label}, expected under {limit:.1%}")
        if case.writer == Writer.FORMAT_1 and share < limit:
            failures.append(f"{label}, expected at least {limit:.1%}")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m audit", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="audit only the cases with limits")
    parser.add_argument("--match", default="", help="audit only the cases whose row has this text")
    arguments = parser.parse_args()
    cases = QUICK_CASES if arguments.quick else CASES

    print("Figures are percentages: the median over seeds, then the largest in parentheses.\n")
    print(*(f"- `{name}`: {meaning}" for name, meaning in COLUMNS.items()), "", sep="\n")
    headers = ["store", "units", "experiments", "segment columns", "enrolled", "buying", *COLUMNS]
    print(f"| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    failures, skipped_count = [], 0
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        has_format_1 = extract_format_1(directory / "package")
        current = Warehouse(directory / "current", CHECKOUT)
        format_1 = Warehouse(directory / "format_1", directory / "package")
        for case in (case for case in cases if arguments.match in case.describe()):
            if case.writer != Writer.CURRENT and not has_format_1:
                skipped_count += 1
                continue
            for (metric, period), seeds in measure_case(case, current, format_1).items():
                cells = [format_shares([s[name] for s in seeds if name in s]) for name in COLUMNS]
                row = [case.describe(), describe_purchases(metric, period), *cells]
                print(f"| {' | '.join(row)} |", flush=True)
                failures += find_failures(case, metric, period, seeds)
    if skipped_count:
        print(
            f"\nSkipped {skipped_count} format-1 cases: git has no commit {FORMAT_1_COMMIT} here."
        )
    print("", *(failures or ["All limits are met."]), sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
