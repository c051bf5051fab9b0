"""The parts that run the real SQL and Python models. Each yields the rows of one table."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.calibration.bench import Bench, Table
from benchmarks.calibration.dbt_trials import Stream, Trials, generate_spending, generate_volatile
from benchmarks.calibration.linked import compare_with_cuped

POPULATION_SIZE = 40_000
ESTIMATORS = {
    "`cluster`": "method == 'cluster'",
    "`bootstrap`, Poisson": "method == 'bootstrap' and weights == 'poisson'",
    "`bootstrap`, half sample": "method == 'bootstrap' and weights == 'half_sample'",
    "`regression_adjusted`": "method == 'regression_adjusted'",
    "`ivw`": "method == 'ivw'",
}
# Each kind's columns in the metrics input, and its true value from (units, days) of event values.
METRIC_KINDS = {
    "Conversion": ({"aggregation": "conversion"}, lambda v: np.isfinite(v).any(axis=1).mean()),
    "Sum in a window": (
        {"aggregation": "sum", "window_start": "1d", "window_end": "2d"},
        lambda v: np.nansum(v[:, 1]) / len(v),
    ),
    # The treatment changes amounts only, so a funnel's conversion has no effect.
    "Funnel": ({"aggregation": "conversion", "prior_funnel_steps": "visit"}, lambda v: 0),
    "Capped total": (
        {"aggregation": "sum", "unit_total_cap": 10},
        lambda v: np.minimum(np.nansum(v, axis=1), 10).mean(),
    ),
    "Filtered count": (
        {"aggregation": "count", "event_filter": "value >= 5"},
        lambda v: (v >= 5).sum() / len(v),
    ),
    "Event mean": ({"aggregation": "event_mean"}, np.nanmean),
}
QUANTILE_KINDS = {
    f"p{percent}": (
        {"aggregation": "event_quantile", "quantile_level": f"p{percent}"},
        partial(np.nanpercentile, q=percent),
    )
    for percent in (50, 95)
}


def generate_streams(
    bench: Bench, count: int, day_count: int, pre_period_days: int = 0, scale: float = 1
) -> dict[str, Stream]:
    """The treatment multiplies the amounts by `scale`."""
    return {
        f"spend{number}": replace(
            generate_spending(bench.rng, POPULATION_SIZE, day_count, pre_period_days),
            treat=None if scale == 1 else lambda values: scale * values,
        )
        for number in range(count)
    }


def run_trials(bench: Bench, trials: Trials) -> pd.DataFrame:
    scaled = replace(trials, experiment_count=bench.scale_count(trials.experiment_count))
    rows = scaled.run(bench.rng)
    codes = rows[rows.is_primary].status_codes.dropna().str.split("|").explode().value_counts()
    bench.notes += [f"{code}: {count} primary rows" for code, count in codes.items()]
    return rows


def coverage(bench: Bench) -> Table:
    """Coverage of 95% intervals in A/A tests with a pre-period: means, then ratios."""
    streams = generate_streams(bench, 10, day_count=2, pre_period_days=2)
    metrics = [
        {"metric": name + suffix, "event_name": name, **columns}
        for name in streams
        for suffix, columns in [
            ("", {"aggregation": "sum"}),
            ("_mean", {"aggregation": "event_mean"}),
        ]
    ]
    table = {name: {"Estimator": name} for name in [*ESTIMATORS, "Percentiles", "Linked rows"]}
    for case, unit_count, share, sizes in [
        ("Default, 50/50", 3_000, 0.5, {}),
        ("Default, 90/10", 5_000, 0.1, {}),
        ("Declared 64, 50/50", 5_000, 0.5, {"clusters": 64, "subsets": 64}),
    ]:
        rows = run_trials(bench, Trials(streams, 100, unit_count, share, sizes, metrics))
        kinds = [rows[rows.aggregation == aggregation] for aggregation in ("sum", "event_mean")]
        most = 0.95 if share == 0.5 else 0.99
        for name, query, interval in [
            *((name, query, "ci") for name, query in ESTIMATORS.items()),
            ("Percentiles", "method == 'bootstrap'", "percentile_ci"),
        ]:
            table[name][case] = ", ".join(
                bench.check_coverage(kind.query(query), 0, f"{case}, {name}", interval, most)
                for kind in kinds
            )
        scores = kinds[0].linked_effect.abs() / kinds[0].linked_variance ** 0.5
        table["Linked rows"][case] = f"{(scores <= special.ndtri(0.975)).mean():.1%}"
    yield from table.values()


def metric_kinds(bench: Bench) -> Table:
    """The primary row's coverage of the true effect and lift, where amounts rise by 20%."""
    return measure_kind_coverage(bench, METRIC_KINDS, 3_000)


def quantiles(bench: Bench) -> Table:
    """The same for event quantiles, with about 1,400 events an arm a day."""
    return measure_kind_coverage(bench, QUANTILE_KINDS, 8_000)


def measure_kind_coverage(bench: Bench, kinds: dict[str, tuple], unit_count: int) -> Table:
    streams = generate_streams(bench, 10, day_count=2, scale=1.2)
    metrics = [
        {"metric": f"{kind} {name}", "event_name": name, **columns}
        for kind, (columns, _) in kinds.items()
        for name in streams
    ]
    visits = {"visit": generate_spending(bench.rng, POPULATION_SIZE, 2, is_always_active=True)}
    rows = run_trials(bench, Trials(streams | visits, 100, unit_count, metrics=metrics))
    for kind, (_, compute_value) in kinds.items():
        values = {
            f"{kind} {name}": [compute_value(stream.get_measured_values(arm)) for arm in (0, 1)]
            for name, stream in streams.items()
        }
        primary = rows[rows.is_primary & rows.metric.isin(values)]
        control, treatment = np.array([values[metric] for metric in primary.metric]).T
        lifts = (treatment - control) / np.where(control == 0, 1, control)
        yield {
            "Metric": kind,
            "Effect": bench.check_coverage(primary, treatment - control, kind, most=0.97),
            "Lift": bench.check_coverage(primary, lifts, kind, "lift_ci", most=0.97),
            "Tests": f"{len(primary):,}",
        }


def measure_variance_errors(
    bench: Bench, trials: Trials, targets: dict[str, float | None]
) -> Table:
    """A row per estimator. Without a target of its own, it must stay near the sampling limit."""
    results = run_trials(bench, trials)
    for name, target in targets.items():
        rows = results.query(ESTIMATORS[name])
        size = trials.experiment_columns["clusters" if name == "`cluster`" else "subsets"]
        error = (rows.std_error**2 / rows.linked_variance - 1).abs().mean()
        limit = 0.80 / np.sqrt(size)
        yield {
            "Estimator": name,
            "Size": f"{size:,}",
            "Error": bench.check_target(
                f"{error:.2%}", error <= (target or 1.2 * limit), f"{name}, {size}"
            ),
            "Times the limit": f"{error / limit:.2f}",
            "Tests": f"{len(rows):,}",
        }


def variance_error(bench: Bench) -> Table:
    """Mean absolute error of the effect's variance against linked rows', with declared sizes."""
    streams = generate_streams(bench, 16, day_count=2)
    for size, count in [(64, 30), (256, 10)]:
        trials = Trials(streams, count, 80 * size, 0.5, {"clusters": size, "subsets": size})
        yield from measure_variance_errors(bench, trials, dict.fromkeys(list(ESTIMATORS)[:3]))


def measure_large_size(bench: Bench, sizes: dict[str, int], targets: dict[str, float]) -> Table:
    """One day on which every unit contributes, since a size needs 10 contributors a cell."""
    unit_count = 21 * max(sizes.values())
    streams = {
        f"spend{number}": generate_spending(bench.rng, unit_count, 1, is_always_active=True)
        for number in range(16)
    }
    return measure_variance_errors(bench, Trials(streams, 2, unit_count, 0.5, sizes), targets)


def many_clusters(bench: Bench) -> Table:
    """The same error with 8,192 declared clusters. The target is the paper's figure."""
    return measure_large_size(bench, {"clusters": 8_192, "subsets": 16}, {"`cluster`": 0.0146})


def many_subsets(bench: Bench) -> Table:
    """The same error with 16,384 declared subsets. The targets are the paper's figures."""
    targets = {"`bootstrap`, Poisson": 0.0101, "`bootstrap`, half sample": 0.0182}
    return measure_large_size(bench, {"clusters": 16, "subsets": 16_384}, targets)


def weighting(bench: Bench) -> Table:
    """The variance that `ivw` removes with 64 declared clusters of 30 units."""
    cases = {"Equal": (0.0, 1), "Mildly unequal": (0.5, 1), "Very unequal": (1.0, 4)}
    streams = {
        f"{name} {number}": generate_volatile(bench.rng, POPULATION_SIZE, 2, 7, log_sd)
        for name, (log_sd, count) in cases.items()
        for number in range(count)
    }
    results = run_trials(bench, Trials(streams, 200, 3_840, 0.5, {"clusters": 64, "subsets": 16}))
    for name, (log_sd, _) in cases.items():
        rows = results[results.metric.str.startswith(name)]
        plain, weighted = (rows[rows.method == method] for method in ("cluster", "ivw"))
        reduction = 1 - (weighted.effect**2).mean() / (plain.effect**2).mean()
        reported = 1 - (weighted.std_error**2).mean() / (plain.std_error**2).mean()
        yield {
            "Volatility": f"{name} (log-sd {log_sd})",
            "Reduction in the estimates' variance": bench.check_target(
                f"{reduction:.1%}", reduction >= 0.1 or log_sd < 1, name
            ),
            "In the reported variance": f"{reported:.1%}",
            "Coverage": bench.check_coverage(weighted, 0, name),
            "Tests": f"{len(weighted):,}",
        }


def adjustment(bench: Bench) -> Table:
    """The share of unit-level CUPED's variance reduction that `regression_adjusted` keeps."""
    streams = generate_streams(bench, 5, day_count=7, pre_period_days=7)
    for name, sizes, count, target in [
        ("Default", {}, 40, 0.95),
        ("Declared 256", {"clusters": 256, "subsets": 16}, 10, 0.98),
    ]:
        rows = run_trials(bench, Trials(streams, count, 20_000, 0.5, sizes))
        adjusted = rows[rows.method == "regression_adjusted"]
        yield {"Clusters": name} | compare_with_cuped(bench, adjusted, target)


PARTS = (
    coverage,
    metric_kinds,
    quantiles,
    variance_error,
    many_clusters,
    many_subsets,
    weighting,
    adjustment,
)
