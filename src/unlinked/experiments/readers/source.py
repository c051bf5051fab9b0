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

    def get_coverage(self, timezone: str, event_names: Iterable[str]) -> Ints:
        empty = np.zeros((0, 2), np.int64)
        parts = (self.coverage.get((timezone, name), empty) for name in event_names)
        return np.concatenate([empty, *parts])


def read_source_counts(session: DuckDBPyConnection, inputs: Inputs) -> SourceCounts:
    query = f"""
        select
            timezone,
            event_name,
            least({render_day_number("loaded_date")}, list_min([
                day for day, position in occurred_days
                if occurred_counts[position] >= {_MIN_COVERAGE_SHARE} * events_read
            ])),
            case when is_deleted then coalesce(lost_write_id, write_id) else {_NOT_DELETED} end
        from ({inputs.source_counts.sql_query()})
        where event_name is not null and events_read > 0
    """
    groups = defaultdict(list)
    for row in session.execute(query).fetchall():
        groups[row[:2]].append(row[2:])
    return SourceCounts({key: np.array(rows, np.int64) for key, rows in groups.items()})
