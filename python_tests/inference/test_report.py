"""`python -m unlinked.report` on a warehouse that holds only the result relations."""

import re

import duckdb
import numpy as np
import pytest
from inference.builders import build_comparison, build_frame, build_population

from benchmarks.calibration.simulated_store import define_experiment
from unlinked.experiments.domain.status import Caveat, Severity, StatusCode
from unlinked.report import main

EXPERIMENT_ID = "[bold]red\x1b[31m:smile:"
SHOWN_ID = "[bold]red\\x1b[31m:smile:"


def create_results(connection, schema):
    pair = [build_population(mean + np.tile([-1, 1], 32)) for mean in (10, 11)]
    caveat = Caveat(StatusCode("sample_ratio", Severity.ERROR, "sample_ratio failed"))
    series = build_comparison(pair, experiment=define_experiment(EXPERIMENT_ID), caveats=(caveat,))
    connection.register("results", build_frame([series]))
    connection.execute(f"""
        create schema "{schema}";
        create table "{schema}".experiment_results as from results;
        create table "{schema}".experiment_decisions as
        select distinct experiment_id, variant, 'unhealthy' as decision,
            'Fix it.' as decision_reason, null as outlook
        from results;
        create table "{schema}".experiment_verdicts as
        select distinct experiment_id, variant, metric, 'unreliable' as verdict from results;
        create table "{schema}".experiment_summaries as
        select distinct experiment_id, 'unreliable' as trust_state,
            'The split is off.' as trust_reason, null as known_issues
        from results;
        create table "{schema}".experiment_health as
        select distinct experiment_id, 'sample_ratio' as check_name,
            'fail' as status, 'Uneven.' as message
        from results
    """)


@pytest.fixture
def database(tmp_path):
    path = str(tmp_path / "warehouse.duckdb")
    with duckdb.connect(path) as connection:
        connection.execute("create table experiment_results as select 'user-17' as unit_id")
        create_results(connection, "ab tests")
    return path


def test_the_report_leads_with_decisions_and_shows_names_as_text(database, capsys):
    main([database])
    text = capsys.readouterr().out
    lines = [re.sub(" +", " ", line.strip()) for line in text.strip().splitlines()]
    assert lines[:2] == ["Decisions", f"{SHOWN_ID}, treatment: unhealthy. Fix it."]
    with duckdb.connect(database) as connection:
        [(lower, upper)] = connection.sql(
            "select decision_lift_ci_lower, decision_lift_ci_upper "
            'from "ab tests".experiment_results where is_primary'
        ).fetchall()
    interval = f"{lower:+.1%} to {upper:+.1%}"
    assert f"revenue secondary treatment 10.00 +1.000 +10.0% {interval} unreliable [1]" in lines
    assert "[1] sample_ratio failed" in lines
    assert lines[-2:] == [
        f"{SHOWN_ID}: unreliable. The split is off.",
        "fail: sample_ratio. Uneven.",
    ]
    assert "\x1b" not in text and "user-17" not in text


def test_results_in_several_schemas_need_the_schema_option(database, capsys):
    with duckdb.connect(database) as connection:
        create_results(connection, "dev")
    with pytest.raises(SystemExit, match=r"several schemas \(ab tests, dev\)"):
        main([database])
    main([database, "--schema", "DEV"])
    assert "Decisions" in capsys.readouterr().out


def test_an_empty_or_absent_warehouse_gets_a_message(tmp_path, capsys):
    duckdb.connect(tmp_path / "empty.duckdb").close()
    main([str(tmp_path / "empty.duckdb")])
    assert "Run `dbt build` first" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="can't read"):
        main([str(tmp_path / "absent.duckdb")])
