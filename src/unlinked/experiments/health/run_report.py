"""Turns the latest run's blocking errors and notices into health rows and caveats."""

import re
from dataclasses import replace
from itertools import chain

from unlinked.experiments.domain.status import Severity
from unlinked.experiments.health.findings import MATERIAL_SHARE, Finding, Impact, format_list
from unlinked.experiments.readers.checks import Check
from unlinked.experiments.readers.declarations import DeclaredExperiment, ReportRow
from unlinked.experiments.readers.experiment import StoredExperiment


def list_blocking_errors(declared: DeclaredExperiment) -> dict[str, Finding]:
    """The row `held`, and a failing row for each cause."""
    holds = [row for row in declared.report if row.is_hold]
    errors = list(holds)
    if not any(row.check_name == "definition" for row in errors):
        messages = declared.list_validation_errors()
        errors += [ReportRow("definition", None, True, None, None, text) for text in messages]
    if not errors:
        return {
            "held": Finding("pass", 0, "The latest run found no reason to hold this experiment.")
        }
    causes = {}
    for name in dict.fromkeys(row.check_name for row in errors):
        rows = [row for row in errors if row.check_name == name]
        value = max((row.value for row in rows if row.value is not None), default=len(rows))
        causes[name] = Finding("fail", value, _join_messages(rows))

    metrics = sorted({row.metric or "" for row in errors})
    subject = "this experiment" if "" in metrics else f"metric {format_list(metrics)}"
    message = f"The latest run did not roll {subject}. The cause is under {format_list(causes)}."
    impacts = tuple(
        Impact(metric=row.metric, detail=f"{row.check_name}: {row.message.split('. ')[0]}")
        for row in holds
    )
    return causes | {"held": Finding("fail", len(causes), message, impacts)}


def read_notices(
    declared: DeclaredExperiment, experiment: StoredExperiment | None, check: Check
) -> Finding | None:
    """A row if the check has notices, or if an operator could acknowledge it."""
    rows = [r for r in declared.report if r.check_name == check.check_name and not r.is_hold]
    if not rows:
        is_listed = experiment and check.acknowledgement
        return Finding("pass", 0, "The latest run found nothing to report.") if is_listed else None
    # Metrics of the same event names report the same rows.
    event_names = {metric.metric: tuple(metric.event_names or ()) for metric in declared.metrics}
    values = {(event_names.get(row.metric or ""), row.from_date): row.value for row in rows}
    value, message = sum(filter(None, values.values())), _join_messages(rows)
    if check.severity == Severity.OK:
        return Finding("pass", value, message)
    impacts = tuple(_build_notice_impact(experiment, check, row) for row in rows)
    if check.check_name.endswith("_days"):
        return Finding("warn", len({row.from_date for row in rows}), message, impacts)
    is_error = check.severity == Severity.ERROR and any(impact.is_material for impact in impacts)
    return Finding("fail" if is_error else "warn", value, message, impacts)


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


def _join_messages(rows: list[ReportRow]) -> str:
    messages = list(dict.fromkeys(row.message for row in rows))
    sentences = dict.fromkeys(chain.from_iterable(re.split(r"(?<=\.) ", m) for m in messages[:5]))
    return " ".join(sentences) + (" More are in unlinked_run_report." if messages[5:] else "")
