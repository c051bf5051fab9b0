import re

import duckdb
from support.datasets import generate_dataset
from support.state import run_rollup


def test_the_analysis_compiles_each_step_as_valid_sql_and_changes_nothing(project):
    project.load(**generate_dataset(segment_by="device"))
    run_rollup(project, 2)
    before = project.sql("from unlinked_store order by all")
    project.dbt("compile", "--select", "rollup_steps")
    text = next(project.directory.glob("target/compiled/**/rollup_steps.sql")).read_text()
    names = re.findall(r"create temporary table unlinked__(\w+)", text)
    assert len(duckdb.extract_statements(text)) == len(names)
    stages = ["assignment_days", "partitions", "units", "cells", "new_records", "calibrated"]
    assert [name for name in dict.fromkeys(names) if name in stages] == stages
    assert project.sql("from unlinked_store order by all") == before
