"""Digests of everything that an experiment's rows in the readout depend on."""

import hashlib
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from duckdb import DuckDBPyConnection

import unlinked
from unlinked.experiments.readers.declarations import DeclaredExperiment
from unlinked.experiments.readers.inputs import Inputs


@dataclass(frozen=True, slots=True)
class ExperimentState:
    fingerprint: str
    record_count: int
    """A record of many cells counts as several."""
    has_started: bool
    """Whether any experiment has been rolled through this one's `starts_on`."""
    is_planned: bool
    """Whether it starts after the last day that was read. It then depends on all the others."""


def read_states(
    session: DuckDBPyConnection, inputs: Inputs, experiments: list[DeclaredExperiment]
) -> dict[str, ExperimentState]:
    """A stored record changes only with its `write_id`, so no cell is read."""
    records = " union all ".join(
        f"select experiment_id, batch_date, write_id, {size} as size from ({view.sql_query()})"
        for view, size in [
            (inputs.enrollments, "1 + (clusters + coalesce(subsets, 0)) // 16"),
            (inputs.batches, "1"),
            (inputs.moments, "1 + (clusters + coalesce(subsets, 0)) // 16"),
        ]
    )
    rows = session.execute(f"""
        with stored as (
            select
                experiment_id, sum(size) as record_count, max(batch_date) as last_date,
                sum(hash(batch_date, write_id)) as checksum
            from ({records}) group by all
        ),
        source_days as (
            select loaded_date, min(occurred_from) as occurred_from, sum(hash(counts)) as checksum
            from ({inputs.source_counts.sql_query()}) as counts group by all
        ),
        source as (
            select experiment_id, sum(source_days.checksum) as checksum
            from stored
            inner join ({inputs.experiments.sql_query()}) as declared using (experiment_id)
            inner join source_days on loaded_date >= starts_on - pre_period_days
            where loaded_date <= last_date or occurred_from <= declared.ends_on
            group by all
        )
        select experiment_id, record_count, last_date, stored.checksum, source.checksum
        from stored left join source using (experiment_id)
    """).fetchall()
    summaries = {row[0]: row[1:] for row in rows}
    last_date = max((row[2] for row in rows), default=date.max)
    (read_date,) = inputs.source_counts.max("loaded_date").fetchall()[0]
    library_digest = _compute_library_digest()
    baselines_digest = _compute_digest(experiments, sorted(summaries.items()))
    states = {}
    for experiment in experiments:
        summary = summaries.get(experiment.experiment_id, (0,))
        starts_on = experiment.starts_on or date.min
        has_started, is_planned = starts_on <= last_date, starts_on > (read_date or date.min)
        fingerprint = _compute_digest(
            library_digest, experiment, summary, has_started, is_planned and baselines_digest
        )
        states[experiment.experiment_id] = ExperimentState(
            fingerprint, summary[0], has_started, is_planned
        )
    return states


def _compute_digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def _compute_library_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(unlinked.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
