"""The generator's distribution of one unit's purchases, on a grid."""

import numpy as np
from scipy import special, stats

from audit.dataset import MEDIAN_AMOUNT, PROPENSITY_SHAPE, Ints

# The edges of the amount levels, in standard deviations of the log amount.
LEVEL_EDGES = np.array([-np.inf, -1.5, -0.75, *np.arange(-0.25, 4.3, 0.25), np.inf])
MAX_PURCHASE_COUNT = 14
# States with a smaller share of the buyers are dropped.
MIN_STATE_SHARE = 1e-6

POWERS = np.arange(5)[:, None]
# By power and level: the partial expectation of amount ** power.
PARTIAL_MOMENTS = (
    MEDIAN_AMOUNT**POWERS * np.exp(POWERS**2 / 2) * np.diff(special.ndtr(LEVEL_EDGES - POWERS))
)
LEVEL_MOMENTS = PARTIAL_MOMENTS / PARTIAL_MOMENTS[0]
# The same for an amount that is smaller than another at that level.
SMALLER_MOMENTS = PARTIAL_MOMENTS.cumsum(axis=1) - PARTIAL_MOMENTS / 2
SMALLER_MOMENTS /= SMALLER_MOMENTS[0]
LEVEL_VARIANCES = np.maximum(LEVEL_MOMENTS[::2] - LEVEL_MOMENTS[:3] ** 2, 0)
SMALLER_VARIANCES = np.maximum(SMALLER_MOMENTS[::2] - SMALLER_MOMENTS[:3] ** 2, 0)


class Prior:
    """A buyer's state is their number of purchases and the level of the largest amount.

    Moments are by power (0, 1, 2) and state. `day_count` is each unit's days at risk.
    """

    def __init__(self, purchase_rate: float, day_count: Ints) -> None:
        quantiles = (np.arange(4096) + 0.5) / 4096
        rates = purchase_rate * special.gammaincinv(PROPENSITY_SHAPE, quantiles) / PROPENSITY_SHAPE
        counts = np.arange(MAX_PURCHASE_COUNT + 1)[:, None]
        days, day_index = np.unique(day_count, return_inverse=True)
        count_mass = np.array([stats.binom.pmf(counts, n, rates).mean(axis=1) for n in days]).T
        level_mass = np.diff(special.ndtr(LEVEL_EDGES) ** counts[1:])
        odds = level_mass[:, :, None] * (count_mass[1:] / count_mass[0])[:, None]
        other_count, level = np.nonzero(odds[..., -1] > MIN_STATE_SHARE * odds[..., -1].sum())

        self.level = level
        # By state and unit, against no purchase.
        self.log_odds = np.log(odds[other_count, level] + 1e-300).astype(np.float32)[:, day_index]
        self.other_means = other_count * SMALLER_MOMENTS[:3, level]
        self.other_squares = other_count * SMALLER_MOMENTS[::2, level]
        self.means = LEVEL_MOMENTS[:3, level] + self.other_means
        self.variances = LEVEL_VARIANCES[:, level] + other_count * SMALLER_VARIANCES[:, level]
