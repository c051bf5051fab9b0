"""Whether the arms were alike before the experiment: a t-test on each metric's pre-period."""

from dataclasses import replace

import numpy as np

from unlinked.experiments.arrays import Floats
from unlinked.experiments.domain.definitions import PopulationKey
from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.experiments.estimators.cluster import estimate_from_clusters, model_variance
from unlinked.experiments.estimators.contrast import ArmEstimate, contrast_arms
from unlinked.experiments.estimators.inference import compute_p_values
from unlinked.experiments.estimators.linearization import Linearization
from unlinked.experiments.health.findings import FALSE_ALARM_RATE, Finding, Impact, format_list
from unlinked.experiments.readers.covariates import find_covariate_metrics
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.experiments.readers.populations import PopulationReader

COVARIATE_BALANCE = StatusCode("covariate_balance", Severity.ERROR, "covariate_balance failed")

_MAX_LATER_SHARE = 0.1


def check_covariate_balance(experiment: StoredExperiment) -> Finding:
    name = COVARIATE_BALANCE.name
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
        return Finding(name, "pass", None, _explain_missing_test(experiment))

    impacts = []
    unbalanced: dict[str, None] = {}
    for metrics, variant, p_values in tests:
        is_unbalanced = p_values * len(tests) < FALSE_ALARM_RATE
        for metric in metrics if is_unbalanced.any() else ():
            impacts.append(Impact(Caveat(COVARIATE_BALANCE, is_unbalanced), metric, variant))
            if is_unbalanced[-1]:
                unbalanced[f"{metric} in {variant}"] = None
    p_value = min(float(min(p_values[-1] for *_, p_values in tests)) * len(tests), 1)
    if not unbalanced:
        message = "The arms were alike before the experiment."
        return Finding(name, "pass", p_value, message, tuple(impacts))
    message = (
        f"Already different from the control in the pre-period: {format_list(unbalanced)}. Either "
        "the assignment wasn't random, or units were treated before their pre-period ended. Check "
        "assigned_at and assigned_before_launch."
    )
    return Finding(name, "fail", p_value, message, tuple(impacts))


def _test_balance(experiment: StoredExperiment, name: str, variant: str) -> Floats:
    """(days,): p-values. A day whose sums are unknown has that of the next, or last, known one."""
    metric = experiment.series[name]
    days = experiment.days[experiment.find_days_with_sums([name])]
    # Phases are averaged with the weights n_C * n_T / (n_C + n_T).
    effects, variances, degrees_terms = np.zeros((3, len(days)))
    for phase in experiment.list_shared_phases(variant):
        estimates = [
            _estimate_pre_period(
                PopulationReader(
                    experiment, PopulationKey(arm, phase), metric, [name], days, period="pre"
                )
            )
            for arm in (experiment.control, variant)
        ]
        # With skewed values the smaller arm usually lacks the large ones, whatever the allocation.
        contrast = contrast_arms(estimates[0], estimates[1], np.zeros(len(days), bool))
        weights = 1 / (1 / estimates[0].unit_counts + 1 / estimates[1].unit_counts)
        weighted_variances = np.nan_to_num(weights**2 * contrast.effect_variances)
        effects += np.nan_to_num(weights * contrast.effects)
        variances += weighted_variances
        degrees_terms += np.nan_to_num(weighted_variances**2 / contrast.degrees_of_freedom)
    degrees_of_freedom = np.nan_to_num(variances**2 / degrees_terms, nan=1)
    p_values = compute_p_values(effects / np.sqrt(variances), degrees_of_freedom)
    return np.asarray(p_values[np.minimum(days.searchsorted(experiment.days), len(days) - 1)])


def _estimate_pre_period(reader: PopulationReader) -> ArmEstimate:
    arm = reader.read_population()
    linearization = Linearization(arm.totals[:, 0] / arm.unit_counts, np.ones_like(arm.totals))
    model = model_variance(arm, linearization, np.zeros(len(arm.unit_counts), bool))
    (moment,) = reader.list_moments(reader.parts, "pre")
    # Unless units bring their whole pre-period at once, the variance rests on the noisy cells
    # alone. Taking their noise out is safe for an interval, and not this far into the tail.
    if moment and moment.get_value("later_contributors") > _MAX_LATER_SHARE * moment.get_value(
        "contributors"
    ):
        model = replace(model, cell_noise=np.zeros_like(model.cell_noise))
    return estimate_from_clusters(arm, linearization, model)


def _explain_missing_test(experiment: StoredExperiment) -> str:
    if not experiment.settings.pre_period_days:
        return "There is no pre-period to compare the arms on: pre_period_days is 0."
    return (
        "Balance could not be checked: no two arms have stored pre-period sums that vary. The "
        "source had no pre-period events, or an arm has too few units."
    )
