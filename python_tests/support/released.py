"""The datasets behind the released stores in rollup/released/, and the script that writes those.

Never regenerate a fixture. When a release changes the stored format, add its file with

    PYTHONPATH=.:src:python_tests python -m support.released format_N
"""

import hashlib
import lzma
import sys
import tempfile
from datetime import timedelta
from functools import cache
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from support import oracle
from support.project import Project

from audit.dataset import START_DATE
from audit.warehouse import KEY

RELEASED_DIRECTORY = Path(__file__).resolve().parents[1] / "rollup" / "released"
RETIRED_KEY = "retired-key-0123456789abcdef0123456789abcdef"
STORED_DAY_COUNT = 3
DAY_COUNT = 5

# Each experiment's definition, and its number of new units by day. The launch is day 1.
EXPERIMENTS = {
    "default": ({"segment_by": "device"}, {1: 1600, 2: 200, 3: 40, 4: 200, 5: 200}),
    "declared": (
        {"clusters": 32, "subsets": 32, "weights": "half_sample", "assigned_before_launch": True},
        {-2: 1800, 4: 200},
    ),
    "ramp": ({}, {1: 60, 2: 900, 3: 200, 4: 200}),
    "small": ({}, {1: 80, 2: 10, 4: 10}),
    "closed": ({"starts_on": -12, "ends_on": -11}, {-12: 1600}),
}


def hash_to_integer(count, *labels):
    """Unlike numpy's streams, this is the same in every version."""
    return int(hashlib.sha256(repr(labels).encode()).hexdigest(), 16) % count


def get_date(day):
    return START_DATE + timedelta(days=day - 1)


def get_timestamp(day, *labels):
    return pd.Timestamp(get_date(day)) + pd.Timedelta(hours=hash_to_integer(24, *labels))


@cache
def generate_inputs():
    experiments = pd.DataFrame(
        {"experiment_id": name, "starts_on": 1, "pre_period_days": 2, **definition}
        for name, (definition, _) in EXPERIMENTS.items()
    ).convert_dtypes()
    for column in ("starts_on", "ends_on"):
        experiments[column] = [
            None if pd.isna(n) else get_date(int(n)) for n in experiments[column]
        ]
    assignments = pd.DataFrame(
        {
            "experiment_id": name,
            "unit_id": f"ünit-{unit}",
            "variant": "ab"[hash_to_integer(2, name, unit)],
            "assigned_at": get_timestamp(day, unit, "assigned"),
            "device": ["phone", "desk"][hash_to_integer(2, unit, "device")],
        }
        for name, (_, new_units) in EXPERIMENTS.items()
        for unit, day in enumerate(day for day, count in new_units.items() for _ in range(count))
    )
    events = pd.DataFrame(
        {
            "unit_id": f"ünit-{unit}",
            "event_name": name,
            "value": (1 + hash_to_integer(2000, unit, day, name)) * (1 + unit % 5) / 100,
            "occurred_at": get_timestamp(day, unit, day, name),
        }
        for day in range(-12, DAY_COUNT + 1)
        for unit in range(2240)
        for name, percent in (("buy", 20 + 10 * (unit % 5)), ("refund", 1))
        if hash_to_integer(100, name, unit, day) < percent
    )
    return {
        "experiments": experiments,
        "variants": pd.DataFrame(
            {"experiment_id": name, "variant": arm, "is_control": arm == "a"}
            for name in EXPERIMENTS
            for arm in "ab"
        ),
        "metrics": pd.DataFrame(
            [
                ("revenue", "buy", "sum", None, None),
                ("capped", "buy", "sum", 12.5, None),
                ("orders", "buy", "count", None, None),
                ("order_value", "buy", "sum", None, "orders"),
                ("refunds", "refund", "sum", None, None),
            ],
            columns=["metric", "event_name", "aggregation", "cap", "denominator"],
        ),
        "assignments": assignments.assign(loaded_at=assignments.assigned_at),
        "events": events.assign(loaded_at=events.occurred_at),
    }


def restore_release(project, name):
    """Gives a project the release's whole database: every table and view, and no raw events."""
    project.reset()
    project.keys = KEY
    compressed = (RELEASED_DIRECTORY / f"{name}.duckdb.xz").read_bytes()
    project.database.write_bytes(lzma.decompress(compressed))


def load_later_events(project, inputs):
    """Loads the days after the stored ones, whose events stay purged."""
    events = inputs["events"]
    project.load(events=events[events.loaded_at >= pd.Timestamp(get_date(STORED_DAY_COUNT + 1))])


def read_results(project, method="cluster"):
    return (
        project.frame(f"from experiment_results where method = '{method}' order by all")
        .set_index(["experiment_id", "metric", "segment_name", "segment_value"])
        .sort_index()
    )


def assert_equal_to_oracle(results, inputs):
    """Every whole arm's unit count and mean after the last day equal those from linked rows."""
    whole = results.xs(("all", "all"), level=["segment_name", "segment_value"])
    assert len(whole) == len(inputs["experiments"]) * len(inputs["metrics"])
    for (experiment_id, metric), row in whole.iterrows():
        expected = oracle.compute_estimates(inputs, metric, get_date(DAY_COUNT), experiment_id)
        assert [row.control_units, row.treatment_units] == list(expected.units)
        assert [row.control_mean, row.treatment_mean] == pytest.approx(list(expected.estimate))


def save_database(project, name):
    """Copies the database, so that the fixture has no deleted blocks."""
    copy = project.directory / "copy.duckdb"
    with duckdb.connect(project.database) as connection:
        connection.execute(f"""
            delete from raw.events;
            attach '{copy}' as copy (block_size 16384);
            copy from database warehouse to copy
        """)
    with lzma.open(RELEASED_DIRECTORY / f"{name}.duckdb.xz", "xb", preset=9) as file:
        file.write(copy.read_bytes())
    copy.unlink()


def write_fixture(project, name):
    inputs = generate_inputs()
    is_closed = inputs["experiments"].experiment_id == "closed"
    # The experiment `closed` starts first, under a key that the tests no longer have.
    for keys, through_day, experiments in [
        (RETIRED_KEY, -10, inputs["experiments"][is_closed]),
        (f"{RETIRED_KEY},{KEY}", STORED_DAY_COUNT, inputs["experiments"]),
    ]:
        with duckdb.connect(project.database) as connection:
            connection.execute("create schema if not exists raw")
            for role, frame in {**inputs, "experiments": experiments}.items():
                if "experiment_id" in frame:
                    frame = frame[frame.experiment_id.isin(experiments.experiment_id)]
                connection.register("frame", frame)
                connection.execute(f"create or replace table raw.{role} as from frame")
        project.keys = keys
        project.dbt("run", through=get_date(through_day))
    save_database(project, name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        write_fixture(Project(directory, has_random_noise=True), sys.argv[1])
