"""An experiment's stored records, as arrays over its days. Day 0 is its first batch."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from itertools import groupby

import numpy as np
from duckdb import DuckDBPyConnection

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.definitions import PopulationKey, Segment
from unlinked.experiments.estimators.cluster import merge_clusters
from unlinked.experiments.readers.cells import (
    CLUSTER_CELLS,
    SUBSET_CELLS,
    CellBlocks,
    CellReader,
    accumulate_days,
    arrange_by_day,
)
from unlinked.experiments.readers.inputs import (
    EPOCH,
    Inputs,
    build_experiment_filter,
    render_day_number,
)
from unlinked.experiments.readers.records import RecordSeries, read_series


def _select_columns(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


_MAX_CACHED_CELLS = 2**12
_POPULATION_KEY = "variant, phase"
_SEGMENT_KEY = "segment_name, segment_value"
_SUBSET_WIDTH = "case when subsets > 0 then subsets + 1 end"
_ENROLMENT_COLUMNS = {
    **_select_columns("units newcomers turned_up unseen departed_units value_units"),
    **_select_columns("conflicted_units clusters subsets keeps_covariates"),
    "cluster_width": "case when len(cluster_cells) > 0 then clusters end",
    "subset_width": f"case when len(subset_cells) > 0 then {_SUBSET_WIDTH} end",
    "ends_on": render_day_number("ends_on"),
}
_BATCH_COLUMNS = {
    **_select_columns("write_id source_rows first_minute last_minute events_read"),
    **_select_columns("events_without_unit events_attributed events_withheld events_late"),
    **_select_columns("unseen negative_events max_unit_events"),
    # Format 1 applied active_days and cap to each batch of a split day, and did not count them.
    "incomplete_units": """coalesce(
        incomplete_units,
        case
            when (aggregation = 'active_days' or cap is not null)
            then least(events_late, events_attributed - events_late)
        end
    )""",
}
_MOMENT_COLUMNS = {
    **_select_columns("clusters subsets rounding_base total events day_squares"),
    **_select_columns("event_total event_squares newcomers closed_units keeps_covariates"),
    "is_withheld": "clusters = 0",
    "lacks_histogram": "histogram is null and clusters > 0",
    "lacks_subsets": "subsets is null and clusters > 1",
    "contributors": "coalesce(contributors, case when clusters > 0 then 'nan'::double end)",
    "unit_squares": "coalesce(unit_squares, day_squares)",
    "event_deviations": """coalesce(
        event_deviations,
        greatest(event_squares - event_total ** 2 / nullif(events, 0), event_squares * 0),
        case when events > 0 then 'nan'::double end
    )""",
    "cluster_width": "clusters",
    "subset_width": _SUBSET_WIDTH,
}


@dataclass(frozen=True)
class CellReaders:
    """The readers of one record kind."""

    clusters: CellReader
    subsets: CellReader


@dataclass(eq=False)
class UnitCounts:
    """The units that a population counts: the enrolled ones, or those in one metric's window."""

    records: RecordSeries | None
    readers: CellReaders
    units: Floats
    """(days,): so far."""
    resolutions: Floats
    """(days,): the count of clusters that the units are counted in. 0 if they have no cells."""
    keeps_covariates: Bools
    """(days,): whether the batch's `newcomer_pre` moments were stored."""
    _units_by_cluster_count: dict[int, Floats] = field(default_factory=dict)

    @cached_property
    def newcomers(self) -> Floats:
        newcomers = self.units.copy()
        newcomers[1:] -= self.units[:-1]
        return newcomers

    def get_subset_blocks(self) -> CellBlocks:
        return self.readers.subsets.get_blocks(self.records) if self.records else []

    def read_newcomers(self, cluster_count: int, days: slice) -> Floats:
        """(1, days, clusters): each batch's new units."""
        blocks = self.readers.clusters.get_blocks(self.records) if self.records else []
        return arrange_by_day(
            blocks, days, (1, cluster_count), lambda cells, _: merge_clusters(cells, cluster_count)
        )

    def read_units(self, cluster_count: int, days: slice) -> Floats:
        """(days, clusters): the units so far."""
        if cluster_count in self._units_by_cluster_count:
            return self._units_by_cluster_count[cluster_count][days]
        is_cached = cluster_count * len(self.units) <= _MAX_CACHED_CELLS
        sums: Floats = accumulate_days(
            lambda chunk: self.read_newcomers(cluster_count, chunk),
            cluster_count,
            None,
            slice(0, len(self.units)) if is_cached else days,
        )[0]
        if is_cached:
            self._units_by_cluster_count[cluster_count] = sums
        return sums[days] if is_cached else sums


@dataclass(eq=False)
class Population:
    """An arm in one phase, or one segment value in it."""

    key: PopulationKey
    enrolment: RecordSeries | None = None
    moments: dict[tuple[str, str], RecordSeries] = field(default_factory=dict)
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
    is_key_trusted: bool | None


@dataclass(eq=False)
class History:
    day_numbers: range
    """The experiment's days, counted from 1970."""
    settings: StoredSettings
    enrolment_readers: CellReaders
    moment_readers: CellReaders
    populations: dict[PopulationKey, Population] = field(default_factory=dict)
    batches: dict[str, RecordSeries] = field(default_factory=dict)
    """Each metric's `ledger` records."""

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
        enrolments = [p.enrolment for p in self.populations.values() if p.enrolment]
        longest = max(enrolments, key=lambda series: series["is_present"].sum())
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
            ({inputs.enrolments.sql_query()})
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

    enrolment_key = f"{_SEGMENT_KEY}, {_POPULATION_KEY}"
    # The series that one comparison reads are adjacent in this order, and so share a page.
    moment_key = f"{_SEGMENT_KEY}, metric, {_POPULATION_KEY}, period"
    enrolments, batches, moments = (
        list(read_series(session, view, key, columns, day_ranges))
        for view, key, columns in [
            (inputs.enrolments, enrolment_key, _ENROLMENT_COLUMNS),
            (inputs.batches, "metric", _BATCH_COLUMNS),
            (inputs.moments, moment_key, _MOMENT_COLUMNS),
        ]
    )
    readers = [
        CellReaders(
            *(CellReader(session, cells, series) for cells in (CLUSTER_CELLS, SUBSET_CELLS))
        )
        for series in (enrolments, moments)
    ]
    histories = {
        row[0]: History(day_ranges[row[0]], StoredSettings(*row[3:]), readers[0], readers[1])
        for row in rows
    }
    for series in enrolments:
        experiment_id, segment_name, segment_value, variant, phase = series.key
        key = PopulationKey(variant, phase, Segment(segment_name, segment_value))
        histories[experiment_id].populations[key] = Population(key, series)
    for series in batches:
        experiment_id, metric = series.key
        histories[experiment_id].batches[metric] = series
    for series in moments:
        experiment_id, segment_name, segment_value, metric, variant, phase, period = series.key
        key = PopulationKey(variant, phase, Segment(segment_name, segment_value))
        histories[experiment_id].populations[key].moments[metric, period] = series
    return histories
