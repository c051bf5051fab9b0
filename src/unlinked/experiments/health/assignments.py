"""Checks of the enrolled units."""

from collections import Counter

import numpy as np

from unlinked.experiments.health.findings import (
    MATERIAL_SHARE,
    Finding,
    Impact,
    build_impact,
    format_count,
    format_list,
    read_counter,
)
from unlinked.experiments.readers.experiment import StoredExperiment

# From this share of the units, the effect is diluted by about as much.
_MAX_AFFECTED_SHARE = 0.05


def check_assignments(experiment: StoredExperiment | None, has_started: bool) -> Finding:
    if unit_count := experiment.units[-1] if experiment else 0:
        return Finding("pass", unit_count, f"Enrolled so far: {format_count(unit_count, 'unit')}.")
    if not has_started:
        return Finding("pass", 0, "The experiment has not started.")
    message = (
        "No unit is enrolled. Check that experiment_id and variant are spelt in the assignments "
        "as they are in the definitions, and that a day with assignments has ended."
    )
    return Finding("warn", 0, message)


def check_multiple_variants(experiment: StoredExperiment) -> Finding:
    history = experiment.history
    columns = [history.get_column(arm.enrollment, "conflicted_units") for arm in experiment.arms]
    counts = np.maximum.accumulate(np.max(columns, axis=0))
    if not counts[-1]:
        return Finding("pass", 0, "No unit was assigned to more than one arm.")
    share = counts[-1] / max(experiment.units[-1], 1)
    message = (
        f"{format_count(counts[-1], 'unit')} ({share:.1%}) had assignments to more than one arm. "
        "Each is counted once, in its first arm, which dilutes the effect if it saw both."
    )
    if share < _MAX_AFFECTED_SHARE:
        return Finding("warn", float(counts[-1]), message)
    message += (
        " If the experiment was restarted with a new split, give it a new experiment_id, or leave "
        "the earlier exposures out of the assignments input."
    )
    detail = "likely a restart with a new split under the same experiment_id"
    impact = Impact(counts >= _MAX_AFFECTED_SHARE * experiment.units, detail=detail)
    return Finding("fail", float(counts[-1]), message, (impact,))


def check_late_assignments(experiment: StoredExperiment) -> Finding:
    counts = read_counter(experiment, "units_missing_history")
    # Format 1 recorded the count with the enrollment, for all metrics.
    if (shared := experiment.sum_enrollments("units_missing_history")).any():
        counts = {metric: np.maximum(shared, counts.get(metric, 0)) for metric in experiment.series}
    if not (total := max(map(sum, counts.values()), default=0)):
        return Finding("pass", 0, "Every assignment arrived while its events were still there.")
    limit = MATERIAL_SHARE * experiment.units[-1]
    message = (
        f"The assignments of {format_count(total, 'unit')} arrived after the first of their "
        "measured days had been deleted, so their totals may be too low. Raise "
        "unlinked_event_retention_days to cover the delay of an assignment."
    )
    impacts = tuple(build_impact(experiment, counts[metric], metric, limit) for metric in counts)
    return Finding("warn", total, message, impacts)


def check_assignments_changed(experiment: StoredExperiment) -> Finding:
    counts = experiment.sum_enrollments("backdated_units")
    if not (total := float(counts.sum())):
        return Finding("pass", 0, "No assignment was backdated past the events it needs.")
    impact = build_impact(experiment, counts, limit=MATERIAL_SHARE * experiment.units[-1])
    message = (
        f"{format_count(total, 'unit')} appeared for days already rolled, and joined a later batch "
        "without their earlier events. Set loaded_at to when a row reached the warehouse."
    )
    return Finding("warn", total, message, (impact,))


def check_erased_units(experiment: StoredExperiment) -> Finding:
    counts = experiment.sum_enrollments("deleted_units").cumsum()
    if not (total := float(counts[-1])):
        return Finding("pass", 0, "No enrolled unit has lost its assignment.")
    message = (
        f"The assignments of {format_count(total, 'unit')} were erased. Each stays in its arm's "
        "count with what it had contributed, and adds nothing more."
    )
    is_diluted = (counts > 0) & (counts >= _MAX_AFFECTED_SHARE * experiment.units)
    return Finding("warn" if is_diluted[-1] else "pass", total, message, (Impact(is_diluted),))


def check_arm_size(experiment: StoredExperiment) -> Finding:
    """The value is the fewest units in any arm."""
    sizes, min_group_size = Counter[str](), experiment.settings.min_group_size
    for arm in experiment.arms:
        sizes[arm.key.variant] += int(experiment.get_unit_counts(arm.key).units[-1])
    fewest = min((+sizes).values(), default=None)
    if not (small := [variant for variant, size in sizes.items() if 0 < size < 2 * min_group_size]):
        return Finding("pass", fewest, "No arm is too small to be stored.")
    message = (
        f"Under {2 * min_group_size} units so far: {format_list(small)}. An arm's events are "
        f"stored once it has {min_group_size} units, and a small arm has wide intervals."
    )
    return Finding("warn" if experiment.is_measured.any() else "pass", fewest, message)
