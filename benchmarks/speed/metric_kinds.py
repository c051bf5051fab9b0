"""Each kind of metric on its third day, when its windows close, beside a non-private query."""

from pathlib import Path

from benchmarks.speed import peers
from benchmarks.speed.warehouse import Warehouse
from benchmarks.speed.workload import Shape, connect
from benchmarks.timing import compute_median, run_in_new_process

DAY_COUNT = 3
JOINED = """(
    select variant, unit_id, event_name, value, occurred_at, occurred_at - assigned_at as elapsed
    from events inner join assignments using (unit_id)
    where occurred_at >= assigned_at
)"""
HEADER = "| Metric | Units | Third day | Non-private query |\n|---|---|---|---|"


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


def measure_kinds(directory: Path, units: int, round_count: int) -> None:
    warehouse = Warehouse(directory, Shape(units=units, days=DAY_COUNT))
    warehouse.add_days(1, DAY_COUNT - 1)
    states = {}
    for name, (columns, _) in KINDS.items():
        declare_metric(warehouse.raw, columns)
        warehouse.time_run_from(None)
        states[name] = warehouse.save_state(name)
    warehouse.add_days(DAY_COUNT, DAY_COUNT)
    for name, (columns, query) in KINDS.items():
        declare_metric(warehouse.raw, columns)
        daily = compute_median([warehouse.time_run_from(states[name]) for _ in range(round_count)])
        seconds = run_in_new_process(peers.time_repeated_query, warehouse.raw, query, round_count)
        print(f"| {name} | {units:,} | {daily} | {seconds:.2f} s |", flush=True)
