"""The time macros against pytz and datetime, on a DuckDB connection that is not in UTC."""

import datetime as dt
import json

import duckdb
import numpy as np
import pandas as pd
import pytest
import pytz
from support.time_spellings import READABLE_TIMES, UNREADABLE_TIMES

ZONES = [
    "America/Vancouver",
    "Atlantic/Azores",  # repeats the hour after midnight
    "America/Sao_Paulo",  # skipped midnight, and repeated the hour before it
    "America/St_Johns",  # changed at 00:01
    "Australia/Lord_Howe",  # changes by half an hour
    "Africa/Casablanca",  # changes around Ramadan
    "Pacific/Apia",  # skipped 2011-12-30
]
FIRST_DAY, LAST_DAY = 20514, 20524  # 2026-03-02 and 2026-03-12
DAY_MICROS = 86_400_000_000


def render_sql(project, zone):
    arguments = json.dumps({"first_day": FIRST_DAY, "last_day": LAST_DAY})
    log = project.dbt("run-operation", "render_time_sql", "--args", arguments, timezone=zone).log
    [line] = [line for line in log.splitlines() if line.startswith("SQL ")]
    return json.loads(line.removeprefix("SQL "))


def evaluate_sql(expression, **columns):
    with duckdb.connect() as connection:
        connection.execute("set TimeZone = 'Asia/Kolkata'")
        connection.register("inputs", pd.DataFrame(columns))
        rows = connection.execute(f"select {expression} from inputs").fetchall()
    return [row[0] for row in rows]


@pytest.mark.parametrize("zone", ZONES)
def test_days_match_pytz_around_every_transition(project, zone):
    sql, timezone = render_sql(project, zone), pytz.timezone(zone)
    transitions = [
        int(time.replace(tzinfo=dt.UTC).timestamp())
        for time in timezone._utc_transition_times
        if 2001 <= time.year <= 2026
    ]
    seconds = np.add.outer(transitions, np.arange(-30 * 3600, 30 * 3600, 1800))
    dates = [[dt.datetime.fromtimestamp(s, timezone).toordinal() for s in row] for row in seconds]
    # A day never resumes once the next has begun.
    expected_days = np.maximum.accumulate(np.array(dates) - 719163, axis=1)
    if zone == "America/St_Johns":
        first_minute = [
            dt.datetime.fromtimestamp(s - 60, timezone).toordinal() for s in transitions
        ]
        begun = np.array(first_minute)[:, None] - 719163
        expected_days[:, 60:] = np.maximum(expected_days[:, 60:], begun)
    instants, days = seconds.ravel() * 1_000_000, expected_days.ravel()
    assert evaluate_sql(sql["day"], instant=instants) == days.tolist()
    assert (np.array(evaluate_sql(sql["day_start"], day=days)) <= instants).all()
    assert (np.array(evaluate_sql(sql["day_start"], day=days + 1)) > instants).all()


def test_text_times_are_utc_unless_they_name_an_unambiguous_zone(project):
    sql = render_sql(project, "America/Chicago")
    expected = {text: pd.Timestamp(utc).value // 1000 for text, utc in READABLE_TIMES.items()}
    expected |= dict.fromkeys(UNREADABLE_TIMES)
    local_midnight = pd.Timestamp("2026-03-02", tz="America/Chicago").value // 1000
    expected |= dict.fromkeys(["2026-03-02", " 2026/3/2"], local_midnight)
    actual = evaluate_sql(sql["instant"], text=list(expected))
    assert dict(zip(expected, actual, strict=True)) == expected


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_the_prefix_comparison_keeps_every_text_time_in_the_range(project, zone):
    times = pd.date_range("2026-02-20", "2026-03-24", freq="70min", tz="UTC")
    spellings = [
        ("%Y-%m-%d %H:%M:%S", 0),
        (" %Y-%m-%d %H:%M:%S", 0),
        ("%Y/%m/%d %H:%M:%S", 0),
        ("%Y-%-m-%-d %H:%M:%S", 0),
        ("%Y-%m-%-d %H:%M:%S", 0),
        ("%Y-%m-%dT%H:%M:%S+14:00", 14),
        ("%Y-%m-%dT%H:%M:%S-12:00", -12),
    ]
    texts = [
        (time + pd.Timedelta(hours=hours)).strftime(pattern)
        for pattern, hours in spellings
        for time in times
    ]
    days = times.tz_convert(zone).tz_localize(None).as_unit("us").asi8 // DAY_MICROS
    expected = ((days >= FIRST_DAY) & (days <= LAST_DAY)).tolist() * len(spellings)
    assert evaluate_sql(render_sql(project, zone)["is_within"], text=texts) == expected
