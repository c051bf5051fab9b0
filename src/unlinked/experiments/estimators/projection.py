"""Carries a baseline arm's mean and variance over to another enrollment and duration."""

from dataclasses import dataclass

import numpy as np

from unlinked.experiments.arrays import Floats
from unlinked.experiments.domain.definitions import MetricDefinition


@dataclass(frozen=True)
class Exposure:
    """The units that a metric counts, and the moments of the days for which each was measured."""

    unit_count: float
    mean_days: float
    mean_squared_days: float


@dataclass(frozen=True)
class Baseline:
    """One arm. The variances are those of a unit's value."""

    mean: float
    variance: float
    """Under the primary method, and so after adjustment."""
    independent_variance: float
    """If a unit's days were uncorrelated."""
    degrees_of_freedom: float
    """Of a comparison between two such arms."""
    exposure: Exposure


def compute_exposure(
    newcomers: Floats, entry_days: float, window_days: tuple[float, float]
) -> Exposure:
    """`newcomers` is by day, up to the last one. A unit counts `entry_days` after it enrolls."""
    # A unit enrolls at midday on average.
    elapsed_days = np.arange(len(newcomers), 0, -1) - 0.5
    counts = newcomers * np.clip(elapsed_days + 0.5 - entry_days, 0, 1)
    days = np.clip(np.maximum(elapsed_days, entry_days + 0.25), *window_days) - window_days[0]
    unit_count = counts.sum()
    return Exposure(unit_count, counts @ days / unit_count, counts @ days**2 / unit_count)


def project_arm(
    baseline: Baseline, exposure: Exposure, metric: MetricDefinition
) -> tuple[float, float]:
    """The mean and a unit's variance under `exposure`, if units go on as in the baseline.

    The variance within days grows with the days, and that between units with their square.
    """
    growth = exposure.mean_days / baseline.exposure.mean_days
    if metric.is_binary and 0 < baseline.mean < 1:
        mean = 1 - (1 - baseline.mean) ** growth
        return mean, baseline.variance * mean * (1 - mean) / (baseline.mean * (1 - baseline.mean))
    within = min(baseline.independent_variance, baseline.variance)
    between_growth = exposure.mean_squared_days / baseline.exposure.mean_squared_days
    variance = within * growth + (baseline.variance - within) * between_growth
    if metric.is_per_unit:
        return baseline.mean * growth, variance
    return baseline.mean, variance / growth**2
