"""It is here because this environment has DuckDB's extensions."""

from contextlib import contextmanager

import duckdb
from postgres.harness import PostgresProject, find_extension
from retention.routine import Routine, generate_dataset


class LakeProject(PostgresProject):
    @property
    def lake_path(self):
        return f"ducklake:{self.directory}/lake.ducklake"

    @contextmanager
    def connect(self):
        with duckdb.connect(str(self.database), config=self.config_options) as connection:
            connection.load_extension(find_extension("ducklake"))
            connection.execute(f"attach '{self.lake_path}' as lake")
            yield connection


def test_a_purge_says_that_time_travel_keeps_the_rows(shared_database, tmp_path):
    project = LakeProject(tmp_path, shared_database.server)
    project.set_profile(
        extensions=[find_extension("ducklake")],
        secrets=[],
        attach=[{"path": project.lake_path, "alias": "lake"}],
    )
    routine = Routine(project, generate_dataset(day_count=2))
    routine.land(2)
    routine.day = 1
    project.sql("create table lake.events as from raw.events")
    routine.define_view("events", "from lake.main.events")
    routine.roll()
    log = routine.purge(table="lake.main.events").log
    assert "remain readable by time travel" in log
    assert "ducklake_expire_snapshots" in log
    events = routine.dataset["events"]
    assert routine.count_rows("lake.events") == (events.lands_on == 2).sum()
    assert routine.count_rows("lake.events at (version => 1)") == len(events)
