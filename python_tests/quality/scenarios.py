"""Experiments whose inputs break without an error, and clean ones that only look unusual.

Checks of a whole day's rows would see other scenarios' rows, so each scenario has its own dates.
The few that change between runs share the latest dates. Each scenario's event name is its own name.
"""

import uuid
from dataclasses import dataclass

import numpy as np
import pandas as pd
from support.datasets import DAY, generate_times, get_date, get_time

DAY_COUNT, UNIT_COUNT = 4, 600


@dataclass
class Scenario:
    name: str
    first_day: int
    assignments: pd.DataFrame
    events: pd.DataFrame
    day_count: int = DAY_COUNT
    value_column: str | None = None

    def get_date(self, number):
        return get_date(self.first_day + number - 1)

    def is_loaded(self, first, last=None):
        """Whether each event was loaded on these days of the experiment."""
        dates = self.events.loaded_at.dt.date
        return (dates >= self.get_date(first)) & (dates <= self.get_date(last or first))

    def is_treated(self):
        return self.events.unit_id.isin(self.assignments.query("variant == 'b'").unit_id)

    def append_events(self, events):
        self.events = pd.concat([self.events, events], ignore_index=True)

    def stamp_as_files(self):
        """Each day's rows arrive together, as a file's do."""
        self.events["loaded_at"] = self.events.loaded_at.dt.normalize() + pd.Timedelta(hours=23.9)


def generate_scenario(name, first_day, rng, rates=(0.8,) * DAY_COUNT):
    """Every unit is assigned at launch, and has events at each day's rate."""
    ids = (1000 + np.arange(UNIT_COUNT)).astype(str)
    variants = rng.permutation(np.resize(["a", "b"], UNIT_COUNT))
    launch = get_time(first_day)
    assignments = pd.DataFrame({"unit_id": ids, "variant": variants})
    assignments = assignments.assign(experiment_id=name, assigned_at=launch, loaded_at=launch)
    counts = rng.poisson(np.tile(rates, UNIT_COUNT))
    units, days = np.divmod(np.repeat(np.arange(len(counts)), counts), len(rates))
    occurred_at = generate_times(rng, first_day + days)
    values = (rng.gamma(4, 2.5, len(units)) + 2.5 * (variants[units] == "b")).round(2)
    events = pd.DataFrame({"unit_id": ids[units], "event_name": name, "value": values})
    events = events.assign(amount=values, occurred_at=occurred_at, loaded_at=occurred_at)
    return Scenario(name, first_day, assignments, events, len(rates))


def write_float_ids(scenario):
    scenario.events.loc[scenario.is_loaded(3, 4), "unit_id"] += ".0"


def upper_case_one_arm(scenario):
    is_changed = scenario.is_loaded(3, 4) & scenario.is_treated()
    for rows in (scenario.assignments, scenario.events):
        rows["unit_id"] = [str(uuid.uuid5(uuid.NAMESPACE_OID, text)) for text in rows.unit_id]
    scenario.events.loc[is_changed, "unit_id"] = scenario.events.unit_id.str.upper()


def prefix_ids(scenario):
    scenario.events.loc[scenario.is_loaded(3, 4), "unit_id"] = "user:" + scenario.events.unit_id


def change_name_case(scenario):
    scenario.events.loc[scenario.is_loaded(3, 4), "event_name"] = scenario.name.title()


def change_name_case_in_one_arm(scenario):
    is_changed = scenario.is_loaded(3, 4) & scenario.is_treated()
    scenario.events.loc[is_changed, "event_name"] = scenario.name.upper()


def replace_name(scenario):
    scenario.events.loc[scenario.is_loaded(3, 4), "event_name"] = "order_completed"


def replay_day(scenario):
    scenario.append_events(scenario.events[scenario.is_loaded(3)])


def replay_on_next_day(scenario):
    rows = scenario.events[scenario.is_loaded(2)]
    scenario.append_events(rows.assign(loaded_at=rows.loaded_at + DAY))


def move_occurred_at_ahead(scenario):
    scenario.events.loc[scenario.is_loaded(3), "occurred_at"] += 3650 * DAY


def deliver_after_close(scenario):
    scenario.events.loc[scenario.is_loaded(4), "loaded_at"] += 8 * DAY


def drop_second_half(scenario, order):
    rows = scenario.events[scenario.is_loaded(3)].sort_values(order)
    scenario.events = scenario.events.drop(rows.index[len(rows) // 2 :])


def cut_file_in_time_order(scenario):
    scenario.stamp_as_files()
    drop_second_half(scenario, "occurred_at")


def cut_file_in_id_order(scenario):
    scenario.stamp_as_files()
    drop_second_half(scenario, "unit_id")


def stop_loader(scenario):
    drop_second_half(scenario, "loaded_at")


def delay_loader(scenario):
    is_late = scenario.is_loaded(3) & (scenario.events.loaded_at.dt.hour >= 14)
    scenario.events.loc[is_late, "loaded_at"] += pd.Timedelta(hours=10)


def blank_values(scenario):
    scenario.events.loc[scenario.is_loaded(3), "value"] = None


def blank_value_column(scenario):
    scenario.value_column = "amount"
    scenario.events.loc[scenario.is_loaded(3), "amount"] = None


def lose_identify_events(scenario):
    """From day 2, the visitors who logged in on an earlier day can no longer be found."""
    is_returning = scenario.events.unit_id.astype(int) % 3 == 0
    scenario.events.loc[scenario.is_loaded(2, 4) & is_returning, "unit_id"] = None


def fall_back_to_user_ids(scenario):
    lose_identify_events(scenario)
    scenario.events["unit_id"] = scenario.events.unit_id.fillna(
        "user-" + scenario.events.index.astype(str).to_series()
    )


def restart_with_new_split(scenario):
    rows = scenario.assignments
    earlier = rows.assign(
        variant=np.resize(["a", "b"], len(rows)), assigned_at=rows.assigned_at - 9 * DAY
    )
    scenario.assignments = pd.concat([earlier.assign(loaded_at=earlier.assigned_at), rows])


def share_id(placeholder, is_deduplicated=False):
    def apply(scenario):
        for rows in (scenario.assignments, scenario.events):
            rows.loc[rows.unit_id.astype(int) >= 1300, "unit_id"] = placeholder
        if is_deduplicated:
            scenario.assignments = scenario.assignments.drop_duplicates("unit_id")

    return apply


def add_heavy_unit(scenario):
    rows = scenario.events[scenario.is_loaded(3)].head(200)
    scenario.append_events(rows.assign(unit_id="1000"))


def use_case_sensitive_ids(scenario):
    """Ids are case-sensitive, and from day 3 most events are of people who are not enrolled."""
    for rows in (scenario.assignments, scenario.events):
        rows["unit_id"] = [
            f"{int(text) // 3}{('ab', 'aB', 'Ab')[int(text) % 3]}" for text in rows.unit_id
        ]
    rows = scenario.events[scenario.is_loaded(3, 4)]
    scenario.append_events(rows.assign(unit_id=rows.unit_id.str.upper()))


def date_events(scenario):
    """Without times or values, many rows are equal by chance."""
    scenario.events = scenario.events.assign(
        value=1.0, occurred_at=scenario.events.occurred_at.dt.normalize()
    )


# Each blocks its first day, and reports its check.
BLOCKED = {
    "float_ids": (write_float_ids, 3, "unmatched_unit_ids"),
    "upper_case_arm": (upper_case_one_arm, 3, "unmatched_unit_ids"),
    "prefixed_ids": (prefix_ids, 3, "unmatched_unit_ids"),
    "name_case": (change_name_case, 3, "renamed_events"),
    "name_case_arm": (change_name_case_in_one_arm, 3, "renamed_events"),
    "new_name": (replace_name, 3, "renamed_events"),
    "replay": (replay_day, 3, "duplicate_events"),
    "next_day_replay": (replay_on_next_day, 3, "duplicate_events"),
    "future": (move_occurred_at_ahead, 3, "future_events"),
    "cut_by_time": (cut_file_in_time_order, 3, "partial_load"),
    "cut_by_id": (cut_file_in_id_order, 3, "partial_load"),
    "null_values": (blank_values, 3, "missing_values"),
    "null_amounts": (blank_value_column, 3, "missing_values"),
    "nil_id": (share_id("<nil>"), 1, "placeholder_unit_id"),
    "anonymous_id": (share_id("anonymous", is_deduplicated=True), 1, "placeholder_unit_id"),
    "opaque_id": (share_id("d41d8cd9"), 1, "placeholder_unit_id"),
}
# Blocking would save nothing, so each is rolled with a caveat.
FLAGGED = {
    "after_close": (deliver_after_close, "events_after_close"),
    "stopped_loader": (stop_loader, "truncated_days"),
    "identify_null": (lose_identify_events, "unattributed_events"),
    "identify_fallback": (fall_back_to_user_ids, "unattributed_events"),
    "restart": (restart_with_new_split, "multiple_variants"),
}
CLEAN = {
    "delayed_loader": (delay_loader, (0.8,) * 4),
    "heavy_unit": (add_heavy_unit, (0.8,) * 4),
    "case_sensitive_ids": (use_case_sensitive_ids, (0.8,) * 4),
    "holiday_files": (Scenario.stamp_as_files, (0.8, 0.8, 0.4, 0.8)),
    "dated_sale": (date_events, (3, 3, 6, 3)),
    "weekly_ramp": (None, (0.2, 0.4, 0.8, 1.6, 2, 1, 1, 2, 2, 0.5, 2, 2, 1, 1)),
}
CHANGED_BETWEEN_RUNS = ("updated", "purged_replay", "year_2062", "late_half")


def generate_scenarios():
    rng, scenarios = np.random.default_rng(0), {}
    faults = {
        name: (fault, (0.8,) * DAY_COUNT) for name, (fault, *_) in (BLOCKED | FLAGGED).items()
    }
    for index, (name, (fault, rates)) in enumerate((faults | CLEAN).items()):
        scenarios[name] = generate_scenario(name, -30 * (index + 1), rng, rates=rates)
        if fault:
            fault(scenarios[name])
    return scenarios | {name: generate_scenario(name, 1, rng) for name in CHANGED_BETWEEN_RUNS}


def build_dataset(scenarios):
    return {
        "experiments": pd.DataFrame(
            {
                "experiment_id": s.name,
                "starts_on": s.get_date(1),
                "ends_on": s.get_date(s.day_count),
                "pre_period_days": 0,
                "goal_metrics": "revenue",
            }
            for s in scenarios
        ),
        "variants": pd.DataFrame(
            {"experiment_id": s.name, "variant": variant, "is_control": variant == "a"}
            for s in scenarios
            for variant in "ab"
        ),
        "metrics": pd.DataFrame(
            {
                "experiment_id": s.name,
                "metric": "revenue",
                "event_name": s.name,
                "aggregation": "sum",
                "value_column": s.value_column,
                "is_daily_total": s.name == "dated_sale",
            }
            for s in scenarios
        ),
        "assignments": pd.concat([s.assignments for s in scenarios], ignore_index=True),
        "events": pd.concat([s.events for s in scenarios], ignore_index=True),
    }
