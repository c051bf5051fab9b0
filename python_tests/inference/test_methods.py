"""The four methods against scipy, statsmodels and tea-tasting on linked rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import tea_tasting as tt
from hypothesis import given, settings
from hypothesis import strategies as st
from inference.builders import build_comparison, build_frame, build_population, estimate
from scipy import stats

from benchmarks.calibration.simulated_store import define_experiment
from unlinked.experiments.domain.definitions import MetricDefinition, RandomizedDesign
from unlinked.experiments.domain.series import SubsetSeries
from unlinked.experiments.estimators.covariates import get_covariate_limit
from unlinked.experiments.estimators.least_squares import fit_regression

RATIO = MetricDefinition("order_value", denominator="orders")
WEIGHTS = {
    "poisson": lambda rng, shape: rng.poisson(1, shape),
    "half_sample": lambda rng, shape: rng.integers(0, 2, shape),
}


def build_unit_subsets(weights, totals, unweighted_count=0):
    unweighted = np.array([float(unweighted_count)])
    return SubsetSeries(weights[None], totals[None, None], None, np.zeros((1, 1)), unweighted)


def assert_matches_t_test(row, oracle):
    assert row.p_value == pytest.approx(oracle.pvalue)
    assert row.degrees_of_freedom == pytest.approx(oracle.df)
    assert (row.ci_lower, row.ci_upper) == pytest.approx(oracle.confidence_interval())


def test_equal_allocations_get_welchs_test_whatever_the_counts():
    rng = np.random.default_rng(0)
    control, treatment = 3 * rng.lognormal(size=64), rng.lognormal(size=32)
    row = estimate((build_population(control), build_population(treatment)))
    assert_matches_t_test(row, stats.ttest_ind(treatment, control, equal_var=False))


@pytest.mark.parametrize(("small_arm_scale", "is_student"), [(0.3, True), (3, False)])
def test_unequal_arms_get_the_larger_of_welchs_and_students_variance(small_arm_scale, is_student):
    rng = np.random.default_rng(1)
    control, treatment = rng.normal(5, 1, 1024), rng.normal(5, small_arm_scale, 128)
    row = estimate((build_population(control), build_population(treatment)), is_equal=False)
    oracle = stats.ttest_ind(treatment, control, equal_var=is_student)
    assert row.std_error == pytest.approx(row.effect / oracle.statistic, rel=1e-3)
    assert row.degrees_of_freedom == pytest.approx(oracle.df)


def test_cluster_variance_is_unbiased_with_very_unequal_clusters():
    rng, clusters = np.random.default_rng(2), np.repeat(np.arange(4), [70, 15, 10, 5])
    rows = build_frame(
        build_comparison([build_population(arm, clusters) for arm in rng.normal(5, 2, (2, 100))])
        for _ in range(3000)
    )
    assert (rows.unadjusted_std_error**2).mean() == pytest.approx(2 * 4 / 100, rel=0.04)


def test_a_conversions_variance_is_exact_with_few_clusters():
    rng = np.random.default_rng(3)
    arms = rng.random((2, 2000)) < [[0.1], [0.13]]
    pair = [build_population(arm, np.arange(2000) % 4) for arm in arms]
    row = estimate(pair, metric=MetricDefinition("converted", "conversion"))
    assert_matches_t_test(row, stats.ttest_ind(*arms[::-1].astype(float), equal_var=False))
    assert row.privacy_cost == pytest.approx(0, abs=1e-9)


def test_a_ratio_matches_tea_tasting():
    rng = np.random.default_rng(4)
    orders = rng.poisson(2, (2, 256))
    revenue = orders * rng.lognormal([[3], [3.1]], 0.5, (2, 256))
    row = estimate(
        [build_population(parts) for parts in zip(revenue, orders, strict=True)], metric=RATIO
    )
    linked = pd.DataFrame(
        {"variant": np.repeat([0, 1], 256), "revenue": revenue.ravel(), "orders": orders.ravel()}
    )
    oracle = tt.RatioOfMeans("revenue", "orders").analyze(linked, 0, 1, "variant")
    assert (row.effect, row.p_value) == pytest.approx((oracle.effect_size, oracle.pvalue))


def test_a_randomized_design_is_inverted():
    answers = [np.array([np.arange(128) < yes, np.ones(128)]) for yes in (48, 80)]
    metric = replace(RATIO, design=RandomizedDesign(offset=0.25, slope=0.5, epsilon=1.1))
    pair = [build_population(arm) for arm in answers]
    row, raw = estimate(pair, metric=metric), estimate(pair, metric=RATIO)
    assert (row.control_mean, row.treatment_mean, row.epsilon) == pytest.approx((0.25, 0.75, 1.1))
    assert row.std_error == pytest.approx(2 * raw.std_error)


@pytest.mark.parametrize("covariate_count", [0, 1, 3])
def test_least_squares_matches_statsmodels(covariate_count):
    rng = np.random.default_rng(covariate_count)
    x, weights = rng.normal(size=(3, covariate_count, 200)), rng.uniform(5, 50, (3, 200))
    y = rng.lognormal(size=(3, 2, 200)) + x.sum(1, keepdims=True)
    fit = fit_regression(y, weights, x, np.ones((3, covariate_count), bool))
    for row in range(3):
        design = np.column_stack([np.ones(200), x[row].T])
        for output in range(2):
            oracle = sm.WLS(y[row, output], design, weights[row]).fit(cov_type="HC2")
            assert fit.intercepts[row, output] == pytest.approx(oracle.params[0])
            assert fit.slopes[row, output] == pytest.approx(oracle.params[1:])
            assert np.linalg.norm(fit.scores[row, output]) == pytest.approx(oracle.bse[0])
            assert fit.degrees_of_freedom[row] == oracle.df_resid


def test_adjustment_is_a_regression_with_common_slopes_and_drops_a_repeated_covariate():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(2, 2, 256))
    y = 5 + x.sum(axis=1) + rng.normal([[0], [0.3]], 1, (2, 256))
    pair = [build_population(y[arm], covariates=[*x[arm], 2 * x[arm, 0]]) for arm in range(2)]
    row = estimate(pair, method="regression_adjusted")
    treated, centred = np.repeat([0.0, 1.0], 256), np.hstack(x) - np.hstack(x).mean(1)[:, None]
    design = sm.add_constant(np.column_stack([treated, *centred]))
    oracle = sm.OLS(y.ravel(), design).fit(cov_type="HC2")
    assert row.is_primary and row.covariates == "x0|x1"
    assert row.effect == pytest.approx(oracle.params[1])
    assert row.std_error == pytest.approx(oracle.bse[1])


def test_covariates_never_exceed_an_eighth_of_the_clusters():
    assert [get_covariate_limit(k, 1) for k in (4, 8, 64, 128, 256, 65_536)] == [0, 1, 1, 2, 4, 4]
    assert [get_covariate_limit(k, 2) for k in (8, 16)] == [1, 2]


@pytest.mark.parametrize(("scale", "shift", "max_rate"), [(1.0, 3.0, 0.965), (1.5, 0.0, 0.975)])
def test_adjusted_effect_and_lift_cover_when_the_covariate_predicts_well(scale, shift, max_rate):
    """Where the arms' slopes differ by half, the common slope's interval for lift errs wide."""
    rng, clusters = np.random.default_rng(6), np.arange(640) % 16

    def generate_comparison():
        x = rng.gamma(2, 2, (2, 640))
        y = (x + rng.normal(0, 0.2, x.shape)) * [[1], [scale]] + [[0], [shift]]
        return build_comparison([build_population(y[arm], clusters, x[arm]) for arm in range(2)])

    rows = build_frame(generate_comparison() for _ in range(2000)).query("is_primary")
    effect = 4 * (scale - 1) + shift
    for interval, truth in [("ci", effect), ("lift_ci", effect / 4)]:
        is_covered = (rows[f"{interval}_lower"] < truth) & (truth < rows[f"{interval}_upper"])
        assert 0.935 <= is_covered.mean() <= max_rate


def test_ivw_is_the_weighted_regression_of_paired_differences():
    rng = np.random.default_rng(7)
    digests = [rng.integers(0, 64, 3000), rng.integers(0, 32, 600)]
    daily = [rng.normal(3, rng.lognormal(0, 0.5, len(arm)), (14, len(arm))) for arm in digests]
    x, squares = [days.sum(axis=0) for days in daily], [(days**2).sum(axis=0) for days in daily]
    y = [0.3 * before + rng.normal(size=before.shape) for before in x]
    row = estimate(list(map(build_population, y, digests, x, squares, strict=True)), method="ivw")

    def add_up(values):
        return np.array([np.bincount(d % 32, v) for d, v in zip(digests, values, strict=True)])

    n = add_up([np.ones(len(arm)) for arm in digests])
    both = n.sum(axis=0)
    v = add_up(squares).sum(0) / both - (add_up(x).sum(0) / both) ** 2 / 14
    weights = n.prod(axis=0) / both / ((v + np.average(v, weights=both)) / 2)
    gaps, covariate_gaps = (np.diff(add_up(values) / n, axis=0)[0] for values in (y, x))
    oracle = sm.WLS(gaps, sm.add_constant(covariate_gaps), weights).fit(cov_type="HC2")
    assert (row.effect, row.std_error) == pytest.approx((oracle.params[0], oracle.bse[0]))
    assert row.degrees_of_freedom == pytest.approx(30)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_bootstrap_with_unit_weights_matches_the_linked_interval(weights):
    rng = np.random.default_rng(8)
    arms, pair = rng.gamma(2, 1, (2, 1024)), []
    for values in arms:
        drawn = WEIGHTS[weights](rng, (1024, 4096)).astype(float)
        subsets = build_unit_subsets(drawn.sum(axis=0), values @ drawn)
        pair.append(build_population(values, np.arange(1024) % 16, subsets=subsets))
    row = estimate(pair, method="bootstrap")
    linked = np.array(stats.ttest_ind(*arms[::-1], equal_var=False).confidence_interval())
    std_error = np.hypot(*stats.sem(arms, axis=1))
    assert row.std_error == pytest.approx(std_error, rel=0.03)
    percentiles = row[["percentile_ci_lower", "percentile_ci_upper"]].to_numpy(float)
    lifts = row[["percentile_lift_ci_lower", "percentile_lift_ci_upper"]].to_numpy(float)
    assert percentiles == pytest.approx(linked, abs=0.15 * std_error)
    assert lifts == pytest.approx(percentiles / arms[0].mean(), abs=0.1 * std_error)
    strict = estimate(pair, method="bootstrap", experiment=define_experiment("x", alpha=0.0001))
    assert np.isnan(strict.percentile_ci_lower) and strict.ci_lower < row.ci_lower


@pytest.mark.parametrize("weights", WEIGHTS)
def test_bootstrap_over_clusters_repeats_their_variance_and_degrees_of_freedom(weights):
    rng = np.random.default_rng(9)
    clusters, drawn, pair = np.arange(1600) % 16, WEIGHTS[weights](rng, (16, 8192)), []
    for values in rng.gamma(2, 1, (2, 1600)):
        unit_weights = drawn[clusters].astype(float)
        subsets = SubsetSeries(unit_weights.sum(0)[None], (values @ unit_weights)[None, None], 16)
        pair.append(build_population(values, clusters, subsets=subsets))
    row, plain = estimate(pair, method="bootstrap"), estimate(pair)
    assert row.std_error == pytest.approx(plain.std_error, rel=0.02)
    assert row.degrees_of_freedom == pytest.approx(plain.degrees_of_freedom, rel=0.02)


def test_units_whose_weights_were_not_stored_do_not_shrink_the_variance():
    rng = np.random.default_rng(10)
    values = np.where(np.arange(1024) < 100, 0, rng.normal(10, 1, 1024))
    drawn = rng.poisson(1, (1024, 4096)).astype(float)
    weights = drawn[100:].sum(axis=0) + 100
    subsets = build_unit_subsets(weights, values @ drawn, unweighted_count=100)
    row = estimate([build_population(values, subsets=subsets)] * 2, method="bootstrap")
    assert 0.95 < row.std_error**2 / (2 * stats.sem(values) ** 2) < 1.15


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 2**32))
def test_the_pooled_bound_is_never_below_the_linked_error(seed):
    rng = np.random.default_rng(seed)
    daily = rng.normal(size=(5, 5)) @ rng.lognormal(size=(5, 32)) * (rng.random((5, 32)) < 0.7)
    errors = stats.sem(daily[:2], axis=1)
    arm = build_population(daily[2:].sum(axis=0), pooled_std_errors=np.array([[errors.sum()]]))
    arm = replace(arm, totals=np.array([[daily.sum()]]))
    linked_error = np.sqrt(2) * stats.sem(daily.sum(axis=0))
    assert estimate([arm, arm]).std_error >= linked_error * (1 - 1e-9)


def test_phases_are_averaged_with_harmonic_weights():
    rng = np.random.default_rng(11)
    phases = [(rng.normal(9, 1, 512), rng.normal(10, 3, 64)), rng.normal([[2], [5]], 1, (2, 256))]
    row = estimate(*([build_population(arm) for arm in phase] for phase in phases))
    weights = np.array([512 * 64 / 576, 128])
    weights /= weights.sum()
    effects = [treatment.mean() - control.mean() for control, treatment in phases]
    variances = [
        stats.sem(control) ** 2 + stats.sem(treatment) ** 2 for control, treatment in phases
    ]
    assert row.effect == pytest.approx(weights @ effects)
    assert row.std_error == pytest.approx(np.sqrt(weights**2 @ variances))
    assert (row.control_units, row.treatment_units, row.status) == (768, 320, "ok")


def test_a_phase_without_a_denominator_is_left_out():
    rng = np.random.default_rng(12)
    first = [build_population([rng.gamma(9, 1, 64), np.ones(64)]) for _ in range(2)]
    second = [build_population(np.zeros((2, 16)))] * 2
    both, alone = estimate(first, second, metric=RATIO), estimate(first, metric=RATIO)
    assert (both.effect, both.std_error) == pytest.approx((alone.effect, alone.std_error))
