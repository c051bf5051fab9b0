import json
import shutil

import duckdb
import pandas as pd
import pytest
import yaml
from bi.names import EXPORT, MARKUP
from dbt.adapters.sql.connections import SQLConnectionManager
from support.project import EXPERIMENT_ROLES, SURVEY_ROLES, Project

EXPERIMENT_RESULTS = [
    "event_retention_status",
    "experiment_changes",
    "experiment_decisions",
    "experiment_health",
    "experiment_phases",
    "experiment_plans",
    "experiment_results",
    "experiment_results_daily",
    "experiment_segment_tests",
    "experiment_summaries",
    "experiment_verdicts",
    "metric_moments",
]
SURVEY_RESULTS = ["survey_coefficients", "survey_comparisons", "survey_results"]
RESULTS = sorted(EXPERIMENT_RESULTS + SURVEY_RESULTS)


def list_results(directory):
    return sorted(path.stem for path in directory.glob("*.parquet"))


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def assert_matches_warehouse(project, directory):
    assert list_results(directory) == RESULTS
    with project.connect() as connection:
        for name in RESULTS:
            path = str(directory / f"{name}.parquet")
            file = connection.read_parquet(path, hive_partitioning=False)
            relation = connection.sql(f"from {name}")
            assert (file.columns, file.types) == (relation.columns, relation.types)
            assert file.order("all").fetchall() == relation.order("all").fetchall()


def run_export(project, path, check=True, **arguments):
    arguments = json.dumps({"path": path, **arguments})
    return project.dbt("run-operation", "unlinked.export_results", "--args", arguments, check=check)


@pytest.fixture(scope="module")
def export_directory(published):
    return published.database.parent / EXPORT


def test_a_build_exports_the_results_although_a_health_test_fails(published, export_directory):
    statuses = published.built.statuses
    assert statuses["experiment_health_has_no_failure"] == "fail", published.built.log
    assert "skipped" not in statuses.values()
    assert_matches_warehouse(published, export_directory)


def test_the_export_models_list_their_files(published):
    rows = published.sql("from unlinked_experiment_export union all from unlinked_survey_export")
    assert sorted(row["result"] for row in rows) == RESULTS
    for row in rows:
        file = duckdb.read_parquet(str(published.database.parent / row["file"]))
        assert len(file.fetchall()) == row["row_count"]


def test_the_export_keeps_names_and_has_no_unit_id(export_directory):
    for name in RESULTS:
        file = duckdb.read_parquet(str(export_directory / f"{name}.parquet"))
        assert "unit-" not in repr(file.fetchall())
        if name == "experiment_results":
            assert file.select("variant").distinct().fetchall() == [(MARKUP,)]


def test_an_open_file_stays_whole_while_the_export_replaces_it(published, tmp_path):
    file = tmp_path / "experiment_results.parquet"
    file.write_bytes(b"previous export")
    (tmp_path / "tmp_experiment_results.parquet").write_bytes(b"left by a killed run")
    with file.open("rb") as reader:
        run_export(published, str(tmp_path))
        assert reader.read() == b"previous export"
    assert_matches_warehouse(published, tmp_path)


def test_a_kill_between_any_two_statements_leaves_readable_files_of_one_run(
    published, export_directory, tmp_path, monkeypatch
):
    directory = shutil.copytree(export_directory, tmp_path / "export")
    old_files = read_files(directory)
    snapshots = []
    add_query = SQLConnectionManager.add_query

    def snapshot_and_add_query(*arguments, **keywords):
        snapshots.append(read_files(directory))
        return add_query(*arguments, **keywords)

    monkeypatch.setattr(SQLConnectionManager, "add_query", snapshot_and_add_query)
    run_export(published, str(directory))
    new_files = read_files(directory)

    run_by_content = {
        files[f"{name}.parquet"]: run
        for run, files in (("old", old_files), ("new", new_files))
        for name in RESULTS
    }
    assert len(run_by_content) == 2 * len(RESULTS)
    run_by_content[b""] = "unreadable"
    states = {
        frozenset(run_by_content[files[f"{name}.parquet"]] for name in RESULTS)
        for files in snapshots
    }
    assert {"new", "unreadable"} in states
    assert not any({"old", "new"} <= state for state in states)


def test_an_empty_run_leaves_the_files_alone(published, export_directory):
    files = read_files(export_directory)
    assert "keeps its files" in published.dbt("run", "--empty", "-s", "unlinked_survey_export").log
    assert read_files(export_directory) == files


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("profiles.yml/exports", "'profiles.yml' is a file"),
        ("results.parquet", "Give a directory"),
        (True, "Give a directory"),
        (" ", "no export directory is set"),
    ],
)
def test_a_path_that_is_not_a_directory_is_refused(published, path, message):
    outcome = run_export(published, path, check=False)
    assert not outcome.success
    assert message in outcome.log


@pytest.fixture(scope="module")
def survey_project(tmp_path_factory):
    """Surveys only, with the user's own model named `survey_results` and a second target."""
    directory = tmp_path_factory.mktemp("survey_project")
    settings = {
        "unlinked_inputs": {role: f"my_{role}" for role in SURVEY_ROLES},
        "unlinked_export_path": "exports [1]",
    }
    config = {"vars": settings, "models": {"unlinked": {"+schema": "unlinked"}}}
    project = Project(directory, views=SURVEY_ROLES, config=config)
    profile = yaml.safe_load((directory / "profiles.yml").read_text())
    outputs = profile["host"]["outputs"]
    outputs["other"] = outputs["dev"]
    project.write("profiles.yml", yaml.safe_dump(profile))
    project.write("models/survey_results.sql", "select 'unit-1' as respondent_id")
    question = {"survey_id": "s", "question_id": "q"}
    project.load(
        survey_questions=pd.DataFrame([{**question, "design": "warner", "p_sensitive": 0.8}]),
        survey_responses=pd.DataFrame({**question, "answer": ["yes"] * 76 + ["no"] * 124}),
    )
    project.dbt("run")
    return project


def test_a_user_model_with_the_name_of_a_result_is_not_exported(survey_project):
    path = survey_project.database.parent / "exports [1]" / "survey_results.parquet"
    frame = pd.read_parquet(path)
    assert "respondent_id" not in frame
    assert frame.estimate.tolist() == pytest.approx([0.3])


def test_a_second_target_is_refused_until_it_is_told_to_overwrite(survey_project):
    directory = survey_project.database.parent / "exports [1]"
    files = read_files(directory)
    outcome = survey_project.dbt(
        "run", "-s", "unlinked_survey_export", "--target", "other", check=False
    )
    assert not outcome.success
    assert "holds the export of target 'dev'" in outcome.log
    assert "this is target 'other'" in outcome.log
    assert read_files(directory) == files

    overwrite = ["run-operation", "unlinked.export_results", "--args", "{overwrite: true}"]
    survey_project.dbt(*overwrite, "--target", "other")
    assert "target 'other'" in (directory / "surveys_manifest.json").read_text()
    survey_project.dbt(*overwrite)


def test_the_files_of_a_disabled_half_are_removed(published, export_directory, tmp_path):
    settings = {
        "unlinked_inputs": {role: f"my_{role}" for role in EXPERIMENT_ROLES},
        "unlinked_export_path": "exports",
    }
    project = Project(tmp_path, config={"vars": settings})
    shutil.copy(published.database, project.database)
    directory = shutil.copytree(export_directory, tmp_path / "exports")
    (directory / "notes.txt").touch()
    project.dbt("run", "-s", "unlinked_experiment_export")
    assert {path.name for path in directory.iterdir()} == {
        *(f"{name}.parquet" for name in EXPERIMENT_RESULTS),
        "experiments_manifest.json",
        "notes.txt",
    }
