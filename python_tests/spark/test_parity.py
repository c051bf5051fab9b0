"""Spark and DuckDB store the same moments, and give the same results."""

import json

import pandas as pd
import pytest
from support import released
from support.datasets import format_in_all_spellings, generate_dataset, get_date
from support.spark_dataset import generate_full_dataset
from support.spark_project import KEY

pytestmark = pytest.mark.spark


def assert_no_secret_in_any_file(directory):
    files = [path for path in directory.rglob("*") if path.is_file()]
    files = [path for path in files if "dbt_packages" not in path.parts]
    assert any(path.name.startswith("shuffle_") and path.stat().st_size for path in files)
    assert any(path.name == "dbt.log" and path.stat().st_size for path in files)
    for path in files:
        content = path.read_bytes()
        assert b"CANARY" not in content, path
        assert KEY.encode() not in content, path


def test_every_kind_of_metric_agrees_and_leaves_no_id_or_key(engines):
    settings = {"timezone": "Asia/Kolkata", "event_retention_days": 30}
    engines.load(**generate_full_dataset())
    engines.duckdb.dbt("run", through=get_date(4), **settings)
    engines.spark.on_spark("run", "--select", "+unlinked_store", through=get_date(2), **settings)
    engines.spark.on_spark("run", "--log-level-file", "debug", through=get_date(4), **settings)
    engines.assert_equal()
    tested = engines.spark.on_spark("test", "--select", "package:unlinked", **settings)
    assert tested.statuses["cluster_totals_reconcile"] == "pass"
    assert_no_secret_in_any_file(engines.spark.directory)
    assert not list(engines.spark.tables.glob("unlinked__*"))


def test_a_retried_insert_is_discarded_and_a_corrected_day_is_restated(engines, monkeypatch):
    """With integer ids and every type of time, in a zone whose rules changed in 2026."""
    from dbt.adapters.spark.session import Cursor

    dataset = generate_dataset(seed=8, newcomers=(900, 40), late=0.1)
    dataset["metrics"] = dataset["metrics"].query("metric == 'revenue'")
    assignments, events = dataset["assignments"], dataset["events"]
    for frame in (assignments, events):
        frame["unit_id"] = (frame.unit_id.str.removeprefix("unit-").astype(int) - 400) * 10**15
    assignments["assigned_at"] = format_in_all_spellings(assignments.assigned_at)
    assignments["loaded_at"] = assignments.loaded_at.dt.date
    events["loaded_at"] = events.loaded_at.dt.tz_localize("UTC")
    engines.load(**dataset)
    settings = {"timezone": "America/Vancouver", "through": get_date(2)}
    engines.duckdb.dbt("run", **settings)

    execute = Cursor.execute

    def execute_with_retry(cursor, sql, *parameters):
        """Spark commits the last day's records, dbt sees an error, and sends them again."""
        execute(cursor, sql, *parameters)
        if "insert into moments.unlinked_store " in sql and "unlinked__new_records" in sql:
            execute(cursor, f"{sql} where batch_date = '{get_date(2)}'")

    with monkeypatch.context() as patch:
        patch.setattr(Cursor, "execute", execute_with_retry)
        engines.spark.on_spark("run", "--select", "+rolled_through", **settings)
    [(rolled_through,)] = engines.query_spark("select * from moments.rolled_through")
    assert rolled_through is None or rolled_through < get_date(2)

    engines.load(events=events.assign(value=events.value * 2))
    arguments = [
        "run-operation",
        "unlinked.restate_day",
        "--args",
        json.dumps({"day": str(get_date(1))}),
    ]
    engines.run_both(*arguments, **settings)
    engines.run_both("run", **settings)
    engines.assert_equal()
    assert engines.query_spark("select current_timezone()")[0][0] == "Asia/Tokyo"

    arguments = [
        "run-operation",
        "unlinked.drop_experiment",
        "--args",
        "{experiment_id: exp, confirm: true}",
    ]
    engines.spark.on_spark(*arguments, **settings)
    assert engines.query_spark("select * from moments.unlinked_batches") == []


def test_a_format_1_store_is_migrated_and_goes_on(engines, tmp_path):
    """With overlapping experiments, and loaded_at as text."""
    inputs = dict(released.generate_inputs())
    inputs["metrics"] = inputs["metrics"][:1]
    for role in ("experiments", "variants", "assignments"):
        inputs[role] = inputs[role].query("experiment_id in ('default', 'declared')")
    released.restore_release(engines.duckdb, "format_1")
    engines.duckdb.sql(
        "delete from unlinked_store"
        " where experiment_id not in ('default', 'declared') or metric <> 'revenue';"
        " drop table cluster_moments; drop table subset_moments; drop table unlinked_readout;"
        f" copy unlinked_store to '{tmp_path}/store.parquet'"
    )
    engines.query_spark("create schema if not exists moments")
    engines.query_spark(
        "create table moments.unlinked_store using parquet"
        f" as select * from parquet.`{tmp_path}/store.parquet`"
    )
    first_new_date = pd.Timestamp(released.get_date(released.STORED_DAY_COUNT + 1))
    events = inputs["events"][inputs["events"].loaded_at >= first_new_date]
    engines.load(**inputs | {"events": events.astype({"loaded_at": str})})
    assert "migrated" in engines.run_both("run", through=released.get_date(4)).log
    engines.assert_equal()

    arguments = ["run-operation", "unlinked.coarsen_store", "--args", "{confirm: true}"]
    engines.run_both(*arguments, through=released.get_date(4))
    engines.duckdb.dbt("run", through=released.get_date(4))
    engines.assert_equal()
