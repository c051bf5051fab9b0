"""Opens the result relations, from the Parquet export or from the warehouse."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

RELATION_NAMES = {
    "experiment": (
        "experiment_results",
        "experiment_results_daily",
        "experiment_health",
        "experiment_decisions",
        "experiment_verdicts",
        "experiment_summaries",
        "experiment_changes",
        "experiment_segment_tests",
        "experiment_phases",
        "experiment_plans",
        "metric_moments",
        "event_retention_status",
    ),
    "survey": ("survey_results", "survey_comparisons", "survey_coefficients"),
}
"""By half: experiments and surveys are enabled and exported independently."""

_ID_RELATION_NAMES = {"experiment": "experiment_summaries", "survey": "survey_results"}
_REBUILD_HINT = "Wait for `dbt run` to finish, or run it again with this version of unlinked."


class SourceError(Exception):
    """The results can't be read. The message gives the cause and the fix."""


@dataclass(frozen=True)
class Source:
    """`connection` has a view selected_<relation> for each relation of `halves`."""

    connection: DuckDBPyConnection
    halves: list[str]
    exported_at: dict[str, str]
    is_filtered: bool


@contextmanager
def open_source(
    path: Path, schema: str | None, selected_ids: Mapping[str, Sequence[str]]
) -> Iterator[Source]:
    """Selects everything in `path`, or only `selected_ids` if any half has one.

    Raises SourceError on exit if the export was replaced while it was being read.
    """
    if not path.exists():
        raise SourceError(
            f"{path} does not exist. Give the directory in unlinked_export_path, or a .duckdb file."
        )
    is_export = path.is_dir()
    try:
        with duckdb.connect(":memory:" if is_export else path, not is_export) as connection:
            connection.execute("set enable_progress_bar = false")
            if is_export:
                files = _find_files(path)
                relations = {
                    name: connection.read_parquet(glob.escape(str(file)), hive_partitioning=False)
                    for name, file in files.items()
                }
            else:
                files, relations = {}, _find_relations(connection, schema)
            exported_at = _read_export_times(connection, files)
            halves = _register_views(connection, path, relations, selected_ids)
            yield Source(connection, halves, exported_at, any(selected_ids.values()))
            if _read_export_times(connection, files) != exported_at:
                raise SourceError(f"{path} was replaced while it was being read. Try again.")
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        fix = (
            "Wait for the program that has it open, or read the Parquet export instead."
            if "lock" in cause.lower().split()
            else _REBUILD_HINT
        )
        raise SourceError(f"can't read the results in {path}: {cause}\n{fix}") from None


def _find_files(directory: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for names in RELATION_NAMES.values():
        paths = {name: directory / f"{name}.parquet" for name in names}
        sizes = {name: path.stat().st_size for name, path in paths.items() if path.is_file()}
        # The export truncates a disabled half's files, and can't always delete them.
        is_disabled = not any(sizes.values()) and _is_listed_obsolete(directory, names[0])
        if not is_disabled and 0 in sizes.values():
            raise SourceError(f"the export in {directory} is incomplete. {_REBUILD_HINT}")
        files |= {name: paths[name] for name, size in sizes.items() if size}
    return files


def _is_listed_obsolete(directory: Path, name: str) -> bool:
    manifests = (path.read_bytes() for path in directory.glob("*_manifest.json"))
    return any(f'"{name}.parquet"'.encode() in manifest for manifest in manifests)


def _read_export_times(connection: DuckDBPyConnection, files: Mapping[str, Path]) -> dict[str, str]:
    """The start of the dbt command that wrote each half, which identifies its files."""
    exported_at = {}
    for half, names in RELATION_NAMES.items():
        paths = [files[name] for name in names if name in files]
        if not paths:
            continue
        times = connection.execute(
            "select distinct decode(value) from parquet_kv_metadata(?) "
            "where key = 'unlinked_exported_at'",
            [[glob.escape(str(path)) for path in paths]],
        ).fetchall()
        if len(times) > 1:
            raise SourceError(
                f"{paths[0].parent} mixes {half} files of different runs. {_REBUILD_HINT}"
            )
        if times:
            exported_at[half] = times[0][0]
    return exported_at


def _find_relations(
    connection: DuckDBPyConnection, schema: str | None
) -> dict[str, DuckDBPyRelation]:
    rows = connection.execute(
        """
        select table_name, list(table_schema order by table_schema) from information_schema.tables
        where table_name in $names and ($schema is null or lower(table_schema) = lower($schema))
        group by table_name
        """,
        {"names": [name for names in RELATION_NAMES.values() for name in names], "schema": schema},
    ).fetchall()
    relations = {}
    for name, schemas in rows:
        if len(schemas) > 1:
            raise SourceError(f"{name} is in {' and '.join(schemas)}. Choose one with --schema.")
        escaped_schema = schemas[0].replace('"', '""')
        relations[name] = connection.sql(f'from "{escaped_schema}".{name}')
    return relations


def _register_views(
    connection: DuckDBPyConnection,
    path: Path,
    relations: Mapping[str, DuckDBPyRelation],
    selected_ids: Mapping[str, Sequence[str]],
) -> list[str]:
    """Creates the views selected_<relation>, and returns the halves that have them."""
    halves = []
    for half, names in RELATION_NAMES.items():
        missing_names = [name for name in names if name not in relations]
        ids = selected_ids[half]
        if not ids and (len(missing_names) == len(names) or any(selected_ids.values())):
            continue
        if missing_names:
            raise SourceError(f"{path} lacks {', '.join(missing_names)}. {_REBUILD_HINT}")
        id_column = duckdb.ColumnExpression(f"{half}_id")
        known_ids = relations[_ID_RELATION_NAMES[half]].select(id_column).distinct().fetchall()
        if unknown_ids := [value for value in ids if (value,) not in known_ids]:
            raise SourceError(f"{path} has no {half} '{unknown_ids[0]}'. Check --{half}.")
        for name in names:
            relation = relations[name]
            if ids and f"{half}_id" in relation.columns:
                relation = relation.filter(id_column.isin(*map(duckdb.ConstantExpression, ids)))
            connection.register(f"selected_{name}", relation)
        halves.append(half)
    if not halves:
        raise SourceError(
            f"{path} holds no results. Run `dbt run` first, with the var unlinked_export_path "
            "set if you want a directory of Parquet files."
        )
    return halves
