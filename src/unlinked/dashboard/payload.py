"""Serializes the tables of `queries` for the page."""

import base64
import gzip
import json
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from unlinked.dashboard.queries import DETAIL_TABLES, INDEX_TABLES, Table
from unlinked.dashboard.source import Source, SourceError
from unlinked.relations import from_rows, read_rows
from unlinked.surveys.wave_order import get_wave_key, rank_waves

MAX_ROW_COUNT = 2_000_000
"""Of all detail tables together."""


@dataclass(frozen=True)
class Payload:
    index: dict[str, Any]
    details: list[str]
    """Gzipped JSON in Base64. A row of the index refers to its entry by `detail_index`."""


def build_payload(source: Source) -> Payload:
    if "survey" in source.halves:
        _register_wave_ranks(source.connection)
    _validate_row_count(source)
    index: dict[str, Any] = {"exported_at": source.exported_at}
    details: list[str] = []
    for half in source.halves:
        for name, table in INDEX_TABLES[half].items():
            index[name] = json.loads(_serialize(source.connection, table, "null").get(None, "[]"))
        id_column = f"{half}_id"
        tables = {
            name: _serialize(source.connection, table, id_column)
            for name, table in DETAIL_TABLES[half].items()
        }
        for row in index[f"{half}s"]:
            members = (
                f'"{name}":{rows.pop(row[id_column], "[]")}' for name, rows in tables.items()
            )
            compressed = gzip.compress(f"{{{','.join(members)}}}".encode(), compresslevel=6)
            row["detail_index"] = len(details)
            details.append(base64.b64encode(compressed).decode())
    if source.is_filtered:
        # Its reasons name experiments that were not selected.
        index.pop("retention", None)
    return Payload(index, details)


def _register_wave_ranks(connection: DuckDBPyConnection) -> None:
    schema = dict.fromkeys(["survey_id", "question_id", "wave"], "varchar")
    waves = read_rows(connection.sql("from selected_survey_results").select(*schema).distinct())
    ranks = rank_waves(waves)
    rows = [wave | {"wave_rank": ranks[get_wave_key(wave)]} for wave in waves]
    relation = from_rows(connection, "wave_rows", schema | {"wave_rank": "integer"}, rows)
    connection.register("wave_ranks", relation)


def _validate_row_count(source: Source) -> None:
    row_count = sum(
        source.connection.sql(f"select count(*) from ({table.query})").fetchall()[0][0]
        for half in source.halves
        for table in DETAIL_TABLES[half].values()
    )
    if row_count > MAX_ROW_COUNT:
        raise SourceError(
            f"the dashboard would hold {row_count:,} rows, and the limit is {MAX_ROW_COUNT:,}. "
            "Select fewer with --experiment or --survey."
        )


def _serialize(connection: DuckDBPyConnection, table: Table, key: str) -> dict[str | None, str]:
    """A JSON array of row objects for each value of the expression `key`."""
    relation = connection.sql(table.query)
    fields = []
    for name, data_type in zip(relation.columns, relation.types, strict=True):
        value = f'"{name}"'
        if str(data_type) == "DOUBLE":
            # Seven significant digits are more than the page shows, and halve the file.
            value = f"case when isfinite({value}) then printf('%.7g', {value})::double end"
        if name != key:
            fields.append(f'"{name}" := {value}')
    rows = connection.sql(
        f"select {key}, to_json(list(struct_pack({', '.join(fields)}) order by {table.order_by})) "
        f"from ({table.query}) group by 1"
    ).fetchall()
    return dict(rows)
