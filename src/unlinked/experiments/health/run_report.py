"""Turns the latest run's blocking errors and notices into health rows and caveats."""

from collections.abc import Iterator
from dataclasses import replace

from unlinked.experiments.domain.status import Severity
from unlinked.experiments.health.findings import (
    MATERIAL_SHARE,
    CheckStatus,
    Finding,
    Impact,
    format_list,
)
from unlinked.experiments.readers.checks import Check
from unlinked.experiments.readers.declarations import DeclaredExperiment, ReportRow
from unlinked.experiments.readers.experiment import StoredExperiment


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
        Impact(metric=row.metric, detail=f"{row.check_name}: {row.message.split('. ')[0]}")
        for row in declared.report
        if row.is_hold
    )
    yield Finding("held", "fail", len(causes), message, impacts)


def list_notices(
    declared: DeclaredExperiment, experiment: StoredExperiment | None, checks: dict[str, Check]
) -> Iterator[Finding]:
    """A row for each check of the roll-up that an operator could acknowledge."""
    notices = _group_by_check([row for row in declared.report if not row.is_hold])
    event_names = {metric.metric: tuple(metric.event_names or ()) for metric in declared.metrics}
    for name, check in checks.items():
        if rows := notices.get(name):
            impacts = tuple(_build_notice_impact(experiment, check, row) for row in rows)
            is_error = check.severity == Severity.ERROR and any(i.is_material for i in impacts)
            # Metrics of the same event names report the same rows.
            values = {(event_names.get(r.metric or ""), r.from_date): r.value for r in rows}
            value = sum(filter(None, values.values()))
            status: CheckStatus = "fail" if is_error else "warn"
            if name.endswith("_days"):
                status, value = "warn", len({row.from_date for row in rows})
            elif not check.severity:
                status, impacts = "pass", ()
            yield Finding(name, status, value, _join_messages(rows), impacts)
        elif experiment and check.acknowledgement and check.detector.startswith("select_"):
            yield Finding(name, "pass", 0, "The latest run found nothing to report.")


def _build_notice_impact(
    experiment: StoredExperiment | None, check: Check, row: ReportRow
) -> Impact:
    """It marks the days from `from_date`, and at least the metric's latest day."""
    # What a blocking check only reports is below its threshold.
    impact = Impact(
        True, row.metric, incident_date=row.from_date, is_material=not check.is_blocking
    )
    if experiment is None:
        return impact
    first_day = len(experiment.days) - 1
    if row.metric is not None:
        first_day = int(experiment.days[experiment.find_rolled_days([row.metric])].max(initial=0))
    if row.from_date is not None:
        first_day = min(first_day, experiment.history.get_day(row.from_date))
    if row.check_name == "events_after_close" and row.metric and row.value:
        read_count = experiment.history.get_batch_column(row.metric, "events_read").sum()
        impact = replace(impact, is_material=bool(row.value >= MATERIAL_SHARE * read_count))
    return replace(impact, applies=experiment.days >= first_day)


def _group_by_check(rows: list[ReportRow]) -> dict[str, list[ReportRow]]:
    groups: dict[str, list[ReportRow]] = {}
    for row in rows:
        groups.setdefault(row.check_name, []).append(row)
    return groups


def _join_messages(rows: list[ReportRow]) -> str:
    messages = list(dict.fromkeys(row.message for row in rows))
    return " ".join(messages[:5]) + (" More are in unlinked_run_report." if messages[5:] else "")
