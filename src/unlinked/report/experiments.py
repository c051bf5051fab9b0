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
_get_key = itemgetter("experiment_id", "variant", "metric")


def print_experiments(connection: DuckDBPyConnection, console: Console) -> None:
    decisions = read_relation(connection, "experiment_decisions", "true", "experiment_id, variant")
    _print_decisions(console, decisions)
    verdicts = {
        _get_key(row): row["verdict"]
        for row in read_relation(connection, "experiment_verdicts", "true", "all")
    }
    results = read_relation(
        connection,
        "experiment_results",
        "is_primary and segment_name = 'all' and segment_value = 'all'",
        "experiment_id, list_position(['goal', 'guardrail'], metric_role), metric, variant",
    )
    for experiment_id, rows in groupby(results, itemgetter("experiment_id")):
        with_verdicts = [row | {"verdict": verdicts.get(_get_key(row), "")} for row in rows]
        _print_results(console, experiment_id, with_verdicts)
    summaries = read_relation(connection, "experiment_summaries", "true", "experiment_id")
    checks = read_relation(
        connection, "experiment_health", "status <> 'pass'", "status, check_name"
    )
    _print_health(console, summaries, checks)


def _print_decisions(console: Console, decisions: list[Row]) -> None:
    if decisions:
        print_heading(console, "Decisions")
    for row in decisions:
        decision = row["decision"]
        line = Text.assemble(
            to_text(f"{row['experiment_id']}, {row['variant']}: "),
            to_text(decision, _DECISION_STYLES.get(decision, "bold")),
            to_text(f". {row['decision_reason']} {row['outlook'] or ''}".rstrip()),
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
    print_note(console, f"Units: {arms}. The interval is the one that the decision uses.")
    interval = f"{100 * (1 - rows[0]['alpha']):g}% interval"
    print_table(
        console,
        ["metric", "role", "variant", "control", "effect", "lift", interval, "verdict"],
        [
            [
                row["metric"],
                row["metric_role"] or "",
                row["variant"],
                format_amount(row["control_mean"]),
                format_amount(row["effect"], "+"),
                format_number(row["lift"], "+.1%"),
                format_interval(
                    row["decision_lift_ci_lower"], row["decision_lift_ci_upper"], "+.1%"
                ),
                row["verdict"].replace("_", " "),
            ]
            for row in rows
        ],
        numeric_columns=range(3, 7),
        statuses=[row["status"] for row in rows],
    )


def _print_health(console: Console, summaries: list[Row], checks: list[Row]) -> None:
    if summaries:
        print_heading(console, "Health")
    for summary in summaries:
        experiment_id, state = summary["experiment_id"], summary["trust_state"].replace("_", " ")
        sentences = f"{experiment_id}: {state}.", summary["trust_reason"], summary["known_issues"]
        print_note(console, " ".join(filter(None, sentences)))
        for row in checks:
            if row["experiment_id"] == experiment_id:
                print_note(console, f"  {row['status']}: {row['check_name']}. {row['message']}")
