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
MEDIAN_AMOUNT = 40.0
DAY_COUNT = 28
# By the power of the amounts that the metric sums.
AGGREGATIONS = ("count", "sum")


@dataclass(frozen=True)
class Stream:
    """One event name's purchases. Each has a count metric and a sum metric."""

    purchase_rate: float
    is_same_day: bool = False
    """If true, a unit can buy only on the day that it enrolls."""
    seed: int = 0

    @property
    def event_name(self) -> str:
        return f"buy_{round(1 / self.purchase_rate)}_{int(self.is_same_day)}_{self.seed}"


@dataclass(frozen=True)
class Scenario:
    unit_count: int
    experiment_count: int
    segment_count: int
    enrolls_daily: bool = False
    pre_period_days: int = 0
    declared_size: int | None = None
    """The experiments' `clusters` and `subsets`."""


@dataclass(frozen=True)
class Purchases:
    unit: Ints
    day: Ints
    """Counted from the launch, which is day 0."""
    cents: Ints

    def select_days(self, days: range) -> Purchases:
        mask = np.isin(self.day, days)
        return Purchases(self.unit[mask], self.day[mask], self.cents[mask])


@dataclass(frozen=True)
class Assignments:
    """Every unit is in every experiment. Units are in the order of enrollment."""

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
    purchases: dict[Stream, Purchases]

    def get_exposure(self, stream: Stream, days: range) -> Booleans:
        """By day and unit: whether a purchase would be measured. Only enrolled units are listed."""
        enrollment_day = self.assignments.enrollment_day
        offset = np.array(days)[:, None] - enrollment_day[enrollment_day <= max(days[-1], 0)]
        return np.asarray(offset == 0 if stream.is_same_day else (offset >= 0) | (days[-1] < 0))


def generate_uniforms(count: int, *labels: object) -> Floats:
    """Uniforms in (0, 1). Unlike numpy's streams, these are the same in every version."""
    words = np.frombuffer(hashlib.shake_128(repr(labels).encode()).digest(4 * count), "<u4")
    return np.asarray((words + 0.5) / 2**32)


def generate_choices(weights: Floats, count: int, *labels: object) -> Ints:
    thresholds = np.cumsum(weights) / weights.sum()
    return np.searchsorted(thresholds, generate_uniforms(count, *labels)).astype(np.int64)


def generate_purchases(scenario: Scenario, stream: Stream, enrollment_day: Ints) -> Purchases:
    """At most one purchase per unit and day, with a log-normal amount (log-sd 1)."""
    labels = (stream.event_name,)
    days = np.arange(-scenario.pre_period_days, DAY_COUNT)
    offset = days[:, None] - enrollment_day
    if stream.is_same_day:
        probability = stream.purchase_rate * (offset == 0)
    else:
        quantiles = generate_uniforms(scenario.unit_count, *labels, "propensity")
        propensity = special.gammaincinv(PROPENSITY_SHAPE, quantiles) / PROPENSITY_SHAPE
        probability = stream.purchase_rate * propensity * (offset >= -scenario.pre_period_days)
    draws = generate_uniforms(len(days) * scenario.unit_count, *labels, "purchase")
    day_index, unit = np.nonzero(draws.reshape(len(days), -1) < probability)
    amounts = (
        100 * MEDIAN_AMOUNT * np.exp(special.ndtri(generate_uniforms(len(unit), *labels, "amount")))
    )
    return Purchases(unit, days[day_index], np.ceil(amounts).astype(np.int64))


def generate_dataset(scenario: Scenario, streams: list[Stream]) -> Dataset:
    count = scenario.unit_count
    enrollment_day = np.arange(count) * (DAY_COUNT if scenario.enrolls_daily else 1) // count
    assignments = Assignments(
        unit_ids=[f"unit_{index}" for index in range(count)],
        enrollment_day=enrollment_day,
        arms={
            f"experiment_{index}": generate_choices(np.ones(2), count, "arm", index)
            for index in range(scenario.experiment_count)
        },
        segments={
            column: generate_choices(1 / np.arange(1, value_count + 1), count, column)
            for column, value_count in list(SEGMENT_COLUMNS.items())[: scenario.segment_count]
        },
    )
    purchases = {stream: generate_purchases(scenario, stream, enrollment_day) for stream in streams}
    return Dataset(scenario, assignments, purchases)


def write_inputs(connection: duckdb.DuckDBPyConnection, dataset: Dataset) -> None:
    """Creates the five experiment inputs as tables in the schema `raw`."""
    scenario, assignments = dataset.scenario, dataset.assignments
    unit_id = "'unit_' || unit as unit_id"
    midnight = f"timestamp '{START_DATE}' + to_days(day::int)"
    connection.execute("create schema raw")
    connection.execute(
        f"""
        create table raw.experiments as
        select
            unnest(?) as experiment_id, date '{START_DATE}' as starts_on,
            {scenario.pre_period_days} as pre_period_days, ?::text as segment_by,
            ?::int as clusters, ?::int as subsets
        """,
        [
            list(assignments.arms),
            "|".join(assignments.segments),
            scenario.declared_size,
            scenario.declared_size,
        ],
    )
    connection.execute(
        "create table raw.variants as select experiment_id, variant, variant = ? as is_control"
        " from raw.experiments, unnest(?) as variants(variant)",
        [VARIANTS[0], list(VARIANTS)],
    )
    connection.execute(
        "create table raw.metrics as select event_name || '_' || aggregation as metric, *"
        " from unnest(?) as names(event_name), unnest(?) as aggregations(aggregation)",
        [[stream.event_name for stream in dataset.purchases], list(AGGREGATIONS)],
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
    for stream, purchases in dataset.purchases.items():
        connection.register(stream.event_name, vars(purchases))
        selects.append(
            f"select {unit_id}, '{stream.event_name}' as event_name, cents / 100 as value,"
            f" {midnight} + to_seconds(unit * 7919 % 86400) as occurred_at,"
            f" occurred_at as loaded_at from {stream.event_name}"
        )
    connection.execute(
        f"create table raw.events as {' union all '.join(selects)} order by loaded_at"
    )
