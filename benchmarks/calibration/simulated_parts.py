"""The parts that feed the estimators from `simulated_store`. Each yields the rows of one table."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.calibration.bench import Bench, Table
from benchmarks.calibration.linked import analyze_linked_rows, compare_with_cuped
from benchmarks.calibration.populations import (
    generate_converters,
    generate_enrollment_days,
    generate_shoppers,
)
from benchmarks.calibration.simulated_store import (
    STARTS_ON,
    LinkedArm,
    define_experiment,
    simulate_comparison,
)
from unlinked.experiments.domain.definitions import MetricDefinition
from unlinked.experiments.domain.series import ComparisonSeries
from unlinked.experiments.tables import build_result_tables

UNIT_COUNT = 50_000
DAY_COUNT = 14
MIN_DAYS = 7
ENDS_ON = STARTS_ON + timedelta(DAY_COUNT - 1)
CONVERSION = MetricDefinition("converted", "conversion")
REVENUE = MetricDefinition("revenue")
_Z = special.ndtri(0.975)


def estimate_frame(series: Iterable[ComparisonSeries]) -> pd.DataFrame:
    frame = pd.DataFrame(build_result_tables(series)["result"].get_columns())
    return frame.assign(
        is_significant=frame.p_value < frame.alpha,
        is_sequential=(frame.sequential_ci_lower > 0) | (frame.sequential_ci_upper < 0),
    )


def generate_pair(
    rng: np.random.Generator,
    unit_count: int,
    treated_share: float,
    generate_arm: Callable[[np.ndarray, bool], LinkedArm],
    enrollment_days: tuple[int, int] = (0, DAY_COUNT - 1),
) -> tuple[LinkedArm, LinkedArm]:
    """`generate_arm` takes the units' enrollment days, and whether they are treated."""
    treated_count = rng.binomial(unit_count, treated_share)
    return tuple(
        generate_arm(generate_enrollment_days(rng, count, *enrollment_days), is_treated)
        for count, is_treated in [(unit_count - treated_count, False), (treated_count, True)]
    )


def simulate_converters(
    rng: np.random.Generator,
    test_count: int,
    unit_count: int,
    treated_share: float,
    rate: float,
    log_sd: float | None,
    lift: float = 0,
    day_count: int = DAY_COUNT,
    is_daily: bool = True,
    **experiment_fields: object,
) -> pd.DataFrame:
    """Results of tests in which units enroll daily, and a share `rate` converts once."""

    def generate_arm(days: np.ndarray, is_treated: bool) -> LinkedArm:
        return generate_converters(rng, days, day_count, rate * (1 + lift * is_treated), log_sd)

    return estimate_frame(
        series
        for test in range(test_count)
        for series in simulate_comparison(
            rng,
            define_experiment(test, **experiment_fields),
            CONVERSION if log_sd is None else REVENUE,
            [generate_pair(rng, unit_count, treated_share, generate_arm, (0, day_count - 1))],
            day_count,
            [treated_share == 0.5],
            is_daily,
        )
    )


def get_rate(rows: pd.DataFrame, column: str) -> float:
    """The share of tests in which `column` is true on any row."""
    return float(rows.groupby("experiment_id")[column].any().mean())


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
        split = f"{100 - 100 * share:.0f}/{100 * share:.0f}"
        cells = {"Split": split, "Converting": f"{100 * rate:g}%", "Values": tail}
        label = ", ".join(cells.values())
        for name, column in [("One day", "is_found"), ("Read daily", "is_sequential")]:
            primary = get_rate(rows[rows.is_primary], column)
            worst = max(get_rate(group, column) for _, group in rows.groupby("method"))
            text = f"{primary:.1%} ({worst:.1%})"
            cells[name] = bench.check_target(text, max(primary, worst) <= 0.06, f"{label}, {name}")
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


def compute_linked_scores(pair: tuple[LinkedArm, LinkedArm]) -> tuple[np.ndarray, np.ndarray]:
    """Each day's z-score on linked rows, and its unit count. A unit has one event at most."""
    means, variances, unit_counts = [], 0, 0
    for arm in pair:
        counts = np.bincount(arm.enrollment_days, minlength=DAY_COUNT).cumsum()
        mean, mean_square = (
            np.bincount(arm.event_days, arm.event_values[0] ** power, DAY_COUNT).cumsum() / counts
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
                compute_linked_scores(generate_pair(rng, size, 0.5, generate_arm))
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
            "Split": f"{100 - 100 * share:.0f}/{100 * share:.0f}",
            "Converting": f"{100 * rate:g}%",
            "Metric": "Conversion" if log_sd is None else "Revenue",
        }
        yield cells | {
            "Detectable lift": f"{lift:.1%}",
            "Power": bench.check_target(f"{power:.1%}", power >= 0.775, ", ".join(cells.values())),
        }


def simulate_split_change(
    rng: np.random.Generator,
    test_count: int,
    unit_count: int,
    treated_shares: tuple[float, float],
    is_declared: bool,
) -> pd.DataFrame:
    """A/A tests whose split changes after a week, of a metric that grows with days enrolled."""

    def generate_arm(days: np.ndarray, _: bool) -> LinkedArm:
        return generate_shoppers(rng, days, DAY_COUNT, 0.2, log_sd=0)

    def generate_phases() -> list[tuple[LinkedArm, ...]]:
        phases = [
            generate_pair(rng, unit_count // 2, share, generate_arm, days)
            for share, days in zip(treated_shares, [(0, 6), (7, 13)], strict=True)
        ]
        return phases if is_declared else [tuple(map(LinkedArm.merge, *phases, strict=True))]

    is_equal = [share == 0.5 for share in treated_shares] if is_declared else [True]
    return estimate_frame(
        series
        for test in range(test_count)
        for series in simulate_comparison(
            rng, define_experiment(test), REVENUE, generate_phases(), DAY_COUNT, is_equal
        )
    )


def changed_splits(bench: Bench) -> Table:
    """Coverage in A/A tests whose split changes halfway. The metric grows with days enrolled."""
    for name, unit_count, shares, is_declared in [
        ("90/10 to 50/50, declared", 20_000, (0.1, 0.5), True),
        ("49% to 51%, undeclared", 10_000, (0.49, 0.51), False),
        ("49% to 51%, undeclared", 20_000, (0.49, 0.51), False),
        ("49% to 51%, undeclared", 50_000, (0.49, 0.51), False),
    ]:
        test_count = bench.scale_count(1_000)
        rows = simulate_split_change(bench.rng, test_count, unit_count, shares, is_declared)
        coverage = 1 - rows[rows.is_primary].is_significant.mean()
        yield {
            "Change": name,
            "Units": f"{unit_count:,}",
            "Primary row": bench.check_target(f"{coverage:.1%}", coverage >= 0.93, name),
            "`cluster`": f"{1 - rows[rows.method == 'cluster'].is_significant.mean():.1%}",
        }


def simulate_shoppers(
    rng: np.random.Generator,
    test_count: int,
    unit_count: int,
    day_count: int,
    last_enrollment_day: int,
    daily_rate: float,
    log_sd: float = 0.7,
) -> pd.DataFrame:
    """A/A tests at 50/50 with a 14-day pre-period, beside the answers from linked rows."""
    linked = []

    def generate_arm(days: np.ndarray, _: bool) -> LinkedArm:
        return generate_shoppers(rng, days, day_count, daily_rate, log_sd, pre_period_days=14)

    def generate_series() -> Iterable[ComparisonSeries]:
        for test in range(test_count):
            pair = generate_pair(rng, unit_count, 0.5, generate_arm, (0, last_enrollment_day))
            outcomes = [arm.compute_unit_totals()[0] for arm in pair]
            covariates = [arm.pre_period_totals[0] for arm in pair]
            linked.append({"experiment_id": str(test), **analyze_linked_rows(outcomes, covariates)})
            yield from simulate_comparison(rng, define_experiment(test), REVENUE, [pair], day_count)

    return estimate_frame(generate_series()).merge(pd.DataFrame(linked), on="experiment_id")


def interval_widths(bench: Bench) -> Table:
    """A/A tests of 50,000 units over 28 days: coverage, and width over that from linked rows."""
    for (rate, most), (enrollment, last_day) in product(
        [(0.02, 1.06), (0.001, 1.10)], [("At once", 0), ("Daily", 27)]
    ):
        rows = simulate_shoppers(
            bench.rng, bench.scale_count(2_000), UNIT_COUNT, 28, last_day, rate
        )
        rows["width"] = (rows.ci_upper - rows.effect) / (_Z * rows.linked_variance**0.5)
        cells = {"Buying a day": f"{100 * rate:g}%", "Enrollment": enrollment}
        label = ", ".join(cells.values())
        for name, group in [("Primary", rows[rows.is_primary]), *rows.groupby("method")]:
            if name in ("Primary", "cluster", "bootstrap"):
                width = group.width.mean()
                is_met = width <= most or name == "bootstrap"
                cells[name if name == "Primary" else f"`{name}`"] = (
                    bench.check_coverage(group, 0, f"{label}, {name}", most=0.975)
                    + ", "
                    + bench.check_target(f"{width:.3f}", is_met, f"{label}, {name}")
                )
        yield cells | {
            "`privacy_cost`": f"{rows[rows.method == 'cluster'].privacy_cost.mean():.3f}"
        }


def default_adjustment(bench: Bench) -> Table:
    """The share of unit-level CUPED's variance reduction that is kept, with 50,000 units."""
    # The loss is a fixed share of the remaining variance, so it weighs more on a smaller reduction.
    for enrollment, last_day, target in [("At once", 0, 0.95), ("Daily", 13, 0.93)]:
        test_count = bench.scale_count(300)
        rows = simulate_shoppers(bench.rng, test_count, UNIT_COUNT, DAY_COUNT, last_day, 0.3)
        yield {"Enrollment": enrollment} | compare_with_cuped(bench, rows[rows.is_primary], target)


PARTS = (
    false_findings,
    changed_plans,
    units_for_power,
    detectable_lift,
    changed_splits,
    interval_widths,
    default_adjustment,
)
