"""Checks of the enrolled units."""

import numpy as np

from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.experiments.health.findings import (
    MATERIAL_SHARE,
    Finding,
    Impact,
    build_impact,
    format_count,
    format_list,
)
from unlinked.experiments.readers.experiment import StoredExperiment

MULTIPLE_VARIANTS = StatusCode(
    "multiple_variants", Severity.ERROR, "multiple_variants: many units were in more than one arm"
)
LATE_ASSIGNMENTS = StatusCode(
    "late_assignments",
    Severity.ERROR,
    "late_assignments: some units' first events were already deleted",
)
BACKDATED_ASSIGNMENTS = StatusCode(
    "assignments_changed",
    Severity.ERROR,
    "assignments_changed: backdated units' first events were not counted",
)
ERASED_UNITS = StatusCode(
    "erased_units", Severity.WARNING, "erased_units: many units left, and add nothing more"
)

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
    name, history = MULTIPLE_VARIANTS.name, experiment.history
    columns = [history.get_column(arm.enrolment, "conflicted_units") for arm in experiment.arms]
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
    caveat = Caveat(MULTIPLE_VARIANTS, counts >= _MAX_AFFECTED_SHARE * experiment.units, detail)
    return Finding(name, "fail", float(counts[-1]), message, (Impact(caveat),))


def check_late_assignments(experiment: StoredExperiment) -> Finding:
    name, impacts, unit_count = LATE_ASSIGNMENTS.name, [], 0.0
    # Format 1 recorded the count with the enrolment, for all metrics.
    shared_counts = experiment.sum_enrolments("unseen")
    for metric in experiment.series:
        counts = np.maximum(shared_counts, experiment.history.get_batch_column(metric, "unseen"))
        if total := float(counts.sum()):
            is_material = bool(total >= MATERIAL_SHARE * experiment.units[-1])
            impacts.append(
                build_impact(
                    experiment, LATE_ASSIGNMENTS, counts > 0, metric, is_material=is_material
                )
            )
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


def check_backdated_assignments(experiment: StoredExperiment) -> Finding:
    name, counts = BACKDATED_ASSIGNMENTS.name, experiment.sum_enrolments("turned_up")
    if not (total := float(counts.sum())):
        return Finding(name, "pass", 0, "No assignment was backdated past the events it needs.")
    is_material = bool(total >= MATERIAL_SHARE * experiment.units[-1])
    impact = build_impact(experiment, BACKDATED_ASSIGNMENTS, counts > 0, is_material=is_material)
    message = (
        f"{format_count(total, 'unit')} appeared for days already rolled, and joined a later batch "
        "without their earlier events. Set loaded_at to when a row reached the warehouse."
    )
    return Finding(name, "warn", total, message, (impact,))


def check_erased_units(experiment: StoredExperiment) -> Finding:
    name, counts = ERASED_UNITS.name, experiment.sum_enrolments("departed_units").cumsum()
    if not (total := float(counts[-1])):
        return Finding(name, "pass", 0, "No enrolled unit has lost its assignment.")
    message = (
        f"The assignments of {format_count(total, 'unit')} were erased. Each stays in its arm's "
        "count with what it had contributed, and adds nothing more."
    )
    is_diluted = (counts > 0) & (counts >= _MAX_AFFECTED_SHARE * experiment.units)
    impacts = (Impact(Caveat(ERASED_UNITS, is_diluted)),)
    return Finding(name, "warn" if is_diluted[-1] else "pass", total, message, impacts)


def check_arm_size(experiment: StoredExperiment) -> Finding:
    """The value is the fewest clusters that an arm's latest batch was stored in."""
    name, min_group_size = "arm_size", experiment.settings.min_group_size
    unit_counts: dict[str, float] = {}
    cluster_counts: dict[str, float] = {}
    for arm in experiment.arms:
        variant, units = arm.key.variant, experiment.get_unit_counts(arm.key).units[-1]
        if units > unit_counts.get(variant, 0):
            outcomes = [s["clusters"] for key, s in arm.moments.items() if key[1] == "outcome"]
            stored = np.max([np.zeros(len(experiment.days)), *outcomes], axis=0)
            unit_counts[variant] = units
            cluster_counts[variant] = next(iter(stored[stored > 0][::-1]), 0)
    if not unit_counts:
        return Finding(name, "pass", None, "No arm has units yet.")
    fewest = float(min(cluster_counts.values()))
    if small := [variant for variant, units in unit_counts.items() if units < 2 * min_group_size]:
        message = (
            f"Too few units to fill two clusters of {min_group_size} so far: {format_list(small)}. "
            "Until there are enough, each day is stored as one total, which widens the intervals."
        )
        return Finding(name, "warn" if experiment.is_measured.any() else "pass", fewest, message)
    sizes = format_list(
        f"{variant} {cluster_counts[variant]:,.0f} for {units:,.0f} units"
        for variant, units in unit_counts.items()
    )
    return Finding(name, "pass", fewest, f"Clusters in the latest batch: {sizes}.")


def check_declared_sizes(experiment: StoredExperiment) -> Finding | None:
    if not experiment.settings.is_key_trusted:
        return None
    message = (
        "This experiment declares clusters or subsets, so its stored sums trust the key holder: "
        "someone with the key and the assignments may be able to recover units' amounts from "
        "them. Leave both blank for sums that protect units from the key holder too."
    )
    return Finding("declared_sizes", "pass", None, message)
