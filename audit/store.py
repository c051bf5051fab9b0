"""Reads a store and its export into the attack's `Sums`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from enum import StrEnum
from pathlib import Path

import duckdb
import numpy as np

from audit.attack.sums import Block, Sums
from audit.dataset import AGGREGATIONS, START_DATE, Booleans, Floats, Stream
from audit.populations import Populations, Record, get_population

# One population's sums, and the variance of each one's noise.
type Array = tuple[list[float], float]

# By power: the least error variance of a sum. The attack needs a positive one.
MIN_VARIANCES = (1e-2, 25.0, 1e6)
# History is skipped where an interval has more purchases than this, per experiment.
MAX_INTERVAL_PURCHASES = 10
MAX_STEP_HALVINGS = 20
HISTORY = f"""
    select
        metric,
        as_of_date - date '{START_DATE}' as day,
        list(
            [control_mean, effect, std_error, control_units, treatment_units] order by experiment_id
        )
    from read_parquet(?)
    where method = 'cluster' and effect is not null
    group by all
"""


class Source(StrEnum):
    CELLS = "noisy cells"
    SEGMENT_TOTALS = "segments' noisy totals"
    ARM_TOTALS = "arms' exact totals"
    ARM_SQUARES = "arms' exact squares"
    HISTORY = "history"


class Store:
    def __init__(self, populations: Populations, records: list[Record]) -> None:
        self.populations = populations
        self._moments: dict[tuple[str, str], list[Record]] = defaultdict(
            lambda: [{}] * len(populations.numbers)
        )
        for record in records:
            number = populations.numbers[get_population(record)]
            self._moments[record["metric"], record["period"]][number] = record
        self._history: dict[str, dict[int, Floats]] = defaultdict(dict)

    def load_history(self, export_directory: Path) -> None:
        path = str(export_directory / "experiment_results_daily.parquet")
        for metric, day, rows in duckdb.execute(HISTORY, [path]).fetchall():
            if len(rows) == self.populations.experiment_count:
                noise_variance = self._moments[metric, "outcome"][0]["noise_variance"]
                self._history[metric][day] = convert_results(np.array(rows, float), noise_variance)

    def get_arms(self, stream: Stream) -> list[Record]:
        """The whole arms' outcome records of the sum metric."""
        records = self._moments[f"{stream.event_name}_sum", "outcome"]
        return records[: 2 * self.populations.experiment_count]

    def read_evidence(
        self, stream: Stream, period: str, can_buy: Booleans, sources: Collection[Source]
    ) -> list[Sums]:
        evidence = []
        for power, aggregation in enumerate(AGGREGATIONS):
            records = self._moments[f"{stream.event_name}_{aggregation}", period]
            evidence += self._read_moments(records, power, sources)
        if Source.HISTORY in sources and period == "outcome":
            evidence += self._read_history(stream, can_buy)
        return evidence

    def _read_moments(
        self, records: list[Record], power: int, sources: Collection[Source]
    ) -> list[Sums]:
        cell_blocks, evidence = self.populations.get_cell_blocks, []
        if Source.CELLS in sources:
            for name, variance, multiplier, get_blocks in [
                ("cluster_totals", "noise_variance", 1, cell_blocks),
                ("cluster_squares", "square_noise_variance", 2, cell_blocks),
                ("subset_totals", "subset_noise_variance", 1, self.populations.get_subset_blocks),
            ]:
                arrays = [(record.get(name) or [], record.get(variance) or 0) for record in records]
                evidence += build_sums(arrays, power * multiplier, get_blocks)
        totals: list[Array] = [([], 0)] * len(records)
        squares = totals.copy()
        for number, record in enumerate(records):
            if record.get("segment_name") == "all":
                if Source.ARM_TOTALS in sources:
                    totals[number] = [record["total"]], 0
                # A pre-period's squares are of units' totals, which are not sums over purchases.
                if Source.ARM_SQUARES in sources and power and record["period"] == "outcome":
                    squares[number] = [record["unit_squares"]], 0
            elif record and Source.SEGMENT_TOTALS in sources:
                totals[number] = [record["total"]], record["noise_variance"]
        evidence += build_sums(totals, power, cell_blocks)
        return evidence + build_sums(squares, 2, cell_blocks)

    def _read_history(self, stream: Stream, can_buy: Booleans) -> Iterator[Sums]:
        """The differences between consecutive results, as if their errors were independent."""
        series = [self._history[f"{stream.event_name}_{name}"] for name in AGGREGATIONS]
        experiment_count = self.populations.experiment_count
        previous, first_day = np.zeros((2, 2, 2 * experiment_count)), 0
        for day in sorted(series[0].keys() & series[1].keys()):
            current = np.array([history[day] for history in series])
            totals, variances = current[:, 0] - previous[:, 0], current[:, 1] + previous[:, 1]
            days = range(first_day, day + 1)
            previous, first_day = current, day + 1
            if (
                stream.purchase_rate * can_buy[days].sum()
                > MAX_INTERVAL_PURCHASES * experiment_count
            ):
                continue
            units = np.flatnonzero(can_buy[days].any(axis=0))
            blocks = self.populations.get_history_blocks(units[0], units[-1] + 1)
            for power, variance in enumerate(variances):
                yield Sums(blocks, power, totals[power], variance + MIN_VARIANCES[power], days)


def build_sums(
    arrays: list[Array], power: int, get_blocks: Callable[[tuple[int, ...]], list[Block]]
) -> list[Sums]:
    """The sums of all populations' `arrays`, or an empty list if they have none."""
    lengths = tuple(len(values) for values, _ in arrays)
    if not any(lengths):
        return []
    values = np.concatenate([values for values, _ in arrays])
    variances = np.repeat([variance for _, variance in arrays], lengths) + MIN_VARIANCES[power]
    return [Sums(get_blocks(lengths), power, values, variances)]


def convert_results(rows: Floats, noise_variance: float) -> Floats:
    """Each experiment's control total and difference of totals, and then their error variances.

    Where a row is rounded, its mean and effect are multiples of one power of two. That step is
    at most the documented one (docs/storage.md), which decides if both are zero.
    """
    mean, effect, std_error, control_units, treatment_units = rows.T
    overlap_variance = noise_variance * max(1 - 5 / len(rows), 0)
    noise_step = np.sqrt(12 * overlap_variance) / np.minimum(control_units, treatment_units)
    step = np.exp2(np.round(np.log2(np.fmax(std_error / 4, noise_step) + 1e-30)))
    for _ in range(MAX_STEP_HALVINGS):
        step[(mean % step != 0) | (effect % step != 0)] /= 2
    totals = [mean * control_units, (mean + effect) * treatment_units - mean * control_units]
    variances = [(step * control_units) ** 2 / 12, (step * treatment_units) ** 2 / 12]
    return np.array([np.transpose(totals).ravel(), np.transpose(variances).ravel()])
