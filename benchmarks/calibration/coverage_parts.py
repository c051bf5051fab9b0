"""Coverage and width under noise, from `simulated_store`. Each part yields one table's rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.calibration.bench import Bench, Table, compute_coverage
from benchmarks.calibration.linked import analyze_linked_arms, compare_with_cuped
from benchmarks.calibration.populations import (
    LinkedArm,
    Purchases,
    generate_pair,
    generate_shoppers,
)
from benchmarks.calibration.retail import RetailCustomers
from benchmarks.calibration.simulated_store import STARTS_ON, Layout, sum_experiment
from benchmarks.calibration.simulation import (
    METRICS,
    REVENUE,
    estimate_tests,
    get_metric_rho,
    get_rate,
)
from unlinked.experiments.domain.definitions import WHOLE_EXPERIMENT, Segment

EXPERIMENT_COUNTS = (1, 3, 30)
_SEGMENT_SHARE = 0.3
_WIDTH_TOLERANCE = 0.03
_Z = special.ndtri(0.975)


@dataclass(frozen=True)
class Scenario:
    kind: str = "Mean"
    unit_count: int = 2_000
    daily_rate: float = 0.05
    treated_share: float = 0.5
    is_daily_enrollment: bool = False
    lift: float = 0
    segment_scale: float | None = None
    """What a segment's units spend, over the others. None reads the whole arms."""
    declared_size: int | None = None
    weights: str = "poisson"
    day_count: int = 14

    @property
    def layout(self) -> Layout:
        return Layout(
            self.day_count,
            METRICS[self.kind],
            declared_size=self.declared_size,
            weights=self.weights,
            segment=Segment("plan", "a") if self.segment_scale else WHOLE_EXPERIMENT,
            has_equal_allocations=(self.treated_share == 0.5,),
        )

    def describe(self) -> dict[str, object]:
        settings = {
            format_split(self.treated_share): self.treated_share != 0.5,
            "daily enrollment": self.is_daily_enrollment,
            f"segment, spending {self.segment_scale}x": self.segment_scale,
            f"declared {self.declared_size}, {self.weights}": self.declared_size,
            "with an effect": self.lift,
        }
        return {
            "Metric": self.kind,
            "Units, buying a day": f"{self.unit_count:,}, {100 * self.daily_rate:g}%",
            "Design": "; ".join(text for text, applies in settings.items() if applies),
        }

    def generate_arms(self, rng: np.random.Generator) -> list[LinkedArm]:
        def generate_arm(days: np.ndarray, is_treated: bool) -> LinkedArm:
            arm = generate_shoppers(rng, days, self.day_count, self.daily_rate)
            if self.segment_scale:
                is_member = rng.random(len(days)) < _SEGMENT_SHARE
                scales = np.where(is_member[arm.units], self.segment_scale, 1)
                arm = replace(arm, amounts=arm.amounts * scales, is_in_segment=is_member)
            if is_treated and self.lift:
                arm = self._treat(rng, arm)
            return arm.measure(self.kind)

        days = range(self.day_count if self.is_daily_enrollment else 1)
        return generate_pair(rng, self.unit_count, self.treated_share, generate_arm, days)

    def _treat(self, rng: np.random.Generator, arm: Purchases) -> Purchases:
        """Scales the measured amounts. For a conversion, a share of the units stops buying."""
        is_measured = arm.days >= arm.enrollment_days[arm.units]
        if self.kind != "Conversion":
            return replace(arm, amounts=arm.amounts * (1 + self.lift * is_measured))
        is_kept = ~is_measured | (rng.random(len(arm.enrollment_days)) > -self.lift)[arm.units]
        kept = {name: getattr(arm, name)[is_kept] for name in ("units", "days", "amounts")}
        return replace(arm, **kept)


_RARE = {"unit_count": 10_000, "daily_rate": 0.001}
_SMALL = {"unit_count": 400, "daily_rate": 0.3}
_RISE = {"is_daily_enrollment": True, "lift": 0.2}
_FALL = {"is_daily_enrollment": True, "lift": -0.2}
SCENARIOS = (
    Scenario(),
    Scenario(**_RISE),
    Scenario(**_RARE, **_RISE),
    Scenario(**_SMALL, is_daily_enrollment=True),
    Scenario(treated_share=0.1, **_RISE),
    Scenario(unit_count=5_000, treated_share=0.01),
    Scenario(segment_scale=1, **_RISE),
    Scenario(segment_scale=3),
    Scenario(segment_scale=3, treated_share=0.1),
    Scenario(declared_size=64, **_RISE),
    Scenario(declared_size=64, weights="half_sample"),
    Scenario("Conversion"),
    Scenario("Conversion", **_FALL),
    Scenario("Conversion", treated_share=0.1, **_FALL),
    Scenario("Conversion", unit_count=5_000, treated_share=0.01),
    Scenario("Conversion", segment_scale=1, **_FALL),
    Scenario("Ratio"),
    Scenario("Ratio", **_RISE),
    Scenario("Ratio", treated_share=0.1, **_RISE),
    Scenario("Ratio", unit_count=5_000, treated_share=0.01),
    Scenario("Ratio", segment_scale=3, **_RISE),
    Scenario("Ratio", declared_size=64),
)


def format_split(treated_share: float) -> str:
    return f"{100 - 100 * treated_share:.0f}/{100 * treated_share:.0f}"


def simulate_overlaps(
    rng: np.random.Generator,
    test_count: int,
    generate_arms: Callable[[np.random.Generator], list[LinkedArm]],
    layout: Layout,
    experiment_counts: tuple[int, ...] = EXPERIMENT_COUNTS,
    has_linked_answers: bool = True,
) -> Iterator[pd.DataFrame]:
    """The same tests' results under the noise of each of `experiment_counts`."""
    tests, answers = [], []
    for _ in range(test_count):
        arms = generate_arms(rng)
        tests.append(sum_experiment(rng, [arms], layout))
        answers.append(analyze_linked_arms(arms, layout.is_segment) if has_linked_answers else {})
    for experiment_count in experiment_counts:
        rows = estimate_tests(rng, tests, layout, get_metric_rho(experiment_count))
        yield rows.join(pd.DataFrame(answers), on="test")


def compute_coverages(rows: pd.DataFrame, lift: float) -> dict[tuple[str, str], float]:
    """By method and interval. The true effect is `lift` times the control's mean over all tests."""
    effect = lift * rows[rows.method == "cluster"].control_mean.mean()
    rows = rows.filter(regex="^(method|is_primary|(percentile_|lift_)?ci_.*)$")
    groups = {"primary": rows[rows.is_primary], **dict(list(rows.groupby("method")))}
    coverages = {
        (name, interval): compute_coverage(group, truth, interval)
        for name, group in groups.items()
        for interval, truth in [("ci", effect), ("lift_ci", lift)]
    }
    if not np.isnan(rate := compute_coverage(groups["bootstrap"], effect, "percentile_ci")):
        coverages["bootstrap", "percentile_ci"] = rate
    return coverages


def coverage(bench: Bench) -> Table:
    """The primary row's coverage of the effect (and the lowest of any method's intervals)."""
    for scenario in SCENARIOS:
        cells = scenario.describe()
        label = ", ".join(cells.values())
        results = simulate_overlaps(
            bench.rng,
            bench.scale_count(4_000),
            scenario.generate_arms,
            scenario.layout,
            has_linked_answers=False,
        )
        for count, rows in zip(EXPERIMENT_COUNTS, results, strict=True):
            rates = compute_coverages(rows, scenario.lift)
            worst = min(rates, key=rates.get)
            lowest = bench.check_coverage(rates[worst], f"{label}, {count}, {' '.join(worst)}")
            cells[f"{count} at once"] = f"{rates['primary', 'ci']:.1%} ({lowest})"
        yield cells


def daily_reading(bench: Bench) -> Table:
    """False findings of the primary row (and the worst method) in any day's sequential interval."""
    for scenario in (Scenario(**_SMALL), Scenario("Ratio", is_daily_enrollment=True)):
        layout, cells = replace(scenario.layout, is_daily=True), scenario.describe()
        label, ends_on = ", ".join(cells.values()), STARTS_ON + timedelta(layout.day_count - 1)
        tests = [
            sum_experiment(bench.rng, [scenario.generate_arms(bench.rng)], layout)
            for _ in range(bench.scale_count(2_000))
        ]
        for count in EXPERIMENT_COUNTS:
            rows = estimate_tests(bench.rng, tests, layout, get_metric_rho(count), ends_on=ends_on)
            cells[f"{count} at once"] = check_false_findings(bench, rows, "is_sequential", label)
        yield cells


def check_false_findings(bench: Bench, rows: pd.DataFrame, column: str, label: str) -> str:
    rows = rows[["test", "method", "is_primary", column]]
    primary = get_rate(rows[rows.is_primary], column)
    worst = max(get_rate(group, column) for _, group in rows.groupby("method"))
    return bench.check_target(f"{primary:.1%} ({worst:.1%})", max(primary, worst) <= 0.06, label)


def compute_widths(rows: pd.DataFrame, method: str) -> pd.Series:
    """Each interval's width over that from linked rows, which use CUPED if `method` adjusts."""
    rows = rows[rows.method == method]
    variances = rows.linked_variance if method == "cluster" else rows.cuped_variance
    return (rows.ci_upper - rows.effect) / (_Z * variances**0.5)


def interval_widths(bench: Bench) -> Table:
    """Mean width over that from linked rows, unadjusted / adjusted (and mean `privacy_cost`)."""
    cases = {
        f"{unit_count:,} units, {100 * rate:g}%": (
            Scenario(unit_count=unit_count, daily_rate=rate, day_count=28).generate_arms,
            28,
            targets,
        )
        for unit_count, rate, targets in [
            (50_000, 0.02, [(1.04, 1.05), (1.03, 1.05), (1.05, 1.08)]),
            (50_000, 0.001, [(1.05, 1.07), (1.07, 1.08), (1.25, 1.26)]),
            (10_000, 0.001, [(1.09, 1.11), (1.17, 1.19), (1.75, 1.76)]),
            (400, 0.3, [(1.07, 1.23), (1.14, 1.50), (1.88, 2.97)]),
        ]
    }
    if bench.retail_path:
        customers = RetailCustomers.read(bench.retail_path)
        targets = [(1.03, 1.08), (1.03, 1.11), (1.08, 1.36)]
        cases["Online Retail"] = customers.generate_arms, customers.day_count, targets
    for name, (generate_arms, day_count, targets) in cases.items():
        layout, cells, rates = Layout(day_count, REVENUE), {"Data": name}, []
        results = simulate_overlaps(bench.rng, bench.scale_count(2_000), generate_arms, layout)
        for count, rows, pair in zip(EXPERIMENT_COUNTS, results, targets, strict=True):
            widths, costs = [], []
            for method, target in zip(("cluster", "regression_adjusted"), pair, strict=True):
                width, selected = compute_widths(rows, method).mean(), rows[rows.method == method]
                is_met = width <= target + _WIDTH_TOLERANCE
                widths.append(bench.check_target(f"{width:.2f}", is_met, f"{name}, {count}"))
                costs.append(f"{selected.privacy_cost.mean():.2f}")
                rates.append(compute_coverage(selected, 0))
            cells[f"{count} at once"] = f"{' / '.join(widths)} ({' / '.join(costs)})"
        yield cells | {"Lowest coverage": bench.check_coverage(min(rates), name)}


def unequal_arms(bench: Bench) -> Table:
    """A/A tests of 10,000 units at 90/10, 2% of whom buy a day, against Welch's on linked rows."""
    scenario = Scenario(unit_count=10_000, daily_rate=0.02, treated_share=0.1)
    count = bench.scale_count(2_000)
    [rows] = simulate_overlaps(bench.rng, count, scenario.generate_arms, scenario.layout, (1,))
    rate, widths = rows[rows.is_primary].is_significant.mean(), compute_widths(rows, "cluster")
    yield {
        "False findings": bench.check_target(f"{rate:.1%}", rate < 0.06, "90/10"),
        "Welch's": f"{(rows.linked_effect**2 > _Z**2 * rows.linked_variance).mean():.1%}",
        "Width over Welch's, median": f"{widths.median():.2f}",
        "Mean": f"{widths.mean():.2f}",
    }


def default_adjustment(bench: Bench) -> Table:
    """The share of unit-level CUPED's variance reduction that is kept, where 30% buy a day."""
    dense = partial(Scenario, unit_count=10_000, daily_rate=0.3)
    for name, scenario in {
        "10,000 units at once": dense(),
        "10,000 units enrolling daily": dense(is_daily_enrollment=True),
        "A segment of 3,000": dense(segment_scale=1),
    }.items():
        count = bench.scale_count(300)
        [rows] = simulate_overlaps(bench.rng, count, scenario.generate_arms, scenario.layout, (1,))
        yield {"Experiment": name} | compare_with_cuped(rows[rows.is_primary])


PARTS = (coverage, daily_reading, interval_widths, unequal_arms, default_adjustment)
