"""Results and health over several runs: late definitions, faulty sources, blocking and reuse."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from support.datasets import METRICS, generate_dataset, get_date, get_time
from support.project import NOISELESS_RHO, Project

from unlinked.experiments import readout
from unlinked.experiments.analysis import Analyzer
from unlinked.experiments.readers import comparisons

VIEWS = ["experiment_results", "experiment_results_daily", "experiment_health", "metric_moments"]
READOUT = ("run", "--select", "unlinked_readout")
NEWCOMERS = (1500, 0, 0, 0)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("lifecycle"))


@pytest.fixture
def project(shared_project):
    shared_project.reset()
    return shared_project


def read_health(project, experiment="exp"):
    rows = project.frame("from experiment_health")
    return rows.query("experiment_id == @experiment").set_index("check_name")


def read_primary_rows(project, experiment="exp"):
    rows = project.frame("from experiment_results where is_primary and segment_name = 'all'")
    return rows.query("experiment_id == @experiment").set_index("metric")


def read_views(project):
    return [project.sql(f"from {view} order by all") for view in VIEWS]


def list_codes(codes):
    return [sorted(text.split("|")) if isinstance(text, str) else [] for text in codes]


def acknowledge(project, **arguments):
    project.dbt("run-operation", "unlinked.acknowledge", "--args", json.dumps(arguments))


def test_before_any_event_the_views_are_empty_but_typed_and_described(project):
    dataset = generate_dataset(newcomers=NEWCOMERS)
    project.load(**dataset | {"events": dataset["events"].head(1)})
    project.sql("delete from raw.events")
    project.dbt("run", through=get_date(4))
    assert [len(rows) for rows in read_views(project)[:2]] == [0, 0]
    types = project.frame("describe experiment_results").set_index("column_name").column_type
    assert types[["metric", "effect", "as_of_date"]].tolist() == ["VARCHAR", "DOUBLE", "DATE"]
    for view in VIEWS:
        node = project.manifest.nodes[f"model.unlinked.{view}"]
        assert node.contract.enforced
        assert all(column.description and column.data_type for column in node.columns.values())


def test_a_metric_added_late_says_so_and_its_ratio_uses_the_shared_days(project):
    dataset = generate_dataset(newcomers=NEWCOMERS)
    project.load(**dataset | {"metrics": pd.DataFrame([METRICS[2]])})
    project.dbt("run", "--select", "+unlinked_store", through=get_date(2))
    ratio = {**METRICS[0], "metric": "per_visit", "denominator": "visits"}
    events = dataset["events"][dataset["events"].loaded_at >= get_time(3)]
    project.load(metrics=pd.DataFrame([METRICS[2], METRICS[0], ratio]), events=events)
    project.dbt("run", through=get_date(4))

    rows = project.frame("from experiment_results where method = 'cluster'").set_index("metric")
    expected_dates = {"visits": get_date(1), "revenue": get_date(3), "per_visit": get_date(3)}
    assert rows.measured_from.dt.date.to_dict() == expected_dates
    assert rows.status["visits"] == "ok" and "days left out" in rows.status["per_visit"]
    control = events.merge(dataset["assignments"].query("variant == 'a'"), on="unit_id")
    revenue = control.query("event_name == 'buy'").value.sum()
    expected = revenue / (control.event_name == "visit").sum()
    assert rows.control_mean["per_visit"] == pytest.approx(expected)


def test_faults_of_the_source_reach_health_and_status(project):
    dataset = generate_dataset(newcomers=(1500, 0, 0, 0, 0))
    events, assignments = dataset["events"], dataset["assignments"]
    switched = assignments.tail(3).assign(
        variant=lambda rows: rows.variant.map({"a": "b", "b": "a"}),
        assigned_at=get_time(2),
        loaded_at=get_time(2),
    )
    is_lost = events.loaded_at.between(get_time(2), get_time(2, 3)) | (
        events.loaded_at.dt.date == get_date(3)
    )
    assignments = pd.concat([assignments, switched])
    project.load(**dataset | {"events": events[~is_lost], "assignments": assignments})
    project.dbt("run", through=get_date(4))
    health = read_health(project)
    expected = {"multiple_variants": 3, "missing_days": 1, "truncated_days": 1}
    assert health[health.status != "pass"].value.to_dict() == expected
    assert str(get_date(2)) in health.message["truncated_days"]
    assert str(get_date(3)) in health.message["missing_days"]
    daily = project.frame(
        "select distinct as_of_date, status_codes from experiment_results_daily "
        "where is_primary order by 1"
    )
    both = ["missing_days", "truncated_days"]
    assert list_codes(daily.status_codes) == [[], ["truncated_days"], both, both]

    # The source loses the rolled days, two units are erased, and one is assigned in arrears.
    project.sql(f"""
        delete from raw.events where loaded_at < '{get_time(5)}';
        delete from raw.assignments where unit_id in ('unit-1', 'unit-2');
        insert into raw.assignments (experiment_id, unit_id, variant, assigned_at, loaded_at)
            values ('exp', 'late', 'a', '{get_time(4)}', '{get_time(5)}');
        update raw.events set occurred_at = occurred_at - interval 1 day where unit_id like '%00'
    """)
    project.dbt("run", through=get_date(5))
    health, rows = read_health(project), read_primary_rows(project)
    assert health.value[["late_assignments", "erased_units"]].tolist() == [1, 2]
    assert health.status["erased_units"] == "pass"
    assert rows.status.str.contains("late_assignments").all()
    is_incomplete = rows.status.str.contains("incomplete_history").to_dict()
    assert is_incomplete == {"revenue": False, "capped": True, "visits": False, "days": True}


def test_a_check_that_failed_earlier_can_be_acknowledged(project):
    dataset = generate_dataset(newcomers=NEWCOMERS, ends_on=get_date(2), goal_metrics="revenue")
    events = dataset["events"]
    is_delayed = (events.loaded_at.dt.date == get_date(2)) & (events.index % 10 == 0)
    events.loc[is_delayed, "loaded_at"] += pd.Timedelta(days=8)
    project.load(**dataset)
    project.dbt("run", through=get_date(12))
    assert not project.dbt("test", "--select", "experiment_health", check=False).success
    assert project.sql("select decision from experiment_decisions") == [{"decision": "unhealthy"}]

    acknowledge(project, check_name="events_after_close", note="a backfill")
    project.dbt(*READOUT)
    statuses = project.dbt("test", "--select", "experiment_health").statuses
    assert set(statuses.values()) == {"pass"}
    rows = read_primary_rows(project)
    assert set(rows.status_codes) == {"events_after_close"}
    assert set(rows.status_severity) == {"warning"}
    assert "a backfill" in read_health(project).message["events_after_close"]
    assert project.sql("select decision from experiment_decisions") != [{"decision": "unhealthy"}]


def test_blocking_errors_and_broken_definitions_spoil_only_their_own_rows(project):
    project.load(**generate_dataset(newcomers=NEWCOMERS, experiments=("exp", "changed", "broken")))
    project.dbt("run", "--select", "+unlinked_store", through=get_date(3))
    project.sql("""
        update raw.experiments set pre_period_days = 1 where experiment_id = 'changed';
        update raw.variants set is_control = true where experiment_id = 'broken';
        update raw.metrics set cap = 5 where metric = 'capped';
        insert into raw.metrics from raw.metrics where metric = 'visits'
    """)
    assert not project.dbt("run", through=get_date(4), check=False).success

    rows = read_primary_rows(project)
    assert rows.status.to_dict() == {"revenue": "ok", "days": "ok", "capped": "ok"}
    assert set(rows.as_of_date.dt.date) == {get_date(4)}
    assert read_primary_rows(project, "changed").status.str.startswith("held").all()
    assert read_primary_rows(project, "broken").empty
    for experiment in ("exp", "changed", "broken"):
        statuses = read_health(project, experiment).status
        assert statuses[["held", "definition"]].tolist() == ["fail"] * 2
    assert "2 controls" in read_health(project, "broken").message["definition"]


def test_reuse_and_chunking_never_change_the_rows(project, monkeypatch):
    experiments = ("exp", "it's", "z")
    dataset = generate_dataset(
        newcomers=(200, 2000, 100, 5), experiments=experiments, segment_by="device"
    )
    dataset["experiments"]["subsets"] = [None, 64, None]
    monkeypatch.setattr(project, "privacy_rho", NOISELESS_RHO)
    project.load(**dataset)
    project.dbt("run", through=get_date(3))
    query = f"from experiment_results_daily where as_of_date < '{get_date(3)}' order by all"
    earlier = project.sql(query)
    project.dbt("run", through=get_date(4))
    assert project.sql(query) == [pytest.approx(row) for row in earlier]
    expected, analyzed_ids, analyze = read_views(project), [], Analyzer.analyze_experiments

    def record_ids(analyzer, experiments):
        analyzed_ids.extend(experiment.experiment_id for experiment in experiments)
        return analyze(analyzer, experiments)

    monkeypatch.setattr(Analyzer, "analyze_experiments", record_ids)
    project.dbt(*READOUT, "--full-refresh")
    assert (read_views(project), analyzed_ids) == (expected, [])

    with monkeypatch.context() as limits:
        limits.setattr(readout, "MAX_GROUP_RECORDS", 1)
        limits.setattr(comparisons, "MAX_ARRAY_CELLS", 1)
        project.sql("drop table unlinked_readout")
        project.dbt(*READOUT)
    assert read_views(project) == [[pytest.approx(row) for row in rows] for rows in expected]

    analyzed_ids.clear()
    project.sql("""
        delete from raw.experiments where experiment_id = 'z';
        alter table raw.variants add column allocation double;
        update raw.variants set allocation = if(is_control, 9, 1) where experiment_id = 'exp'
    """)
    staging = ("unlinked_experiments", "unlinked_variants", "unlinked_metrics")
    project.dbt(*READOUT, *staging)
    assert analyzed_ids == ["exp"]
    assert read_health(project).status["sample_ratio"] == "fail"
    assert {row["experiment_id"] for rows in read_views(project) for row in rows} == {"exp", "it's"}

    wide = read_primary_rows(project).ci_upper.sort_index()
    project.dbt(*READOUT, *staging, alpha=0.2)
    assert (read_primary_rows(project).ci_upper.sort_index() < wide).all()


def test_a_run_with_nothing_new_does_not_import_scipy():
    code = "import sys, unlinked.experiments.readout; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
