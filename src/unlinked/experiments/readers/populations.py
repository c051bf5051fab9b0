"""Turns one population's running moments into the series that the estimators read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from duckdb import DuckDBPyConnection

from unlinked.experiments.arrays import Bools, Floats, Ints
from unlinked.experiments.domain.definitions import WHOLE_EXPERIMENT, PopulationKey
from unlinked.experiments.domain.series import (
    ClusterSeries,
    CovariateSeries,
    PopulationSeries,
    QuantileSeries,
    SquareSeries,
    SubsetSeries,
)
from unlinked.experiments.estimators.cluster import merge_clusters
from unlinked.experiments.estimators.linearization import RELATIVE_TOLERANCE
from unlinked.experiments.readers.declarations import DeclaredMetric
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.experiments.readers.histograms import describe_buckets
from unlinked.experiments.readers.inputs import Inputs
from unlinked.experiments.readers.moments import Moment, Sums

_MEAN_WEIGHTS = {"poisson": 1.0, "half_sample": 0.5}
# Up to this many overlapping experiments, a quarter of a standard error is rounding enough.
_SAFE_OVERLAP = 5


def read_cluster_weights(session: DuckDBPyConnection, inputs: Inputs) -> dict[str, Floats]:
    """The public weights of each kind, as (clusters, subsets)."""
    rows = session.execute(f"""
        select weights, count(distinct cluster), list(weight::double order by cluster, subset)
        from ({inputs.cluster_weights.sql_query()}) group by all
    """).fetchall()
    return {kind: np.reshape(weights, (count, -1)) for kind, count, weights in rows}


@dataclass(eq=False)
class PopulationReader:
    """The `parts` of one metric in one population, as of `days`. A missing moment reads as 0."""

    experiment: StoredExperiment
    key: PopulationKey
    metric: DeclaredMetric
    parts: Sequence[str]
    days: Ints
    covariate_names: Sequence[str] = ()
    period: str = "outcome"

    def __post_init__(self) -> None:
        self._counts = self.experiment.get_unit_counts(self.key, self.metric)
        self._arm_key = self.key._replace(segment=WHOLE_EXPERIMENT)
        self._is_segment = self.key != self._arm_key
        self._outcomes = self.list_moments(self.parts, self.period)
        self._pre_periods = self.list_moments(self.covariate_names, "pre")
        self.unit_counts = self._counts.units[self.days]

    def list_moments(
        self, names: Sequence[str], period: str, key: PopulationKey | None = None
    ) -> list[Moment | None]:
        moments = self.experiment.history.get_population(key or self.key).moments
        return [moments.get((name, period)) for name in names]

    @cached_property
    def cluster_count(self) -> int:
        """The most clusters that the unit counts and all moments have in common."""
        counts = [m.cluster_count for m in self._outcomes + self._pre_periods if m]
        return min([self._counts.cluster_units.shape[1], *(counts or [1])])

    def read_sums(self, moments: Sequence[Moment | None]) -> Sums:
        sums = np.zeros((len(Sums._fields), len(self.days), len(moments)))
        for index, moment in enumerate(moments):
            if moment:
                sums[:, :, index] = moment.get_sums(self.days).T
        return Sums(*sums)

    def read_population(self) -> PopulationSeries:
        """Without covariates and subsets."""
        units = self.unit_counts[:, None]
        arm = self.list_moments(self.parts, self.period, self._arm_key)
        arm_units = self._arm_unit_counts[:, None]
        own_sums = self.read_sums(self._outcomes)
        sums = self.read_sums(arm) if self._is_segment else own_sums
        deviations = sums.unit_squares - sums.batch_squares / arm_units
        deviations[deviations <= RELATIVE_TOLERANCE * sums.unit_squares] = 0
        independent = deviations / (arm_units - 1) / units
        bounds = independent * np.maximum(sums.batch_count, 1)
        totals, total_noise = own_sums.total, self._read_total_noise(self._outcomes)
        cells = self._read_cells(self._outcomes, "cluster_totals")
        cell_noise = self._read_cell_noise(self._outcomes)
        level = self.metric.quantile_level
        if level is None:
            # Where every unit has the same amounts, all of the cells' spread is noise.
            is_constant = deviations == 0
            cells[is_constant], cell_noise[is_constant] = 0, 0
        else:
            independent = level * (1 - level) * totals / units**2
            total_noise = np.zeros_like(totals)
        return PopulationSeries(
            unit_counts=self.unit_counts,
            totals=totals,
            total_noise_variances=total_noise,
            contributor_counts=sums.contributors * units / arm_units,
            independent_variances=independent,
            variance_bounds=bounds * np.nan if self._is_segment or level is not None else bounds,
            pooled_std_errors=own_sums.pooled_deviation / units,
            clusters=ClusterSeries(
                self._cluster_units, cells, cell_noise, self._read_squares(self._outcomes[0])
            ),
            quantiles=None if level is None else self._read_histogram(arm[0]),
            completed_unit_counts=self._count_completed_units(),
        )

    def read_covariates(self, is_measured: Bools) -> CovariateSeries:
        """`is_measured` marks the experiment's days that count as days enrolled."""
        moments, sizes = self._pre_periods, self._cluster_units
        cells = self._read_cells(moments, "cluster_totals")
        errors = self.read_sums(moments).total - cells.sum(axis=2)
        cells += errors[:, :, None] * (sizes / sizes.sum(axis=1, keepdims=True))[:, None]
        daily_units = merge_clusters(self._counts.cluster_units, self.cluster_count)
        unit_days = (daily_units * is_measured[:, None]).cumsum(axis=0)[self.days]
        first = self.list_moments(self.covariate_names[:1], "pre", self._arm_key) or [None]
        sums = self.read_sums(first)
        counts = sums.total**2 / sums.unit_squares
        no_noise = np.zeros((len(self.days), 1))
        return CovariateSeries(
            totals=np.concatenate([cells, unit_days[:, None]], axis=1),
            noise_variances=np.concatenate([self._read_cell_noise(moments), no_noise], axis=1),
            total_noise_variances=np.concatenate(
                [self._read_total_noise(moments), no_noise], axis=1
            ),
            effective_counts=np.fmax(counts[:, 0] * self.unit_counts / self._arm_unit_counts, 0),
            squares=self._read_squares(moments[0]) if moments else None,
        )

    def read_subsets(self, clusters: ClusterSeries, cluster_weights: Floats) -> SubsetSeries:
        """The units' own weights if every batch had them, or else weights on the `clusters`."""
        records, moments = self._counts.records, [m for m in self._outcomes if m]
        count = int(min((moment.get_value("subsets") for moment in moments), default=0))
        if not count or records is None or not records["subsets"][records["clusters"] > 0].all():
            count = min(self.cluster_count, len(cluster_weights))
            return SubsetSeries(
                merge_clusters(clusters.unit_counts, count) @ cluster_weights[:count],
                merge_clusters(clusters.totals, count) @ cluster_weights[:count],
                resampled_cluster_count=count,
            )
        unweighted = records["unweighted_units"].cumsum()[self.days]
        weights = records.get_cells("subset_units", count)[:, :count].cumsum(axis=0)[self.days]
        totals = np.zeros((len(self.days), len(self.parts), count))
        for index, moment in enumerate(self._outcomes):
            if moment:
                totals[:, index] = moment.get_cells("subset_totals", self.days)[:, :count]
        return SubsetSeries(
            weights + _MEAN_WEIGHTS[self.experiment.settings.weights] * unweighted[:, None],
            totals,
            noise_variances=self._repeat_values(self._outcomes, "subset_noise_variance"),
            unweighted_unit_counts=unweighted,
        )

    def compute_rounding_steps(self) -> Floats:
        """(days,): the step at which rounding the value hides about as much as a cell's noise.

        Each overlapping experiment's history is one more equation about the same contributors.
        """
        moment = self._outcomes[0]
        if moment is None or self.metric.quantile_level is not None:
            return np.zeros(len(self.days))
        overlap_share = max(1 - _SAFE_OVERLAP / moment.get_value("max_unit_experiments"), 0)
        divisors = self.unit_counts
        if len(self.parts) > 1:
            divisors = np.abs(self.read_sums(self._outcomes).total[:, 1])
        step = np.sqrt(12 * moment.get_value("noise_variance") * overlap_share)
        return np.where(divisors > 0, step / divisors, 0)

    @cached_property
    def _arm_unit_counts(self) -> Floats:
        return self.experiment.get_unit_counts(self._arm_key, self.metric).units[self.days]

    @cached_property
    def _cluster_units(self) -> Floats:
        return merge_clusters(self._counts.cluster_units[self.days], self.cluster_count)

    def _repeat_values(self, moments: Sequence[Moment | None], column: str) -> Floats:
        values = [moment.get_value(column) if moment else 0.0 for moment in moments]
        return np.array([values] * len(self.days))

    def _read_total_noise(self, moments: Sequence[Moment | None]) -> Floats:
        return self._repeat_values(moments, "noise_variance") * self._is_segment

    def _read_cell_noise(
        self, moments: Sequence[Moment | None], column: str = "noise_variance"
    ) -> Floats:
        values = [m.get_value(column) * m.cluster_count if m else 0.0 for m in moments]
        return np.array([values] * len(self.days)) / self.cluster_count

    def _read_cells(self, moments: Sequence[Moment | None], column: str) -> Floats:
        """(days, moments, clusters). A cluster without units holds only noise, and is cleared."""
        cells = np.zeros((len(self.days), len(moments), self.cluster_count))
        for index, moment in enumerate(moments):
            if moment:
                stored = moment.get_cells(column, self.days)
                cells[:, index] = merge_clusters(stored, self.cluster_count)
        return np.asarray(cells * (self._cluster_units > 0)[:, None])

    def _read_squares(self, moment: Moment | None) -> SquareSeries | None:
        if moment is None or not moment.get_value("square_cells"):
            return None
        return SquareSeries(
            self._read_cells([moment], "cluster_squares")[:, 0],
            self._read_cell_noise([moment], "square_noise_variance")[:, 0],
        )

    def _read_histogram(self, arm: Moment | None) -> QuantileSeries:
        """The arm's sums say where in each bucket its events lie, for its segments too."""
        own, zeros = self._outcomes[0], np.zeros((len(self.days), 1))
        if arm is None or own is None:
            return QuantileSeries(zeros, zeros, zeros, zeros > 0, zeros[:, 0])
        histogram = describe_buckets(*arm.get_buckets(self.days))
        if not self._is_segment:
            return histogram
        return replace(
            histogram,
            event_counts=own.get_buckets(self.days)[2][0],
            noise_variances=self._read_total_noise(self._outcomes)[:, 0],
        )

    def _count_completed_units(self) -> Floats | None:
        history = self.experiment.history
        windows = history.get_population(self.key).windows
        counts = [
            history.get_column(windows.get(part), "closed_units").cumsum()
            for part in self.parts
            if self.experiment.series[part].has_window
        ]
        return np.min(counts, axis=0)[self.days] if counts else None
