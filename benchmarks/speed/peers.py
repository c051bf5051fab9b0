"""What the same answers cost without privacy."""

import statistics
import time
from functools import cache
from pathlib import Path

import duckdb

from benchmarks.speed.workload import Shape, connect, get_date


def select_unit_totals(shape: Shape, first_day: int, last_day: int) -> str:
    """Each unit's totals over some days, in SQL that DuckDB and Spark both run."""
    totals = []
    for metric, event_name, aggregation in shape.list_metrics():
        matches = f"case when event_name = '{event_name}' then"
        if aggregation == "sum":
            total = f"sum({matches} value else 0 end)"
        elif aggregation == "count":
            total = f"count({matches} 1 end)"
        elif first_day == last_day:
            total = f"max({matches} 1 else 0 end)"
        else:
            # A bit per day is several times faster than count(distinct ...).
            bit = f"1::bigint << (occurred_at::date - date '{get_date(first_day - 1)}')"
            total = f"bit_count(bit_or({matches} {bit} else 0 end))::int"
        totals.append(f"{total} as {metric}")
    assignments = "assignments"
    if shape.exposures > 1:
        assignments = """(
            select experiment_id, unit_id, min_by(variant, assigned_at) as variant,
                min(assigned_at) as assigned_at
            from assignments group by all
        )"""
    events = "events"
    if shape.time_type != "timestamp":
        casts = "occurred_at::timestamp as occurred_at, loaded_at::timestamp as loaded_at"
        events = f"(select * replace ({casts}) from events)"
    return f"""
        select experiment_id, variant, a.unit_id, {", ".join(totals)}
        from {events} as e
        inner join {assignments} as a on e.unit_id = a.unit_id and occurred_at >= assigned_at
        where e.loaded_at >= timestamp '{get_date(first_day)}'
            and e.loaded_at < timestamp '{get_date(last_day + 1)}'
        group by experiment_id, variant, a.unit_id
    """


def select_arm_totals(shape: Shape, first_day: int, last_day: int) -> str:
    """Join to assignments, sum by unit, sum by arm. Over one day, this is the baseline query."""
    sums = ", ".join(f"sum({name}), sum({name} * {name})" for name, *_ in shape.list_metrics())
    return f"""
        select experiment_id, variant, count(*), {sums}
        from ({select_unit_totals(shape, first_day, last_day)}) as units
        group by experiment_id, variant
    """


@cache
def get_connection(database: Path) -> duckdb.DuckDBPyConnection:
    return connect(database, read_only=True)


def time_query(database: Path, query: str) -> float:
    """Seconds, without start-up. A process keeps its connection, and so DuckDB's caches."""
    connection = get_connection(database)
    started = time.perf_counter()
    connection.execute(query).fetchall()
    return time.perf_counter() - started


def time_repeated_query(database: Path, query: str, round_count: int) -> float:
    """The median, in seconds."""
    return statistics.median(time_query(database, query) for _ in range(round_count))


def time_tea_tasting(database: Path, shape: Shape, resamples: int) -> tuple[float, float]:
    """Its analytic and bootstrap analyses of all metrics, given the unit-level table."""
    import numpy as np
    import tea_tasting

    units = get_connection(database).sql(select_unit_totals(shape, 1, shape.days))
    table = units.to_arrow_table().drop_columns(["experiment_id", "unit_id"])
    names = [name for name, *_ in shape.list_metrics()]
    analytic = {name: tea_tasting.Mean(name) for name in names}
    bootstrap = {
        name: tea_tasting.Bootstrap(name, np.mean, n_resamples=resamples, method="percentile")
        for name in names
    }
    seconds = []
    for metrics in (analytic, bootstrap):
        started = time.perf_counter()
        tea_tasting.Experiment(metrics).analyze(table)
        seconds.append(time.perf_counter() - started)
    return seconds[0], seconds[1]
