"""Finds the range over which each bucket of a stored histogram holds its events."""

import numpy as np

from unlinked.experiments.arrays import Floats
from unlinked.experiments.domain.series import QuantileSeries

# A smaller spread within a bucket, as a share of its mean, is floating-point error.
_MIN_SPREAD = 1e-6
# A mean keeps this many digits, so that a repeated value comes back without the error of its sum.
_MEAN_DIGITS = 11


def describe_buckets(lower: Floats, upper: Floats, sums: Floats) -> QuantileSeries:
    """`sums` is the events, totals and squares as (3, days, buckets). A merged one has no total."""
    counts, totals, squares = sums
    is_single = (counts > 0) & ((totals != 0) | (lower == upper))
    means = totals / counts
    variances = squares / counts - means**2
    # An even spread with the bucket's mean and variance.
    radii = np.sqrt(3 * np.where(variances > (_MIN_SPREAD * means) ** 2, variances, 0))
    scales = 10.0 ** (_MEAN_DIGITS - np.ceil(np.log10(np.abs(means))))
    means = np.where(means == 0, 0, np.round(means * scales) / scales)

    # A bucket that outweighs both of its neighbours holds a few repeated values.
    singles = np.flatnonzero(is_single.any(axis=0))
    is_adjacent = np.isclose(upper[singles[:-1]], lower[singles[1:]], rtol=1e-9, atol=0)
    neighbour_counts = np.zeros((2, *counts.shape))
    neighbour_counts[0][:, singles[1:]] = counts[:, singles[:-1]] * is_adjacent
    neighbour_counts[1][:, singles[:-1]] = counts[:, singles[1:]] * is_adjacent
    margins = np.minimum(radii, means - lower), np.minimum(radii, upper - means)
    return QuantileSeries(
        lower_values=np.where(is_single, means - np.maximum(margins[0], 0), lower),
        upper_values=np.where(is_single, means + np.maximum(margins[1], 0), upper),
        event_counts=counts,
        is_uncertain=~is_single | (counts > 2 * neighbour_counts.max(axis=0)),
        noise_variances=np.zeros(len(counts)),
    )
