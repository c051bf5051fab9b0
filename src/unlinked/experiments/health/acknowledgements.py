"""Applies the operator's acknowledgements. The check then passes, and the caveat stays."""

from collections.abc import Iterator
from dataclasses import replace

from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.experiments.health.findings import Finding, Impact, format_list
from unlinked.experiments.readers.declarations import Acknowledgement
from unlinked.experiments.readers.experiment import StoredExperiment

# The roll-up stops reporting these once they are acknowledged, although they have health rows.
_ROLLUP_CHECKS = {"missed_events", "assignments_changed", "future_events"}


def apply_acknowledgements(finding: Finding, acknowledgements: list[Acknowledgement]) -> Finding:
    """`finding` must not be a blocking error, which only the roll-up can lift."""
    own = [row for row in acknowledgements if row.check_name == finding.check_name]
    if not own:
        return finding
    impacts = tuple(
        replace(impact, caveat=replace(impact.caveat, is_acknowledged=True))
        if any(_is_covered(impact, row) for row in own)
        else impact
        for impact in finding.impacts
    )
    if finding.status == "pass" or not all(impact.caveat.is_acknowledged for impact in impacts):
        return replace(finding, impacts=impacts)
    message = f"{finding.message} {_describe(own)}"
    return replace(finding, status="pass", message=message, impacts=impacts)


def list_accepted_incidents(
    experiment: StoredExperiment, findings: list[Finding]
) -> Iterator[Finding]:
    """A row for each check whose acknowledgement let the roll-up go on, and so left no finding."""
    reported = {f.check_name for f in findings if f.impacts or f.check_name not in _ROLLUP_CHECKS}
    incidents: dict[str, list[Acknowledgement]] = {}
    for row in experiment.declared.acknowledgements:
        if row.check_name not in reported and experiment.history.get_day(row.batch_date) >= 0:
            incidents.setdefault(row.check_name, []).append(row)
    for name, rows in incidents.items():
        code = StatusCode(name, Severity.ERROR, f"{name}: an incident was acknowledged")
        impacts = []
        for row in rows:
            first_day = min(experiment.history.get_day(row.batch_date), len(experiment.days) - 1)
            caveat = Caveat(code, experiment.days >= first_day, _format_incident(row), True)
            impacts.append(Impact(caveat, row.metric))
        day_count = len({row.batch_date for row in rows})
        yield Finding(name, "pass", day_count, _describe(rows), tuple(impacts))


def _is_covered(impact: Impact, acknowledgement: Acknowledgement) -> bool:
    is_recent = impact.incident_date is None or acknowledgement.batch_date >= impact.incident_date
    return is_recent and acknowledgement.metric in (None, impact.metric)


def _format_incident(row: Acknowledgement) -> str:
    return f"{row.batch_date}: {row.note}" if row.note else str(row.batch_date)


def _describe(rows: list[Acknowledgement]) -> str:
    return f"Acknowledged for {format_list(dict.fromkeys(map(_format_incident, rows)))}."
