"""SIGKILL during a run, a migration, a fold or a purge loses and doubles nothing."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml
from support import released
from support.datasets import generate_dataset, get_date
from support.project import CHECKOUT, KEYS_VARIABLE, NOISELESS_RHO, Project
from support.state import assert_same_moments, get_last_days, read_moments, run_rollup

STORE = '"warehouse"."main"."unlinked_store"'
PENDING = '"warehouse"."main"."unlinked_store_pending"'
PURGE = ("run-operation", "unlinked.purge", "--args", "{table: raw.events, confirm: true}")


@pytest.fixture(scope="module")
def noiseless_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("crashes"))
    project.privacy_rho = NOISELESS_RHO
    # The package's writes must be atomic without dbt's transactions.
    profile = yaml.safe_load((project.directory / "profiles.yml").read_text())
    profile["host"]["outputs"]["dev"]["disable_transactions"] = True
    project.write("profiles.yml", yaml.safe_dump(profile))
    return project


@pytest.fixture
def project(noiseless_project):
    noiseless_project.reset()
    return noiseless_project


def iterate_killed_databases(project, directory, points, arguments, through):
    """Gives the project each killed run's files in turn."""
    settings = {"unlinked_through": str(through), "unlinked_privacy_rho": NOISELESS_RHO}
    subprocess.run(
        [
            *(sys.executable, CHECKOUT / "python_tests" / "support" / "kill_command.py"),
            *(directory, json.dumps(points), *arguments, "--vars", json.dumps(settings)),
        ],
        cwd=project.directory,
        env=os.environ | {KEYS_VARIABLE: project.keys},
        check=True,
    )
    for index in range(len(points)):
        for path in project.directory.glob("warehouse.duckdb*"):
            path.unlink()
        for path in (directory / str(index)).iterdir():
            shutil.copy(path, project.directory)
        yield


def count_rows(project, table):
    return project.sql(f"select count(*) as n from {table}")[0]["n"]


def test_a_killed_run_and_a_rerun_equal_a_clean_run(project, tmp_path):
    project.load(**generate_dataset(newcomers=(30, 2000, 200, 200), late=0.1))
    run_rollup(project, 1)
    start = project.database.read_bytes()
    run_rollup(project, 4)
    clean, pending_count = read_moments(project), count_rows(project, PENDING)

    project.database.write_bytes(start)
    points = [
        (f"insert into {PENDING}", 1, 0.002),
        (f"delete from {STORE}", 1, 0),
        (f"insert into {STORE}", 2, 0),
        ('insert into "warehouse"."main"."cluster_moments"', 1, 0),
    ]
    progress = []
    command = ("run", "--select", "unlinked_store", "cluster_moments")
    for _ in iterate_killed_databases(project, tmp_path, points, command, get_date(4)):
        progress.append(max(get_last_days(project).values()))
        run_rollup(project, 4)
        assert_same_moments(read_moments(project), clean)
        assert count_rows(project, PENDING) == pending_count
    assert progress == [1, 1, 1, 4]


def test_a_killed_purge_or_fold_is_finished_by_the_next_run(project, tmp_path):
    project.load(**generate_dataset(newcomers=(900, 60)))
    run_rollup(project, 2)
    clean, event_count = read_moments(project), count_rows(project, "raw.events")

    points = [
        ("commit", 1, 0),
        ("unlinked__obsolete_days", 1, 0),
        (f"delete from {PENDING}", 1, 0.002),
    ]
    remaining = []
    for _ in iterate_killed_databases(project, tmp_path, points, PURGE, get_date(2)):
        remaining.append(count_rows(project, "raw.events"))
        run_rollup(project, 2)
        assert_same_moments(read_moments(project), clean)
        assert (count_rows(project, PENDING) > 0) == (remaining[-1] > 0)
    assert remaining == [event_count, 0, 0]


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_a_killed_migration_loses_nothing(project, tmp_path, name):
    through = released.get_date(released.STORED_DAY_COUNT)
    history = "select count(*) as n, round(sum(effect), 6) as effect from experiment_results_daily"
    released.restore_release(project, name)
    project.dbt("run", "--select", "+unlinked_store", "--exclude", "unlinked_store")
    start = project.database.read_bytes()
    project.dbt("run", through=through)
    clean, clean_history = read_moments(project), project.sql(history)

    project.database.write_bytes(start)
    rewrite = f"create or replace table {STORE} as"
    points = (
        [(rewrite, 1, 0.01)]
        if name == "format_1"
        else [(rewrite, 1, 0), ("unlinked__partitions", 1, 0)]
    )
    command = ("run", "--select", "unlinked_store")
    for _ in iterate_killed_databases(project, tmp_path, points, command, through):
        project.dbt("run", through=through)
        assert_same_moments(read_moments(project), clean)
        assert project.sql(history) == clean_history
        assert count_rows(project, PENDING) == 0
