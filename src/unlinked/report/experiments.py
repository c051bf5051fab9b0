"""Prints the decisions, then each experiment's primary results, then the health checks."""

from itertools import groupby
from operator import itemgetter

from duckdb import DuckDBPyConnection
from rich.console import Console
from rich.text import Text

from unlinked.report.formatting import (
    format_amount,
    format_interval,
    format_number,
    print_heading,
    print_note,
    print_table,
    to_text,
)
from unlinked.report.source import Row, read_relation

_DECISION_STYLES = {"ship": "bold green", "rollback": "bold red", "unhealthy": "bold yellow"}


def print_experiments(connection: DuckDBPyConnection, console: Console) -> None:
    decisions = read_relation(connection, "experiment_decisions", "true", "experiment_id, variant")
    _print_decisions(console, decisions)
    results = read_relation(
        connection,
        "experiment_results",
        "is_primary and segment_name = 'all' and segment_value = 'all'",
        "experiment_id, list_position(['goal', 'guardrail'], metric_role), metric, variant",
    )
    for experiment_id, rows in groupby(results, itemgetter("experiment_id")):
        _print_results(console, experiment_id, list(rows))
    checks = read_relation(
        connection, "experiment_health", "true", "status, experiment_id, check_name"
    )
    _print_health(console, checks)


def _print_decisions(console: Console, decisions: list[Row]) -> None:
    if decisions:
        print_heading(console, "Decisions")
    for row in decisions:
        decision = row["decision"]
        line = Text.assemble(
            to_text(f"{row['experiment_id']}, {row['variant']}: "),
            to_text(decision, _DECISION_STYLES.get(decision, "bold")),
            to_text(f". {row['decision_reason']}"),
        )
        print_note(console, line)


def _print_results(console: Console, experiment_id: str, rows: list[Row]) -> None:
    unit_counts = {rows[0]["control_variant"]: max(row["control_units"] for row in rows)}
    for row in rows:
        variant = row["variant"]
        unit_counts[variant] = max(unit_counts.get(variant, 0), row["treatment_units"])
    as_of_date = max(row["as_of_date"] for row in rows)
    print_heading(console, f"Experiment {experiment_id}, as of {as_of_date}")
    arms = ", ".join(f"{variant} {count:,}" for variant, count in unit_counts.items())
    print_note(console, f"Units: {arms}")
    interval = f"{100 * (1 - rows[0]['alpha']):g}% interval"
    print_table(
        console,
        ["metric", "role", "variant", "control", "effect", "lift", interval, "p", "method"],
        [
            [
                row["metric"],
                row["metric_role"] or "",
                row["variant"],
                format_amount(row["control_mean"]),
                format_amount(row["effect"], "+"),
                format_number(row["lift"], "+.1%"),
                format_interval(row["lift_ci_lower"], row["lift_ci_upper"], "+.1%"),
                _format_p_value(row["p_value"]),
                row["method"],
            ]
            for row in rows
        ],
        numeric_columns=range(3, 8),
        statuses=[row["status"] for row in rows],
    )


def _print_health(console: Console, checks: list[Row]) -> None:
    if not checks:
        return
    findings = [row for row in checks if row["status"] != "pass"]
    print_heading(console, f"Health: {len(checks) - len(findings)} of {len(checks)} checks pass")
    for row in findings:
        subject = f"{row['experiment_id']}, {row['check_name']}"
        print_note(console, f"{row['status']}: {subject}. {row['message']}")


def _format_p_value(p_value: float | None) -> str:
    return "<0.001" if p_value is not None and p_value < 0.001 else format_number(p_value, ".3f")
