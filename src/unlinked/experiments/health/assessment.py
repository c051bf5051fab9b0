"""Runs every check on one experiment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unlinked.experiments.domain.definitions import Segment
from unlinked.experiments.domain.status import Caveat
from unlinked.experiments.health import (
    allocation,
    assignments,
    balance,
    completeness,
    events,
    metrics,
)
from unlinked.experiments.health.acknowledgements import (
    apply_acknowledgements,
    list_accepted_incidents,
)
from unlinked.experiments.health.findings import Finding
from unlinked.experiments.health.run_report import list_blocking_errors, list_notices
from unlinked.experiments.health.segments import list_segment_caveats
from unlinked.experiments.readers.declarations import DeclaredExperiment
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.experiments.readers.randomized import RandomizedMetric

_DATA_CHECKS = (
    allocation.check_sample_ratio,
    allocation.check_allocation_drift,
    balance.check_covariate_balance,
    assignments.check_multiple_variants,
    assignments.check_late_assignments,
    assignments.check_backdated_assignments,
    assignments.check_erased_units,
    assignments.check_arm_size,
    completeness.check_missing_days,
    completeness.check_truncated_days,
    completeness.check_events_after_close,
    events.check_late_events,
    events.check_future_events,
    events.check_unattributed_events,
    events.check_events_without_unit,
    events.check_events_withheld,
    metrics.check_metric_events,
    metrics.check_incomplete_history,
    metrics.check_negative_values,
    metrics.check_pre_period,
)
_STATUS_ORDER = ("fail", "warn", "pass")


def run_checks(
    declared: DeclaredExperiment,
    experiment: StoredExperiment | None,
    randomized_metrics: dict[str, RandomizedMetric],
    has_started: bool,
) -> list[Finding]:
    """One finding per check. `experiment` is None if nothing is stored, or can be read."""
    results: list[Finding | None] = [*list_notices(declared, experiment)]
    if declared.is_readable:
        unit_count = float(experiment.units[-1]) if experiment else 0.0
        results.append(assignments.check_assignments(unit_count, has_started))
    if experiment is not None:
        results += [check(experiment) for check in _DATA_CHECKS]
        results.append(metrics.check_randomized_designs(randomized_metrics))
        results.append(metrics.check_repeated_answers(randomized_metrics))
    findings = [apply_acknowledgements(f, declared.acknowledgements) for f in results if f]
    if experiment is not None:
        findings += list(list_accepted_incidents(experiment, findings))
    return _merge_by_name([*list_blocking_errors(declared), *findings])


class ExperimentCaveats:
    """Looks up the caveats of a row of the results."""

    def __init__(self, experiment: StoredExperiment, findings: list[Finding]) -> None:
        self._experiment = experiment
        self._impacts = [
            # Semicolons separate the messages in `status`.
            replace(i, caveat=replace(i.caveat, detail=i.caveat.detail.replace(";", ",")))
            for finding in findings
            for i in finding.impacts
            if np.count_nonzero(i.caveat.applies)
        ]
        self._segment_caveats: dict[tuple[Segment, str], list[Caveat]] = {}

    def list_caveats(
        self, parts: Sequence[str], segment: Segment, treatment: str | None
    ) -> list[Caveat]:
        caveats: dict[tuple[object, ...], Caveat] = {}
        for impact in self._impacts:
            if impact.metric in (None, *parts) and impact.treatment in (None, treatment):
                caveat = impact.caveat
                key = caveat.code, caveat.detail, caveat.is_acknowledged
                applies = caveat.applies | caveats.get(key, caveat).applies
                caveats[key] = replace(caveat, applies=applies)
        if treatment is None:
            return list(caveats.values())
        if (segment, treatment) not in self._segment_caveats:
            found = list_segment_caveats(self._experiment, segment, treatment)
            self._segment_caveats[segment, treatment] = found
        return [*caveats.values(), *self._segment_caveats[segment, treatment]]


def _merge_by_name(findings: list[Finding]) -> list[Finding]:
    """A blocking error and a check can share a name. The worse one gives the row."""
    merged: dict[str, Finding] = {}
    # Of two passing rows, the one with a caveat says more.
    for finding in sorted(findings, key=lambda f: (_STATUS_ORDER.index(f.status), not f.impacts)):
        first = merged.setdefault(finding.check_name, finding)
        if first is not finding:
            merged[finding.check_name] = replace(first, impacts=first.impacts + finding.impacts)
    return list(merged.values())
