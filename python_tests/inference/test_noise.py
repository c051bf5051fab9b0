"""Estimates under the default noise, through the real models, against linked rows.

The key fixes the clusters, so only the noise differs between builds.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.project import Project

from benchmarks.calibration.linked import analyze_linked_arms
from benchmarks.calibration.populations import PRE_PERIOD_DAYS, generate_shoppers
from benchmarks.calibration.simulated_store import (
    STARTS_ON,
    Layout,
    calibrate_noise,
    choose_cluster_counts,
    sum_experiment,
)
from benchmarks.calibration.simulation import METRICS
from unlinked.experiments.domain.definitions import WHOLE_EXPERIMENT, Segment

DAY_COUNT = 21
FIRST_TIME = pd.Timestamp(STARTS_ON)
STREAM_COUNT = 10


def generate_arms(rng, enrollment_days, day_count, daily_rate=0.3):
    is_in_segment = np.arange(len(enrollment_days)) % 2 == 0
    return [
        replace(
            generate_shoppers(rng, enrollment_days, day_count, daily_rate),
            is_in_segment=is_in_segment,
        )
        for _ in range(2)
    ]


def load_project(directory, experiments, streams, metrics):
    """`streams` has both arms' purchases by experiment and event name. Units are not shared."""
    assignments, events = {}, []
    for (experiment_id, event_name), arms in streams.items():
        for variant, arm in zip("ab", arms, strict=True):
            prefix = f"{experiment_id}:{variant}:"
            unit_ids = np.char.add(prefix, np.arange(len(arm.enrollment_days)).astype(str))
            assignments[prefix] = pd.DataFrame(
                {
                    "experiment_id": experiment_id,
                    "variant": variant,
                    "unit_id": unit_ids,
                    "plan": np.where(arm.is_in_segment, "paid", "free"),
                    "assigned_at": FIRST_TIME + pd.to_timedelta(arm.enrollment_days, "D"),
                }
            )
            times = FIRST_TIME + pd.to_timedelta(arm.days, "D") + pd.Timedelta(hours=12)
            rows = {"unit_id": unit_ids[arm.units], "value": arm.amounts, "occurred_at": times}
            events.append(pd.DataFrame(rows).assign(event_name=event_name))
    experiments = pd.DataFrame(experiments)
    project = Project(directory)
    project.load(
        experiments=experiments.assign(starts_on=STARTS_ON, pre_period_days=PRE_PERIOD_DAYS),
        variants=experiments[["experiment_id"]].merge(
            pd.DataFrame({"variant": ["a", "b"], "is_control": [True, False], "allocation": 0.5}),
            how="cross",
        ),
        metrics=pd.DataFrame(metrics),
        assignments=pd.concat(assignments.values()).assign(loaded_at=lambda a: a.assigned_at),
        events=pd.concat(events).assign(loaded_at=lambda rows: rows.occurred_at),
    )
    return project


def build_model(project, model, day_count):
    through = (FIRST_TIME + pd.Timedelta(days=day_count - 1)).date()
    project.dbt("run", "--select", model, through=through, event_retention_days=90)


@pytest.fixture(scope="module")
def streams():
    rng = np.random.default_rng(0)
    streams = {
        ("daily", "spend0"): generate_arms(rng, np.arange(DAY_COUNT).repeat(399), DAY_COUNT),
        ("at_once", "spend0"): generate_arms(rng, np.zeros(2_000, int), DAY_COUNT, 0.05),
    }
    for number in range(10):
        enrollment_days = np.sort(rng.integers(0, DAY_COUNT, 200))
        for index in range(STREAM_COUNT):
            arms = generate_arms(rng, enrollment_days, DAY_COUNT)
            streams[f"accounts{number}", f"spend{index}"] = arms
    return streams


@pytest.fixture(scope="module")
def project(tmp_path_factory, streams):
    experiments = [
        {"experiment_id": name, "segment_by": "plan" if name == "daily" else None}
        for name in dict.fromkeys(name for name, _ in streams)
    ]
    metrics = [
        {"metric": f"spend{index}", "event_name": f"spend{index}", "aggregation": "sum"}
        for index in range(STREAM_COUNT)
    ]
    project = load_project(tmp_path_factory.mktemp("noise"), experiments, streams, metrics)
    build_model(project, "+experiment_results +cluster_moments", DAY_COUNT)
    return project


@pytest.fixture(scope="module")
def results(project):
    keys = ["experiment_id", "metric", "segment_value", "method"]
    return project.frame("from experiment_results").set_index(keys).sort_index()


@pytest.mark.parametrize("segment_value", ["all", "paid"])
def test_399_new_units_an_arm_a_day_are_adjusted(streams, results, segment_value):
    arms = [arm.measure() for arm in streams["daily", "spend0"]]
    linked = analyze_linked_arms(arms, is_segment=segment_value != "all")
    row = results.loc["daily", "spend0", segment_value, "regression_adjusted"]
    assert 0.35 < linked["cuped_variance"] / linked["linked_variance"] < 0.65
    assert row.is_primary and row.covariates == "spend0" and row.variance_reduction > 0.2
    assert abs(row.effect - linked["cuped_effect"]) < linked["cuped_variance"] ** 0.5


def test_400_accounts_that_enroll_over_weeks_have_intervals_under_25_percent_wider(
    streams, results
):
    widths = []
    for (experiment_id, metric), arms in streams.items():
        if experiment_id.startswith("accounts"):
            totals = [arm.measure().outcome.sum_by_unit(200) for arm in arms]
            lower, upper = stats.ttest_ind(*totals, equal_var=False).confidence_interval()
            row = results.loc[experiment_id, metric, "all", "cluster"]
            widths.append((row.ci_upper - row.ci_lower) / (upper - lower))
    assert len(widths) == 100 and 0.95 < np.median(widths) < 1.25


def test_a_standard_error_follows_from_the_stored_cells(project, streams, results):
    cells = project.frame("""
        select
            variant, cluster % 16, sum(units) as units, sum(total) as total,
            sum(noise_variance) as noise_variance
        from cluster_moments
        where experiment_id = 'at_once' and (metric = 'spend0' and period = 'outcome' or units > 0)
        group by all
    """)
    assert cells.noise_variance.nunique() == 1 and cells.noise_variance.min() > 0
    variances = []
    for (_, arm), purchases in zip(
        cells.groupby("variant"), streams["at_once", "spend0"], strict=True
    ):
        sizes, unit_count = arm.units.to_numpy(float), arm.units.sum()
        # Each row takes a cell's share of the sum of all cells from that cell.
        centring = np.eye(len(arm)) - sizes[:, None] / unit_count
        weights = 1 / (1 - sizes / unit_count) / unit_count**2
        spread = weights @ (centring @ arm.total.to_numpy()) ** 2
        noise = weights @ centring**2 @ arm.noise_variance.to_numpy()

        outcome, daily = purchases.measure().outcome, np.zeros((DAY_COUNT, 2_000))
        daily[outcome.days, outcome.units] = outcome.values[0]
        independent = (stats.sem(daily, axis=1) ** 2).sum()
        error = noise / np.sqrt(len(arm) - 1)
        margin = min(0.55 + 0.08 * np.log(1 + 4 * error / independent), 1.2) * error
        variances.append(min(max(independent, spread - noise + margin), spread))
    row = results.loc["at_once", "spend0", "all", "cluster"]
    assert row.std_error == pytest.approx(np.sqrt(sum(variances)), rel=1e-9)


def test_the_simulated_store_has_the_noise_and_clusters_of_the_real_one(tmp_path):
    rng, day_count = np.random.default_rng(1), 2
    sizes = {
        "default": {"declared_size": None},
        "poisson": {"declared_size": 32, "weights": "poisson"},
        "half_sample": {"declared_size": 32, "weights": "half_sample"},
    }
    streams = {
        (name, "buy"): generate_arms(rng, np.arange(day_count).repeat(2_000), day_count)
        for name in sizes
    }
    experiments = [
        {"experiment_id": name, "segment_by": "plan", "weights": fields.get("weights")}
        | dict.fromkeys(["clusters", "subsets"], fields["declared_size"])
        for name, fields in sizes.items()
    ]
    metrics = [
        {"metric": "Mean", "event_name": "buy", "aggregation": "sum"},
        {"metric": "Conversion", "event_name": "buy", "aggregation": "conversion"},
    ]
    project = load_project(tmp_path, experiments, streams, metrics)
    for day in range(day_count):
        build_model(project, "+unlinked_store", day + 1)

    rows = project.sql("""
        select * exclude (weights) from unlinked_store
        where kind = 'moments' and variant = 'a' and segment_value in ('all', 'paid')
    """)
    assert len(rows) == 24
    for row in rows:
        segment = WHOLE_EXPERIMENT if row["segment_name"] == "all" else Segment("plan", "paid")
        fields = sizes[row["experiment_id"]]
        layout = Layout(day_count, METRICS[row["metric"]], segment=segment, **fields)
        arms = [arm.measure(row["metric"]) for arm in streams[row["experiment_id"], "buy"]]
        sums = sum_experiment(rng, [arms], layout)
        period = "pre_period" if row["period"] == "pre" else "outcome"
        noise = calibrate_noise(sums, period, layout, metric_rho=1)
        stored = [row[f"{kind}noise_variance"] or 0 for kind in ("", "square_", "subset_")]
        assert stored == pytest.approx([variances.item() for variances in vars(noise).values()])
        assert row["clusters"] == choose_cluster_counts(sums, layout, metric_rho=1).item()
