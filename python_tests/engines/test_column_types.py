"""Times and ids in the types that loaders really produce."""

import pandas as pd
import pytest
from support import oracle
from support.datasets import generate_dataset, get_time
from support.state import assert_same_moments, read_moments, run_rollup

ZONE = "America/Los_Angeles"


@pytest.fixture
def dataset(project):
    dataset = generate_dataset(newcomers=(400, 40))
    project.load(**dataset)
    return dataset


def replace_columns(project, role, replacements):
    project.sql(
        f"create or replace table raw.{role} as select * replace ({replacements}) from raw.{role}"
    )


def get_total(project, metric):
    [row] = project.sql(
        "select sum(total) as total from unlinked_moments"
        " where metric = ? and period = 'outcome' and segment_name = 'all'",
        [metric],
    )
    return row["total"]


def test_zoned_nanosecond_parquet_is_read(project, dataset, tmp_path):
    run_rollup(project, 2)
    expected = read_moments(project)
    project.reset()
    project.load(**dataset)
    for role in ("assignments", "events"):
        frame = dataset[role].copy()
        for name in frame.select_dtypes("datetime"):
            frame[name] = frame[name].dt.as_unit("ns").dt.tz_localize("UTC").dt.tz_convert(ZONE)
        frame.to_parquet(tmp_path / f"{role}.parquet")
        project.sql(f"create or replace table raw.{role} as from '{tmp_path}/{role}.parquet'")
    assert "TIMESTAMPTZ_NS" in {row["column_type"] for row in project.sql("describe raw.events")}
    project.set_profile({"TimeZone": "Asia/Tokyo"})
    run_rollup(project, 2)
    assert_same_moments(read_moments(project), expected)


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        ("epoch_us(occurred_at) as occurred_at", "select `make_timestamp(occurred_at)`"),
        ("hash(unit_id)::double as unit_id", "has the type double and ids of 2^53 or more"),
        ("occurred_at || ' BST' as occurred_at", "BST is ambiguous"),
    ],
)
def test_an_ambiguous_column_is_refused(project, dataset, replacements, message):
    replace_columns(project, "events", replacements)
    outcome = run_rollup(project, 2, check=False)
    assert message in outcome.log
    assert not outcome.success


@pytest.mark.parametrize(
    ("zone", "date_sql"),
    [
        (ZONE, "occurred_at::date::varchar"),
        (ZONE, "occurred_at::date::timestamp"),
        ("Asia/Tokyo", "timezone('Asia/Tokyo', occurred_at::date::timestamp)"),
    ],
)
def test_daily_totals_count_from_the_day_of_assignment(project, dataset, zone, date_sql):
    """Purchases are daily totals and visits keep their times, as in a union of two tables."""
    events = dataset["events"]
    is_daily = events.event_name == "buy"
    dates = events.occurred_at.dt.floor("D")
    local_ends = (dates + pd.Timedelta("23:59:59.999999")).dt.tz_localize(zone)
    utc_ends = local_ends.dt.tz_convert(None)
    events["loaded_at"] = events.loaded_at.mask(is_daily, utc_ends)
    is_declared = (dataset["metrics"].event_name == "buy") & ("varchar" not in date_sql)
    project.load(events=events, metrics=dataset["metrics"].assign(is_daily_total=is_declared))
    other_sql = "occurred_at::varchar" if "varchar" in date_sql else "occurred_at"
    replace_columns(
        project, "events", f"if(event_name = 'buy', {date_sql}, {other_sql}) as occurred_at"
    )
    run_rollup(project, 2, timezone=zone)
    events["occurred_at"] = events.occurred_at.mask(is_daily, utc_ends)
    for metric in ("revenue", "visits"):
        expected = oracle.compute_unit_values(dataset, metric, get_time(2), zone=zone).total.sum()
        assert get_total(project, metric) == pytest.approx(expected)
