"""Prints a warehouse's results as tables: `python -m unlinked.report demo.duckdb`."""

from unlinked.report.cli import main

__all__ = ["main"]
