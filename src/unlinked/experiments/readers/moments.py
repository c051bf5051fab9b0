"""Reads the running moments, and takes pending days out of them to get earlier days' sums."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from unlinked.experiments.arrays import Floats, Ints, split_runs
from unlinked.experiments.readers.inputs import Inputs, build_experiment_filter, render_day_number
from unlinked.experiments.readers.records import stack_arrays, unmask_arrays


class Sums(NamedTuple):
    """The exact sums of some moments, each as (days, moments)."""

    total: Floats
    contributors: Floats
    unit_squares: Floats
    batch_squares: Floats
    batch_count: Floats
    pooled_deviation: Floats


_VALUES = (
    *("event_total", "event_deviations", "clusters", "subsets", "square_cells"),
    *("noise_variance", "square_noise_variance", "subset_noise_variance"),
    *("later_contributors", "events", "max_unit_experiments"),
)
_BUCKET_SUMS = ("bucket_events", "bucket_totals", "bucket_squares")
_ARRAYS = ("cluster_totals", "cluster_squares", "subset_totals", "bucket_lowers", "bucket_uppers")

type Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True, slots=True, eq=False)
class Moment:
    """One population's running sums for a metric and period.

    `days` count from the experiment's first batch. Each must be the last stored day, or be
    followed only by pending ones.
    """

    stored: Columns
    index: int
    pending: Columns
    pending_rows: slice
    first_day_number: int

    @property
    def cluster_count(self) -> int:
        return int(self.get_value("clusters"))

    @property
    def first_day(self) -> int:
        return int(self.get_value("measured_from")) - self.first_day_number

    def get_value(self, column: str) -> float:
        """As of the last stored day. Null is 0."""
        return float(self.stored[column][self.index])

    def get_sums(self, days: Ints) -> Floats:
        """(days, fields of `Sums`)"""
        sums = self.pending["sums"][self.pending_rows], self.stored["sums"][self.index, None]
        return np.asarray(np.concatenate(sums)[self._count_pending(days)])

    def get_cells(self, column: str, days: Ints) -> Floats:
        """(days, cells): with all of the stored noise."""
        stored = self.stored[column][self.index]
        daily = stack_arrays(self.pending[column][self.pending_rows], len(stored))
        return self._subtract_later_days(np.asarray(stored), daily, days)

    def get_buckets(self, days: Ints) -> tuple[Floats, Floats, Floats]:
        """The lower and upper edges, and the events, totals and squares as (3, days, buckets)."""
        lower, upper, *stored = (
            stack_arrays(self.stored[column][self.index : self.index + 1])
            for column in ("bucket_lowers", "bucket_uppers", *_BUCKET_SUMS)
        )
        rows = range(self.pending_rows.start, self.pending_rows.stop)
        # Complex numbers sort as the stored buckets do: by lower edge, and then by upper edge.
        keys, daily = lower[0] + 1j * upper[0], np.zeros((3, len(rows), lower.shape[1]))
        for position, row in enumerate(rows):
            if (day_lowers := self.pending["bucket_lowers"][row]) is not None:
                indices = keys.searchsorted(day_lowers + 1j * self.pending["bucket_uppers"][row])
                daily[:, position, indices] = [self.pending[name][row] for name in _BUCKET_SUMS]
        sums = [self._subtract_later_days(*pair, days) for pair in zip(stored, daily, strict=True)]
        return lower[0], upper[0], np.array(sums)

    def _count_pending(self, days: Ints) -> Ints:
        pending_days = self.pending["day"][self.pending_rows]
        return np.asarray(pending_days.searchsorted(days + self.first_day_number, "right"))

    def _subtract_later_days(self, stored: Floats, daily: Floats, days: Ints) -> Floats:
        later_sums = np.zeros((len(daily) + 1, daily.shape[1]))
        daily[::-1].cumsum(axis=0, out=later_sums[-2::-1])
        return np.asarray(stored - later_sums[self._count_pending(days)])


def read_moments(
    session: DuckDBPyConnection, inputs: Inputs, key_columns: str, day_ranges: Mapping[str, range]
) -> Iterator[tuple[tuple[Any, ...], Moment]]:
    """Each moment, after its experiment_id and `key_columns`. Only whole arms get pending days."""
    predicate, parameters = build_experiment_filter(day_ranges)
    arrays = (*_ARRAYS, *_BUCKET_SUMS)

    def fetch_columns(values: Mapping[str, str], others: str, source: str) -> Columns:
        numbers = [f"coalesce(({sql})::double, 0) as {name}" for name, sql in values.items()]
        query = f"select moment_id, {', '.join([others, *numbers, *arrays])} from {source}"
        fetched = session.execute(query, parameters).fetchnumpy()
        return {
            name: unmask_arrays(column) if name in arrays else np.asarray(column)
            for name, column in fetched.items()
        } | {"sums": np.column_stack([fetched[name] for name in Sums._fields])}

    keys = f"experiment_id, {key_columns}"
    stored = fetch_columns(
        {name: name for name in (*Sums._fields, *_VALUES)}
        | {"measured_from": render_day_number("measured_from")},
        keys,
        f"({inputs.moments.sql_query()}) where {predicate}",
    )
    pending = fetch_columns(
        {name: f"prior_{name}" for name in Sums._fields},
        f"{render_day_number('batch_date')} as day",
        f"""({inputs.pending_days.sql_query()})
        where {predicate} and prior_total is not null order by moment_id, batch_date""",
    )
    runs = {pending["moment_id"][run.start]: run for run in split_runs(pending["moment_id"])}
    for index, key in enumerate(
        zip(*(stored[name].tolist() for name in keys.split(", ")), strict=True)
    ):
        rows = runs.get(stored["moment_id"][index], slice(0, 0))
        yield key, Moment(stored, index, pending, rows, day_ranges[key[0]].start)
