"""Stands in for a shop's loader: writes one day of synthetic assignments and events to data/."""

import argparse
from datetime import date
from pathlib import Path

import duckdb
import numpy as np

LAUNCH = date(2026, 3, 2)
SHOPPERS_AT_LAUNCH, NEWCOMERS_A_DAY = 4000, 500
TRUE_LIFT = 0.15
"""What the suggestions add to an order's value. They change nothing else."""

ASSIGNMENTS = """
    select
        'bigger_basket' as experiment_id,
        'buyer-' || n as unit_id,
        if(is_treated, 'suggestions', 'control') as variant,
        $day + to_seconds(second) as assigned_at
    from shoppers
    where is_new
    order by assigned_at, n
"""
EVENTS = """
    select
        'buyer-' || n as unit_id,
        event_name,
        if(event_name = 'order', round(basket, 2), null) as value,
        $day + to_seconds(second) as occurred_at
    from shoppers
    cross join (values ('visit'), ('order')) as names(event_name)
    where (is_new or interest < 0.6) and (event_name = 'visit' or interest < 0.3)
    order by occurred_at, n, event_name
"""


def write_day_files(day: date, suffix: str) -> None:
    age = (day - LAUNCH).days
    if age < 0:
        raise SystemExit(f"The shop's experiment starts on {LAUNCH}. Give that day or a later one.")
    n = np.arange(SHOPPERS_AT_LAUNCH + age * NEWCOMERS_A_DAY)
    is_treated = np.random.default_rng(0).random(len(n)) < 0.5
    today = np.random.default_rng(day.toordinal())
    shoppers = {
        "n": n,
        "is_treated": is_treated,
        "is_new": n >= (len(n) - NEWCOMERS_A_DAY if age else 0),
        "second": today.integers(0, 86_400, len(n)),
        "interest": today.random(len(n)),
        "basket": today.lognormal(3.4, 0.6, len(n)) * (1 + TRUE_LIFT * is_treated),
    }
    with duckdb.connect() as connection:
        connection.register("shoppers", shoppers)
        for directory, query in (("assignments", ASSIGNMENTS), ("events", EVENTS)):
            path = Path(__file__).parent / "data" / directory / f"{day}.{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            connection.execute(f"copy ({query}) to $path", {"day": day, "path": str(path)})
            print(f"Wrote data/{directory}/{path.name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("day", type=date.fromisoformat, help="as YYYY-MM-DD")
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    options = parser.parse_args()
    write_day_files(options.day, options.format)
