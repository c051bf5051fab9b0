"""Prints the audit as Markdown tables, and exits with 1 if a limit is missed."""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain
from pathlib import Path

from support.project import Project

from audit import cases
from audit.cases import Case
from audit.control import FORMAT_2_COMMIT, install_format_2, measure_control
from audit.dataset import DAY_COUNT, Dataset, Stream, generate_dataset
from audit.measure import Count, measure_amounts, measure_store
from audit.store import Source, Store
from audit.warehouse import build_store, load_dataset

SHOP_COLUMNS = ("Units", "Experiments", "Columns", "Enrolled", "Buying")
COLUMNS = (
    *(f"Day {day}" for day in cases.AUDITED_DAYS),
    *("Median", "Worst seed", "No key", "Pre-period", "Amounts, day 3"),
)
KEYLESS_SOURCES = [source for source in Source if source != Source.CELLS]


def pool_counts(counts: Iterable[Count]) -> Count:
    return Count(*map(sum, zip(*counts, strict=True)))


def format_share(share: float) -> str:
    return f"{100 * share:.1f}"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*columns: str) -> None:
    print()
    print_row(*SHOP_COLUMNS, *columns)
    print("|---" * (len(SHOP_COLUMNS) + len(columns)) + "|")


def describe_row(case: Case, stream: Stream) -> str:
    timing = ", first day" if stream.is_same_day else ""
    return f"{case.describe()} | {100 * stream.purchase_rate:g}%{timing}"


def audit_day(
    case: Case, dataset: Dataset, store: Store, streams: list[Stream], day_count: int
) -> tuple[dict[str, str], list[str]]:
    """One row's cells for one day, and its missed limits with the inputs that cause them."""

    def measure_seeds(sources: Collection[Source], days: range = range(day_count)) -> list[Count]:
        return [measure_store(store, dataset, stream, days, sources) for stream in streams]

    seeds = measure_seeds(Source)
    pooled = pool_counts(seeds)
    cells = {f"Day {day_count}": f"{format_share(pooled.share)} of {pooled.total:,}"}
    is_met = pooled.share < cases.POOLED_LIMIT
    if day_count == cases.AUDITED_DAYS[0]:
        amounts = (measure_amounts(store, dataset, stream, range(day_count)) for stream in streams)
        cells["Amounts, day 3"] = format_share(pool_counts(amounts).share)
    if day_count == DAY_COUNT:
        shares = [count.share for count in seeds]
        median, worst = statistics.median(shares), max(shares)
        cells["Median"], cells["Worst seed"] = format_share(median), format_share(worst)
        cells["No key"] = format_share(pool_counts(measure_seeds(KEYLESS_SOURCES)).share)
        if case.has_seed_limits:
            is_met = median < cases.MEDIAN_LIMIT and worst < cases.WORST_SEED_LIMIT
        if pre_period := range(-case.scenario.pre_period_days, 0):
            share = pool_counts(measure_seeds(Source, pre_period)).share
            cells["Pre-period"] = format_share(share)
            is_met &= share < cases.POOLED_LIMIT
    if is_met:
        return cells, []
    causes = [pool_counts(measure_seeds(list(Source)[:end])) for end in range(2, len(Source))]
    shares = [count.share for count in (*causes, pooled)]
    row = [describe_row(case, streams[0]), str(day_count), *map(format_share, shares)]
    return cells, [" | ".join(row)]


def audit_case(project: Project, case: Case) -> list[str]:
    """Prints the case's rows, and returns those that miss a limit."""
    rows = case.list_streams()
    dataset = generate_dataset(case.scenario, list(chain(*rows)))
    load_dataset(project, dataset)
    row_cells: dict[Stream, dict[str, str]] = defaultdict(dict)
    failures = []
    for day_count in cases.AUDITED_DAYS:
        store = build_store(project, dataset, day_count)
        for streams in rows:
            cells, missed = audit_day(case, dataset, store, streams, day_count)
            row_cells[streams[0]] |= cells
            failures += missed
    for stream, cells in row_cells.items():
        print_row(describe_row(case, stream), *(cells.get(name, "") for name in COLUMNS))
    return failures


def audit_control(project: Project) -> bool:
    """Prints the control's rows. Returns False if the attacks find too little in format 2."""
    if not install_format_2(project):
        print(f"Skipped the control: git has no commit {FORMAT_2_COMMIT} here.")
        return True
    rows = cases.CONTROL.list_streams()
    counts = measure_control(project, generate_dataset(cases.CONTROL.scenario, list(chain(*rows))))
    print_header("Format 2, running sums", "Format 2, daily counts")
    shares = []
    for streams in rows:
        shares.append([pool_counts(counts[s][attack] for s in streams).share for attack in (0, 1)])
        print_row(describe_row(cases.CONTROL, streams[0]), *map(format_share, shares[-1]))
    return all(max(column) >= cases.CONTROL_MINIMUM for column in zip(*shares, strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m audit", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="audit the control and one shop")
    parser.add_argument("--match", default="", help="audit only the shops whose row has this text")
    arguments = parser.parse_args()

    print("Percent of buyers re-identified. docs/audit.md describes the columns.")
    failures = []
    with tempfile.TemporaryDirectory() as directory:
        is_control_met = arguments.match or audit_control(
            Project(Path(directory, "control"), has_random_noise=True)
        )
        project = Project(Path(directory, "current"), has_random_noise=True)
        print_header(*COLUMNS)
        for case in cases.QUICK_CASES if arguments.quick else cases.CASES:
            if arguments.match in case.describe():
                failures += audit_case(project, case)
    if failures:
        print("\nThese rows miss a limit. Each column adds an input to the attack.")
        print_header("Day", "Noisy sums", *(f"+ {source}" for source in list(Source)[2:]))
        for row in failures:
            print_row(row)
    if not is_control_met:
        print(f"\nAn attack found under {cases.CONTROL_MINIMUM:.0%} of format 2's buyers.")
    return 0 if is_control_met and not failures else 1


if __name__ == "__main__":
    sys.exit(main())
