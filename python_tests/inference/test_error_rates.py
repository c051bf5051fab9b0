"""Inputs on which a plain t-test misleads, with the stored cells simulated in numpy."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from inference.builders import build_comparison, build_frame, build_population, estimate

from benchmarks.calibration.populations import generate_converters, generate_pair
from benchmarks.calibration.simulated_store import (
    STARTS_ON,
    Layout,
    define_experiment,
    read_comparisons,
    sum_experiment,
)
from benchmarks.calibration.simulation import (
    CONVERSION,
    DAY_COUNT,
    REVENUE,
    get_rate,
    simulate_converters,
    simulate_split_change,
)
from unlinked.experiments.domain.definitions import MetricDefinition, Segment


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("metric", [CONVERSION, MetricDefinition("orders", "count")])
def test_19_conversions_in_19_000_against_0_in_1_000_are_no_finding(rng, metric):
    pair = [
        build_population(np.arange(size) < count, rng.integers(0, 16, size))
        for size, count in [(19_000, 19), (1_000, 0)]
    ]
    rows = build_frame([build_comparison(pair, metric=metric, is_equal=False)])
    assert (rows.p_value > 0.2).all() and (rows.lift_ci_upper > 0).all()
    assert rows.status_codes.str.startswith("few_contributors").all()


def test_a_conversion_that_few_units_miss_is_not_ok():
    pair = [build_population(np.arange(1024) >= count) for count in (3, 0)]
    assert estimate(pair, metric=CONVERSION).status_codes == "few_contributors"


def test_a_treatment_without_events_has_no_certain_lift():
    pair = [build_population(np.arange(1024) < count) for count in (40, 0)]
    row = estimate(pair, metric=CONVERSION)
    assert row.lift == -1 and -0.75 < row.lift_ci_upper < -0.6


@pytest.mark.parametrize(("rate", "log_sd"), [(0.001, None), (0.02, 2)])
def test_rare_and_heavy_tailed_outcomes_hold_their_level_at_90_10(rng, rate, log_sd):
    rows = simulate_converters(
        rng, 600, 50_000, 0.1, rate, log_sd, ends_on=STARTS_ON + timedelta(DAY_COUNT - 1)
    )
    for _, method_rows in rows.groupby("method"):
        assert get_rate(method_rows[method_rows.is_latest], "is_significant") <= 0.05
        assert get_rate(method_rows, "is_sequential") <= 0.05


def test_an_order_value_with_45_against_5_buyers_is_not_ok_and_decides_nothing(rng):
    pair = []
    for size, buyer_count in [(4_500, 45), (500, 5)]:
        orders = np.arange(size) < buyer_count
        parts = [orders * rng.lognormal(3, 1, size), orders]
        pair.append(build_population(parts, rng.integers(0, 16, size)))
    row = estimate(pair, metric=MetricDefinition("value", denominator="orders"), is_equal=False)
    assert (row.status_codes, row.status_severity) == ("few_ratio_contributors", "warning")
    assert np.isnan(row.decision_ci_lower)


def test_a_negative_mean_that_rises_has_a_positive_lift(rng):
    noise = np.tile([-1, 1], 32)
    row = estimate([build_population(mean + noise) for mean in (-10, -5)])
    assert row.lift == pytest.approx(0.5) and 0.4 < row.lift_ci_lower < 0.5 < row.lift_ci_upper


@pytest.mark.parametrize("seed", range(10))
def test_four_pre_period_units_with_one_outlier_are_not_adjusted_for(seed):
    rng = np.random.default_rng(seed)
    covariates = np.zeros(4_000)
    covariates[rng.choice(4_000, 4, replace=False)] = [20, 30, 40, 50_000]
    pair = [
        build_population(rng.gamma(1, 10, 2_000), rng.integers(0, 16, 2_000), arm)
        for arm in covariates.reshape(2, -1)
    ]
    rows = build_frame([build_comparison(pair)]).set_index("method")
    assert rows.is_primary["cluster"] and rows.covariates.isna().all()


def test_an_outlier_in_a_third_arm_does_not_move_the_adjusted_effect(rng):
    x = rng.gamma(2, 2, (2, 1_600))
    pair = [build_population(arm + rng.normal(size=1_600), np.arange(1_600) % 16, arm) for arm in x]
    alone = build_comparison(pair)
    phase = replace(
        alone.phases[0],
        covariate_means=np.array([[400.0]]),
        covariate_unit_counts=np.array([4_800.0]),
    )
    rows = build_frame([alone, replace(alone, phases=(phase,))]).query("is_primary")
    assert rows.method.eq("regression_adjusted").all() and rows.effect.nunique() == 1


def test_adjustment_stays_primary_and_covers_when_the_covariate_is_unbalanced_by_chance(rng):
    clusters = np.arange(320) % 16

    def generate_comparison():
        x = rng.normal(10, 1, (2, 320))
        # Conditions the draw on a difference of 4 standard errors.
        x += (4 * np.sqrt(2 / 320) - np.diff(x.mean(axis=1))) * [[0], [1]]
        y = x + rng.normal(0, 0.5, x.shape)
        return build_comparison([build_population(y[arm], clusters, x[arm]) for arm in range(2)])

    rows = build_frame(generate_comparison() for _ in range(1_500))
    primary = rows[rows.is_primary]
    assert (primary.method == "regression_adjusted").mean() > 0.99
    assert (primary.p_value > 0.05).mean() == pytest.approx(0.95, abs=0.02)
    assert (rows[rows.method == "cluster"].p_value > 0.05).mean() < 0.2


def test_an_undeclared_drift_from_49_to_51_percent_is_absorbed(rng):
    rows = simulate_split_change(rng, 800, 20_000, (0.49, 0.51), is_declared=False)
    assert get_rate(rows[rows.is_primary], "is_significant") <= 0.07
    assert get_rate(rows[rows.method == "cluster"], "is_significant") > 0.12


def test_a_declared_ramp_holds_its_level_and_is_ok(rng):
    rows = simulate_split_change(rng, 400, 8_000, (0.1, 0.5), is_declared=True)
    primary = rows[rows.is_primary]
    assert get_rate(primary, "is_significant") <= 0.06
    assert abs(primary.lift.mean()) < 0.01 and (primary.status_severity == "ok").mean() > 0.5
    assert primary.status_severity.isin(["ok", "info"]).all()


def test_a_segment_under_twice_the_minimum_group_size_has_no_estimate(rng):
    pair = [build_population(rng.gamma(2, 2, 10), np.arange(10) % 2) for _ in range(2)]
    row = estimate(pair, segment=Segment("country", "other"))
    assert np.isnan([row.effect, row.lift]).all()
    assert (row.status_codes, row.control_units) == ("small_segment", 10)


def test_power_at_the_detectable_lift_is_80_percent_for_a_rare_conversion(rng):
    case = (50_000, 0.5, 0.001, None)
    reported = simulate_converters(rng, 200, *case, is_daily=False).query("is_primary")
    lift = reported.minimum_detectable_lift.median()
    rows = simulate_converters(rng, 1_000, *case, lift, is_daily=False)
    power = (rows[rows.is_primary].decision_ci_lower > 0).mean()
    assert power == pytest.approx(0.8, abs=0.04)


def test_the_segment_test_holds_its_level(rng):
    def generate_arm(days, _):
        arm = generate_converters(rng, days, 1, 0.2, 1)
        return replace(arm, is_in_segment=np.ones(len(days), bool))

    def generate_series(test, size):
        layout = Layout(1, REVENUE, segment=Segment("size", str(size)))
        sums = sum_experiment(rng, [generate_pair(rng, size, 0.5, generate_arm, range(1))], layout)
        [(_, series)] = read_comparisons(rng, [sums], layout, define_experiment(test))
        return series

    series = [generate_series(test, size) for test in range(600) for size in (400, 1_000, 4_000)]
    assert 0.02 < build_frame(series, "segment_test").is_significant.mean() < 0.07
