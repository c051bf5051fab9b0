"""Small seeded inputs for the five experiment roles."""

from itertools import cycle

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-03-02")
DAY = pd.Timedelta(days=1)
METRICS = [
    {"metric": "revenue", "event_name": "buy", "aggregation": "sum"},
    {"metric": "capped", "event_name": "buy", "aggregation": "sum", "cap": 12.5},
    {"metric": "visits", "event_name": "visit", "aggregation": "count"},
    {"metric": "days", "event_name": "visit", "aggregation": "active_days"},
]


def get_date(number):
    """The date of day `number`, where the experiments start on day 1."""
    return (START + (number - 1) * DAY).date()


def get_time(number, hours=0.0):
    return pd.Timestamp(get_date(number)) + pd.Timedelta(hours=hours)


def generate_times(rng, days):
    seconds = (np.asarray(days) - 1) * 86400 + rng.integers(0, 86400, len(days))
    return (START + pd.to_timedelta(seconds, unit="s")).as_unit("us")


def format_in_all_spellings(instants):
    """UTC times as text, taking turns through the spellings that exports use."""
    spellings = [
        ("%Y-%m-%d %H:%M:%S", 0),
        ("%Y-%m-%dT%H:%M:%S.000", 0),
        (" %Y/%m/%d %H:%M:%S ", 0),
        (" %Y-%m-%d %H:%M:%S", 0),
        ("%Y-%m-%dT%H:%M:%SZ", 0),
        ("%Y-%m-%d %H:%M:%S UTC", 0),
        ("%Y-%m-%dT%H:%M:%S-05:00", -5),
        ("%Y-%m-%d %H:%M:%S+02", 2),
        ("%Y-%m-%d %H:%M:%S.000 -0800", -8),
        ("%Y/%m/%d %H:%M:%S +05:30", 5.5),
        ("%Y-%m-%d %H:%M:%S Asia/Tokyo", 9),
    ]
    return [
        (instant + pd.Timedelta(hours=ahead)).strftime(pattern)
        for instant, (pattern, ahead) in zip(instants, cycle(spellings))
    ]


def generate_delays(rng, size, share):
    return pd.to_timedelta((rng.random(size) < share) * rng.integers(1, 3, size), unit="D")


def generate_dataset(
    seed=0,
    newcomers=(500, 60, 60, 60),
    experiments=("exp",),
    arms=("a", "b"),
    pre_days=3,
    rate=1.5,
    late=0.0,
    **definition,
):
    """`newcomers[i]` units join on day i + 1. A share `late` of rows arrives 1 or 2 days late."""
    rng = np.random.default_rng(seed)
    ids = np.array([f"unit-{i}" for i in range(sum(newcomers))])
    joined = np.repeat(np.arange(1, len(newcomers) + 1), newcomers)
    assignments = []
    for experiment in experiments:
        assigned = generate_times(rng, joined)
        assignments.append(
            pd.DataFrame(
                {
                    "experiment_id": experiment,
                    "unit_id": ids,
                    "variant": rng.choice(arms, len(ids)),
                    "assigned_at": assigned,
                    "loaded_at": assigned + generate_delays(rng, len(ids), late),
                    "country": rng.choice(
                        ["us", "uk", "nz", None], len(ids), p=[0.6, 0.37, 0.01, 0.02]
                    ),
                    "device": rng.choice(["phone", "desk"], len(ids)),
                }
            )
        )
    days = np.arange(1 - pre_days, len(newcomers) + 1)
    appetite = rng.gamma(2, rate / 2, len(ids))
    who = np.repeat(np.arange(len(ids)), rng.poisson(appetite * len(days)))
    occurred = generate_times(rng, rng.choice(days, len(who)))
    events = pd.DataFrame(
        {
            "unit_id": ids[who],
            "event_name": rng.choice(["buy", "visit", "scroll"], len(who), p=[0.35, 0.55, 0.1]),
            "value": rng.lognormal(1.5, 1, len(who)).round(2),
            "occurred_at": occurred,
            "loaded_at": occurred + generate_delays(rng, len(who), late),
        }
    )
    return {
        "experiments": pd.DataFrame(
            {
                "experiment_id": e,
                "starts_on": get_date(1),
                "pre_period_days": pre_days,
                **definition,
            }
            for e in experiments
        ),
        "variants": pd.DataFrame(
            {"experiment_id": e, "variant": arm, "is_control": arm == arms[0]}
            for e in experiments
            for arm in arms
        ),
        "metrics": pd.DataFrame(METRICS),
        "assignments": pd.concat(assignments, ignore_index=True),
        "events": events,
    }
