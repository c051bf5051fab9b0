"""Five days of one event name, and the accidents of the loader that delivers them.

Each history has its own experiment and event name, so one project runs many side by side. Days are
numbered from 1. `events` are the true rows, for the oracle, and `deliveries` what the source gets.
"""

import zlib
from collections import defaultdict

import numpy as np
import pandas as pd
from retention.routine import Routine, get_date
from support import oracle

DAY_COUNT, UNIT_COUNT, DAILY_ROWS = 5, 500, 1000
HOUR = pd.Timedelta(hours=1)
METRICS = {"revenue": "sum", "days": "active_days"}


class History:
    def __init__(self, name, zone, first_day, retention_days=1, seed=0):
        self.name, self.zone, self.first_day = name, zone, first_day
        self.retention_days, self.metrics = retention_days, dict(METRICS)
        self.rng = rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
        self.statements, self.erased_rows, self.is_daily_total = defaultdict(list), [], False
        self.assignments = pd.DataFrame(
            {"experiment_id": name, "unit_id": [f"unit-{index}" for index in range(UNIT_COUNT)]}
            | {"variant": rng.permutation(np.resize(["a", "b"], UNIT_COUNT))}
            | dict.fromkeys(["assigned_at", "loaded_at"], self.get_time(1))
        )
        days = np.repeat(np.arange(1, DAY_COUNT + 1), rng.poisson(DAILY_ROWS, DAY_COUNT))
        starts = pd.DatetimeIndex([self.get_time(day) for day in range(1, DAY_COUNT + 2)])
        lengths = starts[days] - starts[days - 1]
        fractions = np.where(
            rng.random(len(days)) < 0.6, rng.random(len(days)), rng.beta(4, 3, len(days))
        )
        occurred_at = (starts[days - 1] + lengths * fractions).floor("s").as_unit("us")
        self.events = pd.DataFrame(
            {"unit_id": rng.choice(self.assignments.unit_id, len(days)), "event_name": name}
            | {"value": rng.lognormal(2, 1, len(days)).round(2), "event_id": None}
            | {"occurred_at": occurred_at, "loaded_at": occurred_at}
            | {"row_number": np.arange(len(days)), "lands_on": days}
        )
        self.deliveries = self.events.copy()

    def get_date(self, day):
        return get_date(self.first_day + day - 1)

    def get_time(self, day, hours=0):
        return oracle.get_midnight(self.get_date(day), self.zone) + hours * HOUR

    def select_rows(self, day, first_hour=0, last_hour=25, share=1):
        """The delivered rows of those hours of a day that are loaded on time."""
        rows = self.deliveries
        end = min(self.get_time(day, last_hour), self.get_time(day + 1))
        is_within = rows.occurred_at.between(self.get_time(day, first_hour), end, inclusive="left")
        is_selected = is_within & (rows.loaded_at == rows.occurred_at)
        return rows[is_selected & (self.rng.random(len(rows)) < share)]

    def deliver(self, rows, day, hours=23):
        copies = rows.assign(loaded_at=self.get_time(day, hours), lands_on=day)
        self.deliveries = pd.concat([self.deliveries, copies], ignore_index=True)

    def execute(self, day, statement, rows):
        """Runs a statement on those of `rows` that the source holds before a day's rows land."""
        numbers = ", ".join(map(str, [-1, *rows.row_number]))
        condition = f"event_name = '{self.name}' and row_number in ({numbers})"
        self.statements[day].append(f"{statement} where {condition}")

    def set_load_times(self, rows, loaded_at):
        dates = oracle.get_local_dates(loaded_at, self.zone)
        lands_on = (dates - pd.Timestamp(self.get_date(0))).dt.days
        for frame, index in [(self.deliveries, rows.index), (self.events, rows.row_number)]:
            frame.loc[index, "loaded_at"] = loaded_at.to_numpy()
            frame.loc[index, "lands_on"] = lands_on.to_numpy()

    def delay(self, day, share=0.1, hours=25):
        rows = self.select_rows(day, share=share)
        self.set_load_times(rows, rows.loaded_at + hours * HOUR)

    def skew(self, day):
        """The day's first rows are stamped by a clock that is ahead."""
        rows = self.select_rows(day, last_hour=1)
        self.set_load_times(rows, rows.loaded_at - HOUR)

    def replay(self, day, delay_days=1, **selection):
        self.deliver(self.select_rows(day, **selection), day + delay_days, 22.9)

    def rebuild(self, day):
        """Every earlier row gets this day's loaded_at, purged or not."""
        rows = self.deliveries[self.deliveries.lands_on < day]
        self.execute(day, "delete from raw.events", rows)
        self.deliver(rows, day, 2)

    def update(self, day, share=0.3):
        rows = self.select_rows(day, share=share)
        self.execute(day + 1, "delete from raw.events", rows)
        self.deliver(rows, day + 1, 12)

    def cut(self, day, reload_days=None, **selection):
        """Loses rows. With `reload_days`, the whole day is loaded again that much later."""
        whole_day = self.select_rows(day)
        self.deliveries = self.deliveries.drop(self.select_rows(day, **selection).index)
        if reload_days is not None:
            self.deliver(whole_day, day + reload_days, 22.9)

    def retry(self, share=0.1, hours=12):
        for rows in (self.events, self.deliveries):
            rows["event_id"] = rows.row_number.astype(str)
        rows = self.deliveries.sample(frac=share, random_state=self.rng)
        loaded_at = rows.loaded_at + hours * HOUR
        lands_on = oracle.get_local_dates(loaded_at, self.zone) - pd.Timestamp(self.get_date(0))
        copies = rows.assign(loaded_at=loaded_at, lands_on=lands_on.dt.days)
        self.deliveries = pd.concat([self.deliveries, copies], ignore_index=True)

    def erase(self, day, landing_day, when, erased_count=15, landed_count=15):
        """On day `when`, rows of `day` are erased, while others land in `landing_day`."""
        rows = self.select_rows(day).drop_duplicates("unit_id").head(erased_count)
        self.execute(when, "delete from raw.events", rows)
        self.erased_rows = list(rows.row_number)
        # An erased unit has no other rows, so its history is whole with or without them.
        for name in ("events", "deliveries"):
            frame = getattr(self, name)
            is_other = frame.unit_id.isin(rows.unit_id) & ~frame.row_number.isin(self.erased_rows)
            setattr(self, name, frame[~is_other].copy())
        landed = self.select_rows(landing_day).query("row_number not in @self.erased_rows")
        landed = landed.tail(landed_count)
        self.deliveries.loc[landed.index, "lands_on"] = when
        self.events.loc[landed.row_number, "lands_on"] = when

    def rescale(self, day, factor=100):
        self.deliveries.loc[self.deliveries.lands_on == day, "value"] *= factor

    def remap(self, day, share=0.1):
        """Rows have no id until the next day, when the view finds it."""
        rows = self.select_rows(day, share=share)
        self.deliveries.loc[rows.index, "hidden_id"] = rows.unit_id
        self.deliveries.loc[rows.index, "unit_id"] = None
        self.execute(day + 1, "update raw.events set unit_id = hidden_id", rows)

    def build_dataset(self):
        name = self.name
        return {
            "experiments": pd.DataFrame(
                [{"experiment_id": name, "starts_on": self.get_date(1), "pre_period_days": 0}]
            ).assign(ends_on=self.get_date(20)),
            "variants": pd.DataFrame(
                {"experiment_id": name, "variant": ["a", "b"], "is_control": [True, False]}
            ),
            "metrics": pd.DataFrame(
                {"metric": list(self.metrics), "aggregation": list(self.metrics.values())}
            ).assign(experiment_id=name, event_name=name, is_daily_total=self.is_daily_total),
            "assignments": self.assignments,
            "events": self.events.drop(columns="event_id"),
        }

    def is_exact(self, result, day):
        """Erased rows stay in the sums, unless their day is restated."""
        dataset = self.build_dataset()
        landed = dataset["events"][dataset["events"].lands_on <= day]
        for erased_rows in [[], self.erased_rows][: 1 + bool(self.erased_rows)]:
            dataset["events"] = landed[~landed.row_number.isin(erased_rows)]
            arguments = result["metric"], self.get_date(day), self.name, self.zone
            means = oracle.compute_estimates(dataset, *arguments).estimate
            actual = [result["control_mean"], result["effect"]]
            if np.allclose(actual, [means["a"], means["b"] - means["a"]], rtol=1e-9, atol=1e-12):
                return True
        return False


def run_histories(project, histories):
    """Runs and purges each day. Returns the routine, and each day's results and blocking errors."""
    zone, offset = histories[0].zone, histories[0].first_day - 1
    datasets = [
        history.build_dataset()
        | {
            "events": history.deliveries.assign(lands_on=history.deliveries.lands_on + offset),
            "assignments": history.assignments.assign(lands_on=offset + 1),
        }
        for history in histories
    ]
    dataset = {role: pd.concat([each[role] for each in datasets]) for role in datasets[0]}
    events = dataset["events"]
    dataset["events"] = events.assign(hidden_id=events.get("hidden_id")).astype(
        {"event_id": "string", "hidden_id": "string"}
    )
    policy = {history.name: history.retention_days for history in histories}
    project.reset()
    routine = Routine(project, dataset, event_retention_days=policy, timezone=zone)
    project.sql(
        "alter table raw.events alter event_id type varchar;"
        "alter table raw.events alter hidden_id type varchar"
    )
    results, errors = {}, {}
    for day in range(1, DAY_COUNT + 1):
        statements = [text for history in histories for text in history.statements[day]]
        project.sql(";".join(["select 1", *statements]))
        routine.finish(offset + day)
        results[day] = project.sql(
            "from experiment_results where method = 'cluster' and segment_name = 'all'"
        )
        errors[day] = project.frame("from unlinked_run_report where is_hold")
        routine.purge()
    return routine, results, errors
