"""False findings and power, from `simulated_store`. Each part yields the rows of one table."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.calibration.bench import Bench, Table
from benchmarks.calibration.coverage_parts import check_false_findings, format_split
from benchmarks.calibration.populations import LinkedArm, generate_converters, generate_pair
from benchmarks.calibration.simulated_store import STARTS_ON
from benchmarks.calibration.simulation import (
    DAY_COUNT,
    get_rate,
    simulate_converters,
    simulate_split_change,
)

UNIT_COUNT = 50_000
MIN_DAYS = 7
ENDS_ON = STARTS_ON + timedelta(DAY_COUNT - 1)
_Z = special.ndtri(0.975)


def false_findings(bench: Bench) -> Table:
    """A/A tests of 50,000 units over 14 days: the primary row (and the worst method)."""
    tails = {"0 or 1": None, "Light (log-sd 0.5)": 0.5, "Heavy (log-sd 2)": 2}
    for share, rate, (tail, log_sd) in product([0.5, 0.1, 0.01], [0.001, 0.02, 0.5], tails.items()):
        rows = simulate_converters(
            bench.rng, bench.scale_count(2_000), UNIT_COUNT, share, rate, log_sd, ends_on=ENDS_ON
        )
        has_min_days = (rows.as_of_date - rows.starts_on).dt.days + 1 >= MIN_DAYS
        rows["is_shipped"] = (rows.decision_ci_lower > 0) & has_min_days
        rows["is_found"] = rows.is_significant & rows.is_latest
        cells = {"Split": format_split(share), "Converting": f"{100 * rate:g}%", "Values": tail}
        label = ", ".join(cells.values())
        for name, column in [("One day", "is_found"), ("Read daily", "is_sequential")]:
            cells[name] = check_false_findings(bench, rows, column, f"{label}, {name}")
        shipped = get_rate(rows[rows.is_primary], "is_shipped")
        yield cells | {"`ship`": bench.check_target(f"{shipped:.1%}", shipped <= 0.05, label)}


def changed_plans(bench: Bench) -> Table:
    """A/A tests of 10% conversion in 10,000 units at 50/50, read daily for 28 days."""
    day_14, day_28 = (STARTS_ON + timedelta(days - 1) for days in (14, 28))
    for plan, fields in {
        "Ends on day 28": {"ends_on": day_28},
        "Planned for 14 days, extended to 28": {"ends_on": day_28, "earlier_ends_on": (day_14,)},
        "No `ends_on`": {},
    }.items():
        test_count = bench.scale_count(2_000)
        rows = simulate_converters(bench.rng, test_count, 10_000, 0.5, 0.1, None, 0, 28, **fields)
        plain = rows[rows.method == "cluster"]
        multipliers = (plain.sequential_ci_upper - plain.effect) / plain.std_error
        by_day = multipliers.groupby(plain.as_of_date).median().to_numpy()
        rate = get_rate(rows[rows.is_primary], "is_sequential")
        yield {
            "Plan": plan,
            "False findings": bench.check_target(f"{rate:.1%}", rate <= 0.06, plan),
            "With the ordinary interval": f"{get_rate(plain, 'is_significant'):.1%}",
            **{f"Multiplier, day {day}": f"{by_day[day - 1]:.2f}" for day in (7, 14, 28)},
        }


def compute_linked_scores(pair: Sequence[LinkedArm]) -> tuple[np.ndarray, np.ndarray]:
    """Each day's z-score on linked rows, and its unit count. A unit has one event at most."""
    means, variances, unit_counts = [], 0, 0
    for arm in pair:
        counts = np.bincount(arm.enrollment_days, minlength=DAY_COUNT).cumsum()
        mean, mean_square = (
            np.bincount(arm.outcome.days, arm.outcome.values[0] ** power, DAY_COUNT).cumsum()
            / counts
            for power in (1, 2)
        )
        means.append(mean)
        variances += (mean_square - mean**2) / (counts - 1)
        unit_counts += counts
    std_errors = np.sqrt(np.where(variances > 0, variances, np.inf))
    return (means[1] - means[0]) / std_errors, unit_counts


def compute_mixture_multipliers(unit_counts: np.ndarray, alpha: float = 0.05) -> np.ndarray:
    """The normal mixture confidence sequence, tuned to be tightest at the last unit count."""
    tuning = -2 * np.log(alpha) + np.log(1 - 2 * np.log(alpha))
    information = tuning * unit_counts / unit_counts[-1]
    return np.sqrt(2 * (1 + 1 / information) * np.log(np.sqrt(information + 1) / alpha))


def units_for_power(bench: Bench) -> Table:
    """The units with which 80% of 14-day tests at 50/50 find a rise from 10% to 11.5% buying."""
    rng, test_count = bench.rng, bench.scale_count(1_000)
    for name, log_sd, smallest in [
        ("Conversion", None, 12_000),
        ("Revenue, log-sd 0.5", 0.5, 16_000),
    ]:

        def generate_arm(
            days: np.ndarray, is_treated: bool, log_sd: float | None = log_sd
        ) -> LinkedArm:
            return generate_converters(rng, days, DAY_COUNT, 0.115 if is_treated else 0.1, log_sd)

        sizes = (smallest * np.array([1, 1.4, 1.9, 2.5])).astype(int)
        powers = []
        for size in sizes:
            linked = [
                compute_linked_scores(generate_pair(rng, size, 0.5, generate_arm, range(DAY_COUNT)))
                for _ in range(test_count)
            ]
            planned, open_ended = (
                simulate_converters(rng, test_count, size, 0.5, 0.1, log_sd, 0.15, ends_on=ends_on)
                for ends_on in (ENDS_ON, None)
            )
            powers.append(
                {
                    "One test, linked rows": np.mean([scores[-1] > _Z for scores, _ in linked]),
                    "Mixture sequence, linked rows": np.mean(
                        [(scores > compute_mixture_multipliers(n)).any() for scores, n in linked]
                    ),
                    "Read daily, with `ends_on`": get_rate(
                        planned[planned.is_primary], "is_sequential"
                    ),
                    "Read daily, no `ends_on`": get_rate(
                        open_ended[open_ended.is_primary], "is_sequential"
                    ),
                }
            )
        cells: dict[str, object] = {"Metric": name}
        for test, rates in pd.DataFrame(powers).items():
            # The probit of power is linear in the square root of the sample size.
            slope, intercept = np.polyfit(sizes**0.5, special.ndtri(rates.clip(0.01, 0.99)), 1)
            cells[test] = f"{round(((special.ndtri(0.8) - intercept) / slope) ** 2, -2):,.0f}"
        yield cells


def detectable_lift(bench: Bench) -> Table:
    """Power at the median `minimum_detectable_lift` that A/A tests of 50,000 units report."""
    test_count = bench.scale_count(2_000)
    for share, rate, log_sd in [
        (0.5, 0.001, None),
        (0.1, 0.001, None),
        (0.5, 0.001, 0.5),
        (0.5, 0.1, None),
    ]:
        case = (UNIT_COUNT, share, rate, log_sd)
        rows = simulate_converters(bench.rng, test_count // 4 + 1, *case, is_daily=False)
        lift = rows[rows.is_primary].minimum_detectable_lift.median()
        rows = simulate_converters(bench.rng, test_count, *case, lift, is_daily=False)
        power = (rows[rows.is_primary].decision_ci_lower > 0).mean()
        cells = {
            "Split": format_split(share),
            "Converting": f"{100 * rate:g}%",
            "Metric": "Conversion" if log_sd is None else "Revenue",
        }
        yield cells | {
            "Detectable lift": f"{lift:.1%}",
            "Power": bench.check_target(f"{power:.1%}", power >= 0.775, ", ".join(cells.values())),
        }


def changed_splits(bench: Bench) -> Table:
    """Coverage in A/A tests whose split changes halfway. The metric grows with days enrolled."""
    for name, unit_count, shares, is_declared in [
        ("90/10 to 50/50, declared", 20_000, (0.1, 0.5), True),
        ("49% to 51%, undeclared", 10_000, (0.49, 0.51), False),
        ("49% to 51%, undeclared", 20_000, (0.49, 0.51), False),
        ("49% to 51%, undeclared", 50_000, (0.49, 0.51), False),
    ]:
        test_count = bench.scale_count(4_000)
        rows = simulate_split_change(bench.rng, test_count, unit_count, shares, is_declared)
        coverage = 1 - rows[rows.is_primary].is_significant.mean()
        yield {
            "Change": name,
            "Units": f"{unit_count:,}",
            "Primary row": bench.check_coverage(coverage, name),
            "`cluster`": f"{1 - rows[rows.method == 'cluster'].is_significant.mean():.1%}",
        }


PARTS = (
    false_findings,
    changed_plans,
    units_for_power,
    detectable_lift,
    changed_splits,
)
