"""Checks of the enrolled units."""

import numpy as np

from unlinked.experiments.health.findings import (
    MATERIAL_SHARE,
    Finding,
    Impact,
    build_impact,
    format_count,
    format_list,
)
from unlinked.experiments.readers.experiment import StoredExperiment

# From this share of the units, the effect is diluted by about as much.
_MAX_AFFECTED_SHARE = 0.05


def check_assignments(unit_count: float, has_started: bool) -> Finding:
    name = "assignments"
    if unit_count:
        message = f"Enrolled so far: {format_count(unit_count, 'unit')}."
        return Finding(name, "pass", unit_count, message)
    if not has_started:
        return Finding(name, "pass", 0, "The experiment has not started.")
    message = (
        "No unit is enrolled. Check that experiment_id and variant are spelt in the assignments "
        "as they are in the definitions, and that a day with assignments has ended."
    )
    return Finding(name, "warn", 0, message)


def check_multiple_variants(experiment: StoredExperiment) -> Finding:
    name, history = "multiple_variants", experiment.history
    columns = [history.get_column(arm.enrollment, "conflicted_units") for arm in experiment.arms]
    counts = np.maximum.accumulate(np.max(columns, axis=0))
    if not counts[-1]:
        return Finding(name, "pass", 0, "No unit was assigned to more than one arm.")
    share = counts[-1] / max(experiment.units[-1], 1)
    message = (
        f"{format_count(counts[-1], 'unit')} ({share:.1%}) had assignments to more than one arm. "
        "Each is counted once, in its first arm, which dilutes the effect if it saw both."
    )
    if share < _MAX_AFFECTED_SHARE:
        return Finding(name, "warn", float(counts[-1]), message)
    message += (
        " If the experiment was restarted with a new split, give it a new experiment_id, or leave "
        "the earlier exposures out of the assignments input."
    )
    detail = "likely a restart with a new split under the same experiment_id"
    impact = Impact(counts >= _MAX_AFFECTED_SHARE * experiment.units, detail=detail)
    return Finding(name, "fail", float(counts[-1]), message, (impact,))


def check_late_assignments(experiment: StoredExperiment) -> Finding:
    name, impacts, unit_count = "late_assignments", [], 0.0
    # Format 1 recorded the count with the enrollment, for all metrics.
    shared_counts = experiment.sum_enrollments("units_missing_history")
    for metric in experiment.series:
        counts = np.maximum(
            shared_counts, experiment.history.get_batch_column(metric, "units_missing_history")
        )
        if total := float(counts.sum()):
            is_material = bool(total >= MATERIAL_SHARE * experiment.units[-1])
            impacts.append(build_impact(experiment, counts > 0, metric, is_material=is_material))
            unit_count = max(unit_count, total)
    if not impacts:
        message = "Every assignment arrived while its events were still there."
        return Finding(name, "pass", 0, message)
    message = (
        f"The assignments of {format_count(unit_count, 'unit')} arrived after the first of their "
        "measured days had been deleted, so their totals may be too low. Raise "
        "unlinked_event_retention_days to cover the delay of an assignment."
    )
    return Finding(name, "warn", unit_count, message, tuple(impacts))


def check_assignments_changed(experiment: StoredExperiment) -> Finding:
    name, counts = "assignments_changed", experiment.sum_enrollments("backdated_units")
    if not (total := float(counts.sum())):
        return Finding(name, "pass", 0, "No assignment was backdated past the events it needs.")
    is_material = bool(total >= MATERIAL_SHARE * experiment.units[-1])
    impact = build_impact(experiment, counts > 0, is_material=is_material)
    message = (
        f"{format_count(total, 'unit')} appeared for days already rolled, and joined a later batch "
        "without their earlier events. Set loaded_at to when a row reached the warehouse."
    )
    return Finding(name, "warn", total, message, (impact,))


def check_erased_units(experiment: StoredExperiment) -> Finding:
    name, counts = "erased_units", experiment.sum_enrollments("deleted_units").cumsum()
    if not (total := float(counts[-1])):
        return Finding(name, "pass", 0, "No enrolled unit has lost its assignment.")
    message = (
        f"The assignments of {format_count(total, 'unit')} were erased. Each stays in its arm's "
        "count with what it had contributed, and adds nothing more."
    )
    is_diluted = (counts > 0) & (counts >= _MAX_AFFECTED_SHARE * experiment.units)
    impacts = (Impact(is_diluted),)
    return Finding(name, "warn" if is_diluted[-1] else "pass", total, message, impacts)


def check_arm_size(experiment: StoredExperiment) -> Finding:
    """The value is the fewest clusters that hold a unit in any arm."""
    name, min_group_size = "arm_size", experiment.settings.min_group_size
    sizes: dict[str, tuple[float, float]] = {}
    for arm in experiment.arms:
        counts = experiment.get_unit_counts(arm.key)
        stored_count = max((moment.cluster_count for moment in arm.moments.values()), default=0)
        cluster_count = min(stored_count, int(np.count_nonzero(counts.cluster_units[-1])))
        if counts.units[-1] > sizes.get(arm.key.variant, (0, 0))[0]:
            sizes[arm.key.variant] = counts.units[-1], float(cluster_count)
    if not sizes:
        return Finding(name, "pass", None, "No arm has units yet.")
    fewest = min(cluster_count for _, cluster_count in sizes.values())
    if small := [variant for variant, (units, _) in sizes.items() if units < 2 * min_group_size]:
        message = (
            f"Under {2 * min_group_size} units so far: {format_list(small)}. An arm's events are "
            f"stored once it has {min_group_size} units, and a small arm has wide intervals."
        )
        return Finding(name, "warn" if experiment.is_measured.any() else "pass", fewest, message)
    listed = format_list(
        f"{variant} {cluster_count:,.0f} for {units:,.0f} units"
        for variant, (units, cluster_count) in sizes.items()
    )
    return Finding(name, "pass", fewest, f"Clusters: {listed}.")
