"""Small datasets, a loader that lands their rows over time, and the daily routine."""

import json
import zlib

import numpy as np
import pandas as pd
import pytest
from support import oracle
from support.project import KEY, Project

LAUNCH = pd.Timestamp("2026-03-02")
DAY = pd.Timedelta(days=1)
DEFINITION_ROLES = ("experiments", "variants", "metrics")
RAW_ROLES = ("assignments", "events")
STORE_MODELS = ("--select", "+unlinked_store", "event_retention_status", "rolled_through")


def get_time(day, hours=0):
    """A time on day number `day`. Experiments start on day 1."""
    return LAUNCH + (day - 1) * DAY + pd.Timedelta(hours=hours)


def get_date(day):
    return get_time(day).date()


def get_day_numbers(times):
    return (times - LAUNCH) // DAY + 1


def generate_dataset(name="exp", day_count=5, **definition):
    """One experiment, `name`, whose metric `revenue` sums the events named `name`.

    Units enroll every day, and each has an event on most days. A row's `lands_on` is the day number
    of the first routine that finds it in the source.
    """
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    first_days = np.repeat(np.arange(1, day_count + 1), [400] + [60] * (day_count - 1))
    unit_ids = np.array([f"unit-{index}" for index in range(len(first_days))])
    is_treated = rng.permutation(len(unit_ids)) % 2 == 1
    assigned_at = LAUNCH + pd.to_timedelta(first_days - 1, unit="D")
    units, days = np.nonzero(np.arange(1, day_count + 1) >= first_days[:, None])
    is_active = rng.random(len(units)) < 0.8
    units, days = units[is_active], days[is_active]
    occurred_at = LAUNCH + pd.to_timedelta(days * 86400 + rng.integers(0, 86400, len(days)), "s")
    return {
        "experiments": pd.DataFrame(
            [
                {"experiment_id": name, "starts_on": get_date(1), "ends_on": get_date(28)}
                | {"pre_period_days": 0, **definition}
            ]
        ),
        "variants": pd.DataFrame(
            {"experiment_id": name, "variant": ["a", "b"], "is_control": [True, False]}
        ),
        "metrics": pd.DataFrame(
            [{"experiment_id": name, "metric": "revenue", "event_name": name, "aggregation": "sum"}]
        ),
        "assignments": pd.DataFrame(
            {
                "experiment_id": name,
                "unit_id": unit_ids,
                "variant": np.where(is_treated, "b", "a"),
                "assigned_at": assigned_at,
                "loaded_at": assigned_at,
                "lands_on": first_days,
            }
        ),
        "events": pd.DataFrame(
            {
                "unit_id": unit_ids[units],
                "event_name": name,
                "value": rng.integers(5, 15, len(units)) + 2.0 * is_treated[units],
                "occurred_at": occurred_at,
                "loaded_at": occurred_at,
                "lands_on": days + 1.0,
            }
        ),
    }


def concat_datasets(*datasets):
    return {
        role: pd.concat([dataset[role] for dataset in datasets], ignore_index=True)
        for role in datasets[0]
    }


def delay_rows(rows, is_delayed, day_count):
    """Loads the chosen rows `day_count` days later, with a loaded_at that says so."""
    rows.loc[is_delayed, "loaded_at"] += day_count * DAY
    rows.loc[is_delayed, "lands_on"] += day_count


def create_project(directory, **options):
    # On data this small, more threads only spin.
    settings = {"variable unlinked_keys": KEY, "temp_directory": "", "threads": 1}
    project = Project(directory, settings=settings, **options)
    for role in RAW_ROLES:
        project.write(f"models/my_{role}.sql", f"select * from staging.{role}")
    return project


class Routine:
    """Runs a project over `dataset`, which keeps every row for the oracle. `settings` are vars."""

    def __init__(self, project, dataset, **settings):
        self.project, self.dataset, self.settings = project, dataset, settings
        self.day = 0
        project.load(**{role: dataset[role].drop(columns="lands_on") for role in RAW_ROLES})
        project.sql("delete from raw.assignments; delete from raw.events; create schema staging")
        for role in RAW_ROLES:
            self.define_view(role, f"from raw.{role}")
        self.declare()

    def define_view(self, role, query):
        """Changes an input without the cost of parsing the project again."""
        self.project.sql(f"create or replace view staging.{role} as {query}")

    def declare(self, **frames):
        """Replaces the definitions with the dataset's, after updating it with `frames`."""
        self.dataset |= frames
        self.project.load(**{role: self.dataset[role] for role in DEFINITION_ROLES})

    def insert(self, table, rows):
        with self.project.connect() as connection:
            connection.register("incoming", rows.drop(columns="lands_on"))
            connection.execute(f"insert into {table} by name from incoming")

    def land(self, day):
        """Lands the rows of the days up to `day`. A fraction lands rows between two routines."""
        for role in RAW_ROLES:
            rows = self.dataset[role]
            self.insert(f"raw.{role}", rows[(rows.lands_on > self.day) & (rows.lands_on <= day)])
        self.day = day

    def dbt(self, *arguments, **options):
        return self.project.dbt(
            *arguments, **{"through": get_date(int(self.day))} | self.settings | options
        )

    def roll(self, *flags, **options):
        """A run without the readout, for days whose results are not read."""
        return self.dbt("run", *STORE_MODELS, *flags, **options)

    def operate(self, name, *flags, check=True, **arguments):
        command = (
            "run-operation",
            f"unlinked.{name}",
            "--args",
            json.dumps(arguments, default=str),
        )
        return self.dbt(*command, *flags, check=check)

    def purge(self, *flags, **arguments):
        return self.operate("purge", *flags, **{"table": "raw.events", "confirm": True} | arguments)

    def run_days(self, *days, **arguments):
        for day in days:
            self.land(day)
            self.roll()
            self.purge(**arguments)

    def finish(self, day, *flags, **options):
        """Lands the last day, and runs the roll-up and the readout."""
        self.land(day)
        return self.roll(
            "+experiment_results", "experiment_health", "unlinked_run_report", *flags, **options
        )

    def list_source_days(self, event_name="exp"):
        rows = self.project.frame(f"from raw.events where event_name = '{event_name}'")
        return sorted(set(get_day_numbers(rows.loaded_at)))

    def count_rows(self, relation="raw.events"):
        return self.project.sql(f"select count(*) as n from {relation}")[0]["n"]

    def get_retention(self, event_name="exp"):
        (row,) = self.project.sql("from event_retention_status where event_name = ?", [event_name])
        return row

    def get_result(self, experiment="exp", metric="revenue", schema="main"):
        (row,) = self.project.sql(
            f"from {schema}.experiment_results where experiment_id = ? and metric = ?"
            " and method = 'cluster' and segment_name = 'all'",
            [experiment, metric],
        )
        return row

    def compute_effect(self, experiment="exp", metric="revenue", **frames):
        """The oracle's effect over the rows that have landed."""
        dataset = self.dataset | frames
        landed = {role: dataset[role][dataset[role].lands_on <= self.day] for role in RAW_ROLES}
        through = get_date(int(self.day))
        estimates = oracle.compute_estimates(dataset | landed, metric, through, experiment).estimate
        return pytest.approx(estimates["b"] - estimates["a"], rel=1e-9, abs=1e-12)

    def assert_exact(self, experiment="exp", metric="revenue", schema="main"):
        row = self.get_result(experiment, metric, schema)
        assert (row["effect"], row["status"]) == (self.compute_effect(experiment, metric), "ok")
