"""The command: what it reads, and what it refuses."""

import json
import re
import shutil
import subprocess
import sys

import duckdb
import pyarrow.parquet as pq
import pytest
from bi.browser import build_fragment, open_dashboard, write_dashboard
from bi.names import SCRIPT
from bi.synthetic import Export

from unlinked.dashboard import payload
from unlinked.dashboard.source import SourceError, open_source


@pytest.fixture
def export(synthetic_export, tmp_path):
    return shutil.copytree(synthetic_export, tmp_path / "export")


def read_index(page_path):
    html = page_path.read_text(encoding="utf-8")
    return json.loads(re.search(r'id="index">(.*?)</script>', html)[1])


def set_export_time(paths, time):
    for path in paths:
        table = pq.read_table(path).replace_schema_metadata({"unlinked_exported_at": time})
        pq.write_table(table, path)


@pytest.mark.parametrize(
    ("deleted_patterns", "expected_links"),
    [
        (["survey*"], ["Experiments", "Retention"]),
        (["experiment*", "metric*", "event*"], ["Surveys"]),
    ],
)
def test_either_half_is_shown_alone(browser, export, tmp_path, deleted_patterns, expected_links):
    for pattern in deleted_patterns:
        for path in export.glob(pattern):
            path.unlink()
    with open_dashboard(browser, write_dashboard(export, tmp_path)) as dashboard:
        dashboard.open("")
        assert dashboard.list_texts("header a") == expected_links
        assert dashboard.get_text("h1") == expected_links[0]


def test_empty_tables_give_a_page_that_says_so(browser, published, tmp_path):
    page_path = write_dashboard(Export().write(published.database, tmp_path / "export"), tmp_path)
    with open_dashboard(browser, page_path) as dashboard:
        for fragment in ("experiments", "surveys", "retention"):
            dashboard.open(fragment)
            assert dashboard.get_text().endswith(" yet.")


def test_too_many_rows_are_refused_until_fewer_are_selected(export, tmp_path, monkeypatch):
    monkeypatch.setattr(payload, "MAX_ROW_COUNT", 100)
    with pytest.raises(SystemExit, match=r"the limit is 100.*--experiment"):
        write_dashboard(export, tmp_path)
    index = read_index(write_dashboard(export, tmp_path, "--experiment", "aa"))
    for table in ("experiments", "decisions", "goals"):
        assert [row["experiment_id"] for row in index[table]] == ["aa"]
    assert not {"surveys", "retention"} & set(index)


def test_a_plan_does_not_name_a_baseline_that_was_not_selected(browser, export, tmp_path):
    page_path = write_dashboard(export, tmp_path, "--experiment", "upcoming")
    with open_dashboard(browser, page_path) as dashboard:
        dashboard.open(build_fragment("upcoming"))
        assert dashboard.get_text("figcaption .detail") == "goal"
        assert SCRIPT not in dashboard.get_text()


def test_an_export_without_plans_is_refused(export, tmp_path):
    (export / "experiment_plans.parquet").unlink()
    with pytest.raises(SystemExit, match=r"lacks experiment_plans\. .*run it again"):
        write_dashboard(export, tmp_path)


@pytest.mark.parametrize("pattern", ["experiment_health.parquet", "survey_*"])
def test_an_interrupted_export_is_refused(export, tmp_path, pattern):
    for path in export.glob(pattern):
        path.write_bytes(b"")
    with pytest.raises(SystemExit, match="is incomplete"):
        write_dashboard(export, tmp_path)


def test_truncated_files_of_a_disabled_half_are_ignored(export, tmp_path):
    paths = list(export.glob("survey_*"))
    for path in paths:
        path.write_bytes(b"")
    manifest = {"obsolete_files": [path.name for path in paths]}
    (export / "experiments_manifest.json").write_text(json.dumps(manifest))
    assert "surveys" not in read_index(write_dashboard(export, tmp_path))


def test_files_of_two_runs_are_refused(export, tmp_path):
    set_export_time(export.iterdir(), "2026-03-01T06:00:00+00:00")
    set_export_time([export / "experiment_health.parquet"], "2026-03-02T06:00:00+00:00")
    with pytest.raises(SystemExit, match="mixes experiment files of different runs"):
        write_dashboard(export, tmp_path)


def test_an_export_that_is_replaced_during_the_read_is_refused(export):
    set_export_time(export.iterdir(), "2026-03-01T06:00:00+00:00")
    with (
        pytest.raises(SourceError, match="replaced while it was being read"),
        open_source(export, None, {"experiment": [], "survey": []}),
    ):
        set_export_time(export.iterdir(), "2026-03-02T06:00:00+00:00")


def test_bad_sources_are_named(export, tmp_path):
    def assert_refused(source, message, *options):
        with pytest.raises(SystemExit, match=message):
            write_dashboard(source, tmp_path, *options)

    assert_refused(tmp_path / "nowhere", "does not exist")
    assert_refused(tmp_path, "holds no results")
    assert_refused(export, "has no experiment 'typo'", "--experiment", "typo")
    assert_refused(export, r"ends in \.html", "--output", str(export / "survey_results.parquet"))
    assert_refused(export, "can't write", "--output", str(export / "metric_moments.parquet/a.html"))
    (export / "experiment_health.parquet").unlink()
    assert_refused(export, "lacks experiment_health")
    (export / "survey_results.parquet").write_text("not Parquet")
    assert_refused(export, r"can't read .*survey_results\.parquet")
    with duckdb.connect(tmp_path / "two.duckdb") as connection:
        for schema in ("dev", "prod"):
            connection.execute(f"create schema {schema}")
            connection.execute(f"create table {schema}.survey_results (survey_id text)")
    assert_refused(tmp_path / "two.duckdb", "dev and prod.*--schema")


def test_a_locked_warehouse_points_to_the_export(tmp_path):
    path = tmp_path / "warehouse.duckdb"
    with duckdb.connect(path):
        command = [
            sys.executable,
            "-m",
            "unlinked.dashboard",
            path,
            "--output",
            tmp_path / "a.html",
        ]
        process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 1
    assert "read the Parquet export instead" in process.stderr
