"""The parts that run the real SQL and Python models. Each yields the rows of one table."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.calibration.bench import Bench, Table, compute_coverage
from benchmarks.calibration.coverage_parts import format_split
from benchmarks.calibration.dbt_trials import Stream, Trials, generate_spending
from benchmarks.calibration.simulation import get_metric_rho

POPULATION_SIZE = 40_000
_SEGMENT_SIZE = POPULATION_SIZE // 2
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


def generate_streams(bench: Bench, count: int, scale: float) -> dict[str, Stream]:
    """Two days of amounts, which the treatment multiplies by `scale`."""
    return {
        f"spend{number}": replace(
            generate_spending(bench.rng, POPULATION_SIZE, 2),
            treat=None if scale == 1 else lambda values: scale * values,
        )
        for number in range(count)
    }


def run_trials(bench: Bench, trials: Trials) -> pd.DataFrame:
    """The primary rows."""
    scaled = replace(trials, experiment_count=bench.scale_count(trials.experiment_count))
    rows = scaled.run(bench.rng).query("is_primary")
    codes = rows.status_codes.dropna().str.split("|").explode().value_counts()
    bench.notes += [f"{code}: {count} primary rows" for code, count in codes.items()]
    return rows


def check_intervals(
    bench: Bench, rows: pd.DataFrame, values: dict[str, list[float]], label: str
) -> dict[str, str]:
    """`values` has the true value of both arms, for each metric to check."""
    rows = rows[rows.metric.isin(values) & rows.ci_lower.notna()]
    control, treatment = np.array([values[metric] for metric in rows.metric]).T
    lifts = (treatment - control) / np.where(control == 0, 1, control)
    return {
        "Effect": bench.check_coverage(compute_coverage(rows, treatment - control), label),
        "Lift": bench.check_coverage(compute_coverage(rows, lifts, "lift_ci"), label),
        "Tests": f"{len(rows):,}",
    }


def metric_kinds(bench: Bench) -> Table:
    """The primary row's coverage of the true effect and lift, where amounts rise by 20%."""
    streams = generate_streams(bench, 10, scale=1.2)
    metrics = [
        {"metric": f"{kind} {name}", "event_name": name, **columns}
        for kind, (columns, _) in METRIC_KINDS.items()
        for name in streams
    ]
    visits = {"visit": generate_spending(bench.rng, POPULATION_SIZE, 2, is_always_active=True)}
    rows = run_trials(bench, Trials(streams | visits, 150, 1_000, metrics=metrics))
    for kind, (_, compute_value) in METRIC_KINDS.items():
        values = {
            f"{kind} {name}": [compute_value(stream.get_measured_values(arm)) for arm in (0, 1)]
            for name, stream in streams.items()
        }
        yield {"Metric": kind} | check_intervals(bench, rows, values, kind)


def quantiles(bench: Bench) -> Table:
    """The same for p50 and p95, in 4,000 units. Tied values are rounded up to a grid."""
    for share, experiment_count, scale, segment_by in [
        (0.5, 1, 1.2, "is_member"),
        (0.1, 30, 1, None),
    ]:
        streams = generate_streams(bench, 20, scale)
        names = {"Continuous": list(streams)[:10], "Tied": list(streams)[10:]}
        for name, step in zip(names["Tied"], np.geomspace(0.1, 3, 10), strict=True):
            streams[name].values = np.ceil(streams[name].values / step) * step
        levels = {name: (0.5, 0.95)[index % 2] for index, name in enumerate(streams)}
        metrics = [
            {
                "metric": name,
                "event_name": name,
                "aggregation": "event_quantile",
                "quantile_level": level,
            }
            for name, level in levels.items()
        ]
        columns, metric_rho = {"segment_by": segment_by}, get_metric_rho(experiment_count)
        rows = run_trials(
            bench, Trials(streams, 50, 4_000, share, columns, metrics, metric_rho, _SEGMENT_SIZE)
        )
        unit_counts = {"all": POPULATION_SIZE} | ({"true": _SEGMENT_SIZE} if segment_by else {})
        for kind, (segment, unit_count) in product(names, unit_counts.items()):
            values = {
                name: [
                    np.nanquantile(
                        streams[name].get_measured_values(arm)[:unit_count],
                        levels[name],
                        method="inverted_cdf",
                    )
                    for arm in (0, 1)
                ]
                for name in names[kind]
            }
            cells = {
                "Values": kind,
                "Units": "All" if segment == "all" else "A segment",
                "Split": format_split(share),
                "At once": str(experiment_count),
                "True lift": f"{scale - 1:.0%}",
            }
            selected = rows[rows.segment_value == segment]
            yield cells | check_intervals(bench, selected, values, ", ".join(cells.values()))


PARTS = (metric_kinds, quantiles)
