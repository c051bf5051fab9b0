"""`experiment_plans` from stored sums. `make calibrate` checks its power by simulation."""

import pytest
from retention.routine import Routine, concat_datasets, generate_dataset, get_date


@pytest.fixture(scope="module")
def plans(module_project):
    """Only `one_arm` and `past` have data, which is purged."""
    past, one_arm = generate_dataset("past", 3), generate_dataset("one_arm", 3)
    one_arm["variants"] = one_arm["variants"].head(1)
    one_arm["assignments"]["variant"] = "a"
    datasets = [past, one_arm]
    for name, event_name, columns in [
        ("default", "past", {}),
        ("declared", "past", {"expected_daily_units": 1000, "min_days": 10}),
        ("from_one_arm", "one_arm", {"baseline_experiment_id": "one_arm"}),
        ("no_baseline", "past", {"baseline_experiment_id": "one_arm"}),
    ]:
        dates = {"starts_on": get_date(20), "ends_on": None}
        planned = generate_dataset(name, 1, goal_metrics="revenue", **dates, **columns)
        planned["metrics"]["event_name"] = event_name
        datasets.append(planned | {"assignments": None, "events": None})
    routine = Routine(module_project, concat_datasets(*datasets))
    routine.run_days(3)
    assert routine.count_rows() == 0
    routine.finish(3, "experiment_plans")
    rows = routine.project.frame("from experiment_plans order by duration_days")
    return dict(list(rows.groupby("experiment_id")))


def test_only_experiments_that_have_not_started_get_eight_weeks(plans):
    assert plans.keys() == {"default", "declared", "from_one_arm", "no_baseline"}
    for rows in plans.values():
        assert rows.duration_days.tolist() == list(range(7, 57, 7))


@pytest.mark.parametrize(("name", "baseline"), [("default", "past"), ("from_one_arm", "one_arm")])
def test_a_plan_continues_the_baselines_enrollment_after_its_events_are_gone(plans, name, baseline):
    rows = plans[name]
    assert set(rows.baseline_experiment_id) == {baseline}
    assert rows.units.tolist() == [400 + 60 * (days - 1) for days in rows.duration_days]
    assert rows.power.between(0, 1).all() and rows.minimum_detectable_lift.gt(0).all()
    assert rows.status.str.contains("extrapolated").all()


def test_declared_enrollment_and_min_days_apply(plans):
    rows = plans["declared"]
    assert rows.units.tolist() == (1000 * rows.duration_days).tolist()
    assert rows.power.iloc[0] == 0 and "min_days" in rows.status.iloc[0]
    assert rows.power.iloc[1:].is_monotonic_increasing


def test_a_plan_without_a_baseline_says_so(plans):
    rows = plans["no_baseline"]
    assert rows.power.isna().all() and rows.status.str.startswith("no baseline").all()
