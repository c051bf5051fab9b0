"""Compares `experiment_plans` with the experiments that then run, all through `dbt run`."""

import tempfile

import numpy as np
import pandas as pd

from benchmarks.calibration.bench import Bench, Table
from python_tests.support.project import Project

_BASELINE_COUNT, _BASELINE_DAYS, _PRE_PERIOD_DAYS, _DAILY_UNITS = 20, 14, 7, 250
_BASELINE_START, _START = pd.Timestamp("2026-01-05"), pd.Timestamp("2026-02-02")
_MAX_ERROR = 0.05
# Each scenario's metric, duration in days, and true lift.
_SCENARIOS = {
    "Orders, adjusted": ({"aggregation": "count"}, 14, 0.13),
    "Revenue, adjusted": ({"aggregation": "sum"}, 21, 0.12),
    "Conversion in 3 days": ({"aggregation": "conversion", "window_end": "3d"}, 14, 0.16),
}


def _generate_rows(
    rng: np.random.Generator, number: int, start: pd.Timestamp, day_count: int, factor: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Units keep their own rate of orders, which the treatment multiplies by `factor`."""
    unit_count = _DAILY_UNITS * day_count
    unit_ids, arms = number * 10**6 + np.arange(unit_count), rng.integers(0, 2, unit_count)
    entries, rates = rng.uniform(0, day_count, unit_count), rng.gamma(1, 0.2, unit_count)

    def get_times(days: np.ndarray) -> pd.DatetimeIndex:
        return start + pd.to_timedelta(days, "D").floor("s")

    frames = []
    for first_days, lengths, factors in [
        (entries - _PRE_PERIOD_DAYS, np.full(unit_count, _PRE_PERIOD_DAYS), 1),
        (entries, day_count - entries, np.where(arms, factor, 1)),
    ]:
        units = np.arange(unit_count).repeat(rng.poisson(rates * lengths * factors))
        times = get_times(first_days[units] + lengths[units] * rng.random(len(units)))
        values = rng.lognormal(3, 0.5, len(units))
        frames.append(pd.DataFrame({"unit_id": unit_ids[units], "value": values, "time": times}))
    assignments = {"unit_id": unit_ids, "variant": arms, "time": get_times(entries)}
    return pd.DataFrame(assignments).assign(experiment_id=number), pd.concat(frames)


def _simulate(
    bench: Bench, project: Project, metric: dict[str, str], day_count: int, lift: float
) -> tuple[float, float, int]:
    """The mean planned power, the share that ship, and the number of experiments."""
    factor = 1 + lift
    if metric["aggregation"] == "conversion":
        # Under these rates, a unit converts within 3 days with probability x / (1 + x).
        rate = (1 + lift) * 0.6 / 1.6
        factor = rate / (1 - rate) / 0.6
    numbers = np.arange(_BASELINE_COUNT + bench.scale_count(400))
    is_baseline = numbers < _BASELINE_COUNT
    starts = pd.to_datetime(np.where(is_baseline, _BASELINE_START, _START))
    day_counts = np.where(is_baseline, _BASELINE_DAYS, day_count)
    rows = [
        _generate_rows(bench.rng, *arguments)
        for arguments in zip(
            numbers, starts, day_counts, np.where(is_baseline, 1, factor), strict=True
        )
    ]
    assignments, events = (pd.concat(frames) for frames in zip(*rows, strict=True))
    project.reset()
    project.load(
        experiments=pd.DataFrame(
            {"experiment_id": numbers, "baseline_experiment_id": numbers % _BASELINE_COUNT}
            | {"starts_on": starts, "ends_on": starts + pd.to_timedelta(day_counts - 1, "D")}
            | {"pre_period_days": _PRE_PERIOD_DAYS, "goal_metrics": "goal", "target_lift": lift}
        ),
        variants=pd.DataFrame(
            [(number, arm, arm == 0) for number in numbers for arm in (0, 1)],
            columns=["experiment_id", "variant", "is_control"],
        ),
        metrics=pd.DataFrame([metric | {"metric": "goal", "event_name": "buy"}]),
        assignments=assignments.assign(assigned_at=assignments.time, loaded_at=assignments.time),
        events=events.assign(event_name="buy", occurred_at=events.time, loaded_at=events.time),
    )

    def run_through(date: pd.Timestamp) -> None:
        models = ("+experiment_plans", "+experiment_decisions")
        project.dbt("run", "--select", *models, through=date.date(), event_retention_days=90)

    run_through(_BASELINE_START + pd.Timedelta(days=_BASELINE_DAYS - 1))
    plans = project.frame(f"from experiment_plans where duration_days = {day_count}")
    run_through(_START + pd.Timedelta(days=day_count - 1))
    decisions = project.frame(
        f"from experiment_decisions where experiment_id::int >= {_BASELINE_COUNT}"
    )
    return plans.power.mean(), (decisions.decision == "ship").mean(), len(decisions)


def planned_power(bench: Bench) -> Table:
    """Planned power from 14-day baselines, and the share that ship. 250 units enroll a day."""
    with tempfile.TemporaryDirectory() as directory:
        project = Project(directory)
        for name, (metric, day_count, lift) in _SCENARIOS.items():
            power, share, count = _simulate(bench, project, metric, day_count, lift)
            is_met = abs(power - share) <= _MAX_ERROR
            yield {
                "Metric": name,
                "Days": day_count,
                "Lift": f"{lift:.0%}",
                "Planned power": bench.check_target(f"{power:.1%}", is_met, name),
                "Shipped": f"{share:.1%}",
                "Experiments": count,
            }


PARTS = (planned_power,)
