"""A user's project over generated inputs, whose `dbt` commands are timed as whole processes."""

import json
import shutil
from pathlib import Path
from typing import Any

import yaml

from benchmarks.speed.workload import Shape, add_events, create_inputs
from benchmarks.timing import Cost, run_in_new_process, time_dbt
from python_tests.support.project import EXPERIMENT_ROLES, Project

RETENTION_DAYS = 400


class Warehouse:
    """The raw rows are in a second database file, or in Parquet files beside it."""

    def __init__(self, directory: Path, shape: Shape, has_identities: bool = False) -> None:
        self.shape = shape
        self.raw = directory / "raw.duckdb"
        roles = (*EXPERIMENT_ROLES, "identities") if has_identities else EXPERIMENT_ROLES
        self.project = Project(directory / "project", roles)
        self.edit_project({"unlinked_event_retention_days": RETENTION_DAYS})
        for role in roles:
            self.project.write(f"models/my_{role}.sql", f"select * from raw.main.{role}")
        run_in_new_process(create_inputs, self.raw, shape)
        self.edit_profile(attach=[{"path": str(self.raw), "read_only": True}])

    def edit_project(self, variables: dict[str, Any]) -> None:
        project = yaml.safe_load((self.project.directory / "dbt_project.yml").read_text())
        project["vars"] |= variables
        self.project.write("dbt_project.yml", yaml.safe_dump(project))

    def edit_profile(self, **output: Any) -> None:
        """Also parses the project, so that no timed run does."""
        profiles = yaml.safe_load((self.project.directory / "profiles.yml").read_text())
        profiles["host"]["outputs"]["dev"] |= output
        self.project.write("profiles.yml", yaml.safe_dump(profiles))
        time_dbt(self.project.directory, "parse")

    def add_days(self, first_day: int, last_day: int) -> None:
        run_in_new_process(add_events, self.raw, self.shape, first_day, last_day)

    def save_state(self, name: str) -> Path:
        return Path(shutil.copy(self.project.database, self.raw.with_name(f"{name}.duckdb")))

    def time_run(self) -> Cost:
        return time_dbt(self.project.directory, "run")

    def time_run_from(self, state: Path | None) -> Cost:
        """A run on a copy of that database, or on none."""
        self.project.reset()
        if state:
            shutil.copy(state, self.project.database)
        return self.time_run()

    def time_operation(self, name: str, **arguments: Any) -> Cost:
        return time_dbt(
            self.project.directory,
            "run-operation",
            f"unlinked.{name}",
            "--args",
            json.dumps(arguments),
        )
