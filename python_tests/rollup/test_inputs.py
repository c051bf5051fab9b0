"""Bad input is named before anything is sealed, and untidy input is read like tidy input."""

import re

import pandas as pd
import pytest
from support.datasets import format_in_all_spellings, generate_dataset, get_date, get_time
from support.state import (
    assert_same_moments,
    get_last_days,
    get_rolled_through,
    read_moments,
    run_rollup,
)


def holds(project):
    rows = project.sql("from unlinked_run_report where is_hold")
    return {(row["experiment_id"], row["metric"]): row["message"] for row in rows}


def test_each_broken_definition_holds_only_its_own_experiment(project):
    broken = {
        "twice": "has 2 rows",
        "ambiguous_date": "starts_on is not a date",
        "backwards": "ends_on is before starts_on",
        "odd_size": "clusters must be a power of two from 2 to 65536",
        "huge": "subsets must be a power of two from 2 to 16384",
        "odd_weights": "weights must be",
        "no_segment": "segment_by names planet",
        "no_control": "has 0 controls",
        "two_controls": "has 2 controls",
        "no_arms": "has no row for this experiment",
        "half_allocated": "allocation must be a share",
        "undeclared_arm": "not in the variants input on",
        "undated": "assigned_at or loaded_at is unreadable on 40 rows",
        "ancient": "can span at most 3660 days",
    }
    project.load(**generate_dataset(newcomers=(40,), experiments=["fine", *broken]))
    project.sql("alter table raw.experiments alter starts_on type varchar")
    project.sql("insert into raw.experiments from raw.experiments where experiment_id = 'twice'")
    for column in ("ends_on", "clusters", "subsets", "weights", "segment_by"):
        project.sql(f"alter table raw.experiments add {column} varchar")
    project.sql("alter table raw.variants add allocation double")
    for experiment, role, change in [
        ("ambiguous_date", "experiments", "starts_on = '03/02/2026'"),
        ("backwards", "experiments", "ends_on = '2020-01-01'"),
        ("odd_size", "experiments", "clusters = 100"),
        ("huge", "experiments", "subsets = 32768"),
        ("odd_weights", "experiments", "weights = 'normal'"),
        ("no_segment", "experiments", "segment_by = 'device|planet'"),
        ("no_control", "variants", "is_control = false"),
        ("two_controls", "variants", "is_control = true"),
        ("no_arms", "variants", "experiment_id = 'elsewhere'"),
        ("half_allocated", "variants", "allocation = if(is_control, 0.5, null)"),
        ("undeclared_arm", "assignments", "variant = upper(variant)"),
        ("undated", "assignments", "assigned_at = 'infinity'"),
        ("ancient", "assignments", "loaded_at = '1999-01-01'"),
    ]:
        project.sql(f"update raw.{role} set {change} where experiment_id = '{experiment}'")
    project.sql("alter table raw.metrics add experiment_id varchar")
    project.sql("alter table raw.metrics add denominator varchar")
    project.sql(
        "insert into raw.metrics values ('visits', 'visit', 'count', null, 'fine', null),"
        " ('mean', 'buy', 'average', null, 'fine', null),"
        " ('ratio', 'buy', 'sum', null, 'fine', 'x')"
    )

    assert not project.dbt("run", through=get_date(1), check=False).success
    found = holds(project)
    expected = {(name, None): words for name, words in broken.items()} | {
        ("fine", "visits"): "duplicate definitions",
        ("fine", "mean"): "aggregation must be",
        ("fine", "ratio"): "denominator must name",
    }
    assert found.keys() == expected.keys()
    assert {key: found[key] for key, words in expected.items() if words not in found[key]} == {}
    assert get_last_days(project) == {("fine", name): 1 for name in ("revenue", "capped", "days")}
    assert get_rolled_through(project) is None


@pytest.mark.parametrize(
    ("column", "text", "held"),
    [
        ("value", "12,50 EUR", {"revenue", "capped"}),
        ("value", "NaN", {"revenue", "capped"}),
        ("value", "-inf", {"revenue", "capped"}),
        ("occurred_at", "03/04/26", {"revenue", "capped", "orders"}),
        ("occurred_at", "infinity", {"revenue", "capped", "orders"}),
    ],
)
def test_an_unreadable_event_holds_its_metrics_from_its_day(project, column, text, held):
    dataset = generate_dataset(newcomers=(400, 0, 0))
    project.load(**dataset)
    project.sql("insert into raw.metrics values ('orders', 'buy', 'count', null)")
    project.sql(f"alter table raw.events alter {column} type varchar")
    project.sql(
        "insert into raw.events values ('unit-1', 'buy', 1, ?, ?)",
        [str(get_time(2, 1)), get_time(2, 1)],
    )
    project.sql(f"update raw.events set {column} = ? where loaded_at = ?", [text, get_time(2, 1)])
    outcome = run_rollup(project, 3, check=False)
    assert re.search(f"{column} is unreadable on .*{get_date(2)}", outcome.log)
    assert {metric for (_, metric), n in get_last_days(project).items() if n == 1} == held
    assert get_rolled_through(project) == get_date(1)

    project.sql("delete from raw.events where loaded_at = ?", [get_time(2, 1)])
    run_rollup(project, 3)
    assert set(get_last_days(project).values()) == {3}


def test_an_unreadable_value_that_only_a_newcomer_reaches_is_held_too(project):
    project.load(**generate_dataset())
    run_rollup(project, 2)
    project.sql(
        "insert into raw.events values ('unit-570', 'buy', 'NaN', $1, $1)", [get_time(1, 9)]
    )
    assert "value is unreadable" in run_rollup(project, 4, check=False).log
    assert get_last_days(project)["exp", "revenue"] == 2
    assert project.sql("from cluster_moments where not isfinite(total)") == []


def test_events_with_no_arrival_time_or_no_value_column_are_held(project):
    project.load(**generate_dataset())
    project.sql("insert into raw.events values ('unit-1', 'visit', 1, ?, null)", [get_time(2)])
    project.sql("alter table raw.events rename value to amount")
    run_rollup(project, 4, check=False)
    assert "loaded_at is unreadable on 1 rows" in holds(project)["exp", "visits"]
    assert "no value column" in holds(project)["exp", "revenue"]
    assert get_last_days(project) == {}


def test_missing_and_misspelt_columns_are_named(project):
    project.load(**generate_dataset())
    project.sql("alter table raw.events drop loaded_at")
    assert (
        "events input (my_events) lacks the column loaded_at"
        in run_rollup(project, 1, check=False).log
    )
    project.sql("alter table raw.experiments rename pre_period_days to pre_period_day")
    assert "none named pre_period_days" in run_rollup(project, 1, check=False).log


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"timezon": "UTC"}, "Did you mean 'unlinked_timezone'"),
        ({"timezone": "America/Chicgo"}, "Did you mean 'America/Chicago'"),
        ({"inputs": {"event": "my_events"}}, "Did you mean 'events'"),
        ({"inputs": {"events": "my_events"}}, "lacks experiments, variants, metrics, assignments"),
        ({"through": "2026-02-30"}, "Give a date as YYYY-MM-DD"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"min_group_size": 0}, "a whole number, 1 or more"),
    ],
)
def test_bad_settings_are_named(project, settings, words):
    project.load(**generate_dataset())
    outcome = project.dbt("run", "--select", "+unlinked_store", check=False, **settings)
    assert not outcome.success
    assert words in outcome.log


def test_untidy_definitions_give_the_same_moments(project):
    dataset = generate_dataset(ends_on=get_date(4), weights="half_sample")
    project.load(**dataset)
    run_rollup(project, 4)
    tidy = read_moments(project)

    project.reset()
    experiments = pd.DataFrame(
        {
            " Weights ": ["Half-sample", None],
            "ENDS ON": ["2026/3/5", ""],
            "Starts_On": ["2 Mar 2026", None],
            "experiment_id": [" exp ", " "],
            "pre_period_days": [3.0, None],
        }
    )
    variants = dataset["variants"].assign(is_control=["YES", None], allocation=["50%", "1/2"])
    metrics = dataset["metrics"].assign(aggregation=["SUM", " Sum", "Count", "Active days"])
    events = dataset["events"].rename(columns=str.upper).iloc[:, ::-1]
    project.load(
        experiments=experiments,
        variants=variants,
        metrics=metrics,
        assignments=dataset["assignments"],
        events=events,
    )
    run_rollup(project, 4)
    assert_same_moments(read_moments(project), tidy)


def format_times(pattern, zone="UTC"):
    return lambda times: times.dt.tz_localize("UTC").dt.tz_convert(zone).dt.strftime(pattern)


@pytest.mark.parametrize(
    "format_column",
    [
        format_in_all_spellings,
        format_times("%Y-%m-%dT%H:%M:%S.%fZ"),
        format_times("%Y-%m-%d %H:%M:%S%z", "America/Chicago"),
        format_times("%Y-%m-%d %H:%M:%S%z", "Asia/Tokyo"),
    ],
    ids=["mixed", "utc", "local", "foreign"],
)
def test_times_as_text_give_the_same_moments(project, format_column):
    """Day 4 runs on a source that still holds the earlier days, and part of the next."""
    dataset = generate_dataset(late=0.1)
    options = {"timezone": "America/Chicago", "event_retention_days": 30}
    project.load(**dataset)
    run_rollup(project, 4, **options)
    typed = read_moments(project)

    project.reset()
    is_early = dataset["events"].loaded_at < get_time(4, 6)
    for role, time in [("events", "occurred_at"), ("assignments", "assigned_at")]:
        for column in (time, "loaded_at"):
            dataset[role][column] = format_column(dataset[role][column])
    project.load(**dataset | {"events": dataset["events"][is_early]})
    run_rollup(project, 3, **options)
    project.load(events=dataset["events"])
    run_rollup(project, 4, **options)
    assert_same_moments(read_moments(project), typed)


def test_rows_added_to_an_old_day_of_text_times_are_counted(project):
    dataset = generate_dataset()
    project.load(**dataset)
    run_rollup(project, 4, event_retention_days=30)
    typed = read_moments(project)

    project.reset()
    is_delayed = (dataset["events"].loaded_at.dt.date == get_date(1)) & (
        dataset["events"].value > 5
    )
    events = dataset["events"].astype({"loaded_at": str})
    project.load(**dataset | {"events": events[~is_delayed]})
    run_rollup(project, 4, event_retention_days=30)
    project.load(events=events)
    run_rollup(project, 4, event_retention_days=30)
    assert_same_moments(read_moments(project), typed)


def test_users_text_stays_text(project):
    odd = "<b>\"x'</b> \\ {{ 1 }} -- %s ${a}"
    dataset = generate_dataset(experiments=[odd], arms=("a", odd), segment_by='it\'s "odd"')
    dataset["assignments"]['it\'s "odd"'] = odd
    dataset["events"] = dataset["events"].replace({"buy": odd})
    dataset["metrics"] = dataset["metrics"].replace({"buy": odd, "revenue": odd})
    project.load(**dataset)
    project.dbt("run", through=get_date(4))
    (row,) = project.sql(
        "from experiment_results where is_primary and experiment_id = $1 and metric = $1"
        " and variant = $1 and segment_value = $1",
        [odd],
    )
    assert row["treatment_mean"] > 0
