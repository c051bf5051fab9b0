"""An experiment's stored records, as arrays over its days. Day 0 is its first batch."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from unlinked.experiments.arrays import Floats
from unlinked.experiments.domain.definitions import PopulationKey, Segment
from unlinked.experiments.readers.inputs import (
    EPOCH,
    Inputs,
    build_experiment_filter,
    render_day_number,
)
from unlinked.experiments.readers.moments import Moment, read_moments
from unlinked.experiments.readers.records import RecordSeries, read_series


def _select_columns(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


_POPULATION_KEY = "segment_name, segment_value, variant, phase"
_UNIT_ARRAYS = ("cluster_units", "subset_units")
_UNIT_COLUMNS = _select_columns("newcomers clusters subsets unweighted_units")
_ENROLLMENT_COLUMNS = {
    **_UNIT_COLUMNS,
    **_select_columns("units backdated_units units_missing_history deleted_units value_units"),
    "conflicted_units": "conflicted_units",
    "ends_on": render_day_number("ends_on"),
}
_WINDOW_COLUMNS = {**_UNIT_COLUMNS, "closed_units": "closed_units"}
_COUNTERS = _select_columns(
    "events_attributed events_withheld events_late incomplete_units negative_events max_unit_events"
)
_BATCH_COLUMNS = {
    **_select_columns("write_id events_read"),
    **_select_columns("events_without_unit units_missing_history has_few_contributors has_sums"),
    **_COUNTERS,
}


@dataclass(eq=False)
class UnitCounts:
    """The units that a population counts: the enrolled ones, or those in one metric's window."""

    records: RecordSeries | None
    units: Floats
    """(days,): so far."""

    @property
    def newcomers(self) -> Floats:
        return np.diff(self.units, prepend=0)

    @cached_property
    def cluster_units(self) -> Floats:
        """(days, clusters): so far. There is one empty cluster if none was counted."""
        cells = self.records.get_cells("cluster_units") if self.records else None
        if cells is None or not cells.size:
            return np.zeros((len(self.units), 1))
        return cells.cumsum(axis=0)


@dataclass(eq=False)
class Population:
    """An arm in one phase, or one segment value in it."""

    key: PopulationKey
    enrollment: RecordSeries | None = None
    windows: dict[str, RecordSeries] = field(default_factory=dict)
    """By metric."""
    moments: dict[tuple[str, str], Moment] = field(default_factory=dict)
    """By metric and period."""


@dataclass(frozen=True)
class StoredSettings:
    """What the latest batch was rolled under. The declared values may have changed by accident."""

    starts_on: date
    weights: str
    pre_period_days: int
    assigned_before_launch: bool
    min_group_size: int
    timezone: str


@dataclass(eq=False)
class History:
    day_numbers: range
    """The experiment's days, counted from 1970."""
    settings: StoredSettings
    populations: dict[PopulationKey, Population] = field(default_factory=dict)
    batches: dict[str, RecordSeries] = field(default_factory=dict)
    """Each metric's `ledger` records. A counter has its increase on each day whose running sums
    are known (`has_sums`), so the first of those days holds the count of all earlier ones too."""

    def get_population(self, key: PopulationKey) -> Population:
        return self.populations.get(key) or Population(key)

    def get_day(self, day: date) -> int:
        return (day - EPOCH).days - self.day_numbers.start

    def get_date(self, day: int) -> date:
        return EPOCH + timedelta(self.day_numbers.start + int(day))

    def get_column(self, series: RecordSeries | None, column: str) -> Floats:
        """A column by day, which is all 0 for a series that has no records."""
        return self._zeros if series is None else series[column]

    def get_batch_column(self, metric: str, column: str) -> Floats:
        return self.get_column(self.batches.get(metric), column)

    def list_end_dates(self) -> tuple[date | None, ...]:
        """The values of `ends_on` that batches were stored under, without consecutive repeats."""
        enrollments = [p.enrollment for p in self.populations.values() if p.enrollment]
        longest = max(enrollments, key=lambda series: series["is_present"].sum())
        numbers = longest["ends_on"][longest["is_present"] > 0].tolist()
        return tuple(
            EPOCH + timedelta(number) if number else None for number, _ in groupby(numbers)
        )

    @cached_property
    def _zeros(self) -> Floats:
        return np.broadcast_to(0.0, len(self.day_numbers))


def read_histories(
    session: DuckDBPyConnection, inputs: Inputs, experiment_ids: list[str]
) -> dict[str, History]:
    """The history of each of these experiments that has one."""
    predicate, parameters = build_experiment_filter(experiment_ids)
    day = render_day_number("batch_date")
    settings = ", ".join(
        f"arg_max({name}, batch_date) as {name}" for name in StoredSettings.__dataclass_fields__
    )
    rows = session.execute(
        f"""
        select experiment_id, min({day}), max({day}), {settings}
        from (
            ({inputs.enrollments.sql_query()})
            union all by name
            select experiment_id, batch_date from ({inputs.batches.sql_query()})
        )
        where {predicate} group by all having count(starts_on) > 0
        """,
        parameters,
    ).fetchall()
    day_ranges = {row[0]: range(row[1], row[2] + 1) for row in rows}
    if not day_ranges:
        return {}

    histories = {row[0]: History(day_ranges[row[0]], StoredSettings(*row[3:])) for row in rows}

    def get_population(experiment_id: str, *key: Any) -> Population:
        segment_name, segment_value, variant, phase = key
        population_key = PopulationKey(variant, phase, Segment(segment_name, segment_value))
        populations = histories[experiment_id].populations
        return populations.setdefault(population_key, Population(population_key))

    for series in read_series(
        session, inputs.enrollments, _POPULATION_KEY, _ENROLLMENT_COLUMNS, day_ranges, _UNIT_ARRAYS
    ):
        get_population(*series.key).enrollment = series
    window_key = f"{_POPULATION_KEY}, metric"
    for series in read_series(
        session, inputs.windows, window_key, _WINDOW_COLUMNS, day_ranges, _UNIT_ARRAYS
    ):
        get_population(*series.key[:-1]).windows[series.key[-1]] = series
    batches = _select_batches(session, inputs)
    for series in read_series(session, batches, "metric", _BATCH_COLUMNS, day_ranges):
        histories[series.key[0]].batches[series.key[1]] = series
    for key, moment in read_moments(session, inputs, f"{window_key}, period", day_ranges):
        get_population(*key[:-2]).moments[key[-2:]] = moment
    return histories


def _select_batches(session: DuckDBPyConnection, inputs: Inputs) -> DuckDBPyRelation:
    """The ledger. A day's running sums are known if it is the last, or the next one is pending."""
    priors = ", ".join(f"max(prior_{name}) as prior_{name}" for name in _COUNTERS)
    totals = ", ".join(f"coalesce({name}, prior_{name}) as {name}" for name in _COUNTERS)
    increases = ", ".join(
        f"{name} - coalesce(lag({name}) over days, 0) as {name}" for name in _COUNTERS
    )
    return session.sql(f"""
        with next_days as (
            select
                experiment_id, metric, batch_date - 1 as batch_date, count(*) as period_count,
                {priors}
            from ({inputs.pending_days.sql_query()}) where moment_id is null group by all
        )
        select * replace ({increases})
        from (
            select
                batches.* replace ({totals}),
                batches.events_attributed is not null or period_count = 2 as has_sums
            from ({inputs.batches.sql_query()}) as batches
            left join next_days using (experiment_id, metric, batch_date)
        )
        window days as (partition by experiment_id, metric order by batch_date)
    """)
