"""A user's project whose `spark` target is local pyspark, with its raw rows in Parquet files."""

import os
import shutil
import sys
from contextlib import chdir

import numpy as np
import pandas as pd
import yaml

from audit.warehouse import KEY

from .project import EXPERIMENT_ROLES, KEYS_VARIABLE, NOISELESS_RHO, Project

# The search for canaries needs every shuffle file, uncompressed. Spark would otherwise delete them
# whenever the JVM collects garbage. Broadcast tables then stay too, so their pages are kept small.
SEARCHABLE_SETTINGS = {
    "spark.cleaner.referenceTracking": "false",
    "spark.shuffle.compress": "false",
    "spark.buffer.pageSize": "1m",
}
# The inputs are tiny, so the time goes on planning and compiling, which these settings shorten.
FAST_PLANNING_SETTINGS = {
    "spark.driver.extraJavaOptions": (
        "-Duser.timezone=Asia/Tokyo -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmn1g"
        " -XX:ReservedCodeCacheSize=512m"
    ),
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
}
COMPARED_RELATIONS = [
    "unlinked_enrolments",
    "unlinked_batches",
    "unlinked_moments",
    "cluster_moments",
    "subset_moments",
    "experiment_results",
    "experiment_health",
    "metric_moments",
    "rolled_through",
]


def spark_output(directory, settings):
    """The profile of docs/spark.md, bound to loopback and kept inside `directory`."""
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    return {
        "type": "spark",
        "method": "session",
        "host": "127.0.0.1",
        "schema": "moments",
        "server_side_parameters": {
            "spark.io.encryption.enabled": "true",
            "spark.driver.extraJavaOptions": "-Duser.timezone=Asia/Tokyo",
            "spark.master": "local[2]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "8g",
            "spark.sql.codegen.cache.maxEntries": "5000",
            "spark.sql.maxPlanStringLength": "1000",
            "spark.sql.ui.explainMode": "simple",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.local.dir": str(directory / "shuffle"),
            "spark.sql.warehouse.dir": str(directory / "spark-warehouse"),
            **settings,
        },
    }


class SparkProject(Project):
    """The default target, DuckDB, reads what the `spark` target stored."""

    writes_artifacts = True

    def __init__(self, directory, settings=None, seeds=()):
        super().__init__(directory, [role for role in EXPERIMENT_ROLES if role not in seeds], seeds)
        self.tables = self.directory / "spark-warehouse" / "moments.db"
        profiles = yaml.safe_load((self.directory / "profiles.yml").read_text())
        profiles["host"]["outputs"]["spark"] = spark_output(self.directory, settings or {})
        self.write("profiles.yml", yaml.safe_dump(profiles))

    def read_from(self, raw):
        for role in EXPERIMENT_ROLES:
            query = f"with source as (select * from parquet.`{raw / role}`) select * from source"
            self.write(f"models/my_{role}.sql", query)

    def dbt(self, *arguments, **options):
        # The manifest depends on the target, and on unlinked_spark_tables.
        self.manifest = False
        return super().dbt(*arguments, **options)

    def on_spark(self, *arguments, **options):
        return self.dbt(*arguments, "--target", "spark", **options)


class EnginePair:
    """The same inputs and commands, on Spark and on DuckDB."""

    def __init__(self, directory):
        self.raw_directory = directory / "raw"
        output = spark_output(directory / "spark", SEARCHABLE_SETTINGS | FAST_PLANNING_SETTINGS)
        self.settings = output["server_side_parameters"]
        self.spark = SparkProject(directory / "spark", self.settings)
        self.spark.read_from(self.raw_directory)
        self.duckdb = Project(directory / "duckdb")

    def reset(self):
        self.query_spark("drop schema if exists moments cascade")
        self.spark.reset()
        self.duckdb.reset()
        self.spark.keys = self.duckdb.keys = KEY
        self.spark.privacy_rho = self.duckdb.privacy_rho = NOISELESS_RHO

    def load(self, **frames):
        self.duckdb.load(**frames)
        for role, frame in frames.items():
            shutil.rmtree(self.raw_directory / role, ignore_errors=True)
            (self.raw_directory / role).mkdir(parents=True)
            frame.to_parquet(self.raw_directory / role / "rows.parquet")

    def run_both(self, *arguments, **options):
        """Run a dbt command on both engines, and return Spark's outcome."""
        self.duckdb.dbt(*arguments, **options)
        return self.spark.on_spark(*arguments, **options)

    def start_spark(self, overrides=None):
        """The running session, or a new one. Its metastore is in the directory where it starts."""
        from pyspark.sql import SparkSession

        # The JVM reads its environment once, so every test has the key of the released stores.
        os.environ[KEYS_VARIABLE] = KEY
        builder = SparkSession.builder.config(map=self.settings | (overrides or {}))
        with chdir(self.spark.directory):
            return builder.enableHiveSupport().getOrCreate()

    def query_spark(self, query):
        return self.start_spark().sql(query).collect()

    def read_spark_tables(self):
        """Build the results on DuckDB from what Spark stored."""
        self.spark.dbt("run", "--select", "package:unlinked", spark_tables=self.spark.tables)

    def assert_equal(self):
        """Both engines have the same moments, results and retention."""
        self.read_spark_tables()
        for relation in COMPARED_RELATIONS:
            # The moment tables hold the cells. The checksum is each engine's own hash.
            pattern = "write_id|checksum|rho|(cluster|subset|bucket)_(totals|squares|events)"
            columns = f"columns(lambda name: not regexp_matches(name, '{pattern}'))"
            actual, expected = (
                sort_by_key(project.frame(f"select {columns} from {relation}"))
                for project in (self.spark, self.duckdb)
            )
            assert len(expected) > 0, relation
            pd.testing.assert_frame_equal(actual, expected, rtol=1e-9, atol=1e-9, obj=relation)


def sort_by_key(frame):
    """Floating-point columns differ in their last digits, so they don't decide the order."""
    keys = [name for name in frame if frame[name].dtype.kind != "f"]
    keys = [name for name in keys if not frame[name].map(np.ndim).any()]
    return frame.sort_values(keys, ignore_index=True)
