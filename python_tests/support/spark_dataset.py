"""A dataset that uses every kind of metric and experiment, for comparing the engines."""

import pandas as pd

from .datasets import METRICS, generate_dataset, get_date, get_time

ODD_NAME = "größe <b>\"x'</b> \\ ${env:HOME}"
NEW_METRICS = [
    {"metric": "order_value", "event_name": "buy", "aggregation": "sum", "denominator": "visits"},
    {"metric": "mean", "event_name": "buy", "aggregation": "event_mean"},
    {
        "metric": "p90",
        "event_name": "buy",
        "aggregation": "event_quantile",
        "quantile_level": "p90",
    },
    {"metric": "converted", "event_name": "buy", "aggregation": "conversion", "window_end": "48h"},
    {"metric": "limited", "event_name": "buy", "aggregation": "sum", "unit_total_cap": 20.0},
    {
        "metric": "funnel",
        "event_name": "buy",
        "aggregation": "conversion",
        "prior_funnel_steps": "scroll|visit",
    },
    {
        "metric": "returned",
        "event_names": "visit|scroll",
        "aggregation": "count",
        "window_start": "1d",
        "window_end": "3d",
    },
    {
        "metric": "filtered",
        "event_name": "buy",
        "aggregation": "count",
        "event_filter": 'platform = ios|"it\'s"; value >= 3; platform != web',
    },
]


def generate_full_dataset():
    """`exp` has default sizes, segments and two phases. The other experiment declares its sizes."""
    dataset = generate_dataset(
        seed=7,
        newcomers=(24, 1500, 300, 6),
        experiments=("exp", ODD_NAME),
        late=0.1,
        rate=0.8,
        ends_on=get_date(6),
    )
    dataset["experiments"] = dataset["experiments"].assign(
        weights=["poisson", "half_sample"],
        segment_by=["country", None],
        clusters=[None, "32"],
        subsets=[None, "16"],
    )
    second_phase = dataset["variants"][:2].assign(phase_starts_at=str(get_time(2, 18)))
    dataset["variants"] = pd.concat([dataset["variants"], second_phase])
    dataset["metrics"] = pd.DataFrame(METRICS + NEW_METRICS)
    events = dataset["events"]
    events["platform"] = pd.Series(["ios", "it's", "web", None]).take(events.index % 4).to_numpy()
    for role in ("assignments", "events"):
        numbers = dataset[role].unit_id.str.removeprefix("unit-")
        is_even = numbers.astype(int) % 2 == 0
        dataset[role]["unit_id"] = numbers.where(is_even, "CANARY-日本-🙂-" + numbers)
    return dataset
