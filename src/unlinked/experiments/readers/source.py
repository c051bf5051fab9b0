"""Reads the counts of the events input that the roll-up recorded."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from duckdb import DuckDBPyConnection

from unlinked.experiments.arrays import Ints
from unlinked.experiments.readers.inputs import Inputs, render_day_number

# A loaded day covers an earlier day if at least this share of its events occurred on it.
_MIN_COVERAGE_SHARE = 0.01
_NOT_DELETED = 2**62


@dataclass(frozen=True)
class SourceCounts:
    """Days are counted from 1970. The keys are a time zone and an event name."""

    coverage: dict[tuple[str, str], Ints]
    """(partitions, 2): the first day that each covers, and the write_id that saw it deleted."""
    displaced_events: dict[tuple[str, str], Ints]
    """(rows, 3): a batch day, another day of occurrence, and their count of events."""

    def get_coverage(self, timezone: str, event_names: Iterable[str]) -> Ints:
        return _concatenate(self.coverage, timezone, event_names, 2)

    def get_displaced_events(self, timezone: str, event_names: Iterable[str]) -> Ints:
        return _concatenate(self.displaced_events, timezone, event_names, 3)


def read_source_counts(session: DuckDBPyConnection, inputs: Inputs) -> SourceCounts:
    source = f"({inputs.source_counts.sql_query()}) where event_name is not null"
    first_date = f"""least(loaded_date, list_min([
        cell.occurred_on for cell in occurred_counts
        if cell.events >= {_MIN_COVERAGE_SHARE} * events_read
    ]))"""
    coverage = f"""
        select
            timezone, event_name, {render_day_number(first_date)},
            case when is_deleted then write_id else {_NOT_DELETED} end
        from {source} and events_read > 0
    """
    # A partition's `occurred_counts` leave out the rows that occurred on their loaded day.
    displaced_events = f"""
        select
            timezone, event_name, {render_day_number("batch_date")},
            {render_day_number("cell.occurred_on")}, cell.events
        from (
            select timezone, event_name, batch_date, unnest(list_append(occurred_counts, {{
                occurred_on: loaded_date,
                events: events_read - coalesce(list_sum([c.events for c in occurred_counts]), 0)
            }})) as cell
            from {source}
        )
        where cell.occurred_on <> batch_date and cell.events > 0
    """
    return SourceCounts(_read_groups(session, coverage), _read_groups(session, displaced_events))


def _read_groups(session: DuckDBPyConnection, query: str) -> dict[tuple[str, str], Ints]:
    groups = defaultdict(list)
    for row in session.execute(query).fetchall():
        groups[row[:2]].append(row[2:])
    return {key: np.array(rows, np.int64) for key, rows in groups.items()}


def _concatenate(
    groups: dict[tuple[str, str], Ints], timezone: str, event_names: Iterable[str], width: int
) -> Ints:
    empty = np.zeros((0, width), np.int64)
    return np.concatenate([empty, *(groups.get((timezone, name), empty) for name in event_names)])
