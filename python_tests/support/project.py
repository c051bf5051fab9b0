"""A user's dbt project with the package installed, driven in-process."""

import json
import os
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import duckdb
import parsedatetime
import yaml
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner
from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.clients.jinja import MacroFuzzEnvironment
from dbt_common.tests import enable_test_caching
from jinja2 import Environment

CHECKOUT = Path(__file__).resolve().parents[2]
KEY = "test-key-0123456789abcdef0123456789abcdef"
KEYS_VARIABLE = "DBT_ENV_SECRET_UNLINKED_KEYS"
EXPERIMENT_ROLES = ("experiments", "variants", "metrics", "assignments", "events")
NOISELESS_RHO = 1e30
SURVEY_ROLES = ("survey_questions", "survey_responses")
# Replaces the secret with a digest of what is being written, so that a test has one outcome.
REPEATABLE_NOISE = """
{% macro duckdb__create_noise_secret(name) %}
    {% do unlinked.create_temp_table(
        name.removeprefix("unlinked__"),
        "select sha256(concat(max(batch_date), printf('%.5g', sum(noise_variance)))) as secret"
        ~ " from unlinked__calibrated",
    ) %}
{% endmacro %}
"""

# dbt walks the stack to label each flag, on every command. Under xdist that takes most of a test.
BehaviorFlagRendered._default_source = staticmethod(lambda: "dbt")

# dbt also parses and compiles the same Jinja sources for every project and command.
enable_test_caching()
COMPILED_TEMPLATES = {}


def compile_template_once(environment, source, *arguments, **options):
    key = (type(environment), source, arguments, tuple(options.items()))
    if key not in COMPILED_TEMPLATES:
        COMPILED_TEMPLATES[key] = Environment.compile(environment, source, *arguments, **options)
    return COMPILED_TEMPLATES[key]


MacroFuzzEnvironment.compile = compile_template_once
# Each statement's agate table builds two date parsers, with the same constants.
parsedatetime.Constants = cache(parsedatetime.Constants)


@dataclass
class Outcome:
    success: bool
    log: str
    statuses: dict


class Project:
    """Each role in `views` is a view over the table raw.<role>; each in `seeds` is a seed."""

    writes_artifacts = False
    """Whether commands write manifest.json and run_results.json, which is slow."""

    privacy_rho = None
    """Every command's budget. Tests of the sums before noise set NOISELESS_RHO."""

    def __init__(
        self,
        directory,
        views=EXPERIMENT_ROLES,
        seeds=(),
        config=None,
        settings=None,
        has_random_noise=False,
    ):
        self.directory = Path(directory)
        self.database = self.directory / "warehouse.duckdb"
        self.keys = KEY
        self.manifest = None
        project = {
            "name": "host",
            "profile": "host",
            "flags": {"send_anonymous_usage_stats": False},
            "vars": {"unlinked_inputs": {role: f"my_{role}" for role in (*views, *seeds)}},
            "dispatch": [{"macro_namespace": "unlinked", "search_order": ["host", "unlinked"]}],
            **(config or {}),
        }
        output = {
            "type": "duckdb",
            "path": str(self.database),
            "settings": settings
            or {
                "variable unlinked_keys": f"{{{{ env_var('{KEYS_VARIABLE}') }}}}",
                "temp_directory": "",
            },
        }
        self.write("dbt_project.yml", yaml.safe_dump(project))
        self.write(
            "profiles.yml", yaml.safe_dump({"host": {"target": "dev", "outputs": {"dev": output}}})
        )
        self.write("packages.yml", yaml.safe_dump({"packages": [{"local": str(CHECKOUT)}]}))
        if not has_random_noise:
            self.write("macros/repeatable_noise.sql", REPEATABLE_NOISE)
        for role in views:
            self.write(f"models/my_{role}.sql", f"select * from raw.{role}")
        (self.directory / "dbt_packages").mkdir()
        (self.directory / "dbt_packages" / "unlinked").symlink_to(CHECKOUT)

    def write(self, name, content):
        """Write a project file. The next command parses the project again."""
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.manifest = None

    def reset(self):
        """Start again from an empty warehouse, keeping the parsed project."""
        self.keys = KEY
        for path in self.directory.glob("warehouse.duckdb*"):
            path.unlink()

    @contextmanager
    def connect(self):
        with duckdb.connect(str(self.database)) as connection:
            connection.execute("set TimeZone = 'UTC'")
            yield connection

    def sql(self, query, parameters=None):
        """A query's rows, as dicts."""
        with self.connect() as connection:
            cursor = connection.execute(query, parameters)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def frame(self, query):
        with self.connect() as connection:
            return connection.execute(query).df()

    def load(self, **frames):
        """Replace raw.<role> with a data frame."""
        with self.connect() as connection:
            connection.execute("create schema if not exists raw")
            for role, frame in frames.items():
                connection.register("incoming", frame)
                connection.execute(f"create or replace table raw.{role} as from incoming")

    def dbt(self, *arguments, check=True, **settings):
        """Run a command. Keywords are vars: `through=...` sets unlinked_through."""
        os.environ[KEYS_VARIABLE] = self.keys
        lines = []

        def collect(event):
            if event.info.level != "debug":
                lines.append(event.info.msg)

        def invoke(*command):
            flags = [
                "--log-level",
                "none",
                "--no-use-colors",
                "--profiles-dir",
                str(self.directory),
            ]
            flags.append("--write-json" if self.writes_artifacts else "--no-write-json")
            try:
                with chdir(self.directory):
                    return dbtRunner(self.manifest or None, [collect]).invoke([*command, *flags])
            finally:
                if DuckDBConnectionManager._ENV is not None:
                    DuckDBConnectionManager._ENV.close()
                DuckDBConnectionManager.close_all_connections()

        if self.manifest is None:
            self.manifest = invoke("parse").result
        if self.privacy_rho:
            settings = {"privacy_rho": self.privacy_rho, **settings}
        variables = {f"unlinked_{name}": value for name, value in settings.items()}
        result = invoke(*arguments, "--vars", json.dumps(variables, default=str))
        statuses = {
            node.node.name: str(node.status)
            for node in getattr(result.result, "results", [])
            if hasattr(node, "node")
        }
        outcome = Outcome(
            result.success, "\n".join([*lines, str(result.exception or "")]), statuses
        )
        assert outcome.success or not check, outcome.log
        return outcome
