"""Checks of the events that the batches read: their times, and the units they belong to."""

import numpy as np

from unlinked.experiments.arrays import Bools, Floats, find_first_index
from unlinked.experiments.health.findings import Finding, Impact, format_count, format_list
from unlinked.experiments.readers.experiment import StoredExperiment

_MAX_SHARE_WITHOUT_UNIT = 0.5
_MIN_BASELINE_EVENTS = 30
_MIN_SHARE_INCREASE = 0.05
_MIN_STD_ERRORS = 4
# Below this share of unattributed events, the experiment enrolls everyone who has the event.
_FULL_ENROLLMENT_SHARE = 0.02


def check_late_events(experiment: StoredExperiment) -> Finding:
    late_count = _sum_events(experiment, "events_late").sum()
    share = float(late_count / max(_sum_events(experiment, "events_attributed").sum(), 1))
    message = f"{share:.1%} of the measured events arrived after the day on which they occurred."
    return Finding("pass", share, message)


def check_events_without_unit(experiment: StoredExperiment) -> Finding:
    count = _sum_events(experiment, "events_without_unit").sum()
    read_count = _sum_events(experiment, "events_read").sum()
    share = float(count / max(read_count, 1))
    message = f"{format_count(count, 'event')} of {read_count:,.0f} had no unit_id to measure."
    return Finding("warn" if share > _MAX_SHARE_WITHOUT_UNIT else "pass", share, message)


def check_unattributed_events(experiment: StoredExperiment) -> Finding:
    """Events that lose their unit over time have either no id, or one that was never assigned."""
    history, impacts = experiment.history, []
    newcomers = experiment.sum_enrollments("newcomers")
    first_day = min(find_first_index(experiment.is_measured), len(newcomers) - 1)
    # Once enrollment slows, other people's events make up a growing share by themselves.
    is_enrolling = experiment.is_measured & (newcomers >= max(newcomers[first_day] / 2, 1))
    for metric in experiment.series.values():
        read_counts = history.get_batch_column(metric.metric, "events_read")
        without_unit = history.get_batch_column(metric.metric, "events_without_unit")
        has_grown = find_share_growth(without_unit, read_counts, experiment.is_measured, 1.0)
        if not metric.has_window and metric.event_filter is None:
            # Folded days have one count of attributed events, on the last of them.
            has_sums = history.get_batch_column(metric.metric, "has_sums")
            read_counts = np.diff(read_counts.cumsum() * has_sums, prepend=0)
            others = read_counts - history.get_batch_column(metric.metric, "events_attributed")
            has_grown |= find_share_growth(
                others, read_counts, is_enrolling, _FULL_ENROLLMENT_SHARE
            )
        if has_grown.any():
            impacts.append(Impact(has_grown, metric.metric))
    affected = [str(i.metric) for i in impacts if np.asarray(i.applies)[-1]]
    if not affected:
        message = "The share of events that have no enrolled unit has not grown."
        return Finding("pass", 0, message, tuple(impacts))
    message = (
        f"A larger share of the events of {format_list(affected)} has no enrolled unit than on the "
        "first days. The likely cause is a view that maps ids through identify events, which "
        "were purged. Give the mapping as the identities input."
    )
    return Finding("warn", len(affected), message, tuple(impacts))


def check_events_withheld(experiment: StoredExperiment) -> Finding:
    counts = _sum_events(experiment, "events_withheld")
    if not counts.any():
        return Finding("pass", 0, "No event was withheld for privacy.")
    message = (
        f"{format_count(counts.sum(), 'event')} went unstored, when an arm had fewer than "
        f"{experiment.settings.min_group_size} units. That arm's comparisons leave those days out."
    )
    return Finding("warn", float(counts.sum()), message)


def find_share_growth(
    counts: Floats, totals: Floats, is_checked: Bools, max_baseline_share: float
) -> Bools:
    """(days,): whether `counts` / `totals` since the first checked days is well above theirs."""
    counts, totals = (counts * is_checked).cumsum(), (totals * is_checked).cumsum()
    day = min(find_first_index(totals >= _MIN_BASELINE_EVENTS), len(totals) - 1)
    baseline_share = counts[day] / totals[day]
    if not (baseline_share <= max_baseline_share and counts[-1] > counts[day]):
        return np.zeros(len(totals), bool)
    later_totals = totals - totals[day]
    increases = (counts - counts[day]) / later_totals - baseline_share
    shares = counts / totals
    std_errors = np.sqrt(shares * (1 - shares) * (1 / totals[day] + 1 / later_totals))
    thresholds = np.maximum(_MIN_STD_ERRORS * std_errors, max(_MIN_SHARE_INCREASE, baseline_share))
    return np.asarray((later_totals > 0) & (increases > thresholds))


def _sum_events(experiment: StoredExperiment, column: str) -> Floats:
    """(days,). Metrics of the same event names count the same rows, so they count once."""
    counts: dict[tuple[str, ...], Floats] = {}
    for name, metric in experiment.series.items():
        key, by_day = tuple(metric.event_names), experiment.history.get_batch_column(name, column)
        counts[key] = np.maximum(counts[key], by_day) if key in counts else by_day
    return sum(counts.values(), np.zeros(len(experiment.days)))
