"""An attack on exact daily counts by cell, which only format 2 stores."""

import numpy as np

from audit.dataset import PROPENSITY_SHAPE, Floats, Ints

ROUND_COUNT = 9
SWEEPS_PER_ROUND = 4


def fit_daily_counts(counts: Floats, sum_index: Ints, purchase_rate: float) -> Floats:
    """Scores units by iterative proportional fitting of their purchases on each day.

    `counts` is by day and cell, and `sum_index` by partition and unit. A day's prior is the
    unit's purchase rate, estimated from its other days.
    """
    day, unit = np.nonzero((counts[:, sum_index] > 0).all(axis=1))
    unit_count = sum_index.shape[1]
    estimate, prior = np.full((2, len(unit)), purchase_rate)
    for _ in range(ROUND_COUNT):
        other_purchases = np.bincount(unit, estimate, unit_count)[unit] - estimate
        posterior = (PROPENSITY_SHAPE + other_purchases) / (
            PROPENSITY_SHAPE / purchase_rate + len(counts) - 1
        )
        estimate *= posterior / prior
        prior = posterior
        for cells in [*(day * counts.shape[1] + sum_index[:, unit])] * SWEEPS_PER_ROUND:
            estimate *= counts.ravel()[cells] / np.maximum(
                np.bincount(cells, estimate)[cells], 1e-100
            )
    return -np.bincount(unit, np.log1p(-np.minimum(estimate, 0.999)), unit_count)
