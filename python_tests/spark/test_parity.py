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


def test_a_crashed_write_is_finished_and_a_corrected_day_is_restated(engines, monkeypatch):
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

    def execute_until_crash(cursor, sql, *parameters):
        """The old store is dropped, and its copy is not yet in its place."""
        if "create table moments.unlinked_store using" in sql and "_rewrite" in sql:
            raise RuntimeError("the driver was lost")
        execute(cursor, sql, *parameters)

    with monkeypatch.context() as patch:
        patch.setattr(Cursor, "execute", execute_until_crash)
        assert "driver was lost" in engines.spark.on_spark("run", check=False, **settings).log
    assert "0 days rolled" in engines.spark.on_spark("run", "-s", "unlinked_store", **settings).log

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

    # Spark's own secret gives noise of the stated variance.
    cells = (
        "select total, noise_variance from moments.cluster_moments"
        " where total is not null order by moment_id, cluster"
    )
    exact = pd.DataFrame(engines.query_spark(cells))[0]
    engines.spark.on_spark(
        "run", "-s", "unlinked_store", "cluster_moments", privacy_rho=2, **settings
    )
    noisy = pd.DataFrame(engines.query_spark(cells))
    assert 0.6 < ((noisy[0] - exact) ** 2 / noisy[1]).mean() < 1.55

    arguments = [
        "run-operation",
        "unlinked.drop_experiment",
        "--args",
        "{experiment_id: exp, confirm: true}",
    ]
    engines.spark.on_spark(*arguments, **settings)
    assert engines.query_spark("select * from moments.unlinked_batches") == []


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_a_released_store_is_migrated_and_goes_on(engines, tmp_path, name):
    """With overlapping experiments, and loaded_at as text."""
    inputs = dict(released.generate_inputs())
    inputs["metrics"] = inputs["metrics"][:1]
    for role in ("experiments", "variants", "assignments"):
        inputs[role] = inputs[role].query("experiment_id in ('default', 'declared')")
    released.restore_release(engines.duckdb, name)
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
