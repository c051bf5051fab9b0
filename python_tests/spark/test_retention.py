"""Purging and partial reads on Spark, which can't roll a delete back."""

import pytest
from support.datasets import generate_dataset, get_date

pytestmark = pytest.mark.spark

# Plain Parquet has no `delete`, so the test's delete empties the table.
TRUNCATE_EVENTS = """
{% macro truncate_events() %}
    {% set table = api.Relation.create(schema="moments", identifier="raw_events") %}
    {% set options = {"tables": [table], "label": "raw_events", "confirm": true} %}
    {% do unlinked.purge_partitions(unlinked.plan_purge(), options, truncate_table, table) %}
    {% do unlinked.release_all() %}
{% endmacro %}

{% macro truncate_table(selection, is_executed, table) %}
    {% set row_count = unlinked.count_rows(table) %}
    {% if is_executed %} {% do run_query("truncate table " ~ table) %} {% endif %}
    {{ return(row_count) }}
{% endmacro %}
"""


@pytest.fixture
def table_engines(engines):
    engines.spark.write("models/my_events.sql", "select * from moments.raw_events")
    engines.spark.write("macros/truncate_events.sql", TRUNCATE_EVENTS)
    yield engines
    engines.spark.read_from(engines.raw_directory)


def test_a_purge_folds_the_day_and_an_empty_run_changes_nothing(table_engines):
    engines, dataset = table_engines, generate_dataset(newcomers=(200,), pre_period_days=0)
    settings = {"through": get_date(1)}
    events = dataset["events"]
    events = events[events.loaded_at.dt.date == get_date(1)]
    engines.load(**dataset | {"events": events, "metrics": dataset["metrics"][:1]})
    engines.query_spark("create schema moments")
    engines.query_spark(
        "create table moments.raw_events using parquet"
        f" as select * from parquet.`{engines.raw_directory / 'events'}`"
    )

    def count_rows(relation):
        return engines.query_spark(f"select count(*) from moments.{relation}")[0][0]

    def read_totals():
        return engines.query_spark(
            "select total from moments.unlinked_store where kind = 'moments' order by moment_id"
        )

    engines.spark.on_spark("run", "-s", "+unlinked_store", **settings)
    totals = read_totals()
    assert len(totals) == 2 and count_rows("unlinked_store_pending") > 0

    outcome = engines.spark.on_spark("run", "-s", "unlinked_store", "--empty", check=False)
    assert "--empty hides rows" in outcome.log

    purge = ("run-operation", "unlinked.purge", "--args")
    arguments = "{table: moments.raw_events, confirm: true}"
    assert "can't delete rows" in engines.spark.on_spark(*purge, arguments, check=False).log
    outcome = engines.spark.on_spark(*purge, "{table: moments.raw_events}", **settings)
    assert f"would delete {len(events)} rows" in outcome.log
    assert count_rows("raw_events") == len(events)

    engines.spark.on_spark("run-operation", "truncate_events", **settings)
    assert count_rows("raw_events") == count_rows("unlinked_store_pending") == 0
    logged = engines.query_spark("select sum(row_count) from moments.unlinked_purge_log")
    assert logged[0][0] == len(events) and read_totals() == totals
