"""Runs every check on one experiment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unlinked.experiments.domain.definitions import Segment
from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.experiments.health import (
    allocation,
    assignments,
    balance,
    events,
    metrics,
)
from unlinked.experiments.health.acknowledgements import (
    apply_acknowledgements,
    list_accepted_incidents,
)
from unlinked.experiments.health.findings import Finding, Impact
from unlinked.experiments.health.run_report import list_blocking_errors, list_notices
from unlinked.experiments.health.segments import list_segment_caveats
from unlinked.experiments.readers.checks import Check
from unlinked.experiments.readers.declarations import DeclaredExperiment
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.experiments.readers.randomized import RandomizedMetric

_DATA_CHECKS = (
    allocation.check_sample_ratio,
    allocation.check_allocation_drift,
    balance.check_covariate_balance,
    assignments.check_multiple_variants,
    assignments.check_late_assignments,
    assignments.check_assignments_changed,
    assignments.check_erased_units,
    assignments.check_arm_size,
    events.check_late_events,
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
    checks: dict[str, Check],
    declared: DeclaredExperiment,
    experiment: StoredExperiment | None,
    randomized_metrics: dict[str, RandomizedMetric],
    has_started: bool,
) -> list[Finding]:
    """One finding per check. `experiment` is None if nothing is stored, or can be read."""
    results: list[Finding | None] = []
    if declared.is_readable:
        unit_count = float(experiment.units[-1]) if experiment else 0.0
        results.append(assignments.check_assignments(unit_count, has_started))
    if experiment is not None:
        results += [check(experiment) for check in _DATA_CHECKS]
        results.append(metrics.check_randomized_design(randomized_metrics))
        results.append(metrics.check_repeated_answers(randomized_metrics))
    results += list_notices(declared, experiment, checks)
    findings = [apply_acknowledgements(f, declared.acknowledgements) for f in results if f]
    if experiment is not None:
        findings += list(list_accepted_incidents(experiment, checks, findings))
    return _merge_by_name([*list_blocking_errors(declared), *findings])


class ExperimentCaveats:
    """Looks up the caveats of a row of the results."""

    def __init__(
        self, checks: dict[str, Check], experiment: StoredExperiment, findings: list[Finding]
    ) -> None:
        self._experiment = experiment
        self._impacts = [
            (impact, _build_caveat(checks[finding.check_name], impact))
            for finding in findings
            for impact in finding.impacts
            if np.count_nonzero(impact.applies)
        ]
        self._segment_caveats: dict[tuple[Segment, str], list[Caveat]] = {}

    def list_caveats(
        self, parts: Sequence[str], segment: Segment, treatment: str | None
    ) -> list[Caveat]:
        caveats: dict[tuple[object, ...], Caveat] = {}
        for impact, caveat in self._impacts:
            if impact.metric in (None, *parts) and impact.treatment in (None, treatment):
                key = caveat.code, caveat.detail, caveat.is_acknowledged
                applies = caveat.applies | caveats.get(key, caveat).applies
                caveats[key] = replace(caveat, applies=applies)
        if treatment is None:
            return list(caveats.values())
        if (segment, treatment) not in self._segment_caveats:
            found = list_segment_caveats(self._experiment, segment, treatment)
            self._segment_caveats[segment, treatment] = found
        return [*caveats.values(), *self._segment_caveats[segment, treatment]]


def _build_caveat(check: Check, impact: Impact) -> Caveat:
    name = check.check_name
    message = f"{name}: {check.summary}" if check.summary else f"{name} failed"
    if impact.blocks_estimate:
        message = check.summary or message
    severity = min(check.severity, Severity.ERROR if impact.is_material else Severity.WARNING)
    code = StatusCode(name, severity, message, impact.blocks_estimate)
    # Semicolons separate the messages in `status`.
    return Caveat(code, impact.applies, impact.detail.replace(";", ","), impact.is_acknowledged)


def _merge_by_name(findings: list[Finding]) -> list[Finding]:
    """A blocking error and a check can share a name. The worse one gives the row."""
    merged: dict[str, Finding] = {}
    # Of two passing rows, the one with a caveat says more.
    for finding in sorted(findings, key=lambda f: (_STATUS_ORDER.index(f.status), not f.impacts)):
        first = merged.setdefault(finding.check_name, finding)
        if first is not finding:
            merged[finding.check_name] = replace(first, impacts=first.impacts + finding.impacts)
    return list(merged.values())
