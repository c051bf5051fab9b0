"""Starts a throwaway PostgreSQL server, and runs three days of the shop's routine against it."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from server import Server, run_server

DAYS = ("2026-03-02", "2026-03-03", "2026-03-04")
PACKAGE_SELECTION = ("--select", "+package:unlinked", "--target", "unlinked")
SUMMARY = """
    select
        metric,
        round(lift::numeric, 3) as lift,
        round(lift_ci_lower::numeric, 3) as lower,
        round(lift_ci_upper::numeric, 3) as upper
    from experiments.experiment_results
    where is_primary and segment_name = 'all'
    order by metric
"""


def run_dbt(*arguments: str) -> None:
    print("$ dbt", *arguments, flush=True)
    if subprocess.run([Path(sys.executable).with_name("dbt"), *arguments]).returncode:
        raise SystemExit(f"dbt {arguments[0]} failed.")


def run_operation(name: str, arguments: str) -> None:
    run_dbt("run-operation", f"unlinked.{name}", "--args", arguments, "--target", "unlinked")


def run_day(server: Server, day: str) -> None:
    """Each day starts on an empty disk, as a scheduler's container would."""
    print(f"\nLoading {day}", flush=True)
    server.run_psql("shop", f"--set=day={day}", "--file=load_day.sql")
    with tempfile.TemporaryDirectory() as scratch_directory:
        os.environ["SCRATCH_DIRECTORY"] = scratch_directory
        run_operation("restore", "{path: shop.experiments, confirm: true}")
        run_dbt("build", *PACKAGE_SELECTION, "--exclude-resource-type", "test")
        run_operation("purge", "{table: shop.raw.events, confirm: true}")
        if day == DAYS[-1]:
            run_operation(
                "purge_assignments",
                "{table: shop.raw.exposures, columns: {unit_id: user_id}, confirm: true}",
            )
            run_dbt("test", *PACKAGE_SELECTION)


def run_example(server: Server) -> None:
    os.environ |= {
        "PGHOST": str(server.directory),
        "EXTENSION_DIRECTORY": str(server.directory / "extensions"),
        "DBT_ENV_SECRET_PGPASSWORD": server.password,
        "DBT_ENV_SECRET_UNLINKED_KEYS": secrets.token_hex(32),
    }
    server.run_psql("postgres", "--command=create database shop")
    server.run_psql("shop", "--file=create_tables.sql")
    run_dbt("deps")
    for day in DAYS:
        run_day(server, day)
    run_dbt("build")
    server.run_psql(
        "shop", "--command", SUMMARY, "--command=select count(*) as events_left from raw.events"
    )


if __name__ == "__main__":
    with chdir(Path(__file__).parent), run_server() as throwaway_server:
        run_example(throwaway_server)
