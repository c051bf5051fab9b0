"""Metrics that are easy to get wrong. Each case is an experiment in one project, purged daily."""

import numpy as np
import pandas as pd
import pytest
from metrics.daily_runs import assert_matches_oracle, fetch_first_loads, fetch_results, run_daily
from support import oracle
from support.datasets import get_date, get_time
from support.project import NOISELESS_RHO
from support.standard_errors import compute_std_error

RUN_DAYS = [1, 2, 3, 4, 9]
UNITS = np.arange(2000)
# Units 2n and 2n + 1 are in the arms a and b, so a rule on PAIRS treats both arms alike.
PAIRS = UNITS // 2
POLICY = {"payment": 4, "spend": 4, "order": 3, "session": 3}
POLICY |= dict.fromkeys(["return", "retried", "step", "goal", "signup"], 2)


def create_events(name, units, day_number, hours=12.0, late_days=0, **columns):
    occurred_at = get_time(day_number, hours)
    rows = {"unit_id": units, "event_name": name, "occurred_at": occurred_at, **columns}
    return pd.DataFrame(rows | {"loaded_at": occurred_at + late_days * oracle.DAY})


def create_case(metrics, events, assigned_at=None, units=UNITS, **experiment):
    """`metrics` maps each name to its other cells. By default, units enter at 09:00 on day 1."""
    assigned_at = get_time(1, 9) if assigned_at is None else assigned_at
    variants = np.where(units % 2, "b", "a")
    return {
        "experiments": pd.DataFrame(
            [{"starts_on": get_date(1), "pre_period_days": 0} | experiment]
        ),
        "variants": pd.DataFrame({"variant": ["a", "b"], "is_control": [True, False]}),
        "metrics": pd.DataFrame({"metric": name} | cells for name, cells in metrics.items()),
        "assignments": pd.DataFrame(
            {"unit_id": units, "variant": variants, "assigned_at": assigned_at}
        ).assign(loaded_at=assigned_at),
        "events": pd.concat(events),
    }


def create_cases():
    rng = np.random.default_rng(0)
    days = range(1, RUN_DAYS[-1] + 1)
    buyers, is_late = UNITS[PAIRS < 513], PAIRS < 26
    is_returning = (PAIRS // 5) % 25 < 8
    cases = {}

    cases["conversion"] = create_case(
        {"converted": {"event_name": "order", "aggregation": "conversion", "window_end": "2d"}},
        [create_events("order", buyers[buyers // 2 % 3 != n % 3], n) for n in days],
    )
    cases["late_conversion"] = create_case(
        {"converted": {"event_name": "signup", "aggregation": "conversion", "window_end": "12h"}},
        [create_events("signup", buyers, n) for n in days]
        + [create_events("signup", UNITS[is_late], 1, 13, late_days=3)],
    )
    cases["split_days"] = create_case(
        {
            "days": {"event_name": "session", "aggregation": "active_days"},
            "capped": {"event_name": "session", "aggregation": "sum", "cap": "5"},
            "days_without_history": {"event_name": "visit", "aggregation": "active_days"},
        },
        [
            rows
            for name in ("session", "visit")
            for n in days
            for rows in (
                create_events(name, UNITS[PAIRS % 10 > 0], n, value=4.0),
                create_events(name, UNITS[is_late], n, 23, late_days=1, value=4.0),
            )
        ],
    )
    cases["retention"] = create_case(
        {
            "day_7": {
                "event_name": "return",
                "aggregation": "conversion",
                "window_start": "7d",
                "window_end": "8d",
            }
        },
        [create_events("return", UNITS[is_returning], n, hours) for n in days for hours in (8, 12)],
        assigned_at=get_time(1, 9) + pd.to_timedelta(PAIRS % 5, unit="D"),
    )
    latencies = np.where(PAIRS % 10 == 0, np.nan, np.where(PAIRS < 500, 286, 300))
    cases["null_values"] = create_case(
        {"latency": {"event_name": "load", "aggregation": "event_mean", "value_column": "amount"}},
        [create_events("load", UNITS, n, amount=latencies) for n in days],
    )
    # Accounts and users have ids of one type, and user n + 1 belongs to account n.
    cases["accounts"] = create_case(
        {"revenue": {"event_name": "invoice", "aggregation": "sum"}},
        [
            create_events(
                "invoice", UNITS + 1, n, account_id=UNITS, value=PAIRS * (1 + 0.155 * (UNITS % 2))
            )
            for n in days
        ],
        unit_id_column="account_id",
    )
    cases["large_values"] = create_case(
        {"reading": {"event_name": "reading", "aggregation": "sum"}},
        [create_events("reading", UNITS, n, value=1e9 + (PAIRS + n) % 3) for n in days],
    )
    cohorts = 1 + PAIRS % 8
    payments = {"event_name": "payment", "aggregation": "sum", "window_end": "3d"}
    cases["refund"] = create_case(
        {"net": payments | {"unit_total_cap": "300"}, "daily_cap": payments | {"cap": "300"}},
        [
            create_events("payment", UNITS[cohorts == n], n + days_later, value=value)
            for n in days[:-1]
            for days_later, value in [(0, 5000.0), (1, -5000.0)]
        ],
        assigned_at=get_time(0, 9) + pd.to_timedelta(cohorts, unit="D"),
    )
    cases["retries"] = create_case(
        {"events": {"event_name": "retried", "aggregation": "count"}},
        [create_events("retried", UNITS[PAIRS < 900], n, event_id=f"id-{n}") for n in days]
        + [create_events("retried", UNITS[is_late], n, 12, 1, event_id=f"id-{n}") for n in days],
    )
    clicks = {"event_name": "click", "aggregation": "count"}
    cases["late_exposure"] = create_case(
        {"default": clicks, "with_lead": clicks | {"window_start": "-1m"}},
        [create_events("click", UNITS[PAIRS < 980], n) for n in days]
        + [create_events("click", UNITS, 1, hours=24 - 1 / 3600)],
        # The exposure is logged 2 seconds after its event, and on the next day.
        assigned_at=get_time(2, 1 / 3600),
    )
    funnel = {"event_name": "goal", "aggregation": "conversion", "window_end": "12h"}
    cases["funnel"] = create_case(
        {
            "one_step": funnel | {"prior_funnel_steps": "step"},
            "two_steps": funnel | {"prior_funnel_steps": "step|step"},
            "own_name": funnel | {"prior_funnel_steps": "goal"},
        },
        [
            create_events(name, UNITS[selected], n, hours)
            for n in days
            for name, selected, hours in [
                ("goal", PAIRS < 800, 12),
                ("goal", PAIRS < 100, 12),
                ("step", PAIRS < 500, 12),
                ("step", PAIRS < 300, 12),
                ("step", PAIRS >= 500, 13),
            ]
        ],
    )
    spend = {"event_name": "spend", "aggregation": "sum", "window_end": "3d"}
    cases["ratio"] = create_case(
        {
            "ratio": spend | {"unit_total_cap": "20", "window_start": "1d", "denominator": "count"},
            "count": spend | {"aggregation": "count", "unit_total_cap": "2", "window_end": "2d"},
        },
        [
            create_events("spend", rng.choice(UNITS, 2000), n, value=rng.lognormal(1, 2.5, 2000))
            for n in days
        ],
        assigned_at=get_time(1, 9) + pd.to_timedelta(PAIRS % 9, unit="D"),
    )
    cases["text_filter"] = create_case(
        {"large": {"event_name": "quote", "aggregation": "count", "event_filter": "price > 1000"}},
        [
            create_events("quote", UNITS, n, price=np.where(PAIRS < 250, "10000", "999"))
            for n in days
        ],
    )
    quantile = {"aggregation": "event_quantile", "quantile_level": "p95"}
    cases["quantiles"] = create_case(
        {
            "few_events": quantile | {"event_name": "rare"},
            "empty_arm": quantile | {"event_name": "one_sided"},
            "negative_ties": quantile | {"event_name": "rating", "quantile_level": "p10"},
        },
        [
            create_events("rare", UNITS[:24], 1, value=100.0 + UNITS[:24]),
            *(create_events("rating", UNITS, n, value=PAIRS % 7 - 3.0) for n in days),
            *(create_events("one_sided", UNITS[::2], n, value=1.0 + PAIRS[::2]) for n in days),
        ],
    )
    return cases


@pytest.fixture(scope="module")
def dataset():
    cases = create_cases()
    dataset = {
        role: pd.concat(
            [case[role].assign(experiment_id=name) for name, case in cases.items()],
            ignore_index=True,
        )
        for role in cases["conversion"]
    }
    events = dataset["events"].drop(columns="experiment_id").astype({"account_id": "Int64"})
    return dataset | {"events": events}


@pytest.fixture(scope="module")
def tables(metrics_project, dataset):
    metrics_project.reset()
    run_daily(
        metrics_project, dataset, RUN_DAYS, event_retention_days=POLICY, privacy_rho=NOISELESS_RHO
    )
    return {
        "results": fetch_results(metrics_project),
        "moments": metrics_project.frame("from metric_moments"),
        "first_loads": fetch_first_loads(metrics_project),
    }


@pytest.fixture
def results(tables):
    return tables["results"]


@pytest.mark.parametrize(
    ("experiment", "metric", "expected_mean"),
    [
        ("conversion", "converted", 0.513),
        ("split_days", "days", 0.9 * 9 + 0.003 * 8),
        ("split_days", "capped", 0.9 * 4 * 9 + (0.003 * 4 + 0.023) * 8),
        ("retention", "day_7", 0.32),
        ("null_values", "latency", 293),
        ("refund", "net", 0),
        ("retries", "events", 0.9 * 9),
        ("late_exposure", "default", 0.98 * 8),
        ("late_exposure", "with_lead", 0.98 * 8 + 1),
        ("funnel", "one_step", 0.5),
        ("funnel", "two_steps", 0.3),
        ("funnel", "own_name", 0.1),
        ("text_filter", "large", 0.25 * 9),
    ],
)
def test_exact_means(results, dataset, experiment, metric, expected_mean):
    result = results.loc[experiment, metric]
    assert_matches_oracle(result, dataset, get_date(RUN_DAYS[-1]))
    assert result.control_mean == pytest.approx(expected_mean)
    assert result.status_severity != "error", result.status


def test_the_source_was_purged(tables):
    assert (tables["first_loads"][["order", "retried", "visit"]] > get_time(2)).all()


def test_a_split_day_whose_first_batch_is_gone_is_flagged(results):
    assert results.status["split_days", "days"] == "ok"
    assert results.status_severity["split_days", "days_without_history"] in ("warning", "error")


def test_a_conversion_that_arrives_after_its_history_is_gone_is_flagged(results):
    assert "incomplete_history" in results.status["late_conversion", "converted"]


def test_retention_counts_only_units_that_have_completed_the_day(results):
    result = results.loc["retention", "day_7"]
    assert (result.control_units, result.completed_window_fraction) == (200, 1)


def test_unit_id_column_attributes_events_to_accounts(results):
    assert results.lift["accounts", "revenue"] == pytest.approx(0.155)


def test_event_variance_keeps_its_precision_for_large_values(tables):
    variances = tables["moments"].query("metric == 'reading'").event_variance
    assert variances.tolist() == pytest.approx([2 / 3] * 2, rel=1e-3)


def test_a_daily_cap_with_negative_values_is_flagged(results):
    assert results.status_severity["refund", "daily_cap"] in ("warning", "error")
    assert "negative_values" in results.status["refund", "daily_cap"]


def test_a_ratio_has_one_set_of_units_and_the_variance_of_its_capped_parts(results, dataset):
    result = results.loc["ratio", "ratio"]
    assert_matches_oracle(result, dataset, get_date(RUN_DAYS[-1]))
    assert result.control_units < results.control_units["ratio", "count"]

    units = oracle.compute_unit_values(dataset, "ratio", get_date(RUN_DAYS[-1]), "ratio")
    assert result.std_error == pytest.approx(compute_std_error(units, 64), rel=1e-6)


def test_a_quantile_of_repeated_negative_values(results):
    assert results.control_mean["quantiles", "negative_ties"] == pytest.approx(-3, rel=0.01)


def test_a_quantile_with_few_events_has_no_interval(results):
    result = results.loc["quantiles", "few_events"]
    assert result[["ci_lower", "ci_upper", "p_value"]].isna().all()
    assert result.status != "ok"


def test_a_quantile_of_an_empty_arm_is_null(results):
    result = results.loc["quantiles", "empty_arm"]
    assert result[["treatment_mean", "effect", "ci_lower", "p_value"]].isna().all()
    assert result.status != "ok"
