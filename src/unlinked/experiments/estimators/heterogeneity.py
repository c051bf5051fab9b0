"""Whether independent estimates share one true effect."""

import numpy as np
from scipy import special

from unlinked.experiments.arrays import Floats, Ints


def compute_welch_anova(
    effects: Floats, variances: Floats, degrees_of_freedom: Floats, groups: Ints, group_count: int
) -> tuple[Floats, Floats]:
    """Welch's F statistic and its p-value in each group. NaN with fewer than two estimates."""

    def sum_by_group(values: Floats) -> Floats:
        return np.asarray(np.bincount(groups, values, group_count), dtype=float)

    counts, weights = sum_by_group(np.ones(len(groups))), 1 / variances
    shares = weights / sum_by_group(weights)[groups]
    deviations = effects - sum_by_group(shares * effects)[groups]
    corrections = sum_by_group((1 - shares) ** 2 / degrees_of_freedom) / (counts**2 - 1)
    statistics = sum_by_group(weights * deviations**2) / (counts - 1)
    statistics = np.where(counts > 1, statistics / (1 + 2 * (counts - 2) * corrections), np.nan)
    p_values = special.fdtrc(counts - 1, 1 / (3 * corrections), statistics)
    return statistics, np.maximum(p_values, np.finfo(float).tiny)
