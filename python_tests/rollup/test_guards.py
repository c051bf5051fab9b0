"""Nothing that an operator does by accident changes the stored moments."""

import pytest
from support.datasets import generate_dataset, get_date, get_time
from support.project import KEY, Project
from support.state import (
    assert_same_moments,
    get_last_days,
    get_rolled_through,
    read_moments,
    run_rollup,
)

DEMO_KEY = "unlinked-demo-key-public-never-use-it-for-real-data"


def roll_and_purge(project):
    """Stores three days, and leaves the source with half of the third and all of the fourth."""
    project.load(**generate_dataset())
    run_rollup(project, 3)
    project.sql("delete from raw.events where loaded_at < ?", [get_time(3, 12)])
    return read_moments(project)


def test_flags_and_reruns_leave_the_state_alone(project):
    before = roll_and_purge(project)
    run_rollup(project, 3)
    run_rollup(project, 2)
    run_rollup(project, 3, "--full-refresh")
    for flags in (["--empty"], ["--empty", "--full-refresh"], ["--sample", "2 days"]):
        for select in ("+cluster_moments", "unlinked_store", "subset_moments"):
            outcome = project.dbt("run", *flags, "--select", select, check=False)
            assert f"{flags[0]} hides rows" in outcome.log
    assert_same_moments(read_moments(project), before)


def test_project_wide_configs_leave_the_state_alone(tmp_path):
    project = Project(tmp_path)
    before = roll_and_purge(project)
    original = (tmp_path / "dbt_project.yml").read_text()

    project.write("dbt_project.yml", original + "models: {+full_refresh: true}\n")
    run_rollup(project, 3)
    assert_same_moments(read_moments(project), before)

    project.write("dbt_project.yml", original + "models: {+materialized: table}\n")
    assert "Move that setting under your own project" in run_rollup(project, 4, check=False).log
    project.dbt("run", "--select", "cluster_moments", "subset_moments")
    assert_same_moments(read_moments(project), before)


def test_changed_definitions_and_keys_are_held_until_they_are_put_back(project):
    before = roll_and_purge(project)
    for settings, named in [
        ({"timezone": "Europe/Paris"}, "timezone was UTC and is now Europe/Paris"),
        ({"min_group_size": 5}, "min_group_size was 10 and is now 5"),
    ]:
        assert named in run_rollup(project, 4, check=False, **settings).log
    for change, named in [
        ("update raw.experiments set starts_on = starts_on + 1", f"is now {get_date(2)}"),
        (
            f"alter table raw.experiments add ends_on date default '{get_date(2)}'",
            f"{get_date(3)} or later",
        ),
    ]:
        project.sql(change)
        assert named in run_rollup(project, 4, check=False).log
        project.load(experiments=generate_dataset()["experiments"])
    for keys, named in [
        (KEY.upper(), "is not in the key ring"),
        ("", "The key ring is empty"),
        (f"{KEY},short", "key 2 of 2 in the ring is too short"),
        (f"{KEY},{DEMO_KEY}", "the demo's key"),
    ]:
        project.keys = keys
        outcome = run_rollup(project, 4, check=False)
        assert not outcome.success
        assert named in outcome.log
    assert_same_moments(read_moments(project), before)
    assert get_rolled_through(project) == get_date(3)

    project.keys = f"{KEY}, {KEY.upper()}"
    project.sql(f"alter table raw.experiments add ends_on date default '{get_date(9)}'")
    project.dbt("build", through=get_date(4))
    assert set(get_last_days(project).values()) == {4}


def test_an_invalid_metric_holds_only_itself(project):
    roll_and_purge(project)
    project.sql("update raw.metrics set aggregation = 'summ' where metric = 'revenue'")
    outcome = run_rollup(project, 4, check=False)
    assert "metric revenue" in outcome.log
    assert list(outcome.statuses.values()).count("error") == 1
    assert {metric for (_, metric), n in get_last_days(project).items() if n == 3} == {"revenue"}
    assert get_rolled_through(project) == get_date(3)


@pytest.mark.parametrize(
    "change",
    [
        "delete from raw.assignments where unit_id like '%3'",
        "delete from raw.assignments",
        "update raw.assignments set unit_id = upper(unit_id)",
    ],
)
def test_vanished_assignments_hold_the_experiment(project, change):
    before = roll_and_purge(project)
    project.sql(change)
    assert "have vanished from the assignments input" in run_rollup(project, 4, check=False).log
    assert_same_moments(read_moments(project), before)
    assert get_rolled_through(project) == get_date(3)


def test_a_closed_experiment_needs_neither_key_nor_assignments(project):
    dataset = generate_dataset(newcomers=(400, *[0] * 11), ends_on=get_date(3), late=0.1)
    project.load(**dataset)
    run_rollup(project, 10)
    before = read_moments(project)
    project.keys = KEY.upper()
    project.sql("delete from raw.assignments")
    project.sql("insert into raw.metrics values ('later', 'buy', 'count', null)")
    project.dbt("build", through=get_date(12))
    assert_same_moments(read_moments(project), before)
    assert get_rolled_through(project) == get_date(12)


def test_the_moment_tables_heal_but_never_follow_a_lost_store(project):
    before = roll_and_purge(project)
    project.sql("delete from cluster_moments where cluster = 3; drop table subset_moments")
    run_rollup(project, 3)
    assert_same_moments(read_moments(project), before)

    project.sql("alter table unlinked_store rename to backup")
    assert "Restore it from a backup" in run_rollup(project, 4, check=False).log
    assert_same_moments(read_moments(project), before)

    project.sql("create table unlinked_store as select * replace (4 as format_version) from backup")
    assert "Upgrade the package" in run_rollup(project, 4, check=False).log


def test_a_profile_that_can_spill_is_refused_unless_allowed(tmp_path):
    project = Project(tmp_path, settings={"variable unlinked_keys": KEY})
    project.load(**generate_dataset())
    assert 'temp_directory: ""' in run_rollup(project, 1, check=False).log
    run_rollup(project, 1, allow_spill=True)
    assert set(get_last_days(project).values()) == {1}
