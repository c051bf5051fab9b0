"""Days that lack some hours are told from sources that are quiet by nature.

One backfill has every source, each on its own dates and at two sizes. A day is its traffic by
minute, where 1 throughout gives the source's size in rows.
"""

import numpy as np
import pandas as pd
import pytest
from quality.scenarios import Scenario, build_dataset
from support import oracle
from support.datasets import DAY, get_date, get_time

MINUTES, ALL_DAY = np.arange(1440), np.ones(1440)
SIZES = (600, 10_000)


def build_day(start, stop):
    return ALL_DAY * ((start * 60 <= MINUTES) & (stop * 60 > MINUTES))


def cut_days(day_count, days, start=0, stop=24):
    return [
        build_day(start, stop) if day + 1 in days else ALL_DAY for day in range(day_count)
    ], days


SOURCES = {
    "only day starts late": cut_days(1, [1], start=3),
    "first day starts late": cut_days(2, [1], start=3),
    "three days start late": cut_days(7, [3, 4, 5], start=3),
    "first day stops": cut_days(2, [1], stop=12),
    "last day stops": cut_days(2, [2], stop=12),
    "late rows": cut_days(4, [3], stop=21),
    "opening hours": ([build_day(8, 20)] * 6 + [build_day(11, 16)], []),
    "one day of opening hours": ([build_day(8, 20)], []),
    "open until midnight": ([build_day(6, 24)] * 3, []),
    "quiet nights": ([np.where(MINUTES < 360, 0.02, 1.3)] * 7, []),
    "nightly batch": ([build_day(0, 0.2) * 100] * 5 + [build_day(3, 4.5) * 15] * 2, []),
    "stamped at noon": ([ALL_DAY] * 2 + [(MINUTES == 720) * 1440], []),
    "launch ramp": ([(MINUTES / 1440) ** 2 / 10] + [ALL_DAY] * 2, []),
    "launch at ten": ([build_day(10, 24)] + [ALL_DAY] * 2, []),
    "quiet weekend": ([ALL_DAY] * 5 + [ALL_DAY / 50] * 2, []),
}


def build_scenario(name, first_day, occurred_at, day_count):
    launch = get_time(first_day)
    assignments = pd.DataFrame({"unit_id": np.arange(40).astype(str), "variant": ["a", "b"] * 20})
    assignments = assignments.assign(experiment_id=name, assigned_at=launch, loaded_at=launch)
    events = pd.DataFrame({"unit_id": (np.arange(len(occurred_at)) % 40).astype(str)})
    events = events.assign(event_name=name, value=1.0, occurred_at=occurred_at)
    return Scenario(name, first_day, assignments, events.assign(loaded_at=occurred_at), day_count)


def read_report(project, scenarios, **settings):
    project.reset()
    project.load(**build_dataset(scenarios))
    project.sql(
        "create schema staging; create view staging.events as from raw.events;"
        "create view staging.assignments as from raw.assignments"
    )
    project.dbt("run", "--select", "+unlinked_run_report", **settings)
    return project.frame("from unlinked_run_report where check_name <> 'missing_days'")


@pytest.fixture(scope="module")
def backfill(parsed_project):
    rng, scenarios = np.random.default_rng(3), {}
    for index, (source, (days, _)) in enumerate(SOURCES.items()):
        for size in SIZES:
            counts = rng.poisson(np.concatenate(days) * size / 1440)
            minutes = np.repeat(np.arange(len(counts)), counts) + rng.random(counts.sum())
            occurred_at = get_time(-16 * index) + pd.to_timedelta(minutes, "min").floor("ms")
            scenario = build_scenario(f"{source} {size}", -16 * index, occurred_at, len(days))
            if source == "late rows":
                scenario.events.loc[rng.random(len(minutes)) < 0.1, "loaded_at"] += DAY
            scenarios[source, size] = scenario
    return scenarios, read_report(parsed_project, scenarios.values(), through=get_date(9))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("source", SOURCES)
def test_only_the_cut_days_are_reported(backfill, source, size):
    scenario = backfill[0][source, size]
    rows = backfill[1].query("experiment_id == @scenario.name")
    expected = {("truncated_days", scenario.get_date(day)) for day in SOURCES[source][1]}
    assert set(zip(rows.check_name, rows.from_date.dt.date, strict=True)) == expected


@pytest.mark.parametrize(
    ("zone", "first_days"),
    [("America/New_York", (5, 243)), ("Europe/London", (26, 236)), ("Australia/Sydney", (33, 215))],
)
def test_days_of_23_and_25_hours_are_complete(parsed_project, zone, first_days):
    scenarios = []
    for first_day in first_days:
        start, stop = (oracle.get_midnight(get_date(first_day + n), zone) for n in (0, 5))
        assert stop - start != 5 * DAY
        occurred_at = pd.date_range(start, stop, freq="7s", inclusive="left")
        scenarios.append(build_scenario(f"from day {first_day}", first_day, occurred_at, 5))
    assert read_report(parsed_project, scenarios, timezone=zone).empty
