"""Backups, and the guards against a second store or a view that dbt has filtered."""

import shutil

import pytest
import yaml
from retention.routine import Routine, create_project, generate_dataset, get_date


@pytest.fixture(scope="module")
def relocated_project(tmp_path_factory):
    """A project with the documented `+schema`, and a second target, `prod`."""
    config = {"models": {"unlinked": {"+schema": "experiments"}}}
    project = create_project(tmp_path_factory.mktemp("relocated"), config=config)
    profiles = yaml.safe_load((project.directory / "profiles.yml").read_text())
    outputs = profiles["host"]["outputs"]
    outputs["prod"] = outputs["dev"]
    project.write("profiles.yml", yaml.safe_dump(profiles))
    source = {"name": "events", "config": {"event_time": "loaded_at"}}
    project.write(
        "models/sources.yml", yaml.safe_dump({"sources": [{"name": "staging", "tables": [source]}]})
    )
    project.write("models/my_events.sql", "select * from {{ source('staging', 'events') }}")
    return project


def move_database(routine, project):
    """Continues `routine` in another project, on the same data."""
    project.reset()
    shutil.move(routine.project.database, project.database)
    routine.project = project


def assert_failure(outcome, *causes):
    assert not outcome.success
    assert [cause for cause in causes if cause not in outcome.log] == []


def test_a_changed_schema_is_refused_and_a_backup_moves_the_store(
    project, relocated_project, tmp_path
):
    routine = Routine(project, generate_dataset(day_count=2))
    routine.run_days(1)
    routine.operate("backup", path=str(tmp_path))
    move_database(routine, relocated_project)
    routine.land(2)
    assert_failure(routine.roll(check=False), "already has a store, warehouse.main.unlinked_store")

    routine.operate("restore", path=str(tmp_path), confirm=True)
    routine.finish(2)
    routine.assert_exact(schema="main_experiments")
    routine.operate("backup", path=str(tmp_path))


def test_a_lost_database_never_replaces_its_backup(project, tmp_path):
    path = str(tmp_path / "new" / "backups")
    dataset = generate_dataset(day_count=2)
    routine = Routine(project, dataset)
    routine.run_days(1)
    routine.operate("backup", path=path)

    project.reset()
    routine = Routine(project, dataset)
    assert_failure(routine.operate("backup", path=path, check=False), "unlinked.restore")
    routine.land(2)
    project.sql("delete from raw.events where loaded_at::date = ?", [get_date(1)])
    routine.roll()
    assert_failure(routine.operate("backup", path=path, check=False), "holds 1 batches")

    assert_failure(routine.operate("restore", path=path, confirm=True, check=False), "overwrite")
    assert "dry run" in routine.operate("restore", path=path, overwrite=True).log
    assert project.sql("from rolled_through") == [{"rolled_through": get_date(2)}]
    routine.operate("restore", path=path, confirm=True, overwrite=True)
    assert project.sql("from rolled_through") == [{"rolled_through": None}]
    routine.purge()
    assert routine.list_source_days() == [2]
    routine.finish(2)
    routine.assert_exact()


def test_only_production_purges_a_shared_source(project, relocated_project):
    production = ("--target", "prod")
    routine = Routine(project, generate_dataset(day_count=2))
    move_database(routine, relocated_project)
    routine.land(1)
    routine.roll(*production)
    move_database(routine, project)
    routine.land(2)
    routine.roll()
    outcome = routine.purge(check=False)
    assert_failure(outcome, "target 'prod'", "target 'dev'", "events loaded on 2026-03-03")
    assert routine.list_source_days() == [1, 2]

    move_database(routine, relocated_project)
    routine.purge(*production, take_ownership=True)
    move_database(routine, project)
    assert_failure(routine.purge(check=False), "is purged by target 'prod'", "target 'dev'")
    assert routine.list_source_days() == [2]


def test_a_purge_of_another_table_in_the_schema_is_not_this_stores(project):
    routine = Routine(project, generate_dataset(day_count=2))
    routine.run_days(1)
    routine.land(2)
    routine.roll()
    project.sql(
        "insert into raw.unlinked_purge_log select * replace (purge_id + 1e9 as purge_id,"
        " 'dev_events' as table_name, loaded_date + 1 as loaded_date) from raw.unlinked_purge_log"
    )
    routine.purge()
    assert routine.count_rows() == 0


@pytest.mark.parametrize(
    "flags", [("--empty",), ("--sample", "{'start': '2026-03-02', 'end': '2026-03-02 12:00:00'}")]
)
def test_a_filter_left_in_a_view_is_refused(relocated_project, flags):
    relocated_project.reset()
    routine = Routine(relocated_project, generate_dataset(day_count=1))
    routine.land(1)
    routine.roll()
    routine.dbt("run", "--select", "my_events", *flags)
    cause = f"my_events still has the filter of an earlier command with {flags[0]}"
    assert_failure(routine.dbt("run", "--select", "unlinked_store", check=False), cause)
    assert_failure(routine.purge(include_filtered_rows=True, check=False), cause)


def test_development_reads_the_purge_log_of_an_attached_database(project, tmp_path):
    """Production's profile also switches off dbt's transactions, which a dry run must survive."""
    routine = Routine(project, generate_dataset(day_count=2))
    routine.land(2)
    lake = str(tmp_path / "lake.duckdb")
    project.sql(f"attach '{lake}'; create table lake.events as from raw.events")
    project.sql(f"attach '{lake}'; create or replace view staging.events as from lake.main.events")
    development = shutil.copy(project.database, tmp_path)
    path = project.directory / "profiles.yml"
    profiles = yaml.safe_load(original := path.read_text())
    output = profiles["host"]["outputs"]["dev"]
    try:
        output |= {"attach": [{"path": lake}], "disable_transactions": True}
        path.write_text(yaml.safe_dump(profiles))
        routine.settings["through"] = get_date(1)
        routine.roll()
        assert "would delete" in routine.purge(table="lake.main.events", confirm=False).log
        assert "unlinked: deleted" in routine.purge(table="lake.main.events").log

        shutil.copy(development, project.database)
        output |= {"attach": [{"path": lake, "read_only": True}], "disable_transactions": False}
        path.write_text(yaml.safe_dump(profiles))
        routine.finish(2, through=get_date(2))
    finally:
        path.write_text(original)
    row = routine.get_result()
    events = routine.dataset["events"].query("lands_on == 2")
    assert (row["measured_from"], row["effect"]) == (
        get_date(2),
        routine.compute_effect(events=events),
    )
    assert row["status"] != "ok"
