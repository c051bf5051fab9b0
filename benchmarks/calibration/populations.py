"""Generates the unit-level rows of an experiment's arms."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

PRE_PERIOD_DAYS = 14


@dataclass(frozen=True)
class Contributions:
    """A unit has at most one row a batch. A pre-period is one row, on the day of enrollment."""

    units: np.ndarray
    days: np.ndarray
    values: np.ndarray
    """(parts, rows)"""
    day_squares: np.ndarray
    """The first part's squared daily totals."""

    def sum_by_unit(self, unit_count: int) -> np.ndarray:
        """(units,): of the first part."""
        return np.bincount(self.units, self.values[0], unit_count).astype(float)


@dataclass(frozen=True)
class LinkedArm:
    enrollment_days: np.ndarray
    """(units,), from 0."""
    outcome: Contributions
    pre_period: Contributions | None = None
    is_in_segment: np.ndarray | None = None


@dataclass(frozen=True)
class Purchases:
    """An arm's daily amounts, sorted by unit and day. Days before enrollment are its pre-period."""

    enrollment_days: np.ndarray
    units: np.ndarray
    days: np.ndarray
    amounts: np.ndarray
    is_in_segment: np.ndarray | None = None

    def measure(self, kind: str = "Mean", pre_period_days: int = PRE_PERIOD_DAYS) -> LinkedArm:
        """`kind` is Mean, Conversion, or Ratio for the amount per day with a purchase."""
        ages = self.days - self.enrollment_days[self.units]
        periods = [ages >= 0, (ages < 0) & (ages >= -pre_period_days)][: 1 + bool(pre_period_days)]
        outcome, *pre_periods = (self._select_rows(is_included, kind) for is_included in periods)
        totals = (self._sum_pre_period(rows) for rows in pre_periods)
        return LinkedArm(self.enrollment_days, outcome, next(totals, None), self.is_in_segment)

    def merge(self, other: Purchases) -> Purchases:
        other = replace(other, units=other.units + len(self.enrollment_days))
        names = "enrollment_days", "units", "days", "amounts"
        return Purchases(*(np.append(getattr(self, name), getattr(other, name)) for name in names))

    def _select_rows(self, is_included: np.ndarray, kind: str) -> Contributions:
        indices = np.flatnonzero(is_included)
        if kind == "Conversion":
            indices = indices[_mark_run_starts(self.units[indices])]
        amounts, ones = self.amounts[indices], np.ones(len(indices))
        parts = {"Mean": [amounts], "Conversion": [ones], "Ratio": [amounts, ones]}[kind]
        return Contributions(
            self.units[indices], self.days[indices], np.array(parts), parts[0] ** 2
        )

    def _sum_pre_period(self, rows: Contributions) -> Contributions:
        starts = np.flatnonzero(_mark_run_starts(rows.units))
        units = rows.units[starts]
        sums = (np.add.reduceat(values, starts, -1) for values in (rows.values, rows.day_squares))
        return Contributions(units, self.enrollment_days[units], *sums)


def generate_pair[Arm](
    rng: np.random.Generator,
    unit_count: int,
    treated_share: float,
    generate_arm: Callable[[np.ndarray, bool], Arm],
    enrollment_days: range,
) -> list[Arm]:
    """`generate_arm` takes the units' enrollment days, and whether they are treated."""
    shares = np.outer([1 - treated_share, treated_share], np.ones(len(enrollment_days)))
    counts = rng.multinomial(unit_count, shares.ravel() / len(enrollment_days)).reshape(2, -1)
    return [generate_arm(np.repeat(enrollment_days, counts[arm]), bool(arm)) for arm in (0, 1)]


def generate_converters(
    rng: np.random.Generator,
    enrollment_days: np.ndarray,
    day_count: int,
    rate: float,
    log_sd: float | None = None,
) -> LinkedArm:
    """A share `rate` of units has one event, of value 1 or lognormal, on a random later day."""
    unit_count = len(enrollment_days)
    units = rng.choice(unit_count, rng.binomial(unit_count, rate), replace=False, shuffle=False)
    first_days = enrollment_days[units]
    days = first_days + (rng.random(len(units)) * (day_count - first_days)).astype(int)
    values = np.ones(len(units)) if log_sd is None else rng.lognormal(3, log_sd, len(units))
    return LinkedArm(enrollment_days, Contributions(units, days, values[None], values**2))


def generate_shoppers(
    rng: np.random.Generator,
    enrollment_days: np.ndarray,
    day_count: int,
    daily_rate: float,
    log_sd: float = 0.7,
    pre_period_days: int = PRE_PERIOD_DAYS,
) -> Purchases:
    """Units keep their own chance of buying on a day, and their own level of spending.

    The chances are exponential with mean `daily_rate`.
    """
    unit_count, length = len(enrollment_days), pre_period_days + day_count
    # A Poisson count with an exponential mean is geometric.
    stop_chance = 1 / (1 + daily_rate * length)
    buyers = np.flatnonzero(rng.random(unit_count, np.float32) > stop_chance)
    indices = np.arange(len(buyers)).repeat(rng.geometric(stop_chance, len(buyers)))
    # Purchases that fall on one day are one event.
    keys = np.sort(indices * length + rng.integers(0, length, len(indices)))
    indices, days = np.divmod(keys[_mark_run_starts(keys)], length)
    units, days = buyers[indices], days - pre_period_days
    amounts = np.exp(rng.normal(3, log_sd, len(buyers))[indices] + rng.normal(0, 0.5, len(units)))
    return Purchases(enrollment_days, units, days, amounts)


def generate_volatile(
    rng: np.random.Generator,
    enrollment_days: np.ndarray,
    day_count: int,
    mean: float,
    log_sd: float,
) -> Purchases:
    """Units share one daily `mean`, and keep their own lognormal day-to-day standard deviation."""
    shape = len(enrollment_days), PRE_PERIOD_DAYS + day_count
    amounts = mean + rng.lognormal(0, log_sd, (shape[0], 1)) * rng.normal(size=shape)
    units, days = np.indices(shape).reshape(2, -1)
    return Purchases(enrollment_days, units, days - PRE_PERIOD_DAYS, amounts.ravel())


def _mark_run_starts(values: np.ndarray) -> np.ndarray:
    is_start = np.ones(len(values), bool)
    is_start[1:] = values[1:] != values[:-1]
    return is_start
