"""Drawn histories of the daily routine, against the oracle.

Each history runs several experiments side by side, with their own event names, policies and
incidents. UNLINKED_TEST_HISTORIES sets how many histories are drawn.
"""

import os
from collections import Counter
from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

import numpy as np
import pandas as pd
from dbt.adapters.sql import SQLConnectionManager
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from retention.routine import (
    Routine,
    concat_datasets,
    delay_rows,
    generate_dataset,
    get_date,
    get_day_numbers,
    get_time,
)

DAY_COUNT = 6
NAMES = [f"exp{index}" for index in range(8)]
METRICS = {
    "orders": {"aggregation": "count"},
    "days": {"aggregation": "active_days"},
    "capped": {"aggregation": "sum", "cap": 12.0},
    "converted": {"aggregation": "conversion", "window_end": "1d"},
}
SEEDS = st.integers(0, 2**32)


@contextmanager
def kill_at(text, statement_count):
    """Fails every statement from `statement_count` after the first one that contains `text`.

    The open transaction is never committed, so the database is left as a killed process leaves it.
    """
    add_query, indexes, first_index = SQLConnectionManager.add_query, count(), []

    def add_query_until_killed(self, sql, *arguments, **options):
        index = next(indexes)
        if text in sql and not first_index:
            first_index.append(index)
        if first_index and index >= first_index[0] + statement_count:
            raise ConnectionError("killed")
        return add_query(self, sql, *arguments, **options)

    with patch.object(SQLConnectionManager, "add_query", add_query_until_killed):
        yield


class History(RuleBasedStateMachine):
    def __init__(self, project, tally):
        super().__init__()
        self.project, self.tally, self.day = project, tally, 0
        self.erased_units = {}
        self.incidents = {name: [] for name in NAMES}

    @initialize(seed=SEEDS)
    def declare_experiments(self, seed):
        rng = np.random.default_rng(seed)
        self.policy = {name: int(rng.choice([1, 1, 2, 3, 10])) for name in NAMES}
        datasets = [
            generate_dataset(
                name,
                DAY_COUNT,
                ends_on=get_date(int(rng.choice([4, 28, 28]))),
                pre_period_days=int(rng.choice([0, 2])),
            )
            for name in NAMES
        ]
        self.project.reset()
        self.routine = Routine(
            self.project, concat_datasets(*datasets), event_retention_days=self.policy
        )
        for name in NAMES:
            self.add_metric(name, rng)

    @rule(seed=SEEDS)
    def run_day(self, seed):
        self.day += 1
        rng = np.random.default_rng([seed, self.day])
        actions = [
            *(self.load_partly, self.delay_events, self.delay_assignments),
            *(self.backdate_assignments, self.erase_unit, self.add_metric),
        ]
        for name in NAMES:
            if rng.random() < 0.5:
                action = actions[rng.integers(len(actions))]
                self.incidents[name].append((self.day, action.__name__))
                action(name, rng)
        self.routine.land(self.day)

        if rng.random() < 0.3:
            with kill_at("unlinked__partitions", rng.integers(70)):
                self.routine.roll(check=False)
        else:
            self.routine.finish(self.day, check=False)
            self.check_results()
            self.check_retention()

        self.routine.land(self.day + 0.5)
        if rng.random() < 0.2:
            with kill_at("begin transaction", rng.integers(25)):
                self.routine.purge(check=False)
        elif rng.random() < 0.9:
            self.routine.purge()

    def select_due_rows(self, role, name):
        rows = self.routine.dataset[role]
        column = "event_name" if role == "events" else "experiment_id"
        return rows, (rows[column] == name) & (rows.lands_on == self.day)

    def load_partly(self, name, rng):
        events, is_due = self.select_due_rows("events", name)
        is_behind = is_due & (events.loaded_at > get_time(self.day, rng.choice([0, 14, 23])))
        events["lands_on"] = events.lands_on + is_behind * rng.choice([0.5, 1, 2])

    def delay_events(self, name, rng):
        events, is_due = self.select_due_rows("events", name)
        delay_rows(events, is_due & (rng.random(len(events)) < 0.1), int(rng.integers(1, 3)))

    def delay_assignments(self, name, rng):
        assignments, is_due = self.select_due_rows("assignments", name)
        delay_rows(assignments, is_due & (rng.random(len(assignments)) < rng.choice([0.2, 1])), 1)

    def backdate_assignments(self, name, rng):
        assignments, is_due = self.select_due_rows("assignments", name)
        assignments["lands_on"] += is_due & (rng.random(len(assignments)) < 0.2)

    def erase_unit(self, name, rng):
        assignments = self.routine.dataset["assignments"]
        landed = assignments[
            (assignments.experiment_id == name) & (assignments.lands_on < self.day)
        ]
        if name in self.erased_units or landed.empty:
            return
        unit_id = self.erased_units[name] = rng.choice(landed.unit_id)
        self.project.sql(
            f"delete from raw.assignments where experiment_id = '{name}' and unit_id = '{unit_id}';"
            f"delete from raw.events where event_name = '{name}' and unit_id = '{unit_id}'"
        )
        events = self.routine.dataset["events"]
        is_erased = (events.event_name == name) & (events.unit_id == unit_id)
        self.routine.dataset["events"] = events[~(is_erased & (events.lands_on >= self.day))].copy()

    def add_metric(self, name, rng):
        metrics = self.routine.dataset["metrics"]
        metric = str(rng.choice(list(METRICS)[: 4 if self.policy[name] > 1 else 3]))
        if metric not in set(metrics[metrics.experiment_id == name].metric):
            row = {"experiment_id": name, "metric": metric, "event_name": name, **METRICS[metric]}
            self.routine.declare(metrics=pd.concat([metrics, pd.DataFrame([row])]))

    def list_expected_effects(self, row):
        """An erased unit's contribution stays in the batches that were not restated afterwards."""
        name, dataset = row["experiment_id"], self.routine.dataset
        events = dataset["events"][dataset["events"].event_name == name]
        is_erased = events.unit_id == self.erased_units.get(name)
        variants = [{"events": events}]
        for day in range(1, self.day + 1) if name in self.erased_units else ():
            for days in (events.lands_on, get_day_numbers(events.loaded_at)):
                variants.append({"events": events[~is_erased | (days < day)]})
        if name in self.erased_units:
            assignments = dataset["assignments"]
            variants.append(
                {"assignments": assignments[assignments.unit_id != self.erased_units[name]]}
            )
        return (self.routine.compute_effect(name, row["metric"], **frames) for frames in variants)

    def check_results(self):
        rows = self.project.sql(
            "from experiment_results where method = 'cluster' and segment_name = 'all'"
        )
        assert rows
        for row in rows:
            name = row["experiment_id"]
            is_exact = any(row["effect"] == effect for effect in self.list_expected_effects(row))
            self.tally[is_exact, row["status"] == "ok"] += 1
            assert is_exact or row["status"] != "ok", (
                f"day {self.day}, {name}, {row['metric']} from {row['measured_from']}, "
                f"policy {self.policy[name]}: {self.incidents[name]}"
            )

    def check_retention(self):
        """A row's age counts from when it landed, since it can't be deleted before."""
        landed = self.routine.dataset["events"]
        held = self.project.frame("from raw.events").merge(landed)
        statuses = self.project.frame("from event_retention_status").set_index("event_name")
        for name, lands_on in held.groupby("event_name").lands_on.min().items():
            is_overdue = self.day - np.ceil(lands_on) + 1 > self.policy[name]
            assert statuses.overdue_days[name] > 0 or not is_overdue, (name, self.incidents[name])


def test_each_result_is_the_oracles_or_not_ok_and_no_event_outlives_the_policy_unreported(project):
    tally = Counter()
    run_state_machine_as_test(
        lambda: History(project, tally),
        settings=settings(
            max_examples=int(os.environ.get("UNLINKED_TEST_HISTORIES", 1)),
            stateful_step_count=DAY_COUNT,
            phases=[Phase.generate],
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    print(f"Results by (is exact, is ok): {dict(tally)}")
    assert tally[True, True] > tally.total() / 3
