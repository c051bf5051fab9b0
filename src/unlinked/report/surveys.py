"""Prints each survey's overall estimates, its comparisons and its regressions."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from duckdb import DuckDBPyConnection
from rich.console import Console

from unlinked.report.formatting import format_interval, format_number, print_heading, print_table
from unlinked.report.source import Row, read_relation
from unlinked.surveys.wave_order import get_wave_key, rank_waves

type Formatter = Callable[[Row], str]

_TEXT_COLUMNS = ("question", "wave", "answer", "comparison", "term")


def _format_estimate(row: Row) -> str:
    if row["value_estimate"] is not None:
        return format_number(row["value_estimate"], ".3g")
    return format_number(row["estimate"], ".1%")


def _format_estimate_interval(row: Row) -> str:
    if row["value_estimate"] is not None:
        return format_interval(row["value_ci_lower"], row["value_ci_upper"], ".3g")
    return format_interval(row["ci_lower"], row["ci_upper"], ".1%")


def _format_p_value(row: Row) -> str:
    p_value = row["p_value"]
    return "<0.001" if p_value is not None and p_value < 0.001 else format_number(p_value, ".3f")


def _format_comparison(row: Row) -> str:
    return f"{row['segment_name']}: {row['segment_value']} vs {row['reference_value']}"


_TABLES: Mapping[str, tuple[str, str, Mapping[str, Formatter]]] = {
    "survey_results": (
        "segment_name = 'all' and segment_value = 'all'",
        "category",
        {
            "wave": lambda row: row["wave"] or "",
            "answer": lambda row: "mean" if row["value_estimate"] is not None else row["category"],
            "respondents": lambda row: format_number(row["respondents"], ","),
            "estimate": _format_estimate,
            "interval": _format_estimate_interval,
            "epsilon": lambda row: format_number(row["epsilon"], ".2f"),
            "in total": lambda row: format_number(row["epsilon_total"], ".2f"),
        },
    ),
    "survey_comparisons": (
        "true",
        "segment_name, segment_value, category",
        {
            "wave": lambda row: row["wave"] or "" if row["segment_name"] != "wave" else "",
            "answer": lambda row: row["category"],
            "comparison": _format_comparison,
            "difference": lambda row: format_number(row["difference"], "+.1%"),
            "interval": lambda row: format_interval(row["ci_lower"], row["ci_upper"], "+.1%"),
            "p": _format_p_value,
        },
    ),
    "survey_coefficients": (
        "true",
        "term != 'intercept', term",
        {
            "wave": lambda row: row["wave"] or "",
            "term": lambda row: row["term"],
            "log odds": lambda row: format_number(row["coefficient"], "+.3g"),
            "interval": lambda row: format_interval(row["ci_lower"], row["ci_upper"], "+.3g"),
            "p": _format_p_value,
        },
    ),
}
"""For each relation: the rows to print, their order within a wave, and the columns."""


def print_surveys(connection: DuckDBPyConnection, console: Console) -> None:
    wave_ranks = rank_waves(read_relation(connection, "survey_results", "true", "wave"))
    surveys: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for name, (condition, order, _) in _TABLES.items():
        rows = read_relation(connection, name, condition, order)
        rows.sort(key=lambda row: (row["question_id"], wave_ranks[get_wave_key(row)]))
        for row in rows:
            surveys[row["survey_id"]][name].append(row)
    for survey_id, tables in sorted(surveys.items()):
        print_heading(console, f"Survey {survey_id}")
        for index, (name, rows) in enumerate(tables.items()):
            if index:
                console.print()
            _print_rows(console, rows, _TABLES[name][2])


def _print_rows(console: Console, rows: Sequence[Row], formatters: Mapping[str, Formatter]) -> None:
    """Columns that are empty in every row are left out."""
    columns = {"question": [row["question_id"] for row in rows]}
    for header, formatter in formatters.items():
        if any(cells := [formatter(row) for row in rows]):
            columns[header] = cells
    print_table(
        console,
        list(columns),
        list(zip(*columns.values(), strict=True)),
        numeric_columns=[index for index, name in enumerate(columns) if name not in _TEXT_COLUMNS],
        statuses=[row["status"] for row in rows],
    )
