"""Generates the unit-level rows of one arm."""

import numpy as np

from benchmarks.calibration.simulated_store import LinkedArm


def generate_enrollment_days(
    rng: np.random.Generator, unit_count: int, first_day: int, last_day: int
) -> np.ndarray:
    day_count = last_day - first_day + 1
    newcomers = rng.multinomial(unit_count, np.full(day_count, 1 / day_count))
    return np.arange(first_day, last_day + 1).repeat(newcomers)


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
    return LinkedArm(enrollment_days, units, days, values[None])


def generate_shoppers(
    rng: np.random.Generator,
    enrollment_days: np.ndarray,
    day_count: int,
    daily_rate: float,
    log_sd: float = 0.7,
    pre_period_days: int = 0,
    lift: float = 0,
) -> LinkedArm:
    """Units keep their own chance of buying on a day, and their own level of spending.

    The chances are exponential with mean `daily_rate`. `lift` scales the measured amounts.
    """
    unit_count, length = len(enrollment_days), pre_period_days + day_count
    counts = rng.poisson(rng.exponential(daily_rate * length, unit_count))
    units = np.arange(unit_count).repeat(counts)
    # Purchases that fall on one day are one event.
    unit_days = np.sort(units * length + rng.integers(0, length, len(units)))
    units, days = np.divmod(unit_days[np.diff(unit_days, prepend=-1) > 0], length)
    days -= pre_period_days
    buyer_indices = np.cumsum(np.diff(units, prepend=-1) > 0) - 1
    levels = rng.normal(3, log_sd, buyer_indices.max(initial=0) + 1)
    values = np.exp(levels[buyer_indices] + rng.normal(0, 0.5, len(units)))
    ages = days - enrollment_days[units]
    is_measured, is_before = ages >= 0, (ages < 0) & (ages >= -pre_period_days)
    pre_period_totals = np.bincount(units[is_before], values[is_before], unit_count)
    return LinkedArm(
        enrollment_days,
        units[is_measured],
        days[is_measured],
        (1 + lift) * values[None, is_measured],
        pre_period_totals[None].astype(float) if pre_period_days else None,
    )
