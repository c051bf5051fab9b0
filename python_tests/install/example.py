"""A copy of examples/daily_files, with the package installed from a git repository."""

import runpy
import shutil
import subprocess
import sys
from contextlib import chdir
from unittest.mock import patch

import yaml
from support.project import CHECKOUT, KEY, Project

EXAMPLE = CHECKOUT / "examples/daily_files"
OUTPUT_DIRECTORIES = ("backups", "exports", "logs", "target")


class Example(Project):
    def __init__(self, directory):
        self.directory = directory / "shop"
        self.database = self.directory / "shop.duckdb"
        self.keys = KEY
        self.manifest = None
        generated = shutil.ignore_patterns(
            *OUTPUT_DIRECTORIES, "data", "dbt_packages", "*.duckdb", "*-lock.yml"
        )
        shutil.copytree(EXAMPLE, self.directory, ignore=generated)
        self.write(
            "packages.yml", yaml.safe_dump({"packages": [create_package(directory / "unlinked")]})
        )

    def sql(self, query, parameters=None):
        """The views name their files from the project's directory."""
        with chdir(self.directory):
            return super().sql(query, parameters)

    def python(self, *arguments):
        process = subprocess.run(
            [sys.executable, *arguments], cwd=self.directory, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process.stdout

    def run_script(self, script, *arguments):
        """Runs a script and its dbt command in this process, which saves seconds of imports."""

        def run_dbt(command):
            outcome = self.dbt(*command[3:], check=False)
            print(outcome.log)
            return subprocess.CompletedProcess(command, int(not outcome.success))

        with patch("sys.argv", [script, *arguments]), patch("subprocess.run", run_dbt):
            runpy.run_path(str(self.directory / script), run_name="__main__")

    def list_event_files(self):
        return sorted(path.name for path in (self.directory / "data/events").rglob("*.*"))

    def find_leaks(self, text):
        """The files outside data/ that hold `text`."""
        directories = [self.directory / name for name in OUTPUT_DIRECTORIES]
        files = [
            *self.directory.glob("shop.duckdb*"),
            *(f for d in directories for f in d.rglob("*")),
        ]
        return [f.name for f in files if f.is_file() and text.encode() in f.read_bytes()]


def create_package(repository):
    """The working tree's dbt files, committed to a new repository where there is git."""
    for name in ("analyses", "macros", "models", "seeds", "tests"):
        shutil.copytree(CHECKOUT / name, repository / name)
    shutil.copy(CHECKOUT / "dbt_project.yml", repository)
    if not shutil.which("git"):
        return {"local": str(repository)}
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (
        ["init", "-b", "main"],
        ["add", "."],
        ["commit", "--no-gpg-sign", "-m", "Test"],
    ):
        subprocess.run(["git", *author, *command], cwd=repository, check=True, capture_output=True)
    return {"git": repository.as_uri(), "revision": "main", "warn-unpinned": False}
