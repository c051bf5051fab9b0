"""The command line of `python -m unlinked.report`."""

import argparse
import sys
from collections.abc import Sequence

import duckdb
from rich.console import Console

from unlinked.report.experiments import print_experiments
from unlinked.report.formatting import escape_controls
from unlinked.report.source import select_results_schema
from unlinked.report.surveys import print_surveys

# A pipe or a file has no width, and rich would wrap the tables at 80 columns.
_REDIRECTED_WIDTH = 132


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m unlinked.report",
        description="Print the decisions, primary results, health checks and survey estimates.",
    )
    parser.add_argument("database", help="the DuckDB file that dbt built")
    parser.add_argument("--schema", help="needed only if several schemas hold results")
    options = parser.parse_args(arguments)
    console = Console(
        width=None if sys.stdout.isatty() else _REDIRECTED_WIDTH,
        markup=False,
        emoji=False,
        highlight=False,
    )
    try:
        with duckdb.connect(options.database, read_only=True) as connection:
            if not select_results_schema(connection, options.schema):
                console.print("No results yet. Run `dbt build` first.")
                return
            print_experiments(connection, console)
            print_surveys(connection, console)
    except (duckdb.Error, LookupError) as error:
        sys.exit(escape_controls(f"unlinked: can't read {options.database}: {error}"))
