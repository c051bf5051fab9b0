"""What doesn't fit in DuckDB's memory limit is rolled in hash partitions, without spilling."""

import pandas as pd
import pytest
from support.datasets import generate_dataset, get_date, get_time
from support.project import KEY, Project


@pytest.fixture(scope="module")
def parsed_project(tmp_path_factory):
    settings = {"variable unlinked_keys": KEY, "temp_directory": "", "memory_limit": "200MB"}
    return Project(tmp_path_factory.mktemp("memory"), settings=settings)


def add_units(project, unit_count):
    project.sql(
        """insert into raw.assignments by name
        select 'exp' as experiment_id, 'extra-' || n as unit_id, 'a' as variant,
            $1 as assigned_at, $1 as loaded_at
        from range($2) as t(n)""",
        [get_time(1), unit_count],
    )


def roll_first_day(project):
    project.dbt("run", "-s", "+unlinked_store", through=get_date(1), event_retention_days=30)


def test_many_units(project):
    project.load(**generate_dataset())
    add_units(project, 1_500_000)
    roll_first_day(project)
    query = "select sum(units) as n from unlinked_store where kind = 'enrollment'"
    assert project.sql(query) == [{"n": 1_500_500}]


def test_few_units_with_many_events_in_a_funnel(project):
    """Each of 10,000 units has 300 events. The even ones visit before they buy."""
    metric = {"aggregation": "conversion", "event_name": "buy", "prior_funnel_steps": "visit"}
    dataset = generate_dataset(rate=0.01)
    project.load(**dataset | {"metrics": pd.DataFrame([metric | {"metric": "funnel"}])})
    add_units(project, 10_000)
    project.sql(
        """create or replace table raw.events as
        select 'extra-' || unit as unit_id,
            if((n < 150) = (unit % 2 = 0), 'visit', 'buy') as event_name,
            $1 + to_seconds(unit + 200 * n) as occurred_at, occurred_at as loaded_at
        from range(10000) as u(unit), range(300) as t(n)""",
        [get_time(1)],
    )
    roll_first_day(project)
    query = "select sum(total) as n from unlinked_store where period = 'outcome'"
    assert project.sql(query) == [{"n": 5000}]
