"""Profiles, and the example."""

import os
import shutil
import subprocess
import sys
import zipfile

import yaml
from hatchling.builders.wheel import WheelBuilder
from postgres.harness import PostgresProject, PostgresRoutine, find_extension
from retention.routine import generate_dataset
from support.project import CHECKOUT


def test_a_postgres_target_builds_only_the_users_models(database, tmp_path):
    project = PostgresProject(tmp_path, database.server, publish_to="shop.results")
    shutil.rmtree(tmp_path / "models")
    project.write("models/own.sql", "{{ config(materialized='table') }} select 1 as n")
    project.manifest = False
    assert project.dbt("build", "--target", "warehouse").statuses == {"own": "success"}
    assert database.sql("select n from analytics.own") == [(1,)]
    purge = ("run-operation", "unlinked.purge", "--args", "{table: raw.events}")
    outcome = project.dbt(*purge, "--target", "warehouse", check=False)
    assert "a duckdb target that attaches this database" in outcome.log


def test_a_faulty_profile_is_explained_and_prints_no_password(project, database, tmp_path):
    routine = PostgresRoutine(project, database, generate_dataset(day_count=1))
    routine.land(1)
    attachment = {"type": "postgres", "alias": "shop", "secret": "shop", "path": ""}

    no_extensions = project.config_options | {"extension_directory": str(tmp_path)}
    # A connection that fails to attach stays open until it is collected, so it gets its own file.
    path = str(tmp_path / project.database.name)
    project.set_profile(path=path, extensions=[], secrets=[], config_options=no_extensions)
    outcome = routine.roll(check=False)
    assert not outcome.success
    assert "INSTALL postgres" in outcome.log

    path = f"user=postgres password={database.server.password}"
    project.set_profile(attach=[attachment | {"path": path}])
    outcome = routine.roll(check=False)
    assert "holds a password" in outcome.log
    assert database.server.password not in outcome.log

    project.set_profile(attach=[attachment | {"read_only": True}])
    routine.roll()
    assert "attached with `read_only: true`" in routine.purge(check=False).log
    assert "canary" not in project.dbt("debug", "--connection").log


def test_the_example_runs_from_a_wheel_outside_the_checkout(tmp_path):
    [wheel] = WheelBuilder(str(CHECKOUT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    generated = shutil.ignore_patterns("dbt_packages", "logs", "target", "package-lock.yml")
    example = shutil.copytree(CHECKOUT / "examples/postgres", tmp_path / "shop", ignore=generated)
    (example / "packages.yml").write_text(yaml.safe_dump({"packages": [{"local": str(CHECKOUT)}]}))
    variables = {
        "PYTHONPATH": str(tmp_path / "site"),
        "POSTGRES_EXTENSION": find_extension("postgres_scanner"),
    }
    process = subprocess.run(
        [sys.executable, example / "run.py"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    *_, results, events_left = process.stdout.strip().split("\n\n")
    assert events_left.split()[2] == "0"
    [row] = [line for line in results.splitlines() if line.strip().startswith("order_value ")]
    lower, upper = map(float, row.split("|")[2:])
    assert 0 < lower < 0.15 < upper
