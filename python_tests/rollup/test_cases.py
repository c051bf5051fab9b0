"""Small inputs of the kinds that have broken similar tools."""

import os
import subprocess
import sys

import pandas as pd
import pytest
from support import hashing, oracle
from support.datasets import generate_dataset, get_date, get_time
from support.project import KEY
from support.state import (
    assert_same_moments,
    get_health_row,
    get_last_days,
    get_result_row,
    get_rolled_through,
    read_moments,
    run_rollup,
)


def run(project, through, **options):
    return project.dbt("run", through=get_date(through), **options)


def event(unit, value, occurred, loaded=None):
    row = {"unit_id": unit, "event_name": "buy", "value": value, "occurred_at": occurred}
    return row | {"loaded_at": loaded or occurred}


def small_dataset(units, events):
    """Each unit is (id, variant, hour of day 1 at which it was assigned)."""
    assignments = pd.DataFrame(
        {
            "experiment_id": "exp",
            "unit_id": unit,
            "variant": variant,
            "assigned_at": get_time(1, hour),
        }
        for unit, variant, hour in units
    )
    assignments["loaded_at"] = assignments.assigned_at
    return generate_dataset() | {"assignments": assignments, "events": pd.DataFrame(events)}


def with_events(dataset, *events):
    return pd.concat([dataset["events"], pd.DataFrame(events)], ignore_index=True)


def stored_total(project, metric="revenue"):
    query = (
        "select sum(total) as total from unlinked_moments where metric = ? and period = 'outcome'"
    )
    return project.sql(query, [metric])[0]["total"]


def true_total(dataset, through, metric="revenue"):
    return pytest.approx(oracle.compute_unit_values(dataset, metric, get_date(through)).total.sum())


def test_null_values_and_units_without_events_count_as_zero(project):
    units = [(f"{arm}{n}", arm, 0) for arm in "ab" for n in range(30)]
    events = [
        event(u, [6.0, None][n % 3], get_time(1, 9)) for n, (u, *_) in enumerate(units) if n % 3 < 2
    ]
    project.load(**small_dataset(units, events))
    run(project, 1)
    row = get_result_row(project)
    assert (row["control_units"], row["control_mean"], row["treatment_mean"]) == (30, 2, 2)


def test_a_unit_in_two_arms_stays_in_its_first(project):
    units = [(f"{arm}{n}", arm, 1) for arm in "ab" for n in range(10)] + [("b0", "a", 2)]
    project.load(**small_dataset(units, [event("b0", 5.0, get_time(1, 9))]))
    run(project, 1)
    row = get_result_row(project)
    assert (row["control_units"], row["treatment_units"]) == (10, 10)
    assert (row["control_mean"], row["treatment_mean"]) == (0, 0.5)
    assert get_health_row(project, "multiple_variants")["status"] != "pass"


def test_ids_are_text_whatever_their_column_type(project):
    units = [(str(n), "ab"[n % 2], 0) for n in range(1000)]
    dataset = small_dataset(units, [event("7", 10.0**n, get_time(n, 9)) for n in (1, 2, 3, 4)])
    project.load(**dataset)
    for through, (assignment, event_type) in enumerate(
        [("integer", "bigint"), ("integer", "double"), ("varchar", "varchar")], start=1
    ):
        project.sql(f"alter table raw.assignments alter unit_id type {assignment}")
        project.sql("alter table raw.events alter unit_id type integer")
        project.sql(f"alter table raw.events alter unit_id type {event_type}")
        run_rollup(project, through)
    project.sql("insert into raw.assignments values ('exp', '007', 'b', $1, $1)", [get_time(4)])
    project.sql("insert into raw.events values ('007', 'buy', 3, $1, $1)", [get_time(4, 9)])
    run_rollup(project, 4)

    assert stored_total(project) == 11113
    query = "select distinct cluster from cluster_moments where metric = 'revenue' and total > 1"
    assert {row["cluster"] for row in project.sql(query)} == {
        hashing.compute_cluster(unit_id, 16) for unit_id in ("7", "007")
    }


def test_the_hosts_zone_does_not_matter(project):
    dataset = generate_dataset()
    project.load(**dataset)
    run_rollup(project, 4)
    in_utc = read_moments(project)

    project.reset()
    events = dataset["events"]
    local = events.loaded_at.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    project.load(
        **dataset
        | {
            "events": events.assign(
                occurred_at=events.occurred_at.astype(str),
                loaded_at=local.map(pd.Timestamp.isoformat),
            ),
            "assignments": dataset["assignments"].assign(
                assigned_at=dataset["assignments"].assigned_at.dt.tz_localize("UTC")
            ),
        }
    )
    command = ["run", "--select", "+cluster_moments", "+subset_moments"]
    subprocess.run(
        [
            sys.executable,
            "-m",
            "dbt.cli.main",
            *command,
            "--vars",
            f"{{unlinked_through: {get_date(4)}, unlinked_privacy_rho: {project.privacy_rho}}}",
        ],
        cwd=project.directory,
        env=os.environ | {"TZ": "America/Chicago"},
        check=True,
        capture_output=True,
    )
    assert_same_moments(read_moments(project), in_utc)


def test_a_first_run_with_no_events_seals_nothing(project):
    dataset = generate_dataset()
    project.load(**dataset)
    project.sql("delete from raw.events")
    project.dbt("build", through=get_date(4))
    assert project.sql("from experiment_results") == []
    assert get_rolled_through(project) is None
    types = project.sql("describe experiment_results")

    project.load(events=dataset["events"])
    run(project, 4)
    assert stored_total(project) == true_total(dataset, 4)
    assert project.sql("describe experiment_results") == types


def test_a_day_without_events_stays_open_and_then_shows_as_missing(project):
    dataset = generate_dataset()
    events = dataset["events"]
    project.load(**dataset | {"events": events[events.loaded_at < get_time(2)]})
    run_rollup(project, 3)
    assert set(get_last_days(project).values()) == {1}
    assert get_rolled_through(project) == get_date(1)

    dataset["events"] = events[(events.loaded_at < get_time(2)) | (events.loaded_at >= get_time(3))]
    project.load(**dataset)
    run(project, 3)
    assert get_health_row(project, "missing_days")["value"] == 1
    assert get_result_row(project)["status"] != "ok"
    assert (
        get_result_row(project)["control_units"] + get_result_row(project)["treatment_units"] == 620
    )

    # A day-2 event that arrives on day 4 is counted once.
    dataset["events"] = with_events(
        dataset, event("unit-0", 1000.0, get_time(2, 9), get_time(4, 9))
    )
    project.load(**dataset)
    run_rollup(project, 4)
    assert stored_total(project) == true_total(dataset, 4)


def test_a_new_event_name_with_history_is_not_reported_as_missed(project):
    dataset = generate_dataset()
    project.load(**dataset | {"events": dataset["events"].query("event_name != 'scroll'")})
    run_rollup(project, 4)
    project.load(**dataset)
    run(project, 4)
    assert get_health_row(project, "missed_events")["status"] == "pass"


def test_a_metric_added_late_takes_the_days_that_are_left(project):
    dataset = generate_dataset()
    project.load(**dataset)
    run_rollup(project, 4)
    project.sql("delete from raw.events where loaded_at < ?", [get_time(3)])
    project.sql("insert into raw.metrics values ('again', 'buy', 'sum', null)")
    run(project, 4)
    earlier, total = (
        oracle.compute_unit_values(dataset, "revenue", get_date(n)).total.sum() for n in (2, 4)
    )
    query = "select sum(total) as total from unlinked_moments where metric = 'again'"
    assert project.sql(f"{query} and period = 'outcome'") == [
        {"total": pytest.approx(total - earlier)}
    ]
    assert get_result_row(project, "again")["measured_from"] == get_date(3)
    assert get_result_row(project)["measured_from"] == get_date(1)


def test_an_experiment_declared_late_keeps_its_treated_days_out_of_the_covariate(project):
    dataset = generate_dataset(newcomers=(3000, 0, 0, 0, 0, 0), starts_on=get_date(4))
    treated = dataset["assignments"].query("variant == 'b'").set_index("unit_id").assigned_at
    events = dataset["events"]
    events.loc[events.occurred_at >= events.unit_id.map(treated), "value"] *= 2
    project.load(**dataset)
    run(project, 6)
    plain, adjusted = get_result_row(project), get_result_row(project, method="regression_adjusted")
    assert abs(adjusted["effect"] - plain["effect"]) < 2 * plain["std_error"]
    assert adjusted["lift_ci_lower"] < 1 < adjusted["lift_ci_upper"]


def test_an_empty_arm_and_a_missing_key_block_nothing_else(project):
    names = [f"exp{n}" for n in range(30)]
    dataset = generate_dataset(newcomers=(60, 10), experiments=names)
    unused = pd.DataFrame([{"experiment_id": "exp1", "variant": "unused", "is_control": False}])
    dataset["variants"] = pd.concat([dataset["variants"], unused])
    project.load(**dataset | {"experiments": dataset["experiments"][:1]})
    run_rollup(project, 1)

    project.keys = KEY.replace("test", "next")
    project.load(**dataset)
    outcome = run(project, 2, check=False)
    assert not outcome.success
    assert "Experiment exp0: The key it started with" in outcome.log
    assert get_last_days(project) == {
        (name, metric): 1 if name == "exp0" else 2
        for name in names
        for metric in dataset["metrics"].metric
    }
    assert get_result_row(project, experiment="exp1")["effect"] is not None
    assert get_result_row(project, experiment="exp0")["status"] != "ok"
    assert get_rolled_through(project) == get_date(1)


def test_a_null_segment_value_is_stored_once(project):
    dataset = generate_dataset(segment_by="country")
    dataset["assignments"].loc[::2, "country"] = None
    project.load(**dataset)
    run_rollup(project, 4)
    before = project.sql("from unlinked_store order by all")
    run_rollup(project, 4)
    assert project.sql("from unlinked_store order by all") == before
    assert {row["segment_value"] for row in before} == {None, "all", "other", "us", "uk"}


def test_an_integer_value_is_squared_without_overflow(project):
    units = [(f"{arm}{n}", arm, 0) for arm in "ab" for n in range(10)]
    project.load(**small_dataset(units, [event("a0", 50_000, get_time(1, 9))]))
    project.sql("alter table raw.events alter value type integer")
    run_rollup(project, 1)
    (row,) = project.sql("from unlinked_moments where metric = 'revenue' and events > 0")
    assert row["unit_squares"] == 2.5e9


def test_a_late_assignment_whose_events_were_purged_is_reported(project):
    dataset = generate_dataset()
    dataset["assignments"].loc[:19, "loaded_at"] = get_time(3, 9)
    project.load(**dataset)
    run_rollup(project, 2)
    project.sql("delete from raw.events where loaded_at < ?", [get_time(3)])
    run(project, 3)
    assert get_health_row(project, "late_assignments")["status"] != "pass"
    assert get_result_row(project)["status"] != "ok"


def test_events_with_only_a_date_are_measured_from_the_day_of_assignment(project):
    units = [(f"{arm}{n}", arm, 18) for arm in "ab" for n in range(10)]
    project.load(**small_dataset(units, [event("b0", 5.0, get_time(1))]))
    for column in ("occurred_at", "loaded_at"):
        project.sql(f"alter table raw.events alter {column} type date")
    run_rollup(project, 1, timezone="America/Chicago")
    (row,) = project.sql("from unlinked_moments where metric = 'revenue' and events > 0")
    assert (row["period"], row["batch_date"], row["total"]) == ("outcome", get_date(1), 5)


def test_a_day_that_has_not_ended_is_not_rolled(project):
    today = pd.Timestamp.now("UTC").tz_localize(None).normalize()
    dataset = generate_dataset(
        newcomers=(50, 0, 0), starts_on=(today - pd.Timedelta(days=1)).date()
    )
    for role, time in [("events", "occurred_at"), ("assignments", "assigned_at")]:
        dataset[role][[time, "loaded_at"]] += today - get_time(2)
    project.load(**dataset)
    project.dbt("run", through=(today + pd.Timedelta(days=5)).date())
    ended = pd.Timestamp.now("UTC").date() - pd.Timedelta(days=1)
    assert (today - pd.Timedelta(days=1)).date() <= get_rolled_through(project) <= ended
