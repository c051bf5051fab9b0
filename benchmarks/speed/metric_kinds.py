"""Each kind of metric on its third day, when its windows close, beside a non-private query."""

from pathlib import Path

from benchmarks.speed.targets import compare_day
from benchmarks.speed.warehouse import Warehouse
from benchmarks.speed.workload import Shape, connect

DAY_COUNT = 3
JOINED = """(
    select variant, unit_id, event_name, value, occurred_at, occurred_at - assigned_at as elapsed
    from events inner join assignments using (unit_id)
    where occurred_at >= assigned_at
)"""


def select_by_unit(total: str, condition: str = "event_name = 'buy_0'") -> str:
    return f"""
        select variant, count(*), sum(total), sum(total * total)
        from (select variant, {total} as total from {JOINED} where {condition}
            group by variant, unit_id)
        group by variant
    """


# Each kind's columns in the metrics input, and its non-private query.
KINDS = {
    "conversion": ({"aggregation": "conversion", "window_end": "3d"}, select_by_unit("1")),
    "retention": (
        {"aggregation": "conversion", "window_start": "1d", "window_end": "3d"},
        select_by_unit("1", "event_name = 'buy_0' and elapsed >= interval 1 day"),
    ),
    "funnel": (
        {"aggregation": "conversion", "window_end": "3d", "prior_funnel_steps": "view_0"},
        select_by_unit(
            "(min(occurred_at) filter (event_name = 'view_0')"
            " <= max(occurred_at) filter (event_name = 'buy_0'))::int",
            "event_name in ('view_0', 'buy_0')",
        ),
    ),
    "unit_total_cap": (
        {"aggregation": "sum", "window_end": "3d", "unit_total_cap": "30"},
        select_by_unit("least(sum(value), 30)"),
    ),
    "event_filter": (
        {"aggregation": "sum", "event_filter": "value >= 5"},
        select_by_unit("sum(value)", "event_name = 'buy_0' and value >= 5"),
    ),
    "event_mean": ({"aggregation": "event_mean"}, select_by_unit("sum(value) + count(value)")),
    "event_quantile": (
        {"aggregation": "event_quantile", "quantile_level": "p95"},
        f"select variant, quantile_disc(value, 0.95) from {JOINED}"
        " where event_name = 'buy_0' group by variant",
    ),
}


def declare_metric(database: Path, columns: dict[str, str]) -> None:
    values = {"metric": "metric", "event_name": "buy_0"} | columns
    with connect(database) as connection:
        items = ", ".join(f"'{value}' as {name}" for name, value in values.items())
        connection.execute(f"create or replace table metrics as select {items}")


def measure_kinds(directory: Path, round_count: int) -> None:
    for name, (columns, query) in KINDS.items():
        print(f"\n| {name} | Median (lowest to highest) |\n|---|---|")
        (directory / name).mkdir()
        warehouse = Warehouse(directory / name, Shape(days=DAY_COUNT))
        declare_metric(warehouse.raw, columns)
        warehouse.add_days(1, DAY_COUNT - 1)
        warehouse.time_run()
        day_before = warehouse.save_state("day_before")
        warehouse.add_days(DAY_COUNT, DAY_COUNT)
        compare_day(warehouse, day_before, query, round_count)
