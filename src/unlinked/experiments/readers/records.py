"""Reads the store's daily records into arrays with one entry per day."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from numpy.typing import NDArray

from unlinked.experiments.arrays import Floats
from unlinked.experiments.readers.inputs import build_experiment_filter, render_day_number


@dataclass(frozen=True, eq=False)
class RecordTable:
    """Series of one record kind, end to end. A day without a record is 0 in every column."""

    columns: dict[str, Floats]
    arrays: dict[str, NDArray[np.object_]]
    """Each entry is a record's array, or None."""


@dataclass(frozen=True, slots=True, eq=False)
class RecordSeries:
    """The records of one key, over all of its experiment's days."""

    table: RecordTable
    span: slice
    key: tuple[Any, ...]
    """It starts with the experiment_id."""

    def __getitem__(self, column: str) -> Floats:
        return self.table.columns[column][self.span]

    def get_cells(self, column: str, width: int = 0) -> Floats:
        """(days, cells): an array column."""
        return stack_arrays(self.table.arrays[column][self.span], width)


def stack_arrays(arrays: NDArray[np.object_], width: int = 0) -> Floats:
    """The arrays as rows, at least `width` long. None is a row of zeros."""
    present = [(index, array) for index, array in enumerate(arrays) if array is not None]
    rows = np.zeros((len(arrays), max([width, *(len(array) for _, array in present)])))
    for index, array in present:
        rows[index, : len(array)] = array
    return rows


def unmask_arrays(column: NDArray[Any]) -> NDArray[np.object_]:
    """A fetched array column, with None for null."""
    return np.where(np.ma.getmaskarray(column), None, np.ma.getdata(column))  # type: ignore[call-overload, no-any-return]


def read_series(
    session: DuckDBPyConnection,
    view: DuckDBPyRelation,
    key_columns: str,
    expressions: Mapping[str, str],
    day_ranges: Mapping[str, range],
    array_columns: Sequence[str] = (),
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
    values = [f"coalesce(({sql})::double, 0) as _{name}" for name, sql in expressions.items()]
    fetched = session.execute(
        f"""
        select {render_day_number("batch_date")} as day, {", ".join([*values, *array_columns])}
        from {source} order by {keys}
        """,
        parameters,
    ).fetchnumpy()

    ranges = [day_ranges[group[0]] for group in groups]
    starts = np.cumsum([0, *map(len, ranges)])
    offsets = starts[:-1] - [days.start for days in ranges]
    indices = offsets.repeat([group[-1] for group in groups]) + fetched["day"]
    table = RecordTable(
        {name: np.zeros(starts[-1]) for name in expressions},
        {name: np.full(starts[-1], None) for name in array_columns},
    )
    for name, arrays in table.arrays.items():
        arrays[indices] = unmask_arrays(fetched[name])
    for name, column in table.columns.items():
        column[indices] = fetched[f"_{name}"]
        column.flags.writeable = False
    for group, start, days in zip(groups, starts.tolist(), ranges, strict=False):
        yield RecordSeries(table, slice(start, start + len(days)), group[:-1])
