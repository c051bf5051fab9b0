"""Event quantiles, with Woodruff's standard error."""

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import PopulationSeries, QuantileSeries
from unlinked.experiments.estimators.cluster import estimate_from_clusters
from unlinked.experiments.estimators.linearization import Linearization

_INVERSION_STD_ERRORS = 2
# With fewer events beyond the quantile, their count is too far from normal.
_MIN_TAIL_EVENTS = 10
# With fewer in the average batch, the quantile lies deep inside the outer merged bucket, and its
# value rests on the shape assumed there.
_MIN_BATCH_TAIL_EVENTS = 4
_TOLERANCE = 0.01
# A bucket that was not merged spans 2% of its midpoint.
_MAX_BUCKET_WIDTH = 0.025


def linearize_quantile(
    population: PopulationSeries, distribution: QuantileSeries, levels: Floats, batch_counts: Floats
) -> Linearization:
    """The quantile at `levels`. Its gradient is NaN where there are too few events for one.

    The first part gives the standard error of the share of events below the quantile. The
    distribution's slope across that share's interval converts it to the quantile's scale.
    """
    share_gradients = np.zeros_like(population.totals)
    share_gradients[:, 0] = population.unit_counts / population.totals[:, 1]
    share = estimate_from_clusters(
        population, Linearization(levels, share_gradients), np.zeros(len(levels), bool)
    )
    margins = _INVERSION_STD_ERRORS * np.sqrt(share.variances)
    lower, values, upper = (
        invert_distribution(distribution, levels + sign * margins if sign else levels)
        for sign in (-1, 0, 1)
    )
    slopes = np.where(margins == 0, 0.0, (upper - lower) / (2 * margins))
    tail_event_counts = distribution.event_counts[:, -1] * np.minimum(levels, 1 - levels)
    slopes[
        tail_event_counts < np.maximum(_MIN_TAIL_EVENTS, _MIN_BATCH_TAIL_EVENTS * batch_counts)
    ] = np.nan
    biases = _gauge_bias(distribution, levels, values)
    return Linearization(values, -slopes[:, None] * share_gradients, biases)


def _gauge_bias(distribution: QuantileSeries, levels: Floats, quantiles: Floats) -> Floats:
    """How far the shape that is assumed within merged buckets moves the quantile."""
    if distribution.rival_event_counts is None:
        return np.zeros(len(levels))
    rival = QuantileSeries(distribution.values, distribution.rival_event_counts)
    return np.abs(invert_distribution(rival, levels) - quantiles)


def invert_distribution(distribution: QuantileSeries, levels: Floats) -> Floats:
    """(rows,): the value below which the share `levels` of events lies. NaN outside (0, 1).

    Events are taken to be spread evenly over a bucket. A bucket that holds more than both of its
    neighbours together probably holds one repeated value, so its midpoint is the closer estimate.
    """
    counts, values = distribution.event_counts, distribution.values
    if counts.shape[1] < 2:
        return np.full(len(levels), np.nan)
    quantiles, lower, upper = _interpolate(levels * counts[:, -1], counts, values)
    widths, midpoints = upper - lower, (lower + upper) / 2
    inner, outer = (_count_within(distribution, midpoints, widths * span) for span in (0.5, 1.5))
    is_point_mass = (2 * inner > outer) & (widths <= _MAX_BUCKET_WIDTH * np.abs(midpoints))
    quantiles = np.where(is_point_mass, midpoints, quantiles)
    return np.where((levels > 0) & (levels < 1), quantiles, np.nan)


def is_quantile_coarse(distribution: QuantileSeries, levels: Floats, group_sizes: Floats) -> Bools:
    """Where merged buckets may put the quantile more than 1% from that of the events themselves.

    `group_sizes` is `min_group_size` times the batches. Spreading a merged bucket's events evenly
    misplaces a rank by about 0.4 * sqrt(group_sizes), and 1% must span three times as many events.
    """
    if distribution.values.shape[1] < 2:
        return np.zeros(len(levels), bool)
    quantiles = invert_distribution(distribution, levels)
    event_counts = _count_within(distribution, quantiles, _TOLERANCE * np.abs(quantiles)) / 2
    is_sparse = (event_counts < 1.25 * np.sqrt(group_sizes)) & (quantiles != 0)
    is_biased = _gauge_bias(distribution, levels, quantiles) > _TOLERANCE / 2 * np.abs(quantiles)
    return np.asarray(is_sparse | is_biased)


def _count_within(distribution: QuantileSeries, centres: Floats, radii: Floats) -> Floats:
    values, counts = distribution.values, distribution.event_counts
    lower, upper = (_interpolate(centres + sign * radii, values, counts)[0] for sign in (-1, 1))
    return upper - lower


def _interpolate(targets: Floats, x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's curve at its target, and `y` at both ends of that piece. `x` does not decrease."""
    rows = np.arange(len(targets))
    upper = np.clip((x < targets[:, None]).sum(axis=1), 1, x.shape[1] - 1)
    x_lower, y_lower, y_upper = x[rows, upper - 1], y[rows, upper - 1], y[rows, upper]
    fractions = np.clip((targets - x_lower) / (x[rows, upper] - x_lower), 0, 1)
    return y_lower + fractions * (y_upper - y_lower), y_lower, y_upper
