"""Counts how often the data-quality and health checks block or flag clean data.

python -m benchmarks.false_alarms [--sources 8] [--experiments 25] [--seed 0] [--daily]

Each source has its own dates, weekly seasonality, a daily traffic curve, a holiday, a sale that
triples orders, late events and events without an id. Its experiments ramp tenfold. Days are those
of New York, and every other source spans a change of its clocks. With --daily, the days of one
source are rolled and purged one by one.
"""

import argparse
import tempfile
from datetime import date

import numpy as np
import pandas as pd

from python_tests.support.project import Project

DAY_COUNT, PRE_PERIOD_DAYS = 28, 7
TIMEZONE = "America/New_York"
START_DATES = ["03-01", "06-01", "10-25", "08-01"]
EVENT_RATES = {"visit": 0.25, "buy": 0.03}
METRICS = [
    {"metric": "visits", "event_name": "visit", "aggregation": "count"},
    {"metric": "revenue", "event_name": "buy", "aggregation": "sum"},
    {"metric": "converted", "event_name": "buy", "aggregation": "conversion", "window_end": "7d"},
]


def generate_traffic(rng: np.random.Generator) -> np.ndarray:
    """Each day's relative traffic, from the pre-period's first day."""
    days = np.arange(-PRE_PERIOD_DAYS, DAY_COUNT)
    is_weekend = (days + rng.integers(7)) % 7 < 2
    traffic = np.where(is_weekend, rng.uniform(0.3, 1.6), 1) * rng.lognormal(0, 0.05, len(days))
    traffic[PRE_PERIOD_DAYS + rng.integers(1, DAY_COUNT)] *= rng.choice([0.2, 0.5, 2.5])
    return traffic


def generate_experiment(
    rng: np.random.Generator, name: str, start: pd.Timestamp, traffic: np.ndarray, sale_day: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The assignments and events. Half of the experiments have visitors who soon leave."""
    days = np.arange(-PRE_PERIOD_DAYS, DAY_COUNT)
    ramp = np.where(days < rng.integers(2, 14), 1, 10) * traffic * (days >= 0)
    unit_count = int(rng.uniform(1000, 3000))
    entries = np.sort(rng.choice(days, unit_count, p=ramp / ramp.sum()) + rng.random(unit_count))
    unit_ids = np.char.add(f"{name}-", np.arange(unit_count).astype(str))
    assigned_at = start + pd.to_timedelta(entries, unit="D").floor("s")
    assignments = pd.DataFrame(
        {"experiment_id": name, "unit_id": unit_ids, "variant": rng.choice(["a", "b"], unit_count)}
    ).assign(assigned_at=assigned_at, loaded_at=assigned_at)

    lifetime = rng.choice([2, np.inf])
    activity = rng.lognormal(-0.5, 1, (unit_count, 1)) * traffic
    activity *= np.exp(-np.abs(days - entries[:, None].astype(int)) / lifetime)
    frames = []
    for event_name, rate in EVENT_RATES.items():
        is_sale = (event_name == "buy") & (days >= sale_day) & (days < sale_day + 3)
        counts = rng.poisson(rate * activity * np.where(is_sale, 3, 1))
        units, day_indices = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(days))
        offsets = days[day_indices] + (rng.normal(0.6, 0.22, len(units)) % 1)
        occurred_at = start + pd.to_timedelta(offsets, unit="D").floor("s")
        delays = pd.to_timedelta((rng.random(len(units)) < 0.02) * 1, unit="D")
        columns = {
            "unit_id": np.where(rng.random(len(units)) < 0.05, None, unit_ids[units]),
            "event_name": event_name,
            "value": rng.lognormal(3, 1, len(units)).round(2),
            "occurred_at": occurred_at,
            "loaded_at": occurred_at + delays,
        }
        frames.append(pd.DataFrame(columns))
    return assignments, pd.concat(frames)


def convert_to_utc(rows: pd.DataFrame) -> pd.DataFrame:
    """Local times as UTC. Nothing happens in the hour that the clocks skip."""
    is_summer = np.arange(len(rows)) % 2 == 0
    times = {
        name: rows[name].dt.tz_localize(TIMEZONE, is_summer, "NaT").dt.tz_convert(None)
        for name in rows.columns
        if name.endswith("_at")
    }
    return rows.assign(**times).dropna(subset=list(times))


def run_daily(project: Project, start: date) -> None:
    """Lands, rolls and purges each day. Only `buy` is kept, for the conversion's window."""
    settings = {"timezone": TIMEZONE, "event_retention_days": {"buy": 10}}
    project.sql("create table raw.incoming as from raw.events; delete from raw.events")
    for day in pd.date_range(start, periods=DAY_COUNT):
        end = (day + pd.Timedelta(days=1)).tz_localize(TIMEZONE).tz_convert(None)
        project.sql(f"""
            insert into raw.events from raw.incoming where loaded_at < '{end}';
            delete from raw.incoming where loaded_at < '{end}'
        """)
        project.dbt("run", "--select", "+unlinked_store", through=day.date(), **settings)
        arguments = "{table: raw.events, confirm: true}"
        project.dbt(
            "run-operation", "unlinked.purge", "--args", arguments, through=day.date(), **settings
        )
    project.dbt("run", check=False, through=day.date(), **settings)


def generate_dataset(
    seed: int, source_count: int, experiment_count: int
) -> dict[str, pd.DataFrame]:
    """Half of the sources arrive as one file a day."""
    rng, experiments, assignments, events = np.random.default_rng(seed), [], [], []
    for source in range(source_count):
        start = pd.Timestamp(f"{2025 - source // 4}-{START_DATES[source % 4]}")
        traffic, sale_day = generate_traffic(rng), int(rng.integers(1, DAY_COUNT))
        for index in range(experiment_count):
            name, end = f"e{source}.{index}", start + pd.Timedelta(days=DAY_COUNT - 1)
            experiments.append(
                {"experiment_id": name, "starts_on": start.date(), "ends_on": end.date()}
            )
            assignment_rows, event_rows = generate_experiment(rng, name, start, traffic, sale_day)
            if source % 8 in (1, 3, 4, 6):
                event_rows["loaded_at"] = event_rows.loaded_at.dt.normalize() + pd.Timedelta(
                    "23:59:00"
                )
            assignments.append(convert_to_utc(assignment_rows))
            events.append(convert_to_utc(event_rows))
    return {
        "experiments": pd.DataFrame(experiments).assign(pre_period_days=PRE_PERIOD_DAYS),
        "variants": pd.DataFrame(
            {
                "experiment_id": row["experiment_id"],
                "variant": variant,
                "is_control": variant == "a",
            }
            for row in experiments
            for variant in "ab"
        ),
        "metrics": pd.DataFrame(METRICS),
        "assignments": pd.concat(assignments, ignore_index=True),
        "events": pd.concat(events, ignore_index=True),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sources", type=int, default=8)
    parser.add_argument("--experiments", type=int, default=25, help="for each source")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--daily", action="store_true")
    options = parser.parse_args()
    source_count = 1 if options.daily else options.sources
    dataset = generate_dataset(options.seed, source_count, options.experiments)
    with tempfile.TemporaryDirectory() as directory:
        project = Project(directory)
        project.load(**dataset)
        if options.daily:
            run_daily(project, dataset["experiments"].starts_on[0])
        else:
            project.dbt("run", timezone=TIMEZONE, event_retention_days=60, check=False)
        rolled_days = project.sql(
            "select count(distinct (experiment_id, batch_date)) as n from unlinked_batches"
        )
        checks = project.frame("""
            select check_name, status, count(*) as experiments from experiment_health
            where status <> 'pass' group by all order by all
        """)
    print(
        f"{len(dataset['experiments']):,} experiments, {len(dataset['events']):,} events, "
        f"{rolled_days[0]['n']:,} experiment-days rolled"
    )
    print(checks.to_string(index=False) if len(checks) else "Every check passed.")


if __name__ == "__main__":
    main()
