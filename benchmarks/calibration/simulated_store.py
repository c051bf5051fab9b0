"""A numpy model of the stored cells, which feeds the real estimators without running dbt.

It follows the default rules of docs/storage.md: each batch's cluster count, the rounding of its
cells, and the choice between merging and pooling batches. It runs a test in a few milliseconds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise

import numpy as np
from scipy import special

from unlinked.experiments.domain.definitions import (
    WHOLE_EXPERIMENT,
    ExperimentDefinition,
    MetricDefinition,
    PopulationKey,
    Segment,
)
from unlinked.experiments.domain.series import (
    ClusterSeries,
    ComparisonSeries,
    PhaseSeries,
    PooledSeries,
    PopulationSeries,
    SubsetSeries,
)
from unlinked.experiments.estimators.covariates import get_covariate_limit

STARTS_ON = date(2026, 3, 2)
MIN_GROUP_SIZE = 10
_RESOLUTION = 64
_CLUSTER_COUNTS = 2 ** np.arange(1, 7)
_CRITICAL_VALUES = special.stdtrit(_CLUSTER_COUNTS - 1, 0.975)
_SUBSET_WEIGHTS = np.random.default_rng(0).poisson(1, (16, 256)).astype(float)


@dataclass(frozen=True)
class LinkedArm:
    """One population's unit-level rows. A unit has at most one event a day."""

    enrollment_days: np.ndarray
    """(units,), from 0."""
    event_units: np.ndarray
    event_days: np.ndarray
    event_values: np.ndarray
    """(parts, events)"""
    pre_period_totals: np.ndarray | None = None
    """(parts, units)"""

    def merge(self, other: LinkedArm) -> LinkedArm:
        """Both populations as one, without a pre-period."""
        return LinkedArm(
            np.concatenate([self.enrollment_days, other.enrollment_days]),
            np.concatenate([self.event_units, other.event_units + len(self.enrollment_days)]),
            np.concatenate([self.event_days, other.event_days]),
            np.hstack([self.event_values, other.event_values]),
        )

    def compute_unit_totals(self) -> np.ndarray:
        """(parts, units)"""
        unit_count = len(self.enrollment_days)
        return np.array([np.bincount(self.event_units, v, unit_count) for v in self.event_values])


def define_experiment(experiment_id: object, **fields: object) -> ExperimentDefinition:
    return ExperimentDefinition(str(experiment_id), "control", STARTS_ON, **fields)


def simulate_comparison(
    rng: np.random.Generator,
    experiment: ExperimentDefinition,
    metric: MetricDefinition,
    phases: Sequence[tuple[LinkedArm, LinkedArm]],
    day_count: int,
    has_equal_allocations: Sequence[bool] = (True,),
    is_daily: bool = False,
    variant: str = "treatment",
    segment: Segment = WHOLE_EXPERIMENT,
) -> Iterator[ComparisonSeries]:
    """The series that the readers would build from `phases`: for every day, or for the last."""
    days = np.arange(day_count) if is_daily else np.array([day_count - 1])
    stores = [_store_pair(rng, pair, day_count) for pair in phases]
    counts = np.array([store.choose_cluster_counts(days) for pair in stores for store in pair])
    changes = np.flatnonzero(np.diff(counts, axis=1).any(axis=0)) + 1
    first_date = np.datetime64(STARTS_ON)
    for start, stop in pairwise([0, *changes, len(days)]):
        run, run_counts = days[start:stop], counts[:, start].reshape(-1, 2)
        covariate_count = 0
        if phases[0][0].pre_period_totals is not None:
            part_count = len(phases[0][0].event_values)
            limit = get_covariate_limit(int(run_counts.min()), part_count)
            covariate_count = min(part_count, limit)
        yield ComparisonSeries(
            experiment=experiment,
            metric=metric,
            variant=variant,
            segment=segment,
            as_of_dates=first_date + run.astype("timedelta64[D]"),
            latest_as_of_date=first_date + np.timedelta64(day_count - 1, "D"),
            measured_from=first_date,
            phases=tuple(
                PhaseSeries(
                    pair[0].read(run, pair_counts[0], covariate_count),
                    pair[1].read(run, pair_counts[1], covariate_count),
                    is_equal,
                    measured_day_counts=pair[0].is_stored.cumsum()[run].astype(float),
                )
                for pair, pair_counts, is_equal in zip(
                    stores, run_counts, has_equal_allocations, strict=True
                )
            ),
            covariate_names=(metric.name, str(metric.denominator))[:covariate_count],
            own_covariate_count=covariate_count,
        )


def _store_pair(
    rng: np.random.Generator, pair: tuple[LinkedArm, LinkedArm], day_count: int
) -> list[_StoredArm]:
    newcomers = np.array([np.bincount(arm.enrollment_days, minlength=day_count) for arm in pair])
    is_stored = newcomers.cumsum(axis=1).min(axis=0) >= MIN_GROUP_SIZE
    has_covariates = newcomers.min(axis=0) >= 5 * MIN_GROUP_SIZE
    return [_StoredArm(rng, arm, is_stored, has_covariates) for arm in pair]


class _StoredArm:
    """Arrays are by batch, and cells are at the finest resolution or at the batch's own."""

    def __init__(
        self,
        rng: np.random.Generator,
        arm: LinkedArm,
        is_stored: np.ndarray,
        has_covariates: np.ndarray,
    ) -> None:
        self._rng, self.is_stored = rng, is_stored
        unit_count, day_count = len(arm.enrollment_days), len(is_stored)
        # Units are exchangeable, so clusters can be drawn afresh, as a new key would draw them.
        clusters = rng.integers(0, _RESOLUTION, unit_count, np.uint8)
        cells = arm.enrollment_days * _RESOLUTION + clusters
        self.newcomers = np.bincount(cells, None, day_count * _RESOLUTION).reshape(day_count, -1)
        self.unit_counts = self.newcomers.sum(axis=1).cumsum().astype(float)
        self.cluster_counts = _get_cluster_counts(self.unit_counts, MIN_GROUP_SIZE)

        values, days = arm.event_values * is_stored[arm.event_days], arm.event_days
        self.totals, self.squares, self.contributors = (
            np.array([np.bincount(days, part, day_count) for part in summands], float).T
            for summands in (values, values**2, values != 0)
        )
        self.cells = self._round_cells(
            [*values, values[0] ** 2], days, clusters[arm.event_units], self.cluster_counts
        )
        self.covariate_cells = None
        if arm.pre_period_totals is not None:
            counts = _get_cluster_counts(self.newcomers.sum(axis=1), 5 * MIN_GROUP_SIZE)
            totals = arm.pre_period_totals * has_covariates[arm.enrollment_days]
            cells = self._round_cells(
                [*totals, totals[0] ** 2], arm.enrollment_days, clusters, counts
            )
            self.covariate_counts = counts
            self.covariate_unit_counts = self.newcomers.sum(axis=1) * has_covariates
            # A coarse cell is spread over its clusters in proportion to their new units.
            parents = np.arange(_RESOLUTION) % counts[:, None]
            rows = np.arange(day_count)[:, None]
            sizes = np.zeros(self.newcomers.shape)
            np.add.at(sizes, (rows, parents), self.newcomers)
            shares = self.newcomers / np.maximum(sizes[rows, parents], 1)
            self.covariate_cells = np.take_along_axis(cells, parents[:, None], 2) * shares[:, None]

    def _round_cells(
        self, series: list[np.ndarray], days: np.ndarray, clusters: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """(batches, series, clusters)"""
        day_count = len(counts)
        cells = days * _RESOLUTION + (clusters & (counts[days] - 1))
        rounded = np.empty((day_count, len(series), _RESOLUTION))
        for index, values in enumerate(series):
            sums = np.bincount(cells, values, day_count * _RESOLUTION).reshape(day_count, -1)
            contributors = np.maximum(np.bincount(days, values != 0, day_count), 1)
            mean_squares = np.bincount(days, values**2, day_count) / contributors
            bases = 2 ** np.round(np.log2(np.where(mean_squares > 0, mean_squares, 1)) / 2)[:, None]
            rounded[:, index] = bases * np.floor(sums / bases + self._rng.random(sums.shape))
        return rounded

    def _compute_batch_variances(self, days: np.ndarray) -> np.ndarray:
        """(days, batches, parts): each batch's variance of the mean, as of each day."""
        sizes = np.maximum(self.unit_counts[days], 2)[:, None, None]
        variances = np.maximum(self.squares - self.totals**2 / sizes, 0) / (sizes * (sizes - 1))
        return variances * (np.arange(len(self.totals)) <= days[:, None])[:, :, None]

    def choose_cluster_counts(self, days: np.ndarray) -> np.ndarray:
        """(days,): the count that gives the narrowest interval, or 1 if no batch has clusters."""
        variances = self._compute_batch_variances(days)[:, :, 0]
        is_merged = self.cluster_counts[:, None] >= _CLUSTER_COUNTS
        widths = _CRITICAL_VALUES * (np.sqrt(variances @ is_merged) + variances**0.5 @ ~is_merged)
        widths[~is_merged[days]] = np.inf
        best = _CLUSTER_COUNTS[::-1][widths[:, ::-1].argmin(axis=1)]
        return np.minimum(best, self.cluster_counts[days])

    def read(self, days: np.ndarray, cluster_count: int, covariate_count: int) -> PopulationSeries:
        is_pooled = self.cluster_counts < max(cluster_count, 2)
        variances = self._compute_batch_variances(days)[:, is_pooled]
        pooled = PooledSeries(
            np.sqrt(variances).sum(axis=1),
            variances.sum(axis=1),
            (is_pooled & self.is_stored).cumsum()[days].astype(float),
        )
        population = PopulationSeries(
            key=PopulationKey("", 0),
            unit_counts=self.unit_counts[days],
            totals=self.totals.cumsum(axis=0)[days],
            contributor_counts=self.contributors.cumsum(axis=0)[days],
            pooled=pooled,
        )
        if cluster_count == 1:
            return population

        def accumulate(cells: np.ndarray, count: int = cluster_count) -> np.ndarray:
            merged = cells.reshape(*cells.shape[:-1], -1, count).sum(axis=-2, dtype=float)
            return merged.cumsum(axis=0)[days]

        included = self.cells * ~is_pooled[:, None, None]
        errors = (self.cells[:, :-1].sum(axis=2) - self.totals) * ~is_pooled[:, None]
        sums = accumulate(included)
        clusters = ClusterSeries(
            unit_counts=accumulate(self.newcomers),
            totals=sums[:, :-1],
            day_squares=sums[:, -1],
            unit_days=accumulate(self.newcomers.cumsum(axis=0)),
            rounding_variances=(errors**2).cumsum(axis=0)[days],
        )
        if covariate_count:
            covariates, sizes = accumulate(self.covariate_cells), self.covariate_unit_counts
            resolutions = (np.minimum(self.covariate_counts, cluster_count) - 1) / (
                cluster_count - 1
            )
            clusters = replace(
                clusters,
                covariate_totals=covariates[:, :covariate_count],
                covariate_day_squares=covariates[:, -1],
                covariate_resolutions=(
                    (resolutions * sizes).cumsum() / np.maximum(sizes.cumsum(), 1)
                )[days],
            )
        resampled_count = min(int(cluster_count), len(_SUBSET_WEIGHTS))
        weights = _SUBSET_WEIGHTS[:resampled_count]
        subsets = SubsetSeries(
            accumulate(self.newcomers, resampled_count) @ weights,
            accumulate(included[:, :-1], resampled_count) @ weights,
            resampled_count,
            pooled,
        )
        return replace(population, clusters=clusters, subsets=subsets)


def _get_cluster_counts(unit_counts: np.ndarray, min_size: int) -> np.ndarray:
    limits = np.minimum(unit_counts / min_size, np.clip(unit_counts / 4000, 16, _RESOLUTION))
    return 2 ** np.log2(np.maximum(limits, 1)).astype(int)
