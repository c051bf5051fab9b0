"""Turns the latest run's blocking errors and notices into health rows and caveats."""

from collections.abc import Iterator

from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.experiments.health.findings import CheckStatus, Finding, Impact, format_list
from unlinked.experiments.readers.declarations import DeclaredExperiment, ReportRow
from unlinked.experiments.readers.experiment import StoredExperiment

HELD = StatusCode("held", Severity.ERROR, "held: the latest run did not roll it")

# Each notice's status code, and its message while the run reports none.
_NOTICES = {
    code.name: (code, pass_message)
    for code, pass_message in [
        (
            StatusCode(
                "missed_events",
                Severity.ERROR,
                "missed_events: rows appeared for a day already rolled",
            ),
            "No event has appeared too late to be counted.",
        ),
        (
            StatusCode(
                "pending_events",
                Severity.WARNING,
                "pending_events: rows that landed late wait for the next batch",
            ),
            "No event is waiting for the next batch.",
        ),
        (
            StatusCode(
                "pending_units",
                Severity.WARNING,
                "pending_units: backdated assignments wait for the next batch",
            ),
            "No assignment is waiting for the next batch.",
        ),
        (
            StatusCode(
                "retention_ended",
                Severity.WARNING,
                "retention_ended: the metric stopped at the retention policy",
            ),
            "No metric has stopped at the retention policy.",
        ),
    ]
}


def list_blocking_errors(declared: DeclaredExperiment) -> Iterator[Finding]:
    """The row `held`, and a failing row for each cause."""
    errors = [row for row in declared.report if row.is_hold]
    validation_errors = declared.list_validation_errors()
    if validation_errors and not any(row.check_name == "definition" for row in errors):
        errors += [ReportRow("definition", None, True, None, None, m) for m in validation_errors]
    if not errors:
        yield Finding("held", "pass", 0, "The latest run found no reason to hold this experiment.")
        return
    causes = _group_by_check(errors)
    for name, rows in causes.items():
        value = max((row.value for row in rows if row.value is not None), default=len(rows))
        yield Finding(name, "fail", value, _join_messages(rows))

    metrics = sorted({row.metric for row in errors if row.metric is not None})
    is_whole = any(row.metric is None for row in errors)
    subject = "this experiment" if is_whole else f"metric {format_list(metrics)}"
    message = f"The latest run did not roll {subject}. The cause is under {format_list(causes)}."
    impacts = tuple(
        Impact(Caveat(HELD, detail=f"{row.check_name}: {row.message.split('. ')[0]}"), row.metric)
        for row in declared.report
        if row.is_hold
    )
    yield Finding("held", "fail", len(causes), message, impacts)


def list_notices(
    declared: DeclaredExperiment, experiment: StoredExperiment | None
) -> Iterator[Finding]:
    notices = _group_by_check([row for row in declared.report if not row.is_hold])
    for name, (_, pass_message) in _NOTICES.items():
        if name not in notices and experiment is not None:
            yield Finding(name, "pass", 0, pass_message)
    event_names = {metric.metric: tuple(metric.event_names or ()) for metric in declared.metrics}
    for name, rows in notices.items():
        code = _NOTICES[name][0] if name in _NOTICES else StatusCode(name, Severity.WARNING, name)
        status: CheckStatus = "fail" if code.severity == Severity.ERROR else "warn"
        # Metrics of the same event names report the same rows.
        values = {(event_names.get(row.metric or ""), row.from_date): row.value for row in rows}
        impacts = tuple(_build_notice_impact(experiment, code, row) for row in rows)
        value = sum(filter(None, values.values()))
        yield Finding(name, status, value, _join_messages(rows), impacts)


def _build_notice_impact(
    experiment: StoredExperiment | None, code: StatusCode, row: ReportRow
) -> Impact:
    """It marks the days from `from_date`, and at least the metric's latest day."""
    if experiment is None:
        return Impact(Caveat(code), row.metric, incident_date=row.from_date)
    first_day = len(experiment.days) - 1
    if row.metric is not None:
        first_day = int(experiment.days[experiment.find_rolled_days([row.metric])].max(initial=0))
    if row.from_date is not None:
        first_day = min(first_day, experiment.history.get_day(row.from_date))
    caveat = Caveat(code, experiment.days >= first_day)
    return Impact(caveat, row.metric, incident_date=row.from_date)


def _group_by_check(rows: list[ReportRow]) -> dict[str, list[ReportRow]]:
    groups: dict[str, list[ReportRow]] = {}
    for row in rows:
        groups.setdefault(row.check_name, []).append(row)
    return groups


def _join_messages(rows: list[ReportRow]) -> str:
    messages = list(dict.fromkeys(row.message for row in rows))
    return " ".join(messages[:5]) + (" More are in unlinked_run_report." if messages[5:] else "")
