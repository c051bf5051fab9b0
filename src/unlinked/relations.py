"""Moves rows between DuckDB relations and Python, for the dbt Python models."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from numpy.typing import ArrayLike

Schema = Mapping[str, str]
"""Column name to DuckDB type, in output order."""

_NUMERIC = {"double", "bigint", "integer", "boolean"}


def read_rows(relation: DuckDBPyRelation) -> list[dict[str, Any]]:
    """Every row of a small relation."""
    names = relation.columns
    return [dict(zip(names, row, strict=True)) for row in relation.fetchall()]


def from_columns(
    session: DuckDBPyConnection, name: str, schema: Schema, columns: Mapping[str, ArrayLike]
) -> DuckDBPyRelation:
    """A typed relation, even when empty. None, NaT, NaN and infinities become null."""
    arrays: dict[str, np.ndarray] = {}
    selects = []
    for column, kind in schema.items():
        if kind in _NUMERIC:
            arrays[column] = np.asarray(columns[column], dtype=float)
            value = f'case when isfinite("{column}") then "{column}" end'
        elif kind == "date":
            dates = np.asarray(columns[column], dtype="datetime64[D]")
            arrays[column] = np.where(np.isnat(dates), np.nan, dates.astype(float))
            value = f"""date '1970-01-01' + try_cast("{column}" as integer)"""
        else:
            arrays[column] = np.asarray(columns[column], dtype=object)
            value = f'"{column}"'
        selects.append(f'cast({value} as {kind}) as "{column}"')
    session.register(name, arrays)
    return session.sql(f"select {', '.join(selects)} from {name}")


def from_rows(
    session: DuckDBPyConnection, name: str, schema: Schema, rows: Sequence[Mapping[str, Any]]
) -> DuckDBPyRelation:
    """Like `from_columns`, for dicts. A key that a row lacks is null."""
    columns: dict[str, list[Any]] = {column: [row.get(column) for row in rows] for column in schema}
    return from_columns(session, name, schema, columns)
