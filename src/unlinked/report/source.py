"""Finds the package's result relations in a DuckDB file."""

from typing import Any

from duckdb import DuckDBPyConnection

from unlinked.relations import read_rows

type Row = dict[str, Any]

# A user's own model may be named experiment_results, so a schema is recognized by these columns.
_RESULT_SCHEMAS = """
    select distinct table_schema, table_name from information_schema.columns
    where (table_name, column_name) in (
            ('experiment_results', 'privacy_cost'), ('survey_results', 'epsilon_total')
        )
        and lower(table_schema) = lower(coalesce($schema, table_schema))
    order by all
"""


def select_results_schema(connection: DuckDBPyConnection, schema: str | None) -> bool:
    """Point the search path at the schemas that hold results. Return False if there are none."""
    matches = connection.execute(_RESULT_SCHEMAS, {"schema": schema}).fetchall()
    schemas = list(dict.fromkeys(schema_name for schema_name, _ in matches))
    if len({table_name for _, table_name in matches}) < len(matches):
        raise LookupError(
            f"results are in several schemas ({', '.join(schemas)}). Choose one with --schema."
        )
    if schemas:
        quoted = ",".join('"' + name.replace('"', '""') + '"' for name in schemas)
        connection.execute("set search_path = $path", {"path": quoted})
    return bool(schemas)


def read_relation(
    connection: DuckDBPyConnection, name: str, condition: str, order: str
) -> list[Row]:
    """The rows of the result relation `name` that meet `condition`; none if it is not built."""
    is_built = connection.execute(
        """
        select 1 from information_schema.tables
        where table_name = $name and list_contains(current_schemas(false), table_schema)
        """,
        {"name": name},
    ).fetchall()
    if not is_built:
        return []
    return read_rows(connection.sql(f"select * from {name} where {condition} order by {order}"))
