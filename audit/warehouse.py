"""Runs a checkout of the package on a generated dataset, as a user's project would."""

import json
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import duckdb

from audit.dataset import START_DATE, Dataset, write_inputs

KEY = "audit-key-0123456789abcdef0123456789abcdef"
KEYS_VARIABLE = "DBT_ENV_SECRET_UNLINKED_KEYS"
ROLES = ("experiments", "variants", "metrics", "assignments", "events")


class Warehouse:
    """A dbt project in `directory` that installs the checkout in `package_directory`."""

    def __init__(self, directory: Path, package_directory: Path) -> None:
        self.directory = directory
        self.package_directory = package_directory
        self.database = directory / "warehouse.duckdb"
        settings = {
            "variable unlinked_keys": f"{{{{ env_var('{KEYS_VARIABLE}') }}}}",
            "temp_directory": "",
        }
        output = {"type": "duckdb", "path": str(self.database), "settings": settings}
        documents = {
            "dbt_project.yml": {
                "name": "audit",
                "profile": "audit",
                "flags": {"send_anonymous_usage_stats": False},
                "vars": {"unlinked_inputs": {role: f"my_{role}" for role in ROLES}},
            },
            "profiles.yml": {"audit": {"target": "audit", "outputs": {"audit": output}}},
            "packages.yml": {"packages": [{"local": str(package_directory)}]},
        }
        (directory / "models").mkdir(parents=True)
        (directory / "dbt_packages").mkdir()
        (directory / "dbt_packages" / "unlinked").symlink_to(package_directory)
        for name, document in documents.items():
            (directory / name).write_text(json.dumps(document))
        for role in ROLES:
            (directory / "models" / f"my_{role}.sql").write_text(f"select * from raw.{role}")

    def load_dataset(self, dataset: Dataset) -> None:
        """Replaces the database with one that holds only the dataset's inputs."""
        self.database.unlink(missing_ok=True)
        with duckdb.connect(self.database) as connection:
            write_inputs(connection, dataset)

    def run_dbt(self, day_count: int, *arguments: str, keys: str = KEY) -> None:
        variables = {"unlinked_through": str(START_DATE + timedelta(days=day_count - 1))}
        process = subprocess.run(
            [Path(sys.executable).with_name("dbt"), *arguments, "--vars", json.dumps(variables)],
            cwd=self.directory,
            env=os.environ | {KEYS_VARIABLE: keys, "PYTHONPATH": f"{self.package_directory}/src"},
            capture_output=True,
            text=True,
        )
        if process.returncode:
            raise RuntimeError(
                f"dbt {' '.join(arguments)} exited with {process.returncode}:\n"
                f"{process.stdout}{process.stderr}"
            )
