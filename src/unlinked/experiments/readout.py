"""Builds `unlinked_readout`, analysing only the experiments whose inputs have changed."""

from typing import Protocol

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from unlinked.experiments.arrays import batch_by_size
from unlinked.experiments.domain.rows import PLAN_SCHEMA, ROW_TYPES
from unlinked.experiments.readers.declarations import DeclaredExperiment, read_declarations
from unlinked.experiments.readers.fingerprints import ExperimentState, read_states
from unlinked.experiments.readers.inputs import Inputs, build_experiment_filter
from unlinked.relations import Schema, from_columns, from_rows

__all__ = ["Inputs", "build_readout"]

MAX_GROUP_RECORDS = 100_000
"""The most stored records that are analysed together, unless one experiment has more."""

_TABLE = "unlinked__readout"
_HEALTH_SCHEMA: Schema = {
    **dict.fromkeys(["experiment_id", "check_name", "status", "message", "fingerprint"], "varchar"),
    "value": "double",
    "is_acknowledged": "boolean",
}
_SCHEMAS = {kind: rows.get_schema() for kind, rows in ROW_TYPES.items()}
_READOUT_SCHEMA: Schema = {
    "kind": "varchar",
    "is_rounded": "boolean",
    **{name: sql_type for schema in _SCHEMAS.values() for name, sql_type in schema.items()},
    **_HEALTH_SCHEMA,
    **PLAN_SCHEMA,
}


class Table(Protocol):
    """dbt's `this`, whose text is the table's quoted name."""

    database: str
    schema: str
    identifier: str


def build_readout(session: DuckDBPyConnection, inputs: Inputs, this: Table) -> DuckDBPyRelation:
    """The rows of every kind. `this` is the previous run's table, if it exists."""
    experiments = read_declarations(inputs)
    states = read_states(session, inputs, experiments)
    columns = ", ".join(f'"{name}" {sql_type}' for name, sql_type in _READOUT_SCHEMA.items())
    session.execute(f"create or replace temp table {_TABLE} ({columns})")

    previous_columns = _read_columns(session, this)
    fingerprints = f"select distinct experiment_id, fingerprint from {this} where kind = 'health'"
    unchanged_ids = {
        experiment_id
        for experiment_id, fingerprint in (
            session.execute(fingerprints).fetchall()
            if previous_columns == list(_READOUT_SCHEMA)
            else []
        )
        if experiment_id in states and fingerprint == states[experiment_id].fingerprint
    }
    if unchanged_ids:
        predicate, parameters = build_experiment_filter(unchanged_ids)
        session.execute(f"insert into {_TABLE} select * from {this} where {predicate}", parameters)
    if changed := [e for e in experiments if e.experiment_id not in unchanged_ids]:
        _analyze_experiments(session, inputs, experiments, changed, states)
    # The daily rows of earlier formats were exact, and are computed again by their migration.
    if "is_rounded" in previous_columns:
        kept_columns = [name for name in previous_columns if name in _READOUT_SCHEMA]
        _keep_history(session, inputs, this, kept_columns)
    return session.table(_TABLE)


def _keep_history(
    session: DuckDBPyConnection, inputs: Inputs, this: Table, columns: list[str]
) -> None:
    """Copy the rows of folded days, which can't be computed again.

    They are hidden, and not lost, while their metric has no results.
    """
    session.execute(f"""
        insert into {_TABLE} by name
        select
            previous.{", previous.".join(name for name in columns if name != "kind")},
            case when first_date is null then 'hidden_result' else 'result' end as kind
        from {this} as previous
        left join (
            select experiment_id, metric, min(as_of_date) as first_date
            from {_TABLE} where kind = 'result' and segment_name = 'all' group by all
        ) as computed using (experiment_id, metric)
        anti join (select distinct experiment_id, metric from {_TABLE} where kind = 'hidden_result')
            using (experiment_id, metric)
        semi join ({inputs.batches.sql_query()}) as batches
            on previous.experiment_id = batches.experiment_id
            and previous.metric = batches.metric
            and as_of_date = batch_date
        where is_rounded and coalesce(as_of_date < first_date, true)
    """)


def _analyze_experiments(
    session: DuckDBPyConnection,
    inputs: Inputs,
    experiments: list[DeclaredExperiment],
    changed: list[DeclaredExperiment],
    states: dict[str, ExperimentState],
) -> None:
    # Imported here because scipy takes longer to load than a run with nothing new.
    from unlinked.experiments.analysis import Analyzer

    analyzer = Analyzer(session, inputs, states)
    sizes = ((e, states[e.experiment_id].record_count + 1) for e in changed)
    for group in batch_by_size(sizes, MAX_GROUP_RECORDS):
        analysis = analyzer.analyze_experiments(group)
        for kind, rows in analysis.tables.items():
            relation = from_columns(session, "unlinked__rows", _SCHEMAS[kind], rows.get_columns())
            _insert_rows(session, kind, relation)
        health_rows = [
            {
                "experiment_id": experiment_id,
                "fingerprint": states[experiment_id].fingerprint,
                "check_name": check_name,
                "status": finding.status,
                "value": finding.value,
                "message": finding.message,
                "is_acknowledged": finding.is_acknowledged,
            }
            for experiment_id, findings in analysis.findings.items()
            for check_name, finding in findings.items()
        ]
        relation = from_rows(session, "unlinked__rows", _HEALTH_SCHEMA, health_rows)
        _insert_rows(session, "health", relation)
    planned = [e for e in changed if e.is_readable and states[e.experiment_id].is_planned]
    plans = analyzer.plan_experiments(planned, experiments)
    _insert_rows(session, "plan", from_rows(session, "unlinked__rows", PLAN_SCHEMA, plans))
    session.unregister("unlinked__rows")


def _read_columns(session: DuckDBPyConnection, this: Table) -> list[str]:
    columns = session.execute(
        """
        select column_name from duckdb_columns()
        where lower(database_name) = lower(?) and lower(schema_name) = lower(?)
            and lower(table_name) = lower(?)
        order by column_index
        """,
        [this.database, this.schema, this.identifier],
    ).fetchall()
    return [name for (name,) in columns]


def _insert_rows(session: DuckDBPyConnection, kind: str, rows: DuckDBPyRelation) -> None:
    is_rounded = "not is_latest" if kind == "result" else "false"
    query = f"select '{kind}' as kind, {is_rounded} as is_rounded, * from ({rows.sql_query()})"
    session.execute(f"insert into {_TABLE} by name {query}")
