"""A generated shop: units, their assignments and their purchases."""

import hashlib
from dataclasses import dataclass
from datetime import date

import duckdb
import numpy as np
from numpy.typing import NDArray
from scipy import special

type Ints = NDArray[np.int64]
type Floats = NDArray[np.float64]
type Booleans = NDArray[np.bool_]

START_DATE = date(2026, 3, 2)
VARIANTS = ("a", "b")
# Each column's number of values. Value v has a share proportional to 1 / (v + 1).
SEGMENT_COLUMNS = {"country": 10, "device": 3, "channel": 6, "plan": 4}
# A unit's purchase rate is gamma-distributed. At shape 0.5, many buyers buy again.
PROPENSITY_SHAPE = 0.5
PRE_PERIOD_DAYS = 14


@dataclass(frozen=True)
class Metric:
    name: str
    purchase_rate: float
    is_same_day: bool = False
    """If true, a unit can buy only on the day that it enrolls."""


METRICS = (Metric("common", 0.02), Metric("rare", 0.001), Metric("same_day", 0.02, True))


@dataclass(frozen=True)
class Scenario:
    unit_count: int = 50_000
    experiment_count: int = 3
    segment_count: int = 2
    enrolls_daily: bool = False
    day_count: int = 28
    declared_clusters: int | None = None
    declared_subsets: int | None = None
    metrics: tuple[Metric, ...] = METRICS
    seed: int = 0


@dataclass(frozen=True)
class Purchases:
    unit: Ints
    day: Ints
    """Counted from the launch, which is day 0."""
    cents: Ints

    def select(self, mask: Booleans) -> Purchases:
        return Purchases(self.unit[mask], self.day[mask], self.cents[mask])


@dataclass(frozen=True)
class Assignments:
    """Every unit is in every experiment."""

    unit_ids: list[str]
    enrollment_day: Ints
    arms: dict[str, Ints]
    """By experiment id: each unit's index into VARIANTS."""
    segments: dict[str, Ints]
    """By column: each unit's value."""


@dataclass(frozen=True)
class Dataset:
    scenario: Scenario
    assignments: Assignments
    purchases: dict[str, Purchases]
    """By metric, with those before enrollment."""

    def get_purchases(self, metric: str, period: str) -> Purchases:
        """The purchases of one stored period. Those of `newcomer_pre` all have day 0."""
        purchases = self.purchases[metric]
        offset = purchases.day - self.assignments.enrollment_day[purchases.unit]
        if period == "outcome":
            return purchases.select(offset >= 0)
        earlier = purchases.select((offset < 0) & (offset >= -PRE_PERIOD_DAYS))
        return Purchases(earlier.unit, np.zeros_like(earlier.day), earlier.cents)


def generate_uniforms(count: int, *labels: object) -> Floats:
    """Uniforms in (0, 1). Unlike numpy's streams these never change, so stores can be fixtures."""
    words = np.frombuffer(hashlib.shake_128(repr(labels).encode()).digest(4 * count), "<u4")
    return np.asarray((words + 0.5) / 2**32)


def generate_choices(weights: Floats, count: int, *labels: object) -> Ints:
    thresholds = np.cumsum(weights) / weights.sum()
    return np.searchsorted(thresholds, generate_uniforms(count, *labels)).astype(np.int64)


def generate_purchases(scenario: Scenario, metric: Metric, enrollment_day: Ints) -> Purchases:
    """At most one purchase per unit and day, with a log-normal amount (median 40, log-sd 1)."""
    labels = (scenario.seed, metric.name)
    days = np.arange(-PRE_PERIOD_DAYS, scenario.day_count)
    if metric.is_same_day:
        probability = metric.purchase_rate * (days[:, None] == enrollment_day)
    else:
        quantiles = generate_uniforms(scenario.unit_count, *labels, "propensity")
        propensity = special.gammaincinv(PROPENSITY_SHAPE, quantiles) / PROPENSITY_SHAPE
        probability = metric.purchase_rate * propensity
    draws = generate_uniforms(len(days) * scenario.unit_count, *labels, "purchase")
    day_index, unit = np.nonzero(draws.reshape(len(days), -1) < probability)
    amounts = 4000 * np.exp(special.ndtri(generate_uniforms(len(unit), *labels, "amount")))
    return Purchases(unit, days[day_index], np.ceil(amounts).astype(np.int64))


def generate_dataset(scenario: Scenario) -> Dataset:
    count, seed = scenario.unit_count, scenario.seed
    enrollment_day = np.arange(count) % (scenario.day_count if scenario.enrolls_daily else 1)
    assignments = Assignments(
        unit_ids=[f"unit_{seed}_{index}" for index in range(count)],
        enrollment_day=enrollment_day,
        arms={
            f"experiment_{index}": generate_choices(np.ones(2), count, seed, "arm", index)
            for index in range(scenario.experiment_count)
        },
        segments={
            column: generate_choices(1 / np.arange(1, value_count + 1), count, seed, column)
            for column, value_count in list(SEGMENT_COLUMNS.items())[: scenario.segment_count]
        },
    )
    purchases = {
        metric.name: generate_purchases(scenario, metric, enrollment_day)
        for metric in scenario.metrics
    }
    return Dataset(scenario, assignments, purchases)


def write_inputs(connection: duckdb.DuckDBPyConnection, dataset: Dataset) -> None:
    """Creates the five experiment inputs as tables in the schema `raw`."""
    scenario, assignments = dataset.scenario, dataset.assignments
    unit_id = f"'unit_{scenario.seed}_' || unit as unit_id"
    midnight = f"timestamp '{START_DATE}' + to_days(day::int)"
    connection.execute("create schema raw")
    connection.execute(
        f"""
        create table raw.experiments as
        select
            unnest(?) as experiment_id, date '{START_DATE}' as starts_on,
            {PRE_PERIOD_DAYS} as pre_period_days, ?::text as segment_by,
            ?::int as clusters, ?::int as subsets
        """,
        [
            list(assignments.arms),
            "|".join(assignments.segments),
            scenario.declared_clusters,
            scenario.declared_subsets,
        ],
    )
    connection.execute(
        "create table raw.variants as select experiment_id, variant, variant = ? as is_control"
        " from raw.experiments, unnest(?) as variants(variant)",
        [VARIANTS[0], list(VARIANTS)],
    )
    connection.execute(
        "create table raw.metrics as"
        " select unnest(?) as metric, metric as event_name, 'sum' as aggregation",
        [list(dataset.purchases)],
    )

    units = {"unit": np.arange(scenario.unit_count), "day": assignments.enrollment_day}
    connection.register("units", units | assignments.arms | assignments.segments)
    segments = "".join(f", {column}::text as {column}" for column in assignments.segments)
    selects = [
        f"select '{experiment_id}' as experiment_id, {unit_id},"
        f" {list(VARIANTS)}[{experiment_id} + 1] as variant,"
        f" {midnight} as assigned_at, assigned_at as loaded_at {segments} from units"
        for experiment_id in assignments.arms
    ]
    connection.execute(f"create table raw.assignments as {' union all '.join(selects)}")

    selects = []
    for metric, purchases in dataset.purchases.items():
        connection.register(f"{metric}_purchases", vars(purchases))
        selects.append(
            f"select {unit_id}, '{metric}' as event_name, cents / 100 as value,"
            f" {midnight} + to_seconds(unit * 7919 % 86400) as occurred_at,"
            f" occurred_at as loaded_at from {metric}_purchases"
        )
    connection.execute(
        f"create table raw.events as {' union all '.join(selects)} order by loaded_at"
    )
