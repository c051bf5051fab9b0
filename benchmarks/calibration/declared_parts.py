"""The paper's results with declared sizes, from `simulated_store`. Each part yields one table."""

from functools import partial

import numpy as np

from benchmarks.calibration.bench import Bench, Table, compute_coverage
from benchmarks.calibration.populations import (
    LinkedArm,
    generate_pair,
    generate_shoppers,
    generate_volatile,
)
from benchmarks.calibration.simulated_store import DEFAULT_RHO, Layout, sum_experiment
from benchmarks.calibration.simulation import REVENUE, estimate_tests, get_metric_rho

_DAY_COUNT = 7
_ARM_SIZE = 1_000_000
_DECLARED_SIZE = 16_384
_NOISELESS_RHO = 1e30
# Table 1 of Liou, Zheng and Anand (2022).
_PAPER_ERRORS = {
    "poisson": {"cluster": 0.0146, "bootstrap": 0.0101},
    "half_sample": {"bootstrap": 0.0182},
}


def variance_error(bench: Bench) -> Table:
    """Mean absolute error of the effect's variance, with 16,384 clusters and subsets."""
    enrollment_days = np.zeros(_ARM_SIZE, int)
    arms = [
        generate_shoppers(bench.rng, enrollment_days, _DAY_COUNT, 0.05).measure(pre_period_days=0)
        for _ in range(2)
    ]
    linked = sum(arm.outcome.sum_by_unit(_ARM_SIZE).var(ddof=1) / _ARM_SIZE for arm in arms)
    for weights, targets in _PAPER_ERRORS.items():
        layout = Layout(_DAY_COUNT, REVENUE, declared_size=_DECLARED_SIZE, weights=weights)
        tests = [sum_experiment(bench.rng, [arms], layout) for _ in range(bench.scale_count(100))]
        errors = [
            (rows.std_error**2 / linked - 1).abs().groupby(rows.method).mean()
            for rho in (DEFAULT_RHO, get_metric_rho(1), get_metric_rho(3))
            for rows in [estimate_tests(bench.rng, tests, layout, rho)]
        ]
        for method, target in targets.items():
            name = f"`{method}`" + (f", {weights}" if method == "bootstrap" else "")
            alone, with_three, with_nine = (error[method] for error in errors)
            yield {
                "Estimator": name,
                "The paper": f"{target:.2%}",
                "1 metric on the event": bench.check_target(f"{alone:.2%}", alone < target, name),
                "3": f"{with_three:.2%}",
                "9": f"{with_nine:.2%}",
            }


def weighting(bench: Bench) -> Table:
    """The variance that `ivw` removes (and its coverage), with 64 clusters of 30 units."""
    layout = Layout(2, REVENUE, declared_size=64)

    def generate_arm(days: np.ndarray, _: bool, mean: float, log_sd: float) -> LinkedArm:
        return generate_volatile(bench.rng, days, layout.day_count, mean, log_sd).measure()

    for mean, log_sd in [(0, 1), (10, 1), (10, 0)]:
        generate = partial(generate_arm, mean=mean, log_sd=log_sd)
        tests = [
            sum_experiment(
                bench.rng, [generate_pair(bench.rng, 3_840, 0.5, generate, range(1))], layout
            )
            for _ in range(bench.scale_count(500))
        ]
        cells = {"Daily mean": mean, "Log-sd of volatility": log_sd}
        for name, rho in [("Default budget", DEFAULT_RHO), ("No noise", _NOISELESS_RHO)]:
            rows = estimate_tests(bench.rng, tests, layout, rho)
            plain, weighted = (rows[rows.method == method] for method in ("cluster", "ivw"))
            reduction = 1 - (weighted.effect**2).mean() / (plain.effect**2).mean()
            cells[name] = f"{reduction:.1%} ({compute_coverage(weighted, 0):.1%})"
        yield cells


PARTS = (variance_error, weighting)
