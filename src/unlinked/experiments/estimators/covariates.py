"""Chooses the covariates of a pair of arms, without looking at the effect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import ClusterSeries, CovariateSeries, PhaseSeries
from unlinked.experiments.estimators.cluster import count_clusters
from unlinked.experiments.estimators.linearization import RELATIVE_TOLERANCE, scale_residuals
from unlinked.experiments.estimators.noise import VarianceModel, compute_noise_factors

_MAX_COVARIATES = 4
_CLUSTERS_PER_COVARIATE = 8
# One cluster may have this share of the variance of a covariate's imbalance, or the larger share
# that one arm of a normal covariate exceeds with the probability below.
_MAX_LEVERAGE_SHARE = 0.25
_LEVERAGE_FALSE_ALARM_RATE = 1e-5
# Days enrolled costs a degree of freedom. It is used only if the arms differ in it by this many
# standard errors, and if that would move a metric that grows with it by this many of its own.
_MIN_ENROLLMENT_IMBALANCE = 1.5
_MIN_ENROLLMENT_BIAS = 0.35
# A covariate is sparse if an arm has the equivalent of fewer equal events than this, and fewer
# than this share of its units.
_MIN_DENSE_EVENT_COUNT = 300
_MIN_DENSE_UNIT_SHARE = 0.05
_SEVERE_IMBALANCE = 3
# A covariate is noisy if noise is more than this share of the spread of its cells.
_MAX_NOISE_SHARE = 0.5
_MAX_ATTENUATION = 0.8
# The mean over all arms is the target unless it is this many standard errors from the pair's mean.
_MAX_TARGET_DISTANCE = 4


@dataclass(frozen=True)
class ArmCovariates:
    """Covariates by cluster. Arrays are (rows, covariates) unless stated."""

    totals: Floats
    """(rows, covariates, clusters)"""
    unit_counts: Floats
    """(rows, 1)"""
    means: Floats
    variances: Floats
    """Of `means`."""
    scaled_residuals: Floats
    """(rows, covariates, clusters): their squares add up to `variances`."""
    noise_variances: Floats
    """The part of `variances` that is expected from the noise in the cells."""
    total_noise_variances: Floats
    """The variance of `means` from the noise in a segment's totals."""

    def adjust_model(
        self, model: VarianceModel, slopes: Floats, inflations: Floats
    ) -> VarianceModel:
        """The `model` of an arm's value after a regression on these covariates."""
        cell_noise = model.cell_noise + (slopes**2 * self.noise_variances).sum(axis=1)
        total_noise = model.total_noise + (slopes**2 * self.total_noise_variances).sum(axis=1)
        # Noise flattens a slope by its share of the covariate's spread, and that gain is lost.
        shares = np.fmin(self.noise_variances / self.variances, _MAX_ATTENUATION)
        typical = np.sqrt(model.independent * model.typical)
        return replace(
            model,
            cell_noise=cell_noise,
            total_noise=total_noise,
            independent=model.independent * inflations + cell_noise * (inflations - 1),
            typical=typical,
            bounds=np.full(len(slopes), np.nan),
            regression_noise=(typical + cell_noise) * (inflations - 1)
            + (slopes**2 * self.variances * shares**2 / (1 - shares)).sum(axis=1),
        )


@dataclass(frozen=True)
class PairCovariates:
    """The pre-period covariates, and days enrolled as the last one."""

    arms: tuple[ArmCovariates, ArmCovariates]
    is_usable: Bools
    """(rows, covariates)"""
    target: Floats
    """(rows, covariates): the values at which both arms' means are predicted."""
    target_unit_counts: Floats
    """(rows,): the units behind `target`."""
    is_optional: Bools
    """(rows,): true where the covariates are balanced, and too sparse or noisy to help often."""


def get_covariate_limit(cluster_count: int, part_count: int) -> int:
    """How many pre-period covariates to fit. Each adds 1 / (2 * cluster_count) to the variance."""
    limit = max(part_count, min(cluster_count // 64, _MAX_COVARIATES))
    return min(cluster_count // _CLUSTERS_PER_COVARIATE, limit)


def select_covariates(
    phase: PhaseSeries,
    series: Sequence[CovariateSeries],
    own_counts: Floats,
    relative_std_errors: Floats,
) -> PairCovariates:
    """`own_counts` is how many of the leading covariates are the metric's own parts.

    `relative_std_errors` is the unadjusted effect's standard error over the metric's level.
    """
    control, treatment = phase.control.clusters, phase.treatment.clusters
    arms = _describe_covariates(series[0], control), _describe_covariates(series[1], treatment)
    is_usable: Bools = np.ones(arms[0].means.shape, bool)
    for arm, clusters in zip(arms, (control, treatment), strict=True):
        cluster_counts = count_clusters(clusters)
        is_usable &= arm.variances > (RELATIVE_TOLERANCE * arm.means) ** 2
        shares = (arm.scaled_residuals**2).max(axis=2) / (arms[0].variances + arms[1].variances)
        is_usable &= shares < _get_leverage_limits(cluster_counts)[:, None]
        is_usable &= (cluster_counts >= _CLUSTERS_PER_COVARIATE)[:, None]
    is_own = np.arange(is_usable.shape[1]) < own_counts[:, None]
    is_usable[:, :-1] &= (is_usable & is_own).any(axis=1, keepdims=True)
    imbalances = _compute_imbalances(*arms)
    enrollment_gaps = np.abs(np.log(arms[1].means[:, -1] / arms[0].means[:, -1]))
    is_usable[:, -1] &= imbalances[:, -1] > _MIN_ENROLLMENT_IMBALANCE
    is_usable[:, -1] &= enrollment_gaps > _MIN_ENROLLMENT_BIAS * relative_std_errors
    is_sparse = np.zeros(len(is_usable), bool)
    for arm, arm_series in zip(arms, series, strict=True):
        limits = np.minimum(_MIN_DENSE_UNIT_SHARE * arm.unit_counts[:, 0], _MIN_DENSE_EVENT_COUNT)
        is_sparse |= arm_series.effective_counts < limits
    noise_shares = np.add(*(arm.noise_variances for arm in arms)) / np.add(
        *(arm.variances for arm in arms)
    )
    is_optional = (is_sparse | (noise_shares[:, 0] > _MAX_NOISE_SHARE)) & ~is_usable[:, -1]
    is_optional &= ~(is_usable & (imbalances > _SEVERE_IMBALANCE)).any(axis=1)

    unit_counts = arms[0].unit_counts + arms[1].unit_counts
    target = (arms[0].totals.sum(axis=2) + arms[1].totals.sum(axis=2)) / unit_counts
    target_unit_counts = unit_counts[:, 0]
    if phase.covariate_means is not None and phase.covariate_unit_counts is not None:
        # An outlier in a third arm would make both regressions extrapolate.
        variances = _pool_variances(*arms)[:, :-1] / unit_counts
        distances = np.abs(phase.covariate_means - target[:, :-1]) / np.sqrt(variances)
        is_near = ((distances < _MAX_TARGET_DISTANCE) | ~is_usable[:, :-1]).all(axis=1)
        is_shared = is_near[:, None] & is_usable[:, :-1]
        target[:, :-1] = np.where(is_shared, phase.covariate_means, target[:, :-1])
        target_unit_counts = np.where(is_near, phase.covariate_unit_counts, target_unit_counts)
    return PairCovariates(arms, is_usable, target, target_unit_counts, is_optional)


def _describe_covariates(series: CovariateSeries, clusters: ClusterSeries) -> ArmCovariates:
    sizes, totals = clusters.unit_counts, series.totals
    unit_counts = sizes.sum(axis=1, keepdims=True)
    means = totals.sum(axis=2) / unit_counts
    residuals = totals - means[:, :, None] * sizes[:, None]
    scaled = scale_residuals(residuals, clusters)
    return ArmCovariates(
        totals=totals,
        unit_counts=unit_counts,
        means=means,
        variances=(scaled**2).sum(axis=2),
        scaled_residuals=scaled,
        noise_variances=series.noise_variances * compute_noise_factors(clusters)[:, None],
        total_noise_variances=series.total_noise_variances / unit_counts**2,
    )


def _pool_variances(control: ArmCovariates, treatment: ArmCovariates) -> Floats:
    """Among the units of both arms."""
    sums = [arm.variances * arm.unit_counts**2 for arm in (control, treatment)]
    return (sums[0] + sums[1]) / (control.unit_counts + treatment.unit_counts)


def _compute_imbalances(control: ArmCovariates, treatment: ArmCovariates) -> Floats:
    """The differences in means, over the larger of Welch's and Student's standard errors."""
    unit_variances = _pool_variances(control, treatment)
    student = unit_variances * (1 / control.unit_counts + 1 / treatment.unit_counts)
    std_errors = np.sqrt(np.maximum(control.variances + treatment.variances, student))
    differences = np.abs(treatment.means - control.means)
    tolerances = 100 * RELATIVE_TOLERANCE * np.abs([control.means, treatment.means]).max(axis=0)
    is_constant = np.maximum(differences, std_errors) <= tolerances
    return np.where(is_constant, np.nan, differences / std_errors)


def _get_leverage_limits(cluster_counts: Floats) -> Floats:
    """For a normal covariate in K clusters, a cluster's share is (1 - 1/K) Beta(1/2, K/2 - 1)."""
    counts, indices = np.unique(cluster_counts, return_inverse=True)
    quantiles = special.betainccinv(0.5, counts / 2 - 1, _LEVERAGE_FALSE_ALARM_RATE / counts)
    return np.asarray(np.maximum(quantiles * (1 - 1 / counts), _MAX_LEVERAGE_SHARE)[indices])
