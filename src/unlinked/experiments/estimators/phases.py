"""Averages the phases in which two arms both enrolled."""

import numpy as np

from unlinked.experiments.arrays import Bools, Floats, Ints
from unlinked.experiments.estimators.contrast import Contrast
from unlinked.experiments.estimators.methods import BOOTSTRAP, CLUSTER, MethodEstimates


def average_phases(
    phases: MethodEstimates, weights: Floats, row_indices: Ints, row_count: int
) -> MethodEstimates:
    """Average the rows of `phases` that share an entry in `row_indices`, with `weights`.

    Phases hold different units, so they are independent. One that has no value, or no standard
    error where another has one, is left out. A row with no phase is NaN.
    """
    contrasts = phases.contrasts
    weights = np.where(np.isfinite(contrasts.effects[CLUSTER]), weights, 0)
    has_error = np.isfinite(contrasts.effect_variances[CLUSTER]) & (weights > 0)
    weights = weights * (
        has_error | (np.bincount(row_indices, has_error, row_count) == 0)[row_indices]
    )
    included = np.flatnonzero(weights > 0)
    indices = row_indices[included]
    shares = weights[included] / np.bincount(indices, weights[included], row_count)[indices]
    is_empty = np.bincount(indices, minlength=row_count) == 0

    def add_up(values: Floats) -> Floats:
        """(variables, included phases) to (variables, rows)."""
        sums = np.array([np.bincount(indices, variable, row_count) for variable in values])
        return np.where(is_empty, np.nan, sums)

    def combine(values: Floats, power: int) -> Floats:
        return add_up(values[:, included] * shares**power)

    def merge_flags[Flags: (Bools, Ints)](flags: Flags) -> Flags:
        merged = np.zeros((*flags.shape[:-1], row_count), flags.dtype)
        np.bitwise_or.at(merged.T, indices, flags.T[included])
        return merged

    variances, degrees_of_freedom = contrasts.effect_variances, contrasts.degrees_of_freedom
    satterthwaite = combine(variances, 2) ** 2 / combine(variances**2 / degrees_of_freedom, 4)
    averaged = Contrast(
        control_values=combine(contrasts.control_values, 1),
        treatment_values=combine(contrasts.treatment_values, 1),
        control_variances=combine(contrasts.control_variances, 2),
        treatment_variances=combine(contrasts.treatment_variances, 2),
        covariances=combine(contrasts.covariances, 2),
        degrees_of_freedom=np.where(
            np.isnan(satterthwaite), combine(degrees_of_freedom, 0), satterthwaite
        ),
        privacy_variances=combine(contrasts.privacy_variances, 2),
    )
    # Distances to percentiles add in quadrature. A lift counts in proportion to its control mean.
    offsets = phases.percentile_offsets.copy()
    offsets[2:] *= np.abs(contrasts.control_values[BOOTSTRAP])
    offsets = np.sqrt(combine(offsets**2, 2))
    offsets[2:] /= np.abs(averaged.control_values[BOOTSTRAP])
    return MethodEstimates(
        contrasts=averaged,
        percentile_offsets=offsets,
        covariate_masks=merge_flags(phases.covariate_masks),
        is_adjusted_primary=merge_flags(phases.is_adjusted_primary),
        lacks_cells=merge_flags(phases.lacks_cells),
        has_outcome_weights=merge_flags(phases.has_outcome_weights),
    )
