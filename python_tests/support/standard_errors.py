"""The `cluster` method's standard error without noise, from docs/methods.md and linked rows."""

import numpy as np
from support.hashing import compute_cluster


def compute_arm_variance(units, cluster_count):
    """`units` is indexed by unit id, and has a `total` and a `denominator`."""
    ratio = units.total.sum() / units.denominator.sum()
    residuals = (units.total - ratio * units.denominator) / units.denominator.mean()
    clusters = residuals.groupby([compute_cluster(unit, cluster_count) for unit in units.index])
    return (clusters.sum() ** 2 / (len(units) * (len(units) - clusters.size()))).sum()


def compute_std_error(units, cluster_count, has_equal_allocation=True):
    """Welch's, or at an unequal allocation Student's if that is larger. There are two variants."""
    arms = [arm for _, arm in units.groupby("variant")]
    variances = np.array([compute_arm_variance(arm, cluster_count) for arm in arms])
    sizes = np.array([len(arm) for arm in arms])
    student = 0 if has_equal_allocation else variances @ (sizes / sizes[::-1])
    return np.sqrt(max(variances.sum(), student))
