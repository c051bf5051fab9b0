"""The macros whose SQL differs on Spark."""

import pandas as pd
import pytest
from support import hashing
from support.project import Project
from support.seed_files import SEED_FILES, STAGING_MODELS, write_seed_files
from support.spark_project import KEY, SparkProject
from support.time_spellings import READABLE_TIMES, UNREADABLE_TIMES

pytestmark = pytest.mark.spark

HASHES_MODEL = """
{{ config(materialized="table", file_format="parquet") }}
{% for unit in ["7", "cast(7 as bigint)", "'007'", "'Zoë-日本-🙂'"] %}
    select cast({{ unit }} as string) as unit, id as subset,
        {{ unlinked.unit_cluster("secret", "'größe'", unit, 65536) }} as cluster,
        {{ unlinked.unit_weight("secret", "'größe'", unit, "id", 1024) }} as weight
    from range(1024) cross join (select {{ unlinked.key_ring() }} as secret)
    {{ "union all" if not loop.last }}
{% endfor %}
"""
TIMES_MODEL = """
select text, {{ unlinked.parse_text_micros("text") }} as micros from values TEXTS as times(text)
"""


@pytest.fixture(scope="module")
def macro_project(shared_engines, tmp_path_factory):
    """A project with definition seeds and the two models above, built in the shared session."""
    shared_engines.reset()
    project = SparkProject(
        tmp_path_factory.mktemp("macros"), shared_engines.settings, seeds=list(SEED_FILES)
    )
    write_seed_files(project)
    texts = ", ".join(f"('{text}')" for text in [*READABLE_TIMES, *UNREADABLE_TIMES])
    project.write("models/hashes.sql", HASHES_MODEL)
    project.write("models/times.sql", TIMES_MODEL.replace("TEXTS", texts))
    project.on_spark("run", "--select", "hashes", "times", *STAGING_MODELS)
    return project


def test_the_public_hashes_agree_with_hashlib(shared_engines, macro_project):
    rows = shared_engines.query_spark("select * from moments.hashes")
    assert len(rows) == 4096
    for unit in {row.unit for row in rows}:
        cluster = hashing.compute_cluster(unit, 65536, KEY, ())
        weights = hashing.compute_unit_weights(unit, 1024, "poisson", KEY, ())
        for row in rows:
            assert row.unit != unit or (row.cluster, row.weight) == (cluster, weights[row.subset])


def test_text_times_are_read_as_on_duckdb(shared_engines, macro_project):
    expected = {text: pd.Timestamp(utc).value // 1000 for text, utc in READABLE_TIMES.items()}
    rows = shared_engines.query_spark("select * from moments.times")
    assert dict(rows) == expected | dict.fromkeys(UNREADABLE_TIMES)


def test_seeds_give_the_same_definitions_as_on_duckdb(shared_engines, macro_project, tmp_path):
    project = Project(
        tmp_path, ["assignments", "events"], list(SEED_FILES), {"seeds": {"+fast": False}}
    )
    write_seed_files(project)
    project.dbt("seed")
    project.dbt("run", "--select", *STAGING_MODELS)
    for model in STAGING_MODELS:
        rows = shared_engines.query_spark(f"select * from moments.{model} order by all")
        assert [row.asDict(recursive=True) for row in rows] == project.sql(
            f"from {model} order by all nulls first"
        )
