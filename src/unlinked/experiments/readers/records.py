"""Reads the store's records, without their cells, into arrays with one entry per day."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from unlinked.experiments.arrays import Floats, Ints
from unlinked.experiments.readers.inputs import build_experiment_filter, render_day_number


@dataclass(frozen=True, eq=False)
class RecordTable:
    """Series of one record kind, end to end. A day without a record is 0 in every column."""

    view: DuckDBPyRelation
    columns: dict[str, Floats]
    moment_ids: Ints


@dataclass(frozen=True, slots=True, eq=False)
class RecordSeries:
    """The records of one key, over all of its experiment's days."""

    table: RecordTable
    span: slice
    key: tuple[Any, ...]
    """It starts with the experiment_id."""

    def __getitem__(self, column: str) -> Floats:
        return self.table.columns[column][self.span]


def read_series(
    session: DuckDBPyConnection,
    view: DuckDBPyRelation,
    key_columns: str,
    expressions: Mapping[str, str],
    day_ranges: Mapping[str, range],
) -> Iterator[RecordSeries]:
    """The series of the experiments in `day_ranges`, in key order.

    Each of `expressions` becomes a column, in which null is 0. The column `is_present` is added.
    """
    predicate, parameters = build_experiment_filter(day_ranges)
    source = f"({view.sql_query()}) where {predicate}"
    keys = f"experiment_id, {key_columns}"
    groups = session.execute(
        f"select {keys}, count(*) from {source} group by all order by {keys}", parameters
    ).fetchall()
    if not groups:
        return
    expressions = {"is_present": "1", **expressions}
    moment_id = "moment_id" if "moment_id" in view.columns else "0"
    values = ", ".join(f"coalesce(({sql})::double, 0) as _{n}" for n, sql in expressions.items())
    fetched = session.execute(
        f"""
        select {render_day_number("batch_date")} as day, {moment_id} as id, {values}
        from {source} order by {keys}
        """,
        parameters,
    ).fetchnumpy()

    ranges = [day_ranges[group[0]] for group in groups]
    starts = np.cumsum([0, *map(len, ranges)])
    offsets = starts[:-1] - [days.start for days in ranges]
    indices = offsets.repeat([group[-1] for group in groups]) + fetched["day"]
    table = RecordTable(
        view, {name: np.zeros(starts[-1]) for name in expressions}, np.zeros(starts[-1], np.int64)
    )
    table.moment_ids[indices] = fetched["id"]
    for name, column in table.columns.items():
        column[indices] = fetched[f"_{name}"]
        column.flags.writeable = False
    for group, start, days in zip(groups, starts.tolist(), ranges, strict=False):
        yield RecordSeries(table, slice(start, start + len(days)), group[:-1])
