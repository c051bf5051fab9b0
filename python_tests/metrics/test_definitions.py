"""The staging models. One dbt run covers every case, each in an experiment of its own."""

from datetime import date

import pandas as pd
import pytest

HOUR = 3600 * 10**6
DAY = 24 * HOUR
ZONE = "America/New_York"
QUANTILE = {"aggregation": "event_quantile"}
VALID_METRICS = [
    ({"aggregation": "Event Mean"}, {"aggregation": "event_mean", "denominator": "m (count)"}),
    ({"window_start": "-1m", "window_end": "72h"}, {"window_start_micros": -HOUR // 60}),
    ({"window_end": "1.5 Days"}, {"window_end_micros": 36 * HOUR, "entry_offset_micros": None}),
    ({"window_start": "1w"}, {"window_start_micros": 7 * DAY, "entry_offset_micros": 7 * DAY}),
    ({"window_start": "0", "window_end": "90s"}, {"window_start_micros": None}),
    *(
        (QUANTILE | {"quantile_level": level}, {"quantile_level": 0.999})
        for level in ("0.999", "99.9%", "p99.9", "P99.9")
    ),
    ({"event_name": None, "event_names": "b | a||b"}, {"event_names": ["a", "b"]}),
    ({"event_name": "Cart | Add"}, {"event_names": ["Cart | Add"]}),
    ({"prior_funnel_steps": " b | a | b |"}, {"prior_funnel_steps": "b|a|b"}),
    ({"value_column": "Net Amount"}, {"value_column": "net_amount"}),
    ({"value_column": "Value"}, {"value_column": None}),
    ({"event_filter": "OS=b | a ;n>=1;"}, {"event_filter": "n >= 1; os = a|b"}),
    (
        {"unit_total_min": "0", "unit_total_cap": "1e3"},
        {"unit_total_min": 0, "unit_total_cap": 1e3},
    ),
    ({"non_inferiority_margin": "2%"}, {"non_inferiority_margin": 0.02}),
    ({"desired_change": "Decrease"}, {"desired_change": "decrease", "metric_role": "secondary"}),
]
INVALID_METRICS = [
    ({"window_end": "7"}, "window_end must be a number with a unit"),
    ({"window_start": "1M"}, "window_start must be a number with a unit"),
    ({"window_end": "1d 2h"}, "window_end must be a number with a unit"),
    ({"window_end": "4000d"}, "longer than 3660 days"),
    ({"window_start": "7d", "window_end": "7d"}, "later than window_start"),
    ({"window_start": "-2d", "window_end": "-1d"}, "must be positive"),
    ({"aggregation": "value_count"}, "aggregation must be sum, count"),
    (QUANTILE, "needs a quantile_level"),
    (QUANTILE | {"quantile_level": "95"}, "0.95, 95% or p95"),
    (QUANTILE | {"quantile_level": "p95", "design": "warner"}, "cannot be debiased"),
    ({"quantile_level": "p95"}, "applies only to event_quantile"),
    ({"aggregation": "event_mean", "cap": "5"}, "declare a capped sum"),
    ({"aggregation": "event_mean", "denominator": "m"}, "takes no denominator"),
    ({"aggregation": "count", "value_column": "ms"}, "`ms is not null`"),
    ({"unit_total_cap": "0"}, "unit_total_cap must be a positive number"),
    ({"unit_total_min": "5"}, "a unit with no events has a total of 0"),
    ({"cap": "NaN"}, "cap must be a positive number"),
    ({"event_name": None}, "event_name is blank"),
    ({"event_names": "a|b"}, "both filled in"),
    ({"event_name": None, "event_names": "a|" * 201}, "more than 200 names"),
    ({"prior_funnel_steps": "a|" * 21}, "more than 20 steps"),
    ({"event_filter": "a = " + "b" * 10000}, "longer than 10000 characters"),
    ({"denominator": "m"}, "not a ratio"),
    ({"denominator": "missing"}, "must name another metric"),
    ({"desired_change": "up"}, "increase, decrease or blank"),
    ({"non_inferiority_margin": "2"}, "such as 2% or 0.02"),
    ({"non_inferiority_margin": "-2%"}, "without a minus sign"),
    ({"metric": None}, "no metric name"),
]
VALID_EXPERIMENTS = [
    *(
        ({"starts_on": text}, {"starts_on": date(2026, 3, 2)})
        for text in (
            *("2026/3/2", "20260302", "2 March 2026", "Mar 2, 2026", "02-MAR-2026"),
            *("2026-03-02 00:00:00", "2026-03-02T00:00:00.000Z"),
        )
    ),
    ({}, {"min_days": 7, "target_lift": 0.02, "unit_id_column": None}),
    ({"target_lift": "5%", "min_days": "0"}, {"target_lift": 0.05, "min_days": 0}),
    ({"unit_id_column": "Account ID"}, {"unit_id_column": "account_id"}),
    ({"enrollment_ends_on": "2026-03-09"}, {"enrollment_ends_on": date(2026, 3, 9)}),
]
INVALID_EXPERIMENTS = [
    ({"starts_on": "2026-03-02 12:00:00"}, "starts_on has a time of day"),
    ({"ends_on": "2026-03-09T18:00"}, "ends_on has a time of day"),
    ({"starts_on": "03/04/2026"}, "reads only one way"),
    ({"starts_on": "2026-03-021"}, "reads only one way"),
    ({"starts_on": "2 Foo 2026"}, "reads only one way"),
    ({"enrollment_ends_on": "2026-03-01"}, "from starts_on to ends_on"),
    ({"enrollment_ends_on": "2026-03-09", "ends_on": "2026-03-08"}, "from starts_on to ends_on"),
    ({"target_lift": "5"}, "such as 2% or 0.02"),
    ({"min_days": "1.5"}, "min_days must be a whole number"),
]
# Rows are (variant, is_control, allocation, phase_starts_at).
INVALID_VARIANTS = [
    ([("a", "yes", None, "03/04/2026")], "phase_starts_at is not a date or time"),
    ([("a", "yes", None, None), ("a", "yes", None, None)], "its own phase_starts_at"),
    ([("a", "yes", None, None), ("a", "no", None, "2026-03-05")], "differs between phases"),
    ([("a", "yes", "1", None), ("b", "no", None, None)], "on every variant of a phase"),
    ([("a", "yes", None, None), ("b", "yes", None, "2026-03-05")], "has 2 controls"),
    ([("a", "yes", None, f"{2030 + n}-01-01") for n in range(51)], "more than 50 phases"),
]
RAMP = [
    ("a", "yes", "90%", None),
    ("b", None, "10%", None),
    *((variant, None, None, "2026-03-05") for variant in "abcd"),
    ("a", "yes", "1", "2026-03-07 12:00"),
]
RATIO_METRICS = [
    {"metric": "early"},
    {"metric": "late", "window_start": "2d"},
    {"metric": "early_by_late", "denominator": "late"},
    {"metric": "late_by_early", "window_start": "2d", "denominator": "early"},
    {"metric": "broken", "window_start": "2"},
    {"metric": "by_broken", "denominator": "broken"},
    {"metric": "mean", "aggregation": "event_mean"},
    {"metric": "mean (count)"},
]


@pytest.fixture(scope="module")
def staged(metrics_project):
    """The three tables and the run's log. A case's experiment_id is its position in its list."""
    experiments = {
        f"experiment {index}": cells
        for index, (cells, _) in enumerate(VALID_EXPERIMENTS + INVALID_EXPERIMENTS)
    }
    metrics = [
        {"experiment_id": f"metric {index}"} | cells
        for index, (cells, _) in enumerate(VALID_METRICS + INVALID_METRICS)
    ]
    metrics += [{"experiment_id": "ratios"} | cells for cells in RATIO_METRICS]
    experiments |= {row["experiment_id"]: {} for row in metrics}
    experiments |= {"Checkout": {}, "search": {}, "SEARCH": {"Owner": "growth", "_note": "x"}}
    metrics += [{"experiment_id": name} for name in ("checkout", "SEARCH", "chekout")]
    experiments["roles"] = {"goal_metrics": "A | both | typo", "guardrail_metrics": "b|both"}
    metrics += [{"experiment_id": "roles", "metric": name} for name in ("a", "b", "c", "both")]
    variants = {f"variants {index}": rows for index, (rows, _) in enumerate(INVALID_VARIANTS)}

    project = metrics_project
    project.reset()
    project.load(
        experiments=pd.DataFrame(
            {"experiment_id": name, "starts_on": "2026-03-02"} | cells
            for name, cells in experiments.items()
        ),
        variants=pd.DataFrame(
            [(name, *row) for name, rows in (variants | {"ramp": RAMP}).items() for row in rows],
            columns=["experiment_id", "variant", "is_control", "allocation", "phase_starts_at"],
        ),
        metrics=pd.DataFrame(
            {"metric": "m", "event_name": "buy", "aggregation": "sum"} | cells for cells in metrics
        ),
    )
    outcome = project.dbt("run", "--select", "+unlinked_metrics +unlinked_variants", timezone=ZONE)
    tables = {
        role: project.sql(f"from unlinked_{role} order by all")
        for role in ("experiments", "variants", "metrics")
    }
    return tables | {"log": outcome.log}


def get_rows(staged, role, experiment_id):
    return [row for row in staged[role] if row["experiment_id"] == experiment_id]


def get_metrics(staged, experiment_id):
    return {row["metric"]: row for row in get_rows(staged, "metrics", experiment_id)}


def assert_row_matches(row, expected):
    """`expected` is either part of the validation error, or some of a valid row's columns."""
    if isinstance(expected, str):
        assert expected in row["validation_error"]
    else:
        assert row["validation_error"] is None
        assert {name: row[name] for name in expected} == expected


def parametrize_cases(cases):
    parameters = [(index, expected) for index, (_, expected) in enumerate(cases)]
    ids = [str(cells)[:70] for cells, _ in cases]
    return pytest.mark.parametrize(("index", "expected"), parameters, ids=ids)


@parametrize_cases(VALID_METRICS + INVALID_METRICS)
def test_metric_cells(staged, index, expected):
    assert_row_matches(get_rows(staged, "metrics", f"metric {index}")[0], expected)


@parametrize_cases(VALID_EXPERIMENTS + INVALID_EXPERIMENTS)
def test_experiment_cells(staged, index, expected):
    (row,) = get_rows(staged, "experiments", f"experiment {index}")
    assert_row_matches(row, expected)


@parametrize_cases(INVALID_VARIANTS)
def test_invalid_variants(staged, index, expected):
    rows = get_rows(staged, "variants", f"variants {index}")
    assert any(expected in (row["validation_error"] or "") for row in rows)


def test_every_arm_has_a_row_in_every_phase(staged):
    rows = pd.DataFrame(get_rows(staged, "variants", "ramp"))
    allocations = rows.pivot(index="phase", columns="variant", values="allocation")
    assert allocations.to_numpy().tolist() == [[0.9, 0.1, 0, 0], [0.25] * 4, [1, 0, 0, 0]]
    starts = pd.to_datetime(rows.groupby("phase").phase_start_micros.first(), unit="us")
    assert starts.dropna().astype(str).tolist() == ["2026-03-05 05:00:00", "2026-03-07 12:00:00"]
    assert (rows.is_control == (rows.variant == "a")).all()
    assert rows.validation_error.isna().all()


def test_both_parts_of_a_ratio_enter_at_the_later_window_start(staged):
    metrics = get_metrics(staged, "ratios")
    assert_row_matches(
        metrics["early_by_late"], {"denominator": "late", "entry_offset_micros": 2 * DAY}
    )
    hidden = metrics[metrics["late_by_early"]["denominator"]]
    assert_row_matches(
        hidden, {"is_hidden": True, "window_start_micros": None, "entry_offset_micros": 2 * DAY}
    )
    assert hidden["metric_spec_id"] == metrics["early_by_late"]["metric_spec_id"]
    assert hidden["metric_spec_id"] != metrics["early"]["metric_spec_id"]
    assert_row_matches(metrics["by_broken"], "the denominator broken has an error")
    assert_row_matches(metrics["mean (count)"], "this name is reserved")


def test_goals_and_guardrails_must_name_metrics(staged):
    metrics = get_metrics(staged, "roles")
    for name, role in {"a": "goal", "b": "guardrail", "c": "secondary"}.items():
        assert_row_matches(metrics[name], {"metric_role": role})
    assert_row_matches(metrics["typo"], "goal_metrics names typo, which is not a metric")
    assert_row_matches(metrics["both"], "both goal_metrics and guardrail_metrics")


def test_experiment_id_may_differ_in_letter_case_but_not_in_spelling(staged):
    assert_row_matches(get_metrics(staged, "Checkout")["m"], {})
    assert_row_matches(get_metrics(staged, "SEARCH")["m"], {})
    assert not get_metrics(staged, "search")
    assert_row_matches(get_metrics(staged, "chekout")["m"], "is not in the experiments input")


def test_an_unknown_column_is_a_warning(staged):
    assert 'the experiments input has an unknown column "owner"' in staged["log"]
    assert staged["log"].count("unknown column") == 1
