import pandas as pd
import pytest
from support import hashing, oracle
from support.datasets import generate_dataset, get_date, get_time
from support.project import KEY
from support.state import (
    assert_same_moments,
    get_last_days,
    read_moments,
    run_operation,
    run_rollup,
)


def test_dropping_an_experiment_leaves_the_others_and_lets_it_start_again(project):
    project.load(**generate_dataset(experiments=("exp", "other")))
    run_rollup(project, 4)
    before = read_moments(project)
    assert (
        "would delete 4 stored days"
        in run_operation(project, "drop_experiment", experiment_id="other").log
    )
    outcome = run_operation(
        project, "drop_experiment", check=False, experiment_id="othr", confirm=True
    )
    assert "Did you mean 'other'" in outcome.log
    assert_same_moments(read_moments(project), before)

    run_operation(project, "drop_experiment", experiment_id="other", confirm=True)
    assert {experiment for experiment, _ in get_last_days(project)} == {"exp"}
    assert set(read_moments(project)["cluster"].experiment_id) == {"exp"}
    run_rollup(project, 4)
    assert_same_moments(read_moments(project), before)


def test_keys_rotate_and_are_listed_when_they_can_be_deleted(project):
    dataset = generate_dataset(newcomers=(900, *[0] * 9), experiments=("old", "new"))
    dataset["experiments"]["ends_on"] = pd.to_datetime([get_date(2), None])
    project.load(**dataset | {"experiments": dataset["experiments"][:1]})
    run_rollup(project, 1)
    newest = KEY.upper()
    project.keys = f"{KEY},{newest}"
    project.load(**dataset)
    run_rollup(project, 3)

    for experiment, key in [("old", KEY), ("new", newest)]:
        units = oracle.select_units(dataset, get_date(3), experiment).index
        clusters = pd.Series([hashing.compute_cluster(unit, 8, key) for unit in units])
        stored = project.frame(
            "select cluster % 8, sum(units) as units from cluster_moments"
            f" where period = 'enrolment' and experiment_id = '{experiment}' group by all"
        )
        assert dict(stored.to_numpy()) == clusters.value_counts().to_dict()

    assert "keep, needed by old" in run_operation(project, "list_keys", through=3).log
    run_rollup(project, 9)
    first, second = (
        line for line in run_operation(project, "list_keys").log.splitlines() if "key " in line
    )
    assert first.endswith("can be deleted")
    assert second.endswith("keep, needed by new")


def test_a_restored_backup_catches_up(project, tmp_path):
    project.load(**generate_dataset())
    run_rollup(project, 2)
    project.sql(f"copy unlinked_store to '{tmp_path / 'store.parquet'}'")
    run_rollup(project, 4)
    expected = read_moments(project)
    project.sql(
        f"create or replace table unlinked_store as from '{tmp_path / 'store.parquet'}';"
        " drop table cluster_moments; drop table subset_moments"
    )
    run_rollup(project, 4)
    assert_same_moments(read_moments(project), expected)


def test_a_restatement_takes_out_an_outlier_exactly_and_keeps_a_folded_pre_period(project):
    dataset = generate_dataset(newcomers=(500, 60, 60))
    events = dataset["events"]
    outlier = events.index[events.event_name.eq("buy") & (events.loaded_at > get_time(3, 23))][0]
    project.load(
        **dataset
        | {"events": events.assign(value=events.value.mask(events.index == outlier, 1e20))}
    )
    run_rollup(project, 3)
    project.sql("delete from raw.events where loaded_at < ?", [get_time(1)])
    run_rollup(project, 3)
    pending = project.sql("select distinct period from unlinked_pending_days")
    assert pending == [{"period": "outcome"}]
    totals = (
        "select sum(total) as total from unlinked_moments where metric = 'revenue' and period = ?"
    )
    (pre_period,) = project.sql(totals, ["pre"])

    project.load(events=events[events.loaded_at >= get_time(1)])
    run_operation(project, "restate_day", through=3, day=get_date(2))
    expected = oracle.compute_unit_values(dataset, "revenue", get_date(3)).total.sum()
    assert project.sql(totals, ["outcome"]) == [{"total": pytest.approx(expected, rel=1e-12)}]
    assert project.sql(totals, ["pre"]) == [pytest.approx(pre_period)]
