"""Whether the arms were alike before the experiment: a t-test on each metric's pre-period."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unlinked.experiments.arrays import Floats, Ints
from unlinked.experiments.domain.definitions import PopulationKey
from unlinked.experiments.domain.series import PopulationSeries
from unlinked.experiments.estimators.cluster import estimate_from_clusters, model_variance
from unlinked.experiments.estimators.contrast import contrast_arms
from unlinked.experiments.estimators.inference import compute_p_values
from unlinked.experiments.estimators.linearization import Linearization
from unlinked.experiments.health.findings import FALSE_ALARM_RATE, Finding, Impact, format_list
from unlinked.experiments.readers.covariates import find_covariate_metrics
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.experiments.readers.populations import PopulationReader

_MAX_LATER_SHARE = 0.1


def check_covariate_balance(experiment: StoredExperiment) -> Finding:
    available = find_covariate_metrics(experiment)
    metrics_by_spec: dict[str, list[str]] = {}
    for metric in sorted(available):
        metrics_by_spec.setdefault(experiment.series[metric].metric_spec_id, []).append(metric)
    tests = [
        (metrics, variant, p_values)
        for metrics in metrics_by_spec.values()
        for variant in experiment.treatments
        if not np.isnan((p_values := _test_balance(experiment, metrics[0], variant))[-1])
    ]
    if not tests:
        message = "Balance could not be checked: no two arms have pre-period sums that vary."
        return Finding("pass", None, message)

    impacts = []
    unbalanced: dict[str, None] = {}
    for metrics, variant, p_values in tests:
        is_unbalanced = p_values * len(tests) < FALSE_ALARM_RATE
        for metric in metrics if is_unbalanced.any() else ():
            impacts.append(Impact(is_unbalanced, metric, variant))
            if is_unbalanced[-1]:
                unbalanced[f"{metric} in {variant}"] = None
    p_value = min(float(min(p_values[-1] for *_, p_values in tests)) * len(tests), 1)
    if not unbalanced:
        return Finding(
            "pass", p_value, "The arms were alike before the experiment.", tuple(impacts)
        )
    message = (
        f"Already different from the control in the pre-period: {format_list(unbalanced)}. Either "
        "the assignment wasn't random, or units were treated before their pre-period ended. Check "
        "assigned_at and assigned_before_launch."
    )
    return Finding("fail", p_value, message, tuple(impacts))


def compute_balance_p_values(phases: Sequence[Sequence[PopulationSeries]]) -> Floats:
    """(days,): from each phase's two pre-periods, weighted by n_C * n_T / (n_C + n_T)."""
    effects, variances, degrees_terms = np.zeros((3, len(phases[0][0].unit_counts)))
    no_flags = np.zeros(len(effects), bool)
    for arms in phases:
        estimates = []
        for arm in arms:
            means = Linearization(arm.totals[:, 0] / arm.unit_counts, np.ones_like(arm.totals))
            estimates.append(
                estimate_from_clusters(arm, means, model_variance(arm, means, no_flags))
            )
        # With skewed values the smaller arm usually lacks the large ones, whatever the allocation.
        contrast = contrast_arms(estimates[0], estimates[1], no_flags)
        weights = 1 / (1 / arms[0].unit_counts + 1 / arms[1].unit_counts)
        weighted_variances = np.nan_to_num(weights**2 * contrast.effect_variances)
        effects += np.nan_to_num(weights * contrast.effects)
        variances += weighted_variances
        degrees_terms += np.nan_to_num(weighted_variances**2 / contrast.degrees_of_freedom)
    degrees_of_freedom = np.nan_to_num(variances**2 / degrees_terms, nan=1)
    return compute_p_values(effects / np.sqrt(variances), degrees_of_freedom)


def _test_balance(experiment: StoredExperiment, name: str, variant: str) -> Floats:
    """(days,): p-values. A day whose sums are unknown has that of the next, or last, known one."""
    days = experiment.days[experiment.find_days_with_sums([name])]
    phases = [
        [
            _read_pre_period(experiment, PopulationKey(arm, phase), name, days)
            for arm in (experiment.control, variant)
        ]
        for phase in experiment.list_shared_phases(variant)
    ]
    if not phases or not len(days):
        return np.full(len(experiment.days), np.nan)
    indices = np.minimum(days.searchsorted(experiment.days), len(days) - 1)
    return np.asarray(compute_balance_p_values(phases)[indices])


def _read_pre_period(
    experiment: StoredExperiment, key: PopulationKey, name: str, days: Ints
) -> PopulationSeries:
    reader = PopulationReader(experiment, key, experiment.series[name], [name], days, period="pre")
    arm, (moment,) = reader.read_population(), reader.list_moments([name], "pre")
    later, total = (
        moment.get_value(c) if moment else 0 for c in ("later_contributors", "contributors")
    )
    if later <= _MAX_LATER_SHARE * total:
        return arm
    # Unless units bring their whole pre-period at once, the variance rests on the noisy cells
    # alone. Taking their noise out is safe for an interval, and not this far into the tail.
    no_noise = np.zeros_like(arm.clusters.noise_variances)
    return replace(arm, clusters=replace(arm.clusters, noise_variances=no_noise))
