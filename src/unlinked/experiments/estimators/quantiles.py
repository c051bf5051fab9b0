"""Event quantiles, with Woodruff's standard error."""

from dataclasses import replace

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import PopulationSeries, QuantileSeries
from unlinked.experiments.estimators.contrast import ArmEstimate
from unlinked.experiments.estimators.linearization import Linearization

# A jump to the next repeated value errs one way, so it counts within a one-sided 95% limit.
_INVERSION_STD_ERRORS = 1.7
# With fewer events beyond the quantile, their count is too far from normal.
_MIN_TAIL_EVENTS = 10
_TOLERANCE = 0.01
# The outer edge of the bucket for events that are too few to be given a range.
_UNBOUNDED = 1e100
_RANK_TOLERANCE = 1e-9


def linearize_share(population: PopulationSeries) -> Linearization:
    """The share of events below the quantile, whose variance the cells give."""
    gradients = population.unit_counts[:, None] / population.totals
    return Linearization(np.zeros(len(gradients)), gradients)


def estimate_quantile(histogram: QuantileSeries, share: ArmEstimate, levels: Floats) -> ArmEstimate:
    """The histogram turns the interval of the `share` below the quantile into one of its value.

    That interval also spans the values that the quantile could have within uncertain buckets.
    """
    event_counts = histogram.event_counts.sum(axis=1)
    values = invert_histogram(histogram, levels)
    # At a repeated value the cells don't vary, but a sample with fewer ties would have.
    sampling = np.fmax(share.variances, levels * (1 - levels) / event_counts)
    weights = (histogram.upper_values <= values[:, None]) - levels[:, None]
    is_present = histogram.event_counts != 0
    noise = histogram.noise_variances * (is_present * weights**2).sum(axis=1) / event_counts**2
    margins = _INVERSION_STD_ERRORS * np.sqrt(sampling + noise)
    lower, upper = (invert_histogram(histogram, levels + sign * margins) for sign in (-1, 1))
    variances = ((upper - lower) / (2 * _INVERSION_STD_ERRORS)) ** 2
    # Each arm can be off by a whole jump, and the interval must reach the sum of two.
    variances += _find_largest_jumps(histogram, lower, upper) ** 2 / 2
    range_variances = (_compute_error_bounds(histogram, levels) / 2) ** 2
    has_interval = event_counts * np.minimum(levels, 1 - levels) >= _MIN_TAIL_EVENTS
    privacy_shares = np.fmin((np.fmax(share.privacy_variances, 0) + noise) / (sampling + noise), 1)
    return replace(
        share,
        values=values,
        variances=np.where(has_interval, variances + range_variances, np.nan),
        privacy_variances=variances * privacy_shares + range_variances,
    )


def is_quantile_coarse(histogram: QuantileSeries, levels: Floats) -> Bools:
    """Where merged buckets may put the quantile more than 1% from that of the events themselves."""
    tolerances = _TOLERANCE * np.abs(invert_histogram(histogram, levels))
    return np.asarray(~(_compute_error_bounds(histogram, levels) <= tolerances))


def invert_histogram(histogram: QuantileSeries, levels: Floats) -> Floats:
    """(rows,): the least value with the share `levels` of events at or below it.

    NaN outside (0, 1), and where the value lies among events that have no range.
    """
    rows = zip(
        histogram.lower_values, histogram.upper_values, histogram.event_counts, levels, strict=True
    )
    return np.array([_invert_buckets(*row) for row in rows])


def _find_largest_jumps(histogram: QuantileSeries, lower: Floats, upper: Floats) -> Floats:
    """(rows,): the widest gap beside a repeated value from `lower` to `upper`, or 0 if none."""
    values, limits = histogram.lower_values, np.stack([lower, upper], axis=1)
    is_repeated = (values == histogram.upper_values) & (histogram.event_counts != 0)
    is_repeated &= (values >= limits[:, :1]) & (values <= limits[:, 1:])
    points = np.sort(np.hstack([np.where(is_repeated, values, limits[:, :1]), limits]), axis=1)
    return np.asarray(np.diff(points, axis=1).max(axis=1) * is_repeated.any(axis=1))


def _compute_error_bounds(histogram: QuantileSeries, levels: Floats) -> Floats:
    """How far the quantile moves if all uncertain buckets' events lie at one of their edges."""
    lower, upper = histogram.lower_values, histogram.upper_values
    extremes = [
        replace(histogram, upper_values=np.where(histogram.is_uncertain, lower, upper)),
        replace(histogram, lower_values=np.where(histogram.is_uncertain, upper, lower)),
    ]
    values = invert_histogram(histogram, levels)
    return np.asarray(np.max([np.abs(invert_histogram(h, levels) - values) for h in extremes], 0))


def _invert_buckets(lower: Floats, upper: Floats, counts: Floats, level: float) -> float:
    """A bucket's events are spread evenly over its range, or its logarithm if that is wide."""
    is_present = counts != 0
    lower, upper, counts = lower[is_present], upper[is_present], counts[is_present]
    if not 0 < level < 1 or not counts.sum() > 0:
        return np.nan
    edges, target = np.unique([lower, upper]), level * counts.sum() - _RANK_TOLERANCE
    is_point, is_curved = lower == upper, lower * upper > 0

    def count_events(value: float, includes_value: bool = True) -> float:
        clipped = np.clip(value, lower, upper)
        shares = np.where(
            is_curved,
            np.log(clipped / lower) / np.log(upper / lower),
            (clipped - lower) / (upper - lower),
        )
        is_below = value >= lower if includes_value else value > lower
        return float(counts @ np.where(is_point, is_below, shares))

    first, last = -1, len(edges) - 1
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (first, middle) if count_events(edges[middle]) >= target else (middle, last)
    start, end = edges[max(first, 0)], edges[last]
    if max(-start, end) >= _UNBOUNDED:
        return np.nan
    below, above = count_events(start), count_events(end, includes_value=False)
    if first < 0 or above <= target:
        return float(end)
    share = (target - below) / (above - below)
    return float(
        start * (end / start) ** share if start * end > 0 else start + share * (end - start)
    )
