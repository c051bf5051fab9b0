"""Keys, and the settings of a DuckDB profile."""

import hashlib

import pandas as pd
import pytest
from support.datasets import generate_dataset
from support.project import KEY
from support.state import (
    assert_same_moments,
    get_last_days,
    read_moments,
    run_operation,
    run_rollup,
)


def compute_fingerprint(key):
    return hashlib.sha256(f"11:fingerprint{len(key)}:{key}".encode()).hexdigest()[:16]


def get_fingerprints(project):
    rows = project.sql("select distinct key_fingerprint from unlinked_store")
    return {row["key_fingerprint"] for row in rows} - {None}


@pytest.fixture
def dataset(project):
    dataset = generate_dataset(newcomers=(400, 40))
    project.load(**dataset)
    return dataset


@pytest.mark.parametrize("key", [KEY + "\n", KEY[:20] + "\\" + KEY[20:]])
def test_dbt_debug_prints_no_part_of_the_key(project, key):
    project.keys = key
    log = project.dbt("debug", "--connection").log
    assert "temp_directory" in log
    assert KEY[:20] not in log
    assert KEY[20:] not in log


def test_a_line_break_does_not_change_the_key(project, dataset):
    project.keys = KEY + "\r\n"
    run_rollup(project, 1)
    assert get_fingerprints(project) == {compute_fingerprint(KEY)}


def test_an_experiment_that_began_with_a_line_break_in_its_key_goes_on(project, dataset):
    run_rollup(project, 1)
    fingerprint = compute_fingerprint(KEY + "\n")
    project.sql(
        "update unlinked_store set key_fingerprint = ? where kind = 'enrollment'", [fingerprint]
    )
    project.keys = KEY + "\n"
    run_rollup(project, 2)
    assert get_fingerprints(project) == {fingerprint}
    assert set(get_last_days(project).values()) == {2}


@pytest.mark.parametrize("setting", ["log_query_path", "enable_logging", "enable_profiling"])
def test_engine_logging_is_refused(project, dataset, setting, tmp_path, capfd):
    query_log = tmp_path / "queries.log"
    values = {"log_query_path": str(query_log), "enable_logging": True, "enable_profiling": "json"}
    project.set_profile({setting: values[setting]})
    outcome = run_rollup(project, 1, check=False)
    assert not outcome.success
    assert f"this profile sets {setting}" in outcome.log
    output = "".join(capfd.readouterr()) + (query_log.read_text() if query_log.exists() else "")
    assert KEY not in output
    assert "unit-1" not in output


def test_the_hosts_target_can_spill_while_the_package_has_its_own(project, dataset, tmp_path):
    project.set_profile({"temp_directory": str(tmp_path)})
    assert "--exclude package:unlinked" in run_rollup(project, 1, check=False).log
    project.dbt("run", "--exclude", "package:unlinked")
    project.set_profile()
    project.dbt("run", "--select", "+unlinked_store,package:unlinked", through="2026-03-02")
    assert get_fingerprints(project) == {compute_fingerprint(KEY)}


def test_a_view_is_read_in_the_profiles_time_zone(project, dataset):
    zone = "America/Los_Angeles"
    run_rollup(project, 1)
    expected = read_moments(project)
    project.reset()
    project.load(**dataset)
    with project.connect() as connection:
        connection.execute(
            f"""
            create table raw.local_events as select * replace (
                timezone('{zone}', timezone('UTC', occurred_at)) as occurred_at,
                timezone('{zone}', timezone('UTC', loaded_at)) as loaded_at
            ) from raw.events;
            drop table raw.events;
            create view raw.events as select * replace (
                occurred_at::timestamptz as occurred_at, loaded_at::timestamptz as loaded_at
            ) from raw.local_events
            """
        )
    project.set_profile({"TimeZone": zone})
    run_rollup(project, 1)
    assert_same_moments(read_moments(project), expected)


def test_a_refused_restatement_changes_nothing_without_transactions(project, dataset):
    project.set_profile(disable_transactions=True)
    run_rollup(project, 2)
    expected = read_moments(project)
    events = dataset["events"]
    project.load(events=events[events.loaded_at.dt.floor("D") != pd.Timestamp("2026-03-03")])
    assert not run_operation(
        project, "restate_day", day="2026-03-03", check=False, through=2
    ).success
    assert_same_moments(read_moments(project), expected)
