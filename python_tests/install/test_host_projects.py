"""What the package does, and leaves alone, in somebody else's project."""

import json
import re

import pandas as pd
import pytest
from support.datasets import generate_dataset
from support.project import CHECKOUT, EXPERIMENT_ROLES, SURVEY_ROLES, Project

import unlinked.version

RESULTS = {
    "experiments": {
        "experiment_results",
        "experiment_results_daily",
        "experiment_health",
        "metric_moments",
    },
    "surveys": {"survey_results"},
}
PERSIST_DOCS = "models: {unlinked: {+persist_docs: {relation: true}}}\n"
ROLES = {"experiments": EXPERIMENT_ROLES, "surveys": SURVEY_ROLES}


def generate_inputs(feature):
    if feature == "experiments":
        return generate_dataset(newcomers=(500, 50))
    question = {"survey_id": "s", "question_id": "q"}
    return {
        "survey_questions": pd.DataFrame([{**question, "design": "direct"}]),
        "survey_responses": pd.DataFrame({**question, "answer": ["yes", "no"] * 20}),
    }


def read_artifact(project, name):
    return json.loads((project.directory / "target" / f"{name}.json").read_text(encoding="utf-8"))


def compile_host_models(project):
    project.dbt("compile", "-s", "package:host")
    return {
        name: (node["config"], node["relation_name"], node["compiled_code"])
        for name, node in read_artifact(project, "manifest")["nodes"].items()
        if node["package_name"] == "host"
    }


@pytest.fixture(scope="module", params=RESULTS)
def host(request, tmp_path_factory):
    """A project with one feature, built after its docs were generated on an empty warehouse."""
    project = Project(tmp_path_factory.mktemp("host"), views=ROLES[request.param])
    project.writes_artifacts = True
    project.feature = request.param
    project.write("models/own.sql", "{{ config(materialized='table', schema='mart') }} select 1 n")
    project.load(**generate_inputs(project.feature))
    project.write(
        "dbt_project.yml", (project.directory / "dbt_project.yml").read_text() + PERSIST_DOCS
    )
    project.dbt("docs", "generate")
    project.build_log = project.dbt("build").log
    return project


def test_one_feature_builds_alone_with_no_demo_and_no_export(host):
    names = {row["table_name"] for row in host.sql("from information_schema.tables")}
    assert names & set().union(*RESULTS.values()) == RESULTS[host.feature]
    other = "survey" if host.feature == "experiments" else "experiment"
    assert [name for name in names if any(part in name for part in ("demo", "export", other))] == []
    for name in RESULTS[host.feature]:
        assert host.sql(f"from {name}")


def test_the_docs_trace_every_result_from_the_inputs_to_an_exposure(host):
    host.dbt("docs", "generate")
    manifest, catalog = read_artifact(host, "manifest"), read_artifact(host, "catalog")
    upstream = list(manifest["exposures"])
    for node in upstream:
        upstream += [parent for parent in manifest["parent_map"][node] if parent not in upstream]
    assert {f"model.host.my_{role}" for role in ROLES[host.feature]} <= set(upstream)
    for name in RESULTS[host.feature]:
        node = manifest["nodes"][f"model.unlinked.{name}"]
        assert node["contract"]["enforced"]
        described = {column for column, about in node["columns"].items() if about["description"]}
        assert described == set(catalog["nodes"][node["unique_id"]]["columns"])


def test_another_version_of_the_library_is_refused(host, monkeypatch):
    monkeypatch.setattr(unlinked.version, "__version__", "9.9.9")
    outcome = host.dbt("run", "-s", "config.materialized:table,package:unlinked", check=False)
    assert not outcome.success
    assert f"package is version {unlinked.__version__} but the Python library is" in outcome.log
    assert "9.9.9" in outcome.log


def test_the_hosts_own_models_are_the_same_without_the_package(host, tmp_path):
    bare = Project(tmp_path, views=ROLES[host.feature])
    bare.writes_artifacts = True
    bare.write("models/own.sql", (host.directory / "models/own.sql").read_text())
    (bare.directory / "packages.yml").unlink()
    (bare.directory / "dbt_packages/unlinked").unlink()
    assert compile_host_models(host) == compile_host_models(bare)
    nodes = read_artifact(host, "manifest")["nodes"].values()
    assert "operation" not in {node["resource_type"] for node in nodes}


def test_dbt_prints_no_deprecation_warning(host):
    host.manifest = False
    log = host.dbt("parse", "--no-partial-parse", "--show-all-deprecations").log
    host.manifest = None
    assert "deprecat" not in (log + host.build_log).lower()


def test_persist_docs_reaches_the_state_table(host):
    name = "unlinked_store" if host.feature == "experiments" else "unlinked_survey_estimates"
    [table] = host.sql("select comment from duckdb_tables() where table_name = ?", [name])
    assert table["comment"]


def test_the_package_never_refers_to_a_host_model_of_the_same_name(tmp_path):
    config = {"models": {"unlinked": {"+schema": "unlinked"}}}
    project = Project(tmp_path, views=EXPERIMENT_ROLES + SURVEY_ROLES, config=config)
    project.writes_artifacts = True
    names = {
        path.stem for path in (CHECKOUT / "models").rglob("*") if path.suffix in (".sql", ".py")
    }
    for name in names:
        project.write(f"models/{name}.sql", "select 1 as unit_id")
    project.manifest = False
    project.dbt("parse", export_path="exports")
    host_models = {f"model.host.{name}" for name in names}
    parent_map = read_artifact(project, "manifest")["parent_map"]
    assert host_models < set(parent_map)
    assert [node for node, parents in parent_map.items() if host_models & set(parents)] == []


def test_every_ref_names_a_package():
    """Operations resolve their refs only when they run, so the manifest doesn't show them."""
    unqualified = [
        f"{path.relative_to(CHECKOUT)}: {match}"
        for directory in ("analyses", "macros", "models", "tests")
        for path in (CHECKOUT / directory).rglob("*")
        if path.suffix in (".sql", ".py", ".yml") and "demo" not in path.parts
        for match in re.findall(r"\bref\((?!\s*(?:\*|['\"]unlinked['\"],)).*", path.read_text())
    ]
    assert unqualified == []
