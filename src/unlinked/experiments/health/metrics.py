"""Checks that each metric measures what its definition says."""

import numpy as np

from unlinked.experiments.arrays import Floats, split_runs
from unlinked.experiments.health.findings import (
    Finding,
    Impact,
    build_impact,
    format_count,
    format_list,
    read_counter,
)
from unlinked.experiments.readers.declarations import DeclaredMetric
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.experiments.readers.randomized import read_randomized_metrics

# Past this share of the unit-days with events, an incomplete history is an error.
_MAX_INCOMPLETE_SHARE = 0.1


def check_metric_events(experiment: StoredExperiment) -> Finding:
    measured = read_counter(experiment, "events_attributed")
    if not experiment.is_measured.any():
        return Finding("pass", 0, "No day has been measured yet.")
    empty = [
        metric.metric
        for metric in experiment.metrics
        if metric.metric not in measured
        and any(experiment.get_unit_counts(arm.key, metric).units[-1] for arm in experiment.arms)
    ]
    if not empty:
        return Finding("pass", 0, "Every metric has events from the units that it counts.")
    message = (
        f"No enrolled unit has an event for {format_list(empty)}. Check the event_name and any "
        "event_filter, and that unit_id is written the same way in the events and the assignments."
    )
    return Finding("warn", len(empty), message)


def check_incomplete_history(experiment: StoredExperiment) -> Finding:
    counts, impacts = read_counter(experiment, "incomplete_units"), []
    if not counts:
        return Finding("pass", 0, "Every metric had the earlier events that it needed.")
    for metric in counts:
        outcomes = [arm.moments.get((metric, "outcome")) for arm in experiment.arms]
        unit_days = sum(moment.get_value("contributors") for moment in outcomes if moment)
        limit = _MAX_INCOMPLETE_SHARE * unit_days or np.inf
        impacts.append(build_impact(experiment, counts[metric], metric, limit))
    listed = format_list(f"{metric} ({counts[metric].sum():,.0f} times)" for metric in counts)
    message = (
        f"A unit's value needed earlier events that the source no longer had: {listed}. It "
        "may be counted twice, or exceed its cap. Raise unlinked_event_retention_days to cover "
        "the metric's window and the delay of late events."
    )
    return Finding("warn", max(map(sum, counts.values())), message, tuple(impacts))


def check_negative_values(experiment: StoredExperiment) -> Finding:
    counts = read_counter(experiment, "negative_events")
    if not (total := max(map(sum, counts.values()), default=0)):
        return Finding("pass", 0, "No metric with a daily cap has a negative value.")
    message = (
        f"{format_count(total, 'event')} of {format_list(counts)} had a negative value. A cap "
        "limits each day from above only, so a refund on a later day takes away more than its "
        "order added. Use unit_total_cap instead."
    )
    impacts = tuple(build_impact(experiment, counts[metric], metric) for metric in counts)
    return Finding("warn", total, message, impacts)


def check_pre_period(experiment: StoredExperiment) -> Finding:
    """A short pre-period only makes adjustment gain less, so the check always passes."""
    requested = experiment.settings.pre_period_days
    if not requested or not experiment.units[-1] or not experiment.series:
        return Finding("pass", 0, "No pre-period is used.")
    by_names = {tuple(metric.event_names): metric for metric in experiment.series.values()}
    day_counts = {
        "|".join(names): _count_pre_period_days(experiment, metric)
        for names, metric in by_names.items()
    }
    fewest = min(day_counts.values())
    if fewest == requested:
        return Finding("pass", fewest, f"All {requested} days of the pre-period were used.")
    short = (f"{count:.3g} for {names}" for names, count in day_counts.items() if count < requested)
    message = (
        f"Of the {requested} days of pre-period asked for, the days used for the average unit were "
        f"{format_list(short)}. The source had no earlier events, so adjustment gains less. Check "
        "unlinked_event_retention_days."
    )
    return Finding("pass", fewest, message)


def check_randomized_design(experiment: StoredExperiment) -> Finding | None:
    if not (metrics := read_randomized_metrics(experiment)):
        return None
    errors = {metric: found.error for metric, found in metrics.items() if found.error}
    if not errors:
        return Finding("pass", 0, "Every randomized metric can be debiased.")
    impacts = tuple(Impact(metric=metric, blocks_estimate=True) for metric in errors)
    return Finding("fail", len(errors), "Can't debias " + " Nor ".join(errors.values()), impacts)


def check_repeated_answers(experiment: StoredExperiment) -> Finding | None:
    impacts, details = [], {}
    if not (metrics := read_randomized_metrics(experiment)):
        return None
    for metric, found in metrics.items():
        for days in split_runs(found.answer_counts):
            design, answer_count = found.get_design(days.start), found.answer_counts[days.start]
            if design is not None and answer_count > 1:
                details[metric] = (
                    f"up to {answer_count:,.0f} answers a unit, "
                    f"for a total epsilon of up to {design.epsilon:.3g}"
                )
                applies = found.answer_counts == answer_count
                impacts.append(Impact(applies, metric, detail=details[metric]))
    if not impacts:
        return Finding("pass", 0, "The counts show no unit that answered twice.")
    message = (
        "Units answered more than once: "
        f"{format_list(f'{metric} has {detail}' for metric, detail in details.items())}. The rate "
        "is per answer, and each answer costs privacy. Ask each unit once."
    )
    return Finding("warn", len(details), message, tuple(impacts))


def _count_pre_period_days(experiment: StoredExperiment, metric: DeclaredMetric) -> float:
    """The mean, over units, of the pre-period's days that the source had when they entered."""
    history, settings = experiment.history, experiment.settings
    first_days, deleted_write_ids = experiment.source.get_coverage(
        settings.timezone, metric.event_names
    ).T
    pre_period_ends = experiment.days
    if settings.assigned_before_launch:
        pre_period_ends = np.maximum(pre_period_ends, experiment.start_day)
    write_ids: Floats = history.get_batch_column(metric.metric, "write_id")
    is_available = (deleted_write_ids > write_ids[:, None]) & (write_ids[:, None] > 0)
    available_from = np.where(is_available, first_days, np.inf).min(axis=1, initial=np.inf)
    day_counts = pre_period_ends + history.day_numbers.start - available_from
    newcomers = experiment.sum_enrollments("newcomers")
    return float(np.average(day_counts.clip(0, settings.pre_period_days), weights=newcomers))
