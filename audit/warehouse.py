"""Runs the package on a generated dataset, and then purges, backs up and exports."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import duckdb
from support.project import Project

from audit.dataset import START_DATE, Dataset, write_inputs
from audit.populations import Populations, fetch_records
from audit.store import Store

KEY = "audit-key-0123456789abcdef0123456789abcdef"
# The attack reads the store and the exported history. Each query finds rows that it would miss.
UNREAD_ROWS = {
    "exact pending days": "from unlinked_store_pending where total <> 0",
    "backed-up records that the store lacks": """
        from 'backup/unlinked_store.parquet' except from unlinked_store
    """,
    "segments' results of earlier days": """
        from 'backup/unlinked_readout.parquet'
        where segment_name <> 'all' and as_of_date < (select max(batch_date) from unlinked_store)
    """,
    "backed-up results that the export lacks": """
        select experiment_id, metric, as_of_date, control_mean, effect
        from 'backup/unlinked_readout.parquet' where segment_name = 'all' and effect is not null
        except
        select experiment_id, metric, as_of_date, control_mean, effect
        from 'export/experiment_results_daily.parquet'
    """,
    "exported totals that differ from the store's": """
        with exported as (
            select *, control_variant as arm, control_mean * control_units as exported_total
            from 'export/experiment_results.parquet' where method = 'cluster'
            union all by name
            select * exclude (total), variant as arm, total as exported_total
            from 'export/metric_moments.parquet'
        )
        from exported
        inner join (select *, variant as arm from unlinked_store where period = 'outcome') as stored
            using (experiment_id, metric, arm, segment_name, segment_value)
        where abs(exported_total - total) > 1e-6 * (1 + abs(total))
    """,
}


def load_dataset(project: Project, dataset: Dataset) -> None:
    project.reset()
    project.keys = KEY
    with project.connect() as connection:
        write_inputs(connection, dataset)


def build_store(project: Project, dataset: Dataset, day_count: int, **settings: object) -> Store:
    """Continues the project's store through `day_count` days. `settings` are package vars."""
    settings["through"] = START_DATE + timedelta(day_count - 1)
    selection = ("--exclude", "cluster_moments", "subset_moments")
    project.dbt("run", *selection, **settings)
    for directory in ("backup", "export"):
        shutil.rmtree(project.directory / directory, ignore_errors=True)
    for operation, arguments in [
        ("purge", {"table": "raw.events", "confirm": True}),
        ("backup", {"path": "backup"}),
        ("export_results", {"path": "export"}),
    ]:
        project.dbt(
            "run-operation", f"unlinked.{operation}", "--args", json.dumps(arguments), **settings
        )
    with project.connect() as connection:
        validate_copies(connection, project.directory)
        populations = Populations(connection, dataset.assignments, KEY)
        store = Store(
            populations, fetch_records(connection, "from unlinked_store where kind = 'moments'")
        )
    store.load_history(project.directory / "export")
    return store


def validate_copies(connection: duckdb.DuckDBPyConnection, directory: Path) -> None:
    """Raises ValueError if the database, backup or export has sums that the attack doesn't read."""
    connection.execute("set file_search_path = ?", [str(directory)])
    for description, query in UNREAD_ROWS.items():
        if connection.execute(query).fetchone():
            raise ValueError(f"after the purge, {directory} has {description}.")
