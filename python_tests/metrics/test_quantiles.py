"""Quantiles of tied values, zeros and timeouts, with a purge between two days."""

import numpy as np
import pandas as pd
import pytest
from metrics.daily_runs import run_daily
from support.datasets import generate_dataset, get_time

ARM_SIZE = 1000


def generate_values(rng):
    """By metric: its level, and the values of the control and the treatment on one day."""

    def draw_latencies(count):
        return rng.lognormal(np.log(250), 0.4, count).round()

    distances = np.repeat([719, 733, 762, 828, 872, 888, 944, 1020], [9, 8, 14, 12, 11, 10, 16, 20])
    return {
        "zeros": (0.5, *([0] * 701 + [50] * 290 + [*range(n, n + 9)] for n in (1, 11))),
        "timeouts": (0.95, draw_latencies(1000), [*draw_latencies(929), *[30_000] * 71]),
        "constant": (0.5, [1004] * 1000, [1003] * 1000),
        "distances": (0.5, distances.repeat(10), distances.repeat(10)),
        "negative": (0.25, *-rng.lognormal(3, 0.1, (2, 1000))),
        "sparse": (0.9, *rng.lognormal(3, 1, (2, 80))),
    }


@pytest.fixture(scope="module")
def linked():
    rng = np.random.default_rng(0)
    return pd.concat(
        pd.DataFrame(
            {"value": values, "unit_id": 2 * rng.permutation(ARM_SIZE)[: len(values)] + arm}
        ).assign(
            event_name=name, quantile_level=level, variant="ab"[arm], occurred_at=get_time(day, 12)
        )
        for day in (1, 2)
        for name, (level, *arms) in generate_values(rng).items()
        for arm, values in enumerate(arms)
    )


@pytest.fixture(scope="module")
def results(metrics_project, linked):
    dataset = generate_dataset(newcomers=(2 * ARM_SIZE,), pre_days=0, segment_by="device")
    dataset["assignments"] = dataset["assignments"].assign(
        unit_id=range(2 * ARM_SIZE),
        variant=["a", "b"] * ARM_SIZE,
        assigned_at=get_time(1),
        loaded_at=get_time(1),
    )
    metrics = linked[["event_name", "quantile_level"]].drop_duplicates()
    dataset["metrics"] = metrics.assign(metric=metrics.event_name, aggregation="event_quantile")
    dataset["events"] = linked.assign(loaded_at=linked.occurred_at).reset_index(drop=True)
    metrics_project.reset()
    run_daily(metrics_project, dataset, [1, 2])
    rows = metrics_project.frame("from experiment_results where method = 'cluster'")
    return rows.set_index(["segment_value", "metric"]).sort_index()


@pytest.mark.parametrize(
    ("metric", "control", "treatment"),
    [("zeros", 0, 0), ("constant", 1004, 1003), ("distances", 872, 872)],
)
def test_a_repeated_value_comes_back_exactly(results, metric, control, treatment):
    row = results.loc["all", metric]
    assert (row.control_mean, row.treatment_mean) == (control, treatment)
    assert row.ci_lower <= treatment - control <= row.ci_upper


def test_timeouts_at_the_quantile_are_a_certain_harm(results):
    row = results.loc["all", "timeouts"]
    assert row.treatment_mean == 30_000
    assert row.decision_ci_lower > 0


@pytest.mark.parametrize("metric", ["timeouts", "negative", "sparse"])
def test_a_quantile_is_within_a_percent_or_its_interval_and_status_allow_for_it(
    results, linked, metric
):
    row, events = results.loc["all", metric], linked[linked.event_name == metric]
    expected = events.groupby("variant").value.agg(
        np.quantile, row.quantile_level, method="inverted_cdf"
    )
    assert row.ci_lower <= expected.b - expected.a <= row.ci_upper
    if "coarse_quantile" not in str(row.status_codes):
        assert [row.control_mean, row.treatment_mean] == pytest.approx(expected.tolist(), rel=0.01)
    assert metric == "timeouts" or ("coarse_quantile" in str(row.status_codes)) == (
        metric == "sparse"
    )


def test_a_segment_has_noisy_counts_over_the_buckets_of_its_arm(results, metrics_project):
    assert results.treatment_mean["phone", "constant"] == 1003
    records = metrics_project.frame(
        "from unlinked_moments where metric = 'zeros' and variant = 'a'"
    ).set_index("segment_value")
    arm, segment = records.loc["all"], records.loc["phone"]
    assert segment.bucket_lowers.tolist() == arm.bucket_lowers.tolist()
    assert (segment.bucket_events % 1 != 0).all() and not segment.bucket_totals.any()
