import re

import duckdb
import pytest
from support import oracle
from support.datasets import generate_dataset, get_date
from support.state import run_rollup


def compile_steps(project):
    project.dbt("compile", "--select", "rollup_steps")
    return next(project.directory.glob("target/compiled/**/rollup_steps.sql")).read_text()


def test_the_analysis_shows_each_step_as_valid_sql_and_changes_nothing(project):
    project.load(**generate_dataset(segment_by="device"))
    run_rollup(project, 2)
    before = project.sql("from unlinked_store order by all")
    text = compile_steps(project)
    names = re.findall(r"create temporary table unlinked__(\w+)", text)
    assert len(duckdb.extract_statements(text)) == len(names)
    stages = ["assignment_days", "partitions", "units", "cells", "records", "calibrated"]
    assert [name for name in names if name in stages] == stages
    assert "group by unit_id, source_day" not in text
    assert project.sql("from unlinked_store order by all") == before


def test_overlapping_experiments_sum_an_ids_events_once(project):
    dataset = generate_dataset(experiments=("exp", "other"), late=0.1)
    project.load(**dataset)
    run_rollup(project, 2)
    run_rollup(project, 3)
    assert "group by unit_id, source_day" in compile_steps(project)
    expected = [
        oracle.compute_unit_values(dataset, "revenue", get_date(3), name).total.sum()
        for name in ("exp", "other")
    ]
    totals = project.frame(
        "select sum(total) as total from unlinked_store"
        " where metric = 'revenue' and period = 'outcome'"
        " group by experiment_id order by experiment_id"
    )
    assert totals.total.tolist() == pytest.approx(expected)
