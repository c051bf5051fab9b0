"""The rows of `experiment_plans`: what an experiment that has not started could detect."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from unlinked.experiments.arrays import Floats
from unlinked.experiments.domain.definitions import PopulationKey
from unlinked.experiments.estimators.cluster import model_variance
from unlinked.experiments.estimators.contrast import Contrast
from unlinked.experiments.estimators.inference import compute_critical_values
from unlinked.experiments.estimators.linearization import linearize_mean
from unlinked.experiments.estimators.methods import ADJUSTED, CLUSTER, estimate_methods
from unlinked.experiments.estimators.power import fit_power_curve
from unlinked.experiments.estimators.projection import (
    Baseline,
    Exposure,
    compute_exposure,
    project_arm,
)
from unlinked.experiments.estimators.sequential import compute_last_share
from unlinked.experiments.readers.comparisons import SeriesBuilder, define_metric
from unlinked.experiments.readers.declarations import DeclaredExperiment, DeclaredMetric
from unlinked.experiments.tables.comparisons import build_parameters

DURATIONS = range(7, 57, 7)
_DAY_MICROS = timedelta(days=1) / timedelta(microseconds=1)


@dataclass(frozen=True)
class Source:
    """The control arm that a plan rests on."""

    experiment_id: str
    baseline: Baseline
    newcomers: Floats
    """By measured day, over all arms."""
    caveats: list[str]


def list_plan_rows(
    planned: DeclaredExperiment,
    experiments: list[DeclaredExperiment],
    read_experiment: Callable[[str], SeriesBuilder | None],
) -> Iterator[dict[str, Any]]:
    """`read_experiment` gives none for an experiment that has nothing stored."""
    candidates = [
        other
        for other in experiments
        if other.is_readable
        and other.unit_id_column == planned.unit_id_column
        and planned.baseline_experiment_id in (None, other.experiment_id)
    ]
    candidates.sort(key=lambda other: (other.starts_on, other.experiment_id), reverse=True)
    for metric in planned.metrics:
        if metric.metric_role == "secondary" or metric.validation_error:
            continue
        sources = (
            _read_source(builder, same)
            for other in candidates
            for same in other.metrics
            if _identify(other, same) == _identify(planned, metric)
            and (builder := read_experiment(other.experiment_id))
        )
        source = next(filter(None, sources), None)
        subject = planned.baseline_experiment_id or "an earlier experiment"
        for duration in DURATIONS:
            yield {
                "experiment_id": planned.experiment_id,
                "metric": metric.metric,
                "duration_days": duration,
                "target_lift": planned.target_lift,
                "status": f"no baseline: it needs {subject} to have results for the same metric "
                "and unit, and an experiment with one arm will do",
            } | (_plan_duration(planned, metric, source, duration) if source else {})


def _identify(experiment: DeclaredExperiment, metric: DeclaredMetric) -> list[str]:
    ids = {row.metric: row.definition_id for row in experiment.metrics}
    return [ids.get(part, "") for part in metric.parts]


def _read_source(builder: SeriesBuilder, metric: DeclaredMetric) -> Source | None:
    """The control arm is compared with itself, so that the estimators adjust it as they would."""
    experiment = builder.experiment
    if metric.metric not in experiment.series:
        return None
    series = builder.build_control_series(metric)
    if series is None:
        return None
    (phase,), parameters = series.phases, build_parameters([series], [1])
    estimates, arm = estimate_methods(phase, parameters), phase.control
    method = ADJUSTED if estimates.is_adjusted_primary[0] else CLUSTER
    mean = estimates.contrasts.control_values[CLUSTER, 0]
    variance = estimates.contrasts.effect_variances[method, 0] / 2 * arm.unit_counts[0]
    if not (variance > 0 and mean):
        return None
    independent = variance
    if arm.quantiles is None:
        model = model_variance(arm, linearize_mean(arm, parameters), parameters.is_binary)
        independent = model.independent[0] * arm.unit_counts[0]

    last_day = experiment.history.get_day(series.as_of_dates[0].item())
    is_measured = (experiment.days >= experiment.start_day) & (experiment.days <= last_day)
    is_measured &= experiment.days <= (experiment.end_day or last_day)
    newcomers = np.diff(experiment.units[is_measured], prepend=0)
    key = PopulationKey(experiment.control, 0)
    own_newcomers = np.diff(experiment.get_unit_counts(key).units[is_measured], prepend=0)
    degrees_of_freedom = estimates.contrasts.degrees_of_freedom[method, 0]
    baseline = Baseline(
        mean, variance, independent, degrees_of_freedom, _compute_exposure(metric, own_newcomers)
    )
    codes = dict.fromkeys(caveat.code.name for caveat in series.caveats)
    caveats = [f"the baseline has caveats: {', '.join(codes)}"] * bool(codes)
    return Source(experiment.declared.experiment_id, baseline, newcomers, caveats)


def _compute_exposure(metric: DeclaredMetric, newcomers: Floats) -> Exposure:
    start_micros, end_micros = metric.window_start_micros or 0, metric.window_end_micros or np.inf
    entry_days = (metric.entry_offset_micros or 0) / _DAY_MICROS
    return compute_exposure(
        newcomers, entry_days, (start_micros / _DAY_MICROS, end_micros / _DAY_MICROS)
    )


def _plan_enrollment(planned: DeclaredExperiment, source: Source, duration: int) -> Floats:
    """By default the baseline's days, and then the rate of its last week after its launch."""
    later_days = source.newcomers[1:][-7:]
    newcomers = np.full(duration, planned.expected_daily_units or 0.0)
    if not planned.expected_daily_units:
        newcomers[:] = later_days.mean() if len(later_days) else source.newcomers[0]
        newcomers[: len(source.newcomers)] = source.newcomers[:duration]
    if planned.enrollment_ends_on and planned.starts_on:
        newcomers[(planned.enrollment_ends_on - planned.starts_on).days + 1 :] = 0
    return newcomers


def _plan_duration(
    planned: DeclaredExperiment, metric: DeclaredMetric, source: Source, duration: int
) -> dict[str, Any]:
    """For the smallest treatment, if `ends_on` is set to the last day of `duration`."""
    exposure = _compute_exposure(metric, _plan_enrollment(planned, source, duration))
    row = {"baseline_experiment_id": source.experiment_id, "units": round(exposure.unit_count)}
    last_phase = max(arm.phase for arm in planned.variants)
    arms = [arm for arm in planned.variants if arm.phase == last_phase and arm.allocation]
    shares = [[arm.allocation for arm in arms if arm.is_control == flag] for flag in (True, False)]
    if not all(shares):
        return row | {"status": "there are no two arms to compare"}
    if not row["units"]:
        return row | {"status": "no unit has been enrolled long enough to count"}

    definition = define_metric(metric, None)
    mean, variance = project_arm(source.baseline, exposure, definition)
    unit_counts = exposure.unit_count * np.array([[min(share)] for share in shares])
    means, zeros = np.array([mean]), np.zeros(1)
    degrees_of_freedom = np.array([source.baseline.degrees_of_freedom])
    variances = variance / unit_counts
    contrast = Contrast(means, means, variances[0], variances[1], zeros, degrees_of_freedom, zeros)
    goal_count = sum(other.metric_role == "goal" for other in planned.metrics)
    test_count = len(shares[1]) * (goal_count if metric.metric_role == "goal" else 1)
    alpha = planned.alpha * compute_last_share([duration]) / test_count
    curve = fit_power_curve(
        contrast,
        compute_critical_values(degrees_of_freedom, alpha),
        unit_counts,
        np.array([-1.0 if metric.desired_change == "decrease" else 1.0]),
        np.array([definition.is_per_unit]),
        np.array([definition.is_binary]),
    )
    caveats = list(source.caveats)
    if exposure.mean_days > 1.25 * source.baseline.exposure.mean_days:
        caveats.append("extrapolated: units are measured for longer than in the baseline")
    is_too_short = duration < (planned.min_days or 0)
    if is_too_short:
        caveats.append("shorter than min_days, so it can't ship")
    return row | {
        "baseline_mean": mean,
        "minimum_detectable_lift": curve.compute_detectable_effects()[0] / abs(mean),
        "power": 0 if is_too_short else curve.compute_powers(abs(means) * planned.target_lift)[0],
        "status": "; ".join(caveats) or "ok",
    }
