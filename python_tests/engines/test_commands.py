"""dbt's own commands and configs, applied to the package."""

import pandas as pd
from support.datasets import generate_dataset
from support.project import Project
from support.state import assert_same_moments, get_last_days, read_moments, run_rollup


def test_clone_is_refused_and_the_store_survives(project, tmp_path):
    project.load(**generate_dataset(newcomers=(400,)))
    run_rollup(project, 1)
    expected = read_moments(project)
    project.manifest.write(str(tmp_path / "manifest.json"))
    outcome = project.dbt(
        "clone", "--full-refresh", "--state", str(tmp_path), "-s", "package:unlinked", check=False
    )
    project.manifest = None  # A clone defers the nodes of the manifest that it is given.
    assert set(outcome.statuses.values()) == {"error"}
    assert "--exclude package:unlinked" in outcome.log
    assert_same_moments(read_moments(project), expected)
    [store] = project.sql("from information_schema.tables where table_name = 'unlinked_store'")
    assert store["table_type"] == "BASE TABLE"


def test_retry_rolls_the_days_of_a_corrected_definition(project, monkeypatch):
    monkeypatch.setattr(project, "writes_artifacts", True)
    dataset = generate_dataset(newcomers=(400, 40))
    project.load(**dataset)
    run_rollup(project, 2)
    expected = read_moments(project)

    project.reset()
    project.load(**dataset | {"metrics": dataset["metrics"].replace("count", "cuont")})
    assert run_rollup(project, 2, check=False).statuses["unlinked_holds"] == "error"
    project.load(metrics=dataset["metrics"])
    project.dbt("retry", through="2026-03-03")
    assert get_last_days(project)["exp", "visits"] == 2
    assert_same_moments(read_moments(project), expected)
    assert project.sql("from unlinked_holds") == []


def test_control_characters_in_a_definition_are_logged_as_text(project):
    dataset = generate_dataset(newcomers=(40,))
    renamed = pd.DataFrame({"experiment_id": ["\x1b[2Jexp\x9b"], "starts_on": ["never"]})
    project.load(**dataset | {"experiments": renamed})
    log = run_rollup(project, 1, check=False).log
    assert r"\x1b[2Jexp\x9b" in log
    assert "\x1b" not in log


def test_a_view_is_rebuilt_only_if_it_differs(project):
    def rebuild_view(statement):
        project.sql(statement)
        log = project.dbt("run", "-s", "unlinked_source_counts", through="2026-03-02").log
        assert project.sql(query) == expected
        return "unchanged" not in log

    project.load(**generate_dataset(newcomers=(40,)))
    run_rollup(project, 1)
    project.dbt("run", "-s", "unlinked_source_counts", through="2026-03-02")
    query = "from unlinked_source_counts order by all"
    expected = project.sql(query)
    assert expected
    assert not rebuild_view("select 1")
    assert rebuild_view("drop view unlinked_source_counts")
    assert rebuild_view("create or replace view unlinked_source_counts as select 1")
    assert rebuild_view(
        "drop view unlinked_source_counts; create table unlinked_source_counts (n int)"
    )
    assert not rebuild_view("select 1")


def test_persist_docs_reaches_an_unchanged_view(tmp_path):
    project = Project(tmp_path)
    project.load(**generate_dataset(newcomers=(40,)))
    project.dbt("run", "-s", "+rolled_through", through="2026-03-02")
    config = (tmp_path / "dbt_project.yml").read_text()
    project.write("dbt_project.yml", config + "models: {+persist_docs: {relation: true}}\n")
    project.dbt("run", "-s", "rolled_through", through="2026-03-02")
    [view] = project.sql("from duckdb_views() where view_name = 'rolled_through'")
    assert view["comment"] == project.manifest.nodes["model.unlinked.rolled_through"].description
