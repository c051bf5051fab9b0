import math

import pytest
from bi.names import SCRIPT


@pytest.fixture(scope="module")
def run_analysis(published):
    published.dbt("compile", "-s", "resource_type:analysis")
    directory = published.directory / "target/compiled/unlinked"
    return lambda name: published.sql(next(directory.rglob(f"experiment_{name}.sql")).read_text())


def test_decisions_are_exported_although_a_health_test_fails(published):
    assert not published.built.success
    file = next(published.directory.rglob("experiment_decisions.parquet"))
    rows = published.sql("from read_parquet(?, hive_partitioning = false)", [str(file)])
    decisions = {row["experiment_id"]: row["decision"] for row in rows}
    assert decisions == {SCRIPT: "ship", "skewed": "unhealthy"}


def test_time_to_decide_lists_the_goals_that_are_open(run_analysis):
    rows = run_analysis("time_to_decide")
    assert [(row["experiment_id"], row["metric"], row["units"]) for row in rows] == [
        ("skewed", "revenue", 1800)
    ]


def test_methods_are_measured_against_the_cluster_method(run_analysis):
    rows = run_analysis("method_comparison")
    assert len(rows) == 16
    assert [r["relative_std_error"] for r in rows if r["method"] == "cluster"] == [1] * 4


def test_segments_are_compared_in_pairs(run_analysis, published):
    row = next(r for r in run_analysis("segment_differences") if r["metric"] == "revenue")
    one, other = published.sql(
        "from experiment_results where is_primary and experiment_id = ? and metric = 'revenue' "
        "and segment_value in (?, ?) order by segment_value",
        [row["experiment_id"], row["segment_value"], row["compared_with"]],
    )
    error = math.hypot(one["std_error"], other["std_error"])
    assert row["z_score"] == pytest.approx((one["effect"] - other["effect"]) / error)


def test_attention_lists_the_failed_check(run_analysis):
    failed = [row for row in run_analysis("attention") if row["severity"] == "fail"]
    assert ("skewed", "sample_ratio") in [(row["experiment_id"], row["subject"]) for row in failed]
