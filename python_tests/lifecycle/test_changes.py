"""Fourteen days of daily purges and late rows, in which a team keeps changing its definitions.

Experiment `old` runs from day 1, and `new` overlaps it from day 5. Both measure `buy`, which the
policy keeps for 4 days. `short` measures `tap`, which is purged daily.
"""

import numpy as np
import pandas as pd
import pytest
from retention.routine import (
    Routine,
    concat_datasets,
    delay_rows,
    generate_dataset,
    get_date,
    get_day_numbers,
    get_time,
)
from support import oracle

DAY_COUNT = 14
POLICY = {"default": 1, "buy": 4, "cart": 7}
SPLIT_DAY = 10


def generate_story():
    rng = np.random.default_rng(0)
    old, short = generate_dataset("buy", DAY_COUNT), generate_dataset("tap", DAY_COUNT)
    events = old["events"].assign(amount=lambda rows: 3 * rows.value)
    delay_rows(events, rng.random(len(events)) < 0.03, 1)
    carts = events.sample(frac=0.5, random_state=rng).assign(event_name="cart")
    old["events"] = pd.concat([events, carts, carts.assign(event_name="page_view")])
    dataset = concat_datasets(old, short)
    for role in ("experiments", "variants", "metrics", "assignments"):
        dataset[role] = dataset[role].replace({"experiment_id": {"buy": "old", "tap": "short"}})
        rows = dataset[role].query("experiment_id == 'old'").assign(experiment_id="new")
        dataset[role] = pd.concat([dataset[role], rows], ignore_index=True)
    dataset["experiments"].loc[2, "starts_on"] = get_date(5)
    assignments = dataset["assignments"]
    is_new = assignments.experiment_id == "new"
    assignments.loc[is_new, "variant"] = rng.permutation(assignments.variant[is_new].to_numpy())
    is_early = is_new & (assignments.lands_on < 5)
    assignments.loc[is_early, ["assigned_at", "loaded_at", "lands_on"]] = *[get_time(5)] * 2, 5
    assignments["device"] = rng.choice(["phone", "desk"], len(assignments))
    return dataset


def add_metric(metrics, experiment_id, metric, event_name, aggregation="count"):
    row = {"experiment_id": experiment_id, "metric": metric, "event_name": event_name}
    return pd.concat([metrics, pd.DataFrame([row | {"aggregation": aggregation}])])


def add_phases(variants):
    changed = variants.query("experiment_id != 'old'")
    return pd.concat([variants, changed.assign(phase_starts_at=str(get_date(SPLIT_DAY)))])


@pytest.fixture(scope="module")
def story(module_project):
    routine = Routine(module_project, generate_story(), event_retention_days=POLICY)
    dataset, seen = routine.dataset, {"first_metrics": routine.dataset["metrics"]}
    changes = {
        # A metric is added, on a name that only the policy has kept.
        4: lambda: {"metrics": add_metric(dataset["metrics"], "old", "carts", "cart")},
        # A shared metric is corrected, when only `new` still has all of its days.
        7: lambda: {
            "metrics": dataset["metrics"].assign(
                value_column=lambda rows: np.where(rows.event_name == "buy", "amount", None)
            )
        },
        8: lambda: {"metrics": add_metric(dataset["metrics"], "new", "orders", "buy", "cuont")},
        9: lambda: {
            "metrics": dataset["metrics"].replace({"cuont": "count"}),
            "experiments": dataset["experiments"].assign(segment_by=["device", "device", None]),
        },
        SPLIT_DAY + 1: lambda: {"variants": add_phases(dataset["variants"])},
    }
    for day in range(1, DAY_COUNT + 1):
        if day in changes:
            routine.declare(**changes[day]())
        routine.land(day)
        routine.roll()
        if day == 12:
            routine.finish(day)
            seen["stored_result"] = routine.get_result("old")
            seen["stored_effect"] = routine.compute_effect("old", metrics=seen["first_metrics"])
            seen["report"] = routine.project.frame("from unlinked_run_report")
            arguments = {"experiment_id": "old", "metric": "revenue"}
            seen["dry_run"] = routine.operate("restart_metric", **arguments).log
            routine.operate("restart_metric", **arguments, confirm=True)
        routine.purge()
        seen[day] = {name: routine.list_source_days(name) for name in [*POLICY, "page_view", "tap"]}
    routine.dbt("build", "--exclude", "test_type:generic")
    return routine, seen


def select_from_day(routine, day):
    events = routine.dataset["events"]
    return events[get_day_numbers(events.loaded_at) >= day]


def test_no_hold_is_left_and_every_event_was_counted_before_its_purge(story):
    routine, seen = story
    assert routine.count_rows("unlinked_holds") == 0
    assert seen[DAY_COUNT]["buy"] == [12, 13, 14] and seen[DAY_COUNT]["tap"] == []
    for experiment, metric in [("old", "carts"), ("new", "revenue"), ("short", "revenue")]:
        (row,) = routine.project.sql(
            "select sum(events) as n from metric_moments"
            " where experiment_id = ? and metric = ? and segment_name = 'all'",
            [experiment, metric],
        )
        events = oracle.select_counted_events(
            routine.dataset, metric, get_date(DAY_COUNT), experiment
        )
        assert row["n"] == len(events)


def test_a_listed_name_is_kept_for_a_metric_that_is_added_later(story):
    routine, seen = story
    assert seen[3]["cart"] == [1, 2, 3] and seen[3]["page_view"] == []
    routine.assert_exact("old", "carts")


def test_a_corrected_metric_goes_on_as_stored_where_its_days_are_gone(story):
    _, seen = story
    result = seen["stored_result"]
    assert result["effect"] == seen["stored_effect"]
    assert (result["status_codes"], result["status_severity"]) == ("stored_definition", "warning")
    (row,) = seen["report"].query("check_name == 'stored_definition'").itertuples()
    assert "value_column was blank and is now amount" in row.message
    assert "unlinked.restart_metric" in row.message and "experiment_id: old" in row.message
    assert "dry run: would delete the stored days of revenue" in seen["dry_run"]


def test_a_restarted_metric_measures_the_days_that_the_source_has(story):
    routine, _ = story
    result = routine.get_result("old")
    assert (result["measured_from"], result["status_codes"]) == (get_date(9), "days_left_out")
    assert result["effect"] == routine.compute_effect("old", events=select_from_day(routine, 9))


def test_a_typo_keeps_only_the_names_that_its_metric_could_read(story):
    _, seen = story
    assert seen[8]["buy"][0] <= 5 and seen[8]["page_view"] == seen[8]["tap"] == []


@pytest.mark.parametrize("metric", ["revenue", "orders"])
def test_a_late_split_and_a_correction_are_restated_where_the_source_has_the_days(story, metric):
    routine, _ = story
    units = oracle.compute_unit_values(routine.dataset, metric, get_date(DAY_COUNT), "new")
    arms = units.groupby(["phase", "variant"]).total.agg(["mean", "size"]).unstack()
    weights = 1 / (1 / arms["size"]).sum(axis=1)
    result = routine.get_result("new", metric)
    assert len(arms) == 2 and result["status"] == "ok"
    effect = np.average(arms["mean"].b - arms["mean"].a, weights=weights)
    assert result["effect"] == pytest.approx(effect, rel=1e-9)


def test_a_late_split_starts_with_the_next_day_where_its_events_are_gone(story):
    routine, seen = story
    assert "late_phase" in routine.get_result("short")["status_codes"]
    (row,) = seen["report"].query("check_name == 'late_phase'").itertuples()
    assert row.experiment_id == "short" and f"from {get_date(SPLIT_DAY + 1)}" in row.message


@pytest.mark.parametrize(
    ("experiment", "metric", "first_day"), [("old", "carts", 5), ("short", "revenue", 9)]
)
def test_an_added_segment_column_is_measured_from_the_days_that_the_source_has(
    story, experiment, metric, first_day
):
    routine, _ = story
    dataset = routine.dataset | {"events": select_from_day(routine, first_day)}
    units = oracle.compute_unit_values(dataset, metric, get_date(DAY_COUNT), experiment)
    rows = routine.project.frame(
        f"from metric_moments where experiment_id = '{experiment}' and metric = '{metric}'"
        " and segment_name = 'device' and units > 0"
    )
    assert (rows.measured_from.dt.date == get_date(first_day)).all()
    assert rows.status_codes.str.contains("days_left_out").all()
    totals = rows.groupby("variant")[["units", "total"]].sum()
    expected = units.groupby("variant").total.agg(["size", "sum"])
    assert totals.to_numpy() == pytest.approx(expected.to_numpy())
    if experiment == "old":
        by_device = rows.groupby(["variant", "segment_value"]).total.sum()
        assert by_device.tolist() == pytest.approx(units.groupby(["variant", "device"]).total.sum())


def test_each_change_is_listed(story):
    routine, _ = story
    rows = routine.project.sql("from experiment_changes where experiment_id = 'old'")
    assert {(row["field_name"], row["new_value"]) for row in rows} == {
        ("metric", "carts"),
        ("value_column", "amount"),
        ("segment_by", "device"),
    }


def test_a_removed_segment_column_is_deleted_only_once_that_is_confirmed(story):
    routine, _ = story
    segment_records = "unlinked_store where segment_name <> 'all'"
    record_count = routine.count_rows(segment_records)
    experiments = routine.dataset["experiments"]
    routine.declare(experiments=experiments.drop(columns="segment_by"))
    assert "unlinked.drop_segments" in routine.roll("+unlinked_holds", check=False).log
    for experiment_id in experiments.dropna(subset="segment_by").experiment_id:
        assert "dry run" in routine.operate("drop_segments", experiment_id=experiment_id).log
        assert routine.count_rows(segment_records) == record_count > 0
    for experiment_id in experiments.dropna(subset="segment_by").experiment_id:
        routine.operate("drop_segments", experiment_id=experiment_id, confirm=True)
    routine.finish(DAY_COUNT)
    assert routine.count_rows("unlinked_store where segment_name <> 'all'") == 0
    routine.assert_exact("old", "carts")
