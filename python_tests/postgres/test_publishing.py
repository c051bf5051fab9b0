"""`unlinked_publish_to`, and a scheduler that keeps no disk."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from postgres.harness import PostgresProject, PostgresRoutine
from retention.routine import generate_dataset, get_date

SCHEMA = "shop.results"
PUBLISHED_EFFECT = """
    select effect from results.experiment_results where method = 'cluster' and segment_name = 'all'
"""
PUBLICATION_ID = "select publication_id from results.unlinked_publication"


class PublishingRoutine(PostgresRoutine):
    def roll(self, *flags, **options):
        return super().roll("unlinked_publication", *flags, **options)


@pytest.fixture(scope="module")
def publishing_project(tmp_path_factory, shared_database):
    directory = tmp_path_factory.mktemp("publishing")
    return PostgresProject(directory, shared_database.server, publish_to=SCHEMA)


@pytest.fixture
def routine(publishing_project, database):
    publishing_project.reset()
    return PublishingRoutine(publishing_project, database, generate_dataset(day_count=3))


def restore(routine, **arguments):
    return routine.operate("restore", path=SCHEMA, confirm=True, **arguments)


def test_a_scheduler_without_a_disk_restores_runs_publishes_and_purges(routine, database):
    for day in (1, 2, 3):
        stored = routine.project.frame("from unlinked_store order by all") if day > 1 else None
        routine.replace_disk()
        routine.land(day)
        restore(routine)
        if day > 1:
            restored = routine.project.frame("from unlinked_store order by all")
            pd.testing.assert_frame_equal(restored, stored, check_exact=True)
        routine.dbt("run")
        routine.purge()
        assert routine.count_rows() == 0
        assert database.fetch_value(PUBLISHED_EFFECT) == routine.compute_effect()
        if day == 1:
            database.sql(
                f"create view public.chart as {PUBLISHED_EFFECT};"
                " grant select on results.experiment_results to pg_monitor;"
                " alter table results.experiment_results drop column lift"
            )

    assert database.fetch_value("select * from public.chart") == routine.compute_effect()
    assert database.fetch_value(
        "select has_table_privilege('pg_monitor', 'results.experiment_results', 'select')"
    )
    for name in ("experiment_results", "experiment_health", "event_retention_status"):
        columns = ", ".join(
            f'"{row["column_name"]}"' for row in routine.project.sql(f"desc {name}")
        )
        differences = f"select {columns} from {name} except select {columns} from {SCHEMA}.{name}"
        assert routine.count_rows(f"results.{name}") > 0
        assert routine.project.sql(differences) == []


def test_a_database_that_did_not_restore_can_neither_publish_nor_purge(routine, database):
    routine.run_days(1)
    publication_id = database.fetch_value(PUBLICATION_ID)
    routine.replace_disk()
    routine.land(2)
    for outcome in (routine.roll(check=False), routine.purge(check=False)):
        assert not outcome.success
        assert "holds the state of another run" in outcome.log
    assert database.fetch_value(PUBLICATION_ID) == publication_id

    restore(routine, overwrite=True)
    outcome = routine.operate("publish", "--target", "other", check=False)
    assert "is published by target 'dev'" in outcome.log
    outcome = routine.dbt("run-operation", "unlinked.publish", publish_to="shop", check=False)
    assert "Give database.schema" in outcome.log
    routine.finish(2)
    routine.assert_exact()

    routine.operate("drop_experiment", experiment_id="exp", confirm=True)
    assert "batches that" in routine.operate("publish", check=False).log
    routine.operate("publish", overwrite=True)
    assert routine.count_rows("results.unlinked_store_backup where kind = 'ledger'") == 0


def test_of_two_concurrent_runs_only_one_publishes(routine, database, tmp_path):
    routine.run_days(1)
    routine.land(2)
    directories = [tmp_path / name for name in ("first", "second")]

    def run_in_copy(directory):
        shutil.copytree(routine.project.directory, directory, symlinks=True)
        profile = directory / "profiles.yml"
        profile.write_text(
            profile.read_text().replace(str(routine.project.directory), str(directory))
        )
        variables = json.dumps({"unlinked_through": str(get_date(2))})
        command = [
            Path(sys.executable).with_name("dbt"),
            "run",
            "-s",
            "unlinked_store",
            "unlinked_publication",
        ]
        return subprocess.run(
            [*command, "--vars", variables],
            cwd=directory,
            capture_output=True,
            text=True,
        )

    actions = [lambda directory=directory: run_in_copy(directory) for directory in directories]
    with database.block("lock table results.unlinked_publication in share mode", *actions) as runs:
        pass
    winner, loser = sorted((run.result() for run in runs), key=lambda process: process.returncode)
    assert winner.returncode == 0, winner.stdout
    assert loser.returncode != 0
    assert "holds the state of another run" in loser.stdout
    routine.replace_disk()
    restore(routine)
    routine.finish(3)
    routine.assert_exact()


def test_a_server_that_is_killed_during_a_publish_keeps_the_last_one(routine, database):
    routine.finish(1)
    first_effect = routine.compute_effect()
    backup_rows = routine.count_rows("results.unlinked_store_backup")
    routine.land(2)
    # The backup and the other results are written before this table.
    lock = "lock table results.event_retention_status in share mode"
    with database.block(lock, lambda: routine.finish(2, check=False)) as [run]:
        database.server.kill()
    database.server.start()
    assert not run.result().success
    assert "server closed the connection" in run.result().log
    assert database.fetch_value(PUBLISHED_EFFECT) == first_effect
    assert routine.count_rows("results.unlinked_store_backup") == backup_rows

    assert "the store has changes that are not in" in routine.purge(check=False).log
    routine.operate("publish")
    assert database.fetch_value(PUBLISHED_EFFECT) == routine.compute_effect()
    routine.purge()
    assert routine.count_rows() == 0
