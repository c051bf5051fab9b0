"""The relations that the readout is built from."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from duckdb import DuckDBPyRelation

EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Inputs:
    experiments: DuckDBPyRelation
    variants: DuckDBPyRelation
    metrics: DuckDBPyRelation
    run_report: DuckDBPyRelation
    checks: DuckDBPyRelation
    acknowledgements: DuckDBPyRelation
    enrollments: DuckDBPyRelation
    batches: DuckDBPyRelation
    windows: DuckDBPyRelation
    moments: DuckDBPyRelation
    pending_days: DuckDBPyRelation
    source_counts: DuckDBPyRelation
    cluster_weights: DuckDBPyRelation


def build_experiment_filter(experiment_ids: Collection[str]) -> tuple[str, dict[str, str]]:
    """A predicate on experiment_id, and its parameters. The range lets a scan skip row groups."""
    ids = "cast(cast($experiment_ids as json) as varchar[])"
    predicate = (
        f"experiment_id between list_min({ids}) and list_max({ids}) "
        f"and experiment_id in (select unnest({ids}))"
    )
    return predicate, {"experiment_ids": json.dumps(list(experiment_ids))}


def render_day_number(date_sql: str) -> str:
    """SQL for the days from 1970 to a date."""
    return f"({date_sql} - date '{EPOCH}')"
