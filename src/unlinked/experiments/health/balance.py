"""Whether the arms were alike before the experiment.

A batch's pre-period cells may be far coarser than its outcome cells, so the test does not use the
covariates of the adjustment. It pairs each stored cell of one arm with the same cell of the other.
"""

import numpy as np
from scipy import special

from unlinked.experiments.arrays import Floats
from unlinked.experiments.domain.definitions import WHOLE_EXPERIMENT, PopulationKey
from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.experiments.estimators.cluster import merge_clusters
from unlinked.experiments.health.findings import FALSE_ALARM_RATE, Finding, Impact, format_list
from unlinked.experiments.readers.cells import arrange_by_day
from unlinked.experiments.readers.covariates import (
    NEWCOMER_PERIOD,
    PRE_PERIODS,
    find_covariate_metrics,
    find_stored_days,
)
from unlinked.experiments.readers.experiment import StoredExperiment

COVARIATE_BALANCE = StatusCode("covariate_balance", Severity.ERROR, "covariate_balance failed")

_MAX_CLUSTERS = 64
_MIN_DEGREES_OF_FREEDOM = 2
_RELATIVE_TOLERANCE = 1e-10


def check_covariate_balance(experiment: StoredExperiment) -> Finding:
    name = COVARIATE_BALANCE.name
    available = find_covariate_metrics(experiment, WHOLE_EXPERIMENT)
    metrics_by_spec: dict[str, list[str]] = {}
    for metric in sorted(available):
        metrics_by_spec.setdefault(experiment.series[metric].metric_spec_id, []).append(metric)
    tests = [
        (metrics, variant, p_values)
        for metrics in metrics_by_spec.values()
        for variant in experiment.treatments
        for period in PRE_PERIODS
        if (p_values := _test_period(experiment, metrics[0], variant, period)) is not None
    ]
    test_counts = np.sum([~np.isnan(p_values) for *_, p_values in tests], axis=0)
    if not tests or not test_counts[-1]:
        return Finding(name, "pass", None, _explain_missing_test(experiment))

    impacts = []
    unbalanced: dict[str, None] = {}
    for metrics, variant, p_values in tests:
        is_unbalanced = p_values * test_counts < FALSE_ALARM_RATE
        for metric in metrics if is_unbalanced.any() else ():
            impacts.append(Impact(Caveat(COVARIATE_BALANCE, is_unbalanced), metric, variant))
            if is_unbalanced[-1]:
                unbalanced[f"{metric} in {variant}"] = None
    p_value = min(float(np.nanmin([p_values[-1] for *_, p_values in tests]) * test_counts[-1]), 1)
    if not unbalanced:
        message = "The arms were alike before the experiment."
        return Finding(name, "pass", p_value, message, tuple(impacts))
    message = (
        f"Already different from the control in the pre-period: {format_list(unbalanced)}. Either "
        "the assignment wasn't random, or units were treated before their pre-period ended. Check "
        "assigned_at and assigned_before_launch."
    )
    return Finding(name, "fail", p_value, message, tuple(impacts))


def summarize_cell_pairs(control: Floats, treatment: Floats) -> Floats:
    """(7, rows): sums over each row's pairs of cells, which add up over disjoint sets of units.

    An arm is its unit counts, totals and `day_squares`, as (3, rows, clusters). The arms are merged
    to the same clusters. A pair's difference in means has the weight n_C * n_T / (n_C + n_T).
    """
    cluster_count = min(control.shape[2], treatment.shape[2])
    unit_counts, totals, day_squares = np.stack(
        [merge_clusters(arm, cluster_count) for arm in (control, treatment)], axis=1
    )
    weights = unit_counts[0] * unit_counts[1] / np.maximum(unit_counts.sum(axis=0), 1)
    means = totals / np.maximum(unit_counts, 1)
    weighted = weights * (means[1] - means[0])

    # Two estimates of the variance between units. Squared unit-day totals miss the covariance of
    # a unit's days, and the spread of the cells is unknown where there is one cell.
    sizes = np.maximum(unit_counts.sum(axis=(0, 2)), 1)
    day_deviations = day_squares.sum(axis=(0, 2)) - totals.sum(axis=(0, 2)) ** 2 / sizes
    cell_deviations = _sum_cell_deviations(control) + _sum_cell_deviations(treatment)
    unit_variances = np.maximum(cell_deviations, day_deviations) / sizes

    terms = [weights, weights**2, weighted, weighted * weights, weighted**2, weights * means[0]]
    sums = np.sum(terms, axis=2)
    return np.vstack([sums, sums[0] * unit_variances])


def _sum_cell_deviations(arm: Floats) -> Floats:
    """(rows,): an estimate of the units' squared deviations from the arm's mean."""
    unit_counts, totals = arm[:2]
    sizes = np.maximum(unit_counts.sum(axis=1, keepdims=True), 1)
    residuals = totals - unit_counts * totals.sum(axis=1, keepdims=True) / sizes
    return np.asarray((residuals**2 * sizes / np.maximum(sizes - unit_counts, 1)).sum(axis=1))


def compute_balance_p_values(summaries: Floats) -> Floats:
    """(rows,): a paired t-test from `summarize_cell_pairs`. NaN if there is nothing to test.

    With skewed values and unequal arms, the small arm usually lacks the large values, and the
    pairs agree too well. So the variance is at least that of a pooled test on the units.
    """
    weight, weight_squares, weighted, cross, squares, control_total, unit_variances = summaries
    differences = weighted / weight
    degrees_of_freedom = weight**2 / weight_squares - 1
    spread = squares - 2 * differences * cross + differences**2 * weight_squares
    variances = np.maximum(spread * (1 + 1 / degrees_of_freedom), unit_variances)
    std_errors = np.sqrt(np.maximum(variances, 0)) / weight
    p_values = 2 * special.stdtr(degrees_of_freedom, -np.abs(differences) / std_errors)
    tolerances = _RELATIVE_TOLERANCE * np.abs(control_total / weight)
    is_testable = np.maximum(np.abs(differences), std_errors) > tolerances
    is_testable &= degrees_of_freedom >= _MIN_DEGREES_OF_FREEDOM
    return np.asarray(np.where(is_testable, p_values, np.nan))


def _test_period(
    experiment: StoredExperiment, metric: str, variant: str, period: str
) -> Floats | None:
    summaries = []
    for phase in experiment.list_shared_phases(variant):
        keys = [PopulationKey(arm, phase) for arm in (experiment.control, variant)]
        if any((metric, period) in experiment.history.get_population(k).moments for k in keys):
            summaries.append(_summarize_phase(experiment, keys, metric, period))
    return compute_balance_p_values(np.sum(summaries, axis=0)) if summaries else None


def _summarize_phase(
    experiment: StoredExperiment, keys: list[PopulationKey], metric: str, period: str
) -> Floats:
    """(7, days), through each day."""
    history, days = experiment.history, slice(0, len(experiment.days))
    records = [history.get_population(key).moments.get((metric, period)) for key in keys]
    counts = [experiment.get_unit_counts(key, experiment.series[metric]) for key in keys]
    stored_counts = np.array([history.get_column(series, "clusters") for series in records])
    is_read = find_stored_days(experiment, keys, metric, period) & stored_counts.any(axis=0)
    # A batch without a record is 0 in every cell, at any count.
    limits = np.minimum([arm.resolutions for arm in counts], _MAX_CLUSTERS)
    cluster_counts = np.where(stored_counts > 0, np.minimum(stored_counts, limits), limits)
    # Each `newcomer_pre` batch has its own units. The `pre` batches share theirs, so their cells
    # are added up before they are paired.
    is_cumulative, is_tested = period != NEWCOMER_PERIOD, is_read
    if is_cumulative:
        cluster_counts = np.minimum.accumulate(np.where(is_read, cluster_counts, np.inf), axis=1)
        is_tested = is_read.cumsum() > 0

    def read_arm(index: int, cluster_count: int) -> Floats:
        def resize(cells: Floats, _: slice) -> Floats | None:
            return merge_clusters(cells, cluster_count) if cells.shape[2] >= cluster_count else None

        series = records[index]
        blocks = history.moment_readers.clusters.get_blocks(series) if series else []
        cells = arrange_by_day(blocks, days, (2, cluster_count), resize) * is_read[:, None]
        arm = np.concatenate([counts[index].read_newcomers(cluster_count, days), cells])
        return arm.cumsum(axis=1) if is_cumulative else arm

    summaries = np.zeros((7, days.stop))
    for pair in set(zip(*cluster_counts[:, is_tested].tolist(), strict=True)):
        rows = is_tested & (cluster_counts[0] == pair[0]) & (cluster_counts[1] == pair[1])
        arms = (read_arm(index, int(count))[:, rows] for index, count in enumerate(pair))
        summaries[:, rows] = summarize_cell_pairs(*arms)
    return summaries if is_cumulative else summaries.cumsum(axis=1)


def _explain_missing_test(experiment: StoredExperiment) -> str:
    if not experiment.settings.pre_period_days:
        return "There is no pre-period to compare the arms on: pre_period_days is 0."
    return (
        "Balance could not be checked: no two arms have stored pre-period sums that vary. The "
        "source had no pre-period events, or each day's new units were too few to store them."
    )
