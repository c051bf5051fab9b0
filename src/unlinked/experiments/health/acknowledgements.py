"""Applies the operator's acknowledgements. The check then passes, and the caveat stays."""

from collections.abc import Iterator
from dataclasses import replace

from unlinked.experiments.health.findings import Finding, Impact, format_list
from unlinked.experiments.readers.checks import Check
from unlinked.experiments.readers.declarations import Acknowledgement
from unlinked.experiments.readers.experiment import StoredExperiment


def apply_acknowledgements(finding: Finding, acknowledgements: list[Acknowledgement]) -> Finding:
    """`finding` must not be a blocking error, which only the roll-up can lift."""
    own = [row for row in acknowledgements if row.check_name == finding.check_name]
    if not own:
        return finding
    impacts = tuple(
        replace(impact, is_acknowledged=any(_is_covered(impact, row) for row in own))
        for impact in finding.impacts
    )
    if finding.status == "pass" or not all(impact.is_acknowledged for impact in impacts):
        return replace(finding, impacts=impacts)
    message = f"{finding.message} {_describe(own)}"
    return replace(finding, status="pass", message=message, impacts=impacts, is_acknowledged=True)


def list_accepted_incidents(
    experiment: StoredExperiment, checks: dict[str, Check], findings: list[Finding]
) -> Iterator[Finding]:
    """A row for each check whose acknowledgement let a day be rolled or purged as it was."""
    reported = {finding.check_name for finding in findings if finding.impacts}
    for name, check in checks.items():
        rows = [
            row
            for row in experiment.declared.acknowledgements
            if row.check_name == name and experiment.history.get_day(row.batch_date) >= 0
        ]
        if rows and name not in reported and (check.is_blocking or check.acknowledgement == "day"):
            impacts = []
            for row in rows:
                first_day = min(
                    experiment.history.get_day(row.batch_date), int(experiment.days[-1])
                )
                applies, detail = experiment.days >= first_day, _format_incident(row)
                impacts.append(Impact(applies, row.metric, detail=detail, is_acknowledged=True))
            day_count = len({row.batch_date for row in rows})
            yield Finding(name, "pass", day_count, _describe(rows), tuple(impacts), True)


def _is_covered(impact: Impact, row: Acknowledgement) -> bool:
    incident_date = impact.incident_date or row.batch_date
    is_within = row.covered_from <= incident_date <= row.covered_through
    return is_within and row.metric in (None, impact.metric)


def _format_incident(row: Acknowledgement) -> str:
    return f"{row.batch_date}: {row.note}" if row.note else str(row.batch_date)


def _describe(rows: list[Acknowledgement]) -> str:
    return f"Acknowledged for {format_list(dict.fromkeys(map(_format_incident, rows)))}."
