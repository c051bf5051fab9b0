"""Identities, percentile caps, text filters, changed definitions and plans, on Spark."""

import pandas as pd
import pytest
from metrics.daily_runs import assert_matches_oracle, fetch_results
from support import oracle
from support.datasets import generate_dataset, get_date, get_time
from support.project import EXPERIMENT_ROLES

pytestmark = pytest.mark.spark

METRICS = [
    {"metric": "revenue", "event_name": "buy", "aggregation": "sum", "cap": "p80"},
    {"metric": "app", "event_name": "buy", "aggregation": "count"},
]


@pytest.fixture
def linked_engines(engines):
    path = "models/my_identities.sql"
    engines.spark.write(path, f"select * from parquet.`{engines.raw_directory / 'identities'}`")
    yield engines
    (engines.spark.directory / path).unlink()


def test_an_experiments_changes_give_the_oracles_results(linked_engines):
    engines, dataset = linked_engines, generate_dataset(newcomers=(900, 60, 60), late=0.1)
    events = dataset["events"]
    events["path"] = pd.Series(["/app/cart", "/web", None]).take(events.index % 3).to_numpy()
    devices = events.unit_id.drop_duplicates().sort_values().head(200)
    events["unit_id"] = events.unit_id.mask(
        events.unit_id.isin(devices), "account" + events.unit_id
    )
    links = pd.DataFrame({"alias_id": "account" + devices, "unit_id": devices})
    links.loc[-1] = ["unit-898", "unit-899"]
    dataset |= {"identities": links.assign(loaded_at=get_time(2)), "metrics": pd.DataFrame(METRICS)}
    inputs = {role: f"my_{role}" for role in (*EXPERIMENT_ROLES, "identities")}
    settings = {"inputs": inputs, "event_retention_days": 30}
    engines.load(**dataset)
    engines.spark.on_spark("run", "-s", "+unlinked_store", through=get_date(2), **settings)

    planned = {"experiment_id": "next", "starts_on": get_date(20), "goal_metrics": "app"}
    variants = dataset["variants"]
    changes = {
        "metrics": dataset["metrics"].assign(event_filter=[None, "path starts with /app"]),
        "experiments": pd.concat(
            [dataset["experiments"].assign(segment_by="device"), pd.DataFrame([planned])]
        ),
        "variants": pd.concat([variants, variants.assign(experiment_id="next")]),
    }
    engines.load(**changes)
    outcome = engines.spark.on_spark("run", through=get_date(3), **settings)
    assert "restating metric app" in outcome.log

    engines.read_spark_tables()
    results = fetch_results(engines.spark)
    assert len(results) == len(METRICS) and set(results.status) == {"ok"}
    for _, result in results.iterrows():
        assert_matches_oracle(result, dataset | changes, get_date(3))
    assert {"cap": results.cap_value["exp", "revenue"]} == oracle.compute_caps(dataset, "revenue")
    segments = engines.spark.frame("from metric_moments where segment_name = 'device'")
    assert set(segments.measured_from.dt.date.dropna()) == {get_date(1)}
    assert len(engines.spark.sql("from experiment_plans where power > 0")) == 8
