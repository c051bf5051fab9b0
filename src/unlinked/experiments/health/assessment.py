"""Runs every check on one experiment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unlinked.experiments.domain.definitions import Segment
from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.experiments.health import allocation, assignments, balance, events, metrics
from unlinked.experiments.health.acknowledgements import apply_acknowledgements
from unlinked.experiments.health.findings import Finding, Impact
from unlinked.experiments.health.run_report import list_blocking_errors, read_notices
from unlinked.experiments.health.segments import list_segment_caveats
from unlinked.experiments.readers.checks import Check
from unlinked.experiments.readers.declarations import DeclaredExperiment
from unlinked.experiments.readers.experiment import StoredExperiment

_FUNCTIONS = vars(allocation) | vars(assignments) | vars(balance) | vars(events) | vars(metrics)


def run_checks(
    checks: dict[str, Check],
    declared: DeclaredExperiment,
    experiment: StoredExperiment | None,
    has_started: bool,
) -> dict[str, Finding]:
    """The findings by check. `experiment` is None if nothing is stored, or can be read."""
    findings = list_blocking_errors(declared)
    for name, check in checks.items():
        function = _FUNCTIONS.get(f"check_{name}")
        finding = None if function else read_notices(declared, experiment, check)
        if name == "assignments" and declared.is_readable:
            finding = assignments.check_assignments(experiment, has_started)
        elif function and experiment:
            finding = function(experiment)
        if finding:
            finding = apply_acknowledgements(finding, check, declared, experiment)
            # A blocking error keeps its row, and adds the caveats of earlier days.
            error = findings.setdefault(name, replace(finding, impacts=()))
            findings[name] = replace(error, impacts=error.impacts + finding.impacts)
    return findings


class ExperimentCaveats:
    """Looks up the caveats of a row of the results."""

    def __init__(
        self, checks: dict[str, Check], experiment: StoredExperiment, findings: dict[str, Finding]
    ) -> None:
        self._experiment = experiment
        self._impacts = [
            (impact, _build_caveat(checks[name], impact))
            for name, finding in findings.items()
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
