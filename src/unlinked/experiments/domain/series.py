"""The stored moments, summed up to each as-of day, as the estimators consume them.

Every array is float64 and leads with the same axis of as-of days, on which it is cumulative. The
`parts` axis has one entry for a mean per unit, and two (numerator, denominator) for a ratio or an
`event_mean`. An `event_quantile` has one. Its total is the event count, and its cells are the
events at or below their batch's own quantile less the expected share of them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.definitions import (
    ExperimentDefinition,
    MetricDefinition,
    Segment,
)
from unlinked.experiments.domain.status import Caveat

type Dates = NDArray[np.datetime64]
"""datetime64[D]. NaT is null."""


@dataclass(frozen=True, slots=True, eq=False)
class SquareSeries:
    """Squared unit-day totals by cluster. Only declared sizes store them."""

    totals: Floats
    """(days, clusters)"""
    noise_variances: Floats
    """(days,): of one cell."""


@dataclass(frozen=True, slots=True, eq=False)
class CovariateSeries:
    """Pre-period sums, and as the last covariate the days for which units have been enrolled."""

    totals: Floats
    """(days, covariates, clusters): shifted to add up to the population's own totals."""
    noise_variances: Floats
    """(days, covariates): of one cell."""
    total_noise_variances: Floats
    """(days, covariates): of the population's total."""
    effective_counts: Floats
    """(days,): how many equal contributions would vary as much as the first covariate's."""
    squares: SquareSeries | None = None
    """Of the first covariate."""


@dataclass(frozen=True, slots=True, eq=False)
class ClusterSeries:
    """Noisy sums by cluster, at a cluster count that is a power of two. Cluster c of 2K is part of
    cluster c mod K. An empty cluster's sums are 0."""

    unit_counts: Floats
    """(days, clusters): the counted units."""
    totals: Floats
    """(days, parts, clusters)"""
    noise_variances: Floats
    """(days, parts): of one cell."""
    squares: SquareSeries | None = None
    """Of the first part."""


@dataclass(frozen=True, slots=True, eq=False)
class SubsetSeries:
    """Weighted sums by subset."""

    weights: Floats
    """(days, subsets): the counted units' weights."""
    totals: Floats
    """(days, parts, subsets)"""
    resampled_cluster_count: int | None = None
    """How many clusters the weights resample, or None if each unit has its own weights."""
    noise_variances: Floats | None = None
    """(days, parts): of one cell, where each unit has its own weights."""
    unweighted_unit_counts: Floats | None = None
    """(days,): units whose weights were not stored, and are in `weights` at their expectation."""


@dataclass(frozen=True, slots=True, eq=False)
class QuantileSeries:
    """A histogram of the events' values. Each array is (days, buckets), and buckets may overlap."""

    lower_values: Floats
    upper_values: Floats
    """The range over which a bucket's events are spread. A repeated value has no width."""
    event_counts: Floats
    is_uncertain: Bools
    """True where the events may lie anywhere in the range, and so are not taken to be even."""
    noise_variances: Floats
    """(days,): of one count."""


@dataclass(frozen=True, slots=True, eq=False)
class PopulationSeries:
    """One metric in one population. Arrays are (days, parts) unless stated."""

    unit_counts: Floats
    """(days,): the counted units. A windowed metric counts a unit once its window has opened."""
    totals: Floats
    total_noise_variances: Floats
    """0 for a whole arm."""
    contributor_counts: Floats
    """The batches' contributors, added up. A segment has its share of the arm's."""
    independent_variances: Floats
    """The variance of the mean per unit if a unit's batches were uncorrelated. A segment's is
    scaled from the arm's."""
    variance_bounds: Floats
    """The most that variance can be, if all of a unit's batches move together. NaN if unknown."""
    pooled_std_errors: Floats
    """The most that migrated batches without cells can add to the mean's standard error."""
    clusters: ClusterSeries
    covariates: CovariateSeries | None = None
    subsets: SubsetSeries | None = None
    """Only a comparison has covariates and subsets."""
    quantiles: QuantileSeries | None = None
    completed_unit_counts: Floats | None = None
    """(days,): the counted units whose window has closed. None if the metric has no window."""


@dataclass(frozen=True, slots=True, eq=False)
class PhaseSeries:
    """Two arms in a phase in which both enroll."""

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

    Split a comparison into several series to bound the size of its arrays. It gives four rows of
    `experiment_results_daily` for each day.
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
    has_few_contributors: Bools
    """(days,): whether the day's means must be rounded once it is history."""
    min_rounding_steps: Floats | float = 0.0
    """(days,): the least step of that rounding, which grows with the overlapping experiments."""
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
