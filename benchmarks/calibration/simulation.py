"""Runs many simulated tests through the real estimators, and returns their result rows."""

from collections.abc import Callable, Sequence
from itertools import batched

import numpy as np
import pandas as pd

from benchmarks.calibration.populations import (
    LinkedArm,
    Purchases,
    generate_converters,
    generate_pair,
    generate_shoppers,
)
from benchmarks.calibration.simulated_store import (
    DEFAULT_RHO,
    ExperimentSums,
    Layout,
    define_experiment,
    read_comparisons,
    sum_experiment,
)
from unlinked.experiments.domain.definitions import MetricDefinition
from unlinked.experiments.estimators.methods import METHODS
from unlinked.experiments.tables.comparisons import ComparisonCollector
from unlinked.experiments.tables.results import build_result_rows

DAY_COUNT = 14
METRICS_PER_EVENT = 3
CONVERSION = MetricDefinition("converted", "conversion")
REVENUE = MetricDefinition("revenue")
METRICS = {
    "Mean": REVENUE,
    "Conversion": CONVERSION,
    "Ratio": MetricDefinition("order_value", denominator="orders"),
}
_ROWS_PER_BATCH = 1_000
_TEXT_COLUMNS = ("method", "covariates", "status_severity")


def get_metric_rho(experiment_count: int) -> float:
    """One metric's share of the default budget, where every unit is in all of the experiments."""
    return DEFAULT_RHO / METRICS_PER_EVENT / experiment_count


def estimate_tests(
    rng: np.random.Generator,
    tests: Sequence[ExperimentSums],
    layout: Layout,
    metric_rho: float = DEFAULT_RHO / METRICS_PER_EVENT,
    **experiment_fields: object,
) -> pd.DataFrame:
    """The result rows, with each one's index in `tests` as `test`."""
    experiment, frames = define_experiment("test", **experiment_fields), []
    step = _ROWS_PER_BATCH // len(layout.days)
    for number, batch in enumerate(batched(tests, step, strict=False)):
        collector, test_indices = ComparisonCollector(), []
        with np.errstate(all="ignore"):
            for indices, series in read_comparisons(rng, batch, layout, experiment, metric_rho):
                collector.add(series)
                test_indices.append(number * step + indices)
            columns = build_result_rows(collector.finish()).get_columns()
        columns["test"] = np.tile(np.concatenate(test_indices), len(METHODS))
        frames.append({n: v for n, v in columns.items() if v.dtype != object or n in _TEXT_COLUMNS})
    frame = pd.DataFrame({name: np.concatenate([f[name] for f in frames]) for name in frames[0]})
    return frame.assign(
        is_significant=frame.p_value < frame.alpha,
        is_sequential=(frame.sequential_ci_lower > 0) | (frame.sequential_ci_upper < 0),
    )


def simulate_tests(
    rng: np.random.Generator,
    test_count: int,
    generate_phases: Callable[[], Sequence[Sequence[LinkedArm]]],
    layout: Layout,
    **experiment_fields: object,
) -> pd.DataFrame:
    tests = [sum_experiment(rng, generate_phases(), layout) for _ in range(test_count)]
    return estimate_tests(rng, tests, layout, **experiment_fields)


def get_rate(rows: pd.DataFrame, column: str) -> float:
    """The share of tests in which `column` is true on any row."""
    return float(rows.groupby("test")[column].any().mean())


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

    def generate_phases() -> list[list[LinkedArm]]:
        return [generate_pair(rng, unit_count, treated_share, generate_arm, range(day_count))]

    metric = CONVERSION if log_sd is None else REVENUE
    layout = Layout(day_count, metric, is_daily, has_equal_allocations=(treated_share == 0.5,))
    return simulate_tests(rng, test_count, generate_phases, layout, **experiment_fields)


def simulate_split_change(
    rng: np.random.Generator,
    test_count: int,
    unit_count: int,
    treated_shares: tuple[float, float],
    is_declared: bool,
) -> pd.DataFrame:
    """A/A tests whose split changes after a week, of a metric that grows with days enrolled."""

    def generate_arm(days: np.ndarray, _: bool) -> Purchases:
        return generate_shoppers(rng, days, DAY_COUNT, 0.2, log_sd=0, pre_period_days=0)

    def generate_phases() -> list[list[LinkedArm]]:
        phases = [
            generate_pair(rng, unit_count // 2, share, generate_arm, days)
            for share, days in zip(treated_shares, [range(7), range(7, 14)], strict=True)
        ]
        if not is_declared:
            phases = [list(map(Purchases.merge, *phases, strict=True))]
        return [[arm.measure(pre_period_days=0) for arm in pair] for pair in phases]

    is_equal = tuple(share == 0.5 for share in treated_shares) if is_declared else (True,)
    layout = Layout(DAY_COUNT, REVENUE, has_equal_allocations=is_equal)
    return simulate_tests(rng, test_count, generate_phases, layout)
