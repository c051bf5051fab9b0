"""Applies the operator's acknowledgements. The check then passes, and the caveat stays."""

from dataclasses import replace

from unlinked.experiments.health.findings import Finding, Impact, format_list
from unlinked.experiments.readers.checks import Check
from unlinked.experiments.readers.declarations import Acknowledgement, DeclaredExperiment
from unlinked.experiments.readers.experiment import StoredExperiment


def apply_acknowledgements(
    finding: Finding, check: Check, declared: DeclaredExperiment, stored: StoredExperiment | None
) -> Finding:
    """`finding` must not be a blocking error, which only the roll-up can lift."""
    rows = [row for row in declared.acknowledgements if row.check_name == check.check_name]
    impacts = tuple(
        replace(impact, is_acknowledged=any(_is_covered(impact, row) for row in rows))
        for impact in finding.impacts
    )
    # A day that was rolled or purged as it was is no longer reported, and keeps its caveat.
    if stored and not impacts and (check.is_blocking or check.acknowledgement == "day"):
        rows = [row for row in rows if stored.history.get_day(row.batch_date) >= 0]
        impacts = tuple(_build_accepted_impact(stored, row) for row in rows)
        finding = Finding("warn", len({row.batch_date for row in rows}), "") if rows else finding
    if not rows or finding.status == "pass" or not all(i.is_acknowledged for i in impacts):
        return replace(finding, impacts=impacts)
    incidents = format_list(dict.fromkeys(map(_format_incident, rows)))
    message = f"{finding.message} Acknowledged for {incidents}.".lstrip()
    return Finding("pass", finding.value, message, impacts, is_acknowledged=True)


def _build_accepted_impact(experiment: StoredExperiment, row: Acknowledgement) -> Impact:
    first_day = min(experiment.history.get_day(row.batch_date), len(experiment.days) - 1)
    applies = experiment.days >= first_day
    return Impact(applies, row.metric, detail=_format_incident(row), is_acknowledged=True)


def _is_covered(impact: Impact, row: Acknowledgement) -> bool:
    is_within = row.covered_from <= (impact.incident_date or row.batch_date) <= row.covered_through
    return is_within and row.metric in (None, impact.metric)


def _format_incident(row: Acknowledgement) -> str:
    return f"{row.batch_date}: {row.note}" if row.note else str(row.batch_date)
