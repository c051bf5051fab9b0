"""Chooses a metric's pre-period covariates, and sums their cells."""

from collections.abc import Sequence

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.definitions import PopulationKey, Segment
from unlinked.experiments.estimators.cluster import merge_clusters
from unlinked.experiments.readers.cells import (
    accumulate_days,
    arrange_by_day,
    spread_clusters,
)
from unlinked.experiments.readers.declarations import DeclaredMetric
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.experiments.readers.history import UnitCounts
from unlinked.experiments.readers.records import RecordSeries

NEWCOMER_PERIOD, LATE_PERIOD = PRE_PERIODS = ("newcomer_pre", "pre")


def find_covariate_metrics(experiment: StoredExperiment, segment: Segment) -> set[str]:
    """The valid metrics that have pre-period records in `segment`."""
    return {
        metric
        for key, population in experiment.history.populations.items()
        if key.segment == segment
        for (metric, period), series in population.moments.items()
        if period in PRE_PERIODS and metric in experiment.series and series["clusters"].any()
    }


def rank_covariates(
    experiment: StoredExperiment, metric: DeclaredMetric, available: set[str]
) -> list[str]:
    """The metric's own parts, then other series of the same units, those of its events first."""
    if available.isdisjoint(metric.parts):
        return []
    others = sorted(
        (experiment.series[name] for name in available),
        key=lambda other: (other.event_names != metric.event_names, other.metric),
    )
    names = list(metric.parts)
    spec_ids = {experiment.series[name].metric_spec_id for name in names}
    for other in others:
        has_same_units = other.entry_offset_micros == metric.entry_offset_micros
        if has_same_units and other.metric_spec_id not in spec_ids:
            names.append(other.metric)
            spec_ids.add(other.metric_spec_id)
    return names


def find_stored_days(
    experiment: StoredExperiment, keys: Sequence[PopulationKey], name: str, period: str
) -> Bools:
    """(days,): whether none of these populations withheld the covariate's batch."""
    history = experiment.history
    is_stored = np.ones(len(experiment.days), bool)
    for key in keys:
        counts = experiment.get_unit_counts(key, experiment.series[name])
        if period == NEWCOMER_PERIOD:
            is_stored &= counts.keeps_covariates
        else:
            is_stored &= counts.units >= experiment.settings.min_group_size
            is_stored &= counts.resolutions > 0
        if series := history.get_population(key).moments.get((name, period)):
            is_stored &= series["is_withheld"] == 0
    return is_stored


class PairCovariates:
    """Two arms' pre-period sums, over the batches that both stored."""

    def __init__(self, experiment: StoredExperiment, keys: Sequence[PopulationKey]) -> None:
        self._experiment, self._keys = experiment, keys
        self._stored_days: dict[tuple[str, str], Bools] = {}

    def sum_clusters(
        self, key: PopulationKey, names: Sequence[str], cluster_count: int, days: slice
    ) -> tuple[Floats, Floats]:
        """The totals as (days, covariates, clusters), and the first covariate's `day_squares`."""
        experiment = self._experiment
        sums = np.zeros((2, days.stop - days.start, len(names), cluster_count))
        moments = experiment.history.get_population(key).moments
        for index, name in enumerate(names):
            counts = experiment.get_unit_counts(key, experiment.series[name])
            for period in PRE_PERIODS:
                if series := moments.get((name, period)):
                    sums[:, :, index] += self._sum_period(series, counts, cluster_count, days)
        return sums[0], sums[1, :, 0]

    def compute_resolutions(
        self, key: PopulationKey, name: str, cluster_count: int, days: slice
    ) -> Floats | None:
        """(days,): the share of a covariate's spread between clusters that its cells retain, as a
        mean over its events. None if no cell is coarser than `cluster_count`."""
        moments = self._experiment.history.get_population(key).moments
        retained = event_counts = np.zeros(len(self._experiment.days))
        for period in PRE_PERIODS:
            if series := moments.get((name, period)):
                events = series["events"] * self._get_stored_days(name, period)
                counts = np.minimum(series["clusters"], cluster_count)
                retained = retained + events * ((counts - 1) / (cluster_count - 1))
                event_counts = event_counts + events
        if np.array_equal(retained, event_counts):
            return None
        return (retained.cumsum() / np.maximum(event_counts.cumsum(), 1))[days]

    def compute_means(
        self, all_keys: Sequence[PopulationKey], names: Sequence[str], days: slice
    ) -> tuple[Floats, Floats]:
        """The means per unit as (days, covariates), over those of `all_keys` that stored every
        batch that the pair did, and their units."""
        experiment, history = self._experiment, self._experiment.history
        totals, units = np.zeros((len(names), len(experiment.days))), np.zeros(len(experiment.days))
        for key in all_keys:
            moments = history.get_population(key).moments
            daily_totals, lacks_batch = np.zeros_like(totals), np.zeros(len(units), bool)
            for index, name in enumerate(names):
                for period in PRE_PERIODS:
                    is_stored = self._get_stored_days(name, period)
                    lacks_batch |= is_stored & ~find_stored_days(experiment, [key], name, period)
                    column = history.get_column(moments.get((name, period)), "total")
                    daily_totals[index] += column * is_stored
            is_complete = lacks_batch.cumsum() == 0
            totals += daily_totals.cumsum(axis=1) * is_complete
            units += (
                experiment.get_unit_counts(key, experiment.series[names[0]]).units * is_complete
            )
        return (totals / np.maximum(units, 1))[:, days].T, units[days]

    def _get_stored_days(self, name: str, period: str) -> Bools:
        if (name, period) not in self._stored_days:
            is_stored = find_stored_days(self._experiment, self._keys, name, period)
            self._stored_days[name, period] = is_stored
        return self._stored_days[name, period]

    def _sum_period(
        self, series: RecordSeries, counts: UnitCounts, cluster_count: int, days: slice
    ) -> Floats:
        name, period = series.key[3], series.key[-1]

        def resize(cells: Floats, cell_days: slice) -> Floats:
            if cells.shape[-1] >= cluster_count:
                return merge_clusters(cells, cluster_count)
            if period == NEWCOMER_PERIOD:
                return spread_clusters(cells, counts.read_newcomers(cluster_count, cell_days)[0])
            return spread_clusters(cells, counts.read_units(cluster_count, cell_days))

        blocks = self._experiment.history.moment_readers.clusters.get_blocks(series)
        return accumulate_days(
            lambda chunk: arrange_by_day(blocks, chunk, (2, cluster_count), resize),
            cluster_count,
            self._get_stored_days(name, period),
            days,
        )
