"""Intervals, p-values and posterior summaries, from the t distribution."""

import numpy as np
from scipy import special

from unlinked.experiments.arrays import Floats


def compute_critical_values(degrees_of_freedom: Floats, alpha: Floats | float) -> Floats:
    """The multiplier of the standard error in a two-sided interval at level 1 - `alpha`."""
    return np.asarray(-special.stdtrit(degrees_of_freedom, alpha / 2))


def compute_p_values(statistics: Floats, degrees_of_freedom: Floats | float) -> Floats:
    """Two-sided, and never 0, however large the statistic."""
    p_values = 2 * special.stdtr(degrees_of_freedom, -np.abs(statistics))
    return np.asarray(np.maximum(p_values, np.finfo(float).tiny))


def compute_expected_losses(
    benefits: Floats, std_errors: Floats, degrees_of_freedom: Floats, loss_probabilities: Floats
) -> Floats:
    """E[max(-b, 0)], for b a t variable with location `benefits` and scale `std_errors`.

    `loss_probabilities` is P(b < 0). With 1 degree of freedom or fewer there is no expectation.
    """
    scores = benefits / std_errors
    log_densities = (
        -(degrees_of_freedom + 1) / 2 * np.log1p(scores**2 / degrees_of_freedom)
        - special.betaln(0.5, degrees_of_freedom / 2)
        - np.log(degrees_of_freedom) / 2
    )
    tail_means = (degrees_of_freedom + scores**2) / (degrees_of_freedom - 1) * np.exp(log_densities)
    losses = std_errors * np.maximum(tail_means - scores * loss_probabilities, 0)
    return np.asarray(np.where(degrees_of_freedom > 1, losses, np.nan))
