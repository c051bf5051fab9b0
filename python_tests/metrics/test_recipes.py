"""Runs the recipes of docs/metrics.md with the retention that the page gives them."""

import io
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from metrics.daily_runs import assert_matches_oracle, fetch_results
from support.datasets import generate_dataset, get_date
from support.project import CHECKOUT

LAST_DAY = 10
SETTING = "unlinked_event_retention_days"
RECIPES = [
    (pd.read_csv(io.StringIO(seed), dtype=str), yaml.safe_load(setting)[SETTING] if setting else {})
    for seed, setting in re.findall(
        r"```csv\n(.*?)```\s*(?:```yaml\n(.*?)```)?",
        (CHECKOUT / "docs/metrics.md").read_text(),
        re.S,
    )
]


@pytest.fixture(scope="module")
def dataset():
    rng = np.random.default_rng(0)
    dataset = generate_dataset(
        newcomers=(2000, *[100] * (LAST_DAY - 1)), rate=2.5, segment_by="device"
    )
    size = len(dataset["events"])
    shares = {"page_view": 0.6, "add_to_cart": 0.15, "checkout": 0.12, "purchase": 0.1}
    names = rng.choice([*shares, "refund"], size, p=[*shares.values(), 0.03])
    dataset["events"] = dataset["events"].assign(
        event_name=names,
        value=np.where(names == "refund", -10, 10) * dataset["events"].value,
        platform=rng.choice(["ios", "android", "web"], size),
        latency_ms=rng.lognormal(5, 0.4, size),
    )
    return dataset | {"metrics": pd.concat([seed for seed, _ in RECIPES], ignore_index=True)}


@pytest.fixture
def project(metrics_project, dataset):
    metrics_project.reset()
    metrics_project.load(**dataset)
    return metrics_project


def test_recipes_match_the_oracle_and_work_with_every_method(project, dataset):
    policy = pd.DataFrame([setting for _, setting in RECIPES]).max().astype(int).to_dict()
    project.dbt("run", through=get_date(LAST_DAY), event_retention_days=policy)
    results = fetch_results(project)
    assert len(results) == len(dataset["metrics"]) == 8
    for _, result in results.iterrows():
        assert_matches_oracle(result, dataset, get_date(LAST_DAY))
        assert result.status_severity in ("ok", "info"), result.status

    rows = project.frame("from experiment_results where segment_value <> 'other'")
    assert set(rows.groupby(["metric", "segment_value"]).size()) == {4}
    assert set(rows.segment_value) == {"all", "phone", "desk"}
    assert ((rows.ci_lower < rows.effect) & (rows.effect < rows.ci_upper)).all()


def test_blocked_metrics_are_reported_with_their_fix(project, dataset):
    """Under the default policy, a recipe's error gives the setting that the page documents."""
    invalid = {
        "number with a unit": {"window_end": "7"},
        "Compare it with a number": {"event_filter": "platform >= 1.10.0"},
        "no latency column": {"value_column": "latency"},
        "not in the experiments input": {"experiment_id": "epx"},
    }
    rows = pd.DataFrame(
        {"metric": cause, "event_name": "purchase", "aggregation": "sum"} | cells
        for cause, cells in invalid.items()
    )
    project.load(
        metrics=pd.concat([dataset["metrics"], rows]),
        experiments=dataset["experiments"].assign(goal_metrics="app_order_value|typo"),
    )
    statuses = project.dbt("run", through=get_date(2), check=False).statuses
    assert [name for name, status in statuses.items() if status != "success"] == ["unlinked_holds"]
    assert project.sql("select decision from experiment_decisions") == [{"decision": "unhealthy"}]
    holds = project.frame("from unlinked_run_report where is_hold").set_index("metric").message
    assert "goal_metrics names typo" in holds["typo"]
    for cause in invalid:
        assert cause in holds[cause]
    for seed, setting in RECIPES:
        if setting:
            suggested = re.search(f"`({SETTING}.*?)`", holds[seed.metric[0]])[1]
            assert yaml.safe_load(suggested)[SETTING] == setting
        else:
            assert seed.metric[0] not in holds
