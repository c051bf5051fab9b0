"""What follows from an estimate: intervals, probabilities, statuses and segment tests."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inference.builders import (
    FIRST_DATE,
    build_comparison,
    build_frame,
    build_population,
    estimate,
)
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.oneway import anova_generic
from statsmodels.stats.power import NormalIndPower
from statsmodels.stats.proportion import proportion_effectsize

from benchmarks.calibration.simulated_store import STARTS_ON, define_experiment
from unlinked.experiments.domain.definitions import WHOLE_EXPERIMENT, MetricDefinition, Segment
from unlinked.experiments.domain.series import ArmSummary
from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.experiments.estimators.sequential import compute_alpha_shares
from unlinked.experiments.tables import stacking


def generate_pair(seed=0, means=(10, 10.5), unit_count=256):
    rng = np.random.default_rng(seed)
    return [build_population(rng.normal(mean, 3, unit_count)) for mean in means]


def get_tail_probability(row, interval):
    """The two-sided level that the interval spends."""
    multiplier = (row[f"{interval}_upper"] - row.effect) / row.std_error
    return 2 * stats.t.sf(multiplier, row.degrees_of_freedom)


@pytest.mark.parametrize("sign", [1, -1])
def test_lift_limits_are_where_the_t_test_just_rejects(sign):
    rng = np.random.default_rng(1)
    control, treatment = sign * rng.normal([[2], [3]], 3, (2, 64))
    row = estimate([build_population(control), build_population(treatment)])
    assert row.lift_ci_lower < row.lift < row.lift_ci_upper
    assert row.lift == pytest.approx(row.effect / abs(control.mean()))
    for lift in (row.lift_ci_lower, row.lift_ci_upper):
        oracle = stats.ttest_ind(treatment, (1 + sign * lift) * control, equal_var=False)
        assert abs(oracle.statistic) == pytest.approx(stats.t.isf(0.025, row.degrees_of_freedom))


@pytest.mark.parametrize(("desired_change", "sign"), [("increase", 1), ("decrease", -1)])
def test_chance_to_win_and_expected_loss_integrate_the_posterior(desired_change, sign):
    metric = MetricDefinition("revenue", desired_change=desired_change)
    row = estimate(generate_pair(unit_count=16), metric=metric)
    benefit = stats.t(row.degrees_of_freedom, sign * row.effect, row.std_error)
    assert row.chance_to_win == pytest.approx(benefit.sf(0))
    assert row.expected_loss == pytest.approx(benefit.expect(lambda x: -x, ub=0))


@pytest.mark.parametrize(("desired_change", "sign"), [("increase", 1), ("decrease", -1)])
def test_units_needed_for_a_conversion_match_statsmodels(desired_change, sign):
    arm = build_population(np.arange(8192) < 410)
    row = estimate(
        [arm, arm],
        experiment=define_experiment("test", target_lift=0.3, ends_on=STARTS_ON + timedelta(13)),
        metric=MetricDefinition("converted", "conversion", desired_change=desired_change),
    )
    effect_size = proportion_effectsize(410 / 8192 * (1 + sign * 0.3), 410 / 8192)
    # The first of 14 days has 15% / 13 of alpha, and the last has 75%.
    for column, alpha in (("units_needed", 0.05 * 0.15 / 13), ("units_needed_at_end", 0.05 * 0.75)):
        per_arm = NormalIndPower().solve_power(abs(effect_size), alpha=alpha, power=0.8)
        assert row[column] == pytest.approx(2 * per_arm, rel=0.02)


def test_the_detectable_lift_and_a_guardrails_units_follow_the_decisions_interval():
    metric = MetricDefinition("latency", "event_mean", role="guardrail", non_inferiority_margin=0.1)
    row = estimate(generate_pair(), metric=metric)
    half_width = row.decision_ci_upper - row.effect
    expected_effect = half_width + stats.t.ppf(0.8, row.degrees_of_freedom) * row.std_error
    assert row.minimum_detectable_effect == pytest.approx(expected_effect)
    unit_count = row.control_units + row.treatment_units
    assert row.units_needed == np.ceil(unit_count * (row.minimum_detectable_lift / 0.1) ** 2)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.none() | st.integers(1, 400), min_size=1, max_size=6))
def test_alpha_is_never_overspent_however_the_last_day_changes(last_days):
    shares = compute_alpha_shares(last_days, 2000)
    assert (shares > 0).all()
    assert shares[: last_days[-1]].sum() <= 1 + 1e-12


@pytest.mark.parametrize("planned_days", [1, 14, 365])
def test_the_planned_last_day_has_a_multiplier_below_2_2_which_late_events_keep(planned_days):
    experiment = define_experiment("test", ends_on=STARTS_ON + timedelta(planned_days - 1))
    for day in (planned_days - 1, planned_days + 5):
        row = estimate(generate_pair(), experiment=experiment, day=day)
        assert 1.96 < stats.norm.isf(get_tail_probability(row, "sequential_ci") / 2) <= 2.2


@pytest.mark.parametrize("first_plan", [None, 13, 40])
def test_a_last_day_chosen_after_the_start_does_not_get_the_large_share(first_plan):
    earlier = (first_plan and STARTS_ON + timedelta(first_plan),)
    experiment = define_experiment("x", ends_on=STARTS_ON + timedelta(27), earlier_ends_on=earlier)
    row = estimate(generate_pair(), experiment=experiment, day=27)
    assert get_tail_probability(row, "sequential_ci") < 0.05 / 10


@pytest.mark.parametrize(("role", "test_count"), [("goal", 6), ("guardrail", 2), ("secondary", 2)])
def test_decisions_share_alpha_among_goals_and_variants(role, test_count):
    experiment = define_experiment("test", treatment_count=2, goal_count=3)
    row = estimate(generate_pair(), experiment=experiment, metric=MetricDefinition("m", role=role))
    expected = get_tail_probability(row, "sequential_ci") / test_count
    assert get_tail_probability(row, "decision_ci") == pytest.approx(expected)
    assert row.decision_lift_ci_lower < row.sequential_lift_ci_lower < row.lift_ci_lower


def test_p_values_are_adjusted_within_an_experiment_and_day():
    rows = build_frame(
        build_comparison(
            generate_pair(seed),
            experiment=define_experiment(seed % 2),
            day=seed % 3,
            variant=str(seed),
        )
        for seed in range(24)
    )
    for _, family in rows.groupby(["experiment_id", "as_of_date", "method"]):
        for column, method in [("p_value_adjusted", "holm"), ("q_value", "fdr_bh")]:
            expected = multipletests(family.p_value, method=method)[1]
            assert family[column].to_numpy() == pytest.approx(expected)


def test_rows_do_not_depend_on_which_series_are_estimated_together(monkeypatch):
    series = [
        build_comparison(
            *[generate_pair(seed + phase, unit_count=16 << seed % 3) for phase in range(seed % 3)],
            experiment=define_experiment(seed, alpha=0.01 * (1 + seed)),
            is_equal=seed % 2 == 0,
        )
        for seed in range(12)
    ]
    keys = ["experiment_id", "method"]
    together = build_frame(series).set_index(keys).sort_index()
    alone = pd.concat(build_frame([item]) for item in series).set_index(keys).sort_index()
    monkeypatch.setattr(stacking, "_MAX_PENDING_CELLS", 500)
    flushed = build_frame(series).set_index(keys).sort_index()
    for frame in (alone, flushed):
        pd.testing.assert_frame_equal(
            frame.select_dtypes("number"), together.select_dtypes("number")
        )
        assert frame.status.tolist() == together.status.tolist()


def test_caveats_give_the_status_its_codes_and_its_severity():
    lost = StatusCode("lost", Severity.ERROR, "events were lost")
    note = Caveat(StatusCode("note", Severity.INFO, "a note"), detail="41 of 217")
    columns = ["status", "status_codes", "status_severity"]

    def get_status(*caveats):
        return estimate(generate_pair(), caveats=caveats)[columns].tolist()

    assert get_status(note, Caveat(lost)) == [
        "events were lost; a note (41 of 217)",
        "lost|note",
        "error",
    ]
    assert get_status(Caveat(lost, is_acknowledged=True))[::2] == [
        "events were lost (acknowledged)",
        "warning",
    ]
    assert get_status(Caveat(lost, np.array([False])))[::2] == ["ok", "ok"]
    blocked = estimate(generate_pair(), caveats=(Caveat(replace(lost, blocks_estimate=True)),))
    assert np.isnan(blocked.effect) and (blocked.status_codes, blocked.control_units) == (
        "lost",
        256,
    )


@pytest.mark.parametrize(
    ("arms", "code", "null_column"),
    [
        ([np.full(32, 0.1), np.full(32, 0.3)], "no_variation", "p_value"),
        ([np.tile([-1, 1], 16), np.arange(32)], "control_is_zero", "lift"),
        ([np.tile([-1, 1.1], 16), np.arange(32)], "control_near_zero", "lift_ci_lower"),
        ([np.ones((2, 32)), np.zeros((2, 32))], "no_denominator", "effect"),
        ([np.ones(1), np.arange(32)], "too_few_units", "std_error"),
        ([], "no_measured_units", "effect"),
    ],
)
def test_a_null_statistic_has_its_status_code(arms, code, null_column):
    pairs = [[build_population(arm) for arm in arms]] if arms else []
    row = estimate(*pairs)
    assert row.status_codes == code and np.isnan(row[null_column])


def test_the_completed_window_fraction_is_over_both_arms():
    pair = [
        replace(arm, completed_unit_counts=np.array([count]))
        for arm, count in zip(generate_pair(), [100.0, 156.0], strict=True)
    ]
    assert estimate(pair).completed_window_fraction == 0.5


def test_the_segment_test_is_welchs_anova_with_holms_adjustment():
    effects = {"device": [0, 0, 2], "country": [0, 0], "plan": [0]}
    series = [
        build_comparison(
            generate_pair(100 * len(name) + index, (10, 10 + effect)),
            segment=Segment(name, str(index)),
        )
        for name, values in effects.items()
        for index, effect in enumerate(values)
    ]
    tests = build_frame(series, "segment_test").set_index("segment_name")
    for name, rows in (
        build_frame(series).query("is_primary and segment_name != 'plan'").groupby("segment_name")
    ):
        sizes = rows.degrees_of_freedom.to_numpy() + 1
        oracle = anova_generic(
            rows.effect.to_numpy(), rows.std_error.to_numpy() ** 2 * sizes, sizes
        )
        assert tests.loc[name, ["statistic", "p_value"]].tolist() == pytest.approx(
            [oracle.statistic, oracle.pvalue]
        )
    assert tests.p_value_adjusted["device"] == pytest.approx(2 * tests.p_value["device"])
    assert tests.is_significant.tolist() == [True, False, False]
    assert tests.segment_count.tolist() == [3, 2, 1]
    assert (tests.status == "ok").tolist() == [True, True, False]


def test_metric_moments_describe_the_units_of_all_phases():
    rng = np.random.default_rng(2)
    phases = [rng.normal(9, 1, 128), rng.normal(2, 3, 64)]
    events = np.array([1e9, 1e9 + 1, 1e9 + 2])
    summary = ArmSummary(
        define_experiment("test"),
        MetricDefinition("revenue"),
        "control",
        WHOLE_EXPERIMENT,
        FIRST_DATE,
        FIRST_DATE,
        tuple(map(build_population, phases)),
        event_count=3,
        event_total=events.sum(),
        event_squared_deviations=2,
    )
    row, units = build_frame([summary], "moments").iloc[0], np.concatenate(phases)
    assert (row.units, row.status) == (192, "ok")
    assert (row.unit_mean, row.unit_variance) == pytest.approx((units.mean(), units.var(ddof=1)))
    assert (row.event_mean, row.event_variance) == (events.mean(), events.var(ddof=1))
