"""Loader accidents under the daily routine, with real purges, against the oracle."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from quality.loader import DAY_COUNT, History, run_histories

# Each zone's first day puts a change of its clocks, if it has any, among the five.
ZONES = [
    *(("America/New_York", 5), ("America/New_York", 243), ("Europe/London", 26)),
    *(("Australia/Sydney", 215), ("Australia/Sydney", 33), ("Asia/Kolkata", 1), ("UTC", 1)),
]
EVERY_DAY = range(1, DAY_COUNT)


def repeat_daily(accident, **arguments):
    return lambda history: [accident(history, day, **arguments) for day in EVERY_DAY]


def stamp_daily_totals(history, is_declared):
    """Eight totals a day, of units that were assigned at noon."""
    history.is_daily_total, history.metrics = is_declared, {"revenue": "sum"}
    history.assignments[["assigned_at", "loaded_at"]] = history.get_time(1, 12)
    rows = history.events.groupby("lands_on").head(8)
    day_ends = rows.lands_on.map(lambda day: history.get_time(day + 1) - pd.Timedelta(seconds=1))
    history.events = rows.assign(occurred_at=day_ends, loaded_at=day_ends)
    history.deliveries = history.events.assign(occurred_at=rows.lands_on.map(history.get_time))


def replay_and_repair(history):
    """The copies are the first rows of day 3, and are deleted a day later."""
    history.deliver(history.select_rows(2, first_hour=18), 3, 0)
    condition = f"event_name = '{history.name}' and loaded_at = '{history.get_time(3)}'"
    history.statements[4].append(f"delete from raw.events where {condition}")


def remap_conversions(history):
    history.metrics = {"converted": "conversion", "revenue": "sum"}
    history.remap(1)


# A case's retention days, its accident, and the check and day of its hold.
HELD = {
    "rebuilt": (1, partial(History.rebuild, day=4), "duplicate_events", 4),
    "rebuilt_kept": (9, partial(History.rebuild, day=4), "duplicate_events", 4),
    "overlap": (1, repeat_daily(History.replay, first_hour=18), "duplicate_events", 2),
    "overlap_kept": (9, repeat_daily(History.replay, first_hour=22), "duplicate_events", 2),
    "random_replay_kept": (9, partial(History.replay, day=3, share=0.1), "duplicate_events", 4),
    "updated": (1, repeat_daily(History.update), "updated_events", 2),
    "updated_once": (1, partial(History.update, day=3, share=0.2), "updated_events", 4),
    "reloaded": (
        1,
        partial(History.cut, day=3, first_hour=7, reload_days=0),
        "duplicate_events",
        3,
    ),
    "retried": (1, History.retry, "retried_events", 2),
    "lost_hours": (1, partial(History.cut, day=3, first_hour=8), "partial_load", 3),
    "lost_rows": (1, partial(History.cut, day=3, share=0.9), "partial_load", 3),
    "rescaled": (1, partial(History.rescale, day=3), "rescaled_values", 3),
    "shrunk": (1, partial(History.rescale, day=2, factor=0.01), "rescaled_values", 2),
    "undeclared_totals": (1, partial(stamp_daily_totals, is_declared=False), "daily_totals", 1),
}
EXACT = {
    "clean": (1, lambda history: None),
    "late": (3, repeat_daily(History.delay)),
    "retried_kept": (2, History.retry),
    "swapped": (3, partial(History.erase, day=2, landing_day=2, when=3)),
    "swapped_apart": (9, partial(History.erase, day=2, landing_day=3, when=4)),
    "outnumbered": (9, partial(History.erase, day=2, landing_day=2, when=3, landed_count=8)),
    "remapped": (30, remap_conversions),
    "skewed": (2, partial(History.skew, day=3)),
    "declared_totals": (1, partial(stamp_daily_totals, is_declared=True)),
}
REPAIRED = {"repaired": (1, replay_and_repair)}
FLAGGED = {
    "skewed_purged": (1, partial(History.skew, day=3), "days", "early_events"),
    "retried_next_day": (1, partial(History.retry, hours=26), "revenue", "unverified_events"),
    "lost_half": (1, partial(History.cut, day=3, share=0.55), "revenue", "missing_days"),
}


def draw_history(name, zone, first_day, seed):
    """One to three accidents, each at least as large as docs/health.md says can be seen."""
    rng = np.random.default_rng([seed, 1])
    history = History(name, zone, first_day, int(rng.choice([1, 1, 2, 3, 9])), seed)
    history.accidents = []
    for index in rng.choice(8, rng.integers(1, 4), replace=False):
        day = int(rng.integers(2, DAY_COUNT))
        hours = [{"first_hour": int(rng.integers(1, 21))}, {"last_hour": int(rng.integers(4, 24))}]
        hours = hours[rng.integers(2)]
        accident, arguments = [
            (History.replay, hours | {"delay_days": int(rng.integers(2))}),
            (History.replay, {"share": rng.uniform(0.4, 1.3)}),
            (History.cut, hours | {"reload_days": [None, 0, 1][rng.integers(3)]}),
            (History.cut, {"share": rng.uniform(0.6, 1)}),
            (History.delay, {"share": rng.uniform(0.01, 0.1), "hours": int(rng.integers(1, 50))}),
            (History.update, {"share": rng.uniform(0.4, 1)}),
            (History.erase, {"landing_day": int(rng.integers(1, day + 1)), "when": day + 1}),
            (History.skew, {}),
        ][index]
        accident(history, day, **arguments)
        history.accidents.append((accident.__name__, day, arguments))
    return history


def check_drawn_histories(histories, results):
    """Returns how many results were exact, and how many had a warning or an error."""
    by_name, tally, silent = {history.name: history for history in histories}, Counter(), []
    for day, rows in results.items():
        for row in rows:
            if history := by_name.get(row["experiment_id"]):
                is_flagged = row["status_severity"] in ("warning", "error")
                tally["flagged" if is_flagged else "exact"] += 1
                if not is_flagged and not history.is_exact(row, day):
                    silent.append((history.name, day, history.retention_days, history.accidents))
    assert not silent, "\n".join(map(str, silent))
    assert tally.total() == 2 * DAY_COUNT * len(histories)
    assert tally["exact"] > tally.total() / 4
    return tally


@pytest.fixture(scope="module")
def run(parsed_project):
    histories = {}
    for name, (retention_days, accident, *_) in (HELD | EXACT | FLAGGED | REPAIRED).items():
        histories[name] = History(name, *ZONES[0], retention_days)
        accident(histories[name])
    drawn = [draw_history(f"drawn{seed}", *ZONES[0], seed) for seed in range(6)]
    routine, results, errors = run_histories(parsed_project, [*histories.values(), *drawn])
    return {
        "histories": histories,
        "drawn": drawn,
        "results": results,
        "errors": errors,
        "purge_log": routine.project.frame("from raw.unlinked_purge_log"),
        "records": routine.project.frame("from unlinked_store where kind = 'source'"),
    }


def list_results(run, name, day=DAY_COUNT):
    return [row for row in run["results"][day] if row["experiment_id"] == name]


@pytest.mark.parametrize("name", HELD)
def test_an_accident_holds_its_day_and_keeps_its_rows(run, name):
    history, (check_name, held_day) = run["histories"][name], HELD[name][2:]
    for day, errors in run["errors"].items():
        errors = errors.query("experiment_id == @name and metric == 'revenue'")
        assert (check_name in set(errors.check_name)) == (day >= held_day), errors.message.tolist()
    assert errors.from_date.min().date() == history.get_date(held_day)
    for row in list_results(run, name):
        assert row["metric"] != "revenue" or history.is_exact(row, held_day - 1)
    purged_dates = run["purge_log"].query("event_name == @name").loaded_date.dt.date
    assert (purged_dates < history.get_date(held_day)).all()


def test_a_hold_for_retries_names_the_retention_that_would_fix_it(run):
    messages = run["errors"][2].query("experiment_id == 'retried'").message
    assert messages.str.contains("Set unlinked_event_retention_days to 2 ").all()


@pytest.mark.parametrize("name", EXACT | REPAIRED)
def test_rows_that_can_be_recounted_are_exact(run, name):
    history = run["histories"][name]
    held_days = [day for day, errors in run["errors"].items() if name in set(errors.experiment_id)]
    assert held_days == ([3] if name in REPAIRED else [])
    rows = list_results(run, name)
    assert len(rows) == len(history.metrics)
    for row in rows:
        assert history.is_exact(row, DAY_COUNT)
        assert row["status_severity"] in ("ok", "info"), row["status"]


@pytest.mark.parametrize("name", FLAGGED)
def test_what_a_purge_has_made_uncertain_is_flagged(run, name):
    metric, check_name = FLAGGED[name][2:]
    (row,) = (row for row in list_results(run, name) if row["metric"] == metric)
    assert check_name in row["status_codes"].split("|")
    assert not run["histories"][name].is_exact(row, DAY_COUNT)


def test_a_checksum_goes_with_its_partition_and_a_small_one_has_no_profile(run):
    records = run["records"].query("events_read > 0")
    assert records.query("event_name == 'clean'").checksum.isna().all()
    assert records.query("event_name == 'remapped'").checksum.count() == DAY_COUNT
    small = records.query("event_name == 'undeclared_totals'")
    assert small.arrival_hours.isna().all() and small.value_scales.isna().all()
    assert small.checksum.between(0, 4**8).all()


def test_each_drawn_result_is_the_oracles_or_flagged(run):
    check_drawn_histories(run["drawn"], run["results"])


@pytest.mark.long
@pytest.mark.parametrize("index", range(len(ZONES)))
def test_many_drawn_histories_in_every_zone(parsed_project, index):
    seeds = range(100 * (index + 1), 100 * (index + 1) + 30)
    histories = [draw_history(f"drawn{seed}", *ZONES[index], seed) for seed in seeds]
    print(dict(check_drawn_histories(histories, run_histories(parsed_project, histories)[1])))
