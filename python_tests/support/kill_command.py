"""Runs one dbt command several times from the same database, and kills each run with SIGKILL.

In the project's directory: kill_command.py OUTPUT_DIRECTORY POINTS DBT_ARGUMENT... --vars JSON
A point is [text, count, delay]: that many seconds into the nth statement with the text.
Run n leaves its database files in OUTPUT_DIRECTORY/n.
"""

import json
import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

from dbt.cli.main import dbtRunner


def run_until_killed(manifest, arguments, text, count, delay):
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL))

    matches = []

    def start_timer(event):
        if event.info.name == "SQLQuery" and text in event.data.sql:
            matches.append(event)
        if len(matches) == count and timer.ident is None:
            timer.start()
            if not delay:
                time.sleep(1)

    dbtRunner(manifest, [start_timer]).invoke([*arguments, "--log-level", "none"])
    timer.join()


def main(output_directory, points, *arguments):
    manifest = dbtRunner().invoke(["parse", "--log-level", "none", *arguments[-2:]]).result
    database = Path("warehouse.duckdb")
    initial_bytes = database.read_bytes()
    for index, point in enumerate(json.loads(points)):
        database.write_bytes(initial_bytes)
        if (process_id := os.fork()) == 0:
            try:
                run_until_killed(manifest, arguments, *point)
            finally:
                os._exit(0)
        exit_code = os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1])
        assert exit_code == -signal.SIGKILL, f"no statement contains {point[0]!r}"
        directory = Path(output_directory, str(index))
        directory.mkdir(parents=True)
        for path in Path().glob("warehouse.duckdb*"):
            shutil.move(path, directory)


if __name__ == "__main__":
    main(*sys.argv[1:])
