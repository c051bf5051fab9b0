"""The steps of the Parquet export that SQL can't do. macros/export writes the files."""

import glob
import json
from pathlib import Path

from duckdb import DuckDBPyConnection, DuckDBPyRelation


def finalize_export(session: DuckDBPyConnection, export_path: str, half: str) -> DuckDBPyRelation:
    """Deletes the obsolete files in the manifest of `half`, and returns a row per exported file."""
    directory = export_path.strip().rstrip("/")
    manifests = session.execute(
        "select content from read_text(?) where size > 0",
        [glob.escape(f"{directory}/{half}_manifest.json")],
    ).fetchall()
    # Under --empty and --sample nothing is written, so there may be no manifest.
    manifest = json.loads(manifests[0][0]) if manifests else {"results": [], "obsolete_files": []}

    for name in manifest["obsolete_files"]:
        path = Path(directory, name).expanduser()
        if path.is_file() and path.stat().st_size == 0:
            path.unlink()

    session.execute(
        "create or replace temp table exported_files (result text, file text, row_count bigint)"
    )
    for result in manifest["results"]:
        file = f"{directory}/{result}.parquet"
        session.execute(
            "insert into exported_files select ?, ?, num_rows from parquet_file_metadata(?)",
            [result, file, glob.escape(file)],
        )
    return session.table("exported_files")
