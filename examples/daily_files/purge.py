"""Deletes the event files that the store has counted and nothing needs."""

import argparse
import json
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import duckdb

# A file that was delivered again after it was purged has another size or modification time.
PURGED_FILES_ON_DISK = """
    select filename
    from read_blob('data/events/**')
    semi join purged_files using (filename, size, last_modified)
    order by filename
"""


def record_purged_files(confirm: bool) -> None:
    """Runs macros/purge_files.sql, which verifies and logs the purge."""
    arguments = json.dumps({"confirm": confirm})
    command = ["run-operation", "purge_files", "--args", arguments]
    if subprocess.run([sys.executable, "-m", "dbt.cli.main", *command]).returncode:
        raise SystemExit("No file was deleted.")


def delete_purged_files() -> None:
    with duckdb.connect("shop.duckdb", read_only=True) as warehouse:
        for (filename,) in warehouse.execute(PURGED_FILES_ON_DISK).fetchall():
            Path(filename).unlink()
            print(f"Deleted {filename}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--confirm", action="store_true", help="without it, only lists the files")
    options = parser.parse_args()
    with chdir(Path(__file__).parent):
        record_purged_files(options.confirm)
        if options.confirm:
            delete_purged_files()
