"""Rounds the estimates of earlier days, whose differences would give each day's exact sums."""

from dataclasses import replace

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.estimators.methods import MethodEstimates

_DIGITS = 2
# Means are rounded to the power of two nearest this share of the effect's standard error.
_STD_ERROR_SHARE = 0.25


def round_history(
    estimates: MethodEstimates, is_history: Bools, min_steps: Floats
) -> MethodEstimates:
    """Every column of a row follows from the rounded figures, so none gives an exact one back.

    Means stay exact where `min_steps` is NaN.
    """
    exact = estimates.contrasts
    usual_steps = _STD_ERROR_SHARE * np.sqrt(exact.effect_variances)
    steps = np.exp2(np.round(np.log2(np.fmax(usual_steps, min_steps))))
    # A larger step than usual is an error that the interval must allow for.
    variances = exact.effect_variances + np.where(min_steps > usual_steps, steps**2 / 12, 0)
    variances = _round_digits(np.sqrt(variances)) ** 2

    def round_share(part: Floats) -> Floats:
        return np.where(part == 0, 0, _round_digits(part / exact.effect_variances) * variances)

    control_variances, covariances = map(round_share, [exact.control_variances, exact.covariances])
    rounded = replace(
        exact,
        control_variances=control_variances,
        treatment_variances=np.maximum(variances + 2 * covariances - control_variances, 0),
        covariances=covariances,
        degrees_of_freedom=_round_digits(exact.degrees_of_freedom),
        privacy_variances=round_share(exact.privacy_variances),
    )

    def round_mean(values: Floats) -> Floats:
        return np.where(steps > 0, np.round(values / steps) * steps, _round_digits(values))

    control_values = round_mean(exact.control_values)
    coarse = replace(
        rounded,
        control_values=control_values,
        treatment_values=control_values + round_mean(exact.effects),
    )
    offsets = estimates.percentile_offsets
    return replace(
        estimates,
        contrasts=rounded.select(np.isnan(min_steps), coarse).select(is_history, exact),
        percentile_offsets=np.where(is_history, _round_digits(offsets), offsets),
    )


def _round_digits(values: Floats) -> Floats:
    scales = 10.0 ** (np.floor(np.log10(np.abs(values))) + 1 - _DIGITS)
    return np.where(values == 0, 0.0, np.round(values / scales) * scales)
