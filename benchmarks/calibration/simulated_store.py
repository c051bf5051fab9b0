"""A numpy model of the store and its readers, which feeds the real estimators without dbt.

It follows macros/disclosure_control for an experiment that is run every day. Arrays lead with an
axis of independent tests, so that one call adds noise to many.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

import numpy as np

from benchmarks.calibration.populations import Contributions, LinkedArm
from unlinked.experiments.domain.definitions import (
    WHOLE_EXPERIMENT,
    ExperimentDefinition,
    MetricDefinition,
    Segment,
)
from unlinked.experiments.domain.series import (
    ClusterSeries,
    ComparisonSeries,
    CovariateSeries,
    PhaseSeries,
    PopulationSeries,
    SquareSeries,
    SubsetSeries,
)
from unlinked.experiments.estimators.cluster import merge_clusters
from unlinked.experiments.tables.stacking import concatenate_fields

STARTS_ON = date(2026, 3, 2)
DEFAULT_RHO = 2
_MIN_GROUP_SIZE = 10
_DEFAULT_CLUSTERS = 16
_MAX_DEFAULT_CLUSTERS = 64
_CLUSTER_SUBSETS = 256
_EXACT_HISTORY_CONTRIBUTORS = 30
_MAX_WEIGHTED_UNITS = 50_000


def define_experiment(experiment_id: object, **fields: object) -> ExperimentDefinition:
    return ExperimentDefinition(str(experiment_id), "control", STARTS_ON, **fields)


@dataclass(frozen=True)
class Layout:
    """What is stored, and which rows are read."""

    day_count: int
    metric: MetricDefinition
    is_daily: bool = False
    """Whether every day is read, or only the last."""
    declared_size: int | None = None
    """Of both clusters and subsets."""
    weights: str = "poisson"
    segment: Segment = WHOLE_EXPERIMENT
    """A value of the only segment column holds each arm's `is_in_segment` units."""
    has_equal_allocations: tuple[bool, ...] = (True,)
    """By phase."""

    @property
    def days(self) -> np.ndarray:
        return np.arange(0 if self.is_daily else self.day_count - 1, self.day_count)

    @property
    def resolution(self) -> int:
        return self.declared_size or _MAX_DEFAULT_CLUSTERS

    @property
    def is_segment(self) -> bool:
        return self.segment != WHOLE_EXPERIMENT


@dataclass(frozen=True)
class PeriodSums:
    """The whole arm's exact sums by batch, and the running cells of the population that is read."""

    totals: np.ndarray
    """(tests, batches, parts), as are the next three."""
    absolute_totals: np.ndarray
    unit_squares: np.ndarray
    contributors: np.ndarray
    cells: np.ndarray
    """(tests, days, parts, clusters)"""
    square_cells: np.ndarray | None
    subset_cells: np.ndarray | None


@dataclass(frozen=True)
class ArmSums:
    arm_unit_counts: np.ndarray
    """(tests, batches)"""
    is_stored: np.ndarray
    cluster_units: np.ndarray
    """(tests, days, clusters), as is the next."""
    unit_days: np.ndarray
    subset_units: np.ndarray | None
    outcome: PeriodSums
    pre_period: PeriodSums | None


@dataclass(frozen=True)
class NoiseVariances:
    """(tests, days, parts): of one cell of each kind."""

    clusters: np.ndarray
    squares: np.ndarray
    subsets: np.ndarray


type ExperimentSums = list[ArmSums]
"""The control and the treatment of each phase in turn."""


def sum_experiment(
    rng: np.random.Generator, phases: Sequence[Sequence[LinkedArm]], layout: Layout
) -> ExperimentSums:
    """One test's sums before noise."""
    sums = []
    for pair in phases:
        counts = [np.bincount(arm.enrollment_days, None, layout.day_count).cumsum() for arm in pair]
        is_stored = np.minimum(*counts) >= _MIN_GROUP_SIZE
        sums += [_sum_arm(rng, *arm, is_stored, layout) for arm in zip(pair, counts, strict=True)]
    return sums


def _sum_arm(
    rng: np.random.Generator,
    arm: LinkedArm,
    unit_counts: np.ndarray,
    is_stored: np.ndarray,
    layout: Layout,
) -> ArmSums:
    unit_count, days = len(arm.enrollment_days), layout.days
    # Units are exchangeable, so clusters can be drawn afresh, as a new key would draw them.
    clusters = rng.integers(0, layout.resolution, unit_count)
    is_member = arm.is_in_segment if layout.is_segment else np.ones(unit_count, bool)
    weights = None
    if layout.declared_size and unit_count < _MAX_WEIGHTED_UNITS:
        weights = _draw_weights(layout.weights, _MAX_WEIGHTED_UNITS, layout.declared_size)
        weights = weights[rng.integers(len(weights) - unit_count) :][:unit_count]

    def sum_cells(units: np.ndarray, batches: np.ndarray, values: np.ndarray) -> np.ndarray:
        indices = np.maximum(batches - days[0], 0) * layout.resolution + clusters[units]
        cells = np.bincount(indices, values, len(days) * layout.resolution)
        return cells.reshape(1, len(days), -1).cumsum(axis=1, dtype=float)

    def sum_period(rows: Contributions, has_subsets: bool) -> PeriodSums:
        values = rows.values * is_stored[rows.days]
        batch_sums = (
            np.array([np.bincount(rows.days, part, layout.day_count) for part in summands], float)
            for summands in (values, np.abs(values), values**2, values != 0)
        )
        is_included = is_stored[rows.days] & is_member[rows.units]
        values, square_cells, subset_cells = values * is_included, None, None
        if layout.declared_size and not layout.is_segment:
            square_cells = sum_cells(rows.units, rows.days, rows.day_squares * is_included)
        if has_subsets:
            subset_cells = (values * (rows.days <= days[:, None, None]) @ weights[rows.units])[None]
        return PeriodSums(
            *(sums.T[None] for sums in batch_sums),
            np.stack([sum_cells(rows.units, rows.days, part) for part in values], axis=2),
            square_cells,
            subset_cells,
        )

    indices = arm.enrollment_days * layout.resolution + clusters
    entries = np.bincount(indices, is_member, layout.day_count * layout.resolution)
    cluster_units = entries.reshape(layout.day_count, -1).cumsum(axis=0)
    subset_units = None
    if weights is not None:
        subset_units = (is_member * (arm.enrollment_days <= days[:, None]) @ weights)[None]
    outcome = sum_period(arm.outcome, has_subsets=weights is not None)
    if layout.declared_size and weights is None:
        subset_units, subset_cells = _draw_subset_sums(rng, arm, layout)
        outcome = replace(outcome, subset_cells=subset_cells)
    return ArmSums(
        unit_counts[None].astype(float),
        is_stored[None],
        cluster_units[None, days],
        (cluster_units * is_stored[:, None]).cumsum(axis=0)[None, days],
        subset_units,
        outcome,
        arm.pre_period and sum_period(arm.pre_period, has_subsets=False),
    )


def _draw_subset_sums(
    rng: np.random.Generator, arm: LinkedArm, layout: Layout
) -> tuple[np.ndarray, np.ndarray]:
    """A large whole arm's weighted units and totals on the last day, from their normal limit."""
    totals = arm.outcome.sum_by_unit(len(arm.enrollment_days))
    mean, variance = (1, 1) if layout.weights == "poisson" else (0.5, 0.25)
    products = np.array([[len(totals), totals.sum()], [totals.sum(), totals @ totals]])
    sums = rng.multivariate_normal(mean * products[0], variance * products, layout.declared_size)
    return sums[None, None, :, 0], sums[None, None, None, :, 1]


@cache
def _draw_weights(kind: str, row_count: int, subset_count: int) -> np.ndarray:
    rng, shape = np.random.default_rng(0), (row_count, subset_count)
    return (rng.poisson(1, shape) if kind == "poisson" else rng.integers(0, 2, shape)).astype(float)


def calibrate_noise(
    arms: ExperimentSums, period: str, layout: Layout, metric_rho: float
) -> NoiseVariances:
    """As `select_calibrated_moments` does on each day."""
    contributors, squares, absolute_totals = (
        sum(getattr(getattr(arm, period), name) for arm in arms).cumsum(axis=1)
        for name in ("contributors", "unit_squares", "absolute_totals")
    )
    divisors = np.maximum(contributors, 1)
    amounts = scales = np.minimum(np.sqrt(squares / divisors), 1.7 * absolute_totals / divisors)
    if period == "outcome":
        unit_counts = sum(arm.arm_unit_counts * arm.is_stored for arm in arms)
        scales = amounts * (1 + contributors / np.maximum(unit_counts, 1)[:, :, None])
    if layout.metric.is_binary:
        scales = np.minimum(scales, 1)

    size = layout.declared_size or 0
    has_subsets, has_squares = size > 0 and period == "outcome", size > 0 and not layout.is_segment
    required = scales**2 / metric_rho * (1 + layout.is_segment + has_subsets + has_squares)
    bound = 2 * size + 6 * np.sqrt(11 * size) + 49 if layout.weights == "poisson" else size
    return NoiseVariances(
        *(
            np.maximum.accumulate(required * factor, axis=1)[:, layout.days]
            for factor in (1, has_squares * amounts**2, has_subsets * bound)
        )
    )


def choose_cluster_counts(arms: ExperimentSums, layout: Layout, metric_rho: float) -> np.ndarray:
    """(tests, phases), as `select_moment_sizes` does."""
    first_days = np.array([arm.is_stored.argmax(axis=1) for arm in arms[::2]]).T
    if layout.declared_size or layout.is_segment:
        return np.full(first_days.shape, layout.declared_size or _DEFAULT_CLUSTERS)
    contributors = np.array([arm.outcome.contributors.min(axis=2) for arm in arms])
    fewest = np.minimum(contributors[::2], contributors[1::2]).swapaxes(0, 1)
    affordable = np.take_along_axis(fewest, first_days[:, :, None], 2)[:, :, 0] * metric_rho / 10
    counts = np.clip(affordable, _DEFAULT_CLUSTERS, _MAX_DEFAULT_CLUSTERS)
    return 2 ** (np.log2(counts) + 1e-9).astype(int)


def stack_tests(tests: Sequence[ExperimentSums]) -> ExperimentSums:
    return [concatenate_fields(arms, axis=0) for arms in zip(*tests, strict=True)]


def read_comparisons(
    rng: np.random.Generator,
    tests: Sequence[ExperimentSums],
    layout: Layout,
    experiment: ExperimentDefinition,
    metric_rho: float = DEFAULT_RHO,
) -> Iterator[tuple[np.ndarray, ComparisonSeries]]:
    """A series for each cluster count, after the index in `tests` of each of its rows."""
    cluster_counts = choose_cluster_counts(stack_tests(tests), layout, metric_rho)
    first_date = np.datetime64(STARTS_ON)
    for counts in np.unique(cluster_counts, axis=0):
        indices = np.flatnonzero((cluster_counts == counts).all(axis=1))
        arms = stack_tests([tests[index] for index in indices])
        populations = [
            _NoisyReader(rng, arms, layout, metric_rho, int(count)).read_population(arm)
            for arm, count in zip(arms, counts.repeat(2), strict=True)
        ]
        measured_days = [arm.is_stored.cumsum(axis=1, dtype=float) for arm in arms[::2]]
        fewest = np.min([arm.outcome.contributors.min(axis=2) for arm in arms], axis=0)
        is_sparse = fewest < _EXACT_HISTORY_CONTRIBUTORS
        is_sparse[:, :-1] |= is_sparse[:, 1:]
        covariate_count = arms[0].pre_period.totals.shape[2] if arms[0].pre_period else 0
        series = ComparisonSeries(
            experiment=experiment,
            metric=layout.metric,
            variant="treatment",
            segment=layout.segment,
            as_of_dates=first_date + np.tile(layout.days, len(indices)).astype("timedelta64[D]"),
            latest_as_of_date=first_date + np.timedelta64(layout.day_count - 1, "D"),
            measured_from=first_date,
            phases=tuple(
                map(
                    PhaseSeries,
                    populations[::2],
                    populations[1::2],
                    layout.has_equal_allocations,
                    [day_counts[:, layout.days].ravel() for day_counts in measured_days],
                    strict=True,
                )
            ),
            has_few_contributors=is_sparse[:, layout.days].ravel(),
            covariate_names=("numerator", "denominator")[:covariate_count],
            own_covariate_count=covariate_count,
        )
        yield indices.repeat(len(layout.days)), series


@dataclass(frozen=True)
class _NoisyReader:
    """Adds the noise, and then reads as `PopulationReader` does. Rows are tests by days."""

    rng: np.random.Generator
    arms: ExperimentSums
    layout: Layout
    metric_rho: float
    cluster_count: int

    def read_population(self, arm: ArmSums) -> PopulationSeries:
        sums, noise = arm.outcome, self._calibrate("outcome")
        sizes = self._merge(arm.cluster_units)
        units, arm_units = sizes.sum(axis=1, keepdims=True), self._count_arm_units(arm)
        deviations = self._accumulate(sums.unit_squares)
        deviations -= self._accumulate(sums.totals**2) / arm_units
        independent = np.maximum(deviations, 0) / (arm_units - 1) / units
        bounds = independent * np.maximum(self._accumulate(sums.contributors > 0), 1)
        clusters = ClusterSeries(
            sizes,
            self._read_cells(sums, noise) * (sizes > 0)[:, None],
            _flatten(noise.clusters),
            self._read_squares(sums, noise),
        )
        if sums.subset_cells is None:
            weights = _draw_weights(self.layout.weights, _DEFAULT_CLUSTERS, _CLUSTER_SUBSETS)
            subsets = SubsetSeries(
                merge_clusters(sizes, _DEFAULT_CLUSTERS) @ weights,
                merge_clusters(clusters.totals, _DEFAULT_CLUSTERS) @ weights,
                resampled_cluster_count=_DEFAULT_CLUSTERS,
            )
        else:
            subsets = SubsetSeries(
                _flatten(arm.subset_units),
                self._add_noise(sums.subset_cells, noise.subsets),
                noise_variances=_flatten(noise.subsets),
                unweighted_unit_counts=np.zeros(len(sizes)),
            )
        return PopulationSeries(
            unit_counts=units[:, 0],
            totals=self._read_totals(sums, noise),
            total_noise_variances=clusters.noise_variances * self.layout.is_segment,
            contributor_counts=self._accumulate(sums.contributors) * units / arm_units,
            independent_variances=independent,
            variance_bounds=bounds * np.nan if self.layout.is_segment else bounds,
            pooled_std_errors=np.zeros_like(bounds),
            clusters=clusters,
            covariates=self._read_covariates(arm, sizes),
            subsets=subsets,
        )

    def _read_covariates(self, arm: ArmSums, sizes: np.ndarray) -> CovariateSeries:
        unit_days, no_noise = self._merge(arm.unit_days)[:, None], np.zeros((len(sizes), 1))
        if (sums := arm.pre_period) is None:
            return CovariateSeries(unit_days, no_noise, no_noise, no_noise[:, 0])
        noise, units = self._calibrate("pre_period"), sizes.sum(axis=1, keepdims=True)
        cells = self._read_cells(sums, noise) * (sizes > 0)[:, None]
        errors = self._read_totals(sums, noise) - cells.sum(axis=2)
        cells += errors[:, :, None] * (sizes / units)[:, None]
        variances = np.hstack([_flatten(noise.clusters), no_noise])
        counts = self._accumulate(sums.totals) ** 2 / self._accumulate(sums.unit_squares)
        return CovariateSeries(
            totals=np.concatenate([cells, unit_days], axis=1),
            noise_variances=variances,
            total_noise_variances=variances * self.layout.is_segment,
            effective_counts=np.nan_to_num(counts * units / self._count_arm_units(arm))[:, 0],
            squares=self._read_squares(sums, noise),
        )

    def _calibrate(self, period: str) -> NoiseVariances:
        return calibrate_noise(self.arms, period, self.layout, self.metric_rho)

    def _count_arm_units(self, arm: ArmSums) -> np.ndarray:
        return arm.arm_unit_counts[:, self.layout.days].reshape(-1, 1)

    def _accumulate(self, batch_sums: np.ndarray) -> np.ndarray:
        return _flatten(batch_sums.cumsum(axis=1, dtype=float)[:, self.layout.days])

    def _merge(self, cells: np.ndarray) -> np.ndarray:
        return _flatten(merge_clusters(cells, self.cluster_count))

    def _add_noise(self, cells: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Each day adds the variance that the noise lacks."""
        deviations = np.sqrt(np.diff(variances, axis=1, prepend=0))[..., None]
        return _flatten(cells + (deviations * self.rng.normal(size=cells.shape)).cumsum(axis=1))

    def _read_cells(self, sums: PeriodSums, noise: NoiseVariances) -> np.ndarray:
        return self._add_noise(merge_clusters(sums.cells, self.cluster_count), noise.clusters)

    def _read_totals(self, sums: PeriodSums, noise: NoiseVariances) -> np.ndarray:
        totals = sums.cells.sum(axis=3, keepdims=True)
        return self._add_noise(totals, noise.clusters * self.layout.is_segment)[:, :, 0]

    def _read_squares(self, sums: PeriodSums, noise: NoiseVariances) -> SquareSeries | None:
        if sums.square_cells is None:
            return None
        variances = noise.squares[:, :, 0]
        return SquareSeries(self._add_noise(sums.square_cells, variances), _flatten(variances))


def _flatten(values: np.ndarray) -> np.ndarray:
    """(tests, days, ...) to (rows, ...)"""
    return values.reshape(-1, *values.shape[2:])
