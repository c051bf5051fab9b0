"""Runs the four methods on the rows of one phase."""

from dataclasses import dataclass, fields

import numpy as np

from unlinked.experiments.arrays import Bools, Floats, Ints
from unlinked.experiments.domain.series import PhaseSeries
from unlinked.experiments.estimators.adjustment import estimate_adjusted
from unlinked.experiments.estimators.bootstrap import (
    compute_percentile_offsets,
    estimate_from_subsets,
)
from unlinked.experiments.estimators.cluster import estimate_from_clusters, model_variance
from unlinked.experiments.estimators.contrast import Contrast, contrast_arms
from unlinked.experiments.estimators.covariates import select_covariates
from unlinked.experiments.estimators.ivw import estimate_volatility, estimate_weighted
from unlinked.experiments.estimators.linearization import MetricParameters, linearize_mean
from unlinked.experiments.estimators.quantiles import estimate_quantile, linearize_share

METHODS = ("cluster", "bootstrap", "regression_adjusted", "ivw")
CLUSTER, BOOTSTRAP, ADJUSTED, IVW = range(len(METHODS))
DAYS_ENROLLED_BIT = 1 << 30
"""In a covariate mask. Bit i stands for the pre-period covariate at index i."""

# Adjustment for a sparse covariate is primary only below this share of the unadjusted variance,
# which a useless covariate almost never reaches.
_MAX_OPTIONAL_VARIANCE_SHARE = 0.85


@dataclass(frozen=True)
class MethodEstimates:
    """The last axis of each array is the rows."""

    contrasts: Contrast
    """(methods, rows)"""
    percentile_offsets: Floats
    """(4, rows): from the bootstrap's effect to its lower and upper percentile, then its lift."""
    covariate_masks: Ints
    """(methods, rows): the covariates used."""
    is_adjusted_primary: Bools
    """(rows,): false where `cluster` is primary."""
    lacks_cells: Bools
    """(methods, rows): true where a method had no clusters or subsets, and repeats `cluster`."""
    has_outcome_weights: Bools
    """(rows,): true where `ivw` had no pre-period."""


def estimate_methods(phase: PhaseSeries, parameters: MetricParameters) -> MethodEstimates:
    """`phase` may be several phases of one shape, stacked along the rows."""
    arms = phase.control, phase.treatment
    row_count = len(phase.measured_day_counts)
    is_equal = np.broadcast_to(phase.has_equal_allocation, row_count)
    linearizations = [
        linearize_mean(arm, parameters) if arm.quantiles is None else linearize_share(arm)
        for arm in arms
    ]
    models = [
        model_variance(arm, linearization, parameters.is_binary)
        for arm, linearization in zip(arms, linearizations, strict=True)
    ]
    estimates = list(map(estimate_from_clusters, arms, linearizations, models, strict=True))
    for index, arm in enumerate(arms):
        if arm.quantiles is not None:
            estimates[index] = estimate_quantile(
                arm.quantiles, estimates[index], parameters.quantile_level
            )
    plain = contrast_arms(estimates[0], estimates[1], is_equal)

    contrasts = [plain] * len(METHODS)
    percentile_offsets = np.full((4, row_count), np.nan)
    covariate_masks = np.zeros((len(METHODS), row_count), np.int64)
    lacks_cells = np.ones((len(METHODS), row_count), bool)
    lacks_cells[[CLUSTER, ADJUSTED, IVW]] = False
    is_adjusted_primary, has_outcome_weights = np.zeros((2, row_count), bool)

    subsets = [arm.subsets for arm in arms if arm.subsets is not None]
    if len(subsets) == 2 and all(arm.weights.shape[1] > 1 for arm in subsets):
        (control, control_deviations), (treatment, treatment_deviations) = map(
            estimate_from_subsets, arms, subsets, linearizations, models, estimates, strict=True
        )
        bootstrap = contrast_arms(control, treatment, is_equal)
        lacks_cells[BOOTSTRAP] = np.isnan(bootstrap.effect_variances)
        contrasts[BOOTSTRAP] = plain.select(lacks_cells[BOOTSTRAP], bootstrap)
        percentile_offsets = compute_percentile_offsets(
            bootstrap, control_deviations, treatment_deviations, parameters.alpha
        )

    series = [arm.covariates for arm in arms if arm.covariates is not None]
    if len(series) == 2:
        clusters = [arm.clusters for arm in arms]
        residuals = [
            linearization.compute_residuals(arm.totals, arm.unit_counts)
            for linearization, arm in zip(linearizations, clusters, strict=True)
        ]
        levels = np.abs(plain.control_values + plain.treatment_values) / 2
        covariates = select_covariates(
            phase,
            series,
            parameters.own_covariate_count,
            np.sqrt(plain.effect_variances) / levels,
        )
        if covariates.is_usable.any():
            adjusted, is_used = estimate_adjusted(
                estimates, models, clusters, residuals, covariates, is_equal
            )
            contrasts[ADJUSTED] = adjusted.select(np.any(is_used, axis=1), plain)
            covariate_masks[ADJUSTED] = _encode_covariates(is_used)
            is_clear_gain = (
                adjusted.effect_variances < _MAX_OPTIONAL_VARIANCE_SHARE * plain.effect_variances
            )
            # A conversion's unadjusted variance is exact, which adjustment gives up.
            is_optional = covariates.is_optional | parameters.is_binary & ~is_used[:, -1]
            is_adjusted_primary = is_used.any(axis=1) & (is_clear_gain | ~is_optional)
        volatility = estimate_volatility(phase, parameters.pre_period_days)
        weighted, is_used = estimate_weighted(
            estimates, models, clusters, residuals, covariates, volatility, is_equal
        )
        lacks_cells[IVW] = ~(weighted.degrees_of_freedom > 0)
        contrasts[IVW] = plain.select(lacks_cells[IVW], weighted)
        covariate_masks[IVW] = _encode_covariates(is_used)
        has_outcome_weights = volatility.is_from_outcome & ~lacks_cells[IVW]

    stacked = Contrast(
        *(
            np.array([getattr(contrast, field.name) for contrast in contrasts])
            for field in fields(Contrast)
        )
    )
    return MethodEstimates(
        stacked,
        percentile_offsets,
        covariate_masks,
        is_adjusted_primary,
        lacks_cells,
        has_outcome_weights,
    )


def _encode_covariates(is_used: Bools) -> Ints:
    bits = 1 << np.arange(is_used.shape[1])
    bits[-1] = DAYS_ENROLLED_BIT
    return np.asarray(is_used @ bits)
