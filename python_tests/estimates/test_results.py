"""The result models, through dbt, against answers from the linked rows.

One warehouse holds an experiment for each case, and each test reads its own.
"""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import tea_tasting as tt
from scipy import stats
from statsmodels.stats.multitest import multipletests
from support.datasets import generate_times, get_date
from support.project import NOISELESS_RHO, Project
from support.standard_errors import compute_std_error

DAYS, PRE_DAYS = 5, 3
METHODS = ["bootstrap", "cluster", "ivw", "regression_adjusted"]
ODD_NAME = "<b>\"x'</b>"
DECLARED_SIZES = {"clusters": 1024, "subsets": 1024}
FORCED = {"design": "forced", "p_sensitive": "70%", "p_forced_yes": "1/5"}


class DatasetBuilder:
    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.rows = {
            role: [] for role in ("experiments", "variants", "metrics", "assignments", "events")
        }
        self.linked, self.next_id = {}, 0

    def add_experiment(
        self, name, arms, joined=1, shares=None, declared=None, countries=None, **definition
    ):
        """Enrols a unit for each of `arms`, at the start of the day that it `joined`."""
        units = pd.DataFrame({"variant": arms, "joined": joined})
        units["unit_id"] = self.next_id + units.index
        units["country"] = self.rng.choice(["us", "uk", None], len(units), p=[0.5, 0.4, 0.1])
        if countries is not None:
            units["country"] = countries
        self.next_id += len(units)
        declared = declared or sorted(set(arms), key=lambda arm: (arm != "a", arm))
        when = pd.Timestamp(get_date(1)) + pd.to_timedelta(units.joined - 1, unit="D")
        self.add_row(
            "experiments",
            experiment_id=name,
            starts_on=get_date(1),
            **{"pre_period_days": PRE_DAYS} | definition,
        )
        for arm, share in zip(declared, shares or [None] * len(declared), strict=True):
            self.add_row(
                "variants", experiment_id=name, variant=arm, is_control=arm == "a", allocation=share
            )
        self.rows["assignments"].append(
            units.assign(experiment_id=name, assigned_at=when, loaded_at=when)
        )
        self.name, self.units = name, units
        self.linked[name] = units
        return units

    def add_row(self, role, **row):
        self.rows[role].append(pd.DataFrame([row]))

    def add_metric(self, name, event, aggregation="sum", **more):
        self.add_row(
            "metrics",
            experiment_id=self.name,
            metric=name,
            event_name=event,
            aggregation=aggregation,
            **more,
        )

    def add_events(self, name, values, first_day=1, **metric):
        """`values` is (units, days), NaN for no event. Declares their sum as a metric."""
        days = first_day + np.arange(values.shape[1])
        unit, index = np.nonzero(np.isfinite(values))
        when = generate_times(self.rng, days[index])
        ids = self.units.unit_id.to_numpy()[unit]
        self.rows["events"].append(
            pd.DataFrame(
                {
                    "unit_id": ids,
                    "event_name": name,
                    "value": values[unit, index],
                    "occurred_at": when,
                    "loaded_at": when,
                }
            )
        )
        since = days - self.units.joined.to_numpy()[:, None]
        measured, before = (
            np.where(keep, values, np.nan)
            for keep in (since >= 0, (since < 0) & (since >= -PRE_DAYS))
        )
        self.units[name], self.units[f"{name}_before"] = (
            np.nansum(measured, 1),
            np.nansum(before, 1),
        )
        self.units[f"{name}_count"] = np.isfinite(measured).sum(axis=1)
        self.units[f"{name}_count_before"] = np.isfinite(before).sum(axis=1)
        self.add_metric(name, name, **metric)
        return measured

    def add_spending(self, name="spend", lift=0.0, first_day=1 - PRE_DAYS):
        shape = (len(self.units), DAYS - first_day + 1)
        values = self.rng.gamma(3, 1, (shape[0], 1)) * self.rng.gamma(6, 1, shape)
        values[self.rng.random(shape) > self.rng.beta(2, 1, (shape[0], 1))] = np.nan
        values[self.units.variant != "a", -DAYS:] *= 1 + lift
        return self.add_events(name, values, first_day)

    def draw_variants(self, count, names="ab", shares=None):
        return self.rng.choice(list(names), count, p=shares)


def add_phased_experiment(dataset):
    """All control, then 90/10, then three equal arms, and then b stops."""
    phases = {2: [0.9, 0.1, 0], 3: [1 / 3] * 3, 4: [0.5, 0, 0.5]}
    variants = [
        dataset.draw_variants(3000, "abc", shares) for shares in [[1, 0, 0], *phases.values()]
    ]
    joined = np.repeat([1, *phases], 3000)
    dataset.add_experiment("phased", np.concatenate(variants), joined, declared=["a"])
    for number, shares in phases.items():
        for variant, share in zip("abc", shares, strict=True):
            if share:
                row = {"variant": variant, "is_control": variant == "a", "allocation": share}
                dataset.add_row(
                    "variants", experiment_id="phased", phase_starts_at=str(get_date(number)), **row
                )
    dataset.add_spending()


def build_dataset():
    dataset = DatasetBuilder()
    rng = dataset.rng

    dataset.add_experiment(
        "main",
        dataset.draw_variants(60_000, ["a", "b", ODD_NAME]),
        segment_by="country",
        **DECLARED_SIZES,
    )
    dataset.main_events = dataset.add_spending(lift=0.1)
    dataset.add_metric("spend_count", "spend", "count")
    dataset.add_metric("basket", "spend", denominator="spend_count")

    dataset.add_experiment(
        "staggered",
        dataset.draw_variants(12_000, shares=[0.9, 0.1]),
        np.sort(rng.integers(1, 5, 12_000)),
        [0.9, 0.1],
        weights="half_sample",
        ends_on=get_date(DAYS),
    )
    dataset.add_spending()

    dataset.add_experiment("launch", np.tile(["a", "b"], 20_015), np.repeat([1, 2], [30, 40_000]))
    dataset.add_spending(first_day=1)

    dataset.add_experiment(
        "uneven_ramp",
        dataset.draw_variants(24_000, shares=[0.9, 0.1]),
        np.repeat([1, 2], [1000, 23_000]),
        [0.9, 0.1],
    )
    dataset.add_spending()

    units = dataset.add_experiment("edges", dataset.draw_variants(3000), declared=["a", "b"])
    dataset.add_spending()
    dataset.add_events("tenth", np.full((3000, PRE_DAYS + DAYS), 0.1), 1 - PRE_DAYS)
    dataset.add_metric("tenth_count", "tenth", "count")
    dataset.add_metric("tenth_each", "tenth", denominator="tenth_count")
    dataset.add_events(
        "treated_only",
        np.where(units.variant.to_numpy()[:, None] == "b", rng.gamma(2, 1, (3000, 1)), np.nan),
    )
    dataset.add_events("refunded", rng.choice([50.0, -50.0], (3000, 2), p=[0.9, 0.1]), cap=30)
    dataset.add_metric("never", "never")
    dataset.add_metric("per_never", "spend", denominator="never")

    units = dataset.add_experiment("conversions", np.repeat(["a", "b"], 20_000), clusters=16)
    converts = np.isin(units.index, [*range(100), *range(20_000, 21_000)])
    dataset.add_events("converted", np.where(converts, 1.0, np.nan)[:, None])

    dataset.add_experiment("slow", np.tile(["a", "b"], 1005), np.repeat([1, 3], [10, 2000]))
    dataset.slow_events = dataset.add_spending(first_day=1)
    dataset.add_experiment(
        "small_arm", np.repeat(["a", "b", "c"], [1000, 1000, 3]), shares=[1000, 1000, 3]
    )
    dataset.add_spending()
    dataset.add_experiment("tiny", np.tile(["a", "b"], 15))
    dataset.add_spending(first_day=1)
    dataset.add_experiment("sparse_subsets", dataset.draw_variants(3000), **DECLARED_SIZES)
    dataset.add_events("rare", np.where(rng.random((3000, DAYS)) < 0.004, 1.0, np.nan))

    dataset.add_experiment("empty_arm", dataset.draw_variants(2000), declared=["a", "b", "empty"])
    dataset.add_spending()
    dataset.add_experiment("short_pre_period", dataset.draw_variants(2000), pre_period_days=14)
    dataset.add_spending()
    joined = np.repeat([1, 2, 3], [2000, 40, 40])
    countries = np.where((joined > 1) | (np.arange(2080) % 250 < 2), "nz", "us")
    dataset.add_experiment(
        "late_segment", np.tile(["a", "b"], 1040), joined, countries=countries, segment_by="country"
    )
    dataset.add_spending()
    add_phased_experiment(dataset)

    dataset.add_experiment("mismatch", dataset.draw_variants(4000, shares=[0.55, 0.45]))
    dataset.add_spending()
    arms = np.concatenate(
        [dataset.draw_variants(3000, shares=[0.9, 0.1]), dataset.draw_variants(3000)]
    )
    dataset.add_experiment("drift", arms, np.repeat([1, 3], 3000), [0.7, 0.3])
    dataset.add_spending()
    units = dataset.add_experiment("unbalanced", dataset.draw_variants(3000))
    dataset.add_events(
        "spend", rng.gamma(2, 1, (3000, 2)) + (units.variant == "b").to_numpy()[:, None], 0
    )

    units = dataset.add_experiment(
        "randomized", dataset.draw_variants(20_000), ends_on=get_date(2), **DECLARED_SIZES
    )
    truth = rng.random((20_000, 1)) < np.where(units.variant == "b", 0.4, 0.3)[:, None]
    answers = np.where(rng.random((20_000, 2)) < 0.7, truth, rng.random((20_000, 2)) < 2 / 3) * 1.0
    dataset.add_events("repeated", answers, denominator="repeated_count", **FORCED)
    dataset.add_metric("repeated_count", "repeated", "count")
    answers[np.arange(20_000), rng.integers(0, 2, 20_000)] = np.nan
    dataset.add_events("answer", answers, denominator="answer_count", **FORCED)
    dataset.add_metric("answer_count", "answer", "count")
    dataset.add_events("rating", 2 * answers, denominator="answer_count", **FORCED)
    dataset.add_metric("no_denominator", "answer", **FORCED)
    dataset.add_metric(
        "impossible", "answer", denominator="answer_count", design="warner", p_sensitive="2"
    )
    dataset.add_metric(
        "coin", "answer", denominator="answer_count", design="warner", p_sensitive="0.5"
    )

    dataset.add_experiment("one_metric", dataset.draw_variants(30_000), **DECLARED_SIZES)
    dataset.add_spending(lift=0.05)
    units = dataset.add_experiment(
        "early",
        dataset.draw_variants(30_000),
        -PRE_DAYS,
        assigned_before_launch=True,
        **DECLARED_SIZES,
    )
    units["joined"] = 1
    dataset.add_spending(lift=0.05)
    dataset.add_experiment("population", np.repeat("a", 20_000), **DECLARED_SIZES)
    dataset.add_spending()
    dataset.add_experiment("nobody", np.array([], str), declared=["a", "b"])
    dataset.add_metric("spend", "spend")
    return dataset


@pytest.fixture(scope="module")
def dataset():
    return build_dataset()


@pytest.fixture(scope="module")
def project(tmp_path_factory, dataset):
    project = Project(tmp_path_factory.mktemp("results"))
    project.load(
        **{role: pd.concat(rows, ignore_index=True) for role, rows in dataset.rows.items()}
    )
    return project


def build_tables(project, **settings):
    project.dbt("run", through=get_date(DAYS), **settings)
    names = [
        "experiment_results",
        "experiment_results_daily",
        "experiment_health",
        "metric_moments",
    ]
    return {name: project.frame(f"from {name}") for name in names}


def select_results(tables, experiment, metric="spend", variant="b", segment="all", daily=False):
    rows = tables["experiment_results_daily" if daily else "experiment_results"]
    rows = rows[(rows.experiment_id == experiment) & (rows.metric == metric)]
    rows = rows[(rows.variant == variant) & (rows.segment_value == segment)]
    assert sorted(set(rows.method)) == METHODS
    return rows.sort_values("as_of_date").set_index("method")


@pytest.fixture(scope="module")
def noiseless_results(project):
    """For comparing the formulas with other libraries. The calibration measures them with noise."""
    return partial(select_results, build_tables(project, privacy_rho=NOISELESS_RHO))


@pytest.fixture(scope="module")
def tables(project, noiseless_results):
    """After the default budget has added its noise."""
    return build_tables(project)


@pytest.fixture(scope="module")
def results(tables):
    return partial(select_results, tables)


@pytest.fixture(scope="module")
def health(tables):
    return tables["experiment_health"].set_index(["experiment_id", "check_name"]).sort_index()


def analyze_linked(units, metric, variant="b"):
    """tea-tasting's result on the unit-level rows, with its standard error."""
    rows = units[units.variant.isin(["a", variant])].drop(columns="country")
    result = tt.Experiment(metric=metric).analyze(rows, control="a")["metric"]
    return result, result.effect_size / result.statistic


def select_totals(units, total, denominator=1.0):
    return units.assign(total=units[total], denominator=denominator).set_index("unit_id")


@pytest.mark.parametrize("experiment", ["main", "staggered", "early"])
def test_a_healthy_experiment_is_ok_and_passes_every_check(tables, health, experiment):
    for name in ("experiment_results", "metric_moments"):
        rows = tables[name].query("experiment_id == @experiment and segment_name == 'all'")
        assert set(rows[rows.get("is_primary", rows.index >= 0)].status) == {"ok"}
    assert set(health.loc[experiment].status) == {"pass"}


@pytest.mark.parametrize("variant", ["b", ODD_NAME])
@pytest.mark.parametrize("method", ["cluster", "bootstrap"])
@pytest.mark.parametrize(
    ("metric", "oracle"),
    [("spend", tt.Mean("spend")), ("basket", tt.RatioOfMeans("spend", "spend_count"))],
)
def test_means_and_ratios_match_tea_tasting(
    dataset, noiseless_results, variant, method, metric, oracle
):
    row = noiseless_results("main", metric, variant).loc[method]
    expected, error = analyze_linked(dataset.linked["main"], oracle, variant)
    assert [row.control_mean, row.treatment_mean] == pytest.approx(
        [expected.control, expected.treatment]
    )
    assert [row.effect, row.lift] == pytest.approx([expected.effect_size, expected.rel_effect_size])
    assert row.std_error == pytest.approx(error, rel=0.06)
    assert [row.ci_lower, row.ci_upper] == pytest.approx(
        [expected.effect_size_ci_lower, expected.effect_size_ci_upper], abs=0.12 * error
    )
    lift_limits = [expected.rel_effect_size_ci_lower, expected.rel_effect_size_ci_upper]
    assert [row.lift_ci_lower, row.lift_ci_upper] == pytest.approx(
        lift_limits, abs=0.15 * error / expected.control
    )


@pytest.mark.parametrize(
    ("experiment", "metric", "oracle"),
    [
        ("one_metric", "spend", tt.Mean("spend", "spend_before")),
        ("early", "spend", tt.Mean("spend", "spend_before")),
        (
            "main",
            "basket",
            tt.RatioOfMeans("spend", "spend_count", "spend_before", "spend_count_before"),
        ),
    ],
)
def test_adjustment_matches_tea_tastings_cuped(
    dataset, noiseless_results, experiment, metric, oracle
):
    row = noiseless_results(experiment, metric).loc["regression_adjusted"]
    expected, error = analyze_linked(dataset.linked[experiment], oracle)
    assert row.effect == pytest.approx(expected.effect_size, abs=0.2 * error)
    assert row.std_error == pytest.approx(error, rel=0.08)


def test_adjustment_on_two_covariates_matches_a_regression_on_units(dataset, noiseless_results):
    rows, units = noiseless_results("main"), dataset.linked["main"]
    before = units[["spend_before", "spend_count_before"]]
    design = sm.add_constant(before - before.mean())
    control, treatment = (
        sm.OLS(units.spend[units.variant == arm], design[units.variant == arm]).fit(cov_type="HC2")
        for arm in "ab"
    )
    error = np.hypot(control.bse.const, treatment.bse.const)
    row = rows.loc["regression_adjusted"]
    assert row.effect == pytest.approx(
        treatment.params.const - control.params.const, abs=0.2 * error
    )
    assert row.std_error == pytest.approx(error, rel=0.08)
    assert rows.is_primary.to_dict() == {method: method == row.name for method in METHODS}
    assert row.covariates == "spend|spend_count"
    assert [row.unadjusted_effect, row.unadjusted_std_error] == [
        *rows.loc["cluster", ["effect", "std_error"]]
    ]
    assert row.variance_reduction == pytest.approx(
        1 - (row.std_error / row.unadjusted_std_error) ** 2
    )
    assert (rows.lift_ci_lower < 0.1).all() and (rows.lift_ci_upper > 0.1).all()


def test_the_control_has_one_adjusted_mean_for_all_variants(results):
    means = [
        results("main", variant=v).control_mean["regression_adjusted"] for v in ("b", ODD_NAME)
    ]
    assert means[0] == pytest.approx(means[1])


def test_percentile_intervals_sit_beside_the_t_interval(results):
    rows = results("main", "basket")
    row = rows.loc["bootstrap"]
    for limit in ("ci_lower", "ci_upper", "lift_ci_lower", "lift_ci_upper"):
        scale = row.control_mean if "lift" in limit else 1
        assert row[f"percentile_{limit}"] == pytest.approx(
            row[limit], abs=0.3 * row.std_error / scale
        )
    assert rows.drop("bootstrap").percentile_ci_lower.isna().all()


def test_daily_rows_are_the_answers_as_of_each_day(dataset, results):
    daily, arms = results("main", daily=True).loc["cluster"], dataset.linked["main"].variant
    totals = np.nancumsum(dataset.main_events[:, PRE_DAYS:], axis=1)
    assert daily.as_of_date.dt.date.tolist() == [get_date(n) for n in range(1, DAYS + 1)]
    assert daily.effect.to_numpy() == pytest.approx(
        totals[arms == "b"].mean(0) - totals[arms == "a"].mean(0)
    )
    assert daily.iloc[-1].equals(results("main").loc["cluster"])


def test_p_values_are_adjusted_over_an_experiments_metrics_and_arms(tables):
    rows = tables["experiment_results"].query("experiment_id == 'main' and is_primary")
    assert rows.groupby("segment_name").size().to_dict() == {"all": 6, "country": 18}
    for _, family in rows.groupby("segment_name"):
        assert family.p_value_adjusted.to_numpy() == pytest.approx(
            multipletests(family.p_value, method="holm")[1]
        )
        assert family.q_value.to_numpy() == pytest.approx(
            multipletests(family.p_value, method="fdr_bh")[1]
        )


def test_power_columns_match_tea_tasting(dataset, noiseless_results):
    row, units = noiseless_results("main", "spend_count").loc["cluster"], dataset.linked["main"]
    units = units[units.variant != ODD_NAME][["spend_count"]]
    multiplier = (row.decision_ci_upper - row.effect) / row.std_error
    alpha = 2 * stats.t.sf(multiplier, row.degrees_of_freedom)
    now = tt.Mean("spend_count", alpha=alpha).solve_power(units, "rel_effect_size")[0]
    needed = tt.Mean("spend_count", alpha=alpha, rel_effect_size=0.02).solve_power(units, "n_obs")[
        0
    ]
    assert [row.minimum_detectable_effect, row.minimum_detectable_lift] == pytest.approx(
        [now.effect_size, now.rel_effect_size], rel=0.06
    )
    assert row.units_needed == pytest.approx(needed.n_obs, rel=0.12)


def test_segments_add_up_to_the_whole_and_match_their_units(dataset, noiseless_results):
    whole, *parts = (
        noiseless_results("main", segment=s).loc["cluster"] for s in ("all", "us", "uk", "other")
    )
    assert sum(row.control_units * row.control_mean for row in parts) == pytest.approx(
        whole.control_units * whole.control_mean, rel=1e-3
    )
    units = dataset.linked["main"].query("country == 'us' and variant in ('a', 'b')")
    assert parts[0].effect == pytest.approx(analyze_linked(units, tt.Mean("spend"))[0].effect_size)
    assert parts[0].std_error == pytest.approx(
        compute_std_error(select_totals(units, "spend"), 256)
    )


@pytest.mark.parametrize("experiment", ["launch", "staggered", "uneven_ramp"])
def test_a_ramp_gives_the_exact_effect(dataset, results, noiseless_results, experiment):
    rows, units = results(experiment), dataset.linked[experiment]
    expected, error = analyze_linked(units, tt.Mean("spend"))
    for row in (rows.loc["cluster"], rows.loc["bootstrap"]):
        assert row.effect == pytest.approx(expected.effect_size)
        assert row.std_error == pytest.approx(error, rel=0.5)
        assert row.status == "ok"
    std_error = compute_std_error(select_totals(units, "spend"), 64, experiment == "launch")
    assert noiseless_results(experiment).std_error["cluster"] == pytest.approx(std_error)
    assert (rows.effect.abs() < 3 * rows.std_error).all()


def test_without_a_pre_period_nothing_is_adjusted_and_ivw_says_so(results):
    rows = results("conversions", "converted")
    assert rows.is_primary["cluster"]
    assert rows.std_error["regression_adjusted"] == rows.std_error["cluster"]
    assert "shrink the estimate" in rows.status["ivw"]


def test_a_small_experiment_is_exact_with_a_wider_interval(dataset, results, health):
    rows = results("tiny").drop("ivw")
    expected, _ = analyze_linked(dataset.linked["tiny"], tt.Mean("spend"))
    assert rows.effect.tolist() == pytest.approx([expected.effect_size] * 3)
    assert (rows.privacy_cost > 0).all()
    assert health.status["tiny", "arm_size"] == "warn"


def test_days_under_min_group_size_are_left_out(dataset, results, health):
    daily, arms = results("slow", daily=True).loc["cluster"], dataset.linked["slow"].variant
    totals = np.nansum(dataset.slow_events[:, 2:], axis=1)
    assert daily.effect.isna().tolist() == [True, True, False, False, False]
    assert "privacy floor" in daily.status.iloc[0]
    row = daily.iloc[-1]
    assert row.effect == pytest.approx(totals[arms == "b"].mean() - totals[arms == "a"].mean())
    assert (row.measured_from.date(), row.status) == (
        get_date(3),
        "days left out before measured_from",
    )
    assert health.value["slow", "events_withheld"] == np.isfinite(dataset.slow_events[:, :2]).sum()


@pytest.mark.parametrize(
    ("experiment", "variant", "reason"),
    [("empty_arm", "empty", "no units"), ("small_arm", "c", "floor")],
)
def test_an_arm_without_enough_units_has_no_estimate(results, experiment, variant, reason):
    rows = results(experiment, variant=variant)
    assert (
        rows[["effect", "std_error", "p_value", "lift", "degrees_of_freedom"]].isna().all(axis=None)
    )
    assert rows.status.str.contains(reason).all()
    is_mismatched = experiment == "empty_arm"
    assert results(experiment).status["cluster"] == (
        "sample_ratio failed" if is_mismatched else "ok"
    )


@pytest.mark.parametrize(("metric", "mean"), [("tenth", 0.1 * DAYS), ("tenth_each", 0.1)])
def test_a_constant_value_has_a_standard_error_of_zero(results, metric, mean):
    rows = results("edges", metric)
    assert rows.control_mean.tolist() == pytest.approx([mean] * 4)
    assert (rows[["effect", "std_error", "ci_lower", "ci_upper", "lift"]] == 0).all(axis=None)
    assert rows.status.str.contains("no variation").all()


def test_a_control_mean_of_zero_has_an_effect_but_no_lift(results):
    rows = results("edges", "treated_only")
    assert (rows.ci_lower > 1.5).all()
    assert (
        rows[["lift", "lift_ci_lower", "percentile_lift_ci_upper", "units_needed"]]
        .isna()
        .all(axis=None)
    )
    assert rows.status.str.contains("control mean is 0").all()


def test_a_metric_without_events_is_reported(results, health):
    assert (results("edges", "never").effect == 0).all()
    assert results("edges", "per_never").status.str.contains("denominator is 0").all()
    assert health.status["edges", "metric_events"] == "warn"
    assert "never" in health.message["edges", "metric_events"]
    assert health.status["nobody", "assignments"] == "warn"


def test_a_huge_effect_has_a_tiny_p_value(results):
    rows = results("conversions", "converted")
    assert rows.p_value.between(0, 1e-10, inclusive="right").all()
    assert rows.lift["cluster"] == pytest.approx(9)


def test_no_statistic_is_nan_or_infinite_and_every_null_has_a_reason(project, tables):
    for name, frame in tables.items():
        bad = " or ".join(f'not isfinite("{column}")' for column in frame.select_dtypes("float"))
        assert not project.sql(f"from {name} where {bad}")
    fine = tables["experiment_results_daily"].query("status == 'ok'")
    optional = fine.columns.str.contains(
        "percentile|covariates|variance_reduction|epsilon|status_codes|margin|denominator|quantile|"
        "display_unit|ends_on|window|lift_ci|at_end|cap_value"
    )
    assert fine.units_needed_at_end.isna().equals(fine.ends_on.isna())
    assert fine.loc[:, ~optional].isna().sum().loc[lambda counts: counts > 0].to_dict() == {}


def test_a_sample_ratio_mismatch_matches_tea_tasting_and_reaches_status(dataset, results, health):
    units = dataset.linked["mismatch"].drop(columns="country")
    oracle = tt.Experiment(ratio=tt.SampleRatio(method="norm", correction=False)).analyze(units)
    assert health.value["mismatch", "sample_ratio"] == pytest.approx(
        oracle["ratio"].pvalue, 1e-6, 0
    )
    assert health.status["mismatch", "sample_ratio"] == "fail"
    assert set(results("mismatch").status) == {"sample_ratio failed"}


def test_a_changed_split_fails_allocation_drift_from_that_day(results, health):
    assert health.loc["drift"].status[["allocation_drift", "sample_ratio"]].tolist() == [
        "fail",
        "pass",
    ]
    drifted = results("drift", daily=True).loc["cluster"].status.str.contains("allocation_drift")
    assert drifted.tolist() == [False, False, True, True, True]


def test_a_randomized_answer_is_debiased(dataset, noiseless_results):
    rows = noiseless_results("randomized", "answer")
    expected, error = analyze_linked(
        dataset.linked["randomized"], tt.RatioOfMeans("answer", "answer_count")
    )
    row = rows.loc["cluster"]
    assert row.control_mean == pytest.approx((expected.control - 0.2) / 0.7)
    assert row.effect == pytest.approx(expected.effect_size / 0.7)
    units = dataset.linked["randomized"]
    totals = select_totals(units, "answer", units.answer_count)
    assert row.std_error == pytest.approx(compute_std_error(totals, 1024) / 0.7)
    assert row.ci_lower < 0.1 < row.ci_upper and row.lift_ci_lower < 1 / 3 < row.lift_ci_upper
    assert rows.percentile_ci_lower["bootstrap"] == pytest.approx(row.ci_lower, abs=0.5 * error)
    assert (row.epsilon, row.status) == (pytest.approx(np.log(8)), "ok")


@pytest.mark.parametrize("metric", ["impossible", "coin", "rating", "no_denominator"])
def test_an_unusable_design_gives_nulls_and_fails_health(results, health, metric):
    rows = results("randomized", metric)
    assert rows.effect.isna().all() and set(rows.status) == {"unusable randomized design"}
    assert health.status["randomized", "randomized_design"] == "fail"
    assert f"metric {metric}:" in health.message["randomized", "randomized_design"]


def test_metric_moments_describe_events_and_unit_totals(dataset, tables):
    moments = tables["metric_moments"].query("metric == 'spend' and segment_name == 'all'")
    moments = moments.set_index(["experiment_id", "variant"])
    events = dataset.main_events[dataset.linked["main"].variant == "a"]
    row = moments.loc["main", "a"]
    assert row.events == np.isfinite(events).sum()
    assert [row.event_mean, row.event_variance] == pytest.approx(
        [np.nanmean(events), np.nanvar(events, ddof=1)]
    )
    row, totals = moments.loc["population", "a"], dataset.linked["population"].spend
    assert (row.units, row.unit_mean, row.status) == (
        len(totals),
        pytest.approx(totals.mean()),
        "ok",
    )
    assert row.unit_variance == pytest.approx(totals.var(), rel=0.15)
    assert "population" not in set(tables["experiment_results"].experiment_id)


def test_an_unbalanced_covariate_is_flagged_and_still_adjusted_for(results, health):
    rows = results("unbalanced")
    assert health.status["unbalanced", "covariate_balance"] == "fail"
    assert rows.is_primary["regression_adjusted"]
    assert set(rows.status) == {"covariate_balance failed"}


@pytest.mark.parametrize(("variant", "phase_days"), [("b", [2, 3]), ("c", [3, 4])])
def test_arms_are_compared_within_their_shared_phases(
    dataset, results, health, variant, phase_days
):
    units = dataset.linked["phased"].query("joined in @phase_days and variant in ['a', @variant]")
    groups = units.groupby(["joined", "variant"]).spend
    means, counts = groups.mean().unstack(), groups.size().unstack()
    weights = counts.prod(axis=1) / counts.sum(axis=1)
    row = results("phased", variant=variant).loc["cluster"]
    assert row.effect == pytest.approx(np.average(means[variant] - means.a, weights=weights))
    assert (row.control_units, row.status) == (counts.a.sum(), "ok")
    assert set(health.loc["phased"].status) == {"pass"}


def test_a_segment_that_opened_late_gives_its_share_of_the_units(results):
    assert "80 of 96, or 83%" in results("late_segment", segment="nz").status["cluster"]


def test_a_segment_with_few_units_has_no_estimate(results):
    rows = results("late_segment", segment="other")
    assert (rows.control_units < 20).all() and rows.effect.isna().all()


def test_health_gives_the_days_of_pre_period_that_were_used(health):
    row = health.loc["short_pre_period", "pre_period"]
    assert row.value == PRE_DAYS and "Of the 14 days" in row.message


def test_balance_without_stored_covariates_could_not_be_checked(health):
    assert "could not be checked" in health.message["tiny", "covariate_balance"]


def test_a_daily_cap_on_negative_values_is_not_ok(results, health):
    """The source's refunds also stop after day 2."""
    assert results("edges", "refunded").status_codes["cluster"] == "missing_days|negative_values"
    assert health.status["edges", "negative_values"] == "warn"


def test_repeated_answers_are_not_ok_and_show_their_total_epsilon(results, health):
    first, *_, last = results("randomized", "repeated", daily=True).loc["cluster"].itertuples()
    assert (first.status, first.epsilon) == ("ok", pytest.approx(np.log(8)))
    assert (last.status_codes, last.epsilon) == ("repeated_answers", pytest.approx(2 * np.log(8)))
    assert "total epsilon of up to 4.16" in last.status
    assert health.status["randomized", "repeated_answers"] == "warn"


def test_sizes_far_above_the_contributors_keep_the_effect_and_a_valid_error(dataset, results):
    rows = results("sparse_subsets", "rare")
    expected, error = analyze_linked(dataset.linked["sparse_subsets"], tt.Mean("rare"))
    for method in ("cluster", "bootstrap"):
        assert rows.effect[method] == pytest.approx(expected.effect_size)
        assert rows.std_error[method] > 0.99 * error
    assert set(rows.status[["cluster", "bootstrap"]]) == {"ok"}
