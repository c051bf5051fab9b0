"""The stored moments, summed up to each as-of day, as the estimators consume them.

Every array is float64 and leads with the same axis of as-of days, on which it is cumulative. The
`parts` axis has one entry for a mean per unit, and two (numerator, denominator) for a ratio or an
`event_mean`. An `event_quantile` also has two: the events at or below their batch's own quantile
less the expected share of them, and the event count.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unlinked.experiments.arrays import Floats
from unlinked.experiments.domain.definitions import (
    ExperimentDefinition,
    MetricDefinition,
    PopulationKey,
    Segment,
)
from unlinked.experiments.domain.status import Caveat

type Dates = NDArray[np.datetime64]
"""datetime64[D]. NaT is null."""


@dataclass(frozen=True, slots=True, eq=False)
class PooledSeries:
    """The batches that are left out of the cells. v is a batch's variance of the arm's mean, with
    the arm's unit count as of the day."""

    std_errors: Floats
    """(days, parts): the sum of sqrt(v), which bounds their joint standard error."""
    variances: Floats
    """(days, parts): the sum of v."""
    batch_counts: Floats
    """(days,)"""


@dataclass(frozen=True, slots=True, eq=False)
class ClusterSeries:
    """Sums by cluster, at a cluster count that is a power of two, 2 or more. Cluster c of 2K is
    part of cluster c mod K. A cluster may be empty."""

    unit_counts: Floats
    """(days, clusters): the counted units."""
    totals: Floats
    """(days, parts, clusters): over the batches that are not pooled."""
    day_squares: Floats
    """(days, clusters): the first part's squared unit-day totals, over the same batches."""
    unit_days: Floats | None = None
    """(days, clusters): the days for which the counted units have been enrolled."""
    covariate_totals: Floats | None = None
    """(days, covariates, clusters): pre-period totals, over batches that both arms stored."""
    covariate_day_squares: Floats | None = None
    """(days, clusters): the first covariate's squared unit-day totals."""
    rounding_variances: Floats | None = None
    """(days, parts): an estimate of the variance that rounding adds to the sum of all cells. It is
    also the least variance reported, since rounding can erase a few contributors' cells."""
    covariate_resolutions: Floats | None = None
    """(days,): the share of the covariates' spread between clusters that survives coarser storage:
    (min(a batch's count, clusters) - 1) / (clusters - 1), averaged over the batches' units. None
    means 1."""


@dataclass(frozen=True, slots=True, eq=False)
class SubsetSeries:
    """Weighted sums by subset."""

    weights: Floats
    """(days, subsets): the counted units' weights."""
    totals: Floats
    """(days, parts, subsets): over the batches that are not in `pooled`."""
    resampled_cluster_count: int | None
    """How many clusters the weights resample, or None if each unit has its own weights."""
    pooled: PooledSeries | None = None
    unweighted_unit_counts: Floats | None = None
    """(days,): units whose weights were not stored, and are in `weights` at their expectation."""


@dataclass(frozen=True, slots=True, eq=False)
class QuantileSeries:
    """The distribution function of the events' values, as a piecewise linear curve."""

    values: Floats
    """(days, points): the bucket edges, in non-decreasing order."""
    event_counts: Floats
    """(days, points): the events up to each edge, from 0 to all of them."""
    rival_event_counts: Floats | None = None
    """(days, points): the same under another shape within merged buckets, to gauge the bias."""


@dataclass(frozen=True, slots=True, eq=False)
class PopulationSeries:
    """One metric in one population."""

    key: PopulationKey
    unit_counts: Floats
    """(days,): the counted units. A windowed metric counts a unit once its window has opened."""
    totals: Floats
    """(days, parts): over all included batches, pooled or not. Exact for a whole arm."""
    contributor_counts: Floats
    """(days, parts): the batches' contributors, added up. NaN if unknown."""
    clusters: ClusterSeries | None = None
    """None if every batch is pooled."""
    pooled: PooledSeries | None = None
    """The batches that `clusters` leaves out."""
    subsets: SubsetSeries | None = None
    """None makes `bootstrap` repeat `cluster`, with a status."""
    quantiles: QuantileSeries | None = None
    completed_unit_counts: Floats | None = None
    """(days,): the counted units whose window has closed. None if the metric has no window."""


@dataclass(frozen=True, slots=True, eq=False)
class PhaseSeries:
    """Two arms in a phase in which both enroll, over the batches that both stored."""

    control: PopulationSeries
    treatment: PopulationSeries
    has_equal_allocation: bool
    measured_day_counts: Floats
    """(days,): the included batches. The phase gets no weight on a day on which this is 0."""
    covariate_means: Floats | None = None
    """(days, covariates): the mean per unit over all arms. None means over these two."""
    covariate_unit_counts: Floats | None = None
    """(days,): the units behind `covariate_means`."""


@dataclass(frozen=True, slots=True, eq=False)
class ComparisonSeries:
    """A treatment against the control, for one metric and segment, over consecutive as-of days.

    Split a comparison into several series wherever a cluster or subset count changes, or to bound
    the size of its arrays. It gives four rows of `experiment_results_daily` for each day.
    """

    experiment: ExperimentDefinition
    metric: MetricDefinition
    variant: str
    segment: Segment
    as_of_dates: Dates
    """(days,)"""
    latest_as_of_date: np.datetime64
    """The day whose rows `experiment_results` shows. It may lie in another series."""
    measured_from: np.datetime64
    """NaT if no day is measured yet. It is shown as null on earlier days."""
    phases: tuple[PhaseSeries, ...]
    """May be empty. A day on which no phase has weight needs a caveat that says why."""
    covariate_names: tuple[str, ...] = ()
    """The metric's own parts first, then others: at most `get_covariate_limit` in all."""
    own_covariate_count: int = 0
    caveats: tuple[Caveat, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class ArmSummary:
    """One metric in one arm and segment on its latest day. It gives a row of `metric_moments`."""

    experiment: ExperimentDefinition
    metric: MetricDefinition
    variant: str
    segment: Segment
    as_of_date: np.datetime64
    measured_from: np.datetime64
    phases: tuple[PopulationSeries, ...]
    """Each has one day, and one part: a ratio's row describes its numerator."""
    event_count: float = np.nan
    event_total: float = np.nan
    event_squared_deviations: float = np.nan
    """The sum of (value - mean)^2 over the events. NaN where the store does not have it."""
    caveats: tuple[Caveat, ...] = ()
