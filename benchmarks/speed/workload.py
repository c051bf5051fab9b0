"""Generated inputs of a given shape. Each process draws them from a new seed."""

import secrets
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

import duckdb

START = date(2025, 1, 6)
SEED = secrets.randbits(31)


@dataclass(frozen=True)
class Shape:
    units: int = 1_000_000
    """Per experiment."""
    days: int = 28
    events_per_unit: float = 4
    experiments: int = 1
    is_overlapping: bool = True
    metrics: int = 4
    segment_by: str | None = None
    exposures: int = 1
    pre_days: int = 0
    """Days of events before the launch. With any, an equal share of the units joins each day."""
    late_share: float = 0.0
    """Of the events, which load an hour after they occur."""
    size: int | None = None
    """Declared clusters and subsets."""
    source: Literal["parquet", "table"] = "parquet"
    id_type: Literal["text", "bigint"] = "text"
    time_type: Literal["timestamp", "text"] = "timestamp"
    seed: int = field(default=SEED)

    @property
    def population(self) -> int:
        return self.units * (1 if self.is_overlapping else self.experiments)

    @property
    def events_per_day(self) -> int:
        return round(self.population * self.events_per_unit)

    def list_metrics(self) -> list[tuple[str, str, str]]:
        """Each four metrics use three event names of their own."""
        kinds = [("buy", "sum"), ("buy", "count"), ("click", "count"), ("view", "active_days")]
        return [
            (f"metric_{n}", f"{kinds[n % 4][0]}_{n // 4}", kinds[n % 4][1])
            for n in range(self.metrics)
        ]

    def format_id(self, number: str) -> str:
        return f"'user_' || ({number})" if self.id_type == "text" else f"({number})::bigint"


def get_date(day_number: int) -> date:
    """The experiments start on day 1."""
    return START + timedelta(days=day_number - 1)


def connect(database: Path, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(database, read_only=read_only)
    connection.execute("set enable_progress_bar = false")
    return connection


def add_rows(database: Path, shape: Shape, role: str, part_name: str, query: str) -> None:
    """Appends to a table of the database, or writes a file that its view of that name reads."""
    with connect(database) as connection:
        if shape.source == "table":
            connection.execute(f"create table if not exists {role} as {query} limit 0")
            connection.execute(f"insert into {role} {query}")
            return
        directory = database.parent / role
        directory.mkdir(exist_ok=True)
        connection.execute(f"copy ({query}) to '{directory / part_name}.parquet'")
        connection.execute(f"create or replace view {role} as from '{directory}/*.parquet'")


def create_inputs(database: Path, shape: Shape) -> None:
    """Everything but the events."""
    with connect(database) as connection:
        connection.execute(f"""
            create table experiments as
            select 'experiment_' || n as experiment_id, date '{START}' as starts_on,
                {shape.size or "null"} as clusters, {shape.size or "null"} as subsets,
                nullif('{shape.segment_by or ""}', '') as segment_by
            from range({shape.experiments}) as t(n);

            create table variants as
            select experiment_id, variant, variant = 'control' as is_control
            from experiments, (values ('control'), ('treatment')) as t(variant);

            create table metrics (metric text, event_name text, aggregation text)
        """)
        connection.executemany("insert into metrics values (?, ?, ?)", shape.list_metrics())

    joined_day = f"unit % {shape.days}" if shape.pre_days else "0"
    first_unit = "0" if shape.is_overlapping else f"experiment * {shape.units}"
    query = f"""
        select
            'experiment_' || experiment as experiment_id,
            {shape.format_id(f"unit + {first_unit}")} as unit_id,
            if(hash(hash(unit_id, experiment, {shape.seed})) % 2 = 0, 'control', 'treatment')
                as variant,
            timestamp '{START}' + to_days(({joined_day})::int) + to_minutes(repeat) as assigned_at,
            assigned_at as loaded_at,
            'country_' || hash(unit_id, 1) % 10 as country,
            'device_' || hash(unit_id, 2) % 3 as device
        from range({shape.exposures}) as r(repeat), range({shape.experiments}) as e(experiment),
            range({shape.units}) as u(unit)
        order by loaded_at, experiment
    """
    add_rows(database, shape, "assignments", "all", query)


def add_events(database: Path, shape: Shape, first_day: int, last_day: int) -> None:
    """Whole days of events, in order of arrival, each from a random unit."""
    per_day = shape.events_per_day
    # A long run of small days shares its files.
    step = max(1, 1_000_000 // per_day)
    for day_number in range(first_day, last_day + 1, step):
        stop = min(day_number + step - 1, last_day) * per_day
        draws = [f"hash(hash(n + {shape.seed * 2**31}) + {index}::uhugeint)" for index in range(5)]
        query = f"""
            select
                unit_id, event_name, value,
                (time - to_hours(({draws[4]} % 10000 < {shape.late_share * 10000})::int))
                    ::{shape.time_type} as occurred_at,
                time::{shape.time_type} as loaded_at
            from (
                select
                    n,
                    {shape.format_id(f"{draws[0]} % {shape.population}")} as unit_id,
                    ['buy_', 'click_', 'view_'][1 + ({draws[1]} % 3)::int]
                        || {draws[2]} % {(shape.metrics + 3) // 4} as event_name,
                    round(exp(3 * ({draws[3]} % 10000) / 10000), 2) as value,
                    timestamp '{START}'
                        + to_milliseconds(floor(n * 86400000 / {per_day})::bigint) as time
                from range({(day_number - 1) * per_day}, {stop}) as t(n)
            )
        """
        add_rows(database, shape, "events", str(get_date(day_number)), query)
